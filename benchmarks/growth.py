"""How regtune's time and peak memory grow at ten times the rows, and at ten times the columns."""

import argparse
import os
import time
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.contenders.regtune import prepare
from benchmarks.datasets import by_sign, correlated, scattered
from benchmarks.job import Job
from benchmarks.markdown import number, table
from benchmarks.memory import PeakMeter, release_freed_memory
from benchmarks.workloads import c_search, l1_path, ridge_leave_one_out


class Case(NamedTuple):
    n_rows: int
    n_columns: int
    work: str  # how the arithmetic of the job grows with n rows and p columns
    job: Callable[[int, int], Job]


CASES = {
    "tall lasso": Case(
        20_000, 50, "np²", lambda n, p: l1_path(correlated(n, p, 20), "squared", 1e-3)
    ),
    "tall ridge": Case(20_000, 50, "np²", lambda n, p: ridge_leave_one_out(correlated(n, p, 20))),
    "wide lasso": Case(
        50,
        3_000,
        "np, and the support",
        lambda n, p: l1_path(correlated(n, p, 10), "squared", 5e-2),
    ),
    "tall logistic": Case(
        5_000,
        20,
        "np²",
        lambda n, p: c_search(by_sign(correlated(n, p, 10)), "logistic", "l2", 1e-3),
    ),
    "sparse SVM": Case(
        2_000,
        20_000,
        "nonzeros + p",
        lambda n, p: c_search(by_sign(scattered(n, p, 30)), "squared_hinge", "l2", 1e-2),
    ),
}


def cost(job: Job) -> tuple[float, float | None]:
    """The seconds and the peak megabytes of one run, after one that loads the compiled code."""
    run = prepare(job)
    run()
    release_freed_memory()
    meter, start = PeakMeter(os.getpid()), time.perf_counter()
    run()
    return time.perf_counter() - start, meter.megabytes()


def rows_of(name: str, case: Case) -> Iterator[list[str]]:
    n, p = case.n_rows, case.n_columns
    base_seconds = None
    for shape in [(n, p), (10 * n, p), (n, 10 * p)]:
        job = case.job(*shape)
        seconds, peak = cost(job)
        base_seconds = base_seconds or seconds
        arrays = [job.X.data, job.X.indices, job.X.indptr] if sparse.issparse(job.X) else [job.X]
        sizes = [sum(array.nbytes for array in arrays), len(job.grid) * shape[1] * 8]
        yield [
            name,
            case.work,
            "{:,} × {:,}".format(*shape),
            number(seconds),
            f"{seconds / base_seconds:.1f}×",
            *(f"{size / 1e6:.1f}" for size in sizes),
            "–" if peak is None else f"{peak:.1f}",
        ]


def main() -> None:
    argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__).parse_args()
    header = ["Job", "Work", "Shape", "Seconds", "Growth", "X, MB", "Path, MB", "Peak beyond X, MB"]
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        print(table(header, [row for name, case in CASES.items() for row in rows_of(name, case)]))


if __name__ == "__main__":
    main()
