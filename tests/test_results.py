"""What a `Path` offers beyond its arrays, and the tables that every result shares."""

import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from regtune import Lasso, Ridge, fit_path
from regtune.common.results import Summary
from tests.estimators.catalog import KINDS, assert_same_model, decisions, each, losses

SOME = ["lasso", "ridge_classifier", "logistic_l2", "multinomial_l2"]


@each(SOME)
def test_at_a_value_of_the_grid_is_that_fit(kind):
    path = fit_path(kind(), *kind.data(), grid=kind.grid)
    for k, value in enumerate(path.grid):
        assert_same_model(path.at(value), path.estimator(k), atol=0)
        assert path.at(value).gap_ == path.gap[k]


def test_between_two_knots_the_interpolated_lasso_is_the_fit_but_claims_no_gap():
    X, y = KINDS["lasso"].data()
    between = fit_path(KINDS["lasso"](), X, y, grid=[1, 0.002, 0.001]).at(0.0013)
    assert_same_model(between, KINDS["lasso"](alpha=0.0013).fit(X, y), atol=1e-8)
    assert between.alpha == 0.0013
    assert np.isnan([between.gap_, between.dual_gap_]).all()


def test_at_interpolates_c_close_to_the_fit():
    kind = KINDS["logistic_l2"]
    path = fit_path(kind(), *kind.data(), grid=np.geomspace(0.1, 10, 60))
    assert_same_model(path.at(1.234), kind(C=1.234).fit(*kind.data()), atol=1e-3)


def test_a_value_outside_the_grid_or_in_place_of_an_index_is_refused():
    path = fit_path(Ridge(), *KINDS["ridge"].data(), grid=[1, 10])
    for value in (0.5, 11):
        with pytest.raises(ValueError, match="outside the grid, which runs from 10 to 1"):
            path.at(value)
    with pytest.raises(ValueError, match=r"index into the grid; got 1.0.*at\(value\)"):
        path.estimator(1.0)
    with pytest.raises(ValueError, match="Ridge gives no probabilities"):
        path.predict_proba(np.ones((1, 5)))


@each(SOME)
@pytest.mark.parametrize("without_a_class", [False, True])
def test_predictions_and_scores_are_those_of_each_estimator(kind, without_a_class):
    X, y = kind.data()
    weight = 1 + np.arange(len(y)) % 3
    if without_a_class:
        y[:4], weight[:4] = -1, 0
    path = fit_path(kind(), X, y, grid=kind.grid, sample_weight=weight)
    models = [path.estimator(k) for k in range(3)]
    assert_allclose(path.predict(X), [model.predict(X) for model in models])
    assert_allclose(path.score(X, y, weight), [model.score(X, y, weight) for model in models])
    if kind.loss == "logistic":
        assert_allclose(path.predict_proba(X), [model.predict_proba(X) for model in models])


@pytest.mark.parametrize(
    ("convert", "frame"),
    [
        (np.array, pl.DataFrame),
        (sparse.csr_array, pl.DataFrame),
        (lambda X: pl.DataFrame(X, schema=[f"x{j}" for j in range(5)]), pl.DataFrame),
        (lambda X: pd.DataFrame(X).add_prefix("x"), pd.DataFrame),
    ],
)
@each(["lasso", "logistic_l2", "multinomial_l2"])
def test_tables_come_back_in_the_library_of_the_data(kind, convert, frame):
    X, y = kind.data()
    weight = 1 + np.arange(len(y)) % 3
    labels = np.array(["a", "b", "c"], dtype=object)[y] if kind.n_classes else y
    path = fit_path(kind(), convert(X), labels, grid=kind.grid, sample_weight=weight)
    path = pickle.loads(pickle.dumps(path))
    assert type(path.to_frame()) is frame
    assert list(path.to_frame()[kind.parameter]) == kind.grid

    table, coef = path.coefficients(kind.grid[1]), np.atleast_2d(path.coef[1])
    assert type(table) is frame
    assert len(table) == coef.size
    assert (np.diff(np.abs(np.array(table["effect_per_sd"]))) <= 0).all()
    outputs = {0: [None], 2: ["b"], 3: ["a", "b", "c"]}[kind.n_classes]
    sd = X.repeat(weight, axis=0).std(axis=0)
    for name, label, value, effect in zip(*(table[c] for c in table.columns), strict=True):
        j = int(name[1:])
        assert value == coef[outputs.index(label), j]
        assert effect == pytest.approx(value * sd[j])


def test_names_come_through_a_column_transformer_with_sparse_output():
    frame = pd.DataFrame({"town": list("abc") * 4, "note": ["red car", "blue car"] * 6})
    parts = (OneHotEncoder(), ["town"]), (CountVectorizer(), "note")
    encoder = make_column_transformer(*parts, sparse_threshold=1, verbose_feature_names_out=False)
    y = 5.0 * (frame["town"] == "b")
    path = fit_path(make_pipeline(encoder, Lasso()), frame, y, grid=[0.1])
    assert path.feature_names == ("town_a", "town_b", "town_c", "blue", "car", "red")
    assert path.coefficients(0.1)["feature"][0] == "town_b"


def test_the_display_has_the_printed_cells():
    path = fit_path(Ridge(), *KINDS["ridge"].data())
    rows = ElementTree.fromstring(path._repr_html_()).iter("tr")
    printed = [line.split() for line in repr(path).splitlines()[1:]]
    assert [[cell.text for cell in row] for row in rows] == printed


def test_text_stays_text_in_the_display():
    text = "<i>R&D</i>"
    page = ElementTree.fromstring(Summary(text, {text: [text]}, [text]).html())
    assert list(page.itertext()) == [text] * 4


@each(["ridge", "lasso", "ridge_classifier_3", "logistic_l1", "multinomial_l2", "l2_hinge"])
@pytest.mark.parametrize("shape", [(60, 5), (30, 80)], ids=["tall", "wide"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("has_offset", [False, True])
def test_deviance_explained_compares_with_the_best_constant(kind, shape, fit_intercept, has_offset):
    (X, y), n_outputs = kind.data(*shape), 3 if kind.n_classes == 3 else 1
    offset = has_offset * np.random.default_rng(0).normal(size=(len(y), n_outputs))
    given = weight = 1.0 + np.arange(len(y)) % 3
    model = kind(fit_intercept=fit_intercept, tol=1e-9)
    if kind.n_classes:
        model.class_weight, weight = {0: 2}, given * (1 + (y == 0))

    def loss(f):
        return weight @ losses(kind, y, f + offset)

    null = loss(0)
    if fit_intercept:
        null = optimize.minimize(loss, np.zeros(n_outputs), method="Powell", tol=1e-10).fun
    for grid in (kind.grid, 2):
        options = {"grid": grid, "sample_weight": given, "offset": offset if has_offset else None}
        path = fit_path(model, X, y, **options)
        left = [loss(decisions(path.estimator(k), X)) for k in range(len(path.grid))]
        assert_allclose(path.deviance_explained, 1 - np.array(left) / null, atol=1e-5)
