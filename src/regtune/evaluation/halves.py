"""Complementary halves of the rows, and the columns that enter each half's path first."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from regtune.arrays import Floats, Indices
from regtune.data.rows import Data
from regtune.estimators.binding import Binding
from regtune.estimators.convergence import warn_if_unconverged
from regtune.evaluation.nesting import runs_forward
from regtune.selection.curve import Support
from regtune.selection.runner import Runner
from regtune.selection.splits import Split, Splits
from regtune.selection.validation import CrossValidation, Procedure

#: How many values of the grid are fitted before asking whether the halves have selected enough.
_STRETCH = 10


def draw_halves(data: Data, groups: Any, n_pairs: int, seed: int) -> Iterator[Split]:
    """Each half of a pair trains in turn. Groups stay whole, and classes are dealt evenly."""
    rows, random = data.sample().rows, np.random.default_rng(seed)
    _, first, member = np.unique(
        rows if groups is None else groups[rows], return_index=True, return_inverse=True
    )
    if len(first) < 4:
        unit = "rows" if groups is None else "groups"
        raise ValueError(f"Halves need at least 4 {unit}; there are {len(first)}.")
    classes = data.y[rows[first]] if data.n_classes else np.zeros(len(first))
    for _ in range(n_pairs):
        side = (np.lexsort((random.random(len(first)), classes)).argsort() % 2 == 0)[member]
        yield Split(rows[side], rows[~side])
        yield Split(rows[~side], rows[side])


def in_blocks(splits: Splits, groups: Any) -> Any:
    """The groups, unless the splits run forward: neighbours in time are then kept together."""
    if not runs_forward(splits, groups):
        return groups
    time = np.arange(splits.n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    return time // int(np.sqrt(time.max() + 1))


def first_to_enter(
    binding: Binding, halves: Any, strengths: Floats, units: Indices, limit: int, runner: Runner
) -> list[set[int]]:
    """For each half, the columns that its path uses before it has used more than `limit` units.

    `units` gives each column the number of its group, or −1 if it is not to be counted.
    """
    if binding.source is not None:  # Nothing is scored, so spare the steps the other half.
        halves = ((train, train[:1]) for train, _ in halves)
    folds = binding.folds(Splits(halves, binding.rows.weight), None)
    folds.is_revisited = True
    folds.share_sums(binding.model, runner)
    loop = CrossValidation(Procedure(binding.model, (), 1.0, fits_whole=False), folds, runner)
    names = () if binding.feature_names is None else binding.feature_names
    known = {name: j for j, name in enumerate(names)}

    selected: list[set[int]] = [set() for _ in folds.splits.tests]
    growing, curve, fits = set(range(len(selected))), None, []
    for start in range(0, len(strengths), _STRETCH):
        curve = loop.assess(strengths[start : start + _STRETCH], curve)
        for k, (supports, position) in enumerate(curve.supports):
            for half in list(growing):
                used = selected[half].union(_positions(supports[half], position, known, len(units)))
                if len(set(units[list(used)].tolist()) - {-1}) > limit:
                    growing.remove(half)
                else:
                    selected[half] = used
            if not growing:
                break
            fits.append((curve.strengths[k], curve.gap[k], curve.converged[k]))
        if not growing:
            break
    if fits:
        reached, gaps, converged = map(np.array, zip(*fits, strict=True))
        values = binding.grid_of(reached).values
        warn_if_unconverged(binding.model, binding.unit, values, gaps, converged)
    return selected


def _positions(support: Support, k: int, known: dict[str, int], n_features: int) -> list[int]:
    """Of a half's active columns, among those of all the rows."""
    used = support.at(k)
    if used.dtype == object and known:
        return [known[name] for name in used if name in known]
    if used.dtype == object or support.n_features != n_features:
        raise ValueError(
            "The pipeline gives each half other columns, and no names to match them by. Give its "
            "steps a get_feature_names_out method."
        )
    return list(used.tolist())
