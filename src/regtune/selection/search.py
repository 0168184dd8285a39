"""Scoring a grid, and extending it while the score still improves at an end."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from regtune.arrays import Floats, Mask
from regtune.selection import grids
from regtune.selection.folds import Support, Trial
from regtune.solvers.solution import Solution, join_grids

#: The grid grows while the score rises by this share of its range per decade.
_WORTH_EXTENDING = 1e-8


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
    #: If asked for: each target's mean score and its standard error, (grid, 2, targets).
    by_target: Floats | None = None
    #: If asked for: leave-one-out predictions, (rows, grid, targets).
    predictions: Floats | None = None

    def followed_by(self, other: "Evidence", keep_paths: bool) -> "Evidence":
        pairs = zip(self.fold_paths, other.fold_paths, strict=True)
        return Evidence(
            np.concatenate([self.strengths, other.strengths]),
            np.hstack([self.scores, other.scores]),
            join_grids([self.path, other.path]),
            np.concatenate([self.gap, other.gap]),
            np.concatenate([self.converged, other.converged]),
            self.supports + other.supports,
            [join_grids(pair) for pair in pairs] if keep_paths else other.fold_paths,
            _join(self.by_target, other.by_target, axis=0),
            _join(self.predictions, other.predictions, axis=1),
        )


def _join(first: Floats | None, second: Floats | None, axis: int) -> Floats | None:
    return None if first is None or second is None else np.concatenate([first, second], axis)


class Validation(Protocol):
    """A way to estimate the test score along a grid."""

    trial: Trial

    def assess(self, strengths: Floats, before: Evidence | None) -> Evidence:
        """`before` is the stretch that this one continues, to warm-start from."""

    def summarize(self, scores: Floats) -> tuple[Floats, Floats]:
        """The mean over splits and its standard error."""


def search(
    validations: Sequence[Validation], strengths: Sequence[Floats], extend: bool
) -> list[Evidence]:
    """Score a grid for each of several models. The best one decides whether all the grids grow."""
    found = [each.assess(grid, None) for each, grid in zip(validations, strengths, strict=True)]
    widest = grids.decades(strengths[0]) + grids.MAX_DECADES if extend else 0.0
    while extend and grids.decades(found[0].strengths) < widest - 1e-6:
        means = [each.summarize(e.scores)[0] for each, e in zip(validations, found, strict=True)]
        best = int(np.argmax([np.fmax.reduce(mean, initial=-np.inf) for mean in means]))
        end = open_end(found[best], means[best], _WORTH_EXTENDING)
        is_stepped = validations[best].trial.scorer.is_stepped
        if is_stepped and grids.gained_in_last_decade(found[best].strengths, means[best]):
            end = "weak"
        if end is None:
            break
        count = grids.steps_per_decade(found[best].strengths)
        found = [_extend(*pair, end, count) for pair in zip(validations, found, strict=True)]
    return found


def _extend(validation: Validation, evidence: Evidence, end: grids.End, count: int) -> Evidence:
    more, keep_paths = grids.extension(evidence.strengths, end, count), validation.trial.keep_paths
    if end == "weak":
        return evidence.followed_by(validation.assess(more, evidence), keep_paths)
    return validation.assess(more, None).followed_by(evidence, keep_paths)


def open_end(evidence: Evidence, mean: Floats, least_share: float) -> grids.End | None:
    """The end beyond which a better model may lie. None lies beyond the empty one."""
    if np.isnan(mean).all():
        return None
    end = grids.improving_end(evidence.strengths, mean, least_share)
    return None if end == "strong" and not evidence.path.coef[0].any() else end
