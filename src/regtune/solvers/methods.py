"""Choosing among the iterative methods, by the properties of the problem.

A quick method goes first where it usually works. It gets about the time that a sturdier one would
need at each strength, and that one takes over from the first strength where this was not enough.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from regtune.common import routes
from regtune.common.arrays import Floats, Indices
from regtune.data.matrices import Dense
from regtune.kernels.simd import lane_groups
from regtune.solvers.coordinate_steps import CoordinateSteps
from regtune.solvers.coupled_steps import CoupledSteps
from regtune.solvers.dual_descent import dual_descent_path
from regtune.solvers.dual_pivots import dual_pivots_path, pivots_cost
from regtune.solvers.exact_steps import exact_path, expected_order, renewal_cost
from regtune.solvers.group_steps import CoupledGroupSteps, GroupSteps
from regtune.solvers.linear_program import linear_program_path
from regtune.solvers.lone_columns import merge_lone_columns
from regtune.solvers.matrix_free import MatrixFreeSteps
from regtune.solvers.newton import newton_path
from regtune.solvers.problem import Method, Problem, Trace
from regtune.solvers.row_space import rotate_to_rows
from regtune.solvers.screening import screened_path

#: Passes over X at one strength: the least and the most that a quick method gets.
_BUDGETS = 200, 4000
#: Strengths. A shorter stretch would spend more on its cold start than on the rest.
_LEAST_STRETCH = 10


def iterate(
    problem: Problem, strengths: Floats, coef: Floats, dual: Floats
) -> Iterator[tuple[Indices, Trace]]:
    """Follow the lanes' paths from a first guess. Yields stretches, each with its features."""
    is_large = not routes.UNSCREENED.admits(problem.size)
    if smaller := rotate_to_rows(problem) or (is_large and merge_lone_columns(problem)):
        stretches = _follow(smaller.problem, strengths, smaller.compress(coef), dual)
        return itertools.starmap(smaller.expand, stretches)
    return _follow(problem, strengths, coef, dual)


def _follow(
    problem: Problem, strengths: Floats, coef: Floats, dual: Floats
) -> Iterator[tuple[Indices, Trace]]:
    n_rows, width = problem.X.shape
    # A tall X is read as a whole for less than it takes to copy its working sets.
    is_tall = not routes.PARTIAL_HESSIAN.admits(n_rows / width)
    if problem.penalty.selects.any() and not routes.UNSCREENED.admits(
        problem.size / (1 + 2 * is_tall)
    ):
        yield from screened_path(problem, strengths, coef, dual, _first_that_converges)
    else:
        yield np.arange(width - 1), _side_by_side(problem, strengths, coef, dual)


def _side_by_side(problem: Problem, strengths: Floats, coef: Floats, dual: Floats) -> Trace:
    """Where calls cost more than arithmetic, stretches of the grid become lanes of their own."""
    length = strengths.shape[1]
    entries = problem.n_lanes * (dual.shape[1] + problem.size**2 // 4)
    count = routes.OVERHEAD_ENTRIES.count(entries, max(length // _LEAST_STRETCH, 1))
    if count == 1:
        _first_that_converges(problem, trace := Trace.starting(strengths, coef, dual))
        return trace
    lanes = np.arange(problem.n_lanes).repeat(count)
    padded = strengths.take(np.arange(length + -length % count), axis=1, mode="clip")
    trace = Trace.starting(padded.reshape(len(lanes), -1), coef[lanes], dual[lanes])
    _first_that_converges(problem.lanes(lanes), trace)
    joined = {
        name: array.reshape(*padded.shape, *array.shape[2:])[:, :length]
        for name in ("strengths", "coefs", "gaps", "n_iter")
        for array in [getattr(trace, name)]
    }
    return replace(trace.lanes(slice(count - 1, None, count)), **joined)


def _first_that_converges(problem: Problem, trace: Trace) -> None:
    *quick, (sturdy, _) = choose_methods(problem, trace)
    for method, budget in quick:
        method(replace(problem, control=problem.control._replace(budget=budget)), trace)
        if (trace.position == trace.length).all():
            return
    sturdy(problem, trace)


def choose_methods(problem: Problem, trace: Trace) -> list[tuple[Method, float]]:
    """From the quickest to the sturdiest, each with its budget."""
    family, penalty, is_dense = problem.family, problem.penalty, isinstance(problem.X, Dense)
    (n_rows, width), order = problem.X.shape, expected_order(problem, trace)
    can_factor = routes.LARGE_FACTOR.admits(order if is_dense else problem.size)
    exact: list[tuple[Method, float]] = [(exact_path, np.inf)] * can_factor

    if not family.is_smooth and penalty.is_pure_l1 and penalty.is_separable:
        pivots = can_factor and (is_dense or routes.PIVOTED_COLUMNS.admits(problem.size))
        return exact if pivots else [(linear_program_path, 1), *exact]

    by_columns = CoupledSteps if family.couples_rows else CoordinateSteps
    by_groups = CoupledGroupSteps if family.couples_rows else GroupSteps
    stepper = by_columns if penalty.is_separable else by_groups
    quick: list[tuple[Method, float]] = []
    if penalty.is_smooth and family.is_piecewise and penalty.l2.any():
        if not family.is_smooth and (by_pivots := _by_pivots(problem, trace)):
            return by_pivots + (exact or [(partial(newton_path, MatrixFreeSteps), np.inf)])
        if family.is_smooth:
            goes_by_rows = not is_dense and routes.DUAL_ROWS.admits(n_rows / width)
        else:
            goes_by_rows = not is_dense or routes.DENSE_DUAL.admits(n_rows / width)
        quick += [(dual_descent_path, _BUDGETS[1])] * goes_by_rows
    if family.is_smooth or not (quick and can_factor):
        newton = partial(newton_path, MatrixFreeSteps if penalty.is_smooth else stepper)
        quick.append((newton, _BUDGETS[1]))
    if not can_factor:
        return quick
    # Both for one strength: the Hessians that exact steps renew, and a quick method's passes.
    renewals, usual = 0.5, 20
    if family.is_piecewise:
        renewals, usual = (2, 60) if family.is_smooth else (10, 500)
    elif family.is_quadratic and penalty.is_pure_l1:
        renewals = 0.1
    factoring = renewals * renewal_cost(problem, order) + 2 * order**2
    passes = problem.n_lanes * factoring / _pass_cost(problem, order)
    if routes.FACTORING_COST.admits(passes / usual):
        return exact
    return [(method, np.clip(2 * passes, _BUDGETS[0], most)) for method, most in quick] + exact


def _by_pivots(problem: Problem, trace: Trace) -> list[tuple[Method, float]]:
    """Nothing, if Newton's method is sooner. On a sparse X, dual descent may be sooner still."""
    cost, n_steps = pivots_cost(problem), 30 + 12 * trace.length
    by_newton = n_steps * (renewal_cost(problem, problem.size) + 20 * problem.X.shape[0])
    if cost == np.inf or not routes.PIVOTING_COST.admits(cost / by_newton):
        return []
    passes = problem.n_lanes * cost / trace.length / _pass_cost(problem, problem.size)
    if isinstance(problem.X, Dense) or routes.FACTORING_COST.admits(passes / _BUDGETS[0]):
        return [(dual_pivots_path, np.inf)]
    return [(dual_descent_path, min(2 * passes, _BUDGETS[1])), (dual_pivots_path, np.inf)]


def _pass_cost(problem: Problem, order: int) -> float:
    """Nanoseconds for one pass of a quick method over all the lanes, roughly."""
    X, count, penalty = problem.X, problem.n_lanes, problem.penalty
    stored, vectors = X.n_stored * problem.n_outputs, X.shape[0] * problem.n_outputs + problem.size
    if not penalty.is_separable:
        each = count * stored * (0.1 if isinstance(X, Dense) else 1)
    elif not penalty.is_smooth:
        each = len(lane_groups(count)) * 8 * stored * order / problem.size
        each *= 1 + (problem.n_outputs > 1)
    elif isinstance(X, Dense):
        each = 0.3 * X.n_stored + 0.04 * count * stored
    else:
        each = 2 * X.n_stored * len(lane_groups(count * problem.n_outputs))
    return each + 2 * count * vectors + 20_000
