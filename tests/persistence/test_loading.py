"""The files in tests/fixtures were written by the first release. Never write them again."""

import json
import os
import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from regtune import load, save
from regtune.cli import main

FIXTURES = Path(__file__).parents[1] / "fixtures"
ROUNDS = int(os.environ.get("REGTUNE_FUZZ_ROUNDS", 60))
NEW_ROWS = {
    "format-1-table.json": "area,side,remark\n80 m²,north,quiet quiet garden\n?,east,\n",
    "format-1-libsvm.json": "0 1:1 3:2\n0 2:1\n0 3:-4\n",
    "format-1-tuned.json": "b,a\n1,2\n0.5,-1\n",
}
STRANGE = [None, True, -1, 0, 2, 1e308, 10**400, "", "os.system", "*", [], [[]], [1], {}]


def predictions(model, rows, folder):
    (folder / "rows").write_text(rows, encoding="utf-8")
    status = main(["predict", str(model), str(folder / "rows"), "--out", str(folder / "out")])
    assert status in (0, 2)
    return pl.read_csv(folder / "out")["prediction"].to_list() if status == 0 else None


def values(array):
    return np.reshape(array["values"], array["shape"])


def test_format_1_table_predicts_by_the_documented_formula(tmp_path):
    path = FIXTURES / "format-1-table.json"
    document = json.loads(path.read_bytes())
    (area, side, remark), fitted = document["table"]["columns"], document["estimator"]["fitted"]
    counts = [{"quiet": 2, "garden": 1}.get(word, 0) for word in remark["words"]]
    words = counts * values(remark["idf"])
    rows = [
        [80, *(level == "north" for level in side["levels"]), *words / np.linalg.norm(words)],
        [area["median"], *[0] * (len(side["levels"]) + len(words))],
    ]
    linear = rows / values(document["table"]["scale"]) @ values(fitted["coef_"])
    expected = np.exp(linear + load(path)[-1].regressor_.intercept_)
    assert predictions(path, NEW_ROWS[path.name], tmp_path) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("format-1-table.json", [279.61255120925915, 208.90297747217627]),
        ("format-1-libsvm.json", [1, 2, 3]),
        ("format-1-tuned.json", [2.7219989516649847, -1.9690756433953736]),
    ],
)
def test_format_1_predicts_as_it_always_did_and_can_be_saved_again(tmp_path, name, expected):
    save(load(FIXTURES / name), tmp_path / name)
    for path in (FIXTURES / name, tmp_path / name):
        assert predictions(path, NEW_ROWS[name], tmp_path) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: "", "is empty"),
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: "a,b\n1,2\n", "not a regtune model"),
        (lambda text: '{"a":' * 100_000, "not valid JSON"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "version 3, from a newer"),
        (lambda text: text.replace('"Ridge"', '"load"'), "estimator.class is not one of"),
        (lambda text: text.replace('"north", ', ""), "columns do not fit the coefficients"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, damage, cause):
    text = (FIXTURES / "format-1-table.json").read_text(encoding="utf-8")
    (tmp_path / "model.json").write_text(damage(text), encoding="utf-8")
    with pytest.raises(ValueError, match=f"model.json .*{cause}"):
        load(tmp_path / "model.json")


def slots(node):
    """Yield every (container, key) of a JSON document, but only the ends of a long list."""
    keys = list(node) if isinstance(node, dict) else sorted({*range(len(node))[:3], len(node) - 1})
    for key in keys if node else ():
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


@pytest.mark.parametrize("name", NEW_ROWS)
@pytest.mark.parametrize("version", [1, 2])
def test_a_damaged_model_is_refused_or_predicts_every_row(tmp_path, name, version):
    rng, path, n_refused = random.Random(0), tmp_path / "model.json", 0
    n_rows = len(predictions(FIXTURES / name, NEW_ROWS[name], tmp_path))
    save(load(FIXTURES / name), path)
    content = (FIXTURES / name if version == 1 else path).read_bytes()
    for _ in range(ROUNDS):
        document = json.loads(content)
        places = list(slots(document))
        (container, key), (other, other_key) = rng.choices(places, k=2)
        if rng.random() < 0.2:
            del container[key]
        else:
            borrowed = json.loads(json.dumps(other[other_key]))
            container[key] = rng.choice([*STRANGE, float("nan"), *[borrowed] * 5])
        path.write_text(json.dumps(document))
        try:
            load(path)
        except ValueError as error:
            assert str(path) in str(error), document  # noqa: PT017
            n_refused += 1
            continue
        if (predicted := predictions(path, NEW_ROWS[name], tmp_path)) is not None:
            assert len(predicted) == n_rows, document
            assert not any(isinstance(p, float) and not np.isfinite(p) for p in predicted), document
    assert 0 < n_refused < ROUNDS
