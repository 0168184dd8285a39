"""The numbers that `fit` prints, against scikit-learn doing the same steps by hand."""

import io

import numpy as np
import polars as pl
import pytest
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.datasets import dump_svmlight_file, load_diabetes
from sklearn.dummy import DummyRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from regtune import load

FOLDS = KFold(5, shuffle=True, random_state=0)
MSE = "neg_mean_squared_error"


class NumberScaler(StandardScaler):
    """It gives the indicators, which follow the two numbers, the scale of an even split."""

    def fit(self, X, y=None):
        super().fit(X).scale_[2:] = 0.5
        return self


class AveragingEncoder(OneHotEncoder):
    """An unseen level gets the mean of the training rows."""

    def fit(self, X, y=None):
        super().fit(X)
        self.mean_ = super().transform(X).mean(axis=0)
        return self

    def transform(self, X):
        indicators = super().transform(X)
        return np.where(indicators.any(axis=1, keepdims=True), indicators, self.mean_)


def by_hand(estimator):
    columns = make_column_transformer(
        (SimpleImputer(strategy="median", add_indicator=True), ["area", "age"]),
        (AveragingEncoder(handle_unknown="ignore", sparse_output=False), ["side"]),
    )
    return make_pipeline(columns, NumberScaler(), estimator)


def held_out(model, table, cv=FOLDS, **options):
    X = table.drop("price")
    return cross_val_score(model, X, table["price"].to_numpy(), cv=cv, scoring=MSE, **options)


def test_the_defaults_are_used_and_stated(regtune, homes):
    finished = regtune("fit homes.csv --json")
    result = finished.json
    assert (result["model"], result["parameter"]) == ("lasso", "alpha")
    assert (result["n_rows"], result["n_features"]) == (90, 5)
    assert result["gap"] <= 1e-6
    assert result["coef"]["area"] == pytest.approx(3, abs=0.2)
    assert result["baseline"] == pytest.approx(held_out(DummyRegressor(), homes).mean())
    assert "last column, 'price'" in result["notes"][0]
    assert "lasso" in result["notes"][1]
    assert finished.err.splitlines() == [f"note: {note}" for note in result["notes"]]


def test_the_summary_is_plain_text_that_shows_both_rules(regtune, homes):
    result = regtune("fit homes.csv --rule 1se --json").json
    text = regtune("fit homes.csv --rule 1se").out
    assert result["chosen"] == result["one_se"] > result["best"]
    assert f"(best {result['best']:.4g}, 1-SE {result['one_se']:.4g})" in text
    assert all(part in text for part in ("tuning score", "constant baseline", "duality gap"))
    assert "\x1b" not in text


@pytest.mark.parametrize("n_missing", [0, 25])
def test_medians_and_levels_are_learned_inside_each_fold(regtune, homes, n_missing):
    row = pl.int_range(pl.len())
    homes = homes.with_columns(
        area=pl.when(row >= n_missing).then("area"),
        side=pl.when(row == 7).then(pl.lit("only once")).otherwise("side"),
    )
    homes.write_csv("homes.csv")
    result = regtune("fit homes.csv --model ridge --alpha 3 --json").json
    scores = held_out(by_hand(linear_model.Ridge(3)), homes)
    assert result["score"]["mean"] == pytest.approx(scores.mean(), rel=1e-9)
    assert result["score"]["se"] == pytest.approx(scores.std(ddof=1) / 5**0.5, rel=1e-9)


def test_least_squares_is_reported_in_the_columns_own_units(regtune):
    result = regtune("fit sample:diabetes --model ols --json").json
    X, y = load_diabetes(return_X_y=True, scaled=False)
    expected = linear_model.LinearRegression().fit(X, y)
    np.testing.assert_allclose(list(result["coef"].values()), expected.coef_, rtol=1e-8)
    assert result["intercept"] == pytest.approx(expected.intercept_)
    assert result["chosen"] is None


def test_elastic_net_is_fitted_to_the_standardized_target(regtune, homes):
    result = regtune("fit homes.csv --model elasticnet --l1-ratio 0.3 --alpha 0.2 --json").json
    y = homes["price"].to_numpy()
    model = by_hand(linear_model.ElasticNet(0.2, l1_ratio=0.3, tol=1e-12)).fit(homes, y / y.std())
    expected = model[-1].coef_ * y.std() / model[1].scale_
    np.testing.assert_allclose(list(result["coef"].values()), expected, rtol=2e-3, atol=1e-6)
    assert result["chosen"] == pytest.approx(0.2)


@pytest.mark.parametrize("options", ["", "--text remark"])
def test_weights_count_as_repeated_rows(regtune, homes, options):
    counts, row = np.arange(90) % 3, pl.int_range(pl.len())
    remarks = pl.Series(["weightless", "sunny quiet", "sunny", "dark", "quiet", "dark road"] * 15)
    homes = homes.select(pl.when(row % 7 > 0).then("area"), "side", remark=remarks, price="price")
    homes.with_columns(count=counts).write_csv("weighted.csv")
    homes[np.repeat(np.arange(90), counts)].write_csv("repeated.csv")
    options += " --model ridge --alpha 5 --json --out"
    weighted = regtune(f"fit weighted.csv --weight count {options} weighted.json").json
    repeated = regtune(f"fit repeated.csv {options} repeated.json").json
    assert weighted["coef"] == pytest.approx(repeated["coef"])
    predictions = [load(name).predict(homes) for name in ("weighted.json", "repeated.json")]
    np.testing.assert_allclose(*predictions)


def test_groups_stay_together(regtune, homes):
    street = np.arange(90) // 9
    homes.with_columns(street=street).write_csv("streets.csv")
    result = regtune("fit streets.csv --group street --model ridge --alpha 3 --json").json
    folds = GroupKFold(5, shuffle=True, random_state=0)
    expected = held_out(by_hand(linear_model.Ridge(3)), homes, folds, groups=street)
    assert result["score"]["mean"] == pytest.approx(expected.mean())


def test_time_validates_forward_by_real_dates(regtune, homes):
    months = ["10/2023", "11/2023", "12/2023", "1/2024", "2/2024", "3/2024"]
    dated = homes.with_columns(sold=pl.Series(np.repeat(months, 15)))
    dated.sample(fraction=1, shuffle=True, seed=0).write_csv("dated.csv")
    result = regtune("fit dated.csv --time sold --model ridge --alpha 3 --json").json
    folds = [(np.arange(end), np.arange(end, end + 15)) for end in range(15, 90, 15)]
    expected = held_out(by_hand(linear_model.Ridge(3)), homes, folds)
    assert result["score"]["mean"] == pytest.approx(expected.mean())
    assert result["n_features"] == 5


def test_nested_repeats_the_tuning_in_each_outer_fold(regtune, homes):
    result = regtune("fit homes.csv --model ridge --grid 0.1:10:3 --cv 3 --nested 3 --json").json
    folds = KFold(3, shuffle=True, random_state=0)
    grid = {"ridge__alpha": [0.1, 1, 10]}
    search = GridSearchCV(by_hand(linear_model.Ridge()), grid, cv=folds, scoring=MSE)
    assert result["nested"]["mean"] == pytest.approx(held_out(search, homes, folds).mean())


def test_a_test_file_is_scored_by_the_final_model(regtune, homes):
    homes[:60].write_csv("train.csv")
    test = homes[60:].with_columns(price=pl.when(pl.col("age") > 10).then("price"))
    test.select(reversed(test.columns)).write_csv("test.csv", separator=";")
    finished = regtune("fit train.csv --test test.csv --out model.json --json")
    known = test.drop_nulls()
    expected = r2_score(known["price"], load("model.json").predict(known))
    assert finished.json["test"]["r2"] == pytest.approx(expected)
    assert f"Test file: Dropped {30 - len(known)} rows" in finished.err


def test_a_test_file_may_lack_a_class_but_not_all_of_them(regtune, homes):
    test = homes.filter(pl.col("side") != "west")
    test.write_csv("test.csv")
    command = "fit homes.csv --target side --C 1 --test test.csv --out model.json --json"
    result, model = regtune(command).json, load("model.json")
    expected = log_loss(test["side"], model.predict_proba(test), labels=model.classes_)
    assert result["test"]["neg_log_loss"] == pytest.approx(-expected)
    assert list(result["coef"]) == list(result["intercept"]) == ["north", "south", "west"]

    test.with_columns(pl.col("side") + ".").write_csv("test.csv")
    assert "'north.', 'south.', are not the training file's" in regtune(command).error


@pytest.mark.parametrize("labels", [(0, 1), (-0.5, 0.5), ("no", "yes")])
def test_a_two_valued_target_gets_logistic_regression(regtune, homes, labels):
    is_dear = (homes["price"] > 200).to_numpy()
    homes.with_columns(price=np.where(is_dear, *labels[::-1])).write_csv("homes.csv")
    result = regtune("fit homes.csv --C 0.5 --out model.json --json").json
    model = by_hand(linear_model.LogisticRegression(C=0.5, tol=1e-10)).fit(homes, is_dear)
    expected = model[-1].coef_[0] / model[1].scale_
    np.testing.assert_allclose(list(result["coef"].values()), expected, rtol=1e-2, atol=1e-3)
    assert set(regtune("predict model.json homes.csv").table["prediction"]) == set(labels)


def test_words_are_weighted_inside_each_fold_and_not_standardized(regtune):
    rng = np.random.default_rng(0)
    words = np.array(["good", "bad", *(f"word{k}" for k in range(60))])
    reviews = [" ".join([words[k % 2], *rng.choice(words, 3)]) for k in range(50)]
    stars = 4.0 - 2 * (np.arange(50) % 2) + rng.normal(size=50)
    pl.DataFrame({"review": reviews, "stars": stars}).write_csv("reviews.csv")
    result = regtune("fit reviews.csv --text review --model ridge --alpha 1 --json").json
    model = make_pipeline(TfidfVectorizer(), linear_model.Ridge(1, tol=1e-10))
    expected = cross_val_score(model, reviews, stars, cv=FOLDS, scoring=MSE)
    assert result["score"]["mean"] == pytest.approx(expected.mean(), rel=1e-3)
    assert result["coef"]["review:good"] > 0 > result["coef"]["review:bad"]


def test_a_libsvm_file_is_not_standardized(regtune, homes):
    X, y = homes[["area", "age"]].to_numpy(), homes["price"].to_numpy()
    dump_svmlight_file(X, y, "homes.svm", zero_based=False)
    result = regtune("fit homes.svm --model ridge --alpha 1e4 --test homes.svm --json").json
    model = linear_model.Ridge(1e4).fit(X, y)
    assert result["coef"] == pytest.approx(dict(zip("12", model.coef_, strict=True)))
    assert result["test"]["r2"] == pytest.approx(model.score(X, y))


def test_a_leak_is_named(regtune, homes):
    assert "leak" not in regtune("fit homes.csv").err
    homes.with_columns(tax=(0.07 * pl.col("price")).round(2)).write_csv("homes.csv")
    assert "nearly perfect, mostly through 'tax'." in regtune("fit homes.csv --target price").err


def test_a_grid_that_ends_too_soon_gets_a_note(regtune, homes):
    result = regtune("fit homes.csv --model elasticnet --grid 0.5:1:3 --nested 2 --json").json
    assert result["at_edge"]
    (note,) = [note for note in result["notes"] if "grid" in note]
    assert "The best alpha, 0.5, is at an end" in note


@pytest.mark.parametrize("scoring", ["f1", "average_precision", "neg_brier_score"])
def test_the_second_label_is_the_positive_class(regtune, homes, scoring):
    results = []
    for labels in ((1, 0), ("yes", "no"), (2, 1)):
        homes.with_columns(price=np.where(homes["price"] > 200, *labels)).write_csv("homes.csv")
        results.append(regtune(f"fit homes.csv --C 1 --scoring {scoring} --json").json)
    assert results[0]["score"] == results[1]["score"] == pytest.approx(results[2]["score"])
    assert results[1]["score"]["name"] == scoring
    assert results[1]["score"]["mean"] > results[1]["baseline"]


@pytest.mark.parametrize(
    "options",
    [
        "--model ridge --cv loo",
        "--model ridge --cv gcv",
        "--cv alo",
        "--subsample 60 --size-exponent 0.5 --jobs 2",
        "--scoring neg_mean_absolute_error --no-standardize",
    ],
)
def test_each_way_to_tune_finds_the_slopes(regtune, homes, options):
    result = regtune(f"fit homes.csv --json {options}").json
    assert [result["coef"]["area"], result["coef"]["age"]] == pytest.approx([3, -2], abs=0.3)
    assert result["score"]["mean"] > result["baseline"]


def test_standard_input_gives_the_same_model(regtune, homes, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(homes.write_csv().encode())))
    assert regtune("fit - --json").json == regtune("fit homes.csv --json").json
