"""Choosing among the iterative methods.

A quick method goes first where it usually works. Its gap tells whether it did, and a sturdier one
takes over from the first strength that it could not certify.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from regtune.arrays import Floats, Indices
from regtune.kernels.dense import Dense
from regtune.kernels.gap import certify
from regtune.kernels.losses.hinge import Hinge
from regtune.kernels.losses.squared import Squared
from regtune.kernels.sparse import Sparse
from regtune.solvers.coordinate_steps import CoordinateSteps
from regtune.solvers.dual_descent import dual_descent_path
from regtune.solvers.exact_steps import exact_stepper
from regtune.solvers.linear_program import linear_program_path
from regtune.solvers.lone_columns import merge_lone_columns
from regtune.solvers.matrix_free import MatrixFreeSteps
from regtune.solvers.newton import newton_path
from regtune.solvers.problem import Problem, State, Trace
from regtune.solvers.screening import Solver, screened_path

#: A square matrix of this order is cheap to hold and factor, whatever the data.
SMALL_ORDER = 300
#: The largest order of a square matrix that is formed where another method would do.
MAX_ORDER = 4000
#: The most steps at one strength that a quick method gets before a sturdier one takes over.
_HASTY_STEPS = 200


def iterate(problem: Problem, strengths: Floats, start: State) -> Iterator[tuple[Indices, Trace]]:
    """Solve one convex problem along a path, in stretches."""
    n_rows, width = problem.X.shape
    size = width * problem.n_classes
    if size > SMALL_ORDER and (merged := merge_lone_columns(problem)):
        stretches = iterate(merged.problem, strengths, merged.compress(start))
        yield from itertools.starmap(merged.expand, stretches)
    elif problem.penalty.l1.any() and size > SMALL_ORDER and (20 * width > n_rows or size > 1000):
        yield from screened_path(problem, strengths, start, first_that_converges)
    else:
        yield np.arange(width - 1), first_that_converges(problem, strengths, start, False)


def first_that_converges(
    problem: Problem, strengths: Floats, start: State, keep_duals: bool
) -> Trace:
    """Each method takes over from the first strength that the one before could not certify."""
    if trace := _restarted(problem, strengths, start):
        return trace
    *quick, sturdy = choose_methods(problem)
    control, parts = problem.control, list[Trace]()
    for method in quick:
        trace = method(_hasty(problem), strengths, start, keep_duals)
        count = int((trace.gaps <= control.tol).sum())
        if count == len(strengths):
            return Trace.joined([*parts, trace])
        parts.append(trace.head(count))
        start, strengths = trace.state(count, strengths, start), strengths[count:]
    return Trace.joined([*parts, sturdy(problem, strengths, start, keep_duals)])


def _restarted(problem: Problem, strengths: Floats, start: State) -> Trace | None:
    """The start itself, if it is an earlier fit that still has its certificate."""
    if (
        len(strengths) > 1
        or strengths[0] == 0
        or not (np.isnan(start.strength) and start.dual.any())
    ):
        return None
    dual = start.dual.copy()
    gap, _ = certify(problem.objective(), float(strengths[0]), start.coef, dual)
    trace = Trace(start.coef[None], dual[None], np.array([gap]), np.ones(1, dtype=np.int64))
    return trace if gap <= problem.control.tol else None


def _hasty(problem: Problem) -> Problem:
    """Give a quick method, at each strength, about the time that factoring would take."""
    size, control = problem.X.shape[1] * problem.n_classes, problem.control
    stored = problem.X.n_stored * problem.n_classes
    steps = 10 + size * (size**2 + stored * isinstance(problem.X, Dense)) // (1000 * stored)
    steps = min(steps if size <= MAX_ORDER else _HASTY_STEPS, _HASTY_STEPS, control.max_iter)
    return replace(problem, control=control._replace(max_iter=steps, gives_up=True))


def choose_methods(problem: Problem) -> list[Solver]:
    """From the quickest to the sturdiest."""
    exact, size = partial(newton_path, exact_stepper), problem.X.shape[1] * problem.n_classes
    if size <= SMALL_ORDER or (size <= MAX_ORDER and _suits_factoring(problem, size)):
        return [exact]
    return without_factoring(problem) + [exact] * (size <= MAX_ORDER)


def without_factoring(problem: Problem) -> list[Solver]:
    if not problem.penalty.is_smooth:
        is_linear = isinstance(problem.loss, Hinge) and problem.penalty.is_pure_l1
        return [linear_program_path if is_linear else partial(newton_path, CoordinateSteps)]
    if isinstance(problem.X, Sparse) and hasattr(problem.loss, "best_dual"):
        return [dual_descent_path, partial(newton_path, MatrixFreeSteps)]
    return [partial(newton_path, MatrixFreeSteps)]


def _suits_factoring(problem: Problem, size: int) -> bool:
    n_rows, is_pure_l1 = problem.X.shape[0], problem.penalty.is_pure_l1
    if isinstance(problem.X, Sparse):
        if is_pure_l1 and isinstance(problem.loss, Hinge):
            return size <= 2 * SMALL_ORDER
        return size**3 <= 100 * problem.X.n_stored * problem.n_classes
    if isinstance(problem.loss, Hinge):  # Its Hessians are too ill-conditioned to iterate on.
        return is_pure_l1 or size <= 4 * n_rows
    if is_pure_l1:  # No more columns are active than there are rows, and a lasso's factor lasts.
        order = min(size, 2 * n_rows * problem.n_classes)
        return order <= 4 * SMALL_ORDER or isinstance(problem.loss, Squared)
    return size <= 4 * SMALL_ORDER and n_rows >= 2 * size
