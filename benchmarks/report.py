"""Print the stored results as Markdown, or put them into a page of the manual."""

import argparse
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

from benchmarks.groups import GROUPS
from benchmarks.markdown import table
from benchmarks.results import DEFAULT_FILE, Results, Row, load


def group_table(group: str, rows: dict[str, Row]) -> str:
    """A group's rows in its own order, and under them their means and notes."""
    names = [name for name in GROUPS[group].jobs if name in rows]
    header = max((list(rows[name].cells) for name in names), key=len)
    lines = [[f"`{name}`", *(rows[name].cells.get(k, "–") for k in header)] for name in names]
    notes = [f"`{name}`: {note}" for name in names for note in rows[name].notes]
    if means := GROUPS[group].means:
        notes.insert(0, textwrap.fill(means(rows), 100, break_on_hyphens=False))
    return "\n\n".join([table(["Job", *header], lines), *notes])


def setting(results: Results) -> str:
    rows = [row for group in results.values() for row in group.values()]
    machines = " and ".join(sorted({row.machine for row in rows}))
    versions = sorted({f"{k} {v}" for row in rows for k, v in row.versions.items()}, key=str.lower)
    return textwrap.fill("; ".join([f"Measured on {machines}", *versions]) + ".", 100)


def report(results: Results) -> str:
    tables = [f"## {name}\n\n{group_table(name, rows)}" for name, rows in results.items()]
    return "\n\n".join([*tables, setting(results)])


def filled(page: str, results: Results) -> str:
    """The page, with each group's results between `<!-- GROUP -->` and `<!-- end -->`."""
    parts = {"setting": setting(results)}
    for name, rows in results.items():
        summary = GROUPS[name].summary
        if summary and not any(row.failed for row in rows.values()):
            parts[name] = textwrap.fill(summary(rows), 100, break_on_hyphens=False)
        else:
            parts[name] = group_table(name, rows)

    def fill(place: re.Match[str]) -> str:
        name = place[1]
        return f"<!-- {name} -->\n\n{parts[name]}\n\n<!-- end -->" if name in parts else place[0]

    return re.sub(r"<!-- ([\w-]+) -->.*?<!-- end -->", fill, page, flags=re.DOTALL)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__)
    parser.add_argument("--results", type=Path, default=DEFAULT_FILE, metavar="FILE")
    parser.add_argument("--into", type=Path, metavar="PAGE", help="such as docs/performance.md")
    options = parser.parse_args(arguments)
    results = load(options.results)
    if not results:
        parser.error(f"{options.results} holds no results; run python -m benchmarks first")
    if options.into:
        options.into.write_text(filled(options.into.read_text("utf-8"), results), "utf-8")
    else:
        print(report(results))


if __name__ == "__main__":
    main()
