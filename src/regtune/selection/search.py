"""Scoring a grid, and extending it while the score still improves at an end."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from regtune.arrays import Floats, Mask
from regtune.selection import grids
from regtune.selection.folds import (
    Outcome,
    Runner,
    Source,
    Support,
    Trial,
    run_now,
    score_table,
)
from regtune.selection.leave_one_out import approximate_predictions, ridge_predictions
from regtune.selection.metrics import average
from regtune.selection.rules import mean_and_se
from regtune.selection.splits import Splits
from regtune.solvers.control import interruptibly
from regtune.solvers.data import Sample
from regtune.solvers.dispatch import ridge_decomposition, solve_path
from regtune.solvers.solution import Solution, join_grids


@dataclass(frozen=True)
class Evidence:
    """Everything known about a stretch of the grid."""

    strengths: Floats
    scores: Floats  # (splits, grid)
    path: Solution  # On all the data.
    #: The worst gap and whether all converged, over every fit made.
    gap: Floats
    converged: Mask
    #: For each grid value, each split's support and the value's position in it.
    supports: list[tuple[list[Support], int]]
    #: Each split's path, or just its last point.
    fold_paths: list[Solution] = field(default_factory=list)
    by_target: Floats | None = None  # Mean scores, (grid, targets), from leave-one-out.

    def followed_by(self, other: "Evidence", keep_paths: bool) -> "Evidence":
        pairs = zip(self.fold_paths, other.fold_paths, strict=True)
        targets = [part for part in (self.by_target, other.by_target) if part is not None]
        return Evidence(
            np.concatenate([self.strengths, other.strengths]),
            np.hstack([self.scores, other.scores]),
            join_grids([self.path, other.path]),
            np.concatenate([self.gap, other.gap]),
            np.concatenate([self.converged, other.converged]),
            self.supports + other.supports,
            [join_grids(pair) for pair in pairs] if keep_paths else other.fold_paths,
            np.concatenate(targets) if targets else None,
        )


class Validation(Protocol):
    """A way to estimate the test score along a grid."""

    trial: Trial

    def assess(self, strengths: Floats, before: Evidence | None) -> Evidence:
        """`before` is the stretch that this one continues, to warm-start from."""

    def summarize(self, scores: Floats) -> tuple[Floats, Floats]:
        """The mean over splits and its standard error."""


def search(validation: Validation, strengths: Floats, extend: bool) -> Evidence:
    evidence = validation.assess(strengths, None)
    keep_paths = validation.trial.keep_paths
    for _ in range(grids.MAX_EXTENSIONS if extend else 0):
        end = open_end(evidence, validation.summarize(evidence.scores)[0], least_share=1e-8)
        if end is None:
            break
        more = grids.extension(evidence.strengths, end)
        if end == "weak":
            evidence = evidence.followed_by(validation.assess(more, evidence), keep_paths)
        else:
            evidence = validation.assess(more, None).followed_by(evidence, keep_paths)
    return evidence


def open_end(evidence: Evidence, mean: Floats, least_share: float) -> grids.End | None:
    """The end beyond which a better model may lie. None lies beyond the empty one."""
    if np.isnan(mean).all():
        return None
    end = grids.improving_end(evidence.strengths, mean, least_share)
    return None if end == "strong" and not evidence.path.coef[0].any() else end


@dataclass
class Refitting:
    """Cross-validation proper."""

    trial: Trial
    whole: Sample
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

        path, *outcomes = self.runner.map(run_now, jobs(), count + 1, "Cross-validating")
        return evidence_from(strengths, path, outcomes, trial)

    def summarize(self, scores: Floats) -> tuple[Floats, Floats]:
        weight = np.ones(1) if self.trial.pooled else self.splits.test_weight
        return mean_and_se(scores, weight, self.splits.overlap)


def evidence_from(
    strengths: Floats, path: Solution, outcomes: list[Outcome], trial: Trial
) -> Evidence:
    fits, supports = [each.solution for each in outcomes], [each.support for each in outcomes]
    return Evidence(
        strengths,
        score_table(outcomes, trial),
        path,
        np.max([fit.gap for fit in (path, *fits)], axis=0),
        np.all([fit.converged for fit in (path, *fits)], axis=0),
        [(supports, k) for k in range(len(strengths))],
        fits,
    )


@dataclass
class LeavingOneOut:
    """Leave-one-out from the fit on all of `sample`: in closed form, by GCV, or approximately."""

    trial: Trial
    whole: Sample
    sample: Sample
    method: str

    def assess(self, strengths: Floats, before: Evidence | None) -> Evidence:
        trial, sample, model = self.trial, self.sample, self.trial.model
        n_rows = len(sample.rows)
        remaining = sample.total_weight * (n_rows - 1) / n_rows
        carried = strengths * (remaining / trial.reference_weight) ** trial.size_exponent
        start = None if before is None else before.path
        weakest, spectrum = min(carried[-1], strengths[-1]), None
        if model.is_ridge:
            l2 = model.penalty(sample.scales(model)).l2[:-1]
            weighted = sample.with_class_weights(model)
            spectrum = interruptibly(lambda: ridge_decomposition(model, weighted, l2, weakest))
        if spectrum is not None and sample is self.whole:
            path = spectrum.solve(strengths)
        else:
            path = solve_path(model, self.whole, strengths, trial.halt, start)

        fit = path
        if spectrum is not None:
            generalized = self.method == "gcv"
            parts = ridge_predictions(model, sample, spectrum, carried, generalized, trial.halt)
        else:
            if sample is not self.whole or trial.size_exponent != 0:
                fit = solve_path(model, sample, carried, trial.halt)
            parts = approximate_predictions(model, sample, fit, carried, trial.halt)
        scores, by_target = zip(*map(self._score, parts), strict=True)
        support = [Support.of(fit, None)]
        return Evidence(
            strengths,
            np.hstack(scores),
            replace(path, dual=None),
            np.maximum(path.gap, fit.gap),
            path.converged & fit.converged,
            [(support, k) for k in range(len(strengths))],
            by_target=np.concatenate(by_target),
        )

    def summarize(self, scores: Floats) -> tuple[Floats, Floats]:
        return mean_and_se(scores, np.ones(1) if self.trial.pooled else self.sample.weight, 0.0)

    def _score(self, f: Floats) -> tuple[Floats, Floats]:
        """By split and by target."""
        scorer, weight = self.trial.scorer, self.sample.weight
        truth = scorer.truth(self.sample)
        if scorer.metric is not None and scorer.metric.by_row is not None:
            by_row = scorer.metric.by_row(truth, f)
            return by_row.mean(axis=2), average(by_row, weight)
        by_target = scorer.of_predictions(truth, f, weight, self.trial.by_target)
        return by_target.mean(axis=1)[None], by_target
