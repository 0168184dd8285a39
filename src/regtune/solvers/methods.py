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
from regtune.kernels.losses.hinge import Hinge
from regtune.kernels.sparse import Sparse
from regtune.solvers.coordinate_steps import CoordinateSteps
from regtune.solvers.dual_descent import dual_descent_path
from regtune.solvers.exact_steps import exact_stepper
from regtune.solvers.lone_columns import merge_lone_columns
from regtune.solvers.matrix_free import MatrixFreeSteps
from regtune.solvers.newton import newton_path
from regtune.solvers.problem import Problem, State, Trace
from regtune.solvers.screening import Solver, screened_path

#: A square matrix of this order is cheap to hold and factor, whatever the data.
SMALL_ORDER = 300
#: The largest order of a square matrix that is formed where another method would do.
MAX_ORDER = 4000
#: Steps at one strength that a quick method gets before a sturdier one takes over.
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
    *quick, sturdy = choose_methods(problem)
    control, parts = problem.control, list[Trace]()
    hasty = control._replace(max_iter=min(control.max_iter, _HASTY_STEPS), gives_up=True)
    for method in quick:
        trace = method(replace(problem, control=hasty), strengths, start, keep_duals)
        count = int((trace.gaps <= control.tol).sum())
        if count == len(strengths):
            return Trace.joined([*parts, trace])
        parts.append(trace.head(count))
        start, strengths = trace.state(count, strengths, start), strengths[count:]
    return Trace.joined([*parts, sturdy(problem, strengths, start, keep_duals)])


def choose_methods(problem: Problem) -> list[Solver]:
    """From the quickest to the sturdiest."""
    exact = partial(newton_path, exact_stepper)
    if _suits_factoring(problem):
        return [exact]
    can_factor = problem.X.shape[1] * problem.n_classes <= MAX_ORDER
    return without_factoring(problem) + [exact] * can_factor


def without_factoring(problem: Problem) -> list[Solver]:
    is_smooth = problem.penalty.is_smooth
    stepper = MatrixFreeSteps if is_smooth or problem.n_classes > 1 else CoordinateSteps
    if is_smooth and isinstance(problem.X, Sparse) and hasattr(problem.loss, "best_dual"):
        return [dual_descent_path, partial(newton_path, stepper)]
    return [partial(newton_path, stepper)]


def _suits_factoring(problem: Problem) -> bool:
    n_rows, width = problem.X.shape
    size, penalty = width * problem.n_classes, problem.penalty
    if size <= SMALL_ORDER or size > MAX_ORDER:
        return size <= SMALL_ORDER
    if penalty.l1.any() and not penalty.l2.any():  # No more columns are active than there are rows.
        if isinstance(problem.loss, Hinge):
            return True
        if n_rows * problem.n_classes <= 2 * SMALL_ORDER:
            return isinstance(problem.X, Dense)
    if isinstance(problem.X, Sparse):
        return size**3 <= 100 * problem.X.n_stored * problem.n_classes
    return size <= 2 * SMALL_ORDER and n_rows >= 4 * size
