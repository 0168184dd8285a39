"""Sparse elimination, against a dense solve."""

import numpy as np
import pytest
from scipy import sparse

from regtune.data.matrices import Sparse
from regtune.solvers.inner.elimination import NormalEquations


@pytest.mark.parametrize("most_fill", [-1.0, 0.2, 1.0], ids=["none", "some", "all"])
@pytest.mark.parametrize("width", [1, 63, 64, 150])
@pytest.mark.parametrize("constant", [0.0, 1.0])
def test_each_solve_in_the_same_space_matches_a_dense_one(most_fill, width, constant):
    rng = np.random.default_rng(width)
    X = rng.standard_normal((300, width)) * (rng.random((300, width)) < rng.random(width) ** 4 / 5)
    equations = NormalEquations(Sparse(sparse.csr_array(X), constant), most_fill)
    X = np.c_[X, np.full(len(X), constant)]
    for share_curved in (1.0, 0.2, 0.0, 0.5):
        weight = rng.random(len(X)) * (rng.random(len(X)) < share_curved)
        shift, vector = rng.uniform(0.01, 1, width + 1), rng.standard_normal(width + 1)
        expected = np.linalg.solve(X.T * weight @ X + np.diag(shift), vector)

        equations.solve(weight, shift, vector)

        np.testing.assert_allclose(vector, expected, rtol=1e-9, atol=1e-11)
