"""The two ways to estimate the test score along a grid: by refitting, or from one fit."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regtune.arrays import Floats
from regtune.data.rows import Rows
from regtune.kernels.interrupts import interruptibly
from regtune.selection.folds import Outcome, Source, Support, Trial, score_table
from regtune.selection.leave_one_out import (
    Tile,
    approximate_predictions,
    rebalanced_predictions,
    ridge_predictions,
)
from regtune.selection.rules import mean_and_se
from regtune.selection.runner import Runner, run_now
from regtune.selection.search import Evidence, Validation
from regtune.selection.splits import Splits
from regtune.solvers.direct.choice import required_decomposition
from regtune.solvers.dispatch import solve_path
from regtune.solvers.solution import Solution


@dataclass
class Refitting:
    """Cross-validation proper."""

    trial: Trial
    whole: Rows
    source: Source
    splits: Splits
    runner: Runner

    def assess(self, strengths: Floats, before: Evidence | None) -> Evidence:
        trial, count = self.trial, len(self.splits)
        starts: Any = [None] * (count + 1) if before is None else [before.path, *before.fold_paths]

        def jobs() -> Iterable[tuple[Any, ...]]:
            yield solve_path, trial.model, self.whole, strengths, trial.halt, starts[0]
            for k, split in enumerate(self.splits):
                yield trial, self.source, k, split, strengths, starts[k + 1]

        path, *outcomes = self.runner.map(
            run_now, jobs(), count + 1, "Cross-validating", trial.halt
        )
        return evidence_from(self, strengths, path, outcomes)

    def summarize(self, scores: Floats) -> tuple[Floats, Floats]:
        return self.splits.summarize(scores, self.trial.pooled)


def evidence_from(
    validation: Validation, strengths: Floats, path: Solution, outcomes: list[Outcome]
) -> Evidence:
    trial, supports = validation.trial, [outcome.support for outcome in outcomes]
    scores = score_table(outcomes, trial)
    return Evidence(
        strengths,
        scores.mean(axis=2),
        path,
        np.max([path.gap, *(outcome.gap for outcome in outcomes)], axis=0),
        np.all([path.converged, *(outcome.converged for outcome in outcomes)], axis=0),
        [(supports, k) for k in range(len(strengths))],
        [outcome.solution for outcome in outcomes],
        np.stack(validation.summarize(scores), axis=1) if trial.by_target else None,
    )


@dataclass
class LeavingOneOut:
    """Leave-one-out from the fit on all of `sample`: in closed form, by GCV, or approximately."""

    trial: Trial
    whole: Rows
    sample: Rows
    method: str
    keep_predictions: bool
    progress: bool

    def assess(self, strengths: Floats, before: Evidence | None) -> Evidence:
        path, fit, jobs = self._predict(strengths, None if before is None else before.path)
        tiles = Runner(1, self.progress).track(
            map(interruptibly, jobs), len(jobs), "Leaving one out"
        )
        trial, data, n_rows = self.trial, self.sample.data, len(self.sample.rows)
        truth, shape = trial.scorer.truth(self.sample), (n_rows, len(strengths), data.n_outputs)
        scores = np.empty((1 if trial.pooled else n_rows, len(strengths)))
        by_target = np.empty((len(strengths), 2, data.n_outputs)) if trial.by_target else None
        predictions = np.empty(shape) if self.keep_predictions else None
        for rows, values, f in tiles:
            table = self._score(truth[rows], f)
            scores[rows, values] = table[:, :, 0] if table.shape[2] == 1 else table.mean(axis=2)
            if by_target is not None:
                by_target[values] = np.stack(self.summarize(table), axis=1)
            if predictions is not None:
                predictions[rows, values] = f
        support = [Support.of(fit, self.sample.data.n_features)]
        return Evidence(
            strengths,
            scores,
            replace(path, dual=None),
            np.maximum(path.gap, fit.gap),
            path.converged & fit.converged,
            [(support, k) for k in range(len(strengths))],
            by_target=by_target,
            predictions=predictions,
        )

    def summarize(self, scores: Floats) -> tuple[Floats, Floats]:
        return mean_and_se(scores, np.ones(1) if self.trial.pooled else self.sample.weight, 0.0)

    def _predict(
        self, strengths: Floats, start: Solution | None
    ) -> tuple[Solution, Solution, list[Callable[[], Tile]]]:
        """The path on all the data, the one that rows are left out of, and their predictions."""
        trial, sample, model = self.trial, self.sample, self.trial.model
        remaining = sample.total_weight * (1 - 1 / len(sample.rows))
        carried = strengths * (remaining / trial.reference_weight) ** trial.size_exponent
        if not model.is_ridge:
            path = fit = solve_path(model, self.whole, strengths, trial.halt, start)
            if sample is not self.whole or trial.size_exponent != 0:
                fit = solve_path(model, sample, carried, trial.halt)
            return path, fit, approximate_predictions(model, sample, fit, carried, trial.halt)

        if self.method == "loo" and model.class_weight == "balanced":
            path = solve_path(model, self.whole, strengths, trial.halt, start)
            jobs = interruptibly(lambda: rebalanced_predictions(model, sample, carried, trial.halt))
            return path, path, jobs

        weakest = min(carried[-1], strengths[-1])
        spectrum = interruptibly(lambda: required_decomposition(model, sample, weakest))
        if sample is self.whole:
            path = spectrum.solve(strengths)
        else:
            path = solve_path(model, self.whole, strengths, trial.halt, start)
        options = self.method == "gcv", not (trial.pooled or trial.by_target), trial.halt
        return path, path, ridge_predictions(model, sample, spectrum, carried, *options)

    def _score(self, truth: Any, f: Floats) -> Floats:
        """(rows, values, targets), with one row for a pooled metric."""
        scorer, undefined = self.trial.scorer, np.isnan(f[0, :, 0])
        f = np.nan_to_num(f) if undefined.any() else f  # A metric may hide NaN, or refuse it.
        if scorer.metric is not None and scorer.metric.by_row is not None:
            table = scorer.metric.by_row(truth, f)
        else:
            table = scorer.of_predictions(truth, f, self.sample.weight, self.trial.by_target)[None]
        table[:, undefined] = np.nan
        return table
