"""One model's scored grid, and the held-out predictions behind it."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.data.rows import Rows
from regtune.estimators.binding import Binding, Grid
from regtune.selection.curve import Curve, leading_curve
from regtune.selection.splits import Splits
from regtune.selection.validation import CrossValidation, Validation
from regtune.tuning.options import Options
from regtune.tuning.variants import Variant


class Candidate(NamedTuple):
    """One variant of the model at one blend, and how it scored along its grid."""

    variant: Variant
    grid: Grid
    curve: Curve
    validation: Validation
    options: Options
    #: Of the winner: all that were compared, itself among them, and what makes it doubtful.
    rivals: Sequence["Candidate"] = ()
    notes: tuple[str, ...] = ()

    @property
    def binding(self) -> Binding:
        return self.variant.binding

    def predictions(self, k: int) -> Floats:
        """Each row's mean held-out f at grid position k, or NaN if it was never held out."""
        data = self.binding.rows
        tested = self.validation.held_out()
        rows = tested.rows if tested.data is data else np.flatnonzero(data.weight)[tested.rows]
        return self._by_row(self._held_out_f([k])[:, 0], rows)

    def bias_corrected(self) -> "BiasCorrected":
        """Score each fold at the rival and the value that the other folds choose.

        The best mean is optimistic, since each fold has had a say in what it is scored at. This is
        the bias correction of Tsamardinos, Greasidou and Borboudakis (2018), with the folds left
        out in turn where they resample. It needs no refit.
        """
        assert isinstance(self.validation, CrossValidation)
        splits = self.validation.folds.splits.first_round()
        rule = self.options.rule
        choices = []
        for fold in range(len(splits)):
            others = [rival.curve.without(fold, splits) for rival in self.rivals]
            best = leading_curve(others, rule)
            choices.append((best, others[best].index(rule)))
        scored = enumerate(choices[: len(self.curve.scores)])  # A pooled score has one row.
        scores = np.array([self.rivals[r].curve.scores[fold, k] for fold, (r, k) in scored])
        if not isinstance(self.binding.whole, Rows):
            return BiasCorrected(splits, scores, None)

        tested = self.validation.held_out().rows
        sizes = [np.count_nonzero(self.binding.rows.weight[test]) for test in splits.tests]
        fold_of = np.repeat(np.arange(len(splits)), sizes)
        rival_of, point_of = np.array(choices)[fold_of].T
        f = np.empty((len(fold_of), self.binding.rows.n_outputs))
        for rival in np.unique(rival_of):
            rows = np.flatnonzero(rival_of == rival)
            points, positions = np.unique(point_of[rows], return_inverse=True)
            f[rows] = self.rivals[rival]._held_out_f(points)[rows, positions]
        return BiasCorrected(splits, scores, self._by_row(f, tested[: len(f)]))

    def _held_out_f(self, points: Any) -> Floats:
        """(held-out rows, points, outputs), fitted again if there were too many to keep."""
        curve = self.curve
        if curve.predictions is not None:
            return curve.predictions[:, points]
        validation = self.validation.doing(keeps_predictions=True, fits_whole=False)
        again = validation.assess(curve.strengths[points])
        f = next(each for each in again.blends if each.blend == curve.blend).predictions
        assert f is not None
        return f

    def _by_row(self, f: Floats, rows: Indices) -> Floats:
        f = self.binding.final._widen(mean_by_row(f, rows, len(self.binding.rows.weight)))
        return f[:, 0] if f.shape[1] == 1 else f


class BiasCorrected(NamedTuple):
    splits: Splits
    scores: Floats
    #: For each row, NaN if it was not held out; None on Dask.
    f: Floats | None


def mean_by_row(f: Floats, rows: Indices, n_rows: int) -> Floats:
    """The mean of each row's predictions, (n_rows, outputs), or NaN if it has none."""
    counts = np.bincount(rows, minlength=n_rows)
    sums = np.column_stack([np.bincount(rows, output, n_rows) for output in f.T])
    return sums / np.where(counts, counts, np.nan)[:, None]


def best_candidate(candidates: Sequence[Candidate]) -> Candidate:
    """Ties go to the first."""
    curves = [each.curve for each in candidates]
    return candidates[leading_curve(curves, candidates[0].options.rule)]


def best_of_each_variant(candidates: Sequence[Candidate]) -> list[Candidate]:
    by_variant = itertools.groupby(candidates, key=lambda each: id(each.variant))
    return [best_candidate(list(blends)) for _, blends in by_variant]
