"""Newton's method on a smoothed kink, against a linear program."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import load_diabetes

from regtune.data.matrices import Dense
from regtune.families.piecewise import PiecewiseLoss
from regtune.families.quantile import Quantile
from regtune.penalties.separable import Penalty
from regtune.solvers.control import Control, new_halt
from regtune.solvers.exact_steps import exact_path
from regtune.solvers.problem import Problem, Trace


class SharpenedTooSoon(PiecewiseLoss):
    """As a fit is, now and then, before its last pivot."""

    def relax(self, dual, lanes, may_lend):
        super().relax(dual, lanes, may_lend)
        self.sharpness[lanes] = 1e9 / self.unit[lanes]
        return True


class SharpQuantile(Quantile):
    def loss(self, y, weight):
        return SharpenedTooSoon(self, y, weight)


def test_a_fit_at_the_greatest_sharpness_still_moves_along_a_nearly_flat_edge():
    X, y = (part[:332] for part in load_diabetes(return_X_y=True))
    X, l1, free = np.c_[X, np.ones(len(X))], np.append(np.ones(10), 0.0), np.full(11, np.inf)
    rows = y[None], np.ones((1, len(y))), None
    settings = Penalty(l1, 0 * l1, -free, free), Control(1e-6, 1000, new_halt()), np.zeros(1)
    strengths = np.geomspace(1, 1e-3, 100)
    trace = Trace.starting(strengths[None], np.zeros((1, 11)), np.zeros((1, len(y))))

    exact_path(Problem(Dense(X.T.copy()), SharpQuantile(0.5), *rows, *settings), trace)

    assert trace.gaps.max() <= 1e-6
    coef = cp.Variable(11)
    objective = cp.norm1(y - X @ coef) / 2 + strengths[-1] * cp.norm1(coef[:-1])
    optimum = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    coef.value = trace.coefs[0, -1]
    assert objective.value == pytest.approx(optimum, rel=1e-6)
