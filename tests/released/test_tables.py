"""Models of tables that release 0.2.0 stored treat gaps, unseen levels and words as they did."""

import json
import lzma
import pickle

import numpy as np
import pytest

import regtune
from tests.released.make_tables import FITS, FOLDER, new_rows, observe, written
from tests.released.test_files import assert_same

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning", "ignore:.*training:UserWarning"
)

OBSERVED = json.loads((FOLDER / "observed.json").read_text())
STORED = [
    (name, form)
    for name in OBSERVED
    for form in ("json", "model", "analysis")
    if form != "analysis" or name in FITS
]


def unpickle(name, form):
    return pickle.loads(lzma.decompress((FOLDER / f"{name}.{form}.xz").read_bytes()))


def stored_model(name, form):
    if form == "json":
        return regtune.load(FOLDER / f"{name}.json")
    return unpickle(name, form).model if form == "analysis" else unpickle(name, form)


@pytest.mark.parametrize(("name", "form"), STORED)
def test_it_predicts_as_it_did_also_when_it_is_stored_again(name, form, tmp_path):
    model, released = stored_model(name, form), dict(OBSERVED[name])
    header, *lines = released.pop("written")
    regtune.save(model, path := tmp_path / "again.json")
    assert json.loads(path.read_bytes())["version"] == 2
    for each in (model, pickle.loads(pickle.dumps(model)), regtune.load(path)):
        assert_same(observe(name, each), released)
    for each in (FOLDER / f"{name}.json", path):
        found_header, *found = written(each, tmp_path)
        assert found_header == header
        if name == "flag":
            assert found == lines
        else:
            np.testing.assert_allclose(np.float64(found), np.float64(lines), rtol=1e-12)


@pytest.mark.parametrize("form", ["json", "analysis"])
def test_it_now_finds_its_exposure_by_name(form):
    predicted = stored_model("exposure", form).predict(new_rows())
    np.testing.assert_allclose(predicted, OBSERVED["exposure"]["predict"], rtol=1e-12)


@pytest.mark.parametrize("name", FITS)
def test_a_pickled_analysis_has_look_up_tables_and_explains_its_rows(name):
    analysis = unpickle(name, "analysis")
    model = analysis.model
    decide = getattr(model, "decision_function", model.predict)
    f = np.log(decide(new_rows())) if name == "exposure" else decide(new_rows())
    np.testing.assert_allclose(np.sum(model.explain(new_rows()).to_numpy(), axis=1), f)
    assert {*analysis.importance()["column"]} <= {*analysis.terms()["term"]}


def test_a_pickled_analysis_shows_its_schema(tmp_path):
    analysis = unpickle("strata", "analysis")
    assert analysis.model.schema["site"].role == "strata"
    analysis.report(tmp_path / "report.html")
    assert "2 levels: &#39;north&#39;, &#39;south&#39;" in (tmp_path / "report.html").read_text()
