"""The preprocessing that is learned inside each training fold."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from regtune.common.arrays import Floats
from regtune.common.stored import State, Stored
from regtune.files.frames import Frame, is_frame, is_records
from regtune.files.names import distinct_names
from regtune.tables.columns import Column
from regtune.tables.features import learn_all_features
from regtune.tables.learning import learn_values
from regtune.tables.matrix import Layout
from regtune.tables.reading import Reader, matched
from regtune.tables.statistics import column_median
from regtune.tables.terms.basis import Basis, fixed_basis
from regtune.tables.terms.names import find_curves, find_pairs, names_in
from regtune.tables.values import Values, count_levels, of_kind
from regtune.tables.version_1 import upgrade_feature
from regtune.tables.words import learn_words

#: Entries of the terms' dense features (800 MB). With more, the terms are stored as bands.
_BANDED_FROM = 10**8
#: In a sparse matrix, an entry takes about so many times as long.
_SPARSE_COST = 5


class TableEncoder(Stored, TransformerMixin, BaseEstimator):
    """Turn a table of numbers, categories and text into a matrix.

    A missing number becomes its column's median, and a column with gaps gets an indicator of them.
    A category gets one indicator per level, and missing is a level. An unseen level gets the
    mean of the training rows, with a warning. Text becomes TF-IDF weights of its words. The matrix
    has the numbers first, then their gaps, the categories, the words, and any curves and pairs.

    It takes a Polars or pandas frame, a dict, a list of dicts, or an array.

    Parameters
    ----------
    columns : sequence of Column, optional
        The columns to use, which are found by name. By default `fit` infers them: numbers stay
        numbers, categoricals and labels are categories, and free text gives words. Dates and text
        that identifies its row are left out, with a warning.
    categorical, text : sequence of str, default=()
        Columns to take as categories or as text, whatever would be inferred.
    missing : sequence of str, default=()
        Spellings of a missing value, beyond the usual ones.
    scale : bool or "continuous", default=False
        Divide numbers and indicators, but not words, by their standard deviation. "continuous"
        divides every indicator by ½ instead, so that a penalty shrinks rare levels more.
    sparse : bool, optional
        Whether to return a sparse matrix; by default, if there are words or many levels.
    curves : sequence of str, default=()
        Numbers, dates or ordered categories that get ramps between their quantiles, in place of one
        straight line. A ridge on those smooths the curve, and a lasso joins its pieces. A date also
        gets its weekday, month and hour.
    pairs : sequence of (str, str), default=()
        Columns that also get the products of their ramps or indicators.
    basis : Basis, optional
        The terms that `regtune.fit` has learned, in place of `curves` and `pairs`.

    Attributes
    ----------
    columns_ : tuple of Column
        Each column that is used: its kind, how it is read, and its range or levels.
    n_features_in_, feature_names_in_
        The width and the names of the table that was fitted.
    medians_, levels_, words_, idf_ : dict
        What was learned, by column name.
    gaps_ : list of str
        The columns of numbers that have an indicator of their gaps.
    basis_ : Basis
        The curves and pairs.
    scale_ : ndarray of shape (n_features_out,)
        The divisor of each column of the matrix; infinite for one that `basis` leaves out.
    sparse_ : bool
        Whether the matrix is sparse.

    Examples
    --------
    >>> table = {"age": [20, None, 40], "city": ["Oslo", "Rome", "Oslo"]}
    >>> encoder = TableEncoder()
    >>> encoder.fit_transform(table).tolist()
    [[20.0, 0.0, 1.0, 0.0], [30.0, 1.0, 0.0, 1.0], [40.0, 0.0, 1.0, 0.0]]
    >>> encoder.get_feature_names_out().tolist()
    ['age', 'age=(missing)', 'city=Oslo', 'city=Rome']
    >>> encoder.get_feature_sources().tolist()
    ['age', 'age', 'city', 'city']
    """

    def __init__(
        self,
        columns: Sequence[Column] | None = None,
        *,
        categorical: Sequence[str] = (),
        text: Sequence[str] = (),
        missing: Sequence[str] = (),
        scale: bool | str = False,
        sparse: bool | None = None,
        curves: Sequence[str] = (),
        pairs: Sequence[tuple[str, str]] = (),
        basis: Basis | None = None,
    ) -> None:
        self.columns = columns
        self.categorical = categorical
        self.text = text
        self.missing = missing
        self.scale = scale
        self.sparse = sparse
        self.curves = curves
        self.pairs = pairs
        self.basis = basis

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the medians, levels and words of the table X. A weight of k counts as k rows."""
        self.__dict__.pop("feature_names_in_", None)
        if isinstance(X, Values):
            values = X
            self._name_inputs(X.columns)
        else:
            values = self._learn(X)
        weights = _check_weights(sample_weight, len(values))
        if weights is not None and not (kept := weights > 0).all():
            values = values[kept]
            weights = weights[kept]
        self._fit_numbers(values, weights)
        self._fit_levels(values, weights)
        self.words_ = {}
        self.idf_ = {}
        for column, texts in values.each("text"):
            learned = learn_words(texts, column.word_rule, weights)
            self.words_[column.name], self.idf_[column.name] = learned

        self.basis_ = self._fit_basis(values, weights)
        cost = _SPARSE_COST if self.layout().is_mostly_zero() else 1
        if cost * len(values) * self.basis_.width > _BANDED_FROM:
            self.basis_ = self.basis_.banded()
        self.sparse_ = self.layout().is_mostly_zero() if self.sparse is None else self.sparse
        self.scale_ = self.layout().scales(values, weights, self.scale)
        return self

    def transform(self, X: Any) -> np.ndarray | sp.csr_array:
        """Return the matrix of the table X."""
        if not hasattr(self, "scale_"):
            check_is_fitted(self)
        values = X if isinstance(X, Values) else self._read(X)
        make = self.layout().sparse_matrix if self.sparse_ else self.layout().dense_matrix
        return make(values, self.scale_)

    def _plain_matrix(self, values: Values) -> np.ndarray | sp.csr_array:
        """Every column's unscaled features, also where a curve replaces them or they have left."""
        layout = self.layout().without_terms()
        make = layout.sparse_matrix if layout.is_mostly_zero() else layout.dense_matrix
        return make(values, np.ones(len(layout.features())))

    def layout(self) -> Layout:
        """Return what was learned, which lays out the matrix."""
        return Layout(
            columns=self.columns_,
            medians=self.medians_,
            gaps=self.gaps_,
            levels=self.levels_,
            words=self.words_,
            idf=self.idf_,
            basis=self.basis_,
        )

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the matrix's columns: ``column``, ``column=level`` or ``column:word``."""
        check_is_fitted(self)
        names = [name for _, name in self.features(input_features)]
        return np.array(distinct_names(names), dtype=object)

    def get_feature_sources(self) -> np.ndarray:
        """Name, for each column of the matrix, the table's column that it comes from."""
        check_is_fitted(self)
        return np.array([source for source, _ in self.features()], dtype=object)

    def features(self, input_features: Any = None) -> list[tuple[str, str]]:
        """Return, for each column of the matrix, the table's column or the term, and its name."""
        renamed = self._renaming(input_features)
        features = self.layout().features()
        return [(name, renamed.get(name, name) + suffix) for name, suffix in features]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _from_version_1(self, state: State) -> State:
        state = {"categorical": (), "text": (), "sparse": None} | state  # 0.1 had none of these.
        state |= {"curves": (), "pairs": (), "basis": None}
        inferred = state.pop("_inferred", None)
        if "scale_" not in state:
            return state
        columns = inferred if state["columns"] is None else state["columns"]
        features = (upgrade_feature(c, state["levels_"].get(c.name, []), None) for c in columns)
        return state | {"columns_": tuple(features), "gaps_": [], "basis_": Basis()}

    def _renaming(self, input_features: Any) -> dict[str, str]:
        """An earlier step of a pipeline may know the names of the columns of a bare array."""
        if input_features is None or not hasattr(self, "n_features_in_"):
            return {}
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)  # It checks them.
        if hasattr(self, "feature_names_in_"):
            return {}
        return {f"x{position}": str(name) for position, name in enumerate(names)}

    def _name_inputs(self, names: Sequence[Any]) -> None:
        self.n_features_in_ = len(names)
        self.feature_names_in_ = np.array(list(map(str, names)), dtype=object)

    def _learn(self, X: Any) -> Values:
        frame = Frame.of(X) if _has_names(X) else self._frame_of_array(X)
        if not len(frame):
            raise ValueError("X has no rows")
        self.n_features_in_ = len(frame.names)
        if _has_names(X):
            self._name_inputs(X.columns if is_frame(X) else frame.names)
        reader = Reader.of_frame(self.missing)
        if self.columns is None:
            in_terms = names_in(_as_names(self.curves), self.pairs, frame.index)
            return learn_all_features(frame, reader, self.categorical, self.text, in_terms)
        if self.categorical or self.text:
            raise ValueError("categorical and text apply only where columns is None")
        return learn_values(matched(frame, self.columns), self.columns, reader)

    def _read(self, X: Any) -> Values:
        if is_frame(X) and self.columns is None and not hasattr(self, "feature_names_in_"):
            X = X.to_numpy()  # Fitted on an array, so the columns go by position.
        if _has_names(X):
            frame = Frame.of_new_rows(X)
        else:
            frame = self._frame_of_array(X)
            validate_data(self, X, reset=False, skip_check_array=True)
        reader = Reader.of_frame(self.missing)
        values = reader.values(matched(frame, self.columns_), self.columns_)
        reader.warn()
        return values

    def _frame_of_array(self, X: Any) -> Frame:
        if self.columns is not None:
            raise ValueError(
                "X must be a Polars or pandas DataFrame, a dict or a list of dicts: columns are "
                "found by name"
            )
        array = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
        names = list(getattr(self, "feature_names_in_", ()))
        if len(names) != array.shape[1]:
            names = [f"x{position}" for position in range(array.shape[1])]
        is_float = array.dtype == np.float64
        columns = dict(zip(names, array.T, strict=True))
        return Frame(columns, np.arange(1, len(array) + 1)) if is_float else Frame.of(columns)

    def _fit_numbers(self, values: Values, weights: Floats | None) -> None:
        names = [column.name for column in of_kind(values.features, "number")]
        medians = column_median(values.numbers, weights).tolist()
        self.medians_ = dict(zip(names, medians, strict=True))
        self.gaps_ = list(compress(names, np.isnan(values.numbers).sum(axis=0)))

    def _fit_levels(self, values: Values, weights: Floats | None) -> None:
        """The rows may be a fold, which has only some of the table's levels."""
        self.levels_ = {}
        narrowed = {}
        for column, codes in values.each("category"):
            totals = count_levels(codes, len(column.levels), weights)
            self.levels_[column.name] = list(compress([*column.levels, None], totals))
            narrowed[column.name] = replace(
                column,
                levels=tuple(compress(column.levels, totals)),
                shares=tuple((totals[totals > 0] / totals.sum()).tolist()),
            )
        self.columns_ = tuple(narrowed.get(column.name, column) for column in values.features)

    def _fit_basis(self, values: Values, weights: Floats | None) -> Basis:
        if self.basis is None:
            curves = find_curves(_as_names(self.curves), self.columns_, "curves")
            pairs = find_pairs(self.pairs, self.columns_, "pairs")
            return fixed_basis(values, weights, curves, pairs)
        if len(self.curves) or len(self.pairs):
            raise ValueError("curves and pairs apply only where basis is None")
        return self.basis


def _as_names(given: Any) -> list[str]:
    return list(map(str, np.atleast_1d(given)))


def _has_names(X: Any) -> bool:
    return is_frame(X) or is_records(X)


def _check_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=float)
    if weights.shape != (n_rows,) or not (weights >= 0).all() or not weights.any():
        raise ValueError(
            f"sample_weight must hold {n_rows:,} weights, none negative and not all of them zero"
        )
    return weights
