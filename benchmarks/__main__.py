"""Run all the benchmarks, or those named.

Each result is stored as it comes, for `python -m benchmarks.report`. A trial (with --seed or
--size) is only printed, unless --results names a file for it.
"""

import argparse
import sys
import time
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks import report, results, workloads
from benchmarks.groups import GROUPS
from benchmarks.options import Options, count
from benchmarks.results import Results, Row


def named_jobs(name: str) -> list[tuple[str, str]]:
    """The (group, job) pairs meant by GROUP, GROUP/JOB, or a bare job that has peers."""
    found = [
        (group, job)
        for group in GROUPS
        for job in GROUPS[group].jobs
        if name in (group, f"{group}/{job}") or (name == job and group in workloads.GROUPS)
    ]
    if not found:
        raise argparse.ArgumentTypeError(f"{name!r} is no group or job; --help lists them")
    return found


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="\n".join(f"{name}: {' '.join(group.jobs)}" for name, group in GROUPS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", type=named_jobs, metavar="NAME", help="GROUP, JOB or GROUP/JOB")
    add("--data", type=Path, metavar="DIR", help="the public data sets; see docs/performance.md")
    add("--fastest-peer", action="store_true", help="run only the peer that is usually fastest")
    add("--limit", type=float, metavar="SECONDS", help="stop a peer's run that takes longer")
    add("--repeats", type=count, default=5, metavar="N", help="the most runs of each (default 5)")
    add("--seed", type=int, default=0, metavar="N", help="draw other data, and other folds")
    add("--size", type=float, default=1.0, metavar="SHARE", help="shrink the data, as a check")
    add("--results", type=Path, metavar="FILE", help="(default build/benchmarks.json)")
    return parser


def measure(group: str, job: str, options: Options) -> Row | None:
    """One row, or None if its data are absent. A failure does not end the whole run."""
    try:
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            return GROUPS[group].measure(job, options)
    except FileNotFoundError as reason:
        print(f"Skipping {group}/{job}: {reason}", file=sys.stderr)
        return None
    except Exception:
        return Row({}, notes=[traceback.format_exc(limit=-2)], failed=True)


def main(arguments: Sequence[str] | None = None) -> int:
    given = vars(parser().parse_args(arguments))
    chosen, file = given.pop("names") or map(named_jobs, GROUPS), given.pop("results")
    options = Options(**given)
    if options.seed == 0 and options.size == 1:
        file = file or results.DEFAULT_FILE

    finished: Results = {}
    start = time.monotonic()
    for group, job in (pair for pairs in chosen for pair in pairs):
        if row := measure(group, job, options):
            finished.setdefault(group, {})[job] = row
            if file:
                results.store(group, job, row, file)
            cells = " | ".join([*row.cells.values(), *row.notes])
            print(f"[{time.monotonic() - start:4.0f} s] {group}/{job}: {cells}", file=sys.stderr)
    if not finished:
        return 1
    print(report.report(finished))
    return int(any(row.failed for rows in finished.values() for row in rows.values()))


if __name__ == "__main__":
    sys.exit(main())
