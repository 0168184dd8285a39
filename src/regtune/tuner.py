"""The work behind `tune` and the tuned estimators: from their options to a scored grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from regtune.arrays import Floats, Indices, Mask
from regtune.dask_hooks import is_partitioned, on_dask
from regtune.estimators import inputs, pipelines
from regtune.estimators.arguments import check_choice, check_flag, check_number
from regtune.estimators.binding import Binding, Grid
from regtune.estimators.convergence import warn, warn_if_unconverged
from regtune.selection import rules
from regtune.selection.folds import SharedRows, Trial
from regtune.selection.grids import GridEdgeWarning
from regtune.selection.runner import Runner
from regtune.selection.scoring import Scorer
from regtune.selection.search import Evidence, Validation, open_end, search
from regtune.selection.splits import Splits, as_seed, choose_subsample, make_splits
from regtune.selection.validations import LeavingOneOut, Refitting
from regtune.solvers.control import halting

#: A score that still rises by this share of its range per decade deserves a warning.
_WORTH_A_WARNING = 1e-4
_FEWER_FOLDS = "Use fewer folds, or stratified ones"


@dataclass(frozen=True)
class Options:
    """As documented in `tune`, and what only the tuned estimators ask for."""

    cv: Any
    scoring: Any
    rule: str
    size_exponent: float | None
    subsample: float | None
    groups: Any
    random_state: Any
    n_jobs: int | None
    progress: bool
    keep_paths: bool = False
    keep_predictions: bool = False
    by_target: bool = False


@dataclass(frozen=True)
class Curve:
    """The scores of one model along its grid."""

    training: Binding
    grid: Grid
    evidence: Evidence
    trial: Trial
    mean: Floats
    se: Floats

    def index(self, rule: str) -> int:
        return rules.choose(self.mean, self.se, rule)


class Tuner:
    """Holds the splits, so that several variants of a model can be compared on the same ones."""

    def __init__(self, training: Binding, X: Any, options: Options) -> None:
        self.training, self.options = training, options
        check_choice(options.rule, "rule", rules.RULES)
        exponent = options.size_exponent
        default = training.unit.default_exponent
        self.exponent = default if exponent is None else check_number(exponent, "size_exponent")
        self.scorer: Scorer = training.scorer(options.scoring)
        self.runner = Runner(options.n_jobs, check_flag(options.progress, "progress"))
        self._plan_splits(X)

    @staticmethod
    def of(training: Binding, X: Any, options: Options) -> "Tuner":
        return (on_dask().PartitionedTuner if is_partitioned(X) else Tuner)(training, X, options)

    def _plan_splits(self, X: Any) -> None:
        training, options = self.training, self.options
        rows, seed = training.rows, as_seed(options.random_state)
        groups = inputs.check_groups(options.groups, len(rows.weight))
        self.chosen_rows: Indices | None = None
        if options.subsample is not None:
            classes = rows.y if rows.n_classes else None
            self.chosen_rows = choose_subsample(
                options.subsample, rows.weight, classes, groups, seed
            )
        self.splits: Splits | None = None
        if self._has_shortcut(groups):
            self.is_pooled = not self.scorer.is_rowwise
        else:
            labels = training.labels(rows.y)
            self.splits = make_splits(options.cv, X, labels, rows, groups, self.chosen_rows, seed)
            self.is_pooled = self.splits.smallest_test == 1 and not self.scorer.is_rowwise
            if not self.is_pooled:
                self.scorer.check_test_sets(self.splits, rows, _FEWER_FOLDS)
        if options.keep_predictions and (self.splits or options.subsample is not None):
            raise ValueError(
                "store_cv_results needs cv='gcv', or cv='loo' in closed form, without subsample."
            )
        if options.rule == "1se" and (self.is_pooled or (self.splits and len(self.splits) < 2)):
            cause = (
                f"{self.scorer.name} is pooled over one-row folds"
                if self.is_pooled
                else "cv has one split"
            )
            raise ValueError(f"rule='1se' needs a standard error, and there is none: {cause}.")

    def prepare(self, grid_may_grow: bool) -> None:
        """Do the work that every grid value, and every variant, can share."""
        training, source = self.training, self.training.source
        if isinstance(source, pipelines.TransformedRows):
            source.keeps_folds = grid_may_grow
        elif isinstance(source, SharedRows) and self.splits is not None:
            source.share_moments(training.model, self.splits, training.whole, self.runner)

    def run(self, variants: Sequence[Binding], grids: Sequence[Grid]) -> tuple[list[Curve], int]:
        """A curve for each variant, and which of them has the best score."""
        with halting() as halt:
            validations = [self._validation(variant, halt) for variant in variants]
            found = search(validations, [grid.strengths for grid in grids], grids[0].is_from_data)
        curves = []
        for variant, grid, validation, evidence in zip(
            variants, grids, validations, found, strict=True
        ):
            grid = variant.grid_of(evidence.strengths) if grid.is_from_data else grid
            summary = validation.summarize(evidence.scores)
            curves.append(Curve(variant, grid, evidence, validation.trial, *summary))
        if all(np.isnan(curve.mean).all() for curve in curves):
            self._explain_missing_scores()
        winner = rules.best_index(np.array([np.fmax.reduce(curve.mean) for curve in curves]))
        _warn_about(curves, curves[winner])
        return curves, winner

    def _explain_missing_scores(self) -> NoReturn:
        if self.splits is not None and not self.is_pooled:
            self.scorer.require_every_class(self.splits, self.training.rows, _FEWER_FOLDS)
        message = f"scoring={self.scorer.name!r} is undefined (NaN) at every value of the grid."
        if isinstance(cv := self.options.cv, str) and cv != "loo":
            message += f" cv={cv!r} has no score for a model that interpolates its rows."
        raise ValueError(message)

    def _has_shortcut(self, groups: Any) -> bool:
        """Whether one fit on all the rows gives the leave-one-out scores that `cv` asks for."""
        cv, model, rows = self.options.cv, self.training.model, self.training.rows
        if not isinstance(cv, str) or cv not in ("loo", "gcv", "alo"):
            return False
        if np.count_nonzero(rows.weight) < 2:
            raise ValueError(f"cv={cv!r} needs at least 2 rows; got n_samples=1.")
        drops_a_class = isinstance(model.class_weight, dict) and 0 in model.class_weight.values()
        if cv == "loo":
            is_fixed = isinstance(self.training.source, SharedRows) and not model.standardize
            # Otherwise the strength, or the class weights, would differ from row to row.
            needs_even = self.exponent != 0 or model.class_weight == "balanced"
            is_uniform = not needs_even or np.ptp(rows.weight[rows.weight > 0]) == 0
            is_plain = groups is None and not drops_a_class
            return model.is_ridge and is_fixed and is_uniform and is_plain
        obstacles = {
            "is for ridge without constraints": cv == "gcv" and not model.is_ridge,
            "needs a smooth loss, and the hinge has a kink": not model.family.is_smooth,
            "leaves out single rows, so it cannot keep groups together": groups is not None,
            "needs a positive class_weight for every class": drops_a_class,
        }
        for obstacle in filter(obstacles.get, obstacles):
            raise ValueError(f"cv={cv!r} {obstacle}. Use a number of folds instead.")
        return True

    def _trial(self, training: Binding, halt: Mask) -> Trial:
        options, whole = self.options, training.whole
        return Trial(
            training.model,
            self.scorer,
            whole.total_weight,
            self.exponent,
            halt,
            pooled=self.is_pooled,
            keep_paths=options.keep_paths,
            by_target=options.by_target,
        )

    def _validation(self, training: Binding, halt: Mask) -> Validation:
        options, whole, trial = self.options, training.whole, self._trial(training, halt)
        if self.splits is not None:
            return Refitting(trial, whole, training.source, self.splits, self.runner)
        sample = whole
        if self.chosen_rows is not None:  # After a pipeline, `whole` has only the rows with weight.
            positions = np.searchsorted(np.flatnonzero(training.rows.weight), self.chosen_rows)
            sample = whole.data.sample(whole.rows[positions])
        return LeavingOneOut(
            trial, whole, sample, options.cv, options.keep_predictions, options.progress
        )


def _warn_about(curves: list[Curve], best: Curve) -> None:
    unit, values = best.training.unit, best.grid.values
    warn_if_unconverged(
        best.training.model,
        unit,
        np.concatenate([curve.grid.values for curve in curves]),
        np.concatenate([curve.evidence.gap for curve in curves]),
        np.concatenate([curve.evidence.converged for curve in curves]),
    )
    if end := open_end(best.evidence, best.mean, _WORTH_A_WARNING):
        edge = values[0 if end == "strong" else -1]
        beyond = "larger" if edge == values.max() else "smaller"
        warn(
            f"The best {unit.name}, {edge:.4g}, is at the edge of the grid, where the score is "
            f"still improving. Pass a grid with {beyond} values.",
            GridEdgeWarning,
        )
