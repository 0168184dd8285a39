"""The two ways to estimate the test score along a grid: the loop over splits, or one fit."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from regtune.common import routes
from regtune.common.arrays import Floats, Mask
from regtune.data.rows import Rows
from regtune.kernels.interrupts import interruptibly
from regtune.model import Model
from regtune.selection import relaxing
from regtune.selection.curve import Curve, Support
from regtune.selection.folds import WHOLE, Folds
from regtune.selection.leave_one_out import LeftOut
from regtune.selection.metrics import average
from regtune.selection.rules import mean_and_se
from regtune.selection.runner import Runner
from regtune.selection.scoring import Scorer, decide
from regtune.selection.splits import Fold
from regtune.solvers import plan
from regtune.solvers.control import halting
from regtune.solvers.solution import Solution

#: With more splits, their dual points would outweigh the data, so a path resumes without them.
_MAX_DUALS = 50


@dataclass(frozen=True)
class Procedure:
    """What is done with each training set. Strengths refer to the full data."""

    model: Model
    #: The first chooses. Without any, the scores are NaN and only the fits are of use.
    scorers: Sequence[Scorer]
    size_exponent: float
    fits_whole: bool = True
    keeps_paths: bool = False
    keeps_predictions: bool = False
    relaxes: bool = False
    #: If larger, it takes the place of the model's own, for fits that are not reported.
    tol: float = 0.0

    def loosened(self, model: Model) -> Model:
        return replace(model, tol=self.tol) if self.tol > model.tol else model


class _Fit(NamedTuple):
    """What a job sends back of one fold."""

    #: The whole path if it is wanted, and else the last point, to resume from.
    path: Solution
    gap: Floats
    converged: Mask
    support: Support
    #: (grid, targets) from each scorer that is not pooled.
    scores: Sequence[Floats] = ()
    predictions: Floats | None = None
    #: Where the fit exists, as a relaxed one may not.
    exists: Any = True


@dataclass(frozen=True)
class _Validation:
    procedure: Procedure

    def doing(self, **changes: Any) -> Self:
        return replace(self, procedure=replace(self.procedure, **changes))


@dataclass(frozen=True)
class CrossValidation(_Validation):
    """The one loop over splits: fit a path to the training rows and score it on the test rows."""

    folds: Folds
    runner: Runner

    def assess(self, strengths: Floats, before: Curve | None = None) -> Curve:
        """`before` is the part of the grid that this one continues."""
        procedure = self.procedure
        batches = self._batches()
        ends = None if before is None else [*before.fold_paths, before.path and before.path[-1:]]
        with halting() as halt:
            jobs = (
                (procedure, self.folds, batch, strengths, ends and [ends[k] for k in batch], halt)
                for batch in batches
            )
            if isinstance(self.whole, Rows):
                done = self.runner.map(_fit_batch, jobs, len(batches), self.folds, halt)
            else:  # Its passes are spread already.
                done = itertools.starmap(_fit_batch, jobs)
            by_blend = zip(relaxing.BLENDS, zip(*done, strict=True), strict=False)
            first, *relaxed = (self._curve(strengths, *each) for each in by_blend)
        return replace(first, relaxed=relaxed) if relaxed else first

    @property
    def whole(self) -> Rows:
        return self.folds.whole

    @property
    def has_cheap_values(self) -> bool:
        """Whether a fine grid costs about as little as a coarse one."""
        return plan.has_cheap_values(self.procedure.model, self.whole)

    @property
    def is_resumable(self) -> bool:
        """Whether a further part of the grid can start without making the folds again."""
        return self.folds.are_at_hand

    def a_fit(self, curve: Curve) -> tuple[Rows, Solution]:
        """Some training rows, and their fit at the curve's last value."""
        if curve.path is None:
            return self.folds[0].train, curve.fold_paths[0]
        return self.whole, curve.path

    def values_at_once(self, count: int) -> int:
        """How many of `count` values to assess at once, if the paths of a batch are to fit."""
        whole = self.whole
        width = len(self._batches()[-1])
        if width == 1 or not isinstance(whole, Rows):
            return count
        n_columns = whole.data.n_features
        if self.procedure.model.l1_ratio == 1:  # A path stores only the columns that it uses.
            n_columns = min(n_columns, 2 * len(whole.rows))
        size = width * n_columns * whole.data.n_outputs
        return min(max(routes.PATH_ENTRIES.count(size, count), whole.data.X.size // size), count)

    @property
    def train_weight(self) -> float:
        return float(self.folds.splits.train_weight.mean())

    def held_out(self) -> Rows:
        """The rows that a curve's predictions are of."""
        return self.folds.held_out()

    def _batches(self) -> list[range]:
        numbers = range(WHOLE if self.procedure.fits_whole else 0, len(self.folds.splits))
        return self.folds.batches(numbers, self.procedure.model, self.runner.n_workers)

    def _curve(self, strengths: Floats, blend: float, batches: Sequence[list[_Fit]]) -> Curve:
        fits = list(itertools.chain.from_iterable(batches))
        procedure = self.procedure
        splits = self.folds.splits
        tested = fits[procedure.fits_whole :]
        parts = [fit.predictions for fit in tested if fit.predictions is not None]
        f = np.concatenate(parts) if parts else None
        by_split = zip(*(fit.scores for fit in tested), strict=True)
        tables = []
        for scorer in procedure.scorers:
            if scorer.is_pooled and f is not None:
                rows = self.held_out()
                tables.append(scorer.of_predictions(scorer.truth(rows), f, rows.weight)[None])
            else:
                tables.append(np.array(next(by_split)))
            if scorer.metric.needs_pairs:
                _fill_unpaired(tables[-1], splits.test_weight)
        tables = tables or [np.full((1, len(strengths), 1), np.nan)]
        for table in tables if blend < 1 else ():
            table[:, ~np.all([fit.exists for fit in fits], axis=0)] = np.nan
        scores = [table.mean(axis=2) for table in tables]
        means, errors = np.stack([splits.summarize(each) for each in scores], axis=1)
        for k, scorer in enumerate(procedure.scorers):
            if scorer.metric.is_joint:
                errors[k] = splits.summarize(scores[k] - self.folds.null_scores(scorer))[1]
        supports = [fit.support for fit in tested]
        by_target = None
        if any(scorer.by_target for scorer in procedure.scorers):
            by_target = np.array(splits.summarize(tables[0]))
        return Curve(
            strengths,
            scores[0],
            means,
            errors,
            np.max([fit.gap for fit in fits], axis=0),
            np.all([fit.converged for fit in fits], axis=0),
            [(supports, k) for k in range(len(strengths))],
            fits[0].path if procedure.fits_whole else None,
            [fit.path for fit in tested],
            by_target,
            f if procedure.keeps_predictions else None,
            blend,
            is_stepped=any(scorer.is_stepped for scorer in procedure.scorers[:1]),
        )


def _fill_unpaired(table: Floats, test_weight: Floats) -> None:
    """Give the splits that have nothing to compare the others' mean, or else that of chance."""
    is_paired = ~np.isnan(table).all(axis=(1, 2))
    if is_paired.any():
        table[~is_paired] = average(table[is_paired], test_weight[: len(table)][is_paired])
    else:
        table[:] = 0.5


def _fit_batch(
    procedure: Procedure, source: Folds, numbers: range, strengths: Floats, starts: Any, halt: Mask
) -> list[list[_Fit]]:
    """The fits of the numbered folds, for each blend."""
    folds = [source[number] for number in numbers]
    first = int(numbers[0] == WHOLE)
    model = procedure.loosened(folds[0].model or procedure.model)
    shares = np.array([fold.train.total_weight for fold in folds]) / source.whole.total_weight
    carried = np.outer(shares**procedure.size_exponent, strengths)
    paths = source.solve(model, folds, carried, halt, starts)
    fits = [_test(procedure, source, folds, paths, first)]
    if procedure.relaxes:
        pairs = [
            (p, relaxing.refit(model, f.train, p, halt)) for f, p in zip(folds, paths, strict=True)
        ]
        for share in relaxing.BLENDS[1:]:
            blends = [relaxing.blend(*pair, share) for pair in pairs]
            tested = zip(_test(procedure, source, folds, blends, first), pairs, strict=True)
            fits.append(
                [
                    fit._replace(gap=path.gap, exists=refit.converged)
                    for fit, (path, refit) in tested
                ]
            )
    return fits


def _test(
    procedure: Procedure, source: Folds, folds: list[Fold], paths: list[Solution], first: int
) -> list[_Fit]:
    """Of the folds from the `first` on. One before that is the whole."""
    scorers = [scorer for scorer in procedure.scorers if not scorer.is_pooled]
    scores = [source.score(scorer, folds[first:], paths[first:]) for scorer in scorers]
    predicts = procedure.keeps_predictions or len(scorers) < len(procedure.scorers)
    fits = []
    for k, (fold, path) in enumerate(zip(folds, paths, strict=True), -first):
        support = Support.of(path, fold.train.data.n_features, fold.names)
        if k == WHOLE:
            fits.append(_Fit(path, path.gap, path.converged, support))
            continue
        kept = path if procedure.keeps_paths else path.last()
        kept = kept if len(source.splits) <= _MAX_DUALS else replace(kept, dual=None)
        f = decide(path, fold.test) if predicts else None
        fits.append(_Fit(kept, path.gap, path.converged, support, [s[k] for s in scores], f))
    return fits


@dataclass(frozen=True)
class RowValidation(_Validation):
    """Leave-one-out from the fit on all of `sample`: in closed form, by GCV, or approximately."""

    method: str
    whole: Rows
    sample: Rows
    runner: Runner

    def assess(self, strengths: Floats, before: Curve | None = None) -> Curve:
        procedure = self.procedure
        sample = self.sample
        scorers = self.procedure.scorers
        shape = len(sample.rows), len(strengths), sample.data.n_outputs
        tables = [np.empty((1 if each.is_pooled else shape[0], shape[1])) for each in scorers]
        by_target = np.empty((2, *shape[1:])) if scorers[0].by_target else None
        predictions = np.empty(shape) if procedure.keeps_predictions else None
        truths = [scorer.truth(sample) for scorer in scorers]
        split_rows = not any(scorer.is_pooled or scorer.by_target for scorer in scorers)
        with halting() as halt:
            model = procedure.loosened(procedure.model)
            problem = self.method, model, self.whole, sample, procedure.size_exponent
            start = None if before is None else before.path
            path, fit, jobs = LeftOut(*problem, halt).predict(strengths, start, split_rows)
            for rows, values, f in self.runner.track(map(interruptibly, jobs), len(jobs)):
                for scorer, truth, table in zip(scorers, truths, tables, strict=True):
                    part = self._score(scorer, truth[rows], f, rows)
                    where = slice(None) if scorer.is_pooled else rows
                    table[where, values] = part[:, :, 0] if part.shape[2] == 1 else part.mean(2)
                    if by_target is not None and scorer is scorers[0]:
                        by_target[:, values] = mean_and_se(part, sample.weight[rows], 0.0)
                if predictions is not None:
                    predictions[rows, values] = f
        means, errors = np.stack([mean_and_se(each, sample.weight, 0.0) for each in tables], axis=1)
        support = [Support.of(fit, sample.data.n_features)]
        return Curve(
            strengths,
            tables[0],
            means,
            errors,
            np.maximum(path.gap, fit.gap),
            path.converged & fit.converged,
            [(support, k) for k in range(len(strengths))],
            replace(path, dual=None),
            by_target=by_target,
            predictions=predictions,
            is_stepped=scorers[0].is_stepped,
        )

    @property
    def has_cheap_values(self) -> bool:
        model = self.procedure.model
        return model.is_ridge and plan.has_cheap_values(model, self.whole, is_factored=True)

    @property
    def is_resumable(self) -> bool:
        return not self.procedure.model.is_ridge  # It would be decomposed again.

    def a_fit(self, curve: Curve) -> tuple[Rows, Solution]:
        return self.whole, curve.path

    def values_at_once(self, count: int) -> int:
        return count

    @property
    def train_weight(self) -> float:
        return self.sample.total_weight * (1 - 1 / len(self.sample.rows))

    def held_out(self) -> Rows:
        return self.sample

    def _score(self, scorer: Scorer, truth: Any, f: Floats, rows: Any) -> Floats:
        """(rows, values, targets), with one row for a pooled metric."""
        undefined = np.isnan(f[0, :, 0])
        f = np.nan_to_num(f) if undefined.any() else f  # A metric may hide NaN, or refuse it.
        if scorer.is_pooled or scorer.metric.by_row is None:
            table = scorer.of_predictions(truth, f, self.sample.weight[rows])[None]
        else:
            table = scorer.metric.by_row(truth, f)
        table[:, undefined] = np.nan
        return table


Validation = CrossValidation | RowValidation
