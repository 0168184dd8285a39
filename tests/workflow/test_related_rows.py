"""What `fit` takes for related rows, and what it does not."""

import numpy as np
import pandas as pd
import pytest

from regtune import fit

ROW = np.arange(240)


def plain(seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(240, 3)), columns=["a", "b", "c"])
    return frame.assign(y=frame.a + random.normal(size=240))


def drifting(**columns):
    return plain().assign(y=lambda frame: frame.y + 3 * np.sin(ROW / 25), **columns)


def scores(frame, **options):
    return fit(frame, "y", model="ridge", alpha=1, **options).tuning.scores


def findings(frame, **options):
    notes = fit(frame, "y", grid=3, **options).notes
    return " ".join(note for note in notes if "--independent" in note or "--group" in note)


@pytest.mark.parametrize(
    ("name", "labels", "options"),
    [
        ("patient_id", ROW // 6, {}),
        ("patient_id", ROW // 6, {"drop": "patient_id"}),
        ("patient_id", ROW // 6, {"features": ["a", "b"]}),
        ("Subject", ROW // 30, {}),
        ("StoreID", [f"S{k:02}" for k in ROW // 6], {}),
        ("ticket", [f"T{k:03}" for k in ROW * 2 // 3], {}),
    ],
)
def test_an_identifier_that_repeats_makes_groups(name, labels, options):
    frame = plain().assign(**{name: labels})
    assert f"The identifier '{name}' repeats" in findings(frame, **options)
    named = scores(frame.assign(key=labels), group="key", **options)
    np.testing.assert_allclose(scores(frame, **options), named)


@pytest.mark.parametrize(
    ("name", "labels", "options"),
    [
        ("patient_id", ROW + 7, {}),
        ("status_id", ROW % 6, {}),
        ("patient", ROW % 2, {}),
        ("household", ROW % 7, {}),
        ("subject", np.array(["art", "law", "maths", "music", "physics", "history"])[ROW % 6], {}),
        ("store_id", ROW // 6, {"categorical": "store_id"}),
        ("patient_id", ROW // 6, {"independent": True}),
    ],
)
def test_other_columns_do_not(name, labels, options):
    assert findings(plain().assign(**{name: labels}), **options) == ""


def test_rows_without_an_identifier_stand_alone():
    frame = plain().assign(patient_id=np.where(ROW < 150, np.nan, ROW // 3))
    groups = fit(frame, "y", grid=3)._plan.data.groups
    assert sorted(np.bincount(groups)) == [1] * 150 + [3] * 30


def test_of_crossed_identifiers_the_one_that_the_target_follows_wins():
    frame = plain().assign(film_id=ROW % 16, user_id=ROW // 16)
    frame["y"] += 3 * np.random.default_rng(1).normal(size=15)[frame.user_id]
    found = findings(frame)
    assert "'user_id' repeats, so" in found
    assert "'film_id' repeats, but" in found


def test_under_time_an_identifier_is_only_named():
    frame = plain().assign(shop_id=ROW % 20, day=ROW // 20)
    assert "add --group" in findings(frame, time="day")
    np.testing.assert_array_equal(
        scores(frame, time="day"), scores(frame.drop(columns="shop_id"), time="day")
    )


def test_options_for_single_rows_give_way_to_what_was_found():
    frame = plain().assign(patient_id=ROW // 40)
    assert "so folds are used" in " ".join(fit(frame, "y", model="ridge", cv="gcv").notes)
    assert len(scores(frame, cv=10)) == 6
    assert fit(frame, "y", grid=3, nested=5).nested is not None
    assert len(scores(frame, subsample=0.5)) == 3


def categories(n_rows, n_columns, seed=0):
    random = np.random.default_rng(seed)
    codes = random.integers(3, size=(n_rows, n_columns))
    frame = pd.DataFrame(np.array(["x", "y", "z"])[codes]).add_prefix("q")
    return frame.assign(y=(codes[:, 0] + random.normal(size=n_rows) > 1) * 1)


def test_copies_are_found_in_numbers_categories_text_and_an_oversampled_class(tmp_path):
    rare = plain().assign(y=1 * (ROW < 20))
    reviews = pd.DataFrame({"text": [f"review number {k} here" for k in ROW], "y": ROW % 2})
    assert "3 copies" in findings(pd.concat([plain(), plain()[:3]]))
    assert "240 copies" in findings(pd.concat([plain()] * 2).assign(id=np.arange(480)))
    assert "180 copies" in findings(pd.concat([rare, *[rare[:20]] * 9]))
    assert "copies" in findings(pd.concat([categories(100, 8)] * 3))
    assert "30 copies" in findings(pd.concat([reviews, reviews[:30]]), text="text")

    lines = [f"{row.y} 1:{row.a} 2:{row.b}\n" for row in plain().itertuples()]
    (tmp_path / "rows.svm").write_text("".join(lines + lines[:5]))
    assert "5 copies" in " ".join(fit(tmp_path / "rows.svm", grid=3).notes)


@pytest.mark.parametrize("n_columns", [1, 3, 5, 7])
@pytest.mark.parametrize("is_determined", [False, True])
def test_equal_rows_of_a_few_categories_are_chance(n_columns, is_determined):
    frame = categories(1500, n_columns)
    assert findings(frame.assign(y=frame.q0 == "x") if is_determined else frame) == ""


DAYS = pd.date_range("2020-01-01", periods=240)


@pytest.mark.parametrize(
    ("name", "dates"),
    [
        ("when", DAYS),
        ("when", DAYS.strftime("%d/%m/%Y")),
        ("order_date", DAYS.strftime("%Y%m%d").astype(int)),
        ("year", 1780 + ROW),
    ],
)
@pytest.mark.parametrize("target", ["number", "class", "count", "time"])
def test_errors_that_depend_on_a_date_make_the_folds_run_forward(name, dates, target):
    frame, options = drifting(**{name: dates}).sample(frac=1, random_state=0), {}
    if target == "class":
        frame["y"] = np.digitize(frame.y, [-1, 1]).astype(str).astype(object) + "th"
    elif target == "count":
        frame["y"], options = np.exp(frame.y / 2).round(), {"model": "poisson"}
    elif target == "time":
        frame, options = frame.assign(y=np.exp(frame.y), died=1), {"event": "died"}
    assert f"close in '{name}' are alike" in findings(frame, **options)


def test_a_date_that_is_found_serves_as_one_that_is_named():
    frame = drifting(when=DAYS).sample(frac=1, random_state=0)
    np.testing.assert_allclose(scores(frame), scores(frame, time="when"))


def test_dates_do_not_count_where_the_errors_are_independent():
    for seed in range(10):
        trending = plain(seed).assign(a=ROW / 50, y=lambda frame: frame.a + frame.y, when=DAYS)
        assert findings(trending) == ""
    assert findings(drifting(birth_date=DAYS)) == ""
    by_target = plain().assign(when=DAYS[ROW % 8]).sort_values(["when", "y"])
    assert findings(by_target) == ""


def test_a_date_that_cannot_be_read_gets_a_note():
    dates = [f"{1 + k % 12:02}/{1 + k // 20:02}/2020" for k in ROW]
    notes = fit(plain().assign(when=dates), "y", grid=3).notes
    assert any("could not be checked" in note and "--date-format" in note for note in notes)
