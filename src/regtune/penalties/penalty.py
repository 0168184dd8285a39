"""What a solver may ask of a penalty.

    Ω(β) = N(l1 · β) + Σⱼ l2ⱼ βⱼ² / 2,    for lower ≤ β ≤ upper

A subclass supplies the norm N. Penalty factors, standardization and a free intercept are all
expressed in the weights, so X is never rescaled and the solvers know nothing of them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask, as_argument, quotient
from regtune.kernels.weights import Weights

#: A coefficient this close to its bound is on it.
AT_BOUND = 1 - 1e-12


class Chord(NamedTuple):
    """Ω(β + t · step) ≤ value + slope · t + curvature · t² / 2 for 0 ≤ t ≤ 1, exactly at the ends.

    The norm is replaced by its chord, so that a line search meets no kink.
    """

    value: Floats
    slope: Floats
    curvature: Floats


class Conjugate(NamedTuple):
    #: The greatest factor ≤ 1 that takes a correlation into the conjugate's domain.
    scale: Floats
    #: The conjugate there, or an upper bound on it.
    value: Floats


@dataclass(frozen=True, eq=False)
class Face:
    """λ Ω near a point, as a smooth function of the coefficients that are off their kinks."""

    is_free: Mask
    gradient: Floats
    #: The Hessian, unless a subclass adds to it.
    diagonal: Floats

    def times(self, vectors: Floats) -> Floats:
        """The Hessian's product."""
        return self.diagonal * vectors

    def add_to(self, matrix: Floats, lane: int, chosen: Indices) -> None:
        """Add a lane's Hessian among the chosen coefficients."""
        matrix.flat[:: len(chosen) + 1] += self.diagonal[lane, chosen]

    def inverse(self, shift: Floats) -> Callable[[Floats], Floats]:
        """A function that solves with Hessian + diag(shift), among the free coefficients."""
        return partial(np.multiply, self.is_free / (self.diagonal + shift))


@dataclass(frozen=True, eq=False)
class Penalty:
    """`l1` and `l2` may have a row for each lane, with zeros in the same places.

    Methods take arrays with a row for each lane. A *correlation* is Xᵀθ for a dual point θ, which
    at the optimum is minus the loss's gradient.
    """

    #: Whether each coefficient can be minimized over by itself.
    is_separable: ClassVar[bool]

    l1: Floats
    l2: Floats
    lower: Floats
    upper: Floats

    # What each kind of penalty defines

    def chord(self, coef: Floats, step: Floats) -> Chord:
        raise NotImplementedError

    def prox(self, point: Floats, strength: Floats, metric: Floats) -> Floats:
        """The β that minimizes λ Ω(β) + Σⱼ metricⱼ (βⱼ − pointⱼ)² / 2."""
        raise NotImplementedError

    def dual_norms(self, correlation: Floats) -> Floats:
        """For each coefficient, the least λ at which 0 is optimal; or 0 unless it `selects`."""
        raise NotImplementedError

    def subgradient(self, coef: Floats, target: Floats) -> Floats:
        """The subgradient of N(l1 · β) that is nearest the target."""
        raise NotImplementedError

    def conjugate(self, correlation: Floats, coef: Floats, strength: Floats) -> Conjugate:
        """(λ Ω)*, without the bounds that `coef` is not on, which only lowers the optimum.

        Unpenalized columns are skipped unless they are on a bound: the caller must make their
        correlations vanish.
        """
        raise NotImplementedError

    def is_between_kinks(self, coef: Floats) -> Mask:
        """The coefficients along which Ω is smooth at this point."""
        raise NotImplementedError

    def face(self, coef: Floats, strength: Floats) -> Face:
        raise NotImplementedError

    def stop_at_kinks(self, coef: Floats, step: Floats) -> None:
        """Shorten the step in place, so that no coefficient crosses or leaves a kink."""
        raise NotImplementedError

    def whole_groups(self, chosen: Mask) -> Mask:
        """The chosen features, and those that must be fitted with them."""
        return chosen

    # What follows from that

    def value(self, coef: Floats) -> Floats:
        return self.chord(coef, coef).value

    def violation(self, coef: Floats, gradient: Floats, strength: Floats) -> Floats:
        """Of the optimality (KKT) conditions, given the loss's gradient.

        It is the shortest subgradient of the whole objective, so it is 0 just at the optimum.
        """
        weight = strength[:, None]
        violation = gradient + weight * self.l2 * coef
        violation += weight * self.subgradient(coef, -violation / weight)
        violation[self.is_held(-violation, coef)] = 0.0
        return violation

    def is_held(self, correlation: Floats, coef: Floats) -> Mask:
        """Whether a coefficient is on the bound that its correlation presses it against."""
        return np.where(
            correlation > 0, coef >= AT_BOUND * self.upper, coef <= AT_BOUND * self.lower
        )

    def project(self, coef: Floats) -> None:
        """Onto the bounds, in place."""
        if self.has_bounds:
            np.clip(coef, self.lower, self.upper, out=coef)

    def ridge_curvature(self) -> Floats:
        """The Hessian of the smooth part, which is diagonal."""
        return self.l2

    def inverse_curvature(self) -> Floats:
        """Its inverse, with 0 for a coefficient without a ridge."""
        return quotient(np.ones(self.l2.shape), self.l2)

    def secant_curvature(self, coef: Floats) -> Floats:
        """That of the parabola about 0 which has Ω's slope at a coefficient of this size."""
        return self.l2 + self.l1 / coef

    def in_units(self, gradient: Floats, curvature: Floats, order: Indices) -> Weights:
        """For a kernel: reordered, with the slopes and the curvatures multiplied by these.

        An excluded coefficient has an infinite `l1` in place of its bounds.
        """
        l1 = np.where(self.is_excluded, np.inf, self.l1).take(order, axis=-1) * gradient
        l2 = self.l2.take(order, axis=-1) * curvature
        return self.weights._replace(l1=l1, l2=l2)

    @cached_property
    def weights(self) -> Weights:
        """For a kernel."""
        parts = self.l1, self.l2, self.lower, self.upper
        return Weights(*(as_argument(np.atleast_2d(part)) for part in parts))

    # Its coefficients

    @property
    def size(self) -> int:
        return self.lower.shape[-1]

    @cached_property
    def selects(self) -> Mask:
        """The coefficients that a strong penalty holds at exactly 0."""
        return self.weights.l1[0] > 0

    @cached_property
    def unpenalized(self) -> Mask:
        return ~self.selects & (self.weights.l2[0] == 0)

    @cached_property
    def is_bounded(self) -> Mask:
        return (self.lower > -np.inf) | (self.upper < np.inf)

    @cached_property
    def is_excluded(self) -> Mask:
        return self.lower == self.upper

    # Its properties

    @cached_property
    def has_bounds(self) -> bool:
        return bool(self.is_bounded.any())

    @cached_property
    def has_ridge(self) -> bool:
        return bool(self.l2.any())

    @cached_property
    def is_smooth(self) -> bool:
        return not (self.selects.any() or self.has_bounds)

    @cached_property
    def is_norm(self) -> bool:
        """Whether there is no ridge beside it, so that the conjugate's domain is a ball."""
        return bool(self.selects.any()) and not self.has_ridge

    @property
    def is_shared(self) -> bool:
        """Whether all lanes have the same."""
        return len(self.weights.l1) == 1

    # Related penalties

    def take(self, coefficients: Indices) -> Self:
        parts = ("l1", "l2", "lower", "upper")
        return replace(self, **{name: getattr(self, name).take(coefficients, -1) for name in parts})

    def for_outputs(self, count: int) -> Self:
        """The same penalty on each of several outputs."""
        return self if count == 1 else self.take(np.tile(np.arange(self.size), count))

    def lanes(self, lanes: Any) -> Self:
        return self if self.is_shared else replace(self, l1=self.l1[lanes], l2=self.l2[lanes])
