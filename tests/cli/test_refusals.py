"""Bad input ends with status 2 and a message that names the cause, and writes nothing."""

from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--target prise", "closest: 'price'"),
        ("--model lasso --target side", "holds labels"),
        ("--model svm", "too few for that many classes; use --model lasso"),
        ("--penalty l1", "--penalty applies to --model logistic or svm"),
        ("--model ridge --l1-ratio 0", "--l1-ratio applies to"),
        ("--class-weight balanced", "needs classes"),
        ("--C 1", "lasso takes --alpha, not --C"),
        ("--alpha 1 --grid 1:2:3", "--alpha and --grid"),
        ("--alpha nan", "finite"),
        ("--model ols --alpha 1", "no penalty"),
        ("--grid 1:2", "LOW:HIGH:COUNT"),
        ("--grid 0:2:5", "0 < LOW < HIGH"),
        ("--grid 1:2:99999999999", "limit of 1,000"),
        ("--cv 1", "--cv must be"),
        ("--cv 91", "at least 91 rows, and there are 90"),
        ("--group side", "at least 5 groups, and there are 3"),
        ("--time age --cv loo", "--time needs a count of folds"),
        ("--subsample 2.5", "fraction or a count"),
        ("--scoring acuracy", "closest: 'accuracy'"),
        ("--scoring accuracy", "is for classes"),
        ("--target side --scoring r2", "is for numbers"),
        ("--target side --log-target", "read as classes"),
        ("--test absent.csv", "no such file"),
        ("--test sample:iris", "--test sample:iris: the data has no column 'area'"),
    ],
)
def test_a_bad_option_is_explained(regtune, homes, options, cause):
    assert cause in regtune(f"fit homes.csv --out model.json {options}").error
    assert not Path("model.json").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--out homes.csv", "would replace an input file"),
        ("--report link.csv", "would replace an input file"),
        ("--out same --report same", "would replace the output of --out"),
        ("--out absent/model.json", "there is no folder"),
        ("--report .", "is a folder"),
        ("--figures homes.csv", "there is no folder"),
    ],
)
def test_a_bad_output_is_refused_before_the_data_is_read(regtune, options, cause):
    Path("homes.csv").write_text("not a table")
    Path("link.csv").symlink_to("homes.csv")
    assert cause in regtune(f"fit homes.csv {options}").error
    assert Path("homes.csv").read_text() == "not a table"


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", "", "empty"),
        ("t,x,y\nab,1e200,1\ncd,0,2\nab,1,4\n", "--text t --cv 2", "'x' is too large"),
        ("x,y\n1,5\n3,5\n", "", "in every row"),
        ("x,y\n1,5\n3,0\n7,2\n", "--log-target", "positive values, but 'y' holds 0"),
    ],
)
def test_unusable_data_is_explained(regtune, content, options, cause):
    Path("data.csv").write_text(content)
    assert cause in regtune(f"fit data.csv {options}").error


def test_data_beyond_memory_points_to_a_cluster(regtune, homes, monkeypatch):
    homes.write_parquet("homes.parquet")
    Path("homes.svm").write_text("1 1:1 2:1\n0 2:1\n" * 50)
    monkeypatch.setattr("regtune.files.memory.memory_limit", lambda: 1000)
    for name in ("homes.csv", "homes.parquet", "homes.svm"):
        message = regtune("fit", name).error
        assert "too large for memory" in message
        assert "--cluster" in message


def test_an_absent_file_is_named(regtune):
    assert "absent.csv: No such file" in regtune("fit absent.csv").error
