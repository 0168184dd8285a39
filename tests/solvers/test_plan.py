"""The plan of a fit can be printed, and the solvers keep to what a penalty offers."""

import ast
import logging
import re
import sys
from pathlib import Path

import pytest

import regtune
from tests.solvers.oracle import make_data

SOURCE = Path(regtune.__file__).parent

PLANS = [
    (regtune.Ridge(), "tall", "dense", "Squared loss, 70 × 6: ridge from one decomposition"),
    (regtune.Lasso(), "tall", "dense", "an exact path from XᵀX"),
    (regtune.LogisticRegression(), "tall", "dense", "Newton"),
    (regtune.LogisticRegression(l1_ratio=1), "wide", "dense", "working sets"),
    (regtune.LinearSVC(), "wide", "dense", "rotated into the span of its rows"),
]


@pytest.mark.parametrize(("estimator", "shape", "storage", "expected"), PLANS)
def test_the_plan_names_the_method(estimator, shape, storage, expected, caplog):
    X, y = make_data("logistic", shape, storage)
    with caplog.at_level(logging.INFO, "regtune.plan"):
        regtune.fit_path(estimator, X, y, grid=5)
    assert expected in caplog.text


def test_the_manual_names_the_functions_in_the_order_of_their_calls(monkeypatch):
    class Reached(Exception):
        pass

    def stop(*_):
        raise Reached

    manual = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text("utf-8")
    section = manual.split("## From `tune`")[1].split("\n## ")[0]
    walk = re.findall(r"^\| `(\S+)` \| `(\S+)` \|", section, re.MULTILINE)
    monkeypatch.setattr("regtune.solvers.objective.RowObjective.model", stop)
    entered = []

    def note(frame, event, _):
        code = frame.f_code
        if event == "call" and code.co_filename.startswith(str(SOURCE)):
            entered.append(
                (code.co_qualname, Path(code.co_filename).relative_to(SOURCE).as_posix())
            )

    X, y = make_data("logistic", "tall", "dense")
    sys.setprofile(note)
    try:
        with pytest.raises(Reached):
            regtune.tune(regtune.LogisticRegression(), X, y, grid=[1.0])
    finally:
        sys.setprofile(None)
    assert len(walk) > 5
    assert [each for each in dict.fromkeys(entered) if each in walk] == walk


def test_no_solver_reads_the_arrays_of_a_penalty():
    readings = [
        f"{path.name}:{node.lineno}"
        for package in ("solvers", "distributed")
        for path in (SOURCE / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Attribute)
        and node.attr in ("l1", "l2", "lower", "upper", "labels")
        and ast.unparse(node.value).endswith("penalty")
    ]
    assert readings == []
