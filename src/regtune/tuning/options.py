"""What a tuning is asked for, and the defaults that depend on the data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Self

from regtune.common.arrays import Indices
from regtune.data.rows import Rows
from regtune.estimators.arguments import check_choice, check_count, check_flag, check_number
from regtune.estimators.binding import Binding, Grid, GridRequest
from regtune.selection import order, rules
from regtune.selection.cv import read_once
from regtune.selection.dependence import Dependence

#: On up to so many rows, the peak of a classifier's curve is largely luck. Repeats and smoothing
#: steady it; for ridge and the lasso they gain nothing.
_FEW_ROWS = 1_000
_REPEATS = 3


@dataclass(eq=False, repr=False, kw_only=True)
class Choices:
    """The options that `tune` and the tuned estimators share.

    Parameters
    ----------
    cv : int, fold numbers, splitter, iterable of splits, "loo", "gcv" or "alo", default={default}
        As for `tune`.
    scoring : str, scorer or a list of them, optional
        As for `tune`.
    repeats : int, default=1
        As for `tune`.
    rule : {"best", "1se", "smooth"}, default="best"
        As for `tune`.
    size_exponent, subsample, relax, stop_early, keep_predictions
        As for `tune`.
    random_state, n_jobs, progress
        As for `tune`.
    """

    cv: Any = 5
    repeats: Any = 1
    scoring: Any = None
    rule: Any = "best"
    size_exponent: Any = None
    subsample: float | None = None
    relax: bool = False
    stop_early: bool = False
    keep_predictions: bool = False
    random_state: Any = None
    n_jobs: int | None = None
    progress: bool = False


@dataclass(kw_only=True)
class Options(Choices):
    """With the groups, and what only the tuned estimators ask for. None leaves a choice open."""

    cv: Any = None
    repeats: Any = None
    rule: Any = None
    groups: Any = None
    #: The last value of an L1 grid from the data, as a share of the first.
    depth: float | None = None
    keep_paths: bool = False
    store_cv_results: bool = False
    by_target: bool = False
    #: Further arguments for a scorer.
    metadata: Mapping[str, Any] = field(default_factory=dict)
    #: Filled in by `settled`, from `groups`, `random_state` and `subsample`.
    dependence: Dependence = field(default_factory=Dependence)
    sample: Indices | None = None

    def settled(self, binding: Binding, grid: GridRequest) -> Self:
        """Checked, with a list of scores, and with nothing that changes between two readings."""
        self._check()
        dependence = binding.dependence(self.groups, self.random_state)
        data = binding.rows
        options = replace(self, cv=read_once(self.cv), dependence=dependence)
        options.scoring = as_list(self.scoring)
        if self.subsample is not None and isinstance(binding.whole, Rows):
            options.sample = dependence.subsample(self.subsample, data.weight, data.class_indices)

        is_choice = (len(grid.values) if isinstance(grid, Grid) else grid) != 1
        if self.size_exponent in (None, "auto"):
            is_measured = self.subsample is not None and is_choice
            options.size_exponent = "auto" if is_measured else binding.unit.default_exponent
        is_open = self.cv is None and self.rule is None and is_choice
        is_steadied = is_open and options._is_small_classification(binding)
        if self.rule is None:
            options.rule = "smooth" if is_steadied else "best"
        if self.repeats is None:
            options.repeats = _REPEATS if is_steadied and _may_shuffle(binding, dependence) else 1
        return options

    def _check(self) -> None:
        for name in ("relax", "stop_early", "keep_predictions", "progress", "store_cv_results"):
            check_flag(getattr(self, name), name)
        if self.rule is not None:
            check_choice(self.rule, "rule", rules.RULES)
        is_repeated = self.repeats is not None and check_count(self.repeats, "repeats") > 1
        if is_repeated and not isinstance(self.cv, Integral | None):
            raise ValueError(f"repeats needs cv to be a number of folds; got {self.cv!r}.")
        if isinstance(self.size_exponent, str):
            check_choice(self.size_exponent, "size_exponent", ["auto"])
        elif self.size_exponent is not None:
            check_number(self.size_exponent, "size_exponent")

    def _is_small_classification(self, binding: Binding) -> bool:
        if not isinstance(binding.whole, Rows) or not binding.rows.n_classes:
            return False
        rows = binding.rows.sample().rows if self.sample is None else self.sample
        return len(rows) <= _FEW_ROWS


def as_list(scoring: Any) -> list[Any]:
    scorings = list(scoring) if isinstance(scoring, list | tuple) else [scoring]
    if not scorings:
        raise ValueError("scoring must hold at least one score.")
    return scorings


def _may_shuffle(binding: Binding, dependence: Dependence) -> bool:
    """Repeats are shuffled, which would part neighbours that are alike."""
    if dependence.times is not None or dependence.folds is not None:
        return False
    if dependence.seed is not None or dependence.groups is not None:
        return True
    return not order.neighbours_are_alike(binding.whole)
