import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import regtune
from regtune import LassoCV, LogisticRegression, Ridge


@pytest.mark.parametrize(
    ("estimator", "kind", "method"),
    [
        (LassoCV(), "number", "predict"),
        (Ridge(), "numbers", "predict"),
        (LogisticRegression(), "classes", "predict"),
        (LogisticRegression(), "binary", "decision_function"),
        (LogisticRegression(), "classes", "predict_proba"),
        (LogisticRegression(), "binary", "predict_log_proba"),
    ],
)
def test_an_array_gives_an_array(client, cut, problem, estimator, kind, method):
    X, y, _ = problem(kind)
    predict = getattr(estimator.fit(X, y), method)
    lazy = predict(cut(X))
    assert isinstance(lazy, da.Array)
    assert (lazy.shape, lazy.dtype) == (predict(X).shape, predict(X).dtype)
    assert_allclose(lazy.compute(), predict(X), atol=1e-12)


def test_a_frame_keeps_its_index_and_its_columns_are_checked(in_process, problem):
    X, y, _ = problem("binary")
    table = pd.DataFrame(X, index=np.arange(600) * 2, columns=list("abcdef"))
    model, lazy = LogisticRegression().fit(table, y), dd.from_pandas(table, npartitions=3)
    labelled = lazy.assign(guess=model.predict(lazy)).compute()
    assert_array_equal(labelled["guess"], model.predict(table))
    assert_allclose(model.predict_proba(lazy)["yes"].compute(), model.predict_proba(table)[:, 1])
    assert model.score(lazy, y) == model.score(table, y)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(lazy[list("fedcba")])


def test_nothing_is_read_until_asked_and_a_later_fit_changes_nothing(in_process, cut, problem):
    X, y, _ = problem()
    reads, model = [], Ridge().fit(X, y)
    expected = model.predict(X)
    lazy = model.predict(cut(X).map_blocks(lambda block: reads.append(1) or block, meta=X[:0]))
    model.fit(X, -y)
    assert not reads
    assert_allclose(lazy.compute(), expected)
    assert_allclose(model.predict(cut(X)).compute(), -expected)


def test_faults_show_before_anything_is_computed(cut, problem):
    X, y, _ = problem()
    with pytest.raises(NotFittedError):
        Ridge().predict(cut(X))
    with pytest.raises(ValueError, match="has 5 features"):
        Ridge().fit(X, y).predict(cut(X[:, :5]))


def test_score_pairs_each_row_with_its_own_prediction_after_a_shuffle():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"key": random.integers(50, size=2000), "x": random.normal(size=2000)})
    frame["y"] = random.poisson(np.exp(frame.x))
    lookup = dd.from_pandas(pd.DataFrame({"key": range(50), "weight": range(50)}), npartitions=4)
    merged = dd.from_pandas(frame, npartitions=8).merge(lookup, on="key")
    for model in regtune.Ridge(), regtune.PoissonRegressor():
        expected = model.fit(frame[["x"]], frame.y).score(frame[["x"]], frame.y, frame.key)
        with dask.config.set(scheduler="threads", num_workers=1):
            assert model.score(merged[["x"]], merged.y, merged.weight) == pytest.approx(expected)
