"""Models and pickles that release 0.2.0 wrote still hold what they did, and print."""

import json
import lzma
import pickle

import pytest

import regtune
from tests.released.make_0_2 import FOLDER, observe

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

PICKLED = json.loads((FOLDER / "pickled.json").read_text())
SAVED = json.loads((FOLDER / "saved.json").read_text())


def unpickle(name):
    return pickle.loads(lzma.decompress((FOLDER / f"{name}.pkl.xz").read_bytes()))


def assert_holds(seen, released):
    """All that the release had. There may be more by now."""
    if isinstance(released, dict):
        for key, value in released.items():
            assert_holds(seen[key], value)
    elif isinstance(released, list):
        for pair in zip(seen, released, strict=True):
            assert_holds(*pair)
    elif isinstance(released, float):
        assert seen == pytest.approx(released, rel=1e-12, abs=1e-12, nan_ok=True)
    else:
        assert seen == released


@pytest.mark.parametrize("name", PICKLED)
def test_a_pickle_holds_what_it_did_and_pickles_again(name):
    thing = unpickle(name)
    assert repr(thing)
    assert_holds(observe(thing), PICKLED[name])
    assert_holds(observe(pickle.loads(pickle.dumps(thing))), PICKLED[name])


@pytest.mark.parametrize("name", [name for name in PICKLED if "held_out" in PICKLED[name]])
def test_a_pickled_analysis_writes_its_report(name, tmp_path):
    unpickle(name).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert f"Predicting {PICKLED[name]['target']}" in page


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_model_holds_what_it_did_and_saves_again(name, tmp_path):
    model = regtune.load(FOLDER / f"{name}.json")
    assert_holds(observe(model), SAVED[name])
    regtune.save(model, tmp_path / "again.json")
    assert_holds(observe(regtune.load(tmp_path / "again.json")), SAVED[name])
