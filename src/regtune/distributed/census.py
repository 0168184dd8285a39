"""The first pass, over y and the weights: how many rows each partition has, and of what class."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regtune.common.arrays import Floats, Indices
from regtune.data import inputs
from regtune.data.spread import Spread
from regtune.distributed.dealing import group_keys

MAX_CLASSES = 1000
#: More groups than this fill the folds evenly by chance.
MOST_LISTED_GROUPS = 1000


class Targets(NamedTuple):
    """y and the weights of one partition, validated. With `labels`, y holds positions in them."""

    y: Any
    weight: Floats
    labels: Any

    @staticmethod
    def read(y: Any, weight: Any, has_classes: bool) -> "Targets":
        labels = None
        if has_classes:
            y, labels = _factorize(y)
        else:
            y = inputs.check_targets(y)
        if np.ndim(weight):
            check_same_rows(len(weight), len(y), "sample_weight")
        return Targets(y, inputs.check_weights(weight, len(y)), labels)

    def fingerprint(self) -> tuple[float, float]:
        """A sum that depends on the order of the rows, and the size of its rounding."""
        ramp = np.arange(1.0, len(self.y) + 1)
        return float(np.sum(ramp @ self.y)), 1e-12 * float(np.sum(ramp @ np.abs(self.y)))


@dataclass(frozen=True)
class Entry:
    """What is known of one partition. A regression counts as having a single class."""

    number: int
    #: In the order in which they first appear.
    labels: Any
    counts: Indices
    weights: Floats
    fingerprint: float
    #: Of a numeric y and, beside it, of y less the offset, if any row has weight.
    spread: Spread | None
    lowest: float
    is_flat: bool
    #: How often a numeric y rises and falls.
    steps: Indices


def count_partition(
    has_classes: bool, number: int, y: Any, weight: Any, offset: Any
) -> list[Entry]:
    """A list, so that a pass concatenates them; an empty partition has no entry."""
    if not len(y):
        return []
    targets = Targets.read(y, weight, has_classes)
    y, weight, labels = targets
    strata = y if has_classes else np.zeros(len(y), dtype=np.intp)
    spread = None
    if not has_classes and weight.any():
        table = rest = y.reshape(len(y), -1)
        if offset is not None:
            rest = table - read_offset(offset, len(y), table.shape[1], False)
        spread = Spread.of(np.hstack([table, rest])[weight > 0], weight[weight > 0])
    counts = np.bincount(strata)
    weights = np.bincount(strata, weight).astype(np.float64)
    found = counts, weights, targets.fingerprint()[0], spread, y[weight > 0].min(initial=y.max())
    return [Entry(number, labels, *found, y.ndim == 1, inputs.count_steps(y.reshape(len(y), -1)))]


def list_groups(has_classes: bool, y: Any, groups: Any) -> list[Any]:
    """A partition's distinct pairs of a group's key and a class, or None if the groups are many."""
    check_same_rows(len(groups), len(y), "groups")
    pairs = pd.DataFrame({"key": group_keys(groups), "label": np.ravel(y) if has_classes else 0})
    return [pairs.drop_duplicates() if pairs["key"].nunique() <= MOST_LISTED_GROUPS else None]


def read_offset(offset: Any, n_rows: int, n_outputs: int, by_class: bool) -> Floats:
    if np.ndim(offset):
        check_same_rows(len(offset), n_rows, "offset")
    return inputs.check_offset(offset, n_rows, n_outputs, by_class)


def read_successes(y: Any, trials: Any, weight: Any) -> tuple[Any, Any]:
    """Each row's share of successes as a target from −1 to 1, and the weight of its trials."""
    for name, values in ("trials", trials), ("sample_weight", weight):
        check_same_rows(len(values) if np.ndim(values) else len(y), len(y), name)
    if not len(y):
        return y, None
    weight = inputs.check_weights(weight, len(y))
    trials = inputs.check_weights(trials, len(y), "trials")
    # A partition, unlike the whole, may have no weight.
    shares = inputs.check_successes(np.append(y, 0), np.append(trials, 1), None, len(y) + 1)[0]
    return 2 * shares[:-1] - 1, weight * trials


def check_class_count(count: int) -> None:
    if count > MAX_CLASSES:
        raise ValueError(
            f"y has more than {MAX_CLASSES:,} different values, the limit for classes on Dask. "
            "To predict a number, use a regression."
        )


def check_same_rows(count: int, n_targets: int, name: str) -> None:
    if count != n_targets:
        raise ValueError(
            f"{name} and y are partitioned at different rows: one partition has {count:,} and "
            f"{n_targets:,}. Take both from one data frame, or pass arrays with known chunk sizes, "
            "as to_dask_array(lengths=True) gives."
        )


def _factorize(y: Any) -> tuple[Indices, Any]:
    if np.ndim(y) == 2:
        if y.shape[1] != 1:
            raise ValueError(f"y must hold one label per row; got {y.shape[1]} columns.")
        y = np.asarray(y)[:, 0]
    codes, labels = pd.factorize(y)
    if codes.min() < 0:
        raise ValueError("Invalid y: it has a missing label.")
    check_class_count(len(labels))
    return codes, np.asarray(labels)
