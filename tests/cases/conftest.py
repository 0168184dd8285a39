import sys

import pytest

import regtune
from regtune.solvers import dispatch
from regtune.solvers.direct import least_squares, ridge

SOLVERS = (
    *(dispatch.solve_path, dispatch.solve_paths),
    *(least_squares.qr_least_squares, ridge.decompose),
)


@pytest.fixture
def forbid_fitting(monkeypatch):
    """Fail the test if anything reaches a solver, under whatever name it was imported."""

    def fail(*arguments, **options):
        pytest.fail("The fit started before the input was refused.")

    for name in regtune.__all__:
        getattr(regtune, name)
    for module in [each for name, each in sys.modules.items() if name.startswith("regtune.")]:
        for name, value in list(vars(module).items()):
            if any(value is solver for solver in SOLVERS):
                monkeypatch.setattr(module, name, fail)
