"""An output replaces only an earlier one of its kind, unless it is forced."""

from pathlib import Path

import pytest
from matplotlib.figure import Figure

FIT = "fit homes.csv --alpha 1"


@pytest.mark.parametrize(
    "command",
    [
        f"{FIT} --out",
        f"{FIT} --report",
        "compare homes.csv --grid 1:2:2 --report",
        "study homes.csv --grid 1:2:2 --splits 2 --report",
        "predict model.json homes.csv --out",
        "predict model.json homes.csv --name price --out",
    ],
)
def test_a_data_file_is_kept_unless_forced(regtune, homes, command):
    regtune(f"{FIT} --out model.json")
    homes.write_csv("mine")
    assert "--force replaces it" in regtune(f"{command} mine").error
    assert Path("mine").read_text() == homes.write_csv()
    assert regtune(f"{command} mine --force").status == 0
    assert Path("mine").read_text() != homes.write_csv()
    assert regtune(f"{command} mine").status == 0


def test_one_kind_of_output_does_not_replace_another(regtune, homes):
    Path("model.json").touch()  # An empty file holds nothing to lose.
    assert regtune(f"{FIT} --out model.json --report report.html").status == 0
    assert "is not a regtune report" in regtune(f"{FIT} --report model.json").error
    assert "is not a regtune model" in regtune(f"{FIT} --out report.html").error


def test_predictions_replace_those_with_other_columns_but_not_an_edited_file(regtune, homes):
    regtune("fit homes.csv --target side --C 1 --out model.json")
    command = "predict model.json homes.csv --out out.csv"
    for options in ("--keep area --proba", "", "--proba"):
        assert regtune(f"{command} {options}").status == 0
    Path("out.csv").write_text("prediction,checked by\nwest,me\n")
    assert "is not a file of predictions" in regtune(command).error


def test_figures_replace_only_regtunes_own(regtune, homes):
    Figure().savefig("residuals.png")
    assert "is not a regtune figure" in regtune(f"{FIT} --figures .").error
    assert regtune(f"{FIT} --figures . --force").status == 0
    assert regtune(f"{FIT} --figures .").status == 0
