"""`infer` among penalized controls."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.pipeline import make_pipeline

import regtune
from benchmarks.confounding import DESIGNS, OUTCOMES, coverage, simulate
from regtune import Lasso, LinearRegression, infer
from regtune.evaluation import effects

FIVE = DESIGNS["5 confounders"]
X, Y = simulate(FIVE, "least squares", 200, seed=0)


@pytest.mark.parametrize("model", OUTCOMES)
def test_intervals_cover_among_as_many_controls_as_rows(model):
    shares = coverage(FIVE, model, 300, range(200))
    assert 0.90 <= shares.covered <= 0.98
    assert shares.noted < 0.05


def test_many_faint_confounders_mostly_get_a_note():
    assert coverage(DESIGNS["100 faint confounders"], "least squares", 400, range(20)).noted > 0.5


def test_clustered_intervals_cover_where_treatment_and_controls_vary_by_group():
    groups = np.repeat(np.arange(60), 8)
    covered = []
    for seed in range(150):
        random = np.random.default_rng(seed)
        X = random.normal(size=(60, 60))[groups] + 0.3 * random.normal(size=(480, 60))
        X[:, 0] += X[:, 1:3].sum(axis=1)
        y = X[:, :3].sum(axis=1) + random.normal(size=60)[groups] + random.normal(size=480)
        found = (infer(Lasso(), X, y, columns=0, groups=given) for given in (groups, None))
        covered.append([each.interval[0, 0] < 1 < each.interval[0, 1] for each in found])
    clustered, naive = np.mean(covered, axis=0)
    assert naive < 0.9 <= clustered


def test_the_estimate_is_that_of_a_refit_on_the_chosen_controls():
    found = infer(regtune.LassoCV(), X, Y, columns=0)
    assert {f"x{j}" for j in range(1, 6)} <= set(found.controls)
    assert len(found.controls) < 10
    used = [0, *(int(name[1:]) for name in found.controls)]
    assert_allclose(found.interval[0], infer(LinearRegression(), X[:, used], Y).interval[1])


@pytest.mark.parametrize("model", OUTCOMES)
def test_it_does_not_depend_on_units_storage_or_rows_without_weight(model):
    X, y = simulate(FIVE, model, 200, seed=1)
    estimator = OUTCOMES[model].estimator
    expected = infer(estimator, X, y, columns=0).interval
    units = np.append(1, np.logspace(-4, 4, 200))
    weight = np.append(np.full(200, 1000), np.zeros(20))
    rows = np.arange(220) % 200
    for found in (
        infer(estimator, (X + 100) * units, y, columns=0),
        infer(estimator, sparse.csr_array(X), y, columns=0),
        infer(estimator, X[rows], y[rows], columns=0, sample_weight=weight),
    ):
        assert_allclose(found.interval, expected, atol=1e-4)


@pytest.mark.parametrize(("model", "width"), [("least squares", 40), ("logistic", 8)])
def test_few_controls_are_all_kept(model, width):
    X, y = simulate(FIVE, model, 200, seed=0)
    assert len(infer(OUTCOMES[model].estimator, X[:, :width], y, columns=0).controls) == width - 1
    assert len(infer(OUTCOMES[model].estimator, X[:, : 2 * width], y, columns=0).controls) < width


def test_penalty_factors_name_the_columns_or_keep_and_exclude_controls():
    expected = infer(Lasso(), X, Y, columns=[0, 7])
    assert_allclose(infer(Lasso(penalty_factors={0: 0, 7: 0}), X, Y).coef, expected.coef)
    controls = infer(Lasso(penalty_factors={99: 0, 1: np.inf}), X, Y, columns=0).controls
    assert "x99" in controls
    assert "x1" not in controls


def test_several_classes_and_targets_share_their_controls():
    random = np.random.default_rng(0)
    X, _ = simulate(FIVE, "least squares", 600, seed=0)
    f = 0.5 * X[:, :6].sum(axis=1)
    classes = (np.outer(f, [0, 1, -1]) + random.gumbel(size=(600, 3))).argmax(axis=1)
    targets = np.outer(f, [1, -1]) + random.normal(size=(600, 2))
    for estimator, y in ((regtune.LogisticRegression(), classes), (Lasso(), targets)):
        found = infer(estimator, X, y, columns=0)
        assert (np.abs(found.coef[:, 0] - [0.5, -0.5]) < 3 * found.se[:, 0]).all()
        assert (found.se < 0.2).all()


def test_rare_words_that_separate_the_classes_do_not_spoil_the_estimate():
    random = np.random.default_rng(0)
    words = sparse.random_array((4000, 300), density=0.004, rng=0, format="csr")
    treatment = random.normal(size=4000)
    f = 0.5 * treatment + words[:, :100] @ np.tile([60.0, -60.0], 50)
    labels = f + random.logistic(size=4000) > 0
    X = sparse.hstack([treatment[:, None], words], format="csr")
    found = infer(regtune.LogisticRegression(), X, labels, columns=0)
    assert len(found.controls) > 60
    assert abs(found.coef[0] - 0.5) < 3 * found.se[0] < 0.15
    dense = infer(regtune.LogisticRegression(), np.flip(X.toarray(), axis=1), labels, columns=-1)
    assert_allclose(found.interval, dense.interval, rtol=1e-4)


def test_a_treatment_that_the_controls_determine_has_no_interval():
    found = infer(Lasso(), np.column_stack([X, 2 * X[:, 0]]), Y, columns=0)
    assert np.isnan(found.interval).all()
    assert "depends on the others" in repr(found)


def test_a_selection_that_runs_out_of_rows_says_so(monkeypatch):
    monkeypatch.setattr(effects, "_FEWEST_EVENTS", 70)
    assert "leave a bias" in repr(infer(Lasso(), X, Y, columns=0))


def test_a_category_is_measured_against_its_commonest_level():
    arm = np.random.default_rng(0).choice(["a", "b", "c"], 200, p=[0.2, 0.5, 0.3])
    table = pd.DataFrame({"arm": arm, "site": np.tile([*"wxyz"], 50), "age": X[:, 1]})
    pipeline = make_pipeline(regtune.TableEncoder(), Lasso())
    weight = np.arange(200) % 5 > 0
    groups = np.arange(200) // 4
    found = infer(pipeline, table, Y, columns="arm", groups=groups, sample_weight=weight)
    fit = smf.ols("y ~ C(arm, Treatment('b')) + site + age", table.assign(y=Y)[weight]).fit(
        cov_type="cluster", cov_kwds={"groups": groups[weight]}
    )
    assert list(found.to_frame()["feature"]) == ["arm=a", "arm=c"]
    assert_allclose([found.coef, found.se], [fit.params[1:3], fit.bse[1:3]])


@pytest.mark.parametrize(
    ("estimator", "options", "cause"),
    [
        (Lasso(), {}, "needs columns"),
        (Lasso(), {"columns": []}, "at least one"),
        (Lasso(), {"columns": "dose"}, "unknown column: 'dose'"),
        (Lasso(), {"columns": 201}, "X has 201 columns"),
        (Lasso(), {"columns": 0, "groups": np.zeros(200)}, "at least 2 groups"),
        (Lasso(), {"columns": 0, "level": 95}, "level"),
        (Lasso(positive=True), {"columns": 0}, "bounds"),
        (Lasso().fit(X, Y, offset=Y / 2), {"columns": 0}, "fitted with offset="),
        (regtune.QuantileRegressor(), {"columns": 0}, "smooth loss"),
        (LinearRegression(), {}, "more observations than"),
        (make_pipeline(SelectKBest(f_regression), Lasso()), {"columns": 0}, "looks at y"),
    ],
)
def test_what_cannot_be_estimated_is_refused(estimator, options, cause):
    with pytest.raises(ValueError, match=cause):
        infer(estimator, X, Y, **options)


def test_too_many_terms_are_refused_before_any_fit():
    wide = sparse.random_array((50, 6000), density=0.01, rng=0)
    with pytest.raises(ValueError, match="limited to 5,000 terms"):
        infer(LinearRegression(), wide, Y[:50])
