"""Cross-products against their definition in extended precision."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from regtune.common import routes
from regtune.data.moments import fold_moments, measure_moments

FOLDS = np.array_split(np.arange(60), 4)


def awkward_table():
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 7)) * (random.random((60, 7)) < 0.5)
    X[:, 0] = 0.1
    X[:, 1] = 1e6 + random.normal(size=60)
    X[:, 2] = np.arange(60) == 20
    X[3, 3] = 1e9
    X[:, 4] = np.where(np.arange(60) < 45, 0.7, X[:, 4])
    return X, random.normal(5, 1, (60, 2)), random.uniform(0.1, 3, 60)


def assert_describes(moments, X, y, weight):
    both = np.hstack([X, y]).astype(np.longdouble)
    mean = both[0] + np.average(both - both[0], 0, weight)
    products = ((both - mean).T * weight @ (both - mean)).astype(float)
    norms, p = np.sqrt(np.diag(products)), X.shape[1]
    error = np.hstack([moments.xx, moments.xy]) - products[:p]
    assert (np.abs(error) <= 1e-9 * np.outer(norms[:p], norms)).all()  # None for a constant.
    assert_allclose(moments.yy, norms[p:] ** 2, rtol=1e-12)
    assert_allclose(np.append(moments.x_mean, moments.y_mean), mean.astype(float), rtol=1e-12)
    assert_allclose(moments.total_weight, weight.sum())


@pytest.mark.parametrize(
    ("storage", "density"), [(np.array, 0), (sparse.csr_array, 0), (sparse.csr_array, 1)]
)
@pytest.mark.parametrize("subtracted", [-np.inf, routes.SUBTRACTED_MOMENTS.limit])
def test_folds_their_complements_and_their_sum(storage, density, subtracted, monkeypatch):
    monkeypatch.setattr(routes.SPARSE_PRODUCT, "limit", density)
    monkeypatch.setattr(routes.SUBTRACTED_MOMENTS, "limit", subtracted)
    X, y, weight = awkward_table()
    parts = [
        measure_moments((storage(X[rows]), y[rows], weight[rows]) for rows in np.split(fold, [4]))
        for fold in FOLDS
    ]
    complements, total = fold_moments(parts)
    for fold, part, complement in zip(FOLDS, parts, complements, strict=True):
        rest = np.delete(np.arange(60), fold)
        assert_describes(part, X[fold], y[fold], weight[fold])
        assert_describes(complement, X[rest], y[rest], weight[rest])
        assert_describes(part * 3 + complement, X, y, weight * (1 + 2 * np.isin(range(60), fold)))
    assert_describes(total, X, y, weight)
