"""Print the stored results as Markdown tables, and draw their chart."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from benchmarks.markdown import megabytes, number, table
from benchmarks.race import PATIENCE
from benchmarks.results import DEFAULT_FILE, Result, load
from benchmarks.workloads import WORKLOADS

_VERDICTS = {True: "yes", False: "no", None: "unknown"}


def summary(results: Sequence[Result]) -> str:
    """One row for each workload: regtune against the fastest peer and the target."""
    header = ["Workload", "regtune, s", "Fastest peer, s", "Times as fast", "Target", "Met"]
    return table(header, map(_summary_row, results))


def _summary_row(result: Result) -> list[str]:
    workload, peer = WORKLOADS[result.workload], result.fastest_peer
    median = {name: each.median for name, each in result.contenders.items()}
    ratio, target = number(result.speedup(peer), "×"), f"{workload.target:g}×"
    if workload.yardstick:
        target = f"at most {workload.target:g} × one {workload.yardstick}"
        if speedup := result.speedup(workload.yardstick):
            ratio += f" ({1 / speedup:.1f} × one {workload.yardstick})"
    rival = f"{peer} {number(median[peer])}" if peer else "–"
    own = number(median.get("regtune"))
    return [f"`{result.workload}`", own, rival, ratio, target, _VERDICTS[result.met]]


def details(results: Sequence[Result]) -> str:
    """One row for each contender on each workload."""
    header = ["Workload", "Contender", "Median, s", "Runs", "Peak MB", "Worst gap", "Fits checked"]
    rows = [
        [
            f"`{result.workload}`",
            name,
            number(each.median),
            str(len(each.seconds)),
            megabytes(each.megabytes),
            "–" if each.worst_gap is None else f"{each.worst_gap:.1e}",
            str(each.n_fits_checked),
        ]
        for result in results
        for name, each in result.contenders.items()
    ]
    return table(header, rows)


def notes(results: Sequence[Result]) -> str:
    """How to read the tables, who ran on what, and who did not."""
    machines = {result.machine for result in results}
    versions = {f"{k} {v.version}" for result in results for k, v in result.contenders.items()}
    lines = [
        f"One thread each, on {' and '.join(sorted(machines))}: {', '.join(sorted(versions))}.",
        f"Contenders take turns until each has used {PATIENCE:g} s, so a slower one runs once.",
        "Peak MB is the rise in resident memory beyond the loaded input; it includes the result.",
        "The gap is recomputed from the fits on all rows that the contender exposes.",
    ]
    lines += [
        f"Missing from `{result.workload}`: {name}; {reason}"
        for result in results
        for name, reason in result.missing.items()
    ]
    return "\n".join(lines)


def chart(results: Sequence[Result]) -> Figure:
    """A bar for each workload's ratio to the fastest peer, with a mark at its target."""
    shown = [result for result in results if result.speedup(result.fastest_peer)]
    figure = Figure(figsize=(7.5, 1.2 + 0.3 * len(shown)), layout="constrained")
    ax = figure.subplots()
    reach = 1.0
    for row, result in enumerate(shown):
        workload, ratio = WORKLOADS[result.workload], result.speedup(result.fastest_peer)
        ax.barh(row, ratio - 1, left=1, height=0.65, color="C1" if result.met is False else "C0")
        end = max(ratio, 1)
        if not workload.yardstick:
            ax.vlines(workload.target, row - 0.42, row + 0.42, color="black", linewidth=1.5)
            end = max(end, workload.target)
        ax.text(end * 1.08, row, f"{number(ratio, '×')} {result.fastest_peer}", va="center", size=9)
        reach = max(reach, end)
    ax.axvline(1, color="0.3", linewidth=0.8)
    ax.set_xscale("log")
    ax.set_xlim(right=reach * 7)
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}×"))
    ax.set_yticks(range(len(shown)), [result.workload for result in shown])
    ax.invert_yaxis()
    ax.set_xlabel("times as fast as the fastest peer; a black mark is the target")
    ax.spines[["top", "right"]].set_visible(False)
    return figure


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__)
    parser.add_argument("--results", type=Path, default=DEFAULT_FILE, metavar="FILE")
    parser.add_argument("--chart", type=Path, metavar="PNG", help="where to save the chart")
    options = parser.parse_args(arguments)
    results = load(options.results)
    if not results:
        parser.error(f"{options.results} holds no results; run python -m benchmarks first")
    print(summary(results), details(results), notes(results), sep="\n\n")
    if options.chart:
        chart(results).savefig(options.chart, dpi=100)


if __name__ == "__main__":
    main()
