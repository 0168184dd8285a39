"""A quadratic in each lane, with the factor by which `kernels.active_set` minimizes it."""

import numpy as np
from scipy.linalg import lapack

from regtune.common import routes
from regtune.common.arrays import Floats, Indices, Mask
from regtune.kernels import active_set, simd
from regtune.penalties.separable import Penalty

#: Of each column's square norm: a little above the rounding of a Hessian's entries.
DAMPING = 1e-12
#: A large factor is kept until its ridge is this many times too strong.
_STALE_RIDGE = 1.5


class Quadratics:
    """A lane's Hessian covers the coefficients in its *slots*: at first, as many as fit.

    Here even the penalty's bounds may have a row for each lane.
    """

    def __init__(self, hessians: Floats, penalty: Penalty) -> None:
        (n_lanes, capacity), size = hessians.shape[:2], penalty.lower.shape[-1]
        self.hessians, self.factors, self.penalty = hessians, _rows(hessians.shape), penalty
        self.terms = tuple(map(np.atleast_2d, penalty.arrays))
        self.layout = np.zeros((n_lanes, 3, size + 2), dtype=np.int64)
        self.diagonals = np.zeros((n_lanes, 2, size))
        self.slots, self.members = self.layout[:, 0], self.layout[:, 1]
        self.n_slots, self.n_members = self.layout[:, 2, 0], self.layout[:, 2, 1]
        self.damping = self.diagonals[:, 0]
        self.work = _rows((active_set.N_WORK, size + 1))
        self.factored_at, self.has_ridge = np.zeros(n_lanes), penalty.l2.any()
        is_large = not routes.ROWWISE_FACTOR.admits(3 * capacity)
        #: By what factor the strength may fall before a factor is renewed.
        self.reach = (_STALE_RIDGE if is_large else 1.0) if self.has_ridge else np.inf
        self.slots[:, :capacity], self.n_slots[:] = np.arange(capacity), capacity

    def reserve(self, count: int) -> None:
        """Make room for this many slots in a lane."""
        if (held := self.hessians.shape[1]) < count:
            capacity = min(count * 3 // 2, len(self.penalty.lower))
            hessians = np.zeros((len(self.hessians), capacity, capacity))
            factors, old = _rows(hessians.shape), np.s_[:, :held, :held]
            hessians[old], factors[old] = self.hessians, self.factors[old]
            self.hessians, self.factors = hessians, factors

    def minimize(
        self,
        strengths: Floats,
        coef: Floats,
        correlation: Floats,
        enough: Floats,
        lanes: Indices,
        halt: Mask,
    ) -> Floats:
        """The steps from each of the (lanes, points) strengths to the next, starting at `coef`.

        That and `correlation` end up as the quadratic predicts after the last. Whoever changes a
        lane's Hessian first sets its `n_members` to 0.
        """
        if self.has_ridge:
            last = strengths[:, -1]
            self.n_members[(self.factored_at < last) | (self.factored_at > self.reach * last)] = 0
            np.copyto(self.factored_at, strengths[:, 0], where=self.n_members == 0)
        if not routes.ROWWISE_FACTOR.admits(self.hessians.shape[1]):
            is_member = self.penalty.is_between_kinks(coef)
            for lane in lanes[self.n_members[lanes] == 0]:
                self._factor(lane, strengths[lane, 0], is_member[lane])
        steps = np.zeros((*strengths.shape, coef.shape[1]))
        model = self.hessians, self.factors, self.layout, self.diagonals, self.terms
        point = strengths, coef, correlation, steps, enough
        active_set.minimize(*model, *point, lanes, halt, self.work)
        return steps

    def _factor(self, lane: int, strength: float, is_member: Mask) -> None:
        """Rounding can leave the matrix indefinite. The kernel, which copes, then does the rest."""
        slots = self.slots[lane, : self.n_slots[lane]]
        members = is_member[slots].nonzero()[0]
        if not len(members):
            return
        l2 = self.penalty.arrays[1]
        ridge = self.diagonals[lane, 1, members] = strength * l2[lane % len(l2), slots[members]]
        size, factor, hessian = len(members), self.factors[lane], self.hessians[lane]
        # LAPACK works in place only on a whole array, which is then padded with the identity.
        is_in_place = size + 16 > len(factor)
        matrix = factor if is_in_place else np.empty((size, size))
        active_set.gather(hessian, members, ridge + self.damping[lane, members], matrix)
        if lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)[1]:
            return
        if not is_in_place:
            factor[:size, :size] = matrix
        np.fill_diagonal(factor[:size, :size], 1 / matrix.diagonal()[:size])
        self.members[lane, :size], self.n_members[lane] = members, size


def _rows(shape: tuple[int, ...]) -> Floats:
    """Uninitialized. Long rows are padded to whole cache lines."""
    size = shape[-1] + -shape[-1] % (8 if shape[-1] > 32 else 1)
    return simd.aligned((shape[0], *[size] * (len(shape) - 1)))
