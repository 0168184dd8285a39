"""Noise gets no skill, however its rows are related and however they are split.

The columns say nothing about a new subject or a later day, but they are enough to recognize either.
So any split that parts related rows scores nearly perfectly.
"""

import itertools

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import TimeSeriesSplit

import regtune
from regtune.workflow import scores

pytestmark = pytest.mark.filterwarnings("ignore::regtune.GridEdgeWarning")

N_UNITS, N_ROWS, N_COLUMNS = 60, 360, 120
DAY = np.arange(N_ROWS)
#: What `fit` is told of each kind of table. It must find out the rest.
DESCRIPTIONS = [
    ("independent", {}),
    ("copies", {}),
    ("copies", {"time": "date"}),
    ("subjects", {}),
    ("subjects", {"group": "patient_id"}),
    ("subjects", {"foldid": "fold"}),
    ("subjects", {"cv": "loo"}),
    ("days", {}),
    ("days", {"time": "date"}),
    ("subjects and days", {}),
    ("subjects and days", {"group": "patient_id", "time": "date"}),
]


def noise(kind, random):
    """The columns and, last, the target; and each row's subject."""
    subject = random.permutation(DAY % N_UNITS)
    own = random.normal(size=(N_ROWS, N_COLUMNS + 1))
    if kind in ("independent", "copies"):
        return own if kind == "independent" else own[subject], subject
    values = 0.1 * own
    if "subjects" in kind:
        values += random.normal(size=(N_UNITS, N_COLUMNS + 1))[subject]
    if "days" in kind:
        values += random.normal(size=(N_UNITS // 2, N_COLUMNS + 1))[DAY * N_UNITS // 2 // N_ROWS]
    return values, subject


def table(kind, seed, as_classes):
    values, subject = noise(kind, np.random.default_rng(seed))
    frame = pl.DataFrame(values[:, :-1]).with_columns(
        y=values[:, -1] > 0 if as_classes else values[:, -1],
        date=np.datetime64("2020-01-01") + DAY,
    )
    if "subjects" in kind:
        frame = frame.with_columns(patient_id=subject, fold=subject % 4)
    return frame.sample(fraction=1, shuffle=True, seed=seed)


def skill(kind, as_classes, **options):
    """The share of the constant's squared error, or of its wrongly ordered pairs, that is gone."""
    shares = []
    for seed in range(3):
        frame = table(kind, seed, as_classes)
        frame = frame if "foldid" in options else frame.drop("fold", strict=False)
        measures = regtune.fit(frame, "y", grid=6, seed=seed, **options).measures
        model, constant = measures["AUC" if as_classes else "RMSE"]
        shares.append(1 - ((1 - model) / (1 - constant) if as_classes else (model / constant) ** 2))
    return np.mean(shares)


@pytest.mark.parametrize(
    ("nesting", "subsample"), itertools.product(["asked", "by default", "none"], [None, 0.7])
)
@pytest.mark.parametrize(("kind", "options"), DESCRIPTIONS, ids=map(str, DESCRIPTIONS))
def test_fit_finds_no_skill_in_numbers(kind, options, nesting, subsample, monkeypatch):
    monkeypatch.setattr(scores, "_NESTED_ROWS", 0 if nesting == "none" else N_ROWS)
    nested = 3 if nesting == "asked" else None
    assert skill(kind, False, model="ridge", nested=nested, subsample=subsample, **options) < 0.1


@pytest.mark.parametrize(("kind", "options"), DESCRIPTIONS, ids=map(str, DESCRIPTIONS))
def test_fit_finds_no_skill_in_classes(kind, options):
    assert skill(kind, True, **options) < 0.25


@pytest.mark.parametrize("as_classes", [False, True])
@pytest.mark.parametrize("kind", ["copies", "subjects", "days", "subjects and days"])
def test_these_tables_do_leak_if_their_rows_are_taken_as_independent(kind, as_classes):
    assert skill(kind, as_classes, independent=True) > 0.8


def forward(time):
    return [(time < end, (end <= time) & (time < end + 60)) for end in (120, 180, 240, 300)]


@pytest.mark.parametrize("subsample", [None, 0.7])
@pytest.mark.parametrize(
    ("kind", "describe"),
    [
        ("subjects", lambda subject: {"groups": subject}),
        ("subjects", lambda subject: {"cv": subject % 5}),
        ("subjects", lambda subject: {"cv": subject % 2}),
        ("subjects", lambda subject: {"cv": subject % 20}),
        ("subjects", lambda subject: {"outer": subject % 5}),
        (
            "subjects",
            lambda subject: {"cv": [(subject % 4 != k, subject % 4 == k) for k in range(4)]},
        ),
        ("days", lambda _: {}),
        ("days", lambda _: {"cv": TimeSeriesSplit(4)}),
        ("days", lambda _: {"outer": TimeSeriesSplit(4)}),
        ("shuffled days", lambda day: {"cv": forward(day)}),
        ("shuffled days", lambda day: {"cv": forward(day)[::-1], "groups": day}),
        ("shuffled days", lambda day: {"outer": forward(day)}),
    ],
)
def test_assess_finds_no_skill(kind, describe, subsample):
    random = np.random.default_rng(0)
    values, key = noise(kind, random)
    if "shuffled" in kind:
        key = random.permutation(DAY)
        values = values[key]
    X, y = values[:, :-1], values[:, -1]
    found = regtune.assess(regtune.Ridge(), X, y, grid=6, subsample=subsample, **describe(key))
    assert 1 - found.mean / found.baseline < 0.1


@pytest.mark.parametrize("loop", ["outer", "cv"])
def test_the_inner_folds_do_not_leak_either(loop):
    values, subject = noise("subjects", np.random.default_rng(0))
    problem = regtune.Ridge(), values[:, :-1], values[:, -1]
    assert (regtune.assess(*problem, grid=[1, 1e5], **{loop: subject % 5}).chosen == 1e5).all()
    assert (regtune.assess(*problem, grid=[1, 1e5]).chosen == 1).all()
