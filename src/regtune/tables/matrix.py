"""The matrix of a table: numbers, their gaps, levels and words, and then the features of terms."""

from itertools import compress, groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from regtune.common.arrays import Floats, Indices, sparse_side_by_side
from regtune.common.wording import quoted
from regtune.data.spread import standard_scales
from regtune.files.memory import check_memory
from regtune.tables.columns import Column
from regtune.tables.statistics import column_mean, column_spread
from regtune.tables.terms.basis import Basis
from regtune.tables.values import GAP, UNSEEN, Values, of_kind
from regtune.tables.words import weigh_words

#: What the feature of a gap is called, after its column.
MISSING = "=(missing)"
#: Indicators are stored sparse once they outnumber the table's own columns by the first factor, and
#: the dense features of its terms by the second.
_SPARSE_FROM = 20
_SPARSE_BESIDE_TERMS = 4
#: Entries of a sparse matrix that are put together at a time, since that takes several copies.
_PART_ENTRIES = 2**22
#: A category that has left keeps so many of its indicators, to show their coefficients of 0.
_MOST_LEFT = 50


class Feature(NamedTuple):
    #: The table's column, or the term, and what follows that in the feature's name.
    source: str
    suffix: str


class Layout(NamedTuple):
    """What a `TableEncoder` has learned. A *plain* feature is one that belongs to no term."""

    columns: tuple[Column, ...]
    medians: dict[str, float]
    gaps: list[str]
    levels: dict[str, list[Any]]
    words: dict[str, list[str]]
    idf: dict[str, Floats]
    basis: Basis

    def without_terms(self) -> "Layout":
        return self._replace(basis=Basis())

    def plain_features(self) -> list[Feature]:
        words = (Feature(name, f":{word}") for name in self.words for word in self.words[name])
        return [*compress(self._table_features(), self._are_kept()), *words]

    def features(self) -> list[Feature]:
        terms = self.basis.terms
        numbered = (Feature(term.name, f"~{k + 1}") for term in terms for k in range(term.width))
        return [*self.plain_features(), *numbered]

    def owners(self) -> list[str]:
        """Name, for each plain feature, its entry of `Basis.sizes`."""
        features = self.plain_features()
        return [name + suffix if name in self.medians else name for name, suffix in features]

    def is_mostly_zero(self) -> bool:
        basis = self.basis
        if self.words or basis.n_stored < basis.width:
            return True
        dense_width = _SPARSE_FROM * len(self.columns) + _SPARSE_BESIDE_TERMS * basis.width
        return sum(self._are_kept()) > dense_width

    def scales(self, values: Values, weights: Floats | None, scale: bool | str) -> Floats:
        """Return the divisor of each feature. Words and terms have their scales already."""
        scales = np.ones(len(self.features()))
        if scale and (blocks := self._table_blocks(values)):
            matrix = sparse_side_by_side(blocks)
            spread = column_spread(matrix, weights)
            if not np.isfinite(spread).all():
                column, _ = self.features()[np.isfinite(spread).argmin()]
                raise ValueError(f"column {quoted(column)} is too large to square; rescale it")
            scales[: len(spread)] = standard_scales(column_mean(matrix, weights), spread**2, scale)
        if self.basis.sizes:
            sizes = [self.basis.sizes.get(owner, 1.0) for owner in self.owners()]
            with np.errstate(divide="ignore"):
                scales[: len(sizes)] /= sizes
        return scales

    def dense_matrix(self, values: Values, scales: Floats) -> np.ndarray:
        blocks = [each.toarray() if sp.issparse(each) else each for each in self._blocks(values)]
        if len(blocks) == 1 and (scales == 1).all():
            return blocks[0]  # A table of numbers is not even copied.
        matrix = np.hstack(blocks)
        matrix /= scales
        return matrix

    def sparse_matrix(self, values: Values, scales: Floats) -> sp.csr_array:
        step = max(_PART_ENTRIES // (len(self.columns) + self.basis.n_stored), 1)
        starts = range(0, max(len(values), 1), step)
        parts = [sparse_side_by_side(self._blocks(values[k : k + step])) for k in starts]
        for part in parts:
            part.data /= scales[part.indices]
        return parts[0] if len(parts) == 1 else sp.vstack(parts, format="csr")

    def count_entries(self, values: Values) -> int:
        """Count those that can far exceed the table's own: of the terms, and of unseen levels."""
        return len(values) * self.basis.n_stored + self._count_unseen(self._positions(values))

    def _table_features(self) -> list[Feature]:
        return [
            *(Feature(name, "") for name in self.medians),
            *(Feature(name, MISSING) for name in self.gaps),
            *(
                Feature(name, MISSING if level is None else f"={level}")
                for name, levels in self.levels.items()
                for level in levels
            ),
        ]

    def _are_kept(self) -> list[bool]:
        """A curve replaces its column's features, but for the gap."""
        curved = set(self.basis.curves)
        kept = []
        for name, features in groupby(self._table_features(), key=attrgetter("source")):
            own = [name not in curved or suffix == MISSING for _, suffix in features]
            has_left = self.basis.sizes.get(name) == 0
            kept += [
                is_kept and not (has_left and k >= _MOST_LEFT) for k, is_kept in enumerate(own)
            ]
        return kept

    def _blocks(self, values: Values) -> list[Any]:
        """Return the unscaled parts of the matrix."""
        blocks = self._table_blocks(values)
        for column, texts in zip(of_kind(self.columns, "text"), values.texts.T, strict=True):
            name = column.name
            blocks.append(weigh_words(texts, column.word_rule, self.words[name], self.idf[name]))
        return blocks + self.basis.features(values)

    def _table_blocks(self, values: Values) -> list[Any]:
        """Return the numbers, their gaps and the levels that are kept. The levels are sparse."""
        blocks: list[Any] = []
        if self.medians:
            numbers = values.numbers
            is_gap = np.isnan(numbers)
            blocks.append(
                np.where(is_gap, [*self.medians.values()], numbers) if is_gap.any() else numbers
            )
            if self.gaps:
                flagged = set(self.gaps)
                blocks.append(is_gap[:, [name in flagged for name in self.medians]].astype(float))
        if self.levels:
            blocks.append(self._indicators(values))
        if not (self.basis.curves or self.basis.sizes):
            return blocks
        ends = np.cumsum([block.shape[1] for block in blocks[:-1]], dtype=int)
        pairs = zip(blocks, np.split(self._are_kept(), ends), strict=True)
        return [block[:, np.flatnonzero(is_kept)] for block, is_kept in pairs if is_kept.any()]

    def _positions(self, values: Values) -> Indices:
        """Return each cell's place among its column's indicators, negative if it has none."""
        codes = values.with_levels_of(self.columns).codes
        of_gaps = [len(each) - 1 if each[-1] is None else UNSEEN for each in self.levels.values()]
        return np.where(codes == GAP, np.array(of_gaps, codes.dtype), codes)

    def _count_unseen(self, positions: Indices) -> int:
        """An unseen level fills an entry for each known one."""
        sizes = np.array([len(levels) for levels in self.levels.values()], dtype=np.int64)
        return int((positions < 0).sum(axis=0) @ sizes)

    def _indicators(self, values: Values) -> sp.csr_array:
        positions = self._positions(values)
        bounds = np.cumsum([0, *map(len, self.levels.values())], dtype=np.int32)
        is_seen = positions >= 0
        row_starts = np.append(0, is_seen.sum(axis=1).cumsum()).astype(np.int32)
        indices = (positions + bounds[:-1])[is_seen]
        shape = len(values), bounds[-1]
        matrix = sp.csr_array((np.ones(len(indices)), indices, row_starts), shape=shape)
        if is_seen.all():
            return matrix
        check_memory(self._count_unseen(positions))
        pairs = zip(of_kind(self.columns, "category"), self.levels.values(), strict=True)
        shares = np.concatenate(
            [column.shares or np.zeros(len(levels)) for column, levels in pairs]
        )
        averages = sp.csr_array((shares, np.arange(bounds[-1], dtype=np.int32), bounds))
        return matrix + sp.csr_array(~is_seen) @ averages
