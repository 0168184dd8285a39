"""Settings given per column are matched by name, and errors about a frame name its columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import lsq_linear
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from regtune import Lasso, Ridge, TableEncoder, fit_path
from tests.estimators.catalog import KINDS, TIGHT, assert_same_model, each

NAMES = list("abcde")
X, Y = KINDS["lasso"].data()
FRAME = pd.DataFrame(X, columns=NAMES)

each_library = pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])


@each(["ridge", "lasso", "logistic_l1"])
@each_library
@pytest.mark.parametrize("keyed", [dict, pd.Series])
def test_factors_are_matched_by_name_and_default_to_1(kind, library, keyed):
    X, y = kind.data()
    frame = library.DataFrame(dict(zip(NAMES, X.T, strict=True)))
    named = kind(penalty_factors=keyed({"d": 0.0, "a": 3.0})).fit(frame, y)
    assert_same_model(named, kind(penalty_factors=[3, 1, 1, 0, 1]).fit(X, y))


def test_a_series_follows_numbered_columns_and_without_an_index_is_a_sequence():
    factors = [3, 1, 1, 0, 2]
    expected = Ridge(penalty_factors=factors).fit(X, Y)
    assert_same_model(Ridge(penalty_factors=pd.Series(factors)).fit(FRAME, Y), expected)
    backwards = pd.DataFrame(X, columns=[4, 3, 2, 1, 0])
    assert_same_model(Ridge(penalty_factors=pd.Series(factors[::-1])).fit(backwards, Y), expected)


@pytest.mark.parametrize(
    "encoder",
    [
        TableEncoder(),
        make_column_transformer(
            (StandardScaler(), ["size"]), (OneHotEncoder(), ["town"]), sparse_threshold=1
        ),
    ],
    ids=["TableEncoder", "ColumnTransformer"],
)
def test_in_a_pipeline_a_column_of_the_table_stands_for_all_that_is_made_of_it(encoder):
    table = pd.DataFrame({"size": X[:, 0], "town": list("xyz") * 20})
    pipeline = make_pipeline(encoder, Lasso(penalty_factors={"town": 0}))
    path = fit_path(pipeline, table, Y, grid=[1e3])
    assert_allclose(path.predict(table)[0], pd.Series(Y).groupby(table["town"]).transform("mean"))


@pytest.mark.parametrize(
    ("parameters", "data", "message"),
    [
        ({"penalty_factors": {"z": 0}}, FRAME, "unknown column: 'z'. The columns are 'a', 'b'"),
        ({"penalty_factors": {"a": 0}}, X, "given no column names"),
        ({"penalty_factors": pd.Series([0, 1], ["a", "a"])}, FRAME, "more than once"),
        ({"penalty_factors": "adaptiv"}, X, "one entry per column; got 'adaptiv'"),
        ({"feature_groups": {"z": 0}}, FRAME, "feature_groups names an unknown column: 'z'"),
        ({"feature_groups": [0, 1]}, X, "feature_groups has 2 entries, but X has 5"),
        ({"feature_groups": [0, 0, 1, 1, np.nan]}, X, "missing label"),
        ({"bounds": ({"z": 0}, None)}, FRAME, "bounds names an unknown column: 'z'"),
        ({"bounds": {"c": (1, 2)}}, FRAME, r"include 0.*column 'c' has \(1, 2\)"),
        ({"bounds": (-1, [1, -0.5, 1, 1, 1])}, X, r"include 0.*column 1 has \(-1, -0.5\)"),
        ({"bounds": (np.nan, 1)}, X, "bounds contains NaN"),
        ({"bounds": 1}, X, "must be a pair"),
    ],
)
def test_a_bad_setting_is_named(parameters, data, message):
    with pytest.raises(ValueError, match=message):
        Lasso(**parameters).fit(data, Y)


@each_library
@pytest.mark.parametrize(
    ("bad", "fault"), [(["x"] * 60, "text"), ([1.0] * 59 + [None], "missing or infinite")]
)
def test_a_column_that_is_not_numbers_is_named(library, bad, fault):
    frame = library.DataFrame({"good": X[:, 0], "bad": bad})
    fitted = Ridge().fit(library.DataFrame({"good": X[:, 0], "bad": X[:, 1]}), Y)
    for call in (lambda: Ridge().fit(frame, Y), lambda: fitted.predict(frame)):
        with pytest.raises(ValueError, match=f"X has {fault}[a-z ]* in 'bad'.*TableEncoder"):
            call()


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"size": X[:, 0], "zone": pd.Categorical([1, 2, 3] * 20)}),
        pd.DataFrame({"size": X[:, 0], "zone": pd.Categorical(list("123") * 20)}),
        pl.DataFrame({"size": X[:, 0], "zone": pl.Series(list("123") * 20, dtype=pl.Categorical)}),
        pl.DataFrame(
            {"size": X[:, 0], "zone": pl.Series(list("123") * 20, dtype=pl.Enum([*"123"]))}
        ),
    ],
)
def test_categories_of_digits_are_warned_of(frame):
    with pytest.warns(UserWarning, match="read as numbers: 'zone'.*TableEncoder"):
        Ridge().fit(frame, Y)


@each(["least_squares", "lasso", "logistic_l2"])
def test_sparse_boolean_dummies_are_numbers(kind):
    dummies, y = pd.get_dummies(pd.Series(list("xyz") * 20), sparse=True), kind.data()[1]
    assert_same_model(kind().fit(dummies, y), kind().fit(dummies.to_numpy(float), y))


@each(["ridge", "lasso", "logistic_l1", "multinomial_l2", "l2_squared_hinge"])
def test_an_infinite_factor_leaves_the_column_out(kind):
    X, y = kind.data()
    model = kind(penalty_factors={"b": np.inf}).fit(pd.DataFrame(X, columns=NAMES), y)
    without = kind().fit(np.delete(X, 1, axis=1), y)
    assert_allclose(model.coef_, np.insert(without.coef_, 1, 0, axis=-1), atol=1e-5)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("positive", [False, True])
def test_bounds_are_in_the_units_of_x(standardize, positive):
    lower, upper = np.array([-np.inf, -0.2, -np.inf, 0, -np.inf]), [0.5, *[np.inf] * 4]
    scale = X.std(axis=0) if standardize else np.ones(5)
    A = np.block([[X, np.ones((60, 1))], [np.diag(scale), np.zeros((5, 1))]])
    limits = [*(lower.clip(0) if positive else lower), -np.inf], [*upper, np.inf]
    expected = lsq_linear(A, [*Y, *np.zeros(5)], limits, "bvls").x
    for bounds in (
        (lower, upper),
        ({"d": 0, "b": -0.2}, pd.Series({"a": 0.5})),
        {"a": (None, 0.5), "b": (-0.2, None), "d": (0, np.inf)},
    ):
        model = Ridge(bounds=bounds, standardize=standardize, positive=positive, tol=TIGHT)
        assert_allclose([*model.fit(FRAME, Y).coef_, model.intercept_], expected, atol=1e-5)


@pytest.mark.parametrize("standardize", [False, True])
def test_adaptive_factors_come_from_a_light_ridge_fit(standardize):
    pilot = linear_model.Ridge(0.01 * len(Y)).fit(X / X.std(axis=0), Y).coef_
    factors = 1 / abs(pilot if standardize else pilot / X.std(axis=0))
    adaptive, given = (
        Lasso(0.05, penalty_factors=each, standardize=standardize, tol=TIGHT).fit(X, Y)
        for each in ("adaptive", factors)
    )
    assert_same_model(adaptive, given)
    assert_array_equal(adaptive.coef_ != 0, [True, True, True, False, False])


@each(["lasso", "logistic_l1"])
def test_groups_are_matched_by_name_and_enter_whole(kind):
    X, y = kind.data()
    named = kind(feature_groups={"e": "pair", "a": "pair"})
    path = fit_path(named, pd.DataFrame(X, columns=NAMES), y, grid=20)
    by_position = fit_path(kind(feature_groups=[0, 1, 2, 3, 0]), X, y, grid=20)
    assert_allclose(path.coef, by_position.coef, atol=1e-5)
    assert_array_equal(path.coef[..., 0] != 0, path.coef[..., 4] != 0)
