"""The group lasso (Yuan and Lin 2006) and its elastic net: Σ ‖l1 · β_g‖₂ + Σⱼ l2ⱼ βⱼ² / 2.

Its only bounds exclude a column. Another norm on the same groups is a subclass.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask, as_argument, numbered, quotient
from regtune.kernels.blocks import Blocks, Subproblem, prox_of_all
from regtune.kernels.compiler import exact_callee, kernel
from regtune.penalties.penalty import Chord, Conjugate, Face, Penalty

_Values = TypeVar("_Values", Floats, Mask)
#: Keeps a group's Hessian, which is singular along the group's own direction, clear of rounding.
_LIFT = 1 + 1e-12
_MAX_NEWTON_STEPS = 50
#: Newton's method converges quadratically, so a step of this share leaves a millionth.
_LAST_STEP = 1e-3


@dataclass(frozen=True, eq=False)
class GroupPenalty(Penalty):
    is_separable = False

    labels: Indices
    #: Whether a group spans the outputs, or each output has its own.
    joins_outputs: bool

    @classmethod
    def over(cls, penalty: Penalty, labels: Indices | None, joins_outputs: bool) -> Self:
        """With each feature's L1 weight times the root of its group's size.

        A column that is free or excluded belongs to no group.
        """
        size = penalty.size
        labels = np.arange(size) if labels is None else np.append(labels, labels.max() + 1)
        is_member = penalty.selects & ~penalty.is_excluded
        labels = np.where(is_member, labels, labels.max() + 1 + np.arange(size))
        l1 = penalty.l1 * np.sqrt(np.bincount(labels)[labels])
        return cls(l1, penalty.l2, penalty.lower, penalty.upper, labels, joins_outputs)

    @property
    def norm(self) -> Any:
        """For a kernel: a record with the methods that `regtune.kernels.blocks` lists."""
        return _EuclideanNorm()

    def chord(self, coef: Floats, step: Floats) -> Chord:
        chord = Chord(*np.empty((3, len(coef))))
        weights = self.weights
        _measure_chord(
            weights.l1, weights.l2, self.blocks, as_argument(coef), as_argument(step), chord
        )
        return chord

    def prox(self, point: Floats, strength: Floats, metric: Floats) -> Floats:
        order = self.blocks.order.astype(np.intp)
        weights = self.in_units(strength[:, None], strength[:, None], order)
        metric = metric.take(order, axis=1)
        ordered = np.zeros(point.shape)
        for lane, coef in enumerate(ordered):
            target = metric[lane] * point[lane, order]
            problem = Subproblem(weights.l1[lane], metric[lane] + weights.l2[lane], target, coef)
            prox_of_all(self.norm, self.blocks.starts, problem)
        return ordered.take(order.argsort(), axis=1)

    def dual_norms(self, correlation: Floats) -> Floats:
        return self.spread(self.lengths(correlation * self.inverse_l1))

    def subgradient(self, coef: Floats, target: Floats) -> Floats:
        weighted = self.l1 * coef
        lengths = self.spread(self.lengths(weighted))
        at_zero = target * self.selects / np.maximum(self.dual_norms(target), 1)
        return np.where(lengths > 0, self.l1 * quotient(weighted, lengths), at_zero)

    def conjugate(self, correlation: Floats, coef: Floats, strength: Floats) -> Conjugate:
        """Under a ridge, a bound on it: the norm absorbs the subgradient that it would have at the
        optimum, and the ridge's conjugate pays for the rest."""
        if not self.has_ridge:
            largest = self.dual_norms(correlation).max(axis=1)
            return Conjugate(strength / np.maximum(largest, strength), np.zeros(len(coef)))
        weight = strength[:, None]
        correlation = np.where(self.is_excluded, 0.0, correlation)
        rest = correlation - weight * self.subgradient(coef, correlation / weight)
        value = np.vecdot(rest * self.inverse_curvature(), rest) / (2 * strength)
        return Conjugate(np.ones(len(coef)), value)

    def is_between_kinks(self, coef: Floats) -> Mask:
        is_used = self.spread(self.sums(np.abs(coef))) > 0
        return (is_used | ~self.selects) & ~self.is_excluded

    def face(self, coef: Floats, strength: Floats) -> Face:
        """A group's norm is straight along its direction, and curved across it by 1 / length."""
        l1 = strength[:, None] * self.l1
        ridge = strength[:, None] * self.l2
        lengths = self.spread(self.lengths(l1 * coef))
        direction = quotient(l1 * coef, lengths)
        across = quotient(l1 * np.ones(coef.shape), np.sqrt(lengths))
        return _GroupFace(
            is_free=self.is_between_kinks(coef),
            gradient=ridge * coef + l1 * direction,
            diagonal=ridge + _LIFT * across**2,
            axis=across * direction,
            penalty=self,
        )

    def stop_at_kinks(self, coef: Floats, step: Floats) -> None:
        """A group that the step would reverse goes to 0."""
        is_reversed = self.spread(self.sums(self.l1**2 * coef * (coef + step))) <= 0
        np.negative(coef, out=step, where=is_reversed & self.selects)

    def whole_groups(self, chosen: Mask) -> Mask:
        labels = self.labels[: len(chosen)]
        return np.isin(labels, labels[chosen])

    def take(self, coefficients: Indices) -> Self:
        return replace(super().take(coefficients), labels=self.labels[coefficients])

    def for_outputs(self, count: int) -> Self:
        """An unpenalized column has a group of its own in each output."""
        is_apart = ~self.selects if self.joins_outputs else True
        labels = self.labels + is_apart * (self.labels.max() + 1) * np.arange(count)[:, None]
        return replace(super().for_outputs(count), labels=labels.ravel())

    # Arithmetic by group

    @cached_property
    def group_of(self) -> Indices:
        """Of each coefficient, numbered from 0."""
        return numbered(self.labels)

    @cached_property
    def blocks(self) -> Blocks:
        starts = np.append(0, np.bincount(self.group_of).cumsum())
        order = self.group_of.argsort(kind="stable")
        return Blocks(order.astype(np.uint64), starts.astype(np.uint64))

    @cached_property
    def inverse_l1(self) -> Floats:
        """0 for a coefficient in no group."""
        is_member = self.selects & ~self.is_excluded
        return np.divide(1.0, self.l1, out=np.zeros(self.l1.shape), where=is_member)

    def sums(self, values: Floats) -> Floats:
        out = np.zeros((len(values), len(self.blocks.starts) - 1))
        _add_by_group(as_argument(values), self.group_of, out)
        return out

    def lengths(self, values: Floats) -> Floats:
        return np.sqrt(self.sums(values * values))

    def spread(self, by_group: _Values) -> _Values:
        """Each group's value, for each of its coefficients."""
        return by_group.take(self.group_of, axis=-1)


@dataclass(frozen=True, eq=False)
class _GroupFace(Face):
    """Each group's Hessian is its diagonal less axis axisᵀ."""

    axis: Floats
    penalty: GroupPenalty

    def times(self, vectors: Floats) -> Floats:
        along = self.penalty.spread(self.penalty.sums(self.axis * vectors))
        return self.diagonal * vectors - self.axis * along

    def add_to(self, matrix: Floats, lane: int, chosen: Indices) -> None:
        super().add_to(matrix, lane, chosen)
        labels = self.penalty.labels[chosen]
        rows, columns = (labels[:, None] == labels).nonzero()
        axis = self.axis[lane, chosen]
        matrix[rows, columns] -= axis[rows] * axis[columns]

    def inverse(self, shift: Floats) -> Callable[[Floats], Floats]:
        """By Sherman and Morrison's formula."""
        penalty = self.penalty
        inverse = self.is_free / (self.diagonal + shift)
        axis = inverse * self.axis
        factor = 1 / np.maximum(1 - penalty.sums(self.axis * axis), 1e-14)

        def solve(vectors: Floats) -> Floats:
            return inverse * vectors + axis * penalty.spread(factor * penalty.sums(axis * vectors))

        return solve


class _EuclideanNorm(NamedTuple):
    def value(self, l1: Floats, coef: Floats, first: int, stop: int) -> float:
        return weighted_length(l1, coef, first, stop)

    def slack(self, l1: Floats, target: Floats, first: int, stop: int) -> float:
        squares = 0.0
        for j in range(first, stop):
            squares += (target[j] / l1[j]) * (target[j] / l1[j])
        return 1.0 - np.sqrt(squares)

    def prox(self, problem: Subproblem, first: int, stop: int) -> float:
        guess = weighted_length(problem.l1, problem.coef, first, stop)
        return block_soft_threshold(problem, 1.0, guess, first, stop)


@exact_callee
def weighted_length(l1: Floats, coef: Floats, first: int, stop: int) -> float:
    squares = 0.0
    for j in range(first, stop):
        squares += (l1[j] * coef[j]) * (l1[j] * coef[j])
    return np.sqrt(squares)


@exact_callee
def block_soft_threshold(
    problem: Subproblem, share: float, guess: float, first: int, stop: int
) -> float:
    """Solve the subproblem of a group for the norm ‖share · l1 · β‖₂, and return that norm.

    Given the norm, β has a closed form. Newton's method finds the norm from a guess, by an equation
    which is linear if the group's columns are alike. β may take the place of the target.
    """
    l1, curvature, target, coef = problem
    dual_norm = 0.0
    for j in range(first, stop):
        weight = share * l1[j]
        dual_norm += (target[j] / weight) * (target[j] / weight)
    if dual_norm <= 1.0:
        for j in range(first, stop):
            coef[j] = 0.0
        return 0.0

    norm = guess
    for _ in range(_MAX_NEWTON_STEPS):
        squares = slope = 0.0
        for j in range(first, stop):
            weight = share * l1[j]
            inverse = 1.0 / (curvature[j] * norm + weight * weight)
            direction = target[j] * weight * inverse
            squares += direction * direction
            slope += direction * direction * inverse * curvature[j]
        step = squares * (np.sqrt(squares) - 1.0) / slope
        norm = norm + step if norm + step > 0.0 else 0.0
        if not abs(step) > _LAST_STEP * norm:
            break
    for j in range(first, stop):
        weight = share * l1[j]
        coef[j] = target[j] * norm / (curvature[j] * norm + weight * weight)
    return norm


@kernel
def _add_by_group(values: Floats, group_of: Indices, out: Floats) -> None:
    for j in range(len(group_of)):
        for lane in range(len(values)):
            out[lane, group_of[j]] += values[lane, j]


@kernel
def _measure_chord(
    l1: Floats, l2: Floats, blocks: Blocks, coef: Floats, step: Floats, out: Chord
) -> None:
    for lane in range(len(coef)):
        row = lane % len(l1)
        value = slope = curvature = 0.0
        for group in range(len(blocks.starts) - 1):
            before = after = growth = 0.0
            for k in range(blocks.starts[group], blocks.starts[group + 1]):
                j = blocks.order[k]
                x = coef[lane, j]
                move = step[lane, j]
                if (x == 0.0) & (move == 0.0):
                    continue
                square = l1[row, j] * l1[row, j]
                before += square * x * x
                after += square * (x + move) * (x + move)
                growth += square * move * (2.0 * x + move)
                value += 0.5 * l2[row, j] * x * x
                slope += l2[row, j] * x * move
                curvature += l2[row, j] * move * move
            if before + after != 0.0:
                value += np.sqrt(before)
                # The difference of two norms, in a form that keeps its digits.
                slope += growth / (np.sqrt(before) + np.sqrt(after))
        out.value[lane] = value
        out.slope[lane] = slope
        out.curvature[lane] = curvature
