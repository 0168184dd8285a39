"""A pipeline's earlier steps are fitted once on each training set, and never see its test rows."""

from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from regtune import Lasso, LinearSVC, Ridge, RidgeClassifier, fit_path, tune
from tests.estimators.catalog import KINDS, TIGHT, any_edge, folds_of, import_companion

pytestmark = any_edge


class CountingVectorizer(TfidfVectorizer):
    fitted_on: ClassVar[list[int]] = []

    def fit_transform(self, raw_documents, y=None):
        self.fitted_on.append(len(raw_documents))
        return super().fit_transform(raw_documents)


def reviews():
    random = np.random.default_rng(0)
    labels = random.choice(["good", "poor"], 60)
    words = random.integers(0, 150, (60, 6))
    hints = np.where(random.random(60) < 0.85, labels, "fair")
    return [
        " ".join([hint, *map("w{}".format, row)]) for hint, row in zip(hints, words, strict=True)
    ], labels


def assert_equals_a_grid_search(pipeline, X, y, grid, **options):
    name, final = pipeline.steps[-1]
    key = f"{name}__{'C' if hasattr(final, 'C') else 'alpha'}"
    scoring = "accuracy" if hasattr(final, "C") else "neg_mean_squared_error"
    tuning = tune(pipeline, X, y, grid=grid, cv=KFold(3), **options)
    search = GridSearchCV(pipeline, {key: grid}, cv=KFold(3), scoring=scoring).fit(X, y)
    expected = [search.cv_results_[f"split{k}_test_score"] for k in range(3)]
    assert_allclose(tuning.scores, expected, atol=1e-6)
    assert isinstance(tuning.estimator, Pipeline)
    assert_allclose(tuning.estimator[-1].coef_, search.best_estimator_[-1].coef_, atol=1e-5)
    assert_array_equal(
        tuning.path.estimator(grid.index(tuning.chosen)).predict(X), tuning.estimator.predict(X)
    )
    return tuning


@pytest.mark.parametrize("store", [list, np.array, pd.Series, pl.Series])
def test_text_is_tuned_as_by_a_grid_search(store):
    texts, labels = reviews()
    pipeline = make_pipeline(TfidfVectorizer(), LinearSVC(tol=TIGHT))
    assert_equals_a_grid_search(pipeline, store(texts), labels, [0.01, 0.1, 1], size_exponent=0)


@pytest.mark.parametrize("grid", [[0.01, 0.1, 1], 10], ids=["given", "grows"])
def test_text_is_vectorized_once_per_fold_and_once_for_all(grid):
    CountingVectorizer.fitted_on.clear()
    pipeline = make_pipeline(CountingVectorizer(), LinearSVC())

    def margin(model, X, y):
        return np.log(np.abs(model.coef_).sum() ** -1)

    tuning = tune(pipeline, *reviews(), grid=grid, cv=KFold(4), scoring=margin)
    assert sorted(CountingVectorizer.fitted_on) == [45, 45, 45, 45, 60]
    assert len(tuning.grid) == 3 or len(tuning.grid) > 10
    assert not hasattr(pipeline[0], "vocabulary_")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_columns_that_differ_between_folds_are_matched_by_name(frame):
    X, y = KINDS["lasso"].data()
    town = np.array(["Ayr"] * 4 + ["Bath", "Cork"] * 28)
    table = frame({"town": town.tolist(), "size": X[:, 0]})
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["town"]),
        remainder=StandardScaler(),
        verbose_feature_names_out=False,
    )
    pipeline = make_pipeline(columns, Lasso(tol=TIGHT))
    tuning = assert_equals_a_grid_search(pipeline, table, y + 20 * (town == "Ayr"), [0.5, 0.3])
    assert tuning.path.feature_names == ("town_Ayr", "town_Bath", "town_Cork", "size")
    assert_allclose(tuning.selection_frequency[[0, 3]], [2 / 3, 1])


def test_a_supervised_step_in_a_nested_pipeline_does_not_leak():
    X, y = KINDS["ridge"].data(60, 100)
    steps = make_pipeline(SelectKBest(f_regression, k=10), "passthrough", StandardScaler())
    assert_equals_a_grid_search(make_pipeline(steps, Ridge()), X, y, [100, 10, 1])


@pytest.mark.parametrize(("step", "heaviest"), [(StandardScaler(), 4), (TfidfVectorizer(), 1)])
def test_earlier_steps_get_the_weights_if_they_can_and_never_a_row_without_any(step, heaviest):
    X, y = KINDS["ridge"].data()
    X = np.array(reviews()[0]) if isinstance(step, TfidfVectorizer) else X
    weight, fold = np.random.default_rng(1).integers(0, heaviest + 1, 60), np.arange(60) % 3
    copies, pipeline = np.repeat(np.arange(60), weight), make_pipeline(step, Ridge())
    weighted = tune(pipeline, X, y, grid=8, cv=folds_of(fold), sample_weight=weight)
    repeated = tune(pipeline, X[copies], y[copies], grid=8, cv=folds_of(fold[copies]))
    assert_allclose(weighted.grid, repeated.grid)
    assert_allclose(weighted.scores, repeated.scores)
    assert_allclose(weighted.estimator.predict(X), repeated.estimator.predict(X))


@pytest.mark.parametrize("cv", ["gcv", "alo"])
@pytest.mark.parametrize("subsample", [None, 30])
def test_shortcuts_hold_the_earlier_steps_fixed(cv, subsample):
    X, y = KINDS["ridge"].data()
    weight = np.arange(60) % 3
    options = {"grid": 8, "cv": cv, "sample_weight": weight, "subsample": subsample}
    piped = tune(make_pipeline(StandardScaler(), Ridge()), X, y, **options)
    scaled = StandardScaler().fit_transform(X, sample_weight=weight)
    assert_allclose(piped.scores, tune(Ridge(), scaled, y, **options).scores)


def test_a_path_predicts_from_raw_text():
    texts, labels = reviews()
    path = fit_path(make_pipeline(TfidfVectorizer(), LinearSVC("l1")), texts, labels, grid=5)
    assert_array_equal(path.predict(["good", "poor"])[-1], ["good", "poor"])
    assert path.feature_names[path.coef[1, 0].argmin()] == "good"


def test_a_sampler_changes_the_training_rows_alone():
    X, y = KINDS["ridge_classifier"].data()
    sampler = import_companion("imblearn.over_sampling").SMOTE(random_state=0)
    make = import_companion("imblearn.pipeline").make_pipeline
    pipeline = make(sampler, StandardScaler(), RidgeClassifier())
    grid, options = [300, 30, 3], {"cv": KFold(3), "scoring": "roc_auc"}
    tuning = tune(pipeline, X, y, grid=grid, **options)
    search = GridSearchCV(pipeline, {"ridgeclassifier__alpha": grid}, **options).fit(X, y)
    assert_allclose(tuning.mean, search.cv_results_["mean_test_score"])
    assert_allclose(tuning.estimator.decision_function(X), search.decision_function(X))
    with pytest.raises(ValueError, match=r"SMOTE.*without sample_weight"):
        tune(pipeline, X, y, sample_weight=np.arange(60))


@pytest.mark.parametrize("requested", [True, False])
def test_weights_reach_the_parts_of_a_step_that_request_them(requested):
    (X, y), weight = KINDS["ridge"].data(), np.arange(1.0, 61) ** 2
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=requested)
        ridge = Ridge(1e4).set_fit_request(sample_weight=True)
        pipeline = make_pipeline(make_column_transformer((scaler, [0, 1, 4])), ridge)
        path = fit_path(pipeline, X, y, grid=[1e4], sample_weight=weight)
        assert_allclose(path.coef[0], pipeline.fit(X, y, sample_weight=weight)[-1].coef_)
