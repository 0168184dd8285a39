"""Which column plays which part."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields

from regtune.common.wording import quoted
from regtune.files.table import Table

#: The roles of one column each, beside the target. Such a column is never a feature.
SPECIAL = ("weight", "group", "time", "offset", "exposure", "event", "strata")


@dataclass(frozen=True)
class Roles:
    """Column names, each field after the command-line option that sets it."""

    target: str | None = None
    features: Sequence[str] = ()
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    text: Sequence[str] = ()
    #: By column, its levels from the lowest to the highest.
    ordered: dict[str, list[str]] = field(default_factory=dict)
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    offset: str | None = None
    exposure: str | None = None
    event: str | None = None
    strata: str | None = None

    def special(self) -> list[str]:
        """Return the target and the other columns that have a role of their own."""
        return [name for role in ("target", *SPECIAL) if (name := getattr(self, role))]

    def labels(self) -> set[str]:
        """Return the columns whose cells are not to be read as numbers."""
        keys = filter(None, [self.group, self.time, self.strata, self.event])
        return {*self.categorical, *self.text, *keys}

    def given(self) -> list[str]:
        """Return the options that were given."""
        return [f"--{each.name}" for each in fields(self) if getattr(self, each.name)]

    def names(self) -> tuple[str, ...]:
        """Return every name that was typed."""
        items = [*self.special(), *self.features, *self.drop, *self.categorical, *self.text]
        return tuple(name for item in items if item for name in item.split(","))

    def resolve(self, table: Table, notes: list[str]) -> "Roles":
        """Return the roles in the table's own names, with the target settled."""
        columns = table.columns
        index = table.index
        single = {
            role: index.find(name, f"--{role}")
            for role in ("target", *SPECIAL)
            if (name := getattr(self, role)) is not None
        }
        several = {
            role: index.find_all(getattr(self, role), f"--{role}")
            for role in ("features", "drop", "categorical", "text")
        }
        ordered = {index.find(name, "--ordered"): levels for name, levels in self.ordered.items()}
        several["categorical"] = list(dict.fromkeys([*several["categorical"], *ordered]))
        if "target" not in single:
            taken = {*single.values(), *several["features"], *several["drop"], *several["text"]}
            free = [name for name in columns if name not in taken]
            if not free:
                raise ValueError("no column is left to be the target; name one with --target")
            single["target"] = free[-1]
            which = "last column" if free[-1] == columns[-1] else "last column without another role"
            notes.append(f"The target is the {which}, {quoted(free[-1])}; --target changes that.")
        _check_conflicts({role: [name] for role, name in single.items()} | several)
        return Roles(**single, **several, ordered=ordered)  # type: ignore[arg-type]

    def chosen(self) -> list[str]:
        """Return the columns that are named as features, of whatever kind."""
        return list(dict.fromkeys([*self.features, *self.categorical, *self.text]))

    def candidates(self, columns: Sequence[str]) -> list[str]:
        """Return the columns that may become features, in the table's order."""
        taken = {*self.special(), *self.drop}
        wanted = set(self.chosen() if self.features else columns)
        return [name for name in columns if name in wanted and name not in taken]


_COMPATIBLE = (
    {"features", "categorical"},
    {"features", "text"},
    {"target", "categorical"},
    *({"drop", role} for role in SPECIAL),
    {"group", "strata"},
)


def _check_conflicts(columns_by_role: dict[str, list[str]]) -> None:
    roles_by_column: dict[str, list[str]] = {}
    for role, columns in columns_by_role.items():
        for column in columns:
            roles_by_column.setdefault(column, []).append(role)
    for column, roles in roles_by_column.items():
        if len(roles) > 1 and set(roles) not in _COMPATIBLE:
            options = " and ".join(f"--{role}" for role in roles)
            raise ValueError(f"column {quoted(column)} cannot serve both {options}")
