"""The preprocessing that is learned inside each training fold."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl
import scipy.sparse as sp
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from regtune.data.spread import standard_scales
from regtune.tables.cells import as_levels, tidy_text
from regtune.tables.columns import Column, Kind, infer_column, why_not_a_feature
from regtune.tables.frames import Frame, as_cells, is_frame, with_codes_as_levels
from regtune.tables.names import NameIndex, distinct_names
from regtune.tables.numbers import NumberReader
from regtune.tables.statistics import column_mean, column_spread, median
from regtune.tables.table import line_numbers
from regtune.tables.wording import listed, quoted
from regtune.tables.words import learn_words, weigh_words

# Indicators are stored sparse once they outnumber the table's own columns by this much.
_SPARSE_FROM = 20
# A short table may name each level once, which does not make the levels identifiers.
_FEW_LEVELS = 20
_KIND_BY_OPTION: dict[str, Kind] = {"categorical": "category", "text": "text"}


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn a table of numbers, categories and text into a matrix.

    A missing number becomes its column's median. A category gets one indicator per level, and
    missing is a level; an unseen level sets none. Text becomes TF-IDF weights of its words. The
    matrix has the numbers first, then the categories, then the words.

    Parameters
    ----------
    columns : sequence of Column, optional
        The columns to use, which are found by name in a Polars or pandas frame. By default `fit`
        infers them: numbers stay numbers, categoricals and labels are categories, and free text
        gives words. Dates and text that identifies its row are left out, with a warning.
    categorical, text : sequence of str, default=()
        Columns to take as categories or as text, whatever would be inferred.
    missing : sequence of str, default=()
        Spellings of a missing value, beyond the usual ones.
    scale : bool or "continuous", default=False
        Divide numbers and indicators, but not words, by their standard deviation. "continuous"
        divides every indicator by ½ instead, so that a penalty shrinks rare levels more.
    sparse : bool, optional
        Whether to return a sparse matrix; by default, if there are words or many levels.

    Attributes
    ----------
    columns_ : tuple of Column
        The name and the kind of each column that is used.
    n_features_in_, feature_names_in_
        The width and the names of the table that was fitted.
    medians_, levels_, words_, idf_ : dict
        What was learned, by column name.
    scale_ : ndarray of shape (n_features_out,)
        The divisor of each column of the matrix.
    sparse_ : bool
        Whether the matrix is sparse.

    Examples
    --------
    >>> table = pl.DataFrame({"age": [20, None, 40], "city": ["Oslo", "Rome", "Oslo"]})
    >>> encoder = TableEncoder()
    >>> encoder.fit_transform(table).tolist()
    [[20.0, 1.0, 0.0], [30.0, 0.0, 1.0], [40.0, 1.0, 0.0]]
    >>> encoder.get_feature_names_out().tolist()
    ['age', 'city=Oslo', 'city=Rome']
    >>> encoder.get_feature_sources().tolist()
    ['age', 'city', 'city']
    """

    # Encoders that were pickled before these parameters existed do not have them.
    categorical: Sequence[str] = ()
    text: Sequence[str] = ()
    sparse: bool | None = None

    def __init__(
        self,
        columns: Sequence[Column] | None = None,
        *,
        categorical: Sequence[str] = (),
        text: Sequence[str] = (),
        missing: Sequence[str] = (),
        scale: bool | str = False,
        sparse: bool | None = None,
    ) -> None:
        self.columns = columns
        self.categorical = categorical
        self.text = text
        self.missing = missing
        self.scale = scale
        self.sparse = sparse

    @property
    def columns_(self) -> tuple[Column, ...]:
        return self._inferred if self.columns is None else tuple(self.columns)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the medians, levels and words of the table X. A weight of k counts as k rows."""
        self.__dict__.pop("feature_names_in_", None)
        frame = self._frame(X)
        weights = _check_weights(sample_weight, len(frame))
        if self.columns is None:
            self._inferred = self._infer(frame)
        elif self.categorical or self.text:
            raise ValueError("categorical and text apply only where columns is None")
        self.n_features_in_ = len(frame.names)
        if is_frame(X):
            self.feature_names_in_ = np.array(list(map(str, X.columns)), dtype=object)

        numbers, categories, texts = self._read(frame)
        if weights is not None and not (kept := weights > 0).all():
            weights = weights[kept]
            for kind in (numbers, categories, texts):
                kind[:] = [values.filter(kept) for values in kind]
        self.medians_ = {values.name: median(values, weights) for values in numbers}
        self.levels_ = {
            values.name: values.unique().sort(nulls_last=True).to_list() for values in categories
        }
        self.words_, self.idf_ = {}, {}
        for values in texts:
            self.words_[values.name], self.idf_[values.name] = learn_words(values, weights)

        n_table_features = len(numbers) + sum(map(len, self.levels_.values()))
        is_mostly_zero = bool(texts) or n_table_features > _SPARSE_FROM * len(self.columns_)
        self.sparse_ = is_mostly_zero if self.sparse is None else self.sparse
        self.scale_ = np.ones(n_table_features + sum(map(len, self.words_.values())))
        if self.scale and n_table_features:
            matrix = _sparse(self._blocks(numbers, categories))
            spread = column_spread(matrix, weights)
            if not np.isfinite(spread).all():
                column, _ = self.features()[np.isfinite(spread).argmin()]
                raise ValueError(f"column {quoted(column)} is too large to square; rescale it")
            mean = column_mean(matrix, weights)
            self.scale_[:n_table_features] = standard_scales(mean, spread**2, self.scale)
        return self

    def transform(self, X: Any) -> np.ndarray | sp.csr_array:
        """Return the matrix of the table X."""
        check_is_fitted(self)
        if is_frame(X) and self.columns is None and not hasattr(self, "feature_names_in_"):
            X = X.to_numpy()  # Fitted on an array, so the columns go by position.
        frame = self._frame(X)
        if not is_frame(X):
            validate_data(self, X, reset=False, skip_check_array=True)
        blocks = self._blocks(*self._read(frame))
        if self.sparse_:
            matrix = _sparse(blocks)
            matrix.data /= self.scale_[matrix.indices]
            return matrix
        blocks = [block.toarray() if sp.issparse(block) else block for block in blocks]
        matrix = blocks[0] if len(blocks) == 1 else np.hstack(blocks)
        return matrix / self.scale_ if self.scale else matrix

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
        """Return, for each column of the matrix, the table's column and the feature's name."""
        parts = [
            *((name, "") for name in self.medians_),
            *(
                (name, f"={'(missing)' if level is None else level}")
                for name, levels in self.levels_.items()
                for level in levels
            ),
            *((name, f":{word}") for name, words in self.words_.items() for word in words),
        ]
        renamed = self._renaming(input_features)
        return [(name, renamed.get(name, name) + suffix) for name, suffix in parts]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _renaming(self, input_features: Any) -> dict[str, str]:
        """An earlier step of a pipeline may know the names of the columns of a bare array."""
        if input_features is None or not hasattr(self, "n_features_in_"):
            return {}
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)  # It checks them.
        if hasattr(self, "feature_names_in_"):
            return {}
        return {f"x{position}": str(name) for position, name in enumerate(names)}

    def _frame(self, X: Any) -> Frame:
        if is_frame(X):
            return Frame(X)
        if self.columns is not None:
            raise ValueError("X must be a Polars or pandas DataFrame: columns are found by name")
        array = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
        if array.dtype == object:
            array = np.where(np.equal(array, None), "", array).astype(str)  # type: ignore[call-overload]
        names = list(getattr(self, "feature_names_in_", ()))
        if len(names) != array.shape[1]:
            names = [f"x{position}" for position in range(array.shape[1])]
        return Frame(pl.DataFrame(list(map(pl.Series, names, array.T))))

    def _infer(self, frame: Frame) -> tuple[Column, ...]:
        index = NameIndex(frame.names)
        declared = {
            name: Column(name, kind)
            for option, kind in _KIND_BY_OPTION.items()
            for name in index.find_all(np.atleast_1d(getattr(self, option)).tolist(), option)
        }
        notes: list[str] = []
        found = {
            name: declared.get(name) or _infer_feature(frame[name], self.missing)
            for name in frame.flat_names(notes)
        }
        if left_out := [name for name, column in found.items() if column is None]:
            notes.append(
                f"Left out as dates or identifiers: {listed(left_out)}. "
                "TableEncoder(categorical=...) keeps such a column."
            )
        if not (columns := tuple(filter(None, found.values()))):
            raise ValueError(f"no column of X can be a feature. {' '.join(notes)}".strip())
        for note in notes:
            warnings.warn(note, stacklevel=3)
        return columns

    def _read(self, frame: Frame) -> tuple[list[pl.Series], list[pl.Series], list[pl.Series]]:
        """Find the columns in a frame, and return them by kind."""
        index, reader = NameIndex(frame.names), NumberReader(missing=self.missing, separator=",")
        rows = line_numbers(1, len(frame))
        numbers, categories, texts = [], [], []
        for column in self.columns_:
            found = frame[index.find(column.name, "the model")]
            found = found if found.name == column.name else found.alias(column.name)
            cells = as_cells(found, as_text=column.kind != "number")
            if column.kind == "number":
                numbers.append(reader.read(cells, rows, column.unit))
            elif column.kind == "category":
                categories.append(as_levels(cells, self.missing))
            else:
                texts.append(tidy_text(cells, self.missing))
        return numbers, categories, texts

    def _blocks(
        self, numbers: list[pl.Series], categories: list[pl.Series], texts: Sequence[pl.Series] = ()
    ) -> list[Any]:
        """Return the parts of the matrix, unscaled: the numbers dense, and the others sparse."""
        blocks = [self._filled(numbers)] if numbers else []
        blocks += [self._indicators(values) for values in categories]
        return blocks + [weigh_words(t, self.words_[t.name], self.idf_[t.name]) for t in texts]

    def _filled(self, numbers: list[pl.Series]) -> np.ndarray:
        matrix = np.empty((len(numbers[0]), len(numbers)), order="F")
        for column, values in zip(matrix.T, numbers, strict=True):
            column[:] = values.to_numpy()
            if values.has_nulls():
                column[np.isnan(column)] = self.medians_[values.name]
        return matrix

    def _indicators(self, values: pl.Series) -> sp.csr_array:
        levels = pl.Series(self.levels_[values.name], dtype=pl.String)
        codes = values.replace_strict(levels, range(len(levels)), default=-1, return_dtype=pl.Int32)
        seen = codes.to_numpy() >= 0
        starts = np.concatenate([[0], np.cumsum(seen)]).astype(np.int32)
        structure = codes.to_numpy()[seen], starts
        return sp.csr_array((np.ones(starts[-1]), *structure), shape=(len(values), len(levels)))


def _sparse(blocks: Sequence[Any]) -> sp.csr_array:
    return sp.hstack([sp.csr_array(block) for block in blocks], format="csr")


def _infer_feature(values: pl.Series, missing: Sequence[str]) -> Column | None:
    cells = as_cells(with_codes_as_levels(values))
    column = infer_column(cells, missing)
    if column.kind == "number" or isinstance(values.dtype, pl.Categorical | pl.Enum):
        return column
    levels = as_levels(cells, missing)
    reason = why_not_a_feature(levels) if levels.count() else None
    if reason is None or (reason != "dates" and levels.n_unique() <= _FEW_LEVELS):
        return column
    return Column(column.name, "text") if reason == "free text" else None


def _check_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    if not n_rows:
        raise ValueError("X has no rows")
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=float)
    if weights.shape != (n_rows,) or not (weights >= 0).all() or not weights.any():
        raise ValueError(
            f"sample_weight must hold {n_rows:,} weights, none negative and not all of them zero"
        )
    return weights
