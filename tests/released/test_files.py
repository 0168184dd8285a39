"""Models and pickles that the first release wrote still load, predict, print and refit."""

import json
import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from matplotlib import pyplot
from sklearn.base import clone

import regtune
from tests.released import make

pytestmark = pytest.mark.filterwarnings(
    "ignore::regtune.GridEdgeWarning", "ignore::sklearn.exceptions.InconsistentVersionWarning"
)

INPUTS, TARGETS = make.make_data()
ESTIMATORS, RESULTS = make.estimators(), make.results()
PICKLED, SAVED, WRITTEN = (
    json.loads((make.FOLDER / f"{name}.json").read_text())
    for name in ("pickles", "models", "predictions")
)
#: How a solver got there, which a better solver changes.
EFFORT = ("gap", "gap_", "max_gap", "n_iter_")


def unpickle(name):
    return pickle.loads((make.FOLDER / "pickles" / f"{name}.pkl").read_bytes())


def model_file(name):
    return make.FOLDER / "models" / f"{name}.json"


def input_of(name):
    if name in make.COMMANDS:
        return make.command_input(make.COMMANDS[name][0])
    return INPUTS[(ESTIMATORS | RESULTS)[name][1]]


def assert_same(seen, released, tolerance=1e-12):
    for name, value in released.items():
        assert np.shape(seen[name]) == np.shape(value), name
        if np.asarray(value).dtype.kind == "f":
            np.testing.assert_allclose(seen[name], value, tolerance, tolerance, err_msg=name)
        else:
            assert seen[name] == value, name


def assert_same_fit(thing, name):
    """A gap of 1e-10 bounds the coefficients to about its square root."""
    released = {key: value for key, value in PICKLED[name].items() if not key.endswith(EFFORT)}
    assert_same(make.observe(thing, input_of(name)), released, 2e-4)


@pytest.mark.parametrize("name", PICKLED)
def test_a_pickle_holds_what_it_did_and_pickles_again(name):
    thing = unpickle(name)
    assert repr(thing)
    assert_same(make.observe(thing, input_of(name)), PICKLED[name])
    assert_same(make.observe(pickle.loads(pickle.dumps(thing)), input_of(name)), PICKLED[name])


@pytest.mark.parametrize("name", [name for name in RESULTS if name != "HatMatrix"])
def test_a_pickled_result_plots(name):
    axes = np.ravel(unpickle(name).plot())
    assert all(ax.has_data() for ax in axes)
    pyplot.close("all")


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_model_holds_what_it_did(name):
    assert_same(make.observe(regtune.load(model_file(name)), input_of(name)), SAVED[name])


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("source", ["pickle", "json"])
def test_a_released_model_saves_again(name, source, tmp_path):
    model = unpickle(name) if source == "pickle" else regtune.load(model_file(name))
    regtune.save(model, tmp_path / "again.json")
    assert_same(make.observe(regtune.load(tmp_path / "again.json"), input_of(name)), SAVED[name])


@pytest.mark.parametrize("name", make.COMMANDS)
def test_the_command_predicts_from_a_released_model(name, tmp_path):
    written = make.predict_command(model_file(name), make.COMMANDS[name][0], tmp_path / "out.csv")
    assert list(written) == list(WRITTEN[name])
    assert_same(written, WRITTEN[name])


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("cloned", [False, True], ids=["in place", "cloned"])
def test_a_pickled_estimator_refits_to_the_released_model(name, cloned):
    _, X, y = ESTIMATORS[name]
    estimator = clone(unpickle(name)) if cloned else unpickle(name)
    assert_same_fit(estimator.fit(INPUTS[X], TARGETS[y]), name)


@pytest.mark.parametrize("name", ["table-ridge", "table-log", "table-ols"])
def test_a_pickled_table_model_refits_to_the_released_one(name):
    # A new fit would also learn from where the gaps are.
    homes = input_of(name).with_columns(pl.col("age").fill_null(pl.median("age")))
    refitted = clone(unpickle(name)).fit(homes, homes["price"].to_numpy())
    expected = np.array(PICKLED[name]["predict"])
    if name == "table-log":  # A new fit predicts the mean, so its predictions add up as y does.
        expected *= homes["price"].sum() / expected.sum()
    np.testing.assert_allclose(refitted.predict(homes), expected, rtol=1e-3)


@pytest.mark.parametrize("name", RESULTS)
def test_a_released_call_gives_the_released_result(name):
    call, X, y = RESULTS[name]
    assert_same_fit(call(INPUTS[X], TARGETS[y]), name)


@pytest.mark.parametrize(
    "name", ["LassoCV", "Path-net", "Tuning-loo", "HatMatrix", "ScalingStudy-svm"]
)
def test_a_pickle_whose_class_has_moved_opens_before_regtune_is_imported(name):
    script = "import pickle, sys; print(type(pickle.load(open(sys.argv[1], 'rb'))).__name__)"
    command = [sys.executable, "-c", script, make.FOLDER / "pickles" / f"{name}.pkl"]
    assert subprocess.check_output(command, text=True).strip() == name.split("-")[0]
