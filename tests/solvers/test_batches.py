import numpy as np
import pytest

from regtune.solvers import batches
from regtune.solvers.control import new_halt
from regtune.solvers.data import Dataset
from regtune.solvers.dispatch import solve_path
from regtune.solvers.model import Model


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (Model("squared_hinge", standardize=True, tol=1e-12), 3),
        (Model("hinge", intercept_scaling=2.0, tol=1e-12), 3),
        (Model("logistic", l1_ratio=0.5, positive=True, tol=1e-12), 2),
    ],
)
def test_a_refilled_solver_gives_the_paths_of_fresh_ones(model, n_classes, monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 3)) + np.array([0, 50, 0])
    data = Dataset(X, np.arange(60) % n_classes, random.uniform(0.5, 2, 60), n_classes)
    samples = [data.sample(random.permutation(60)[:size]) for size in (30, 30, 30, 45, 45)]
    grids = [np.geomspace(5, 0.1, 6) * (1 + k) for k in range(len(samples))]
    monkeypatch.setattr(batches, "solve_path", None)  # So that it cannot fall back.
    found = batches.solve_paths(model, samples, grids, new_halt())
    for solution, sample, grid in zip(found, samples, grids, strict=True):
        expected = solve_path(model, sample, grid, new_halt())
        np.testing.assert_allclose(solution.coef, expected.coef, atol=1e-5)
        np.testing.assert_allclose(solution.intercept, expected.intercept, atol=1e-3)
