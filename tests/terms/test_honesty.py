"""Terms are learned from training rows only, so noise gets no skill from them."""

import numpy as np
import polars as pl
import pytest

from regtune import fit
from regtune.workflow import learner
from tests.terms.tables import bent


def noise(seed, n_rows=300, n_columns=20):
    random = np.random.default_rng(seed)
    table = pl.DataFrame(random.normal(size=(n_rows, n_columns)))
    return table.with_columns(
        level=random.choice(list("abcde"), n_rows), y=random.normal(size=n_rows)
    )


@pytest.mark.parametrize("as_classes", [False, True])
def test_noise_gets_no_skill_from_pairs(as_classes):
    tables = (
        noise(seed).with_columns(y=pl.col("y") > 0 if as_classes else "y") for seed in range(12)
    )
    analyses = [fit(table, "y", terms="pairs") for table in tables]
    skill = [
        each.measures["AUC"][0] - 0.5 if as_classes else each.measures["R²"][0] for each in analyses
    ]
    assert np.mean(skill) < 0.015
    # The verdict is a test, which about one table of noise in ten passes, with straight lines too.
    assert sum("may be noise" in " ".join(each.notes) for each in analyses) >= 10


@pytest.mark.parametrize("options", [{"group": "subject"}, {}], ids=str)
def test_curves_cannot_recognize_a_subject(options):
    random = np.random.default_rng(0)
    subject = random.integers(0, 40, 800)
    values = random.normal(size=(40, 4))[subject] + 0.01 * random.normal(size=(800, 4))
    table = pl.DataFrame(values, ["a", "b", "c", "y"]).with_columns(subject_id=subject)
    options = {"group": "subject_id"} if options else {}
    assert fit(table, "y", terms="pairs", **options).measures["R²"][0] < 0.05
    assert (
        fit(table.drop("subject_id"), "y", terms="pairs", independent=True).measures["R²"][0] > 0.9
    )


@pytest.mark.parametrize("options", [{}, {"nested": 3}], ids=str)
def test_a_held_out_target_has_no_part_in_the_terms_that_predict_it(options):
    table = bent(600).with_columns(fold=np.arange(600) % 3)
    is_first = pl.col("fold") == 0
    changed = table.with_columns(y=pl.col("y") + 5 * is_first * pl.col("noise") * pl.col("line"))
    options = {"terms": "pairs", "foldid": "fold"} | (options or {"alpha": 1.0, "model": "ridge"})
    first, second = (fit(each, "y", **options).predictions()["f"][::3] for each in (table, changed))
    assert first.to_numpy() == pytest.approx(second.to_numpy())


def test_the_held_out_error_is_that_of_new_rows():
    ratios = []
    for seed in range(6):
        analysis = fit(bent(400, seed, spread=1), "y")
        new = bent(5000, seed + 100, spread=1)
        error = np.mean((analysis.model.predict(new) - new["y"].to_numpy()) ** 2)
        ratios.append(analysis.measures["RMSE"][0] ** 2 / error)
    assert 0.95 < np.mean(ratios) < 1.15


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (bent(60), {}),
        (noise(0, n_rows=300, n_columns=200), {}),
        (bent().with_columns(remark=pl.col("kind") + " and more"), {"text": "remark"}),
        (bent(), {"terms": "linear"}),
    ],
    ids=["tiny", "wide", "text", "linear"],
)
def test_some_tables_pay_nothing_for_the_search(table, options, monkeypatch):
    monkeypatch.delattr(learner, "Search")
    assert fit(table, "y", **options).to_dict()["curves"] == []


@pytest.mark.parametrize("cv", ["loo", "gcv"])
def test_a_leave_one_out_gives_way_to_folds(cv):
    analysis = fit(bent(400), "y", model="ridge", terms="auto", cv=cv)
    assert any("so folds are used" in note for note in analysis.notes)
    assert "5 folds" in repr(analysis)


@pytest.mark.parametrize(
    "options", [{"model": "lasso"}, {"model": "quantile"}, {"alpha": 0.01}], ids=str
)
def test_straight_lines_that_bend_name_the_option(options):
    analysis = fit(bent(), "y", **options)
    (advice,) = analysis.advice
    assert analysis.to_dict()["curves"] == []
    assert all(part in advice for part in ("'wave'", "'tilt × kind'", "--terms auto"))


def test_straight_lines_that_are_right_get_no_such_advice():
    for seed in range(10):
        table = noise(seed).with_columns(y=pl.col("y") + pl.col("column_0"))
        assert fit(table, "y", model="ridge").advice == []


def test_a_model_whose_every_term_has_left_is_the_constant(tmp_path):
    table = pl.DataFrame(
        {"level": list("ab") * 100, "y": [0.0, 0.0, 1.0, 1.0, 3.0, 3.0, 0.0, 0.0] * 25}
    )
    analysis = fit(table, "y", terms="pairs", independent=True, report=tmp_path / "report.html")
    assert analysis.model.predict(table) == pytest.approx(np.ones(200))
    assert analysis.terms()["term"].to_list() == ["(intercept)"]
