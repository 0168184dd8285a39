import json

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import regtune
from regtune import load, save

EXPORTS = [getattr(regtune, name) for name in regtune.__all__ if name[0].isupper()]
ESTIMATORS = [e for e in EXPORTS if issubclass(e, BaseEstimator) and hasattr(e, "predict")]
RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 7))
Y = X[:, :3] + RNG.normal(size=(60, 3))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def assert_same_model(loaded, model, X):
    assert type(loaded) is type(model)
    for method in ("predict", "decision_function", "predict_proba"):
        if hasattr(model, method):
            expected = getattr(model, method)(X)
            np.testing.assert_array_equal(getattr(loaded, method)(X), expected, strict=True)
    for name in ("coef_", "intercept_", "alpha_", "C_", "l1_ratio_", "gap_", "n_features_in_"):
        np.testing.assert_array_equal(getattr(loaded, name, None), getattr(model, name, None))


@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_estimator_predicts_identically_after_loading(path, kind, n_outputs):
    model = kind()
    if is_classifier(model):
        y = Y[:, 0] > 0 if n_outputs == 1 else np.array(["a", "é", "犬"])[Y.argmax(axis=1)]
    elif hasattr(model, "predict_survival"):
        y = np.column_stack([np.abs(Y[:, 0]), Y[:, 1] > 0])
    else:
        tags = model.__sklearn_tags__().target_tags
        several = tags.multi_output and (n_outputs > 1 or not tags.single_output)
        y = np.abs(Y if several else Y[:, 0])
    save(model.fit(X, y), path)
    assert_same_model(load(path), model, X)
    assert load(path).get_params() == model.get_params()


def test_column_names_labels_and_float32_survive(path):
    frame = pd.DataFrame(X.astype(np.float32), columns=list("abcdefg"))
    model = regtune.RidgeClassifier().fit(frame, pd.Series(["no", "yes"] * 30, dtype=object))
    save(model, path)
    assert_same_model(load(path), model, frame)
    assert load(path).feature_names_in_.tolist() == list("abcdefg")


def test_parameters_that_json_lacks_survive_in_strict_json(path):
    parameters = {"C": np.inf, "class_weight": {0: 1.0, 1: 2.5}, "penalty_factors": np.ones(7)}
    save(regtune.LogisticRegression(**parameters).fit(X, (Y[:, 0] > 0) * 1), path)
    assert json.loads(path.read_bytes(), parse_constant=pytest.fail)["version"] == 2
    np.testing.assert_equal({name: getattr(load(path), name) for name in parameters}, parameters)


def test_settings_by_name_keep_their_names(path):
    frame = pd.DataFrame(X, columns=list("abcdefg"))
    factors = pd.Series({"g": np.inf, "a": 0.0})
    settings = {"bounds": ({"b": -0.1}, np.inf), "feature_groups": {"c": "pair", "d": "pair"}}
    model = regtune.Lasso(0.1).fit(frame, Y[:, 0])
    save(model.set_params(penalty_factors=factors, **settings), path)
    assert load(path).get_params() == model.get_params() | {"penalty_factors": dict(factors)}


def test_a_model_with_an_offset_still_asks_for_one(path):
    model = regtune.Ridge().fit(X, Y[:, 0], offset=Y[:, 1])
    save(model, path)
    expected = model.predict(X, offset=Y[:, 2])
    np.testing.assert_array_equal(load(path).predict(X, offset=Y[:, 2]), expected)
    with pytest.raises(ValueError, match="fitted with an offset"):
        load(path).predict(X)


@pytest.mark.parametrize("n_labels", [2, 3])
def test_a_multilabel_classifier_still_predicts_every_label(path, n_labels):
    model = regtune.RidgeClassifier().fit(X, (Y[:, :n_labels] > 0) * 1)
    save(model, path)
    assert_same_model(load(path), model, X)


def test_a_splitter_is_left_out_with_a_warning(path):
    model = regtune.RidgeCV(cv=KFold(3)).fit(X, Y[:, 0])
    with pytest.warns(UserWarning, match="cv is not saved"):
        save(model, path)
    assert_same_model(load(path), model, X)


@pytest.mark.parametrize(
    ("model", "error", "cause"),
    [
        (regtune.Ridge(), NotFittedError, "not fitted"),
        (linear_model.Ridge().fit(X, Y), ValueError, "one of regtune's estimators"),
        (make_pipeline(MinMaxScaler(), regtune.Ridge()), ValueError, "such as MinMaxScaler"),
    ],
)
def test_what_cannot_be_saved_leaves_the_old_file(path, model, error, cause):
    path.write_text("old")
    with pytest.raises(error, match=cause):
        save(model, path)
    assert path.read_text() == "old"
