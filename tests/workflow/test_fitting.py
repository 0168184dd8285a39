"""`regtune.fit` from Python. The command's own tests check the numbers."""

import pickle
import weakref

import numpy as np
import pandas as pd
import pytest

from regtune import TableEncoder, fit, load, save


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("", {}),
        ("--model elasticnet --cv 3 --rule 1se", {"model": "elasticnet", "cv": 3, "rule": "1se"}),
        ("--drop age --grid 1:100:3", {"drop": "age", "grid": [1, 10, 100]}),
    ],
)
def test_a_frame_gives_the_numbers_of_the_command(regtune, homes, flags, keywords):
    printed = regtune(f"fit homes.csv --target price --json {flags}").json
    for data in (homes, pd.read_csv("homes.csv"), "homes.csv"):
        found = fit(data, "price", **keywords).to_dict()
        for key in ("chosen", "baseline", "coef"):
            assert found[key] == pytest.approx(printed[key], rel=1e-12)
        assert found["score"]["mean"] == pytest.approx(printed["score"]["mean"], rel=1e-12)
        assert found["notes"] == printed["notes"]


def test_the_model_predicts_from_a_frame_and_can_be_saved(homes, tmp_path):
    analysis = fit(homes[:60], "price", model="ridge", test=homes[60:])
    save(analysis.model, tmp_path / "model.json")
    predicted = analysis.model.predict(homes[60:])
    errors = predicted - homes[60:]["price"].to_numpy()
    assert analysis.test["neg_mean_squared_error"] == pytest.approx(-np.mean(errors**2))
    for copy in (load(tmp_path / "model.json"), pickle.loads(pickle.dumps(analysis)).model):
        np.testing.assert_array_equal(copy.predict(homes[60:].to_pandas()), predicted)


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"wieght": "age"}, TypeError, "no option 'wieght'; try 'weight'"),
        ({"model": "forest"}, ValueError, "model must be one of 'ols'"),
        ({"l1_ratio": 2}, ValueError, "from 0 to 1, not 2"),
    ],
)
def test_a_bad_keyword_is_explained(homes, keywords, error, message):
    with pytest.raises(error, match=message):
        fit(homes, **keywords)


@pytest.mark.parametrize("model", ["ols", "ridge", "poisson"])
def test_many_levels_give_the_same_model_sparse_as_dense(homes, monkeypatch, model):
    table, found = homes.with_columns(side=np.arange(90) % 20), {}
    for limit in (0, np.inf):
        monkeypatch.setattr("regtune.workflow.plan._SPARSE_FROM", limit)
        analysis = fit(table, categorical="side", model=model)
        found[analysis.model[0].sparse_] = [
            analysis.score.mean,
            *analysis.to_dict()["coef"].values(),
        ]
    assert found[True] == pytest.approx(found[False], rel=1e-3, abs=1e-5)


def test_a_table_is_freed_once_it_is_encoded(homes, monkeypatch):
    tables, encode = [], TableEncoder.fit

    def spy(encoder, X, **keywords):
        tables.append(weakref.ref(X))
        return encode(encoder, X, **keywords)

    monkeypatch.setattr(TableEncoder, "fit", spy)
    analysis = fit(homes, "price")
    assert analysis.model is not None
    assert [table() for table in tables] == [None]
