"""Every route, on either side, against an independent oracle.

A failure prints a line that repeats it, with the names of `checks`, `cases` and `forcing`.
"""

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

import pytest

from tests.routes import checks
from tests.routes.cases import draw
from tests.routes.forcing import GUARDS, LIMITS, TABLE, Declined, Walk
from tests.routes.models import MODELS

RIDGES = [name for name, model in MODELS.items() if model.unit == "ridge"]
SQUARES = [*RIDGES, "elastic-net", "lasso-targets"]  # Their scores have routes of their own.
UNBOUNDED = (("limits", (None,)),)
IN_PLACE = (*UNBOUNDED, ("size_exponent", (0,)))
CONTINUOUS = (*IN_PLACE, ("shape", ("tall", "wide")))
SMOOTH = (*CONTINUOUS, ("l1_ratio", (0,)))  # A classifier with an L1 penalty gets folds.
TEXT = (*UNBOUNDED, ("shape", ("words",)), ("storage", ("csr", "csr32")), ("standardize", (False,)))


class Plan(NamedTuple):
    checks: list  # One for each step of the walk.
    models: Collection = MODELS
    narrowed: tuple = ()  # Options, each with the choices that are left.


PLANS = {
    "folds": Plan([checks.fold_scores] + [checks.fold_fits] * 2, MODELS.keys() - SQUARES),
    "folds-of-squares": Plan([checks.fold_scores] * 3, SQUARES),
    "predictions": Plan([checks.kept_predictions] * 3, ["elastic-net"], CONTINUOUS),
    "single-fit": Plan([checks.single_fit] * 7),
    "text": Plan([checks.single_fit] * 9, ["logistic", "squared-hinge", "hinge"], TEXT),
    "default-grid": Plan([checks.default_grid] * 2),
    "default-search": Plan([checks.default_search] * 4, ["elastic-net", "logistic"], CONTINUOUS),
    "default-ridge": Plan([checks.default_ridge] * 3, ["ridge"], CONTINUOUS),
    "loo": Plan([checks.leave_one_out] * 4, RIDGES, UNBOUNDED),
    "gcv": Plan([checks.generalized] * 4, RIDGES, IN_PLACE),
    "alo": Plan([checks.approximate] * 3, ["elastic-net"], CONTINUOUS),
    "alo-of-classes": Plan([checks.approximate] * 3, ["logistic"], SMOOTH),
    "df": Plan([checks.degrees_of_freedom] * 3, ["ridge", "elastic-net"], CONTINUOUS),
    "least-squares": Plan(
        [checks.least_squares] * 5, ["ridge", "ridge-targets"], (*UNBOUNDED, ("factors", (None,)))
    ),
}
RUNS = [(plan, name) for name in MODELS for plan in PLANS if name in PLANS[plan].models]


@cache
def cases_of(name, narrowed):
    return draw(name, max(4 * len(MODELS[name].l1_ratios), 6), **dict(narrowed))


@cache
def walked(plan, name):
    walk = Walk()
    for case in cases_of(name, PLANS[plan].narrowed):
        walk.through(PLANS[plan].checks, case)
    return walk


@pytest.mark.parametrize(("plan", "name"), RUNS)
def test_every_route_gives_the_oracles_answer(plan, name):
    if failures := walked(plan, name).failures:
        pytest.fail("\n".join(failures), pytrace=False)


@pytest.mark.parametrize("route", TABLE)
def test_every_threshold_is_crossed(route):
    for side in (True,) if route in LIMITS else (True, False):
        assert any(walked(*run).passed[route, side] for run in RUNS), (
            f"No check passed with {route} {'admitting' if side else 'refusing'} its size."
        )


@pytest.mark.parametrize("route", sorted(LIMITS))
def test_beyond_a_limit_the_answer_is_declined(route):
    assert any(walked(*run).declined[route, False] for run in RUNS)


def test_a_declined_run_crosses_no_route():
    def declines(case):
        TABLE["INSTANT"].admits(0)
        raise Declined

    walk = Walk()
    walk.through([declines] * 2, None)
    assert not walk.passed
    assert walk.declined.keys() == {("INSTANT", True), ("INSTANT", False)}


def test_the_guards_are_in_the_table():
    assert TABLE.keys() >= GUARDS
