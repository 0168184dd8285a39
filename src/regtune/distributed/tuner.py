"""Cross-validation on partitioned rows. The search, the rules and the results are as usual."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from regtune.arrays import Floats, Mask
from regtune.distributed.passes import add_up
from regtune.distributed.samples import Ledger, SummedSample
from regtune.distributed.scores import check_scorer, score_folds
from regtune.distributed.training import solve_paths
from regtune.estimators.binding import Binding
from regtune.selection.folds import Outcome, Support, Trial
from regtune.selection.rules import mean_and_se
from regtune.selection.runner import Runner
from regtune.selection.search import Evidence, Validation
from regtune.selection.splits import as_seed
from regtune.selection.validations import evidence_from
from regtune.solvers.solution import Solution
from regtune.tuner import Tuner


class PartitionedTuner(Tuner):
    @property
    def ledger(self) -> Ledger:
        whole: Any = self.training.whole
        return whole.ledger

    def _plan_splits(self, X: Any) -> None:
        options = self.options
        if not isinstance(options.cv, Integral) or int(options.cv) < 2:
            raise ValueError(
                f"On Dask collections, cv must be a number of folds, at least 2, such as cv=5; got "
                f"{options.cv!r}. random_state shuffles them, and groups keeps rows together."
            )
        if options.subsample is not None:
            raise ValueError(
                "subsample is not supported on Dask collections, where a pass reads every row "
                "anyway. Leave it out, or tune on a sample of the rows in memory."
            )
        if options.keep_predictions:
            raise ValueError("store_cv_results needs leave-one-out, and so X in memory.")
        check_scorer(self.scorer)
        self.splits, self.chosen_rows, self.is_pooled = None, None, False
        self.ledger.rows.split(int(options.cv), as_seed(options.random_state), options.groups)

    def prepare(self, grid_may_grow: bool) -> None:
        if len(self.ledger.spreads.tests) < 2:
            raise ValueError(
                "cv leaves no training rows: all the weight, or every group, falls in one fold. "
                "Use more groups, or another random_state."
            )

    def _validation(self, training: Binding, halt: Mask) -> Validation:
        return SharedPasses(self._trial(training, halt), self.ledger, self.runner)


@dataclass
class SharedPasses:
    """K-fold validation in which the folds, and the fit on all the rows, read the data together."""

    trial: Trial
    ledger: Ledger
    runner: Runner

    def assess(self, strengths: Floats, before: Evidence | None) -> Evidence:
        trial, folds = self.trial, list(self.ledger.spreads.tests)
        samples = [SummedSample(self.ledger, fold) for fold in (None, *folds)]
        shares = [sample.total_weight / trial.reference_weight for sample in samples]
        grids = [strengths * share**trial.size_exponent for share in shares]
        starts: Any = [None] * len(grids) if before is None else [before.path, *before.fold_paths]
        path, *paths = solve_paths(trial.model, samples, grids, trial.halt, starts, self.runner)
        scores = score_folds(self.ledger, trial.scorer, dict(zip(folds, paths, strict=True)))
        return evidence_from(self, strengths, path, list(map(self._outcome, scores, paths)))

    def summarize(self, scores: Floats) -> tuple[Floats, Floats]:
        tests = self.ledger.spreads.tests.values()
        return mean_and_se(scores, np.array([add_up(t.values()).total_weight for t in tests]), 0.0)

    def _outcome(self, scores: Floats, path: Solution) -> Outcome:
        scores = scores if self.trial.by_target else scores.mean(axis=1, keepdims=True)
        support = Support.of(path, self.ledger.rows.n_features)
        kept = path if self.trial.keep_paths else path[[-1]]
        return Outcome(scores, support, path.gap, path.converged, kept)
