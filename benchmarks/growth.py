"""How regtune's time and peak memory grow at ten times the rows, and at ten times the columns."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from scipy import sparse

from benchmarks.contenders.regtune import clocked, prepare
from benchmarks.datasets import by_sign, correlated, scattered
from benchmarks.job import Job
from benchmarks.markdown import number
from benchmarks.memory import PeakMeter, release_freed_memory
from benchmarks.options import Options
from benchmarks.results import Row
from benchmarks.workloads import c_search, l1_path, ridge_leave_one_out


class Case(NamedTuple):
    n_rows: int
    n_columns: int
    job: Callable[[int, int], Job]


CASES = {
    "tall-lasso": Case(20_000, 50, lambda n, p: l1_path(correlated(n, p, 20), "squared", 1e-3)),
    "tall-ridge": Case(20_000, 50, lambda n, p: ridge_leave_one_out(correlated(n, p, 20))),
    "wide-lasso": Case(50, 3_000, lambda n, p: l1_path(correlated(n, p, 10), "squared", 5e-2)),
    "tall-logistic": Case(
        5_000, 20, lambda n, p: c_search(by_sign(correlated(n, p, 10)), "logistic", 0, 1e-3)
    ),
    "sparse-svm": Case(
        2_000,
        20_000,
        lambda n, p: c_search(by_sign(scattered(n, p, 30)), "squared_hinge", 0, 1e-2),
    ),
}


def bytes_of(X: Any) -> int:
    return sum(
        each.nbytes for each in ([X.data, X.indices, X.indptr] if sparse.issparse(X) else [X])
    )


def cost(job: Job) -> tuple[float, str]:
    """The seconds of one run, and the megabytes of X, of the path, and of the peak beyond X."""
    run = prepare(job)

    def metered() -> float | None:
        meter = PeakMeter(os.getpid())
        run()
        return meter.megabytes()

    release_freed_memory()
    peak, seconds = clocked(metered)
    sizes = [bytes_of(job.X) / 1e6, len(job.grid) * job.X.shape[1] * 8 / 1e6]
    return seconds, " / ".join("–" if size is None else f"{size:.0f}" for size in [*sizes, peak])


def measure(name: str, options: Options) -> Row:
    n, p, job = CASES[name]
    n = max(round(n * options.size), 50)
    cost(job(n, p))  # loads the compiled code
    seconds, memory = cost(job(n, p))
    cells = {"Shape": f"{n:,} × {p:,}", "Seconds": number(seconds), "MB": memory}
    for side, shape in {"rows": (10 * n, p), "columns": (n, 10 * p)}.items():
        longer, memory = cost(job(*shape))
        cells |= {f"Time, 10× {side}": f"{longer / seconds:.1f}×", f"MB, 10× {side}": memory}
    return Row(cells)
