"""The estimates that `fit` reports, and the report that a manager reads."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from benchmarks.confounding import DESIGNS, simulate
from regtune import Lasso, fit, infer, plot
from tests.cli.test_report import Page
from tests.uncertainty.test_validation import TEST, TRAIN, fitted, walks


def cards(path):
    page = Path(path).read_text()
    answers = page[page.index('<div class="answers">') :].partition("</div>")[0]
    return html.unescape(re.sub("<[^>]*>", " ", answers))


def test_an_unpenalized_treatment_is_reported_free_of_the_lassos_bias(tmp_path):
    X, y = simulate(DESIGNS["5 confounders"], "least squares", 200, seed=0)
    rows = pd.DataFrame(X).add_prefix("x").assign(y=y)
    analysis = fit(rows, unpenalized="x0", report=tmp_path / "report.html")
    summary = analysis.summary(0.9)
    assert_allclose(summary.interval, infer(Lasso(), X, y, columns=0, level=0.9).interval)
    biased = analysis.to_dict()["coef"]["x0"]
    assert summary.interval[0, 0] < 0.5 < summary.interval[0, 1] < biased
    assert analysis.to_dict()["estimates"][0]["coefficient"] == summary.coef[0]
    for text in (repr(analysis), Page(tmp_path / "report.html").text):
        assert f"{summary.coef[0]:.4g}" in text
        assert f"{biased:.4g}" not in text
    assert f"1 more 'x0' goes with {summary.coef[0]:.4g} more" in cards(tmp_path / "report.html")


def test_a_confounder_that_bends_is_adjusted_for():
    random = np.random.default_rng(0)
    age = random.uniform(-2, 2, 3000)
    dose = age**2 + random.normal(size=3000)
    y = 0.5 * dose + 2 * age**2 + random.normal(size=3000)
    rows = pd.DataFrame({"age": age, "dose": dose, "y": y})
    ((lower, upper),) = fit(rows, unpenalized="dose").summary().interval
    assert lower < 0.5 < upper < 0.6
    assert fit(rows, unpenalized="dose", terms="linear").summary().coef[0] > 1


@pytest.mark.parametrize("options", [{"model": "ols"}, {"unpenalized": "area,age,side"}])
def test_least_squares_has_robust_errors_against_the_commonest_level(homes, options):
    base = homes["side"].mode()[0]
    formula = f"price ~ area + age + C(side, Treatment('{base}'))"
    expected = smf.ols(formula, homes.to_pandas()).fit(cov_type="HC3")
    found = fit(homes, terms="linear", **options).summary().to_frame()
    assert f"side={base}" not in found["feature"]
    names = [name.replace("intercept", "Intercept") for name in found["feature"]]
    names = [re.sub("side=(.*)", rf"C(side, Treatment('{base}'))[T.\1]", name) for name in names]
    assert_allclose(found["coefficient", "se"], np.c_[expected.params[names], expected.bse[names]])


def test_the_errors_are_clustered_as_the_folds_are():
    rows = TRAIN.assign(clinic=TRAIN.index // 50, day=TRAIN.index)
    expected = smf.poisson("claims ~ a + b", rows, exposure=rows["years"]).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": rows["clinic"]}
    )
    assert_allclose(
        fitted("claims", rows, alpha=0, group="clinic").summary().se, expected.bse, 1e-4
    )
    assert "clustered in 54 groups" in repr(fitted("claims", rows, alpha=0, time="day"))


def test_weights_may_be_counts(homes):
    rows = homes.to_pandas().assign(n=np.arange(90) % 3 + 1)
    found = fit(rows, "price", weight="n", model="ols").summary(weights="frequency")
    copies = rows.loc[rows.index.repeat(rows["n"])].drop(columns="n")
    assert_allclose(found.se, fit(copies, model="ols", independent=True).summary().se)


def test_estimates_keep_their_units_beside_text_gaps_and_curves(homes):
    rows = homes.to_pandas().assign(remark=np.tile(["quiet street", "busy road", "old town"], 30))
    rows.loc[:4, "area"] = np.nan
    for options in ({"text": "remark"}, {"curves": "age"}):
        summary = fit(rows, "price", unpenalized="area", **options).summary()
        assert summary.terms == ("area",)
        assert summary.interval[0, 0] < 3 < summary.interval[0, 1] < 3.6
    summary = fit(homes, model="ols", curves="age").summary()
    assert summary.terms[0] == "area"
    assert np.isfinite(summary.se).all()


def test_a_fit_without_estimates_says_why(homes):
    with pytest.raises(ValueError, match="--unpenalized"):
        fit(homes).summary()
    analysis = fit(homes, model="quantile", unpenalized="area")
    assert any("no estimates with intervals" in note for note in analysis.notes)
    with pytest.raises(ValueError, match="smooth loss"):
        analysis.summary()


JARGON = re.compile(
    r"--\w|neg_|regtune|R²|\b(AUC|RMSE|MAE|alpha|grid|fold|penalt|coefficient|variance|deviance"
    r"|log loss|squared|concordance|hazard|held.out|cross.valid|calibrat|Gini|Brier|skew|accuracy)",
    re.IGNORECASE,
)
ROWS = TRAIN[:1500]
REPORTS = {
    "number": lambda: fit("sample:deliveries"),
    "bends": lambda: fit("sample:deliveries", model="ridge", grid=[1e5, 1e6]),
    "skewed": lambda: fit(ROWS.assign(y=np.exp(ROWS["a"])), "y", features=["a", "b"], model="ols"),
    "noise": lambda: fit(ROWS, "years", features=["a", "b"]),
    "leak": lambda: fit(ROWS.assign(y=2 * ROWS["a"]), "y"),
    "class": lambda: fitted("label", test=TEST, unpenalized="a"),
    "count": lambda: fitted("claims", test=TEST),
    "survival": lambda: fitted("time", test=TEST, unpenalized="a"),
    "series": lambda: fit(walks(6), "sales", time="week"),
}
FIGURES = {"count": "actual and expected", "survival": "survival curves"}


@pytest.mark.parametrize("name", REPORTS)
def test_the_cards_have_no_jargon_and_the_notes_keep_the_flags(name, tmp_path):
    analysis = REPORTS[name]()
    analysis.report(tmp_path / "report.html")
    assert not JARGON.search(cards(tmp_path / "report.html"))
    assert all(note in Page(tmp_path / "report.html").text for note in analysis.advice)
    assert f'alt="{FIGURES.get(name, "")}' in (tmp_path / "report.html").read_text()


def test_columns_that_were_left_out_come_before_the_cards_and_money_has_its_sign(homes, tmp_path):
    rows = homes.to_pandas()
    rows = rows.assign(
        key=[f"<b>{k}" for k in range(90)], price=rows["price"].map("${:.2f}".format)
    )
    fit(rows, "price", drop="age,side", report=tmp_path / "report.html")
    top = Page(tmp_path / "report.html").text.partition("Is it any good?")[0]
    assert "Left out: 'key' (identifiers); 'age', 'side' (on request)." in top
    assert "it is off by $" in cards(tmp_path / "report.html")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"drop": "Age, in years"}, "'Age, in years'"),
        ({"drop": "SIDE"}, "'side'"),
        ({"features": "Age, in years", "categorical": "side"}, "all but 'Age, in years', 'side'"),
    ],
)
def test_columns_that_were_left_out_have_the_tables_own_names(options, named, homes, tmp_path):
    rows = homes.rename({"age": "Age, in years"})
    fit(rows, "price", terms="linear", report=tmp_path / "report.html", **options)
    assert f"Left out: {named} (on request)." in Page(tmp_path / "report.html").text


def test_axes_show_millions_in_full(homes):
    analysis = fit(homes.with_columns(homes["price"] * 1e5), model="ridge")
    table = analysis.predictions()
    for draw, given in [
        (plot.residuals, (table["actual"], table["predicted"])),
        (plot.actual_and_expected, (table["actual"][:10], table["predicted"][:10])),
        (plot.cv_curve, (analysis.tuning,)),
        (plot.coefficient_path, (analysis.tuning,)),
        (plot.term, (analysis, "area")),
    ]:
        ax = draw(*given, ax=Figure().subplots())
        ax.figure.draw_without_rendering()
        assert not ax.yaxis.get_offset_text().get_text() + ax.xaxis.get_offset_text().get_text()
        assert any(",000" in label.get_text() for label in ax.get_yticklabels())
