"""The cost model behind `plan`: rough nanoseconds on one core, fitted to the benchmarks.

Only ratios of these matter, and a wrong one costs time but never accuracy.
"""

from typing import Any

import numpy as np

from regtune.data.matrices import Dense, Sparse
from regtune.kernels.simd import lane_groups
from regtune.solvers.problem import Problem

#: For each coefficient of a loss with kinks, as is usual once rows are damped.
_CURVED_ROWS = 3
#: Of the calls from Python that make up one pass.
_OVERHEAD = 20_000


def cholesky(order: Any) -> Any:
    return order**3 / 80


def hessian(problem: Problem, order: Any) -> Any:
    """To build and factor one lane's, for so many coefficients."""
    X = problem.X
    family = problem.loss.family
    n_rows = X.shape[0]
    if family.couples_rows:
        products = X.n_stored / (20 if isinstance(X, Dense) else 2)
        return order * (3 * n_rows + products) + cholesky(order) + 4 * order**2
    if isinstance(X, Dense):
        # Where the curvature is constant in pieces, only the rows that change sides are added.
        n_added = n_rows / (8 if family.is_piecewise and family.is_smooth else 1)
        # A whole Hessian weighs the rows anew for each pair of outputs.
        n_copies = 1 if problem.penalty.selects.any() else (problem.n_outputs + 1) / 2
        return n_added * order * (order / 40 + 2 * n_copies) + cholesky(order) + 4 * order**2
    pairs = (X.n_stored * problem.n_outputs) ** 2 / n_rows
    return pairs / 2 + cholesky(order) + 5 * problem.size**2


def elimination(problem: Problem) -> float:
    """Of one lane's step. A column that many curved rows share is left to LAPACK."""
    X = problem.X
    assert isinstance(X, Sparse)
    n_rows = X.shape[0]
    n_curved = min(_CURVED_ROWS * problem.size, n_rows)
    n_left = np.count_nonzero(np.bincount(X.features.indices) * n_curved / n_rows > 10)
    return float(n_curved * (X.n_stored / n_rows) ** 2 + cholesky(n_left) + 6 * n_left**2)


def newton_step(problem: Problem, order: Any) -> Any:
    """Of one lane, with a Hessian that is factored already."""
    return (problem.X.n_stored / 2 + 25 * problem.X.shape[0]) * problem.n_outputs + 2 * order**2


def eigenbasis(problem: Problem) -> float:
    """To build and decompose XᵀX."""
    n_rows, width = problem.X.shape
    products = (
        n_rows * width**2 / 40 if isinstance(problem.X, Dense) else problem.X.n_stored**2 / n_rows
    )
    return products + width**3 / 4


def change_of_basis(problem: Problem) -> float:
    """Of the vectors of all lanes, in single precision."""
    return problem.X.shape[1] ** 2 * (0.15 + 0.02 * problem.n_lanes * problem.n_outputs)


def pivots(problem: Problem, n_rows: int) -> float:
    """Of one lane's whole path on the dual."""
    return n_rows * (min(n_rows, problem.size) ** 2 / 4 + 30 * n_rows)


def first_order_pass(problem: Problem, order: int) -> float:
    """Of a quick method, over all the lanes."""
    X = problem.X
    n_lanes = problem.n_lanes
    n_stored = X.n_stored * problem.n_outputs
    if not problem.penalty.is_separable:
        reading = n_lanes * n_stored * (0.1 if isinstance(X, Dense) else 1)
    elif not problem.penalty.is_smooth:
        reading = len(lane_groups(n_lanes)) * 8 * n_stored * order / problem.size
        reading *= 2 if problem.n_outputs > 1 else 1
    elif isinstance(X, Dense):
        reading = 0.3 * X.n_stored + 0.04 * n_lanes * n_stored
    else:
        reading = 2 * X.n_stored * len(lane_groups(n_lanes * problem.n_outputs))
    vectors = X.shape[0] * problem.n_outputs + problem.size
    return reading + 2 * n_lanes * vectors + _OVERHEAD
