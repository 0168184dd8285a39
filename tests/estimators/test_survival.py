"""Cox regression as users meet it: its inputs, its errors, and its place in the other tools."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import regtune
from regtune import CoxRegression, CoxRegressionCV, fit_path, tune

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(150, 6))
TIME = np.ceil(20 * RANDOM.exponential(np.exp(X[:, 1] / 2 - X[:, 0])))
EVENT = RANDOM.random(150) < 0.7
Y = np.column_stack([TIME, EVENT])
RECORDS = np.rec.fromarrays([EVENT, TIME], names="dead,days")
SITES = np.array(["north", "south", "east"])[np.arange(150) % 3]
TIMES = [30, 0, 5, 5.5]


@pytest.mark.parametrize(
    "y",
    [
        Y.tolist(),
        RECORDS,
        RECORDS[["days", "dead"]],
        pd.DataFrame({"days": TIME, "dead": EVENT}),
        pl.DataFrame({"days": TIME, "dead": EVENT}),
        np.column_stack([0 * TIME - 1000, TIME - 1000, EVENT]),
    ],
)
def test_every_form_of_y_gives_the_same_fit(y):
    found, expected = (CoxRegression(0.1).fit(X, each) for each in (y, Y))
    assert_allclose(found.coef_, expected.coef_)
    assert found.score(X, y) == expected.score(X, Y)


def test_cutting_each_row_in_two_changes_nothing():
    cut = TIME * RANDOM.uniform(0.1, 0.9, 150)
    y = np.vstack([np.column_stack([0 * cut, cut, 0 * cut]), np.column_stack([cut, Y])])
    halves, whole = CoxRegression(0).fit(np.vstack([X, X]), y), CoxRegression(0).fit(X, Y)
    assert_allclose(halves.predict_survival(X, TIMES), whole.predict_survival(X, TIMES), atol=1e-7)


def test_a_weight_counts_as_copies_under_breslows_rule():
    counts, model = RANDOM.integers(0, 4, 150), CoxRegression(0.1, ties="breslow", tol=1e-12)
    copied = model.fit(X.repeat(counts, 0), Y.repeat(counts, 0)).predict_survival(X, TIMES)
    assert_allclose(model.fit(X, Y, counts).predict_survival(X, TIMES), copied, atol=1e-6)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_columns_far_from_zero_change_nothing(l1_ratio, storage):
    far = storage(np.column_stack([X, 0 * TIME]) + np.array([2000, 1.7e9, 0, 0, 0, -50, 3]))
    found, expected = (CoxRegressionCV(20, l1_ratio=l1_ratio).fit(each, Y) for each in (far, X))
    assert found.tuning_.max_gap <= 1e-6
    assert_allclose(found.tuning_.mean, expected.tuning_.mean, rtol=1e-4)
    assert_allclose(found.alphas_, expected.alphas_, rtol=1e-6)
    assert_allclose(found.coef_, [*expected.coef_, 0], atol=1e-3)
    curves = found.predict_survival(far, TIMES)
    assert_allclose(curves, expected.predict_survival(X, TIMES), atol=1e-3)
    assert_allclose(found.tuning_.path.predict(far)[5], far @ found.tuning_.path.coef[5])


def test_every_point_of_a_path_has_its_own_survival_curves():
    path = fit_path(CoxRegression(l1_ratio=1, tol=1e-10), X + 100, Y, strata=SITES)
    path = pickle.loads(pickle.dumps(path))
    for alpha, error in [(path.grid[30], 1e-5), (path.grid[30:32].mean(), 1e-3)]:
        alone = CoxRegression(alpha, 1, tol=1e-10).fit(X + 100, Y, strata=SITES)
        found, expected = (
            model.predict_survival(X + 100, TIMES, strata=SITES)
            for model in (path.at(alpha), alone)
        )
        assert_allclose(found, expected, atol=error)
    assert path.n_nonzero[0] == 0 < path.n_nonzero[1]
    assert path.score(X, Y, strata=SITES)[30] == path.estimator(30).score(X, Y, strata=SITES)


@pytest.mark.parametrize("options", [{}, {"relax": True}, {"penalty_factors": "adaptive"}])
def test_a_twin_is_saved_with_its_baseline_hazard(options, tmp_path):
    rows = {"strata": pd.Series(SITES), "offset": X[:, 5] / 3}
    model = CoxRegressionCV(10, l1_ratio=1, **options).fit(X, RECORDS, **rows)
    regtune.save(model, tmp_path / "model.json")
    curves = regtune.load(tmp_path / "model.json").predict_survival(X, TIMES, **rows)
    assert_array_equal(curves, model.predict_survival(X, TIMES, **rows))
    # With the baseline of the very same f, each stratum expects about the events that it has.
    own_times = model.predict_survival(X, TIME, **rows).diagonal()
    assert -np.log(own_times).sum() == pytest.approx(EVENT.sum(), rel=0.1)


def test_a_stratum_without_events_survives():
    y = np.column_stack([TIME, EVENT & (SITES != "north")])
    curves = CoxRegression().fit(X, y, strata=SITES).predict_survival(X, 30, strata=SITES)
    assert_array_equal(curves[:, 0] == 1, SITES == "north")


@pytest.mark.parametrize("scoring", [None, "concordance"])
def test_folds_without_events_leave_the_scores_finite(scoring):
    y = np.column_stack([TIME, EVENT & (np.arange(150) < 50)])
    tuning = tune(CoxRegression(l1_ratio=1), X, y, cv=3, grid=10, scoring=scoring)
    assert np.isfinite(tuning.scores).all()
    assert tuning.max_gap <= 1e-6
    assert np.ptp(tuning.scores[0]) == 0  # Its training rows have none, so its model stays empty.


@pytest.mark.filterwarnings("ignore::regtune.GridEdgeWarning")
def test_a_wild_held_out_row_gets_its_true_score():
    wild, splits = X.copy(), [(np.arange(100), np.arange(100, 150))]
    wild[-1, 0], y = 1e6, np.vstack([Y[:-1], [1000, 0]])
    tuning = tune(CoxRegression(l1_ratio=1), wild, y, cv=splits, grid=[10, 0.01])
    f = CoxRegression(0.01, 1).fit(X[:100], Y[:100]).predict(wild)[-1]
    # It fills every risk set, and each event loses its f.
    assert tuning.mean[1] == pytest.approx(-2 * f * y[:, 1].sum() / 50, rel=1e-2)
    assert tuning.chosen == 10


def test_a_column_that_orders_the_events_is_certified_with_f_in_the_thousands():
    ranks = np.column_stack([np.arange(1000.0), np.ones(1000)])
    model = CoxRegression(1e-3, l1_ratio=1).fit(ranks[:, :1], ranks)
    assert model.gap_ <= 1e-6
    assert np.ptp(model.predict(ranks[:, :1])) > 5000


def test_scores_in_a_pipeline_are_those_of_scikit_learns_loop():
    pipeline = make_pipeline(StandardScaler(), CoxRegression(0.3))
    expected = cross_val_score(pipeline, X, RECORDS)
    for scoring in ("concordance", lambda model, X, y: model.score(X, y[["days", "dead"]])):
        tuning = tune(pipeline, X, RECORDS, grid=[0.3], scoring=scoring)
        assert_allclose(tuning.scores[:, 0], expected)


def test_the_study_the_assessment_and_the_plots_take_it():
    model, options = CoxRegression(l1_ratio=1), {"grid": 10, "strata": SITES}
    study = regtune.scaling_study(model, X, Y, **options)
    assert study.estimator.predict_survival(X, TIMES, strata=SITES).shape == (150, 4)
    scoring = ["neg_partial_likelihood_deviance", "concordance"]
    assessment = regtune.assess(model, X, Y, outer=3, scoring=scoring, **options)
    assert assessment.mean > assessment.baseline
    assert assessment.metrics["concordance"] > 0.65
    assert assessment.baselines["concordance"] == pytest.approx(0.5)
    assert 0 in regtune.stability(model, X, Y, n_subsamples=20, strata=SITES).selected
    ax = regtune.plot.cv_curve(tune(model, X, Y, **options), ax=Figure().subplots())
    assert "partial-likelihood deviance" in ax.get_ylabel().lower()


def spoiled(column, value):
    y = np.column_stack([0 * TIME, Y])
    y[7, column] = value
    return y


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": TIME}, r"columns \(time, event\)"),
        ({"y": Y[:9]}, "inconsistent numbers"),
        ({"y": Y[:, ::-1]}, "must end in the event"),
        ({"y": spoiled(2, 2)}, "must end in the event.*row 7"),
        ({"y": spoiled(0, TIME[7])}, "stop after its start; row 7"),
        ({"y": spoiled(1, np.nan)}, "missing or infinite; row 7"),
        ({"y": spoiled(1, -1)[:, 1:]}, "negative time; row 7"),
        ({"y": Y * [1, 0]}, "no events"),
        ({"y": Y, "sample_weight": ~EVENT}, "no events"),
        ({"y": Y, "strata": [None, *SITES[1:]]}, "strata.*missing"),
        ({"y": Y, "strata": SITES[1:]}, "X and strata"),
        ({"y": da.from_array(Y), "X": da.from_array(X)}, "Cox.*Dask"),
    ],
)
@pytest.mark.parametrize("kind", [CoxRegression, CoxRegressionCV])
def test_bad_data_are_named(kind, arguments, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(**{"X": X} | arguments)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"cv": "alo"}, "Cox"), ({"scoring": "r2"}, "concordance"), ({"ties": "exact"}, "efron")],
)
def test_what_is_not_supported_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        CoxRegressionCV(**options).fit(X, Y)


def test_a_prediction_needs_what_the_fit_had():
    model = CoxRegression().fit(X, Y, strata=SITES, offset=X[:, 0])
    for rows, message in [
        ({"strata": SITES}, "with an offset"),
        ({"offset": 0}, "with strata"),
        ({"offset": 0, "strata": ["west"] * 150}, "'west'"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict_survival(X, TIMES, **rows)
    with pytest.raises(ValueError, match="no row outlasts an event"):
        model.score(X, Y * [1, 0], offset=0)


def with_outcomes(kind):
    """For scikit-learn's checks, which know only a y of one column."""

    def outcomes(y):
        time = y if y is None or sparse.issparse(y) else np.asarray(y)
        return np.c_[np.abs(time).astype(float), np.ones(len(time))] if np.ndim(time) else y

    class Adapted(kind):
        def fit(self, X, y):
            return super().fit(X, outcomes(y))

        def score(self, X, y):
            return super().score(X, outcomes(y))

    Adapted.__qualname__ = name = f"Adapted{kind.__name__}"
    globals()[name] = Adapted  # Where pickle looks for it.
    return Adapted


@pytest.mark.filterwarnings("ignore::regtune.GridEdgeWarning")
@estimator_checks.parametrize_with_checks(
    [with_outcomes(CoxRegression)(), with_outcomes(CoxRegressionCV)(3, cv=2)]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
