"""`predict_interval`, on new rows from the distribution that the model was fitted to."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from regtune import fit, load, save
from regtune.tables import model as table_model
from regtune.workflow import error_sample

TARGETS = {
    "even noise": (lambda random, f: f + random.normal(size=len(f)), {}),
    "growing noise": (lambda random, f: f + np.exp(f / 2) * random.normal(size=len(f)), {}),
    "skewed noise": (lambda random, f: f - random.exponential(size=len(f)), {}),
    "counts": (lambda random, f: random.poisson(np.exp(1 + f)), {"model": "poisson"}),
    "counts by lines": (lambda random, f: random.poisson(np.exp(1 + f)), {"terms": "linear"}),
    "amounts": (lambda random, f: random.gamma(2, 500 * np.exp(f)), {"model": "gamma"}),
    "logarithms": (lambda random, f: random.lognormal(f), {"log_target": True}),
    "claims": (
        lambda random, f: random.poisson(np.exp(f)) * random.gamma(2, 100, len(f)),
        {"model": "tweedie"},
    ),
    "a quantile": (
        lambda random, f: f + random.normal(size=len(f)),
        {"model": "quantile", "quantile": 0.9},
    ),
}


def table(draw, n_rows, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 4))
    return pl.DataFrame(X).with_columns(y=draw(random, X[:, :2] @ [0.6, -0.4]))


def is_covered(model, rows, level=0.9):
    lower, upper = model.predict_interval(rows, level).T
    return ((rows["y"] >= lower) & (rows["y"] <= upper)).to_numpy()


@pytest.mark.parametrize("name", TARGETS)
def test_they_cover_overall_and_in_each_third_of_the_predictions(name):
    draw, options = TARGETS[name]
    model = fit(table(draw, 4000, 0), **options).model
    new = table(draw, 30_000, 1)
    order = model.predict(new).argsort()
    for level in (0.8, 0.9, 0.99):
        covered = is_covered(model, new, level)[order]
        assert covered.mean() == pytest.approx(level, abs=0.03)
        assert_allclose(covered.reshape(3, -1).mean(axis=1), level, atol=0.05)
    assert (model.predict_interval(new).min() >= 0) == (new["y"].min() >= 0)


@pytest.mark.parametrize("most_rows", [20_000, 800])
def test_they_are_wider_where_a_column_makes_the_errors_larger(most_rows, monkeypatch):
    monkeypatch.setattr(error_sample, "_MOST_ROWS", most_rows)
    random = np.random.default_rng(0)
    x, is_rural = random.normal(size=2000), random.random(2000) < 0.3
    y = x + np.where(is_rural, 4, 1) * random.normal(size=2000)
    rows = pl.DataFrame({"x": x, "area": np.where(is_rural, "rural", "town"), "y": y})
    ends = fit(rows).model.predict_interval({"x": [0, 0], "area": ["town", "rural"]})
    assert_allclose(np.diff(ends).ravel(), [2 * 1.645, 8 * 1.645], rtol=0.2)


def test_a_sample_of_the_rows_finds_its_own_features(monkeypatch):
    monkeypatch.setattr("regtune.workflow.contest._MOST_ROWS", 1500)
    random = np.random.default_rng(0)
    x, z = random.uniform(-3, 3, (2, 5000))
    rows = pl.DataFrame(
        {"x": x, "z": z, "y": 9 * np.sin(x) + np.exp(z / 2) * random.normal(size=5000)}
    )
    analysis = fit(rows)
    assert len(analysis.predictions()) == 1500
    covered = is_covered(analysis.model, rows)
    assert_allclose([covered[z < -1].mean(), covered[z > 1].mean()], 0.9, atol=0.05)


def test_they_are_for_new_subjects_where_rows_come_in_groups():
    def visits(seed, n_subjects):
        random = np.random.default_rng(seed)
        subject = np.repeat(np.arange(n_subjects), 8)
        noise = random.normal(size=(n_subjects, 61))[subject]
        rows = pl.DataFrame(noise + 0.2 * random.normal(size=noise.shape))
        return rows.rename({"column_0": "y"}).with_columns(patient_id=subject)

    seen, unseen = visits(0, 100), visits(1, 2000)
    assert is_covered(fit(seen, "y").model, unseen).mean() == pytest.approx(0.9, abs=0.05)
    assert is_covered(fit(seen, "y", independent=True).model, unseen).mean() < 0.75


def test_they_allow_for_a_drift_over_time():
    shares = []
    for seed in range(30):
        random = np.random.default_rng(seed)
        x = random.normal(size=700)
        y = x + np.repeat(random.normal(size=7), 100) + 0.5 * random.normal(size=700)
        rows = pl.DataFrame({"x": x, "month": np.arange(700) // 100, "y": y})
        choices = {"time": "month"}, {"independent": True}
        found = (fit(rows[:600], "y", features="x", model="ols", **each) for each in choices)
        shares.append([is_covered(each.model, rows[600:]).mean() for each in found])
    forward, shuffled = np.mean(shares, axis=0)
    assert shuffled < 0.9 <= forward


def test_they_follow_the_exposure_also_beyond_its_range():
    def policies(seed, factor):
        random = np.random.default_rng(seed)
        x, years = random.normal(size=4000), factor * random.uniform(1, 30, 4000)
        y = random.poisson(years * np.exp(x / 3) * random.gamma(4, 0.25, 4000))
        return pl.DataFrame({"x": x, "years": years, "y": y})

    model = fit(policies(0, 1), exposure="years").model
    assert is_covered(model, policies(1, 1)).mean() == pytest.approx(0.9, abs=0.02)
    assert is_covered(model, policies(1, 10)).mean() > 0.8


def test_a_mistyped_feature_does_not_flatten_the_widths():
    draw, options = TARGETS["amounts"]
    rows = table(draw, 2000, 0)
    mistyped = rows.with_columns(rows["column_0"].clone().scatter(7, 60.0))
    new = table(draw, 20_000, 1)
    model = fit(mistyped, **options).model
    highest = model.predict(new).argsort()[-400:]
    assert is_covered(model, new)[highest].mean() == pytest.approx(0.9, abs=0.05)


def test_a_rare_count_gets_an_interval_from_zero():
    rows = table(lambda random, f: random.poisson(0.03 * np.exp(f / 4)), 3000, 0)
    model = fit(rows, model="poisson").model
    lower, upper = model.predict_interval(rows, 0.8).T
    assert not lower.any()
    assert_allclose(upper, model.predict(rows))
    assert np.median(model.predict_interval(rows, 0.995)[:, 1]) > 0.9


def test_they_are_stored_and_the_command_writes_them(regtune, homes, tmp_path, monkeypatch):
    model = fit(homes, out="model.json").model
    expected = model.predict_interval(homes, 0.8)
    assert expected.shape == (90, 2)
    assert_array_equal(load("model.json").predict_interval(homes, 0.8), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_interval(homes, 0.8), expected)
    assert_allclose(model.predict_interval(homes.row(0, named=True), 0.8), expected[:1])
    for _ in range(2):  # The second run replaces the first one's file.
        assert regtune("predict model.json homes.csv --interval 0.8 --out new.csv").status == 0
    assert_allclose(pl.read_csv("new.csv")["prediction_lower", "prediction_upper"], expected)
    assert regtune("predict model.json homes.csv --out new.csv").status == 0

    curved = fit(homes, curves="area").model
    expected = curved.predict_interval(homes)
    monkeypatch.setattr(table_model, "_MOST_ENTRIES", 100)
    assert_allclose(curved.predict_interval(homes), expected)


def test_what_has_no_interval_says_why(regtune, homes):
    model = fit(homes, out="model.json").model
    with pytest.raises(ValueError, match=r"at most 0\.978 .* too few held-out errors"):
        model.predict_interval(homes, 0.99)
    assert "such as 0.9, not 90" in regtune("predict model.json homes.csv --interval 90").error
    with pytest.raises(ValueError, match="for a number, a count or an amount"):
        fit(homes, "side").model.predict_interval(homes)
    save(model.fit(homes, homes["price"]), "model.json")
    assert "no held-out errors" in regtune("predict model.json homes.csv --interval 0.9").error


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["tail"], 0.0),
        (["edges"], {"dtype": "float64", "shape": [1], "values": [1.0]}),
        (["scale", "features"], {"dtype": "int64", "shape": [1], "values": [99]}),
        (["scale", "shift"], -1e9),
        (["scale", "exponents"], {"dtype": "float64", "shape": [2], "values": [2.0, 1.0]}),
    ],
)
def test_damaged_errors_are_refused(homes, tmp_path, path, value):
    file = tmp_path / "model.json"
    fit(homes, out=file)
    document = json.loads(file.read_text())
    part = document["errors"]["scale"] if len(path) > 1 else document["errors"]
    part[path[-1]] = value
    file.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="damaged model: errors"):
        load(file)
