"""Following the lanes' paths by iteration: presolve, screen, solve.

A quick method goes first where it usually works. It gets about the time that a sturdier one would
need at each strength, and that one takes over from the first strength where this was not enough.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.solvers import plan
from regtune.solvers.problem import Problem
from regtune.solvers.screening import screened_path
from regtune.solvers.trace import Trace


def follow_paths(
    problem: Problem, strengths: Floats, coef: Floats, dual: Floats
) -> Iterator[tuple[Indices, Trace]]:
    """From a first guess. Yields consecutive parts of the paths, each with its features."""
    if reduction := plan.presolve(problem):
        parts = _screen(reduction.problem, strengths, reduction.compress(coef), dual)
        return itertools.starmap(reduction.expand, parts)
    return _screen(problem, strengths, coef, dual)


def _screen(
    problem: Problem, strengths: Floats, coef: Floats, dual: Floats
) -> Iterator[tuple[Indices, Trace]]:
    if plan.uses_working_sets(problem):
        yield from screened_path(problem, strengths, coef, dual, _solve)
    else:
        yield np.arange(problem.X.shape[1] - 1), _solve_in_parts(problem, strengths, coef, dual)


def _solve_in_parts(problem: Problem, strengths: Floats, coef: Floats, dual: Floats) -> Trace:
    """Where calls cost more than arithmetic, parts of the grid become lanes of their own."""
    length = strengths.shape[1]
    count = plan.count_grid_parts(problem, length)
    if count == 1:
        trace = Trace.starting(strengths, coef, dual)
        _solve(problem, trace)
        return trace
    lanes = np.arange(problem.n_lanes).repeat(count)
    padded = strengths.take(np.arange(length + -length % count), axis=1, mode="clip")
    trace = Trace.starting(padded.reshape(len(lanes), -1), coef[lanes], dual[lanes])
    _solve(problem.lanes(lanes), trace)

    def joined(array: np.ndarray) -> np.ndarray:
        return array.reshape(*padded.shape, *array.shape[2:])[:, :length]

    return replace(
        trace.lanes(slice(count - 1, None, count)),
        strengths=strengths,
        coefs=joined(trace.coefs),
        gaps=joined(trace.gaps),
        n_iter=joined(trace.n_iter),
    )


def _solve(problem: Problem, trace: Trace) -> None:
    for method in plan.choose_methods(problem, trace).methods:
        limited = problem
        if method.budget < np.inf:
            limited = replace(problem, control=problem.control._replace(budget=method.budget))
        size = method.max_lanes or problem.n_lanes
        for lanes in (slice(start, start + size) for start in range(0, problem.n_lanes, size)):
            if trace.is_unfinished[lanes].any():
                method.run(limited.lanes(lanes), trace.lanes(lanes))
