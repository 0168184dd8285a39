"""Tables for the terminal that can be pasted into the manual."""

from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def number(value: float | None, unit: str = "") -> str:
    """Three significant digits with no exponent, or a dash for what was not measured."""
    if value is None:
        return "–"
    decimals = 0 if value >= 100 else 1 if value >= 10 else 2 if value >= 1 else 3
    return f"{value:,.{decimals}f}{unit}"


def megabytes(value: float | None) -> str:
    return "–" if value is None else f"{value:,.0f}"
