"""Working sets for L1 problems with many columns, of which few are active.

A stretch of the path is solved on the columns most likely to matter. One matrix product then
checks all its dual points against every column, which costs little more than checking one. Where
no other column exceeds its bound, the dual point is feasible for the whole problem, and the gap
of the small problem is the true gap. The path resumes from the first point that fails.
"""

from collections.abc import Callable, Iterator

import numpy as np

from regtune.arrays import Floats, Indices
from regtune.solvers.control import stop_if_halted
from regtune.solvers.problem import Problem, State, Trace

Solver = Callable[[Problem, Floats, State, bool], Trace]

_STRETCH = 10
_SPARE_COLUMNS = 100


def screened_path(
    problem: Problem, strengths: Floats, start: State, solve: Solver
) -> Iterator[tuple[Indices, Trace]]:
    """Yield consecutive stretches, each with the features that its coefficients belong to."""
    coef, dual = start.coef.reshape(problem.n_classes, -1).copy(), start.dual
    demand = _demand(problem, (dual if dual.any() else _residual(problem, coef))[None])[0]
    required = np.zeros(len(demand), dtype=bool)
    done = spent = 0
    while done < len(strengths):
        stop_if_halted(problem.control.halt)
        stretch = strengths[done : done + _STRETCH]
        features = _working_set(problem, coef, demand, required)
        columns = np.append(features, -1)
        trace = solve(problem.take(features), stretch, State(coef[:, columns].ravel(), dual), True)

        demands = _demand(problem, trace.duals)
        demands[:, features] = 0.0
        valid = demands.max(axis=1) <= stretch
        count = len(stretch) if valid.all() else int(valid.argmin())
        trace.n_iter[0] += spent
        spent = 0 if count else trace.n_iter[0]
        if count:
            yield features, Trace(*(field[:count] for field in trace))
            required[:] = False
        else:
            required[features] = True  # The set only grows while one point fails, so it ends.
        done += count

        resume = min(count, len(stretch) - 1)
        coef[:] = 0.0
        coef[:, columns] = trace.coefs[resume].reshape(problem.n_classes, -1)
        dual = trace.duals[resume]
        demand = _demand(problem, dual[None])[0]


def _residual(problem: Problem, coef: Floats) -> Floats:
    f, residual, curvature = np.empty((3, problem.loss.y.size))
    problem.objective().X.multiply(coef.ravel(), f)
    problem.loss.derive(f, residual, curvature)
    return residual


def _demand(problem: Problem, duals: Floats) -> Floats:
    """For each dual point and feature, the least strength that keeps the feature at 0."""
    correlation = problem.X.correlate_many(duals.reshape(len(duals) * problem.n_classes, -1))
    pull = problem.penalty.pull(correlation).reshape(len(duals), problem.n_classes, -1).max(axis=1)
    l1 = problem.penalty.l1
    return (pull / np.where(l1 > 0, l1, np.inf))[:, :-1]


def _working_set(problem: Problem, coef: Floats, demand: Floats, required: Floats) -> Indices:
    support = coef[:, :-1].any(axis=0) | (problem.penalty.l1[:-1] == 0)
    spare = _SPARE_COLUMNS + 2 * int(support.sum())
    chosen = support | required
    priority = np.where(chosen, -np.inf, demand)
    if spare >= len(priority):
        return np.arange(len(priority))
    chosen[np.argpartition(priority, -spare)[-spare:]] = True
    return np.flatnonzero(chosen)
