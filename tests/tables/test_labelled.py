"""ARFF, Stata and SPSS files."""

import sys

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from scipy.io.arff import loadarff

ARFF = """% Loans
@RELATION	loans
@attribute 'loan size' INTEGER
@attribute use {'new van', hand tools}
@attribute grade {1,2,3}
@attribute day date "yyyy-MM-dd"
@attribute bad {0,1}
@data
1.234,'new van',3,2024-01-05,0
% checked
?,hand tools,3,2024-01-06,1
{0 7, 2 2, 3 2024-01-07}
"""


def test_arff_keeps_its_names_categories_and_sparse_rows(read):
    data, notes = read(ARFF)
    assert data.X.to_dict(as_series=False) == {
        "loan size": [1.234, None, 7],
        "use": ["new van", "hand tools", "new van"],
        "grade": ["3", "3", "2"],
    }
    assert data.y.tolist() == ["0", "1", "0"]
    assert "dates: 'day'" in notes


def test_an_undeclared_level_is_reported_with_its_line(read):
    with pytest.raises(ValueError, match=r"ARFF.*boat.*line 11"):
        read(ARFF.replace("?,hand tools", "?,boat"))


@pytest.fixture(params=["dta 8", "dta 15", "sav"])
def survey(request, tmp_path):
    frame = pd.DataFrame({"sex": [1, 2, 2, 1], "age": [31, 99, 45, 60], "vote": [0, 1, None, 1]})
    labels = {"sex": {1: "man", 2: "woman"}, "age": {99: "refused"}, "vote": {0: "no", 1: "yes"}}
    kind, *release = request.param.split()
    options = {"version": int(release[0])} if release else {}
    write = getattr(pyreadstat, f"write_{kind}")
    write(frame, tmp_path / "survey", variable_value_labels=labels, **options)
    return (tmp_path / "survey").read_bytes()


def test_value_labels_are_kept(read, survey):
    data, notes = read(survey)
    assert data.X.rows() == [("man", 31), ("woman", 99), ("man", 60)]
    assert data.y.tolist() == ["no", "yes", "yes"]
    assert "99 = refused" in notes
    with pytest.raises(ValueError, match="not a readable S"):
        read(survey[:150])


def test_the_missing_extra_is_named(read, survey, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(ValueError, match=r"regtune\[stats\]"):
        read(survey)


@pytest.mark.parametrize("name", ["flchain", "breast_cancer_GSE7390-metastasis"])
def test_public_arff_files_are_read_as_scipy_reads_them(read, shared, name):
    path = shared / "data" / "survival" / f"{name}.arff"
    expected, _ = loadarff(path)
    data, _ = read(path.read_bytes(), target="age")
    assert data.X.columns == [name for name in expected.dtype.names if name != "age"]
    for values in data.X:
        if values.dtype.is_float():
            np.testing.assert_array_equal(values, expected[values.name])
        else:
            assert values.fill_null("?").to_list() == expected[values.name].astype(str).tolist()
