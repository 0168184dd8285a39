"""How much faster regtune runs the K-fold workloads on two threads than on one."""

import statistics
import time
import warnings
from collections.abc import Sequence

from threadpoolctl import threadpool_limits

from benchmarks.contenders.regtune import prepare
from benchmarks.job import Job
from benchmarks.markdown import number, table
from benchmarks.options import chosen_jobs, workload_parser
from benchmarks.race import PATIENCE

TARGET = 1.6


def seconds_on(threads: int, job: Job) -> float:
    run = prepare(job, n_jobs=threads)
    with threadpool_limits(threads), warnings.catch_warnings(action="ignore"):
        start = time.perf_counter()
        run()
        return time.perf_counter() - start


def compare(name: str, job: Job, repeats: int) -> list[str]:
    seconds_on(2, job)  # loads the compiled code
    one: list[float] = []
    two: list[float] = []
    while len(one) < repeats and sum(one) < PATIENCE:
        one.append(seconds_on(1, job))
        two.append(seconds_on(2, job))
    slow, fast = statistics.median(one), statistics.median(two)
    met = "yes" if slow / fast >= TARGET else "no"
    return [f"`{name}`", number(slow), number(fast), str(len(one)), number(slow / fast, "×"), met]


def main(arguments: Sequence[str] | None = None) -> None:
    options = workload_parser("benchmarks.threads", __doc__).parse_args(arguments)
    rows = [
        compare(name, job, options.repeats)
        for name, jobs in chosen_jobs(options)
        for job in jobs
        if job.folds is not None
    ]
    header = ["Workload", "One thread, s", "Two, s", "Runs", "Speed-up", f"At least {TARGET}×"]
    print(table(header, rows))


if __name__ == "__main__":
    main()
