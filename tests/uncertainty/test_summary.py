"""`summary()` and `infer` without a penalty, against statsmodels."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import regtune
from regtune import infer
from regtune.estimators import estimates

N = 300
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(N, 3)) * [1, 20, 0.1] + [0, 500, 0]
A = sm.add_constant(X)
F = 0.5 * X[:, 0] + 0.01 * (X[:, 1] - 500)
OFFSET = RANDOM.normal(size=N) / 4
COPIES = RANDOM.integers(1, 4, size=N)
GROUPS = RANDOM.integers(40, size=N)
LOG = sm.families.links.Log()
COUNTS = RANDOM.poisson(np.exp(F))
AMOUNTS = RANDOM.gamma(2, np.exp(F))
LABELS = (RANDOM.random(N) < expit(F)) * 1
CLASSES = (np.outer(F, [0, 1, -1]) + RANDOM.gumbel(size=(N, 3))).argmax(axis=1)

MODELS = {
    "ridge": (partial(regtune.Ridge, 0), sm.families.Gaussian(), F + RANDOM.normal(size=N)),
    "lasso": (partial(regtune.Lasso, 0), sm.families.Gaussian(), AMOUNTS),
    "logistic": (partial(regtune.LogisticRegression, C=np.inf), sm.families.Binomial(), LABELS),
    "poisson": (partial(regtune.PoissonRegressor, 0), sm.families.Poisson(), COUNTS),
    "gamma": (partial(regtune.GammaRegressor, 0), sm.families.Gamma(LOG), AMOUNTS),
    "tweedie": (
        partial(regtune.TweedieRegressor, 1.5, 0),
        sm.families.Tweedie(LOG, 1.5),
        AMOUNTS * COUNTS,
    ),
    "negbin": (
        partial(regtune.NegativeBinomialRegressor, 0, dispersion=0.5),
        sm.families.NegativeBinomial(alpha=0.5),
        RANDOM.poisson(AMOUNTS),
    ),
}
each_model = pytest.mark.parametrize(("make", "family", "y"), MODELS.values(), ids=MODELS)


def sandwich_parts(fit):
    """The inverse of Fisher's information, and each row's score, at a dispersion of 1."""
    return fit.normalized_cov_params, fit.model.score_obs(fit.params, scale=1.0)


@each_model
@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_a_summary_is_that_of_statsmodels(make, family, y, store):
    summary = make(tol=1e-12).fit(store(X), y, offset=OFFSET).summary(0.9)
    fit = sm.GLM(y, A, family, offset=OFFSET).fit(tol=1e-13, use_t=bool(np.isfinite(summary.df)))
    assert summary.terms == ("intercept", "x0", "x1", "x2")
    assert np.isfinite(summary.df) == (fit.scale != 1)
    assert_allclose([summary.coef, summary.se], [fit.params, fit.bse], rtol=1e-4)
    assert_allclose(summary.p, fit.pvalues, rtol=1e-3)
    assert_allclose(summary.interval, fit.conf_int(0.1), rtol=1e-3)
    assert summary.sigma**2 == pytest.approx(fit.scale, rel=1e-5)


@each_model
def test_frequency_weights_are_copies_of_rows(make, family, y):
    rows = np.repeat(np.arange(N), COPIES)
    weighted = make(tol=1e-12).fit(X, y, COPIES).summary(weights="frequency")
    assert_allclose(weighted.se, make(tol=1e-12).fit(X[rows], y[rows]).summary().se, rtol=1e-5)
    weighted = infer(make(), X, y, sample_weight=COPIES, weights="frequency")
    assert_allclose(weighted.interval, infer(make(), X[rows], y[rows]).interval, rtol=1e-4)


@each_model
def test_other_weights_have_no_scale(make, family, y):
    small, large = (make(tol=1e-12).fit(X, y, k * COPIES).summary() for k in (0.01, 1000))
    assert_allclose(small.se, large.se, rtol=1e-5)


@each_model
def test_robust_errors_are_hc3(make, family, y):
    fit = sm.GLM(y, A, family, var_weights=COPIES, offset=OFFSET).fit(tol=1e-13)
    bread, scores = sandwich_parts(fit)
    scores = scores / (1 - fit.get_hat_matrix_diag(observed=False)[:, None])
    found = infer(make(), X, y, sample_weight=COPIES, offset=OFFSET)
    assert_allclose(found.se, np.sqrt(np.diag(bread @ scores.T @ scores @ bread)), rtol=1e-4)


@pytest.mark.parametrize("name", ["ridge", "logistic", "poisson"])
def test_clustered_errors_are_those_of_statsmodels(name):
    make, family, y = MODELS[name]
    fit = sm.GLM(y, A, family).fit(cov_type="cluster", cov_kwds={"groups": GROUPS}, use_t=True)
    found = infer(make(), X, y, groups=[f"clinic {k}" for k in GROUPS])
    assert_allclose(found.se, fit.bse, rtol=1e-5)
    assert_allclose(found.interval, fit.conf_int(), rtol=1e-4)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_least_squares_is_the_same_by_any_estimator(fit_intercept):
    Y = np.column_stack([AMOUNTS, COUNTS])
    plain = regtune.LinearRegression(fit_intercept=fit_intercept)
    expected = plain.fit(X, Y, COPIES).summary()
    found = regtune.Ridge(0, fit_intercept=fit_intercept).fit(X, Y, COPIES).summary()
    for name in ("coef", "se", "p", "sigma", "r2", "adjusted_r2"):
        assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-6)
    fit = sm.OLS(COUNTS, A if fit_intercept else X).fit(cov_type="HC3")
    assert_allclose(infer(plain, X, Y).se[1], fit.bse)


def test_several_classes_are_measured_against_the_first():
    model = regtune.LogisticRegression(penalty=None, tol=1e-12)
    labels = np.array(["a", "b", "c"])[CLASSES]
    summary = model.fit(X, labels).summary()
    fit = sm.MNLogit(CLASSES, A).fit(disp=0)
    assert_allclose([summary.coef, summary.se], [fit.params.T, fit.bse.T], rtol=1e-4)
    assert summary.to_frame()["class"].to_list() == ["b"] * 4 + ["c"] * 4

    scores = pd.DataFrame(fit.model.score_obs(fit.params)).groupby(GROUPS).sum().to_numpy()
    variances = np.square(scores @ fit.cov_params()).sum(axis=0) * 40 / 39 * (N - 1) / (N - 8)
    assert_allclose(infer(model, X, labels, groups=GROUPS).se.ravel() ** 2, variances, rtol=1e-4)


def test_trials_count_as_their_successes_and_failures():
    successes = np.random.default_rng(1).binomial(COPIES, expit(F))
    model = regtune.LogisticRegression(C=np.inf).fit(X, successes, trials=COPIES)
    fit = sm.GLM(np.column_stack([successes, COPIES - successes]), A, sm.families.Binomial()).fit()
    assert_allclose(model.summary().se, fit.bse, rtol=1e-4)
    assert_allclose(model.summary().to_frame()["odds_ratio"], np.exp(fit.params), rtol=1e-3)


@pytest.mark.parametrize(
    "model",
    [
        regtune.LinearSVC(C=np.inf),
        regtune.RidgeClassifier(0),
        regtune.LogisticRegression(C=np.inf, class_weight={0: 50}),
    ],
)
def test_a_loss_that_is_no_likelihood_gets_errors_like_the_bootstraps(model):
    random = np.random.default_rng(0)
    summary = model.fit(X, LABELS).summary()
    resamples = random.integers(N, size=(300, N))
    spread = np.std([model.fit(X[rows], LABELS[rows]).coef_.ravel() for rows in resamples], axis=0)
    assert_allclose(summary.se[1:], spread, rtol=0.2)


def test_overdispersed_counts_get_a_note():
    model = regtune.PoissonRegressor(0)
    assert "too small" in repr(model.fit(X, MODELS["negbin"][2]).summary())
    assert not model.fit(X, COUNTS).summary().notes


def test_dependent_and_distant_columns_leave_the_other_errors_alone():
    model = regtune.LogisticRegression(C=np.inf, tol=1e-12)
    expected = model.fit(X, LABELS).summary()
    wider = np.column_stack([X[:, 0] + 1.7e9, X[:, 1:], 2 * X[:, 2], np.zeros(N)])
    found = model.fit(wider, LABELS).summary()
    assert_array_equal(np.isnan(found.se), [False, False, False, True, True, True])
    assert_allclose(found.se[1:3], expected.se[1:3], rtol=1e-5)


@pytest.mark.parametrize("name", ["logistic", "poisson", "tweedie"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_level_without_events_has_no_error_and_the_rest_are_those_without_it(name, sign):
    make, _, y = MODELS[name]
    is_level = np.arange(N) < 6
    wider = np.column_stack([X, is_level if sign > 0 else ~is_level])
    with pytest.warns(ConvergenceWarning):
        summary = make().fit(wider, y * ~is_level).summary()
    for found, expected in [
        (summary, make().fit(X[6:], y[6:]).summary()),
        (infer(make(), wider, y * ~is_level), infer(make(), X[6:], y[6:])),
    ]:
        assert np.isnan(found.se[-1])
        assert_allclose(found.se[1:4], expected.se[1:], rtol=0.02)
        assert "outcome of 6 rows" in found.notes[0]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (regtune.LogisticRegression(), LABELS, "regtune.infer"),
        (regtune.LassoCV(), AMOUNTS, "regtune.infer"),
        (regtune.CoxRegression(), np.column_stack([AMOUNTS, LABELS]), "regtune.infer"),
        (regtune.QuantileRegressor(alpha=0), AMOUNTS, "smooth loss"),
        (regtune.PoissonRegressor(0, positive=True), COUNTS, "bounds"),
        (regtune.PoissonRegressor(0, penalty_factors=[1, 1, np.inf]), COUNTS, "excluded"),
        (regtune.PoissonRegressor(0, max_iter=1), 50 * COUNTS, "did not converge"),
        (regtune.LogisticRegression(C=np.inf), F > 0, "separate the outcomes completely"),
    ],
)
def test_errors_that_would_mislead_are_refused(model, y, cause):
    with pytest.raises(NotFittedError):
        model.summary()
    with pytest.raises(ValueError, match=cause):
        model.fit(X, y).summary()


@pytest.mark.parametrize("limit", ["_MOST_TERMS", "_MOST_WORK"])
def test_a_large_fit_leaves_its_errors_to_infer(limit, monkeypatch):
    monkeypatch.setattr(estimates, limit, 3)
    with pytest.raises(ValueError, match=r"For more, use regtune\.infer"):
        regtune.PoissonRegressor(0).fit(X, COUNTS).summary()
    assert np.isfinite(infer(regtune.PoissonRegressor(0), X, COUNTS).se).all()


def test_a_summary_is_pickled_without_the_rows_and_ends_with_a_penalty():
    model = regtune.PoissonRegressor(0).fit(pd.DataFrame(X, columns=[*"abc"]), COUNTS)
    stored = pickle.dumps(model)
    assert len(stored) < X.nbytes / 2
    assert list(pickle.loads(stored).summary().to_frame()["feature"]) == ["intercept", *"abc"]
    with pytest.raises(ValueError, match="without a penalty"):
        model.set_params(alpha=1).fit(X, COUNTS).summary()
