"""The elastic net within bounds, with a weight of each kind for every coefficient.

Penalty factors, standardization and a free intercept are all expressed in these weights, so X is
never rescaled and the solvers know nothing of them.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask, as_argument
from regtune.kernels.compiler import kernel


@dataclass(frozen=True, eq=False)
class Penalty:
    """Σⱼ l1ⱼ |βⱼ| + l2ⱼ βⱼ² / 2, for lower ≤ β ≤ upper.

    `l1` and `l2` may have a row for each lane, with zeros in the same places. Methods take arrays
    with a row for each lane.
    """

    #: Whether each coefficient can be minimized over by itself.
    is_separable: ClassVar[bool] = True

    l1: Floats
    l2: Floats
    lower: Floats
    upper: Floats

    @cached_property
    def arrays(self) -> tuple[Floats, Floats, Floats, Floats]:
        """`l1` and `l2` with a row for each lane or one for all, and the bounds."""
        l1, l2 = (as_argument(np.atleast_2d(part)) for part in (self.l1, self.l2))
        return l1, l2, as_argument(self.lower), as_argument(self.upper)

    @cached_property
    def selects(self) -> Mask:
        """The coefficients that a strong penalty holds at exactly 0."""
        return self.arrays[0][0] > 0

    @cached_property
    def unpenalized(self) -> Mask:
        return ~self.selects & (self.arrays[1][0] == 0)

    @cached_property
    def is_bounded(self) -> Mask:
        return (self.lower > -np.inf) | (self.upper < np.inf)

    @cached_property
    def is_smooth(self) -> bool:
        return not (self.selects.any() or self.is_bounded.any())

    @cached_property
    def is_pure_l1(self) -> bool:
        return bool(self.selects.any() and not self.l2.any())

    @cached_property
    def _lacks_a_ridge(self) -> bool:
        return bool((self.selects & (self.arrays[1][0] == 0)).any())

    def take(self, coefficients: Indices) -> Self:
        parts = ("l1", "l2", "lower", "upper")
        return replace(self, **{name: getattr(self, name).take(coefficients, -1) for name in parts})

    def for_outputs(self, count: int) -> Self:
        """The same penalty on each of several outputs."""
        return self if count == 1 else self.take(np.tile(np.arange(len(self.lower)), count))

    def lanes(self, lanes: Any) -> Self:
        is_shared = len(self.arrays[0]) == 1
        return self if is_shared else replace(self, l1=self.l1[lanes], l2=self.l2[lanes])

    def lifted(self) -> "Penalty":
        """Only the bounds."""
        return Penalty(np.zeros(len(self.lower)), np.zeros(len(self.lower)), self.lower, self.upper)

    def completed(self, chosen: Mask) -> Mask:
        """The chosen features, and those that must be fitted with them."""
        return chosen

    def pull(self, correlation: Floats) -> Floats:
        """How hard each coefficient is drawn from 0. It stays there while that is at most λ l1."""
        if not self.is_bounded.any():
            return np.abs(correlation)
        return np.maximum(correlation * (self.upper > 0), -correlation * (self.lower < 0))

    def demand(self, correlation: Floats) -> Floats:
        """The least strength that keeps each coefficient at 0, or 0 if it `selects` none."""
        pull = self.pull(correlation)
        pull *= self._inverse_l1
        return pull

    @cached_property
    def _inverse_l1(self) -> Floats:
        return np.divide(1.0, self.l1, out=np.zeros(self.l1.shape), where=self.selects)

    def is_between_kinks(self, coef: Floats) -> Mask:
        return (self.lower < coef) & (coef < self.upper) & ((coef != 0) | ~self.selects)

    def is_held(self, correlation: Floats, coef: Floats) -> Mask:
        """Whether a coefficient presses on its bound."""
        return np.abs(coef) >= _AT_BOUND * np.where(correlation > 0, self.upper, -self.lower)

    def confine(self, coef: Floats) -> None:
        if self.is_bounded.any():
            np.clip(coef, self.lower, self.upper, out=coef)

    def stop_at_kinks(self, coef: Floats, step: Floats) -> None:
        """Shorten the step so that no coefficient crosses or leaves a kink."""
        if not self.is_smooth:
            _stop_at_kinks(self.arrays[0][0], *self.arrays[2:], coef, step)

    def along(self, coef: Floats, step: Floats) -> Floats:
        """Ω(coef), and the slope and curvature of a bound on Ω(coef + t · step), for 0 ≤ t ≤ 1.

        The L1 part is replaced by its chord, which is exact at both ends and has no kinks.
        """
        out = np.empty((3, len(coef)))
        _along(self.arrays[0], self.arrays[1], coef, step, out)
        return out

    def value(self, coef: Floats) -> Floats:
        return self.along(coef, coef)[0]

    def conjugate(
        self, correlation: Floats, coef: Floats, strength: Floats, scale: Floats
    ) -> Floats:
        """(λ Ω)* at scale · correlation, after shrinking `scale` in place until that is finite.

        Bounds that `coef` does not press on are ignored, which only lowers the optimum. Unpenalized
        columns are skipped unless they are held: the caller must make their correlations vanish.
        """
        out = np.empty(len(coef))
        _conjugate(*self.arrays, self._lacks_a_ridge, correlation, coef, strength, scale, out)
        return out


_AT_BOUND = 1 - 1e-12


@kernel
def _stop_at_kinks(l1: Floats, lower: Floats, upper: Floats, coef: Floats, step: Floats) -> None:
    for lane in range(len(coef)):
        for j in range(len(l1)):
            x, move, least, most = coef[lane, j], step[lane, j], lower[j], upper[j]
            move = -x if (l1[j] > 0.0) & (x * (x + move) <= 0.0) else move
            move = least - x if move < least - x else (most - x if move > most - x else move)
            step[lane, j] = move if (least < x) & (x < most) else 0.0


@kernel
def _along(l1: Floats, l2: Floats, coef: Floats, step: Floats, out: Floats) -> None:
    for lane in range(len(coef)):
        own, value, slope, bend = lane * len(l1) // len(coef), 0.0, 0.0, 0.0
        for j in range(coef.shape[1]):
            x, move = coef[lane, j], step[lane, j]
            onward = move if x > 0.0 else -move
            growth = onward if x * (x + move) > 0.0 else abs(x + move) - abs(x)
            value += l1[own, j] * abs(x) + 0.5 * l2[own, j] * x * x
            slope += l1[own, j] * growth + l2[own, j] * x * move
            bend += l2[own, j] * move * move
        out[0, lane], out[1, lane], out[2, lane] = value, slope, bend


@kernel
def _conjugate(
    l1: Floats,
    l2: Floats,
    lower: Floats,
    upper: Floats,
    may_shrink: bool,
    correlation: Floats,
    coef: Floats,
    strength: Floats,
    scale: Floats,
    out: Floats,
) -> None:
    for lane in range(len(coef)):
        own, weight, s, total = lane * len(l1) // len(coef), strength[lane], scale[lane], 0.0
        for j in range(coef.shape[1] if may_shrink else 0):
            pull, bound = correlation[lane, j], weight * l1[own, j]
            if (s * abs(pull) > bound) & (l2[own, j] == 0.0) & (bound > 0.0):
                limit = upper[j] if pull > 0.0 else -lower[j]
                s = bound / abs(pull) if abs(coef[lane, j]) < _AT_BOUND * limit else s
        for j in range(coef.shape[1]):
            pull, ridge, least, most = correlation[lane, j], weight * l2[own, j], lower[j], upper[j]
            excess, limit = s * abs(pull) - weight * l1[own, j], most if pull > 0.0 else -least
            best = limit if abs(coef[lane, j]) >= _AT_BOUND * limit else 0.0
            best = (excess / ridge if excess < ridge * limit else limit) if ridge > 0.0 else best
            total += best * (excess - 0.5 * ridge * best) if excess > 0.0 else 0.0
        scale[lane], out[lane] = s, total
