"""The group lasso and its elastic net, whose coefficients enter and leave in groups."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask, as_argument
from regtune.kernels.compiler import kernel
from regtune.penalties.separable import Penalty

_Values = TypeVar("_Values", Floats, Mask)


@dataclass(frozen=True, eq=False)
class GroupPenalty(Penalty):
    """Σ ‖l1 · β‖₂ over the groups, plus Σⱼ l2ⱼ βⱼ² / 2. Its only bounds exclude a column."""

    is_separable = False

    labels: Indices
    #: Whether a group spans the outputs, or each output has its own.
    joins_outputs: bool

    @staticmethod
    def over(penalty: Penalty, labels: Indices | None, joins_outputs: bool) -> "GroupPenalty":
        """With each feature's L1 weight times the root of its group's size.

        A column that is free or excluded belongs to no group.
        """
        is_member = penalty.selects & (penalty.lower < penalty.upper)
        size = len(is_member)
        labels = np.arange(size) if labels is None else np.append(labels, labels.max() + 1)
        labels = np.where(is_member, labels, labels.max() + 1 + np.arange(size))
        l1 = penalty.l1 * np.sqrt(np.bincount(labels)[labels])
        return GroupPenalty(l1, penalty.l2, penalty.lower, penalty.upper, labels, joins_outputs)

    @cached_property
    def layout(self) -> tuple[Indices, Indices, Indices]:
        """An order that brings each group together, where they then start, and each one's group."""
        _, groups, sizes = np.unique(self.labels, return_inverse=True, return_counts=True)
        return groups.argsort(kind="stable"), sizes.cumsum() - sizes, groups

    def sums(self, values: Floats) -> Floats:
        """Over each group."""
        (_, starts, groups), flat = self.layout, values.reshape(-1, values.shape[-1])
        out = np.zeros((len(flat), len(starts)))
        _add_by_group(as_argument(flat), groups, out)
        return out.reshape(*values.shape[:-1], -1)

    def spread(self, by_group: _Values) -> _Values:
        """Each group's value, for each of its coefficients."""
        return by_group.take(self.layout[2], axis=-1)

    def norms(self, values: Floats) -> Floats:
        return np.sqrt(self.sums(values * values))

    def take(self, coefficients: Indices) -> Self:
        return replace(super().take(coefficients), labels=self.labels[coefficients])

    def for_outputs(self, count: int) -> Self:
        penalty, apart = super().for_outputs(count), (self.labels.max() + 1) * np.arange(count)
        if self.joins_outputs:
            return penalty
        return replace(penalty, labels=(apart[:, None] + self.labels).ravel())

    def completed(self, chosen: Mask) -> Mask:
        labels = self.labels[: len(chosen)]
        return np.isin(labels, labels[chosen])

    def demand(self, correlation: Floats) -> Floats:
        return self.spread(self.norms(super().demand(correlation)))

    def is_between_kinks(self, coef: Floats) -> Mask:
        return (self.spread(self.sums(np.abs(coef))) > 0) | ~self.selects

    def stop_at_kinks(self, coef: Floats, step: Floats) -> None:
        is_reversed = self.spread(self.sums(self.l1**2 * coef * (coef + step))) <= 0
        np.negative(coef, out=step, where=is_reversed & self.selects)

    def along(self, coef: Floats, step: Floats) -> Floats:
        out, (order, starts, _) = np.empty((3, len(coef))), self.layout
        _along(*self.arrays[:2], order, starts, as_argument(coef), as_argument(step), out)
        return out

    def conjugate(
        self, correlation: Floats, coef: Floats, strength: Floats, scale: Floats
    ) -> Floats:
        """Under a ridge, a bound on it: each norm absorbs what it would at the optimum, and the
        ridge pays for the rest."""
        (l1, l2), weight = self._weights(len(coef)), strength[:, None]
        pull = np.where(self.selects & ~self.is_bounded, correlation, 0.0)
        demand = self.spread(self.norms(pull / np.where(self.selects, l1, 1.0)))
        if self.is_pure_l1:
            np.minimum(scale, strength / np.maximum(demand.max(axis=1), 1e-300), out=scale)
            return np.zeros(len(coef))
        pull, norms = scale[:, None] * pull, self.spread(self.norms(l1 * coef))
        at_rest = pull * weight / np.maximum(scale[:, None] * demand, weight)
        absorbed = np.where(norms > 0, weight * l1**2 * coef / np.maximum(norms, 1e-300), at_rest)
        return ((pull - absorbed) ** 2 / np.where(self.selects, 2 * weight * l2, 1.0)).sum(axis=1)

    def _weights(self, count: int) -> tuple[Floats, Floats]:
        """A lane may have several rows, one after another."""
        l1, l2 = self.arrays[:2]
        times = count // len(l1) if len(l1) > 1 else 1
        return (l1, l2) if times == 1 else (l1.repeat(times, axis=0), l2.repeat(times, axis=0))


@kernel
def _add_by_group(values: Floats, groups: Indices, out: Floats) -> None:
    for j in range(len(groups)):
        for lane in range(len(values)):
            out[lane, groups[j]] += values[lane, j]


@kernel
def _along(
    l1: Floats, l2: Floats, order: Indices, starts: Indices, coef: Floats, step: Floats, out: Floats
) -> None:
    for lane in range(len(coef)):
        own, value, slope, bend = lane * len(l1) // len(coef), 0.0, 0.0, 0.0
        for group in range(len(starts)):
            before = after = growth = 0.0
            stop = starts[group + 1] if group + 1 < len(starts) else len(order)
            for k in range(np.uint64(starts[group]), np.uint64(stop)):
                j = np.uint64(order[k])
                x, move = coef[lane, j], step[lane, j]
                if (x == 0.0) & (move == 0.0):
                    continue
                square, ridge = l1[own, j] * l1[own, j], l2[own, j]
                before, after = before + square * x * x, after + square * (x + move) * (x + move)
                growth += square * move * (2.0 * x + move)
                value, slope = value + 0.5 * ridge * x * x, slope + ridge * x * move
                bend += ridge * move * move
            if before + after != 0.0:
                # The difference of two norms, in a form that keeps its digits.
                slope += growth / (np.sqrt(before) + np.sqrt(after))
                value += np.sqrt(before)
        out[0, lane], out[1, lane], out[2, lane] = value, slope, bend
