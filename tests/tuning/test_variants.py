"""`tune(vary=...)`, against scikit-learn's grid search, which refits every combination."""

import itertools

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, ShuffleSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import regtune
from regtune import ElasticNet, Lasso, LinearSVC, LogisticRegression, Ridge, tune
from regtune.tuning.tune import find_winner

pytestmark = pytest.mark.filterwarnings("ignore::regtune.GridEdgeWarning")

random = np.random.default_rng(0)
X = random.normal(size=(90, 6)) * [1, 1, 30, 1, 0.1, 1]
SIGNAL = X[:, 0] - X[:, 2] / 30 + 8 * X[:, 4]
Y = SIGNAL + X[:, 1] ** 2 + random.normal(size=90)
LABELS = (SIGNAL + random.normal(size=90) > 0.8).astype(int)
COUNTS = random.poisson(np.exp(SIGNAL / 3))
GRID = [1.0, 0.1, 0.01]
TIGHT = {"tol": 1e-12}
MSE = "neg_mean_squared_error"
MAE = "neg_mean_absolute_error"


def polynomial(model):
    return Pipeline(
        [("terms", PolynomialFeatures()), ("scale", StandardScaler()), ("model", model)]
    )


#: The estimator, y, its strength's name, what to vary, and the score.
SEARCHES = {
    "two settings": (
        ElasticNet(**TIGHT),
        Y,
        "alpha",
        {"l1_ratio": [0.1, 1.0], "standardize": [False, True]},
        MSE,
    ),
    "a fold's own model": (
        ElasticNet(**TIGHT),
        Y,
        "alpha",
        {"penalty_factors": ["adaptive", None], "l1_ratio": [0.3, 1.0]},
        MSE,
    ),
    "class weights": (
        LogisticRegression(**TIGHT),
        LABELS,
        "C",
        {"class_weight": [None, "balanced"], "fit_intercept": [False, True]},
        "neg_log_loss",
    ),
    "shared sums and class weights": (
        regtune.RidgeClassifier(**TIGHT),
        LABELS,
        "alpha",
        {"class_weight": [None, {0: 1, 1: 9}]},
        "roc_auc",
    ),
    "the loss": (
        LinearSVC(**TIGHT),
        LABELS,
        "C",
        {"loss": ["hinge", "squared_hinge"], "penalty": ["l1", "l2"]},
        "roc_auc",
    ),
    "the link": (
        regtune.TweedieRegressor(**TIGHT),
        COUNTS,
        "alpha",
        {"power": [0, 1, 1.5]},
        MAE,
    ),
    "sums that serve one link": (
        regtune.TweedieRegressor(**TIGHT),
        COUNTS,
        "alpha",
        {"power": [0, 1], "standardize": [True, False]},
        MSE,
    ),
    "earlier steps": (
        polynomial(ElasticNet(**TIGHT)),
        Y,
        "model__alpha",
        {"model__l1_ratio": [0.2, 1.0], "terms__degree": [1, 2], "scale": [None, StandardScaler()]},
        MSE,
    ),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_every_combination_scores_as_its_refits_do(name):
    estimator, y, strength, vary, scoring = SEARCHES[name]
    # With this exponent each fold is fitted at the value itself, as the grid search fits it.
    exponent = 0 if is_classifier(estimator) else 1
    options = {"cv": KFold(3), "scoring": scoring}
    winner = find_winner(estimator, X, y, grid=GRID, vary=vary, size_exponent=exponent, **options)
    combinations = [
        dict(zip(vary, each, strict=True)) for each in itertools.product(*vary.values())
    ]
    assert [each.variant.settings for each in winner.rivals] == combinations

    bests = []
    for rival, settings in zip(winner.rivals, combinations, strict=True):
        space = {key: [value] for key, value in settings.items()}
        search = GridSearchCV(estimator, space | {strength: list(rival.grid.values)}, **options)
        assert_allclose(rival.curve.mean, search.fit(X, y).cv_results_["mean_test_score"], 1e-4)
        bests.append(search)
    best = max(bests, key=lambda search: search.best_score_)

    tuning = tune(estimator, X, y, grid=GRID, vary=vary, size_exponent=exponent, **options)
    assert tuning.settings | {strength: tuning.chosen} == best.best_params_
    assert_allclose(tuning.estimator.predict(X), best.predict(X), rtol=1e-4, atol=1e-6)


def test_a_splitter_that_never_repeats_itself_gives_all_variants_the_same_splits():
    cv = ShuffleSplit(4, random_state=np.random.RandomState(0))
    vary = {"terms__degree": [1, 1], "l1_ratio": [0.5, 0.5]}
    first, *others = find_winner(polynomial(ElasticNet()), X, Y, grid=GRID, cv=cv, vary=vary).rivals
    assert len(others) == 3
    for other in others:
        assert_array_equal(other.curve.scores, first.curve.scores)


def test_variants_of_the_last_step_share_the_folds_and_their_fitted_steps(monkeypatch):
    fitted = []
    fit = StandardScaler.fit
    monkeypatch.setattr(StandardScaler, "fit", lambda *given: fitted.append(1) or fit(*given))
    vary = {"l1_ratio": [0.1, 0.5, 1]}
    winner = find_winner(polynomial(ElasticNet()), X, Y, grid=GRID, cv=4, vary=vary)
    assert len(fitted) == 1 + 4
    assert all(each.validation.folds is winner.validation.folds for each in winner.rivals)


def test_each_variant_is_left_out_in_its_own_way():
    vary = {"positive": [True, False]}
    rivals = find_winner(Ridge(**TIGHT), X[:25], Y[:25], grid=GRID, cv="loo", vary=vary).rivals
    assert [type(each.validation).__name__ for each in rivals] == [
        "CrossValidation",
        "RowValidation",
    ]
    for rival in rivals:
        estimator = Ridge(**rival.variant.settings, **TIGHT)
        search = GridSearchCV(estimator, {"alpha": GRID}, cv=LeaveOneOut(), scoring=MSE)
        expected = search.fit(X[:25], Y[:25]).cv_results_["mean_test_score"]
        assert_allclose(rival.curve.mean, expected, rtol=1e-5)


def test_the_winner_is_the_tuning_of_its_settings():
    estimator = ElasticNet()
    tuning = tune(estimator, X, Y, vary={"l1_ratio": np.array([0.0, 0.5, 1.0])}, relax=True)
    ratios = {
        ratio: tune(ElasticNet(l1_ratio=ratio), X, Y, relax=ratio > 0) for ratio in (0, 0.5, 1)
    }
    ratio = max(ratios, key=lambda ratio: np.nanmax(ratios[ratio].mean))
    assert tuning.settings == {"l1_ratio": ratio}
    assert tuning.estimator.l1_ratio == ratio
    assert (tuning.chosen, tuning.blend) == (ratios[ratio].chosen, ratios[ratio].blend)
    assert_allclose(tuning.mean, ratios[ratio].mean)
    assert f"l1_ratio = {float(ratio)}" in str(tuning)
    assert estimator.l1_ratio == 0.5
    assert ratios[1].settings == {}


@pytest.mark.parametrize("name", ["class weights", "shared sums and class weights", "the link"])
def test_on_dask_each_variant_gets_sums_of_its_own_form(name):
    estimator, y, _, vary, scoring = SEARCHES[name]
    options = {"grid": GRID, "vary": vary, "cv": 3}
    options["scoring"] = "accuracy" if scoring == "roc_auc" else scoring
    with dask.config.set(scheduler="synchronous"):
        ours = find_winner(estimator, da.from_array(X, (40, 6)), da.from_array(y, 40), **options)
    expected = find_winner(estimator, X, y, **options)
    for rival, other in zip(ours.rivals, expected.rivals, strict=True):
        assert_allclose(rival.curve.mean, other.curve.mean, rtol=1e-5)


def test_a_given_step_is_left_unfitted():
    scaler = StandardScaler()
    vary = {"scale": [scaler], "scale__with_mean": [False]}
    tuning = tune(polynomial(Lasso()), X, Y, grid=GRID, vary=vary)
    assert not tuning.estimator["scale"].with_mean
    assert vars(scaler) == vars(StandardScaler())


def test_assess_chooses_the_variant_within_each_training_set():
    vary = {"power": [1, 1.9], "standardize": [False, True]}
    options = {"grid": GRID, "vary": vary, "cv": KFold(3), "scoring": MAE}
    found = regtune.assess(regtune.TweedieRegressor(), X, COUNTS, outer=KFold(3), **options)
    for score, (train, test) in zip(found.scores, KFold(3).split(X), strict=True):
        model = tune(regtune.TweedieRegressor(), X[train], COUNTS[train], **options).estimator
        assert score == pytest.approx(-np.abs(model.predict(X[test]) - COUNTS[test]).mean())


REFUSED = [
    (Lasso(), ["positive"], "vary must be a dict"),
    (Lasso(), {"positive": True}, r"vary\['positive'\] must be a list"),
    (Lasso(), {"positive": []}, "must be a list"),
    (Lasso(), {"penalty_factors": "adaptive"}, "must be a list"),
    (Lasso(), {"alpha": [1, 2]}, "is the strength. Pass it as grid"),
    (make_pipeline(Lasso()), {"lasso__alpha": [1]}, "is the strength"),
    (Lasso(), {"ratio": [1]}, "'ratio', which is no parameter of Lasso. Lasso has alpha"),
    (polynomial(Lasso()), {"model": [Ridge()]}, "no parameter of Lasso or of an earlier step"),
    (polynomial(Lasso()), {"terms__power": [2]}, "Invalid parameter 'power'"),
    (ElasticNet(), {"l1_ratio": [0.5, 2]}, "l1_ratio must"),
    (regtune.TweedieRegressor(), {"power": [1, 2]}, "must be positive in a Gamma"),
    (regtune.TweedieRegressor(), {"power": [0, 1]}, "cannot be compared"),
    (regtune.TweedieRegressor(), {"power": [1.2, 1.5]}, "cannot be compared"),
    (regtune.QuantileRegressor(), {"quantile": [0.2, 0.5]}, "cannot be compared"),
]


@pytest.mark.parametrize(("estimator", "vary", "message"), REFUSED)
def test_refused_before_any_fit(estimator, vary, message, monkeypatch):
    monkeypatch.setattr("regtune.tuning.choice.search", lambda *_: pytest.fail("It was fitted."))
    with pytest.raises(ValueError, match=message):
        tune(estimator, X, COUNTS, vary=vary)


def test_what_needs_one_model_or_one_scale_refuses():
    with pytest.raises(ValueError, match="takes no vary"):
        regtune.stability(ElasticNet(), X, Y, vary={"l1_ratio": [0.5, 1]})
    with pytest.raises(ValueError, match="mixes the identity link with the log link"):
        regtune.assess(regtune.TweedieRegressor(), X, COUNTS, vary={"power": [0, 1]}, scoring=MAE)
    with pytest.raises(ValueError, match="nothing to tune"):
        tune(LogisticRegression(), X, LABELS, vary={"penalty": ["l2", None]})
