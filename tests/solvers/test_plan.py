"""The plan of a fit can be printed, and the solvers keep to what a penalty offers."""

import ast
import logging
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
