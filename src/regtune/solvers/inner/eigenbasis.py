"""A basis in which XᵀX and the ridge are both diagonal, as a preconditioner for any smooth loss.

If every row had the curvature c, the Hessian c XᵀX + λ diag(l2) would be diagonal there at every
strength, for every output, and nearly so in every fold. One decomposition serves them all.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from regtune.common.arrays import Floats, Mask, quotient
from regtune.data.matrices import Matrix
from regtune.families.hessian import Hessian
from regtune.solvers.inner.interface import ITERATIVE_DAMPING, LEAST_CURVATURE
from regtune.solvers.problem import Problem

#: A basis serves a problem whose ridge is within this factor of its own, in the geometric mean.
_SIMILAR = 1.5


@dataclass(frozen=True)
class Eigenbasis:
    """V, with Vᵀ XᵀX V = diag(`gram`) for a unit of weight, and Vᵀ diag(l2) V = diag(`ridge`)."""

    vectors: Floats  # In single precision.
    gram: Floats
    ridge: Floats
    #: The components that the ridge does not touch.
    is_free: Mask
    mean: Floats
    #: Of l2, to recognize the problem by.
    logarithms: Floats


class InitialHessian:
    """Where each lane's L-BFGS starts: a diagonal Hessian, in coordinates of its own.

    They are those of the eigenbasis, but each output's intercept is taken at the mean of the rows
    weighted by their curvature. That of a class lies among its own rows, far from the plain mean.
    """

    def __init__(self, problem: Problem, rough: Matrix) -> None:
        self.basis = _eigenbasis(problem)
        self.rough = rough
        width = problem.X.shape[1]
        self.has_intercept = problem.penalty.unpenalized[width - 1]
        #: Of each weighted mean from the plain one.
        self.shifts = np.zeros((problem.n_lanes, problem.n_outputs, width))
        self.diagonal = np.ones((problem.n_lanes, problem.size), np.float32)
        self._gap_weights = np.ones(self.diagonal.shape, np.float32)

    def renew(self, lanes: Mask, strength: Floats, hessian: Hessian) -> None:
        basis = self.basis
        curvatures = hessian.diagonal().reshape(*self.shifts.shape[:2], -1)[lanes]
        totals = curvatures.sum(axis=2, keepdims=True)
        if self.has_intercept:
            sums = self.rough.correlate(curvatures.astype(self.rough.dtype))
            shifts = sums.reshape(*totals.shape[:2], -1) - totals * basis.mean
            self.shifts[lanes, :, :-1] = quotient(shifts, totals)[..., :-1]

        least = LEAST_CURVATURE * hessian.total_weight[lanes, None, None]
        loss = np.maximum(totals, least) * basis.gram
        ridge = strength[lanes, None, None] * basis.ridge
        self.diagonal[lanes] = (loss + ridge).reshape(len(loss), -1)
        bounds = np.where(basis.is_free, loss, ridge).reshape(len(loss), -1)
        self._gap_weights[lanes] = quotient(np.full(bounds.shape, 0.5), bounds)

    def gap(self, components: Floats) -> Floats:
        """Roughly, from the gradient: at θ = −∇L it is ‖g‖² / 2λ, in the ridge's norm."""
        return np.vecdot(components * self._gap_weights, components)

    def components(self, gradient: Floats) -> Floats:
        """A gradient in these coordinates, in single precision."""
        by_output = gradient.reshape(self.shifts.shape)
        centred = (by_output - by_output[..., -1:] * self.shifts).astype(np.float32)
        return (centred.reshape(-1, centred.shape[2]) @ self.basis.vectors).reshape(gradient.shape)

    def combine(self, components: Floats) -> Floats:
        """A step in these coordinates, as a step of the coefficients."""
        flat = components.reshape(-1, self.shifts.shape[2]) @ self.basis.vectors.T
        by_output = flat.reshape(self.shifts.shape).astype(np.float64)
        by_output[..., -1] -= np.vecdot(by_output, self.shifts)
        return by_output.reshape(components.shape)


def known_eigenbasis(problem: Problem) -> Eigenbasis | None:
    """That of an earlier fit to the same columns, if it suits."""
    basis = problem.memo.get(Eigenbasis)
    if basis is None:
        return None
    distance = np.abs(basis.logarithms - _logarithms(problem)).mean()
    return basis if distance <= np.log(_SIMILAR) else None


def _eigenbasis(problem: Problem) -> Eigenbasis:
    """Raises LinAlgError if XᵀX overflows."""
    if basis := known_eigenbasis(problem):
        return basis
    width = problem.X.shape[1]
    weight = problem.weight.sum(axis=0) / problem.weight.sum()
    rows = weight.nonzero()[0]
    gram = problem.X.add_gram(rows, weight[rows], np.zeros((width, width)))
    mean = gram[-1].copy()
    squares = np.where(gram.diagonal() > 0, gram.diagonal(), 1.0)
    l2 = _mean_ridge(problem)

    # Against XᵀX plus a typical ridge, whose Cholesky factor is accurate in any units. An intercept
    # is thereby centred away, and so is any other unpenalized column.
    typical = np.median(squares[l2 > 0] / l2[l2 > 0])
    gram[np.diag_indices(width)] += typical * l2 + ITERATIVE_DAMPING * squares
    ridge, vectors = linalg.eigh(np.diag(l2), gram, check_finite=False)
    problem.memo[Eigenbasis] = basis = Eigenbasis(
        vectors=vectors.astype(np.float32),
        gram=np.maximum(1 - typical * ridge, ITERATIVE_DAMPING),
        ridge=np.maximum(ridge, 0.0),
        is_free=np.arange(width) < np.count_nonzero(l2 == 0),
        mean=mean,
        logarithms=_logarithms(problem),
    )
    return basis


def _mean_ridge(problem: Problem) -> Floats:
    return np.atleast_2d(problem.penalty.ridge_curvature())[:, : problem.X.shape[1]].mean(axis=0)


def _logarithms(problem: Problem) -> Floats:
    return np.log(_mean_ridge(problem).clip(1e-300))
