"""Cox's regression of the time to an event."""

from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from regtune.common.arrays import Floats, is_partitioned
from regtune.common.levels import Levels
from regtune.data import inputs
from regtune.data.rows import Data, Rows
from regtune.estimators import units
from regtune.estimators.arguments import check_choice
from regtune.estimators.base import LinearModel, PenalizedModel
from regtune.estimators.docstrings import documented, estimator_class
from regtune.estimators.predictors import Predictor
from regtune.families.cox import Cox, concordance
from regtune.families.risk_sets import event_times
from regtune.model import Model
from regtune.selection.scoring import decide
from regtune.solvers.solution import Solution

#: Of the predictions that are made at once.
_HELD_ENTRIES = 2**21
_DAY = np.timedelta64(1, "D")


@dataclass(eq=False, repr=False)
class SurvivalPredictor(Predictor):
    """Plain or tuned, it predicts f, the logarithm of a row's hazard over the baseline."""

    #: The baseline hazard takes its place.
    fit_intercept: ClassVar[bool] = False  # type: ignore[misc]
    _saved = ("strata_", "event_times_", "event_strata_", "log_hazard_")
    uses_durations_ = False

    if TYPE_CHECKING:
        strata_: Any = field(init=False)
        event_times_: Floats = field(init=False)
        event_strata_: Any = field(init=False)
        log_hazard_: Any = field(init=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> float:
        """Harrell's concordance index: how often an event has a greater f than a row that outlasts
        it, with half for a tie. Given `strata`, only pairs within a stratum count."""
        _refuse_dask(X, y, sample_weight)
        return self._score_from(self._decide(X, offset), y, sample_weight, offset, strata)

    def predict_survival(
        self,
        X: ArrayLike,
        times: ArrayLike,
        *,
        offset: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> Floats:
        """The probability that each row has had no event up to and at each time.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
        times : number or array-like of shape (n_times,)
            In any order. The curves are steps, and stay level after the last of `event_times_`.
            If y held durations, these are durations too, or numbers of days.
        offset, strata : array-like of shape (n_samples,), optional
            Needed if the fit had them.

        Returns
        -------
        ndarray of shape (n_samples, n_times)
        """
        _refuse_dask(X)
        f = self._decide(X, offset)
        table, are_durations = _in_days(np.ravel(times), "times")
        if are_durations and not self.uses_durations_:
            raise ValueError("times holds durations, but y held numbers. Give times in y's unit.")
        at = inputs.check_numbers(table, "times")
        if self.log_hazard_ is None:
            raise ValueError("A scorer's model has no survival curves. Score its predict instead.")
        present, stratum = np.unique(self._known_strata(strata, len(f)), return_inverse=True)
        baselines = np.empty((len(present), len(at)))
        runs = map(slice, *np.searchsorted(self.event_strata_, [present, present + 1]))
        for baseline, own in zip(baselines, runs, strict=True):
            totals = np.logaddexp.accumulate(np.append(-np.inf, self.log_hazard_[own]))
            baseline[:] = totals[np.searchsorted(self.event_times_[own], at, side="right")]
        with np.errstate(over="ignore"):
            return np.exp(-np.exp(f + baselines[stratum]))

    def _known_strata(self, strata: Any, n_rows: int) -> Any:
        """The positions in `strata_`."""
        if (strata is None) != (self.strata_ is None):
            need = (
                "with strata, so it needs" if strata is None else "without strata, so it takes no"
            )
            raise ValueError(f"This {type(self).__name__} was fitted {need} strata= here.")
        labels, codes = _read_strata(strata, n_rows)
        if labels is None:
            return codes
        known = Levels(self.strata_.tolist())
        positions = {label: known.find(label) for label in labels.tolist()}
        if unknown := [label for label, position in positions.items() if position is None]:
            raise ValueError(f"strata has labels that the fit did not: {inputs.some_of(unknown)}.")
        return np.array(list(positions.values()))[codes]

    def _predict_from(self, f: Floats) -> Floats:
        return f[..., 0]

    def _score_from(
        self, f: Floats, y: Any, sample_weight: Any, offset: Any, strata: Any = None
    ) -> float:
        y, _ = _in_days(y, "y")
        y = np.column_stack([_read_outcomes(y, len(f))[0], _read_strata(strata, len(f))[1]])
        index = concordance(y, inputs.check_sample_weight(sample_weight, len(f)), f[:, 0])
        if np.isnan(index):
            raise ValueError("y has no concordance index, because no row outlasts an event.")
        return index


@estimator_class
class CoxRegression(SurvivalPredictor, PenalizedModel):
    """Cox regression: minimizes −log partial likelihood / W + alpha (ρ ‖β‖₁ + (1 − ρ) ‖β‖² / 2).

    A row's hazard is a baseline times exp f, where f = Xβ + offset is what `predict` returns. W is
    the sum of the weights.

    Parameters
    ----------
    alpha : float, default={default}
        At least 0. The default hardly shrinks, but keeps the optimum finite.
    ties : {"efron", "breslow"}, default="efron"
        The rule for events at exactly the same time.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The logarithms of the hazard ratios.
    event_times_, event_strata_, log_hazard_ : ndarray of shape (n_event_times,)
        Where the cumulative baseline hazard steps up, by stratum and then by time; the stratum's
        position in `strata_`; and the logarithm of the step at f = 0.
    strata_ : ndarray of shape (n_strata,), or None
    gap_ : float
        The objective, counted from the saturated likelihood, is within this share of its minimum;
        NaN without a penalty.

    Examples
    --------
    >>> X, y = [[1], [0], [1], [0], [0]], [[2, 1], [3, 1], [5, 1], [7, 0], [8, 1]]
    >>> model = CoxRegression(alpha=0).fit(X, y)
    >>> model.coef_.round(2), model.predict_survival([[1]], [1, 4]).round(2)
    (array([1.44]), array([[1.  , 0.39]]))
    """

    _unit = units.LASSO_ALPHA
    _row_arguments = ("offset", "strata")

    alpha: float = 1e-4
    l1_ratio: float = 0.0
    ties: str = "efron"

    @documented(like=LinearModel.fit)
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> Self:
        """Fit the coefficients and the baseline hazard.

        Parameters
        ----------
        y : array-like of shape (n_samples, 2) or (n_samples, 3), or a structured array
            The columns (time, event) or (start, stop, event), or scikit-survival's array. An event
            is 1, and 0 is censored. A row is at risk after its start, up to and at its stop.
            Durations are counted in days.
        sample_weight : array-like of shape (n_samples,), optional
            Under Breslow's rule, a weight of k counts as k copies of the row. Under Efron's, the
            copies of an event would be ties, and a weighted event is not.
        offset : array-like of shape (n_samples,), optional
            A known part of each row's f. Predictions then need one too.
        strata : array-like of shape (n_samples,), optional
            Labels. Each has a baseline hazard of its own.
        """
        return self._fit(X, y, sample_weight, offset=offset, strata=strata)

    @property
    def _family(self) -> Cox:
        return Cox(check_choice(self.ties, "ties", ("efron", "breslow")) == "efron")

    def _bind(self, X: Any, y: Any, sample_weight: Any, **by_row: Any) -> tuple[Model, Any]:
        _refuse_dask(X, y, sample_weight)
        return super()._bind(X, y, sample_weight, **by_row)

    def _read_targets(self, n_rows: int, y: Any, sample_weight: Any, strata: Any = None) -> Data:
        y, self.uses_durations_ = _in_days(y, "y")
        outcomes, self._y_columns, self._y_dtype = _read_outcomes(y, n_rows)
        weight = inputs.check_sample_weight(sample_weight, n_rows)
        if not outcomes[weight > 0, 0].any():
            raise ValueError("y has no events: every row with any weight is censored.")
        self.strata_, codes = _read_strata(strata, n_rows)
        y = np.column_stack([outcomes, codes])
        return Data(np.empty((n_rows, 0)), y, weight, is_one_outcome=True)

    def _labels(self, y: Any) -> Any:
        given = y[:, self._y_columns]
        return given if self._y_dtype is None else unstructured_to_structured(given, self._y_dtype)

    def _completed(self, rows: Rows, path: Solution) -> Solution:
        y = rows.data.y[rows.rows]
        count = max(_HELD_ENTRIES // len(rows.rows), 8)
        times, strata, *_ = event_times(y)
        order = np.lexsort((times, strata))
        self.event_times_ = times[order]
        self.event_strata_ = strata[order]
        blocks = (decide(path[k : k + count], rows) for k in range(0, len(path), count))
        steps = [self._family.log_hazard(y, rows.weight, f)[:, order] for f in blocks]
        return replace(path, nuisance=np.concatenate(steps))

    def _adopt(self, fit: Solution) -> None:
        super()._adopt(fit)
        self.log_hazard_ = None if fit.nuisance is None else fit.nuisance[0].copy()


def _refuse_dask(*arrays: Any) -> None:
    if is_partitioned(*arrays):
        raise ValueError(
            "Cox regression is not supported on Dask collections, because a risk set spans the "
            "partitions. Pass the rows in memory, with compute()."
        )


def _read_strata(strata: Any, n_rows: int) -> tuple[Any, Any]:
    """The distinct labels, and each row's position among them."""
    if strata is None:
        return None, np.zeros(n_rows, dtype=np.int64)
    return np.unique(inputs.check_groups(strata, n_rows, "strata"), return_inverse=True)


def _in_days(given: Any, name: str) -> tuple[Any, bool]:
    """A vector, structured array or frame with its durations as days, and whether it had any."""
    fields = getattr(getattr(given, "dtype", None), "names", None)
    labels = fields or getattr(given, "columns", None)
    with inputs.naming(name):
        columns = [given] if labels is None else [given[label] for label in labels]
        columns = [_as_numpy_times(np.asarray(column)) for column in columns]
    kinds = [column.dtype.kind for column in columns]
    if "M" in kinds:
        raise ValueError(f"{name} holds dates. Subtract each row's date of entry from them.")
    if "m" not in kinds:
        return given, False
    days = [column / _DAY if column.dtype.kind == "m" else column for column in columns]
    if fields:
        dtype = [(field, column.dtype) for field, column in zip(fields, days, strict=True)]
        return np.rec.fromarrays(days, dtype), True
    return days[0] if labels is None else np.column_stack(days), True


def _as_numpy_times(values: Any) -> Any:
    """Python's and pandas' own durations arrive as objects."""
    are_durations = values.dtype == object and all(isinstance(v, timedelta) for v in values.flat)
    return values.astype("m8[us]") if are_durations else values


def _read_outcomes(y: Any, n_rows: int) -> tuple[Floats, list[int], Any]:
    """The columns event, stop and start; which of those y has, in its order; and its fields."""
    dtype = y.dtype if isinstance(y, np.ndarray) and y.dtype.names else None
    with inputs.naming("y"):
        y = y if dtype is None else structured_to_unstructured(y, np.float64)
        y = check_array(y, ensure_2d=False, dtype=np.float64, ensure_all_finite=False)
    if y.ndim != 2 or y.shape[1] not in (2, 3):
        raise ValueError(
            "y must have the columns (time, event) or (start, stop, event), or be a structured "
            f"array as in scikit-survival; got shape {y.shape}."
        )
    inputs.check_length(y, "y", n_rows)
    columns = [2, 1, 0][-y.shape[1] :]
    if dtype is not None and dtype[0].kind == "b":
        columns = [0, *columns[:-1]]
    outcomes = np.full((n_rows, 3), -np.inf)
    outcomes[:, columns] = y
    event, stop, start = outcomes.T
    faults = {
        "must not be missing or infinite": ~np.isfinite(y).all(axis=1),
        "must end in the event, which is 1, or 0 if censored": (event != 0) & (event != 1),
        "must not have a negative time": (stop < 0) & (start == -np.inf),
        "must have each stop after its start": stop <= start,
    }
    for rule, is_bad in faults.items():
        for row in np.flatnonzero(is_bad)[:1]:
            raise ValueError(f"y {rule}; row {row} is {tuple(y[row].tolist())}.")
    return outcomes, columns, dtype
