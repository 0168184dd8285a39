"""Forcing the routes of `regtune.common.routes`, and seeing which sides a run takes."""

import traceback
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pytest

from regtune.common import routes

TABLE = {name: route for name, route in vars(routes).items() if isinstance(route, routes.Route)}

#: These keep rounding in check. What they refuse must stay refused, so the data must pass them
#: unforced.
GUARDS = {
    "SUBTRACTED_MOMENTS",
    "SQUARED_CONDITION",
    "PLAIN_SVD",
    "DOMINANT_COLUMNS",
    "LEVERAGE_ODDS",
    "RESCALED_SHARE",
    "RISK_RANGE",
}
#: Beyond these there is no other way to the answer, only a refusal, a NaN or folds in its place.
LIMITS = {"REQUIRED_FACTOR", "RESCALING_WORK", "TRACE_ORDER", "APPROXIMATE_REFITS"}


class Declined(Exception):
    """A check's word that it got no answer to compare, for a cause that it has verified."""


@contextmanager
def forced(sides):
    """Make each named route admit everything (True) or nothing. Yields the (name, side) taken."""
    taken, names, admits = set(), {id(v): k for k, v in TABLE.items()}, routes.Route.admits

    def watched(route, size):
        verdict = admits(route, size)
        taken.update((names[id(route)], bool(side)) for side in np.unique(verdict))
        return verdict

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(routes.Route, "admits", watched)
        for name, side in sides.items():
            patch.setattr(TABLE[name], "limit", np.inf if side else -np.inf)
        yield taken


def refuses_all(name):
    return TABLE[name].limit == -np.inf


@dataclass
class Walk:
    """Runs the first check on a case as it is, and each further one with one more route forced.

    The next route is one that the last run consulted, on the side that has been checked least. So
    a route that lies behind others is reached too, and a new one needs no word here.
    """

    passed: Counter = field(default_factory=Counter)
    #: A run that was declined shows nothing of the routes that it took.
    declined: Counter = field(default_factory=Counter)
    failures: list = field(default_factory=list)

    def through(self, checks, case):
        sides = {}
        for check in checks:
            try:
                with forced(sides) as taken:
                    check(case)
            except Declined:
                self.declined.update(taken)
            except Exception:
                call = f"with forced({sides}): {check.__name__}({case})"
                self.failures.append(f"{call}\n{traceback.format_exc(limit=-2)}")
                return
            else:
                self.passed.update(taken)
            others = {(name, not side) for name, side in taken if name not in sides} - taken
            others -= {(name, True) for name in GUARDS}
            if not others:
                return
            if ("DENSE_COPY", False) in others:  # Or small data would seldom stay sparse.
                sides["DENSE_COPY"] = False
            name, side = min(sorted(others), key=(self.passed + self.declined).__getitem__)
            sides[name] = side
