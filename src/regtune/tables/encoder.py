"""The preprocessing that is learned inside each training fold."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from regtune.tables.cells import as_levels, tidy_text
from regtune.tables.columns import Column
from regtune.tables.names import NameIndex
from regtune.tables.numbers import NumberReader
from regtune.tables.statistics import column_spread, median
from regtune.tables.wording import quoted
from regtune.tables.words import learn_words, weigh_words

# Indicators are stored sparse once they outnumber the table's own columns by this much.
_SPARSE_FROM = 20


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn a table of numbers, categories and text into a matrix.

    A missing number becomes its column's median. A category gets one indicator per level, and
    missing is a level; an unseen level sets none. Text becomes TF-IDF weights of its words. The
    matrix has the numbers first, then the categories, then the words.

    Parameters
    ----------
    columns : sequence of Column
        The columns to use, which are found by name in a Polars or pandas frame.
    missing : sequence of str, default=()
        Spellings of a missing value, beyond the usual ones.
    scale : bool, default=False
        Divide numbers and indicators, but not words, by their standard deviation.

    Attributes
    ----------
    medians_, levels_, words_, idf_ : dict
        What was learned, by column name.
    scale_ : ndarray of shape (n_features_out,)
        The divisor of each column of the matrix.
    sparse_ : bool
        Whether the matrix is sparse.

    Examples
    --------
    >>> table = pl.DataFrame({"age": [20, None, 40], "city": ["Oslo", "Rome", "Oslo"]})
    >>> encoder = TableEncoder([Column("age", "number"), Column("city", "category")])
    >>> encoder.fit_transform(table).tolist()
    [[20.0, 1.0, 0.0], [30.0, 0.0, 1.0], [40.0, 1.0, 0.0]]
    >>> encoder.get_feature_names_out().tolist()
    ['age', 'city=Oslo', 'city=Rome']
    """

    def __init__(
        self, columns: Sequence[Column], *, missing: Sequence[str] = (), scale: bool = False
    ) -> None:
        self.columns = columns
        self.missing = missing
        self.scale = scale

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the medians, levels and words of the table X. A weight of k counts as k rows."""
        weights = None if sample_weight is None else np.asarray(sample_weight, dtype=float)
        numbers, categories, texts = self._read(X)
        if weights is not None and not (kept := weights > 0).all():
            numbers, weights = numbers.filter(kept) if numbers.width else numbers, weights[kept]
            categories, texts = ([v.filter(kept) for v in kind] for kind in (categories, texts))
        self.medians_ = {values.name: median(values, weights) for values in numbers}
        self.levels_ = {
            values.name: values.unique().sort(nulls_last=True).to_list() for values in categories
        }
        self.words_, self.idf_ = {}, {}
        for values in texts:
            self.words_[values.name], self.idf_[values.name] = learn_words(values, weights)

        n_table_features = numbers.width + sum(map(len, self.levels_.values()))
        self.sparse_ = bool(texts) or n_table_features > _SPARSE_FROM * len(self.columns)
        self.scale_ = np.ones(n_table_features + sum(map(len, self.words_.values())))
        if self.scale and n_table_features:
            blocks = self._table_blocks(numbers, categories)
            spread = column_spread(sp.hstack(blocks, format="csr"), weights)
            if not np.isfinite(spread).all():
                column, _ = self.features()[np.isfinite(spread).argmin()]
                raise ValueError(f"column {quoted(column)} is too large to square; rescale it")
            self.scale_[:n_table_features] = np.where(spread > 0, spread, 1.0)
        return self

    def transform(self, X: Any) -> np.ndarray | sp.csr_array:
        """Return the matrix of the table X."""
        check_is_fitted(self)
        numbers, categories, texts = self._read(X)
        if self.sparse_:
            words = [
                weigh_words(text, self.words_[text.name], self.idf_[text.name]) for text in texts
            ]
            matrix = sp.hstack([*self._table_blocks(numbers, categories), *words], format="csr")
            matrix.data /= self.scale_[matrix.indices]
            return matrix
        blocks = [self._indicators(values).toarray() for values in categories]
        if numbers.width:
            blocks.insert(0, self._filled(numbers))
        matrix = blocks[0] if len(blocks) == 1 else np.hstack(blocks)
        return matrix / self.scale_ if self.scale else matrix

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the matrix's columns: ``column``, ``column=level`` or ``column:word``."""
        check_is_fitted(self)
        return np.array([name for _, name in self.features()], dtype=object)

    def features(self) -> list[tuple[str, str]]:
        """Return, for each column of the matrix, the table's column and the feature's name."""
        return [
            *((name, name) for name in self.medians_),
            *(
                (name, f"{name}={'(missing)' if level is None else level}")
                for name, levels in self.levels_.items()
                for level in levels
            ),
            *((name, f"{name}:{word}") for name, words in self.words_.items() for word in words),
        ]

    def _read(self, X: Any) -> tuple[pl.DataFrame, list[pl.Series], list[pl.Series]]:
        """Find the columns in a frame, and return them by kind."""
        if not hasattr(X, "columns"):
            raise ValueError("X must be a Polars or pandas DataFrame: columns are found by name")
        labels = {str(label): label for label in X.columns}
        index, reader = NameIndex(list(labels)), NumberReader(missing=self.missing, separator=",")
        rows = pl.int_range(1, len(X) + 1, eager=True)
        numbers, categories, texts = [], [], []
        for column in self.columns:
            cells = _as_series(X[labels[index.find(column.name, "the model")]]).alias(column.name)
            if column.kind == "number":
                numbers.append(reader.read(cells, rows, column.unit))
            elif column.kind == "category":
                categories.append(as_levels(cells, self.missing))
            else:
                texts.append(tidy_text(cells, self.missing))
        return pl.DataFrame(numbers), categories, texts

    def _filled(self, numbers: pl.DataFrame) -> np.ndarray:
        matrix = numbers.to_numpy(writable=True)
        for position, values in enumerate(numbers):
            if values.has_nulls():
                matrix[values.is_null().to_numpy(), position] = self.medians_[values.name]
        return matrix

    def _indicators(self, values: pl.Series) -> sp.csr_array:
        levels = pl.Series(self.levels_[values.name], dtype=pl.String)
        codes = values.replace_strict(levels, range(len(levels)), default=-1, return_dtype=pl.Int32)
        seen = codes.to_numpy() >= 0
        starts = np.concatenate([[0], np.cumsum(seen)]).astype(np.int32)
        structure = codes.to_numpy()[seen], starts
        return sp.csr_array((np.ones(starts[-1]), *structure), shape=(len(values), len(levels)))

    def _table_blocks(
        self, numbers: pl.DataFrame, categories: Sequence[pl.Series]
    ) -> list[sp.csr_array]:
        blocks = [sp.csr_array(self._filled(numbers))] if numbers.width else []
        return blocks + [self._indicators(values) for values in categories]


def _as_series(column: Any) -> pl.Series:
    if isinstance(column, pl.Series):
        return column if column.dtype.is_numeric() else column.cast(pl.String)
    # pandas, converted by hand because Polars would need PyArrow for it.
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return pl.Series([None if missing else str(cell) for cell, missing in cells], dtype=pl.String)
