"""Which fold a row belongs to, worked out in its own partition.

The answer depends on the row's rank among all the rows of its class, or on its group, and never
on where the partitions are cut.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from regtune.common.arrays import Indices


def group_keys(groups: Any) -> Any:
    """A hash of each row's label."""
    groups = np.asarray(groups)
    if groups.ndim != 1:
        raise ValueError(f"groups must hold one label per row; got shape {groups.shape}.")
    if pd.isna(groups).any():
        raise ValueError("groups has a missing label.")
    # Equal labels must hash alike, though one partition may hold as 1.0 what another has as 1.
    groups = groups + 0.0 if groups.dtype.kind in "biuf" else groups.astype(str)
    kind = np.float64 if groups.dtype.kind == "f" else object
    return pd.util.hash_array(groups.astype(kind))


@dataclass(frozen=True)
class Dealer:
    count: int
    seed: int | None
    #: The rows of each class, and how many belong to the classes that first appear before it.
    sizes: Indices
    starts: Indices
    #: The fold of each group, by its key, if the groups are few enough to list.
    listed: pd.Series | None = None

    def of_rows(self, classes: Indices, before: Indices) -> Indices:
        """`before` counts each class's rows in the earlier partitions."""
        folds = np.empty(len(classes), dtype=np.intp)
        for k in np.flatnonzero(np.bincount(classes)).tolist():
            members = np.flatnonzero(classes == k)
            rank = before[k] + np.arange(len(members))
            folds[members] = self._in_order(k, rank) if self.seed is None else self._dealt(k, rank)
        return folds

    def of_groups(self, groups: Any) -> Indices:
        keys = group_keys(groups)
        return self._draw(keys) if self.listed is None else self.listed.loc[keys].to_numpy()

    def _in_order(self, k: int, rank: Indices) -> Indices:
        """Consecutive runs, of the sizes that scikit-learn's KFold and StratifiedKFold choose."""
        turns = (np.arange(self.count) - self.starts[k]) % self.count
        sizes = self.sizes[k] // self.count + (turns < self.sizes[k] % self.count)
        return np.searchsorted(np.cumsum(sizes), rank, side="right")

    def _dealt(self, k: int, rank: Indices) -> Indices:
        """Deal the rows out like cards, starting each round at a random fold.

        A true shuffle would need a permutation of all the rows in one place.
        """
        position = self.starts[k] + rank
        return (position + self._draw((position // self.count).astype(np.uint64))) % self.count

    def _draw(self, keys: Any) -> Indices:
        salt = np.random.SeedSequence(self.seed or 0).generate_state(1, np.uint64)
        return (pd.util.hash_array(keys ^ salt) % np.uint64(self.count)).astype(np.intp)
