"""How much faster regtune runs a K-fold workload on two threads than on one."""

import statistics
import time

from threadpoolctl import threadpool_limits

from benchmarks.contenders.regtune import clocked, prepare
from benchmarks.job import Job
from benchmarks.markdown import number
from benchmarks.options import Options
from benchmarks.race import PATIENCE
from benchmarks.results import Row
from benchmarks.workloads import GROUPS, jobs_of

NAMES = [name for name in GROUPS["large"] if name not in ("iris-study", "tall-ridge")]


def seconds_on(threads: int, job: Job) -> float:
    with threadpool_limits(threads):
        return clocked(prepare(job, n_jobs=threads), time.perf_counter)[1]


def measure(name: str, options: Options) -> Row:
    (job,) = jobs_of(name, options)
    one: list[float] = []
    two: list[float] = []
    while len(one) < options.repeats and sum(one) < PATIENCE:
        two.append(seconds_on(2, job))  # first, so that loading code does not flatter the ratio
        one.append(seconds_on(1, job))
    ratio = min(one) / min(two)
    cells = {"One thread, s": number(min(one)), "Two, s": number(min(two))}
    return Row(cells | {"Times as fast": number(ratio, "×")}, ratio, {"one": one, "two": two})


def summary(rows: dict[str, Row]) -> str:
    long = {name: row.ratio for name, row in rows.items() if min(row.details["one"]) > 1}
    if not long:
        return "No job took over a second on one thread."
    low, high = min(long, key=long.get), max(long, key=long.get)
    return (
        f"On the {len(long)} large K-fold jobs that take over a second, `n_jobs=2` is "
        f"{long[low]:.2f} (`{low}`) to {long[high]:.2f} (`{high}`) times as fast as one thread, "
        f"with a median of {statistics.median(long.values()):.2f}."
    )
