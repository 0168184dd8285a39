"""The estimators keep scikit-learn's protocol, and work inside its meta-estimators."""

from functools import partial

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import regtune
from regtune.families.squared import Squared
from tests.estimators.catalog import (
    ESTIMATORS,
    LEAST_SQUARES,
    any_edge,
    assert_same_model,
    decisions,
    each,
)

pytestmark = any_edge

ONE_OF_EACH = ["ridge", "lasso", "elastic_net", "ridge_classifier", "logistic_l2", "one_vs_rest"]
WEIGHT, GROUPS = np.linspace(0.3, 3, 60), np.arange(60) // 4
EXPORTED = [getattr(regtune, name) for name in regtune.__all__]
DOCUMENTED = [kind for kind in EXPORTED if hasattr(kind, "get_params") and hasattr(kind, "predict")]


@pytest.fixture(params=[False, True], ids=["routing off", "routing on"])
def routing(request):
    with sklearn.config_context(enable_metadata_routing=request.param):
        yield request.param


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", ESTIMATORS, ids=lambda kind: kind.__name__)
def test_check_estimator(kind):
    estimator = kind(tol=1e-10)
    quicker = {"cv": 3, "alphas": 8} if hasattr(estimator, "eps") else {"cv": 3, "Cs": 4}
    if quicker.keys() <= estimator.get_params().keys():
        estimator.set_params(**quicker)
    results = check_estimator(estimator, on_fail=None)
    failures = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not failures
    assert sum(result["status"] == "passed" for result in results) > 50


def with_weights(estimator, routing):
    return estimator.set_fit_request(sample_weight=True) if routing else estimator


def plain_and_tuned(kind):
    return [kind()] if kind is LEAST_SQUARES else [kind(), kind.twin(grid=kind.grid, cv=3)]


@each([LEAST_SQUARES, *ONE_OF_EACH])
def test_a_pipeline_hands_on_the_weights(kind, routing):
    X, y = kind.data()
    for model in plain_and_tuned(kind):
        scaler = StandardScaler()
        pipeline = make_pipeline(scaler, with_weights(clone(model), routing))
        if routing:
            scaler.set_fit_request(sample_weight=False)
        key = "sample_weight" if routing else f"{pipeline.steps[-1][0]}__sample_weight"
        pipeline.fit(X, y, **{key: WEIGHT})
        assert_same_model(pipeline[-1], model.fit(scaler.transform(X), y, WEIGHT), atol=1e-12)


@each([LEAST_SQUARES, *ONE_OF_EACH])
def test_cross_val_score_and_grid_search_equal_a_loop(kind, routing):
    X, y = kind.data()
    cv, scorer = GroupKFold(2), get_scorer("accuracy" if kind.n_classes else "r2")
    if routing:
        scorer.set_score_request(sample_weight=False)
    for model in plain_and_tuned(kind):
        expected = [
            clone(model).fit(X[train], y[train], WEIGHT[train]).score(X[test], y[test])
            for train, test in cv.split(X, y, GROUPS)
        ]
        model, options = with_weights(model, routing), {"cv": cv, "scoring": scorer}
        metadata = {"sample_weight": WEIGHT} | ({"groups": GROUPS} if routing else {})
        groups = None if routing else GROUPS
        scores = cross_val_score(model, X, y, groups=groups, params=metadata, **options)
        assert_allclose(scores, expected)

        search = GridSearchCV(model, {"standardize": [False, True]}, **options)
        search.fit(X, y, groups=GROUPS)
        scores = [
            cross_val_score(model, X, y, cv=list(cv.split(X, y, GROUPS))).mean()
            for model in (clone(model), clone(model).set_params(standardize=True))
        ]
        assert_allclose(search.cv_results_["mean_test_score"], scores)


@each(["ridge_classifier", "logistic_l2", "multinomial_l2", "l2_hinge", "one_vs_rest"])
def test_calibration_wraps_the_weighted_fit(kind, routing):
    X, y = kind.data()
    for model in plain_and_tuned(kind):
        calibrated = CalibratedClassifierCV(with_weights(model, routing), cv=2, ensemble=False)
        calibrated.fit(X, y, sample_weight=WEIGHT)
        inner = calibrated.calibrated_classifiers_[0].estimator
        assert_allclose(decisions(inner, X), decisions(model.fit(X, y, WEIGHT), X))
        assert_allclose(calibrated.predict_proba(X).sum(axis=1), 1)
        assert calibrated.score(X, y) > 0.55


@each(ONE_OF_EACH)
@pytest.mark.parametrize("inner", [GroupKFold(3), 3], ids=["splitter", "count"])
def test_groups_reach_a_nested_twin(kind, inner, routing):
    X, y = kind.data()
    twin, outer = kind.twin(grid=kind.grid, cv=inner), GroupKFold(2)
    if routing and inner == 3:
        twin.set_fit_request(groups=True)
    options = {"params": {"groups": GROUPS}} | ({} if routing else {"groups": GROUPS})
    fits = cross_validate(twin, X, y, cv=outer, return_estimator=True, **options)["estimator"]
    for fit, (train, _) in zip(fits, outer.split(X, y, GROUPS), strict=True):
        expected = twin.fit(X[train], y[train], groups=GROUPS[train])
        assert_allclose(fit.tuning_.scores, expected.tuning_.scores)


@pytest.mark.parametrize("kind", DOCUMENTED)
def test_the_docstring_describes_each_parameter_once(kind):
    section = kind.__doc__.split("Parameters\n----------\n")[1].split("\n\n")[0]
    heads = [line.split(" : ")[0] for line in section.splitlines() if not line.startswith(" ")]
    assert sorted(", ".join(heads).split(", ")) == sorted(kind().get_params())


def test_a_twin_describes_its_own_attributes_and_those_that_it_takes_on():
    section = regtune.ElasticNetCV.__doc__.split("Attributes\n----------\n")[1].split("\n\n")[0]
    heads = [line.split(" : ")[0] for line in section.splitlines() if not line.startswith(" ")]
    fitted = regtune.ElasticNetCV([1.0], cv=2).fit(np.eye(4), [1.0, 2, 3, 5])
    found = {name for name in vars(fitted) if name.endswith("_")}
    assert set(", ".join(heads).split(", ")) == found - {"n_features_in_", "uses_offset_"}


def test_a_family_is_one_small_class_and_checks_its_targets():
    class Positive(Squared):
        def check(self, y):
            if (y <= 0).any():
                raise ValueError(f"row {(y[:, 0] <= 0).argmax()} is not positive")

    class PositiveRidge(regtune.Ridge):
        def _settings(self):
            return super()._settings() | {"family": Positive()}

    X, y = np.eye(3), np.array([1.0, 2, -1])
    for model in (PositiveRidge(), make_pipeline(StandardScaler(), PositiveRidge())):
        for fit in (model.fit, partial(regtune.fit_path, model)):
            with pytest.raises(ValueError, match="row 2 is not positive"):
                fit(X, y)
        with pytest.raises(ValueError, match="row 2 is not positive"):
            regtune.fit_path(model, X, y, sample_weight=[0, 1, 1])


@any_edge
@pytest.mark.parametrize("name", [name for name in regtune.__all__ if "MultiTask" in name])
def test_multi_task_models_pass_the_estimator_checks(name):
    options = {"alphas": 5} if name.endswith("CV") else {"alpha": 0.01}
    check_estimator(getattr(regtune, name)(**options))
