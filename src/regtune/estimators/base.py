"""Fitting at one strength: a path of one point."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from regtune.arrays import Floats
from regtune.dask_hooks import is_partitioned, on_dask
from regtune.data.rows import Data, Rows
from regtune.estimators import inputs
from regtune.estimators.arguments import check_count, check_flag, check_number
from regtune.estimators.convergence import warn_if_unconverged
from regtune.estimators.predictors import Classifier, Predictor
from regtune.estimators.units import Unit
from regtune.families.squared import Squared
from regtune.model import Model
from regtune.solvers.control import halting
from regtune.solvers.dispatch import solve_path
from regtune.solvers.solution import Solution


class LinearModel(Predictor):
    """Subclasses say what their `_model` is, and `_solve` it."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,), or (n_samples, n_targets) for a regression
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row.

        Returns
        -------
        self
        """
        before = dict(vars(self))
        try:
            if is_partitioned(X, y, sample_weight):
                self._adopt(on_dask().fit(self, X, y, sample_weight))
                return self
            data = self._read(X, y, sample_weight)
            with halting() as halt:
                self._adopt(self._solve(self._model(), data.sample(), halt))
        except BaseException:  # Old coefficients must not be left beside new classes or columns.
            self.__dict__ = before
            raise
        return self

    def _solve(self, model: Model, sample: Rows, halt: Any) -> Solution:
        raise NotImplementedError

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Data:
        """Validate the data, and remember their columns and classes."""
        X = inputs.check_features(X, self, reset=True)
        return Data(X, *self._read_targets(y, sample_weight, X.shape[0]))

    def _read_targets(self, y: Any, sample_weight: Any, n_rows: int) -> tuple[Any, Floats, int]:
        """What `Data` holds beside X."""
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        y = inputs.check_labels(y) if isinstance(self, Classifier) else inputs.check_targets(y)
        inputs.check_length(y, "y", n_rows)
        weight = inputs.check_weights(sample_weight, n_rows)
        if not weight.any():
            raise ValueError("sample_weight must not be zero for every row.")
        if isinstance(self, Classifier):
            self.classes_, y = inputs.encode_labels(y, weight)
            return y, weight, len(self.classes_)
        self._is_flat = y.ndim == 1
        return y.reshape(n_rows, -1), weight, 0

    def _labels(self, y: Any) -> Any:
        """The inverse of `_read_targets`."""
        if isinstance(self, Classifier):
            return self.classes_[y]
        return y[:, 0] if self._is_flat else y

    def _model(self) -> Model:
        """Call it after `_read`. Subclasses replace the loss and add their own settings."""
        flags = ("fit_intercept", "standardize", "positive")
        return Model(
            Squared(),
            class_weight=_class_weight(self) if isinstance(self, Classifier) else None,
            tol=check_number(self.tol, "tol", low=0),
            max_iter=1000 if self.max_iter is None else check_count(self.max_iter, "max_iter"),
            **{name: check_flag(getattr(self, name), name) for name in flags},  # type: ignore[arg-type]
        )

    def _adopt(self, fit: Solution) -> None:
        """Take on a solution of one point."""
        coef, intercept = self._shaped(fit.coef_for(np.arange(self.n_features_in_)), fit.intercept)
        self.coef_ = coef[0].copy()
        self.intercept_ = intercept[0].copy()
        self.gap_ = float(fit.gap[0])
        self.n_iter_: Any = int(fit.n_iter[0])

    def _shaped(self, coef: Floats, intercept: Floats) -> tuple[Floats, Floats]:
        """(grid, outputs, ...) arrays, with each entry in the shape that scikit-learn gives it."""
        is_scalar = not self.fit_intercept or getattr(self, "_is_flat", False)
        return (
            coef[:, 0] if self._has_flat_coef(coef.shape[1]) else coef,
            intercept[:, 0] if is_scalar else intercept,
        )

    def _has_flat_coef(self, n_outputs: int) -> bool:
        return n_outputs == 1


@dataclass(eq=False, repr=False, kw_only=True)
class PenalizedModel(LinearModel):
    """A model with a strength to tune, which its parameter `_unit.name` holds."""

    _unit: ClassVar[Unit]

    penalty_factors: ArrayLike | None = None
    warm_start: bool = False
    random_state: Any = None

    def _model(self) -> Model:
        factors: Any = self.penalty_factors
        if factors is not None:
            factors = inputs.check_weights(factors, self.n_features_in_, "penalty_factors")
        return replace(super()._model(), penalty_factors=factors)

    def _value(self) -> Any:
        """alpha or C."""
        return getattr(self, self._unit.name)

    def _set_value(self, value: Any) -> None:
        setattr(self, self._unit.name, value)

    def _solve(self, model: Model, sample: Rows, halt: Any, solve: Any = solve_path) -> Solution:
        unit = self._unit
        values = unit.check(self._value(), unit.name).ravel()
        if len(values) > 1 and (
            not model.family.is_quadratic or len(values) != sample.data.n_outputs
        ):
            raise ValueError(
                f"{unit.name} must be one number, or in a regression one per target; "
                f"got {len(values)}. To try several, use tune or fit_path."
            )
        strengths, points = np.unique(
            -unit.to_strength(values, sample.total_weight), return_inverse=True
        )
        path = solve(model, sample, abs(strengths), halt, self._start(sample.data.n_outputs))
        warn_if_unconverged(model, unit, values, path.gap[points], path.converged[points])
        return path if len(values) == 1 else path.by_output(points)

    def _start(self, n_outputs: int) -> Solution | None:
        """The previous fit, if it is wanted and fits the new data."""
        if not (check_flag(self.warm_start, "warm_start") and hasattr(self, "coef_")):
            return None
        coef = np.atleast_2d(self.coef_.toarray() if sparse.issparse(self.coef_) else self.coef_)
        intercept = np.ravel(getattr(self, "intercept_", 0.0))
        if coef.shape != (n_outputs, self.n_features_in_) or not np.isfinite(coef).all():
            return None
        start = Solution.exact(coef[None].astype(float), np.resize(intercept, (1, n_outputs)))
        return replace(start, dual=getattr(self, "_dual", None))


def _class_weight(estimator: Classifier) -> Any:
    """Keyed by the classes' positions."""
    given, classes = estimator.class_weight, estimator.classes_.tolist()
    if given is None or (isinstance(given, str) and given == "balanced"):
        return given
    if not isinstance(given, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {given!r}.")
    unknown = [label for label in given if label not in classes]
    # A fold may lack a class that is named, but then no class that it has goes unnamed.
    if unknown and len(given) - len(unknown) < len(classes):
        raise ValueError(f"class_weight names {unknown}, but the classes of y are {classes}.")
    factors = [check_number(given.get(c, 1.0), f"class_weight[{c!r}]", low=0) for c in classes]
    if not any(factors):
        raise ValueError("class_weight must not be zero for every class.")
    return dict(enumerate(factors))
