"""Newton steps that minimize the quadratic model exactly, with a stored Hessian.

Chosen whenever the coefficients in play are few enough to factor: no scaling of the columns or
size of C can slow it down. The Hessian may go a little stale, as in Shamanskii's method, which
costs few steps and saves most of the work of building and factoring it.
"""

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple, TypeAlias

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
from regtune.families.hessian import Hessian
from regtune.kernels.vectors import relative_distance
from regtune.penalties.penalty import Penalty
from regtune.solvers.inner import hessians
from regtune.solvers.inner.active_set import ActiveSetSolver
from regtune.solvers.inner.interface import (
    DAMPING,
    LEAST_CURVATURE,
    Iterate,
    QuadraticModel,
    Step,
    StoredSolver,
)
from regtune.solvers.problem import Problem

MakeSolver: TypeAlias = Callable[[Floats, Penalty], StoredSolver]

#: A Hessian is renewed once this share of the curvature has moved, or after so many steps.
_DRIFT = 0.25
_MOST_STALE_STEPS = 4
#: A coefficient gets a column once its dual norm is this share of the strength.
_NEAR = 0.96
#: The model is minimized to this share of the tolerance.
_INNER_SHARE = 1e-2


class Renewal(NamedTuple):
    """When a stale Hessian is built anew."""

    #: From the number of its variables to how many Newton steps a new one costs as much as; or
    #: None to renew it at every change.
    cost_in_steps: Callable[[Indices], Floats] | None
    #: A single row is updated once its curvature is off by this factor.
    row_factor: float


class _FactoredSteps:
    def __init__(self, problem: Problem, solver: StoredSolver, renewal: Renewal) -> None:
        self.problem = problem
        self.solver = solver
        self.renewal = renewal
        #: The loss's Hessian, as the stored ones have it.
        self.held = problem.loss.new_hessian().zeros()
        self.is_new = np.ones(problem.n_lanes, dtype=bool)
        self.n_extra_steps = np.zeros(problem.n_lanes)

    def step(self, iterate: Iterate, model: QuadraticModel) -> Step:
        self.update(iterate, model)
        steps = self.solver.minimize(
            iterate.strength[:, None].copy(),
            iterate.coef.copy(),
            model.gradient,
            _INNER_SHARE * iterate.tolerance,
            iterate.active.nonzero()[0],
            self.problem.control.halt,
        )
        return Step(steps[:, 0], self.held)

    def update(self, iterate: Iterate, model: QuadraticModel) -> None:
        """Bring the stored Hessians up to date, as far as that pays."""
        raise NotImplementedError

    def due_for_renewal(self, iterate: Iterate, hessian: Hessian, order: Indices) -> Indices:
        """The lanes whose stale Hessian has cost as much in extra steps as a new one would."""
        if self.renewal.cost_in_steps is None:
            is_due = (hessian.entries != self.held.entries).any(axis=1)
        else:
            self.n_extra_steps += iterate.n_iter > 0
            is_due = self.n_extra_steps > self.renewal.cost_in_steps(order)
            is_due |= relative_distance(hessian.diagonal(), self.held.diagonal()) > _DRIFT
            is_due |= iterate.n_iter >= _MOST_STALE_STEPS
        due = ((is_due | self.is_new) & iterate.active).nonzero()[0]
        self.is_new[due] = False
        self.n_extra_steps[due] = 0
        return due

    def damping(self, hessian: Hessian) -> Floats:
        typical = np.maximum(hessian.typical_entry(), 1e-100)
        return DAMPING * typical[:, None] * self.problem.squared_norms


class Build(Enum):
    """How a whole Hessian is made."""

    OUTER_PRODUCTS = "from stored outer products"
    ROWS = "from the rows"
    COLUMNS = "from the columns"


class WholeSteps(_FactoredSteps):
    """With the Hessian of every coefficient."""

    def __init__(
        self, problem: Problem, make_solver: MakeSolver, renewal: Renewal, build: Build
    ) -> None:
        matrices = np.zeros((problem.n_lanes, problem.size, problem.size))
        super().__init__(problem, make_solver(matrices, problem.penalty), renewal)
        self.build = build
        if build is Build.OUTER_PRODUCTS:
            self.products = hessians.OuterProducts(problem.X, problem.n_outputs)

    def update(self, iterate: Iterate, model: QuadraticModel) -> None:
        due: Indices | slice
        if self.build is Build.OUTER_PRODUCTS:  # It costs less than finding what is stale.
            due = slice(None)
            self.held = model.hessian
            self.products.build_all(model.hessian, self.solver.hessians)
        else:
            due = self.due_for_renewal(iterate, model.hessian, np.array(self.problem.size))
            if not len(due):
                return
            for lane in due:
                self._renew(lane, model.hessian)
        self.solver.forget(due)
        self.solver.damping[due] = self.damping(model.hessian)[due]

    def _renew(self, lane: int, hessian: Hessian) -> None:
        X = self.problem.X
        out = self.solver.hessians[lane]
        now = hessian.entries[lane]
        held = self.held.entries[lane]
        if self.build is Build.ROWS and self.problem.n_outputs == 1:
            hessians.update_whole(X, now, held, self.renewal.row_factor, out)
            return
        held[:] = now
        if self.build is Build.ROWS:
            hessians.build_whole(X, self.held.lane(lane), out)
        else:
            hessians.build_square(X, self.held.lane(lane), np.arange(len(out)), out)


class ColumnSteps(_FactoredSteps):
    """Under L1, with the Hessian of only the coefficients in play, at first about `order`."""

    solver: ActiveSetSolver

    def __init__(self, problem: Problem, renewal: Renewal, order: int) -> None:
        matrices = np.zeros((problem.n_lanes, order, order))
        super().__init__(problem, ActiveSetSolver(matrices, problem.penalty), renewal)
        self.is_variable: Mask = np.zeros((problem.n_lanes, problem.size), dtype=bool)

    def update(self, iterate: Iterate, model: QuadraticModel) -> None:
        penalty = self.problem.penalty
        n_variables = self.solver.models.n_variables
        due = self.due_for_renewal(iterate, model.hessian, n_variables)
        self.held.entries[due] = model.hessian.entries[due]
        self.is_variable[due] = False
        n_variables[due] = 0
        self.solver.forget(due)

        priority = penalty.dual_norms(-model.gradient) / iterate.strength[:, None]
        priority[(iterate.coef != 0) | ~penalty.selects] = np.inf
        priority[self.is_variable] = 0.0
        # A lane waits until one column is nearer still, so that several come at once.
        growing = iterate.active & (priority.max(axis=1) > (1 + _NEAR) / 2)
        if not growing.any():
            return
        damping = self.damping(model.hessian)
        for lane in growing.nonzero()[0]:
            new = (priority[lane] > _NEAR).nonzero()[0]
            # Far from the optimum, most that seem wanted are not.
            n_required = np.count_nonzero(priority[lane] == np.inf)
            most = 30 + n_required * 3 // 2 + n_variables[lane] // 2
            if len(new) > most:
                new = np.sort(new[np.argpartition(priority[lane, new], -most)[-most:]])
            self._add_variables(lane, new, damping[lane, new])

    def _add_variables(self, lane: int, new: Indices, damping: Floats) -> None:
        first = self.solver.models.n_variables[lane]
        count = first + len(new)
        self.solver.reserve(count)
        models = self.solver.models
        models.n_variables[lane] = count
        models.variables[lane, first:count] = new
        models.damping[lane, first:count] = damping
        self.is_variable[lane, new] = True

        X = self.problem.X
        hessian = self.held.lane(lane)
        matrix = models.hessian[lane, :count, :count]
        if first:
            matrix[first:] = hessians.build_columns(X, hessian, new, models.variables[lane, :count])
            matrix[:first, first:] = matrix[first:, :first].T
        else:
            hessians.build_square(X, hessian, new, matrix)


class FreshSteps:
    """For a model that brings each lane's matrix, as that of rows on Dask does."""

    def __init__(
        self, penalty: Penalty, make_solver: MakeSolver, squared_norms: Floats, halt: Mask
    ) -> None:
        self.penalty = penalty
        self.make_solver = make_solver
        self.squared_norms = squared_norms
        self.halt = halt

    def step(self, iterate: Iterate, model: QuadraticModel) -> Step:
        direction = np.zeros(iterate.coef.shape)
        for lane in iterate.active.nonzero()[0]:
            matrix = model.hessian[lane]
            solver = self.make_solver(matrix[None], self.penalty.lanes([lane]))
            least = LEAST_CURVATURE * self.squared_norms[lane]
            solver.damping[:] = DAMPING * (matrix.diagonal() + least)
            direction[lane] = solver.minimize(
                iterate.strength[[lane], None],
                iterate.coef[[lane]],
                model.gradient[[lane]],
                tolerance=np.zeros(1),
                lanes=np.arange(1),
                halt=self.halt,
            )[0, 0]
        return Step(direction)
