"""The columns of a table as a model knows them."""

from collections.abc import Iterator
from dataclasses import dataclass

from regtune.common.results import Result, Summary, Table
from regtune.common.wording import counted, listed, quoted
from regtune.tables.calendar import as_text
from regtune.tables.columns import LEFT_OUT, TARGET, Column

_MOST_PRINTED = 200
_SHOWN_LEVELS = 4


@dataclass(frozen=True, repr=False)
class Schema(Result):
    """Each column's role and kind, how its cells are read, and what the training rows held.

    It prints as a table, which `to_frame` returns whole. ``schema["age"]`` is one `Column`.

    Attributes
    ----------
    features : tuple of Column
    others : tuple of Column
        The target, the columns with another role, and those that were left out.
    missing : tuple of str
        Spellings of a missing value, beyond the usual ones.

    Examples
    --------
    >>> from regtune import fit
    >>> fit("sample:iris-sepal", "sepal_width").model.schema
    Schema of 3 columns
    column        role     read as     values                                         gaps
    sepal_width   target   a number    2 to 4.4                                       0%
    sepal_length  feature  a number    4.3 to 7.9                                     0%
    species       feature  a category  3 levels: 'setosa', 'versicolor', 'virginica'  0%
    """

    features: tuple[Column, ...]
    others: tuple[Column, ...] = ()
    missing: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Column]:
        yield from (column for column in self.others if column.role != LEFT_OUT)
        yield from self.features
        yield from (column for column in self.others if column.role == LEFT_OUT)

    def __len__(self) -> int:
        return len(self.features) + len(self.others)

    def __getitem__(self, name: str) -> Column:
        return {column.name: column for column in self}[name]

    @property
    def target(self) -> Column:
        return next(column for column in self.others if column.role == TARGET)

    def with_role(self, role: str) -> Column | None:
        """Return the target, or the column of an option such as "exposure", if there is one."""
        return next((column for column in self.others if column.role == role), None)

    def _columns(self) -> Table:
        return {
            "column": [column.name for column in self],
            "role": [_role(column) for column in self],
            "read as": [_reading(column) for column in self],
            "values": [_values(column) for column in self],
            "gaps": [column.gaps for column in self],
        }

    def shown(self, most: int) -> dict[str, list[str]]:
        """Return the table of the first columns, as text."""
        table = {name: list(cells[:most]) for name, cells in self._columns().items()}
        return table | {"gaps": [_share(share) for share in table["gaps"]]}

    def _summary(self) -> Summary:
        n_more = len(self) - _MOST_PRINTED
        notes = [f"And {n_more:,} more; to_frame() has them all."] if n_more > 0 else []
        title = f"Schema of {counted(len(self), 'column')}"
        return Summary(title, self.shown(_MOST_PRINTED), notes, is_text=True)


def _role(column: Column) -> str:
    return f"left out as {column.reason}" if column.role == LEFT_OUT else column.role


def _reading(column: Column) -> str:
    if column.role == LEFT_OUT:
        return ""
    if column.kind == "text":
        return "words"
    parts = [f"a {column.kind}"]
    if column.order:
        parts = ["an ordered category"]
    if column.unit:
        parts = ["a percentage" if column.unit == "%" else f"a number in {quoted(column.unit)}"]
    if column.decimal == ",":
        parts.append("with a decimal comma")
    if column.value_labels:
        parts.append("by its value labels")
    if column.date_format:
        parts.append(f"as {column.date_format}")
    parts += [f"with {code:.12g} for a gap" for code in column.missing_codes]
    return ", ".join(parts)


def _values(column: Column) -> str:
    if column.levels:
        levels = column.order or column.levels
        return f"{counted(len(levels), 'level')}: {listed(levels, _SHOWN_LEVELS)}"
    if column.low is None or column.high is None:
        return ""
    ends = column.low, column.high
    if column.kind == "date":
        return " to ".join(as_text(ends))
    if column.unit == "%":
        return " to ".join(f"{100 * end:.6g}%" for end in ends)
    style = ",.0f" if 1e4 <= column.high - column.low < 1e15 else ".7g"
    return " to ".join(format(end, style) for end in ends)


def _share(share: float | None) -> str:
    """A few gaps must not be rounded to none.

    >>> _share(0.0), _share(0.0002), _share(0.1987)
    ('0%', '<0.1%', '19.9%')
    """
    if share is None:
        return ""
    return "<0.1%" if 0 < share < 0.001 else f"{100 * share:.1f}".removesuffix(".0") + "%"
