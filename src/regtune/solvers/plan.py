"""Every choice of method, from the properties of the family and the penalty and the shape of X.

The thresholds are in `regtune.common.routes`, and the estimates of time in `costs`. To see the
choices of any fit, let the logger ``regtune.plan`` print at the level INFO.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError

from regtune.common import routes
from regtune.common.arrays import Floats, Indices
from regtune.data.matrices import Dense, Sparse
from regtune.data.rows import Rows
from regtune.families.family import Family
from regtune.model import Model
from regtune.penalties.penalty import Penalty
from regtune.solvers import costs
from regtune.solvers.direct.ridge import Factorizations
from regtune.solvers.dual.descent import dual_descent_path
from regtune.solvers.dual.linear_program import linear_program_path
from regtune.solvers.dual.pivots import dual_pivots_path, most_rows
from regtune.solvers.inner.active_set import ActiveSetSolver
from regtune.solvers.inner.block_descent import BlockSolver, BlockSteps
from regtune.solvers.inner.coordinate_descent import CoordinateSteps
from regtune.solvers.inner.eigenbasis import known_eigenbasis
from regtune.solvers.inner.elimination import EliminationSteps
from regtune.solvers.inner.factored import Build, ColumnSteps, MakeSolver, Renewal, WholeSteps
from regtune.solvers.inner.interface import InnerSolver
from regtune.solvers.inner.matrix_free import MatrixFreeSteps
from regtune.solvers.inner.projected_newton import ContinuedSteps
from regtune.solvers.inner.quasi_newton import QuasiNewtonSteps
from regtune.solvers.mixed_precision import MixedPrecisionObjective
from regtune.solvers.newton import NewtonSettings, newton_path
from regtune.solvers.objective import RowObjective
from regtune.solvers.presolve.lone_columns import find_lone_columns, merge_lone_columns
from regtune.solvers.presolve.reduction import Reduction
from regtune.solvers.presolve.repeated_columns import guess_originals, merge_repeated_columns
from regtune.solvers.presolve.row_space import rotate_to_rows
from regtune.solvers.problem import Problem
from regtune.solvers.smoothing import SmoothedObjective
from regtune.solvers.trace import PathSolver, Trace

_LOG = logging.getLogger("regtune.plan")

#: Training sets. More would gain nothing, and delay the report of progress.
_MOST_IN_LOCKSTEP = 256
#: Strengths. A shorter part of the grid would spend more on its cold start than on the rest.
_SHORTEST_PART = 10
#: Passes over X at one strength: the least and the most that a quick method gets.
_LEAST_BUDGET = 200
_MOST_BUDGET = 4000
#: Over X, that conjugate gradients take for one strength on correlated columns.
_USUAL_PASSES = 100
#: Rows. With fewer, the calls of another round cost more than any fit.
_FEW_ROWS = 400
#: More do not make a wider weak end cheap, since some of its columns are rare.
_MANY_ROWS = 1000
#: Where the strength falls by more than this factor, so many times as many coefficients may enter.
_FINE_FALL = 1.2
_COARSE_ROOM = 1.5
#: On a wide X, many eigenvalues are the ridge's alone, and more would spread them out.
_WIDE_DIAGONAL_SHARE = 0.02
#: A quasi-Newton step has about the right length already.
_LOOSE_WOLFE = 0.9
#: Where X itself is costly to factor, six digits in place of nine are enough to rank scores.
_SCORING_LEEWAY = 1e3


# Direct or iterative


class Approach(Enum):
    SPECTRUM = "ridge from one decomposition; by iteration if that is ill-conditioned"
    QR = "least squares by pivoted QR"
    LSQR = "least squares by LSQR"
    COVARIANCE = "an exact path from XᵀX; by iteration from where that is not certified"
    ITERATION = "iteration on X"


def choose_approach(model: Model, rows: Rows, is_penalized: bool) -> Approach:
    approach = _approach(model, rows, is_penalized)
    shape = len(rows.rows), rows.data.n_features
    _LOG.info("%s loss, %d × %d: %s", type(model.family).__name__, *shape, approach.value)
    return approach


def _approach(model: Model, rows: Rows, is_penalized: bool) -> Approach:
    if not model.family.is_quadratic:
        return Approach.ITERATION
    if not is_penalized:
        if model.bounds is not None:
            return Approach.ITERATION
        if factorizations(rows).of_rows:
            return Approach.QR
        return Approach.ITERATION if model.positive else Approach.LSQR
    if model.is_ridge:
        return Approach.SPECTRUM
    if not model.group_outputs and uses_moments(model, len(rows.rows), rows):
        return Approach.COVARIANCE
    return Approach.ITERATION


def uses_moments(model: Model, n_rows: int, sample: Rows) -> bool:
    """Whether a fit to this many of the sample's rows starts from XᵀX."""
    if not model.family.is_quadratic:
        return False
    order = sample.data.n_features
    if order > n_rows:
        return not model.is_ridge and routes.WIDE_MOMENTS.admits(order)
    is_tall = not model.is_ridge and routes.TALL_MOMENTS.admits(order) and n_rows >= 4 * order
    return is_tall or _can_factor(order, sample)


def has_cheap_values(model: Model, rows: Rows, is_factored: bool = False) -> bool:
    """Whether the work on X, which serves every strength, outweighs that of a hundred of them."""
    n_features = rows.data.n_features
    if not model.family.is_quadratic or model.is_grouped:
        return False
    if not routes.CHEAP_COEFFICIENTS.admits(n_features * rows.data.n_outputs):
        return False
    if model.is_ridge:
        return is_factored or not isinstance(rows, Rows) or factorizations(rows).of_gram
    return n_features <= rows.total_weight and routes.CHEAP_PIVOTS.admits(n_features)


def has_cheap_weak_end(model: Model, rows: Rows) -> bool:
    """Whether a weak penalty costs no more than a strong one, as the fit hardly changes there."""
    if not isinstance(rows, Rows):
        return True
    if model.l1_ratio == 0 and not rows.data.is_sparse and _is_worth_rotating(*rows.data.X.shape):
        return True  # The rotation, which each round would repeat, is most of the work.
    if not model.family.is_smooth or model.family.is_quadratic:
        return False
    size = rows.data.n_features * (rows.data.n_outputs if model.is_joint else 1)
    return routes.CHEAP_WEAK_END.admits(size / np.clip(rows.total_weight, _FEW_ROWS, _MANY_ROWS))


def shares_moments(model: Model, n_train: int, whole: Rows, n_folds: int) -> bool:
    """Whether to keep each fold's XᵀX, so that one pass over the rows serves all training sets."""
    data = whole.data
    size = n_folds * data.n_features * (data.n_features + data.n_outputs)
    route = routes.SHARED_SPARSE_MOMENTS if data.is_sparse else routes.SHARED_MOMENTS
    return uses_moments(model, n_train, whole) and (route.admits(size) or 3 * size <= data.X.size)


def factorizations(sample: Rows, is_required: bool = False) -> Factorizations:
    """One is required by leave-one-out, which has no iterative way."""
    order = min(len(sample.rows), sample.data.n_features)
    width = sample.data.n_features if sample.data.is_sparse else order
    of_rows = _can_factor(width, sample, is_required)
    leeway = _SCORING_LEEWAY if is_required and not of_rows else 1.0
    return Factorizations(_can_factor(order, sample, is_required), of_rows, leeway)


def can_be_factored(sample: Rows) -> bool:
    """Whether a ridge on these rows is ever solved by a decomposition."""
    return routes.LARGE_FACTOR.admits(min(len(sample.rows), sample.data.n_features))


def _can_factor(order: int, sample: Rows, is_required: bool = False) -> bool:
    """Whether a square matrix of this order is in proportion to the data, or to the need."""
    if routes.SMALL_FACTOR.admits(order) or (is_required and routes.REQUIRED_FACTOR.admits(order)):
        return True
    growth = order**2 / max(sample.data.X.size, 1)
    return routes.LARGE_FACTOR.admits(order) and routes.FACTOR_TO_DATA.admits(growth)


# Lanes


def can_share_lanes(model: Model, rows: Rows) -> bool:
    """Whether these rows do well as a lane among others, and not on a copy of their own."""
    X = rows.data.X
    has_own_ridge = model.standardize and model.l1_ratio == 0
    if has_own_ridge and not rows.data.is_sparse and _is_worth_rotating(*X.shape):
        return False
    left_out = 1 - len(rows.rows) / X.shape[0]
    return routes.LEFT_OUT.admits(left_out * min(X.size / 2**14, 1))


def count_sets_in_lockstep(model: Model, rows: Rows) -> int:
    """How many training sets like `rows` are best solved together."""
    data = rows.data
    if (model.is_ridge and can_be_factored(rows)) or not can_share_lanes(model, rows):
        return 1
    if _approach(model, rows, is_penalized=True) is Approach.COVARIANCE:
        # These share no products, only the cost of calls, and do better near the cache.
        return routes.HESSIAN_ENTRIES.count(64 * data.n_features**2, _MOST_IN_LOCKSTEP)
    entries = data.X.shape[0] * (data.n_outputs if model.is_joint else 1)
    if not routes.FEW_OUTPUTS.admits(data.n_outputs):
        # One set's outputs share each pass well enough, and a set alone skips its held-out rows.
        return routes.LANE_ENTRIES.count(sum(data.X.shape) * 2 * data.n_outputs, _MOST_IN_LOCKSTEP)
    return count_lanes(entries, data.X.size, _MOST_IN_LOCKSTEP)


def count_lanes(entries: int, n_stored: int, wanted: int) -> int:
    """How many lanes with this many predictions each are solved together."""
    count = max(routes.LANE_ENTRIES.count(entries, wanted), min(n_stored // entries // 4, wanted))
    return count if count == wanted or count < 8 else count // 8 * 8  # Whole vectors.


def count_grid_parts(problem: Problem, length: int) -> int:
    """Into how many lanes each path of this length is cut."""
    entries = problem.n_lanes * (problem.X.shape[0] * problem.n_outputs + problem.size**2 // 4)
    count = routes.OVERHEAD_ENTRIES.count(entries, max(length // _SHORTEST_PART, 1))
    if count > 1:
        _LOG.info("  the grid in %d parts, side by side", count)
    return count


# Smaller problems


def presolve(problem: Problem) -> Reduction | None:
    penalty = problem.penalty
    if isinstance(problem.X, Dense) and penalty.is_shared:
        has_ridge = penalty.is_smooth and not penalty.unpenalized[: problem.X.shape[1] - 1].all()
        if has_ridge and _is_worth_rotating(*problem.X.shape):
            _LOG.info("  presolve: X is rotated into the span of its rows")
            return rotate_to_rows(problem)
    if penalty.has_bounds or not penalty.is_separable or routes.UNSCREENED.admits(problem.size):
        return None
    return _without_lone_columns(problem) or _without_repeated_columns(problem)


def _without_lone_columns(problem: Problem) -> Reduction | None:
    X = problem.X
    penalty = problem.penalty
    if isinstance(X, Dense) or not (penalty.is_shared and (penalty.is_norm or penalty.is_smooth)):
        return None
    is_lone = find_lone_columns(problem)
    if not routes.MERGED_COLUMNS.admits((np.count_nonzero(~is_lone) + X.shape[0]) / X.shape[1]):
        return None
    _LOG.info("  presolve: each row's lone columns are merged")
    return merge_lone_columns(problem, is_lone, penalty.is_norm)


def _without_repeated_columns(problem: Problem) -> Reduction | None:
    if not problem.penalty.selects.any():  # Under a ridge alone, copies do no harm.
        return None
    originals = guess_originals(problem)
    if not routes.DISTINCT_COLUMNS.admits(np.mean(originals == np.arange(len(originals)))):
        return None
    _LOG.info("  presolve: repeated columns are merged")
    return merge_repeated_columns(problem, originals)


def uses_working_sets(problem: Problem) -> bool:
    if not problem.penalty.selects.any():
        return False
    # A tall X is read as a whole for less than it takes to copy its working sets.
    is_screened = not routes.UNSCREENED.admits(problem.size / (1 if _is_short(problem) else 3))
    if is_screened:
        _LOG.info("  working sets, checked against every column")
    return is_screened


def _is_worth_rotating(n_rows: int, width: int) -> bool:
    return routes.ROTATED_ROWS.admits(n_rows / min(width, 4000))


def _is_short(problem: Problem) -> bool:
    n_rows, width = problem.X.shape
    return routes.PARTIAL_HESSIAN.admits(n_rows / width)


# Iterative methods


class Method(NamedTuple):
    name: str
    run: PathSolver
    #: Passes over X at one strength, after which the next method takes over.
    budget: float = np.inf
    #: If it has not the memory for all at once.
    max_lanes: int | None = None

    def __str__(self) -> str:
        return self.name + (f", for up to {self.budget:.0f} passes" if self.budget < np.inf else "")


class Plan(NamedTuple):
    n_lanes: int
    size: int
    #: From the quickest to the sturdiest.
    methods: list[Method]

    def __str__(self) -> str:
        steps = "; then ".join(map(str, self.methods))
        return f"{self.n_lanes} × {self.size} coefficients: {steps}"


def choose_methods(problem: Problem, trace: Trace) -> Plan:
    *quick, last = _methods(problem, trace)
    plan = Plan(problem.n_lanes, problem.size, [*quick, last._replace(budget=np.inf)])
    _LOG.info("  %s", plan)
    return plan


def choose_for_sums(
    family: Family, penalty: Penalty, n_lanes: int
) -> tuple[MakeSolver, NewtonSettings]:
    """For rows on Dask there is one method, since every pass can sum the whole Hessian."""
    message = "%s loss on Dask, %d × %d coefficients: proximal Newton, in strides of the grid"
    _LOG.info(message, type(family).__name__, n_lanes, penalty.size)
    return stored_solver(penalty), newton_settings(family, penalty)


def stored_solver(penalty: Penalty) -> MakeSolver:
    """For a quadratic whose Hessian is a matrix."""
    return ActiveSetSolver if penalty.is_separable else BlockSolver


def newton_settings(family: Family, penalty: Penalty) -> NewtonSettings:
    return NewtonSettings(
        # A piecewise loss's model holds only as far as the next kink, so the search is closer.
        wolfe=0.1 if family.is_piecewise else 0.3,
        is_certified=not (family.is_smooth and penalty.unpenalized.all()),
        may_diverge=family.has_asymptote,
        has_linear_dual=not family.is_smooth and penalty.is_norm,
        aims_inside=family.couples_rows and penalty.is_norm,
    )


def _methods(problem: Problem, trace: Trace) -> list[Method]:
    family = problem.loss.family
    penalty = problem.penalty
    is_dense = isinstance(problem.X, Dense)
    order = _expected_order(problem, trace)
    can_factor = routes.LARGE_FACTOR.admits(order if is_dense else problem.size)
    sturdy = [_factored_newton(problem, order, _room_to_grow(trace))] if can_factor else []

    if not family.is_smooth and penalty.is_norm and penalty.is_separable:
        if can_factor and (is_dense or routes.PIVOTED_COLUMNS.admits(problem.size)):
            return sturdy
        return [Method("a linear program for HiGHS", linear_program_path, budget=1), *sturdy]

    quick = []
    has_rowwise_dual = family.is_piecewise or (family.is_quadratic and problem.n_outputs == 1)
    if has_rowwise_dual and penalty.is_smooth and penalty.has_ridge:
        if not family.is_smooth and (by_pivots := _dual_pivots(problem, trace)):
            return by_pivots + (sturdy or [_first_order_newton(problem)])
        if _suits_dual_descent(problem):
            quick.append(_DUAL_DESCENT)
    is_quasi_newton = not quick and _suits_quasi_newton(problem, trace)
    if is_quasi_newton:
        quick.append(_quasi_newton(problem))
    # Conjugate gradients may do better than dual descent on a smooth loss, but not than L-BFGS.
    if not (quick and can_factor) or (family.is_smooth and not is_quasi_newton):
        quick.append(_first_order_newton(problem))

    budget = float(_MOST_BUDGET)
    if can_factor:
        effort = _usual_effort(family, penalty)
        factoring = effort.n_hessians * _hessian_cost(problem, order) + 2 * order**2
        passes = problem.n_lanes * factoring / costs.first_order_pass(problem, order)
        if routes.FACTORING_COST.admits(passes / effort.n_passes):
            return sturdy
        budget = np.clip(2 * passes, _LEAST_BUDGET, _MOST_BUDGET)
    return [method._replace(budget=budget) for method in quick] + sturdy


class _Effort(NamedTuple):
    """At one strength: the Hessians that exact steps renew, and a quick method's passes."""

    n_hessians: float
    n_passes: int


def _usual_effort(family: Family, penalty: Penalty) -> _Effort:
    if not family.is_smooth:
        return _Effort(n_hessians=10, n_passes=500)
    if family.is_piecewise:
        return _Effort(n_hessians=2, n_passes=60)
    return _Effort(n_hessians=0.1 if family.is_quadratic and penalty.is_norm else 0.5, n_passes=20)


def _expected_order(problem: Problem, trace: Trace) -> int:
    """About how many coefficients of a lane will be in play."""
    penalty = problem.penalty
    if not (penalty.selects.any() and penalty.is_separable):
        return problem.size
    n_used = np.count_nonzero(trace.coef[:, penalty.selects], axis=1)
    if (np.isnan(trace.strength) & (n_used == 0)).any():  # A cold start, at any strength.
        # Under L1 alone, no more are active than there are rows.
        return min(problem.size, trace.dual.shape[1]) if penalty.is_norm else problem.size
    return min(problem.size, 30 + int(1.5 * np.count_nonzero(trace.coef, axis=1).max()))


_DUAL_DESCENT = Method("dual coordinate descent", dual_descent_path)


def _suits_dual_descent(problem: Problem) -> bool:
    n_rows, width = problem.X.shape
    if isinstance(problem.X, Dense):
        return not problem.loss.family.is_smooth and routes.DENSE_DUAL.admits(n_rows / width)
    return not problem.loss.family.is_smooth or routes.DUAL_ROWS.admits(n_rows / width)


def _dual_pivots(problem: Problem, trace: Trace) -> list[Method]:
    """Nothing, if Newton's method is sooner. On a sparse X, dual descent may be sooner still."""
    n_rows = most_rows(problem)
    if problem.n_outputs > 1 or not routes.LARGE_FACTOR.admits(n_rows):
        return []
    cost = costs.pivots(problem, n_rows)
    n_steps = 30 + 12 * trace.length
    by_newton = n_steps * (_hessian_cost(problem, problem.size) + 20 * problem.X.shape[0])
    if not routes.PIVOTING_COST.admits(cost / by_newton):
        return []
    max_lanes = routes.HESSIAN_ENTRIES.count(4 * n_rows**2, problem.n_lanes)
    pivots = Method("an active set on the dual", dual_pivots_path, max_lanes=max_lanes)
    passes = problem.n_lanes * cost / trace.length / costs.first_order_pass(problem, problem.size)
    if isinstance(problem.X, Dense) or routes.FACTORING_COST.admits(passes / _LEAST_BUDGET):
        return [pivots]
    return [_DUAL_DESCENT._replace(budget=min(2 * passes, _MOST_BUDGET)), pivots]


def _suits_quasi_newton(problem: Problem, trace: Trace) -> bool:
    penalty = problem.penalty
    if not (problem.loss.family.is_smooth and penalty.is_smooth and penalty.has_ridge):
        return False
    if not routes.LARGE_FACTOR.admits(problem.X.shape[1]):
        return False
    cost = 0.0 if known_eigenbasis(problem) else costs.eigenbasis(problem)
    passes = _USUAL_PASSES * trace.length
    cost += passes * costs.change_of_basis(problem)
    without = passes * costs.first_order_pass(problem, problem.size)
    return routes.EIGENBASIS_COST.admits(cost / without)


def _quasi_newton(problem: Problem) -> Method:
    settings = newton_settings(problem.loss.family, problem.penalty)._replace(wolfe=_LOOSE_WOLFE)

    def run(problem: Problem, trace: Trace) -> None:
        with suppress(LinAlgError):  # XᵀX has overflowed, and the next method takes over.
            objective = MixedPrecisionObjective(problem, trace.coef, trace.dual)
            newton_path(objective, QuasiNewtonSteps(problem, objective.rough), settings, trace)

    return Method("L-BFGS in the eigenbasis of XᵀX, in single precision", run)


def _first_order_newton(problem: Problem) -> Method:
    family = problem.loss.family
    make_inner: Callable[[Problem], InnerSolver]
    if problem.penalty.is_smooth:
        n_rows, width = problem.X.shape
        share = 1.0 if routes.WHOLE_DIAGONAL.admits(width / n_rows) else _WIDE_DIAGONAL_SHARE
        make_inner = partial(MatrixFreeSteps, diagonal_share=share)
        return _newton("conjugate gradients", make_inner, problem)
    if problem.penalty.is_separable:
        name = "coordinate descent"
        # Among kinks a rough step makes no headway.
        make_inner = partial(CoordinateSteps, thoroughness=1.0 if family.is_smooth else 1e4)
    else:
        name = "block coordinate descent"
        # After so many sweeps the model is renewed, or the sweeps have found the groups.
        max_sweeps = 5 if family.couples_rows else 150
        make_inner = partial(
            BlockSteps, max_sweeps=max_sweeps, has_fixed_hessian=family.is_quadratic
        )
    if family.couples_rows:
        name += " and conjugate gradients"
        make_inner = partial(ContinuedSteps, make_inner)
    return _newton(name, make_inner, problem)


def _room_to_grow(trace: Trace) -> float:
    """For the Hessian of the coefficients in play, which also covers those about to enter."""
    strengths = trace.strengths[0]
    is_fine = trace.length > 1 and strengths[0] < _FINE_FALL * strengths[1]
    return 1.0 if is_fine else _COARSE_ROOM


def _factored_newton(problem: Problem, order: int, room: float) -> Method:
    if _is_eliminated(problem):
        return _newton("sparse elimination", EliminationSteps, problem)
    penalty = problem.penalty
    make_inner: Callable[[Problem], InnerSolver]
    build = _how_to_build(problem)
    if build is Build.COLUMNS and penalty.selects.any() and penalty.is_separable:
        name = "the Hessian of the columns in play"
        order = min(int(room * order), problem.size)
        make_inner = partial(ColumnSteps, renewal=_renewal(problem), order=order)
        entries = (room * order) ** 2  # It may still have to grow once.
    else:
        entries = problem.size**2
        name = f"the whole Hessian, {build.value}"
        solver = stored_solver(penalty)
        make_inner = partial(WholeSteps, make_solver=solver, renewal=_renewal(problem), build=build)
    max_lanes = routes.HESSIAN_ENTRIES.count(entries, problem.n_lanes)
    return _newton(name, make_inner, problem)._replace(max_lanes=max_lanes)


def _how_to_build(problem: Problem) -> Build:
    n_rows = problem.X.shape[0]
    penalty = problem.penalty
    if problem.loss.family.couples_rows:
        return Build.COLUMNS
    if routes.STORED_PRODUCTS.admits(n_rows * problem.size**2 / problem.n_outputs):
        return Build.OUTER_PRODUCTS
    is_lasso = penalty.selects.any() and penalty.is_separable
    if is_lasso and problem.n_outputs > 1:  # The whole takes a pass for each pair of outputs.
        return Build.COLUMNS
    if is_lasso and isinstance(problem.X, Dense) and _is_short(problem):
        return Build.COLUMNS
    if problem.n_outputs > 1 and routes.STACKED_OUTPUTS.admits(n_rows * problem.size):
        return Build.COLUMNS
    return Build.ROWS


def _renewal(problem: Problem) -> Renewal:
    family = problem.loss.family
    # Doubling the σ of a smoothed kink must count, but a row's damping need not be exact.
    row_factor = 1.25 if family.is_smooth else 1.9
    is_certified = newton_settings(family, problem.penalty).is_certified
    if family.is_quadratic or family.is_piecewise or not is_certified:
        return Renewal(None, row_factor)

    def cost_in_steps(order: Indices) -> Floats:
        return costs.hessian(problem, order) / costs.newton_step(problem, order)

    return Renewal(cost_in_steps, row_factor)


def _is_eliminated(problem: Problem) -> bool:
    X = problem.X
    is_kinked = not problem.loss.family.is_smooth and problem.n_outputs == 1
    if not (is_kinked and problem.penalty.is_smooth and isinstance(X, Sparse)):
        return False
    return routes.SPARSE_HESSIAN.admits(X.n_stored / np.prod(X.shape))


def _hessian_cost(problem: Problem, order: int) -> float:
    return costs.elimination(problem) if _is_eliminated(problem) else costs.hessian(problem, order)


def _newton(name: str, make_inner: Callable[[Problem], InnerSolver], problem: Problem) -> Method:
    settings = newton_settings(problem.loss.family, problem.penalty)
    make_objective: Callable[[Problem, Floats, Floats], RowObjective] = RowObjective
    title = "proximal Newton"
    if not problem.loss.family.is_smooth:
        title += " on the augmented Lagrangian"
        is_damped = not routes.UNDAMPED.admits(problem.size)
        make_objective = partial(SmoothedObjective, is_damped=is_damped)

    def run(problem: Problem, trace: Trace) -> None:
        objective = make_objective(problem, trace.coef, trace.dual)
        newton_path(objective, make_inner(problem), settings, trace)

    return Method(f"{title}, by {name}", run)
