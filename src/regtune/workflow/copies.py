"""Copies of rows that cannot be chance, as after a join, or where a rare class was oversampled.

In a table of a few small categories, equal rows are no copies: new rows will equal them too.
"""

from typing import Any

import numpy as np
import polars as pl
from scipy import special

from regtune.common.arrays import Indices
from regtune.tables import Dataset
from regtune.tables.values import Values

#: Rows with equal features share their target at so many times the odds of any two rows. A good
#: predictor raises those odds too, but seldom so far.
_ODDS_RATIO = 10
#: Columns that depend on each other give more equal rows than independent ones would.
_ALLOWANCE = 3
_LEVEL = 0.01


def find_copies(data: Dataset) -> Indices | None:
    """Return a number for each row, which its copies share; or None if all that is chance."""
    _, first, member = np.unique(_hash_rows(data.X), return_index=True, return_inverse=True)
    if len(first) == len(member):
        return None
    pattern = first.argsort().argsort()[member]  # The folds must not depend on the hash.
    counts = np.bincount(pattern)
    rows = pl.DataFrame({"pattern": pattern, "target": pl.Series(data.y.tolist())})
    equal_rows = rows.group_by(pl.all()).len()
    n_targets = np.bincount(equal_rows["pattern"])[counts > 1]
    same_target = _chance_of_equal(rows["target"])
    n_pure = np.count_nonzero(n_targets == 1)
    n_mixed = np.count_nonzero(n_targets > 1)
    if n_pure * (1 - same_target) <= _ODDS_RATIO * n_mixed * same_target:
        return None

    expected = special.comb(len(pattern), 2) * same_target * _chance_of_equal_features(data)
    observed = special.comb(equal_rows["len"].to_numpy(), 2).sum()
    return pattern if special.pdtrc(observed - 1, _ALLOWANCE * expected) < _LEVEL else None


def _hash_rows(X: Any) -> np.ndarray:
    if isinstance(X, Values):
        return X.to_frame().hash_rows().to_numpy()
    return X @ np.random.default_rng(0).random(X.shape[1])


def _chance_of_equal_features(data: Dataset) -> float:
    """For two rows, if the columns are independent. Texts and sparse rows have no such chance."""
    if not data.columns or any(column.kind == "text" for column in data.columns):
        return 0.0
    return float(np.prod([_chance_of_equal(values) for values in data.X.to_frame()]))


def _chance_of_equal(values: pl.Series) -> float:
    pairs = special.comb(values.unique_counts().to_numpy(), 2).sum()
    return float(pairs / special.comb(len(values), 2))
