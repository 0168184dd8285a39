"""The estimate of the dispersion. `test_members` has the family at a given one."""

import pickle

import dask
import dask.array as da
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import check_estimator

import regtune
from regtune import NegativeBinomialRegressor, NegativeBinomialRegressorCV
from regtune.estimators import negative_binomial
from regtune.families.negative_binomial import NegativeBinomial

pytestmark = pytest.mark.filterwarnings("error", "ignore::regtune.GridEdgeWarning")


def draw(n_rows, n_columns, dispersion, level=1.0, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns))
    offset = random.normal(0, 0.3, n_rows)
    mean = np.exp(level + X[:, :3] @ [0.7, -0.6, 0.5] + offset)
    return X, random.poisson(mean * random.gamma(1 / dispersion, dispersion, n_rows)), offset


@pytest.mark.parametrize(("dispersion", "level"), [(0.05, 3), (0.7, 1), (6, 0), (0.3, 15)])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_without_a_penalty_it_is_the_maximum_likelihood_of_statsmodels(dispersion, level, storage):
    X, y, offset = draw(400, 5, dispersion, level)
    model = NegativeBinomialRegressor(alpha=0, tol=1e-12).fit(storage(X), y, offset=offset)
    start = [level, 0.7, -0.6, 0.5, 0, 0, dispersion]
    theirs = sm.NegativeBinomial(y, sm.add_constant(X), offset=offset)
    expected = theirs.fit(start, method="newton", tol=1e-7, disp=0).params
    assert_allclose([model.intercept_, *model.coef_, model.dispersion_], expected, 1e-5, 1e-6)

    family = sm.families.NegativeBinomial(alpha=model.dispersion_)
    fit = sm.GLM(y, sm.add_constant(X), family, offset=offset).fit()
    assert model.score(X, y, offset=offset) == pytest.approx(1 - fit.deviance / fit.null_deviance)


def test_the_log_likelihood_is_scipys():
    X, y, f = draw(50, 3, 0.5)
    weight = np.abs(X[:, 0])
    expected = weight @ stats.nbinom.logpmf(y, 4, 4 / (4 + np.exp(f)))
    assert NegativeBinomial(0.25).log_likelihood(1.0 * y, weight, f) == pytest.approx(expected)


def test_counts_without_overdispersion_give_poisson_regression():
    X = np.random.default_rng(0).normal(size=(200, 3))
    y = np.round(np.exp(1 + X[:, 0]))
    model = NegativeBinomialRegressor(0.01, 0.5, tol=1e-12).fit(X, y)
    assert model.dispersion_ == 0
    assert_allclose(
        model.coef_, regtune.PoissonRegressor(0.01, 0.5, tol=1e-12).fit(X, y).coef_, 1e-6
    )


def test_huge_counts_keep_their_digits():
    X, y, _ = draw(200, 3, 0.5, level=25)
    model = NegativeBinomialRegressor(1e-3, tol=1e-10).fit(X, y)
    # So large a count has no noise of its own, and is a Gamma variable.
    limit = regtune.GammaRegressor(1e-3 * model.dispersion_, tol=1e-12).fit(X, y)
    assert model.gap_ <= 1e-10
    assert_allclose(model.coef_, limit.coef_, atol=1e-5)


@pytest.mark.parametrize(("n_columns", "most"), [(150, 1000), (800, 1000), (40, 20)])
def test_many_columns_do_not_take_up_the_dispersion(n_columns, most, monkeypatch):
    """It is within a standard error of the estimate that knows which columns matter."""
    X, y, offset = draw(300, n_columns, 0.5)
    knowing = sm.NegativeBinomial(y, sm.add_constant(X[:, :3]), offset=offset).fit(disp=0)
    monkeypatch.setattr(negative_binomial, "_MOST_COLUMNS", most)
    model = NegativeBinomialRegressor(0.1, 1).fit(X, y, offset=offset)
    assert abs(model.dispersion_ - knowing.params[-1]) < knowing.bse[-1]


def test_a_level_without_counts_and_an_excluded_column_do_no_harm():
    X, y, _ = draw(300, 3, 0.5)
    expected = NegativeBinomialRegressor().fit(X[10:], y[10:]).dispersion_
    y[:10] = 0
    wider = np.column_stack([X, np.arange(300) < 10, y])
    model = NegativeBinomialRegressor(penalty_factors=[1, 1, 1, 1, np.inf]).fit(wider, y)
    assert model.dispersion_ == pytest.approx(expected, rel=1e-4)


def test_each_fold_estimates_its_own_and_all_are_scored_at_one(tmp_path):
    X, y, _ = draw(90, 4, 1.0)
    twin = NegativeBinomialRegressorCV([0.3, 0.03], l1_ratio=[0, 1], cv=3, tol=1e-12).fit(X, y)
    plain = clone(twin.tuning_.estimator)
    assert plain.dispersion is None
    assert twin.dispersion_ == plain.fit(X, y).dispersion_
    assert_allclose(twin.coef_, plain.coef_, atol=1e-5)
    family = sm.families.NegativeBinomial(alpha=twin.dispersion_)
    for scores, (train, test) in zip(twin.tuning_.scores, KFold(3).split(X), strict=True):
        mean = plain.set_params(alpha=0.3).fit(X[train], y[train]).predict(X[test])
        assert abs(plain.dispersion_ / twin.dispersion_ - 1) > 1e-3
        assert scores[0] == pytest.approx(-family.deviance(y[test], mean) / len(test), 1e-5)

    regtune.save(twin, tmp_path / "model.json")
    for again in (regtune.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(twin))):
        assert (again.dispersion_, again.score(X, y)) == (twin.dispersion_, twin.score(X, y))


@pytest.mark.filterwarnings("ignore")  # Some checks expect warnings, and others provoke them.
@pytest.mark.parametrize(
    "model",
    [NegativeBinomialRegressor(0.01, tol=1e-10), NegativeBinomialRegressorCV(3, cv=3, tol=1e-10)],
)
def test_check_estimator(model):
    results = check_estimator(model, on_fail=None, on_skip=None)
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}


def test_what_is_refused():
    X, y, _ = draw(40, 3, 1.0)
    with pytest.raises(ValueError, match="dispersion must"):
        NegativeBinomialRegressor(dispersion=-1).fit(X, y)
    with pytest.raises(ValueError, match="negative in a negative binomial regression; row 0"):
        NegativeBinomialRegressor().fit(X, np.append(-1, y[1:]))
    with pytest.raises(ValueError, match="cannot be compared"):
        regtune.tune(NegativeBinomialRegressor(), X, y, vary={"dispersion": [0.1, 1]})
    with (
        dask.config.set(scheduler="synchronous"),
        pytest.raises(ValueError, match="On Dask collections, dispersion must be given"),
    ):
        NegativeBinomialRegressor().fit(da.from_array(X), da.from_array(y))
