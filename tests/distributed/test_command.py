"""``regtune fit --cluster``, against the same command on the same rows in one file."""

import contextlib
import io
import json
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from regtune import load
from regtune.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(line, status=0):
        found, (out, err) = main(line.split()), capsys.readouterr()
        assert found == status, err
        return err if status else json.loads(out) if "--json" in line else out

    return command


@pytest.fixture
def no_cluster(in_process, monkeypatch):
    """Run the graphs in this process, where the test is about the files or the options."""
    monkeypatch.setattr("regtune.workflow.cluster.connected", lambda *_: contextlib.nullcontext())


@pytest.fixture
def table(problem, tmp_path):
    """Saved whole as all.csv, and in three parts, one empty, as parquet/* and csv/*."""
    X, y, weight = problem(mean=1e6)
    rows = pd.DataFrame(X, columns=list("abcdef")).assign(w=weight, y=np.exp(y / 4))
    rows = rows.assign(label=np.where(y > 5, "up", "down"), level=(y > 4) / 2 + (y > 6))
    rows.loc[[3, 500], ["y", "label", "level"]] = None
    rows.to_csv(tmp_path / "all.csv", index=False)
    for folder in ("parquet", "csv"):
        (tmp_path / folder).mkdir()
    (tmp_path / "parquet" / "_SUCCESS").touch()
    for k, part in enumerate([rows[:100], rows[:0], rows[100:]]):
        part.to_parquet(tmp_path / "parquet" / f"{k}.parquet", index=False)
        part.to_csv(tmp_path / "csv" / f"{k}.csv", index=False, sep=";")
    return rows


def numbers(value):
    if isinstance(value, dict):
        return [number for each in value.values() for number in numbers(each)]
    return [value]


def assert_same_model(run, source, cluster, options):
    options += " --features a,b,c,d,e,f --json --out"
    found = run(f"fit {source} --cluster {cluster} {options} found.json")
    expected = run(f"fit all.csv {options} expected.json")
    for key in ("model", "n_rows", "n_features", "parameter", "classes"):
        assert found.get(key) == expected.get(key)
    assert found["coef"].keys() == expected["coef"].keys()
    # Each side is within a gap of 1e-6 of the optimum, so about 1e-3 in the coefficients.
    assert_allclose(numbers(found["coef"]), numbers(expected["coef"]), atol=2e-3)
    assert found["gap"] <= 1e-6
    # The folds differ, and the baseline is taken on all the rows.
    assert found["score"]["mean"] == pytest.approx(expected["score"]["mean"], rel=0.05)
    assert found["baseline"] == pytest.approx(expected["baseline"], rel=0.05)
    is_logistic = found["model"] == "logistic"
    printed = (
        run(f"predict {name}.json all.csv{' --proba' * is_logistic}")
        for name in ("found", "expected")
    )
    # Probabilities, where there are any: within that gap, a row on the boundary can change sides.
    tables = (pd.read_csv(io.StringIO(text)).iloc[:, int(is_logistic) :] for text in printed)
    pd.testing.assert_frame_equal(*tables, rtol=1e-3, atol=1e-3)
    return found


def test_a_parquet_folder_on_a_running_cluster(run, table, cluster):
    options = "--target label --C 0.01 --weight w"
    found = assert_same_model(run, "parquet", cluster.scheduler_address, options)
    assert any("2 rows without a target" in note for note in found["notes"])


def test_a_glob_of_csv_files_on_a_running_cluster(run, table, cluster):
    assert_same_model(run, "csv/*.csv", cluster.scheduler_address, "--target y --alpha 0.01")


@pytest.mark.parametrize(
    "options",
    [
        "--target y --model ols",
        "--target y --model poisson --alpha 0.01",
        "--target y --model elasticnet --alpha 0.1 --log-target --weight w",
        "--target level --model logistic --C 0.1",
        "--target label --model svm --penalty l1 --C 0.1 --class-weight balanced",
    ],
)
@pytest.mark.parametrize("source", ["parquet", "csv"])
def test_models_and_targets(run, table, no_cluster, source, options):
    assert_same_model(run, source, "local", options)


def test_tuning_with_groups_and_a_report(run, table, no_cluster, tmp_path):
    table.assign(team=np.arange(600) % 40).to_csv("teams.csv.gz", index=False)
    options = "--target y --drop label,level,w --group team --report r.html"
    text = run(f"fit teams.csv.gz --cluster local {options}")
    assert "5 folds of whole groups" in text
    assert "6 numbers" in text
    assert (tmp_path / "r.html").read_text().count("<img") == 3


def test_a_grid_that_ends_too_soon_is_noted_in_the_users_unit(run, table, no_cluster):
    options = "--target y --features a,b,c --model elasticnet --grid 0.2:1:3 --json"
    found, expected = (
        [note for note in run(f"fit {source} {options}")["notes"] if "grid" in note]
        for source in ("parquet --cluster local", "all.csv")
    )
    assert found == expected != []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("parquet --time a", "--time does not work with --cluster; use --group"),
        ("parquet --nested 3", "--nested does not work"),
        ("parquet --cv loo", "give a count of folds"),
        ("parquet --model svm --loss hinge", "use squared_hinge"),
        ("parquet --target y", "numbers, unlike 'label'; leave them out with --drop"),
        ("parquet --target yy", "closest: 'y'"),
        ("parquet --target a --drop label", "4 missing values of 'y', 'level'"),
        ("parquet --target a --features b --model svm --log-target", "read as classes"),
        ("parquet --target w --features b --log-target", "needs positive values"),
        ("parquet --out parquet/0.parquet --force", "would replace an input file"),
        ("nothing*", "no Parquet or CSV file"),
    ],
)
def test_refusals(run, table, no_cluster, line, message):
    assert message in run(f"fit {line} --cluster local", status=2)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("b,a,y\n1,2,3\n", "does not have the columns"),
        ("a,b,y\n1,2,3,4\n", "2.csv: line 2 has 4 fields where the table has 3"),
        ("a,b,y\n1,2,3\n1,2,3\n1,2,3\n1,2,3,4\n", "2.csv: line 5 has 4 fields"),
        ("a,b,y\n1,two,3\n", "'two'"),
        ("a,b,y\n1,inf,3\n", "line 2: column 'b' holds 'inf'"),
    ],
)
def test_a_later_csv_file_is_never_misread(run, no_cluster, tmp_path, second, message):
    (tmp_path / "1.csv").write_text("a,b,y\n1,2,3\n4,5,7\n")
    (tmp_path / "2.csv").write_text(second)
    assert message in run("fit *.csv --cluster local", status=2)


def test_a_csv_file_without_a_header(run, table, no_cluster):
    table[["a", "b", "c", "y"]].to_csv("bare.csv", header=False, index=False)
    found = run("fit bare.csv --cluster local --model ols --json")
    assert found["coef"] == pytest.approx(run("fit bare.csv --model ols --json")["coef"])


def test_a_mistyped_cluster(run, table):
    assert "tcp://HOST:8786" in run("fit parquet --target y --features a --cluster lokal", status=2)


def test_without_dask_the_message_names_the_extra(run, table, monkeypatch):
    monkeypatch.delitem(sys.modules, "regtune.workflow.cluster", raising=False)
    monkeypatch.setitem(sys.modules, "regtune.distributed.connection", None)
    assert "regtune[dask]" in run("fit parquet --cluster local", status=2)


def test_several_files_without_a_cluster_point_to_it(run, table):
    assert "--cluster local" in run("fit parquet", status=2)


def severities(table):
    label = np.select(
        [table.a < table.a.median(), table.b < table.b.median()], ["None", "Mild"], "Severe"
    )
    label[::50] = "?"
    return table[["a", "b"]].assign(id=np.arange(600), same=7, city="Köln", severity=label)


WRITERS = {
    "plain": lambda rows, path: rows.to_csv(path),
    "european": lambda rows, path: rows.to_csv(path, sep=";", decimal=",", encoding="cp1252"),
    "utf-16": lambda rows, path: rows.to_csv(path, sep="\t", encoding="utf-16"),
    "line breaks": lambda rows, path: rows.assign(city="a\nb\nc").to_csv(path),
    "parquet": lambda rows, path: rows.replace("?", None).to_parquet(path),
}


@pytest.mark.parametrize("form", WRITERS)
def test_a_file_is_read_as_without_a_cluster(run, table, no_cluster, tmp_path, monkeypatch, form):
    monkeypatch.setattr("regtune.tables.cluster.files._PART_BYTES", 9000)
    (tmp_path / "d[1]" / "year=2024").mkdir(parents=True)
    WRITERS[form](severities(table), tmp_path / "d[1]" / "year=2024" / "part")
    found = run("fit d[1] --cluster local --model ridge --alpha 1 --json")
    expected = run("fit d[1]/year=2024/part --model ridge --alpha 1 --json")
    assert (found["n_rows"], found["classes"]) == (588, ["Mild", "None", "Severe"])
    assert (found["target"], found["n_features"]) == ("severity", 2)
    assert_allclose(numbers(found["coef"]), numbers(expected["coef"]), atol=1e-6)


def test_an_identifier_that_repeats_makes_groups(run, table, no_cluster):
    table.assign(patient_id=np.arange(600) // 10).to_csv("visits.csv", index=False)
    command = "fit visits.csv --cluster local --target y --features a,b --alpha 0.01 --json"
    found, named = run(command), run(f"{command} --group patient_id")
    assert found["score"] == named["score"] != run(f"{command} --independent")["score"]
    assert "'patient_id' repeats" in " ".join(found["notes"])


def test_a_log_target_predicts_the_mean(run, table, no_cluster):
    run("fit csv --cluster local --target y --features a,b --log-target --out model.json")
    predicted = pd.read_csv(io.StringIO(run("predict model.json all.csv")))["prediction"]
    assert predicted[table.y.notna()].sum() == pytest.approx(table.y.sum())


def test_the_schema_is_that_of_all_the_rows(run, table, no_cluster, monkeypatch):
    monkeypatch.setattr("regtune.files.textfile.BLOCK_CHARACTERS", 2000)
    rows = table[["a", "b"]].assign(same=7, y=table.a > table.a.median())
    rows.loc[:2, "b"] = -999
    rows.to_csv("rows.csv", index=False)
    notes = run("fit rows.csv --cluster local --C 1 --out model.json --json")["notes"]
    assert "'b', -999 stands apart" in " ".join(notes)
    model = load("model.json")
    assert (model.schema["a"].low, model.schema["a"].high) == (rows.a.min(), rows.a.max())
    assert model.schema["same"].reason == "constant"
    assert model.predict(rows).dtype == bool
    assert model.score(rows, rows.y) > 0.9
