"""The scaling study: how the best alpha or C moves with the number of training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regtune.common.arrays import Floats
from regtune.common.results import Result, Summary, Table
from regtune.data.inputs import refuse_partitioned
from regtune.estimators.arguments import (
    as_array,
    check_choice,
    check_count,
    check_flag,
    check_number,
)
from regtune.estimators.binding import Binding
from regtune.estimators.convergence import warn_if_unconverged, worst_gap
from regtune.estimators.units import Unit, inverse
from regtune.selection.alignment import estimate_exponent, is_identified
from regtune.selection.rules import mean_and_se
from regtune.selection.runner import Runner
from regtune.selection.search import Strategy, search
from regtune.selection.validation import CrossValidation, Procedure


@dataclass(frozen=True, eq=False, repr=False)
class ScalingStudy(Result):
    """Score curves at several training sizes, and the value they recommend for the full data.

    Attributes
    ----------
    parameter : {"alpha", "C"}
    grid : ndarray of shape (n_values,)
        From the strongest penalty to the weakest; every split is fitted with it, unscaled.
    scoring : str
    fractions, n_train : ndarray of shape (n_fractions,)
        The training shares as given, and the mean training weight that each came to.
    mean, se : ndarray of shape (n_fractions, n_values)
    scaled_grid : ndarray of shape (n_fractions, n_values)
        C × n_train; an alpha is converted to C first.
    best, best_score, best_scaled : ndarray of shape (n_fractions,)
        Each curve's best value, its tuning score, and its C × n_train.
    size_exponent : float
    recommended : float
        The mean over fractions of the best C × (n_train / n)^size_exponent.
    estimator : estimator or Pipeline
        The fit on all the data at `recommended`.
    exponent : float
    exponent_interval : tuple of two floats
        The `size_exponent` from −1 to 2 that best aligns the curves' peaks, and a 95% bootstrap
        interval over the splits. It does not cover the luck of the data set itself.
    identified : bool
        Whether on every curve the values that the splits cannot tell from the best, by two standard
        errors of their difference, avoid both ends of the grid and span less than a decade. If not,
        the recommendations and `exponent` are rough.
    recommended_measured : float
        As `recommended`, but carried by the measured `exponent`; NaN if there is none.
    disagrees : bool
        Whether the two differ by half or more, or `size_exponent` is outside the interval.
    notes : tuple of str
        Sentences on either doubt.
    max_gap : float
        The worst relative duality gap of any fit made.
    """

    parameter: str
    grid: Floats
    scoring: str
    fractions: Floats
    n_train: Any
    mean: Floats
    se: Floats
    scaled_grid: Floats
    best: Floats
    best_score: Floats
    best_scaled: Floats
    size_exponent: float
    recommended: float
    estimator: Any
    exponent: float
    exponent_interval: tuple[float, float]
    identified: bool
    max_gap: float
    _unit: Unit = field(repr=False)
    recommended_measured: float = np.nan
    _library: str = "polars"

    def at(self, n: float, size_exponent: float | str | None = None) -> float:
        """The recommended value for a training set of n rows, or of total weight n.

        It is carried by the study's own `size_exponent`, by the number given, or for "measured" by
        `exponent`.
        """
        n = check_number(n, "n", low=1e-300)
        exponent = self.size_exponent
        if isinstance(size_exponent, str):
            check_choice(size_exponent, "size_exponent", ["measured"])
            if np.isnan(exponent := self.exponent):
                raise ValueError("No exponent was measured: that takes two sizes and three values.")
        elif size_exponent is not None:
            exponent = check_number(size_exponent, "size_exponent")
        return _carry(self._unit, self.best_scaled, self.n_train, n, exponent)

    @property
    def disagrees(self) -> bool:
        low, high = sorted((self.recommended, self.recommended_measured))
        return self._rules_out_size_exponent or high >= 1.5 * low > 0

    @property
    def _rules_out_size_exponent(self) -> bool:
        low, high = self.exponent_interval
        return self.size_exponent < low or self.size_exponent > high

    @property
    def notes(self) -> tuple[str, ...]:
        notes = []
        assumed = f"size_exponent={self.size_exponent:g}"
        if self._rules_out_size_exponent:
            notes.append(
                f"The recommendations disagree: the data rule out {assumed}; prefer the measured."
            )
        elif self.disagrees:
            notes.append(f"The recommendations disagree, but the data do not rule out {assumed}.")
        if not self.identified:
            notes.append(
                f"The best {self.parameter} is not identified: on some curve, values a decade "
                "apart, or at an end of the grid, do about as well."
            )
        return tuple(notes)

    def plot(self, axes: Any = None) -> Any:
        """Draw the scores against C and against C × n_train, and return the two axes."""
        from regtune.plot import study_panels

        return study_panels(self, axes=axes)

    def _columns(self) -> Table:
        return {
            "fraction": self.fractions,
            "n_train": self.n_train,
            f"best {self.parameter}": self.best,
            "tuning score": self.best_score,
            "C × n_train": self.best_scaled,
        }

    def _summary(self) -> Summary:
        low, high = self.exponent_interval
        title = (
            f"Scaling study by {self.scoring}: recommended {self.parameter} = "
            f"{self.recommended:.4g} with size_exponent={self.size_exponent:g}, or "
            f"{self.recommended_measured:.4g} with the measured exponent"
        )
        measured = (
            f"exponent {self.exponent:.2f} (95% interval {low:.2f} to {high:.2f}), "
            f"worst gap {self.max_gap:.1e}"
        )
        return Summary(title, self._columns(), [measured, *self.notes])


def scaling_study(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    grid: int | ArrayLike = 30,
    fractions: Sequence[float] = (0.3, 0.5, 0.7),
    n_splits: int = 250,
    test_size: float = 0.1,
    scoring: Any = None,
    size_exponent: float | str = "auto",
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    trials: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> ScalingStudy:
    """Score a grid at several training sizes, and carry the best value to the full data.

    Parameters
    ----------
    estimator, X, y, scoring, sample_weight, offset, trials, strata, groups, n_jobs, progress
        As for `tune`.
    grid : int or sequence of float, default=30
        Values of ``alpha`` or ``C``, or how many to make from the data. It is never extended.
    fractions : sequence of float, default=(0.3, 0.5, 0.7)
        Shares of the rows, or of the groups, to train on.
    n_splits : int, default=250
        Random splits for each fraction, from scikit-learn's ``ShuffleSplit``.
    test_size : float or int, default=0.1
    size_exponent : float or "auto", default="auto"
        The γ with which `recommended` carries C between sizes: 0 keeps C, and 1 keeps C × n.
        "auto" takes the model's own, as in `tune`, unless an identified study rules it out: then
        it takes the measured one.
    random_state : int or generator, optional
        The seed of the splits; 0 by default.

    Returns
    -------
    ScalingStudy

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from regtune import LinearSVC
    >>> X, y = load_iris(return_X_y=True)
    >>> study = scaling_study(LinearSVC(), X[:, :2], y, n_splits=20, random_state=1)
    >>> study.n_train, study.identified
    (array([ 45,  75, 105]), False)
    """
    refuse_partitioned(X)
    binding = Binding.of(
        estimator, X, y, sample_weight, offset=offset, trials=trials, strata=strata
    )
    unit = binding.unit
    total = binding.whole.total_weight
    is_auto = isinstance(size_exponent, str) and size_exponent == "auto"
    if is_auto or size_exponent is None:
        size_exponent = unit.default_exponent
    size_exponent = check_number(size_exponent, "size_exponent")
    shares = _check_fractions(fractions)
    weight = binding.rows.weight
    check_number(test_size, "test_size", low=0)
    dependence = binding.dependence(groups, random_state)
    count = check_count(n_splits, "n_splits")
    splits = [dependence.shuffle_splits(weight, share, count, test_size) for share in shares]
    scorer = binding.scorer(scoring).for_test_sets_of(min(each.smallest_test for each in splits))
    runner = Runner(n_jobs, check_flag(progress, "progress"), "Studying")
    for each in splits:
        scorer.check_test_sets(each, binding.rows, "Raise test_size")
    points = binding.make_grid(binding.check_grid(grid))

    # This exponent leaves the value itself the same in every split.
    procedure = Procedure(binding.model, [scorer], float(unit.is_per_weight), fits_whole=False)
    validations = (CrossValidation(procedure, binding.folds(each, X), runner) for each in splits)
    curves = [search(validation, points.strengths, Strategy()) for validation in validations]
    mean, se = np.array([(curve.mean, curve.se) for curve in curves]).swapaxes(0, 1)
    if np.isnan(mean).all(axis=1).any():
        raise ValueError(
            f"scoring={scorer.name!r} is undefined (NaN) on some test set. Raise test_size."
        )
    n_train = np.array([each.train_weight.mean() for each in splits])
    strengths = np.array([unit.to_strength(points.values, n) for n in n_train])
    scaled = inverse(strengths) * n_train[:, None]
    peaks = np.arange(len(shares)), np.array([curve.index("best") for curve in curves])
    exponent, interval = estimate_exponent(
        strengths, n_train, [curve.scores for curve in curves], dependence.seed or 0
    )
    # A hard test set lowers the whole curve, so values are compared on the same one.
    pairs = zip(splits, curves, peaks[1], strict=True)
    margins = [
        2 * mean_and_se(c.scores - c.scores[:, [k]], s.test_weight, 0)[1] for s, c, k in pairs
    ]
    identified = all(map(is_identified, strengths, mean, margins))
    if is_auto and identified and (size_exponent < interval[0] or size_exponent > interval[1]):
        size_exponent = exponent
    recommended = _carry(unit, scaled[peaks], n_train, total, size_exponent)
    fit = binding.solve(binding.strengths_of([recommended]))

    gap = np.max([curve.gap for curve in curves], axis=0)
    converged = np.all([curve.converged for curve in curves], axis=0)
    gap = np.append(gap, fit.gap)
    converged = np.append(converged, fit.converged)
    warn_if_unconverged(binding.model, unit, np.append(points.values, recommended), gap, converged)
    return ScalingStudy(
        parameter=unit.name,
        grid=points.values,
        scoring=scorer.name,
        fractions=shares,
        n_train=n_train.astype(int) if (n_train % 1 == 0).all() else n_train,
        mean=mean,
        se=se,
        scaled_grid=scaled,
        best=points.values[peaks[1]],
        best_score=mean[peaks],
        best_scaled=scaled[peaks],
        size_exponent=size_exponent,
        recommended=recommended,
        estimator=binding.fitted(recommended, fit),
        exponent=exponent,
        exponent_interval=interval,
        identified=identified,
        max_gap=worst_gap(gap),
        _unit=unit,
        recommended_measured=_carry(unit, scaled[peaks], n_train, total, exponent),
        _library=binding.library,
    )


def _carry(unit: Unit, best_scaled: Floats, n_train: Floats, n: float, exponent: float) -> float:
    C = np.mean(best_scaled / n_train * (n_train / n) ** exponent)
    return float(unit.from_strength(inverse(C), n))


def _check_fractions(fractions: Any) -> Floats:
    shares = as_array(fractions)
    is_vector = shares.ndim == 1 and shares.size and shares.dtype.kind == "f"
    if not (is_vector and ((shares > 0) & (shares < 1)).all()):
        raise ValueError(
            f"fractions must be a sequence of shares between 0 and 1; got {fractions!r}."
        )
    return shares
