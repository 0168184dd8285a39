"""Other packages take our models: scikit-learn's own classes, ONNX and SHAP."""

import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import shap
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import regtune
from regtune import LogisticRegression, Ridge, RidgeClassifier, TableEncoder, to_sklearn
from tests.estimators.catalog import EVERY, KINDS, any_edge, decisions, each, import_companion

pytestmark = any_edge

ONE_OF_EACH = [
    *("least_squares", "ridge", "lasso", "elastic_net", "ridge_classifier", "ridge_classifier_3"),
    *("logistic_l1", "multinomial_l2", "l2_squared_hinge", "one_vs_rest"),
]


def assert_converts(model, X):
    stored = pickle.dumps(to_sklearn(model))
    assert b"regtune" not in stored
    theirs = pickle.loads(stored)
    for method in ("predict", "decision_function", "predict_proba"):
        assert hasattr(theirs, method) == hasattr(model, method)
        if hasattr(model, method):
            found, expected = getattr(theirs, method)(X), getattr(model, method)(X)
            check = assert_allclose if expected.dtype == float else assert_array_equal
            check(found, expected, strict=True)
    return theirs


@each(EVERY)
@pytest.mark.filterwarnings("error")
def test_the_class_of_the_same_name_predicts_the_same(kind):
    X, y = kind.data()
    frame = pd.DataFrame(X, columns=list("abcde"))
    labels = np.array(["x", "y", "z"])[y] if kind.n_classes else y
    model = kind(standardize=True, tol=1e-6).fit(frame, labels)
    assert type(assert_converts(model, frame)).__name__ == type(model).__name__


@each(["ridge", "lasso", "ridge_classifier_3", "logistic_l2", "l2_squared_hinge"])
def test_a_twin_becomes_the_plain_class_at_the_chosen_value(kind):
    X, y = kind.data()
    twin = kind.twin(grid=kind.grid).fit(X, y)
    parameters, chosen = assert_converts(twin, X).get_params(), twin.tuning_.chosen
    if kind.loss == "logistic" and "alpha" in parameters:
        assert parameters["alpha"] == 1 / chosen
    else:
        assert parameters[kind.parameter] == chosen


def test_legacy_attributes_become_plain_parameters():
    X, y = KINDS["multinomial_l1"].data()
    twin = KINDS["multinomial_l1"].twin(grid=[0.5, 2], use_legacy_attributes=True).fit(X, y)
    assert np.ndim(assert_converts(twin, X).l1_ratio) == 0


def test_pipelines_and_every_shape_of_target_convert():
    X, y = KINDS["multinomial_l2"].data()
    assert_converts(make_pipeline(StandardScaler(), LogisticRegression(alpha=3)).fit(X, y), X)
    assert_converts(LogisticRegression().fit(X, y, y != 1), X)
    assert_converts(Ridge([1, 9]).fit(X, X[:, :2]), X)
    assert_converts(Ridge().fit(X, X[:, :1]), X)
    assert_converts(RidgeClassifier().fit(X, (X[:, :2] > 0).astype(int)), X)


def test_what_scikit_learn_cannot_hold_is_refused():
    X, y = KINDS["ridge"].data()
    with pytest.raises(ValueError, match="fitted with an offset"):
        to_sklearn(Ridge().fit(X, y, offset=y / 2))
    frame = pd.DataFrame(X, columns=list("abcde"))
    with pytest.raises(ValueError, match="no TableEncoder"):
        to_sklearn(make_pipeline(TableEncoder(), Ridge()).fit(frame, y))


@each(ONE_OF_EACH)
def test_onnx_predicts_the_same(kind):
    to_onnx = import_companion("skl2onnx").to_onnx
    X, y = kind.data()
    X = X.astype(np.float32)
    model = kind(standardize=True, tol=1e-6).fit(X, y)
    options = {"zipmap": False} if kind.loss == "logistic" else None
    graph = to_onnx(to_sklearn(model), X[:1], options=options).SerializeToString()
    outputs = onnxruntime.InferenceSession(graph).run(None, {"X": X})
    assert_allclose(outputs[0].ravel(), model.predict(X), atol=1e-5)
    if kind.loss == "logistic":
        assert_allclose(outputs[1], model.predict_proba(X), atol=1e-5)


@each(ONE_OF_EACH)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_shap_values_add_up_to_the_decision(kind, fit_intercept):
    X, y = kind.data()
    model = kind(fit_intercept=fit_intercept, tol=1e-6).fit(X, y)
    parts = shap.Explainer(model, X)(X)
    total = parts.values.sum(axis=1).reshape(len(X), -1) + parts.base_values.reshape(len(X), -1)
    assert_allclose(total, decisions(model, X), atol=1e-10)


@pytest.mark.parametrize("name", ["MultiTaskLasso", "MultiTaskElasticNetCV"])
def test_multi_task_models_convert(name):
    X, y = KINDS["lasso"].data()
    model = getattr(regtune, name)().fit(X, np.column_stack([y, X[:, 0]]))
    assert type(assert_converts(model, X)).__name__ == name.removesuffix("CV")
