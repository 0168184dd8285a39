"""What `stop_early` saves on the real data sets, and how often it changes the choice."""

import statistics

from benchmarks.contenders.regtune import clocked, prepare
from benchmarks.markdown import number
from benchmarks.options import Options
from benchmarks.race import PATIENCE
from benchmarks.results import Row
from benchmarks.workloads import GROUPS, jobs_of

NAMES = [*GROUPS["everyday"], *GROUPS["further"]]


def measure(name: str, options: Options) -> Row:
    (job,) = jobs_of(name, options)
    short: list[float] = []
    whole: list[float] = []
    while len(whole) < options.repeats and sum(whole) < PATIENCE / 2:
        stopped, seconds = clocked(prepare(job, grid=100, stop_early=True))
        short.append(seconds)
        full, seconds = clocked(prepare(job, grid=100))
        whole.append(seconds)
    ratio, changed = min(whole) / min(short), bool(stopped.chosen != full.chosen)
    cells = {
        "Whole grid, s": number(min(whole)),
        "Stopped early, s": number(min(short)),
        "Times as fast": number(ratio, "×"),
        "Values fitted": f"{len(stopped.values)} of {len(full.values)}",
        "Choice": f"{stopped.chosen:.3g}, not {full.chosen:.3g}" if changed else "the same",
    }
    return Row(cells, ratio, {"changed": changed})


def summary(rows: dict[str, Row]) -> str:
    ratios = [row.ratio for row in rows.values()]
    changed = [f"`{name}`" for name, row in rows.items() if row.details["changed"]]
    return (
        f"On {len(rows)} real jobs, `stop_early=True` is {min(ratios):.1f} to {max(ratios):.1f} "
        f"times as fast as a whole grid of 100, with a median of {statistics.median(ratios):.1f}"
        f". It changes the choice on {len(changed) or 'none'} of them"
        + (f": {', '.join(changed)}." if changed else ".")
    )
