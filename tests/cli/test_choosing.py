"""The flags that shape the penalty and the choice of its strength, against the library."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit

import regtune as library
from tests.cli.test_fit import by_hand, held_out


def encoded(homes):
    return library.TableEncoder().fit_transform(homes.drop("price")), homes["price"].to_numpy()


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--repeats 2 --rule smooth", {"repeats": 2, "rule": "smooth"}),
        ("--subsample 60 --size-exponent auto", {"subsample": 60, "size_exponent": "auto"}),
        ("--stop-early", {"stop_early": True}),
        ("--relax", {"relax": True}),
    ],
)
def test_each_flag_reaches_the_tuning(regtune, homes, flags, options):
    result = regtune(f"fit homes.csv --json {flags}").json
    expected = library.tune(
        library.Lasso(standardize="continuous"), *encoded(homes), random_state=0, **options
    )
    assert result["chosen"] == pytest.approx(expected.chosen)
    assert list(result["coef"].values()) == pytest.approx(expected.estimator.coef_)


def test_the_first_of_several_scores_chooses(regtune, homes):
    both = regtune("fit homes.csv --scoring r2,neg_median_absolute_error --json").json
    first = regtune("fit homes.csv --scoring r2 --json").json
    assert (both["chosen"], both["score"]) == (first["chosen"], first["score"])
    alone = regtune(
        f"fit homes.csv --scoring neg_median_absolute_error --alpha {first['chosen']} --json"
    )
    assert both["metrics"]["neg_median_absolute_error"] == pytest.approx(
        alone.json["score"]["mean"], 1e-3
    )


def test_a_score_relative_to_the_class_shares(regtune, homes):
    result = regtune("fit homes.csv --target side --C 1 --scoring d2_log_loss_score --json").json
    assert result["score"]["name"] == "d2_log_loss_score"
    assert result["baseline"] == pytest.approx(0, abs=0.01)


def test_folds_from_a_column_and_their_predictions(regtune, homes):
    fold = np.arange(90) % 3
    homes.with_columns(fold=fold).write_csv("homes.csv")
    command = "fit homes.csv --foldid fold --model ridge --alpha 3 --keep-predictions --json"
    result = regtune(command).json
    expected = held_out(by_hand(Ridge(3)), homes, PredefinedSplit(fold)).mean()
    rows = pl.DataFrame(result["predictions"])
    assert result["score"]["mean"] == pytest.approx(expected)
    assert ((rows["actual"] - rows["predicted"]) ** 2).mean() == pytest.approx(-expected)
    assert rows["line"].to_list() == list(range(2, 92))


@pytest.mark.parametrize("n_missing", [0, 3])
def test_an_unpenalized_column_stays_in_an_otherwise_empty_model(regtune, homes, n_missing):
    homes.with_columns(pl.when(pl.int_range(pl.len()) >= n_missing).then("area")).write_csv("h.csv")
    coef = regtune("fit h.csv --unpenalized AGE --alpha 1e6 --json").json["coef"]
    assert coef.pop("age") == pytest.approx(np.polyfit(homes["age"], homes["price"], 1)[0], 1e-3)
    assert not any(coef.values())


@pytest.mark.parametrize("n_missing", [0, 3])
def test_grouped_levels_enter_together(regtune, homes, n_missing):
    homes.with_columns(pl.when(pl.int_range(pl.len()) >= n_missing).then("area")).write_csv("h.csv")
    counts = []
    for flag in ("", "--group-levels"):
        coef = regtune(f"fit h.csv --alpha 3 --test h.csv --json {flag}").json["coef"]
        counts.append(sum(value != 0 for name, value in coef.items() if name.startswith("side=")))
    assert 0 < counts[0] < counts[1] == 3


def test_within_groups_leads_from_whole_categories_back_to_the_lasso(regtune, homes):
    def fitted(flags):
        return regtune(f"fit homes.csv --alpha 3 --json {flags}").json["coef"]

    whole, half, single = (fitted(f"--group-levels --within-groups {s}") for s in (0, 0.5, 1))
    assert whole == fitted("--group-levels")
    assert single == pytest.approx(fitted(""))
    assert whole["side=north"] < half["side=north"] < single["side=north"]
    assert "needs --group-levels" in regtune("fit homes.csv --within-groups 0.5").error


def test_an_offset_is_subtracted_and_needed_again(regtune, homes):
    homes.with_columns(land=3 * pl.col("area")).write_csv("with.csv")
    homes.with_columns(pl.col("price") - 3 * pl.col("area")).write_csv("less.csv")
    found = regtune("fit with.csv --offset land --test with.csv --out with.json --json").json
    expected = regtune("fit less.csv --test less.csv --out less.json --json").json
    for key in ("chosen", "baseline", "coef"):
        assert found[key] == pytest.approx(expected[key], rel=1e-4, abs=1e-6)
    name = "neg_mean_squared_error"
    assert found["test"][name] == pytest.approx(expected["test"][name])
    both = [regtune(f"predict {k}.json {k}.csv").table["prediction"] for k in ("with", "less")]
    np.testing.assert_allclose(both[0] - both[1], 3 * homes["area"], rtol=1e-5)
    assert "'land'" in regtune("predict with.json homes.csv").error


def test_compare_gives_the_librarys_numbers_and_a_verdict(regtune, homes):
    command = "compare homes.csv --models ridge,lasso --grid 10:100:3 --nested 4"
    result = regtune(f"{command} --json").json
    models = {
        "ridge": library.Ridge(standardize="continuous"),
        "lasso": library.Lasso(standardize="continuous"),
    }
    grid = np.geomspace(10, 100, 3)
    expected = library.compare(models, *encoded(homes), grid=grid, outer=4, random_state=0)
    np.testing.assert_allclose(result["mean"], expected.mean)
    np.testing.assert_allclose(result["interval"], expected.interval)
    assert "'ridge' scores best." in regtune(f"{command} --report compare.html").out


def test_compare_reads_two_values_as_classes_for_every_model(regtune, homes):
    homes.with_columns((pl.col("price") > 200) * 1).write_csv("homes.csv")
    options = "--models ridge,logistic:l1 --grid 0.1:10:3 --nested 2 --json"
    result = regtune(f"compare homes.csv {options}").json
    assert result["scoring"] == "accuracy"
    assert min(result["mean"]) > 0.8 > result["baseline"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit homes.csv --size-exponent half", "a number or auto"),
        ("fit homes.csv --repeats 2 --time age", "--time and a leave-one-out rule it out"),
        ("fit homes.csv --foldid side --cv 3", "--foldid and --cv"),
        ("fit homes.csv --keep-predictions", "--json"),
        ("fit homes.csv --unpenalized aera", "closest: 'area'"),
        ("compare homes.csv --models ridge,forest", "not 'forest'"),
        ("compare homes.csv --models lasso,svm", "mixes classifiers with 'lasso'"),
        ("compare homes.csv --loss hinge", "--loss applies to none"),
    ],
)
def test_a_bad_option_is_explained(regtune, homes, line, cause):
    assert cause in regtune(line).error


@pytest.mark.parametrize("command", ["", "fit", "compare", "study", "predict", "warmup"])
def test_help_shows_a_switch_without_a_value(regtune, command):
    text = regtune(f"{command} --help").out
    assert "--help" in text
    assert "bool" not in text.lower()
