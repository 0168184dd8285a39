"""Time regtune against its peers, on all the workloads or on those named.

Each result is stored as it comes, for `python -m benchmarks.report`. A trial (with --only-regtune,
--seed or --size) is only printed, unless --results names a file for it.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import report, results
from benchmarks.gaps import gaps
from benchmarks.job import Job
from benchmarks.options import chosen_jobs, workload_parser
from benchmarks.race import race
from benchmarks.results import Measurement, Result
from benchmarks.workloads import WORKLOADS


def measure(workload: str, jobs: list[Job], names: Sequence[str], repeats: int) -> Result:
    """Race the named contenders, then check their fits."""
    records, missing = race(jobs, names, repeats)
    with threadpool_limits(1):
        gaps_by_job = [
            gaps(job, {name: record.answers[k] for name, record in records.items()})
            for k, job in enumerate(jobs)
        ]
    contenders = {}
    for name, record in records.items():
        checked = np.concatenate([found[name] for found in gaps_by_job])
        contenders[name] = Measurement(
            record.version,
            record.seconds,
            record.megabytes,
            chosen=[answer.chosen for answer in record.answers if np.isfinite(answer.chosen)],
            worst_gap=float(checked.max()) if checked.size else None,
            n_fits_checked=checked.size,
        )
    return Result(workload, results.this_machine(), contenders, missing)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = workload_parser("benchmarks", __doc__)
    parser.add_argument("--only-regtune", action="store_true", help="leave out the peers")
    parser.add_argument("--results", type=Path, metavar="FILE", help="(build/benchmarks.json)")
    options = parser.parse_args(arguments)
    is_trial = options.only_regtune or options.seed != 0 or options.size != 1
    file = options.results or (None if is_trial else results.DEFAULT_FILE)

    finished = []
    for name, jobs in chosen_jobs(options):
        workload = WORKLOADS[name]
        peers = () if options.only_regtune else workload.peers
        names = [each for each in ("regtune", *peers, workload.yardstick) if each]
        result = measure(name, jobs, names, options.repeats)
        finished.append(result)
        if file:
            results.store(result, file)
        times = [f"{who} {each.median:.3g} s" for who, each in result.contenders.items()]
        absent = [f"{who} missing" for who in result.missing]
        print(f"{name}: {', '.join(times + absent)}", file=sys.stderr)
    if not finished:
        return 1
    print(report.summary(finished), report.details(finished), report.notes(finished), sep="\n\n")
    return int(any("regtune" in result.missing for result in finished))


if __name__ == "__main__":
    sys.exit(main())
