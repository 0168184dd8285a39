"""What every estimator does: read the data, state a `Model`, and take on a solution."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils.validation import column_or_1d

from regtune.common.arrays import Floats, Indices, is_partitioned
from regtune.common.notices import warn
from regtune.common.results import column_names
from regtune.data import inputs
from regtune.data.rows import Data, Rows
from regtune.estimators.arguments import check_count, check_flag, check_number, check_scaling
from regtune.estimators.columns import Columns, adaptive_factors
from regtune.estimators.convergence import warn_if_separated, warn_if_unconverged
from regtune.estimators.estimates import Labelling, summaries
from regtune.estimators.inference import Inference
from regtune.estimators.predictors import Classifier, Predictor, SingleTargetRegressor
from regtune.estimators.units import SVM_C, Unit
from regtune.families.family import Family
from regtune.families.squared import Squared
from regtune.model import Model
from regtune.selection.folds import solvers_for
from regtune.solvers.control import halting
from regtune.solvers.solution import Solution

#: The intercept of a class without weight: its probability is exactly 0, and unlike −inf it passes
#: through the wrappers that calibrate or explain a decision function.
_NEVER = -1e6


class LinearModel(Predictor):
    """A subclass names its `_family`. It may add to `_settings`, and `_read_targets` its way."""

    #: The arguments of `fit` that hold an entry for each row, beside y and the weights.
    _row_arguments: ClassVar[tuple[str, ...]] = ("offset",)
    #: The names of a frame's columns, where they are not text and so not `feature_names_in_`.
    _column_labels: Any = None
    #: The library that X came in.
    _library = "polars"

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,), or (n_samples, n_targets) for a regression
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row.
        offset : array-like of shape (n_samples,) or (n_samples, n_outputs), optional
            A known part of each row's Xβ + b. Predictions then need one too.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, offset=offset)

    def _fit(self, X: Any, y: Any, sample_weight: Any, **by_row: Any) -> Self:
        before = dict(vars(self))
        by_row = self._given(by_row)
        try:
            model, rows = self._bind(X, y, sample_weight, **by_row)
            # Bagging weighs the rows by a resample, which may miss every row of a rare outcome.
            if isinstance(rows, Rows) and (cause := self._lone_outcome(rows.data)):
                warn(f"{cause}, so nothing else is predicted.", UserWarning)
            with halting() as halt:
                fit = self._solve(model, rows, halt)
                self._adopt(self._completed(rows, fit))
            self._keep_summaries(model, rows, fit, sample_weight)
        except BaseException:  # Old coefficients must not be left beside new classes or columns.
            self.__dict__ = before
            raise
        return self

    def _solve(self, model: Model, rows: Rows, halt: Any) -> Solution:
        raise NotImplementedError

    def _keep_summaries(self, model: Model, rows: Any, fit: Solution, sample_weight: Any) -> None:
        """Now, since an estimator does not keep its rows."""

    # The data

    def _given(self, by_row: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the arguments by row that are not None."""
        given = {name: value for name, value in by_row.items() if value is not None}
        for name in given.keys() - self._row_arguments:
            raise ValueError(f"{name} is not supported by {type(self).__name__}.")
        return given

    def _bind(self, X: Any, y: Any, sample_weight: Any, **by_row: Any) -> tuple[Model, Any]:
        """The model, and all the rows: in memory, or on Dask."""
        if not is_partitioned(X, y, sample_weight):
            data = self._read(X, y, sample_weight, **by_row)
            self._check_targets(data)
            rows = data.sample()
            return self._model(rows), rows
        from regtune.distributed.rows import PartitionedRows
        from regtune.distributed.sums import Ledger, SummedRows

        parts = PartitionedRows(self._read, is_classifier(self), X, y, sample_weight, **by_row)
        self._refuse_lone_outcome(parts.miniature)
        model = self._model()
        return model, SummedRows(Ledger(parts, model))

    @property
    def _column_names(self) -> Any:
        return getattr(self, "feature_names_in_", self._column_labels)

    @property
    def _columns(self) -> Columns:
        """Those of the X that it has read."""
        return Columns(self.n_features_in_, self._column_names)

    def _check_targets(self, data: Data) -> None:
        """Call it on all the rows as given, so that the family's error names the right one."""
        if not data.n_classes:
            self._settings()["family"].check(data.y)

    def _lone_outcome(self, data: Data) -> str | None:
        """If the weights leave one outcome, which only an infinite intercept fits, say so."""
        return None

    def _refuse_lone_outcome(self, data: Data) -> None:
        if cause := self._lone_outcome(data):
            raise ValueError(f"{cause}, which leaves nothing to learn.")

    def _read(self, X: Any, y: Any, sample_weight: Any, **by_row: Any) -> Data:
        """Validate the data, and remember their columns and classes."""
        labels = getattr(X, "columns", None)
        self._library = inputs.library_of(X)
        X = inputs.check_features(X, self, reset=True)
        is_unnamed = labels is None or hasattr(self, "feature_names_in_")
        self._column_labels = None if is_unnamed else list(labels)  # type: ignore[arg-type]
        return replace(self._read_rows(X.shape[0], y, sample_weight, **by_row), X=X)

    def _read_rows(
        self, n_rows: int, y: Any, sample_weight: Any, offset: Any = None, **by_row: Any
    ) -> Data:
        """All that `Data` holds, beside an X without columns."""
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        data = self._read_targets(n_rows, y, sample_weight, **by_row)
        self.uses_offset_ = offset is not None
        if offset is None:
            return data
        return replace(data, offset=inputs.check_offset(offset, n_rows, data.n_outputs))

    def _read_targets(self, n_rows: int, y: Any, sample_weight: Any) -> Data:
        """y and the weights. Any `_row_arguments` of a subclass's own arrive here by keyword."""
        y = inputs.check_targets(y)
        inputs.check_length(y, "y", n_rows)
        self._is_flat = y.ndim == 1
        weight = inputs.check_sample_weight(sample_weight, n_rows)
        return Data(np.empty((n_rows, 0)), y.reshape(n_rows, -1), weight)

    def _labels(self, y: Any) -> Any:
        """The inverse of `_read_targets`."""
        return y[:, 0] if self._is_flat else y

    # The model

    @property
    def _family(self) -> Family:
        return Squared()

    def _settings(self) -> dict[str, Any]:
        """The fields of the `Model` that hold for any rows and columns."""
        flags = ("fit_intercept", "positive")
        return {
            "family": self._family,
            "standardize": check_scaling(self.standardize, "standardize"),
            "tol": check_number(self.tol, "tol", low=0),
            "max_iter": 1000 if self.max_iter is None else check_count(self.max_iter, "max_iter"),
            **{name: check_flag(getattr(self, name), name) for name in flags},
        }

    def _model(self, rows: Rows | None = None, columns: Columns | None = None) -> Model:
        """Call it after `_read`. There are no `rows` to give if they are partitioned."""
        return Model(**self._settings())

    # The solution

    def _completed(self, rows: Rows, path: Solution) -> Solution:
        """With its `nuisance`, if predictions need more of the rows than the coefficients."""
        return path

    def _adopt(self, fit: Solution) -> None:
        """Take on a solution of one point."""
        coef, intercept = self._shaped(fit.coef_for(np.arange(self.n_features_in_)), fit.intercept)
        self.coef_ = coef[0].copy()
        # SHAP tells a Python float from NumPy's, and scikit-learn has the former here.
        is_absent = intercept.ndim == 1 and not self.fit_intercept
        self.intercept_ = 0.0 if is_absent else intercept[0].copy()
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

    def _widen(self, f: Floats, absent: float = _NEVER) -> Floats:
        """From the solver's outputs, on the last axis, to those that `coef_` has."""
        return f


@dataclass(eq=False, repr=False, kw_only=True)
class Penalized:
    """The parameters that shape a penalty, which plain and tuned estimators share.

    Parameters
    ----------
    penalty_factors : array-like of shape (n_features,), dict or "adaptive", optional
        A factor ≥ 0 on each column's penalty: 0 frees the column, and ``inf`` excludes it.
        "adaptive" takes 1 / abs(β) from a light ridge fit on the same rows. A dict or a pandas
        Series is matched by name, and a column that it leaves out has 1.
    bounds : (lower, upper), or a dict of such pairs by name, optional
        Each side is None, a number, one for each column, or a dict or Series by name. They are in
        X's units, with lower ≤ 0 ≤ upper.
    feature_groups : array-like of shape (n_features,) or dict, optional
        A label for each column. ‖β‖₁ becomes Σ √(size of g) ‖β_g‖₂, so a group enters whole. A
        column without a label is a group of its own.
    within_groups : float, default=0.0
        s, from 0 to 1. With `feature_groups`, ‖β‖₁ becomes s ‖β‖₁ + (1 − s) Σ √(size of g) ‖β_g‖₂,
        the sparse-group lasso, so a group may enter with only some of its columns.
    """

    penalty_factors: Any = None
    bounds: Any = None
    feature_groups: Any = None
    within_groups: float = 0.0


@dataclass(eq=False, repr=False, kw_only=True)
class PenalizedModel(Penalized, LinearModel):
    """A model with a strength to tune, which its parameter `_unit.name` holds.

    Parameters
    ----------
    alpha : float, default=1.0
        At least 0.
    C : float, default=1.0
        Positive.
    l1_ratio : float, default={default}
        ρ, from 0 to 1.
    warm_start : bool, default=False
        Start an iterative fit from the previous one.
    random_state : optional
        Accepted as in scikit-learn, and without effect: the fit is deterministic.

    Attributes
    ----------
    gap_ : float
        The objective is within this share of its minimum; NaN without a penalty.
    n_iter_ : int
    """

    _unit: ClassVar[Unit]
    #: Of a fit without a penalty, for each reading of the weights: its errors, or why it has none.
    _summaries = None

    warm_start: bool = False
    random_state: Any = None

    @property
    def _is_adaptive(self) -> bool:
        return isinstance(self.penalty_factors, str) and self.penalty_factors == "adaptive"

    @property
    def _estimates_loss(self) -> bool:
        """Whether `_model` estimates a parameter of the loss, so that each fold needs its own."""
        return False

    def _l1_ratio(self) -> float:
        return check_number(getattr(self, "l1_ratio", 0.0), "l1_ratio", 0, 1)

    def _settings(self) -> dict[str, Any]:
        within_groups = check_number(self.within_groups, "within_groups", 0, 1)
        return super()._settings() | {"l1_ratio": self._l1_ratio(), "within_groups": within_groups}

    def _model(self, rows: Rows | None = None, columns: Columns | None = None) -> Model:
        columns = columns or self._columns
        model = super()._model(rows)
        by_column: dict[str, Any] = {}
        if self.bounds is not None:
            by_column["bounds"] = columns.bounds(self.bounds)
        if self.feature_groups is not None:
            by_column["groups"] = columns.groups(self.feature_groups)
        if self._is_adaptive:
            if rows is None:
                raise ValueError("penalty_factors='adaptive' is not supported on Dask collections.")
            by_column["penalty_factors"] = adaptive_factors(model, rows, by_column.get("groups"))
        elif self.penalty_factors is not None:
            by_column["penalty_factors"] = columns.factors(self.penalty_factors)
        return replace(model, **by_column)

    def _value(self) -> Any:
        """alpha or C."""
        return getattr(self, self._unit.name)

    def _solve(self, model: Model, rows: Rows, halt: Any) -> Solution:
        unit = self._unit
        n_outputs = rows.data.n_outputs
        values = unit.check(self._value(), unit.name).ravel()
        if len(values) > 1 and (not model.family.is_quadratic or len(values) != n_outputs):
            raise ValueError(
                f"{unit.name} must be one number, or in a regression one per target; "
                f"got {len(values)}. To try several, use tune or fit_path."
            )
        strengths, points = np.unique(
            -unit.to_strength(values, rows.total_weight), return_inverse=True
        )
        path = solvers_for(rows).solve_path(
            model, rows, abs(strengths), halt, self._start(n_outputs)
        )
        warn_if_unconverged(model, unit, values, path.gap[points], path.converged[points])
        if path.converged.all():
            warn_if_separated(model, rows)
        return path if len(values) == 1 else path.by_output(points)

    @property
    def _has_penalty(self) -> bool:
        return bool(np.any(np.not_equal(self._value(), self._unit.unpenalized)))

    def _keep_summaries(self, model: Model, rows: Any, fit: Solution, sample_weight: Any) -> None:
        self._summaries = None
        if not self._has_penalty:
            self._summaries = summaries(model, rows, fit, self._labelling(), sample_weight)

    def _labelling(self, columns: Columns | None = None) -> Labelling:
        names = column_names((columns or self._columns).names, self.n_features_in_)
        return Labelling(tuple(map(str, names)), library=self._library)

    def _inference(self, weights: str) -> Inference:
        if self._summaries is None:
            return super()._inference(weights)
        if isinstance(found := self._summaries[weights], str):
            raise ValueError(found)
        return found

    def _start(self, n_outputs: int) -> Solution | None:
        """The previous fit, if it is wanted and fits the new data."""
        if not (check_flag(self.warm_start, "warm_start") and hasattr(self, "coef_")):
            return None
        coef = np.atleast_2d(self.coef_.toarray() if sparse.issparse(self.coef_) else self.coef_)
        intercept = np.ravel(getattr(self, "intercept_", 0.0))
        is_usable = np.isfinite(coef).all() and _NEVER not in intercept
        if coef.shape != (n_outputs, self.n_features_in_) or not is_usable:
            return None
        start = Solution.exact(coef[None].astype(float), np.resize(intercept, (1, n_outputs)))
        return replace(start, dual=getattr(self, "_dual", None))

    def _holding(self, value: Any, fit: Solution) -> Self:
        """A copy, fitted by a solution of one point at the given alpha or C."""
        fitted = copy.deepcopy(self)
        setattr(fitted, self._unit.name, value)
        fitted._adopt(fit)
        return fitted


class SingleTargetModel(SingleTargetRegressor, PenalizedModel):
    def _read_targets(self, n_rows: int, y: Any, sample_weight: Any) -> Data:
        return super()._read_targets(n_rows, column_or_1d(y, warn=True), sample_weight)


class SupportVectorModel(PenalizedModel):
    """What `LinearSVC` and `LinearSVR` share.

    Parameters
    ----------
    penalize_intercept : bool, default=False
        Treat the intercept as a penalized constant feature, as LIBLINEAR and scikit-learn do.
    intercept_scaling : float, default={default}
        The value of that feature.
    """

    _unit = SVM_C

    def _settings(self) -> dict[str, Any]:
        scaling = None
        if check_flag(self.penalize_intercept, "penalize_intercept") and self.fit_intercept:
            scaling = check_number(self.intercept_scaling, "intercept_scaling", low=1e-50)
        return super()._settings() | {"intercept_scaling": scaling}

    def _adopt(self, fit: Solution) -> None:
        super()._adopt(fit)
        self._dual = fit.dual  # Coefficients alone do not determine it, and a warm start needs it.


@dataclass(eq=False, repr=False)
class PenalizedClassifier(Classifier, PenalizedModel):
    """The solvers see only the classes that have weight. The others are never predicted."""

    #: What two classes get of the one score between them, once each needs a score of its own.
    _sides: ClassVar[tuple[float, float]] = (-1.0, 1.0)
    # The positions in `classes_` of those with weight, unless that is all of them.
    _present = None

    def _read_rows(
        self, n_rows: int, y: Any, sample_weight: Any, offset: Any = None, **by_row: Any
    ) -> Data:
        self._present = None
        data = super()._read_rows(n_rows, y, sample_weight, None, **by_row)
        if offset is None:
            return data
        if self._present is not None:
            raise ValueError("offset is not supported where a class has no weight. Drop its rows.")
        self.uses_offset_ = True
        return replace(data, offset=inputs.check_offset(offset, n_rows, data.n_outputs, True))

    def _read_targets(self, n_rows: int, y: Any, sample_weight: Any) -> Data:
        y = inputs.check_labels(y)
        inputs.check_length(y, "y", n_rows)
        weight = inputs.check_sample_weight(sample_weight, n_rows)
        self.classes_, codes = np.unique(y, return_inverse=True)
        present: Indices = np.bincount(codes, weight).nonzero()[0]
        if len(self.classes_) == 1:
            only = self.classes_.tolist()[0]
            raise ValueError(f"y has only one class, {only!r}; at least 2 are needed.")
        if len(present) == 1:  # A loss needs two classes, even if one of them has no weight.
            present = np.union1d(present, [1 if present[0] == 0 else 0])
        if len(present) < len(self.classes_):
            # A row without weight is never read, so it may take a neighbour's class.
            self._present = present
            codes = np.searchsorted(present, codes).clip(max=len(present) - 1)
        return Data(np.empty((n_rows, 0)), codes, weight, len(present))

    def _lone_outcome(self, data: Data) -> str | None:
        if not data.n_classes:
            return None
        present = np.bincount(data.y, data.weight).nonzero()[0]
        if len(present) > 1:
            return None
        return f"y has only one class with any weight, {self._labels(present).tolist()[0]!r}"

    def _labels(self, y: Any) -> Any:
        return self._modelled_classes()[y]

    def _labelling(self, columns: Columns | None = None) -> Labelling:
        return super()._labelling(columns)._replace(classes=self._modelled_classes().tolist())

    def _modelled_classes(self) -> Any:
        return self.classes_ if self._present is None else self.classes_[self._present]

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"class_weight": self._class_weight()}

    def _class_weight(self) -> Any:
        """Keyed by the positions of the modelled classes."""
        given = self.class_weight
        classes = self.classes_.tolist()
        if given is None or (isinstance(given, str) and given == "balanced"):
            return given
        if not isinstance(given, Mapping):
            raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {given!r}.")
        unknown = [label for label in given if label not in classes]
        # A fold may lack a class that is named, but then no class that it has goes unnamed.
        if unknown and len(given) - len(unknown) < len(classes):
            raise ValueError(f"class_weight names {unknown}, but the classes of y are {classes}.")
        factors = [
            check_number(given.get(label, 1.0), f"class_weight[{label!r}]", low=0)
            for label in self._modelled_classes().tolist()
        ]
        if not any(factors):
            raise ValueError("class_weight must not be zero for every class.")
        return dict(enumerate(factors))

    def _refuse_class_weight(self, case: str) -> None:
        if self.class_weight is not None:
            raise ValueError(f"class_weight is not supported with {case}. Use sample_weight.")

    def _shaped(self, coef: Floats, intercept: Floats) -> tuple[Floats, Floats]:
        if self._present is None:
            return super()._shaped(coef, intercept)
        return self._widen(coef.swapaxes(1, 2), 0.0).swapaxes(1, 2), self._widen(intercept)

    def _widen(self, f: Floats, absent: float = _NEVER) -> Floats:
        if self._present is None:
            return f
        wide = np.full((*f.shape[:-1], len(self.classes_)), absent)
        wide[..., self._present] = f * self._sides if f.shape[-1] == 1 else f
        return wide


@dataclass(frozen=True)
class StandIns:
    """What a scikit-learn scorer needs to score a solution, without the data or earlier steps."""

    estimator: PenalizedModel

    @property
    def is_classifier(self) -> bool:
        return bool(is_classifier(self.estimator))

    def stand_in(self, coef: Floats, intercept: Floats) -> PenalizedModel:
        """An estimator that predicts with these (outputs, features) coefficients."""
        model = copy.copy(self.estimator)
        if isinstance(model, PenalizedClassifier):
            model.classes_ = model._modelled_classes()
            model._present = None
        model.n_features_in_ = coef.shape[1]
        model.uses_offset_ = False
        model._checks_names = False
        model._adopt(Solution.exact(coef[None], intercept[None]))
        return model

    def labels(self, y: Any) -> Any:
        """y as the user gave it."""
        return self.estimator._labels(y)
