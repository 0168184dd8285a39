"""Working sets for L1 problems with many columns, of which few are active.

A stretch of the path is solved on the columns most likely to matter. One matrix product then
checks all its dual points against every column, which costs little more than checking one. Where
no other column exceeds its bound, the dual point is feasible for the whole problem, and the gap
of the small problem is the true gap. The path resumes from the first point that fails.
"""

from collections.abc import Callable, Iterator

import numpy as np

from regtune.arrays import Floats, Indices, Mask
from regtune.kernels.compiler import kernel
from regtune.kernels.dense import Dense
from regtune.kernels.penalty import Penalty
from regtune.solvers.control import stop_if_halted
from regtune.solvers.problem import Problem, State, Trace

Solver = Callable[[Problem, Floats, State, bool], Trace]

_MAX_POINTS = 16
#: A stretch ends at no less than this share of its first strength. A long one needs more columns,
#: but a dense X checks many points almost as quickly as one.
_SPARSE_REACH, _DENSE_REACH = 0.78, 0.55
_SPARE_COLUMNS = 100


def screened_path(
    problem: Problem, strengths: Floats, start: State, solve: Solver
) -> Iterator[tuple[Indices, Trace]]:
    """Yield consecutive stretches, each with the features that its coefficients belong to."""
    dual = start.dual if start.dual.any() else _residual(problem, start.coef)
    demand = _demand(problem, _correlations(problem, dual[None])[0])
    always: Indices = np.flatnonzero(problem.penalty.l1[:-1] == 0)
    features: Indices = np.arange(len(demand))
    state, kept = start, always
    reach = _DENSE_REACH if isinstance(problem.X, Dense) else _SPARSE_REACH
    done = spent = 0
    while done < len(strengths):
        stop_if_halted(problem.control.halt)
        stretch = strengths[done : done + _MAX_POINTS]
        stretch = stretch[stretch >= reach * stretch[0]]
        support = features[state.coef.reshape(problem.n_classes, -1)[:, :-1].any(axis=0)]
        chosen = _working_set(np.union1d(support, kept), len(support), demand)
        state, features = _moved(state, features, chosen), chosen
        trace = solve(problem.take(features), stretch, state, True)

        count = 0
        for strength, correlation in zip(stretch, _correlations(problem, trace.duals), strict=True):
            demand = _demand(problem, correlation)
            inside, demand[features] = demand[features], 0.0
            is_valid = demand.max() <= strength
            demand[features] = inside
            if not is_valid:
                break
            count += 1
        trace.n_iter[0] += spent
        spent = 0 if count else trace.n_iter[0]
        kept = (
            always if count else features
        )  # The set only grows while one point fails, so it ends.
        state = trace.state(min(count, len(stretch) - 1), stretch, state)
        done += count
        if count:
            yield features, trace.head(count)


def _residual(problem: Problem, coef: Floats) -> Floats:
    f, residual, curvature = np.empty((3, problem.loss.y.size))
    problem.objective().X.multiply(coef, f)
    problem.loss.derive(f, residual, curvature)
    return residual


def _correlations(problem: Problem, duals: Floats) -> Floats:
    """(points, classes, columns)."""
    product = problem.X.correlate_many(duals.reshape(len(duals) * problem.n_classes, -1))
    return product.reshape(len(duals), problem.n_classes, -1)


def _demand(problem: Problem, correlation: Floats) -> Floats:
    """For each feature, the least strength that keeps it at 0."""
    demand = np.zeros(correlation.shape[1] - 1)
    for of_class in correlation:
        _raise_demand(problem.penalty, of_class, demand)
    return demand


@kernel
def _raise_demand(penalty: Penalty, correlation: Floats, demand: Floats) -> None:
    for j in range(len(demand)):
        pull = correlation[j] if penalty.positive[j] else abs(correlation[j])
        demand[j] = max(demand[j], pull / penalty.l1[j] if penalty.l1[j] > 0.0 else 0.0)


def _working_set(required: Indices, n_active: int, demand: Floats) -> Indices:
    spare = _SPARE_COLUMNS + n_active
    if len(required) + spare >= len(demand):
        return np.arange(len(demand))
    priority = demand.copy()
    priority[required] = -np.inf
    chosen: Mask = np.zeros(len(demand), dtype=bool)
    chosen[required] = chosen[np.argpartition(priority, -spare)[-spare:]] = True
    return np.flatnonzero(chosen)


def _moved(state: State, old: Indices, new: Indices) -> State:
    """The same point, on other features."""
    _, source, target = np.intersect1d(old, new, assume_unique=True, return_indices=True)

    def move(vector: Floats) -> Floats:
        by_class = vector.reshape(-1, len(old) + 1)
        out = np.zeros((len(by_class), len(new) + 1))
        out[:, target], out[:, -1] = by_class[:, source], by_class[:, -1]
        return out.ravel()

    trend = None if state.trend is None else move(state.trend)
    return state._replace(coef=move(state.coef), trend=trend)
