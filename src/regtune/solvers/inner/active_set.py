"""Quadratics with stored Hessians under a separable penalty, by `kernels.active_set`.

Each lane keeps a Cholesky factor from one call to the next, so a path costs little more than one
fit. Chosen wherever the coefficients in play are few enough to factor.
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from regtune.common import routes
from regtune.common.arrays import Floats, Indices, Mask
from regtune.kernels import active_set, cholesky, simd
from regtune.penalties.elastic_net import ElasticNetPenalty
from regtune.penalties.penalty import Penalty

#: A large factor is kept until its ridge is this many times too strong.
_STALE_RIDGE = 1.5
#: Rows of the identity that are worth factoring, to spare LAPACK a copy.
_MOST_PADDING = 16


class ActiveSetSolver:
    """A `StoredSolver`. A lane's Hessian covers its *variables*: at first, as many as fit.

    Here even the penalty's bounds may have a row for each lane.
    """

    def __init__(self, hessians: Floats, penalty: Penalty) -> None:
        assert isinstance(penalty, ElasticNetPenalty)
        self.penalty = penalty
        n_lanes, capacity, _ = hessians.shape
        shape = n_lanes, penalty.size
        self.models = active_set.Factorizations(
            hessian=hessians,
            variables=np.tile(np.arange(penalty.size), (n_lanes, 1)),
            n_variables=np.full(n_lanes, capacity),
            damping=np.zeros(shape),
            factor=_padded(hessians.shape),
            active=np.zeros(shape, dtype=np.int64),
            n_active=np.zeros(n_lanes, dtype=np.int64),
            ridge=np.zeros(shape),
        )
        self.damping = self.models.damping
        self.scratch = active_set.Scratch(*_padded((len(active_set.Scratch._fields), shape[1] + 1)))
        #: The strength at which each lane's factor was begun.
        self.factored_at = np.zeros(n_lanes)
        self.max_fall = np.inf
        if penalty.has_ridge:
            self.max_fall = 1.0 if routes.ROWWISE_FACTOR.admits(3 * capacity) else _STALE_RIDGE

    @property
    def hessians(self) -> Floats:
        return self.models.hessian

    def forget(self, lanes: Any) -> None:
        self.models.n_active[lanes] = 0

    def reserve(self, count: int) -> None:
        """Make room for this many variables in a lane."""
        n_lanes, held, _ = self.hessians.shape
        if held < count:
            capacity = min(count * 3 // 2, self.penalty.size)
            hessians = np.zeros((n_lanes, capacity, capacity))
            factors = _padded(hessians.shape)
            hessians[:, :held, :held] = self.hessians
            factors[:, :held, :held] = self.models.factor[:, :held, :held]
            self.models = self.models._replace(hessian=hessians, factor=factors)

    def minimize(
        self,
        strengths: Floats,
        coef: Floats,
        gradient: Floats,
        tolerance: Floats,
        lanes: Indices,
        halt: Mask,
    ) -> Floats:
        n_active = self.models.n_active
        if self.penalty.has_ridge:
            last = strengths[:, -1]
            self.forget((self.factored_at < last) | (self.factored_at > self.max_fall * last))
            np.copyto(self.factored_at, strengths[:, 0], where=n_active == 0)
        if not routes.ROWWISE_FACTOR.admits(self.hessians.shape[1]):
            is_free = self.penalty.is_between_kinks(coef)
            for lane in lanes[n_active[lanes] == 0]:
                self._factor(lane, strengths[lane, 0], is_free[lane])
        steps = np.zeros((*strengths.shape, coef.shape[1]))
        request = active_set.Request(lanes, strengths, coef, gradient, steps, tolerance)
        active_set.minimize(self.models, self.penalty.weights, request, self.scratch, halt)
        return steps

    def _factor(self, lane: int, strength: float, is_free: Mask) -> None:
        """By LAPACK. If rounding has left the matrix indefinite, the kernel copes in its place."""
        models = self.models
        variables = models.variables[lane, : models.n_variables[lane]]
        active = is_free[variables].nonzero()[0]
        if not (size := len(active)):
            return
        curvature = np.atleast_2d(self.penalty.ridge_curvature())
        ridge = strength * curvature[lane % len(curvature), variables[active]]
        models.ridge[lane, active] = ridge
        factor = models.factor[lane]
        is_in_place = size + _MOST_PADDING > len(factor)
        matrix = factor if is_in_place else np.empty((size, size))
        cholesky.gather(models.hessian[lane], active, ridge + self.damping[lane, active], matrix)
        if lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)[1]:
            return
        if not is_in_place:
            factor[:size, :size] = matrix
        np.fill_diagonal(factor[:size, :size], 1 / matrix.diagonal()[:size])
        models.active[lane, :size] = active
        models.n_active[lane] = size


def _padded(shape: tuple[int, ...]) -> Floats:
    """Uninitialized. Long rows are padded to whole cache lines."""
    size = shape[-1] + -shape[-1] % (8 if shape[-1] > 32 else 1)
    return simd.aligned((shape[0], *[size] * (len(shape) - 1)))
