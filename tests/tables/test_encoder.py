import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils import estimator_checks

from regtune.tables import Column, TableEncoder

COLUMNS = [Column("city", "category"), Column("age", "number")]
TRAIN = {"age": [1.0, None, 3.0, 11.0], "city": ["b", "a", None, "a"]}


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_new_rows_get_the_training_medians_and_levels(frame):
    encoder = clone(TableEncoder(COLUMNS, missing=["-9"])).fit(frame(TRAIN))
    new = frame({"extra": [0, 0, 0], "CITY": [" b ", "new", None], "age": [None, 100.0, -9.0]})
    names = ["age", "age=(missing)", "city=a", "city=b", "city=(missing)"]
    assert encoder.get_feature_names_out().tolist() == names
    with pytest.warns(UserWarning, match="'city' has a level not seen in training in 1 row"):
        matrix = encoder.transform(new)
    assert matrix.tolist() == [[3, 1, 0, 1, 0], [100, 0, 0.5, 0.25, 0.25], [3, 1, 0, 0, 1]]


@pytest.mark.filterwarnings("ignore:.*not seen in training")
def test_a_column_that_is_empty_in_one_fold_stays_finite():
    encoder = TableEncoder(COLUMNS).fit(pl.DataFrame(TRAIN)[[1]])
    assert np.isfinite(encoder.transform(pl.DataFrame(TRAIN))).all()


def test_many_levels_are_stored_sparse():
    frame = pl.DataFrame({"age": np.arange(200.0), "city": [f"c{n:03}" for n in range(200)]})
    matrix = TableEncoder(COLUMNS).fit_transform(frame)
    assert sp.issparse(matrix)
    np.testing.assert_array_equal(matrix.toarray(), np.c_[np.arange(200), np.eye(200)])


def test_text_gets_the_weights_of_scikit_learn_and_only_the_rest_is_scaled():
    train, new = ["A good, good film", "a bad film", "Not bad"], ["good unknown film", None]
    encoder = TableEncoder([Column("review", "text"), Column("age", "number")], scale=True)
    encoder.fit(pl.DataFrame({"review": train, "age": [1, 2, 6]}))
    matrix = encoder.transform(pl.DataFrame({"review": new, "age": [4, 0]})).toarray()
    expected = TfidfVectorizer().fit(train).transform([new[0], ""]).toarray()
    np.testing.assert_allclose(matrix[:, 1:], expected)
    np.testing.assert_allclose(matrix[:, 0], [4 / np.std([1, 2, 6]), 0])


def test_an_absent_column_is_named():
    with pytest.raises(ValueError, match="no column 'age' for the model; closest: 'ages'"):
        TableEncoder(COLUMNS).fit(pl.DataFrame(TRAIN).rename({"age": "ages"}))


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_columns_are_inferred_and_features_know_their_source(frame):
    table = {
        "key": [f"K{n}" for n in range(30)],
        "price": [f"${n}" for n in range(30)],
        "rooms": [1, 2] * 15,
        "zip": ["02134", "10001"] * 15,
        "remark": [f"so very {'o' * n}ld" for n in range(30)],
    }
    with pytest.warns(UserWarning, match="identifiers: 'key'"):
        encoder = TableEncoder(categorical=["rooms"]).fit(frame(table))
    names = ["price", "rooms=1", "rooms=2", "zip=02134", "zip=10001", "remark:ld"]
    assert encoder.get_feature_names_out()[:6].tolist() == names
    assert encoder.get_feature_sources()[:6].tolist() == [
        *("price", "rooms", "rooms", "zip", "zip", "remark")
    ]
    assert encoder.transform(frame(table)).toarray()[3, :5].tolist() == [3, 0, 1, 0, 1]


@estimator_checks.parametrize_with_checks([TableEncoder()])
def test_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
    ],
)
@pytest.mark.filterwarnings("ignore:.*feature names")
def test_names_and_frames_come_out_as_scikit_learn_expects(check):
    check("TableEncoder", TableEncoder())


@pytest.mark.parametrize("n_rows", [1, 6, 7])
@pytest.mark.parametrize("gaps", [0, 0.3])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_median_is_that_of_the_rows_repeated_by_their_weights(n_rows, gaps, is_weighted):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 20))
    X[1:][rng.random(X[1:].shape) < gaps] = np.nan
    counts = rng.integers(1, 4, n_rows) if is_weighted else None
    medians = TableEncoder().fit(X, sample_weight=counts).medians_
    expected = np.nanmedian(X.repeat(1 if counts is None else counts, axis=0), axis=0)
    assert list(medians.values()) == pytest.approx(expected)
