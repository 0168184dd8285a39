"""What a tuning is asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from regtune.estimators.arguments import check_choice, check_count, check_flag, check_number
from regtune.selection import rules
from regtune.selection.splits import as_seed


@dataclass(frozen=True, kw_only=True)
class Options:
    """As documented in `tune`, and then what only the tuned estimators ask for."""

    cv: Any
    repeats: int
    scoring: Any
    rule: str
    size_exponent: Any
    subsample: float | None
    relax: bool
    stop_early: bool
    keep_predictions: bool
    groups: Any
    random_state: Any
    n_jobs: int | None
    progress: bool

    #: Values of `l1_ratio` to compare on the same splits, in place of the estimator's own.
    l1_ratios: Sequence[float] = ()
    #: The last value of an L1 grid from the data, as a share of the first.
    depth: float | None = None
    keep_paths: bool = False
    store_cv_results: bool = False
    by_target: bool = False
    #: Further arguments for a scorer.
    metadata: Mapping[str, Any] = field(default_factory=dict)

    def checked(self, default_exponent: float) -> Self:
        """With a list of scores, and with nothing that changes from one reading to the next."""
        for name in ("relax", "stop_early", "keep_predictions", "progress", "store_cv_results"):
            check_flag(getattr(self, name), name)
        check_choice(self.rule, "rule", rules.RULES)
        check_count(self.repeats, "repeats")
        exponent, cv = self.size_exponent, self.cv
        if isinstance(exponent, str):
            check_choice(exponent, "size_exponent", ["auto"])
        if exponent is None or (isinstance(exponent, str) and self.subsample is None):
            exponent = default_exponent
        if not isinstance(exponent, str):
            exponent = check_number(exponent, "size_exponent")
        elif np.iterable(cv) and iter(cv) is cv:
            cv = list(cv)
        scoring = list(self.scoring) if isinstance(self.scoring, list | tuple) else [self.scoring]
        if not scoring:
            raise ValueError("scoring must hold at least one score.")
        seed = as_seed(self.random_state)
        return replace(self, cv=cv, scoring=scoring, size_exponent=exponent, random_state=seed)
