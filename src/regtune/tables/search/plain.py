"""The plain features of a table (lines, gaps, levels and words) as blocks of a mixed model."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
import scipy.sparse as sp

from regtune.common.arrays import Floats
from regtune.tables.encoder import TableEncoder
from regtune.tables.search.variances import LEAST_EDF, Block, Estimate
from regtune.tables.values import Values

#: So many columns get a variance of their own, and may get terms. The others share one variance.
MOST_COLUMNS = 150
_FEWEST_ROWS_A_COLUMN = 3
_MOST_FEATURES = 2_000
#: Of the levels or words of one column, the commonest so many settle the variance of all.
_WIDEST_BLOCK = 150
#: Degrees of freedom. If even the commonest get fewer, so many levels are not worth their cost.
_LEAST_OF_A_COMMON_LEVEL = 0.2
_SHARED = None


class PlainFeatures:
    """Their owners are the columns, and each indicator of gaps, as in `Basis.sizes`."""

    def __init__(
        self, values: Values, weights: Floats | None, residuals: Floats, named: Collection[str]
    ) -> None:
        encoder = TableEncoder(values.features, scale="continuous", sparse=True)
        encoder.fit(values, sample_weight=weights)
        self._features = sp.csr_array(encoder.transform(values).T)
        self._levels = encoder.levels_
        self._members: dict[str, list[int]] = {}
        for position, owner in enumerate(encoder.layout().owners()):
            self._members.setdefault(owner, []).append(position)
        #: The owners that have a block to themselves.
        self.leading = self._rank(residuals, named)

    def _rank(self, residuals: Floats, named: Collection[str]) -> set[str]:
        """In a wide table, those that are named, and those that go most with the target."""
        members = self._members
        scores = np.linalg.norm(self._features @ residuals.T, axis=1)
        ranked = sorted(members, key=lambda owner: scores[members[owner]].max(), reverse=True)
        widths = np.cumsum([min(len(members[owner]), _WIDEST_BLOCK) for owner in ranked])
        n_fitting = np.count_nonzero(widths <= _MOST_FEATURES)
        count = min(MOST_COLUMNS, residuals.shape[1] // _FEWEST_ROWS_A_COLUMN, n_fitting)
        return {*ranked[:count], *named}

    def blocks(self, ratio: float, staying: Collection[str]) -> Iterator[Block]:
        pooled: dict[str | None, list[int]] = {}
        for owner, positions in self._members.items():
            pooled.setdefault(self._key(owner), []).extend(positions)
        counts = np.diff(self._features.indptr)
        for key, positions in pooled.items():
            commonest = np.array(positions)[np.argsort(-counts[positions], kind="stable")]
            features = self._features[commonest[:_WIDEST_BLOCK]].toarray()
            features -= features.mean(axis=1, keepdims=True)
            least_edf = 0.0 if key in staying else self._least_edf(key, len(positions))
            yield Block(key, features, ratio, least_edf=least_edf)

    def _least_edf(self, key: str | None, width: int) -> float:
        """The commonest levels can speak for the others, but a few words or columns cannot."""
        if key is not _SHARED and width <= _WIDEST_BLOCK:
            return LEAST_EDF
        return _LEAST_OF_A_COMMON_LEVEL * _WIDEST_BLOCK if key in self._levels else 0.0

    def sizes(self, estimates: Mapping[object, Estimate]) -> dict[str, float]:
        found = {owner: estimates.get(self._key(owner)) for owner in self._members}
        return {owner: 0.0 if own is None else own.common_size for owner, own in found.items()}

    def _key(self, owner: str) -> str | None:
        return owner if owner in self.leading else _SHARED
