import sys

import pytest

import regtune


@pytest.fixture
def forbid_fitting(monkeypatch):
    """Fail the test if anything reaches a solver."""

    def fail(*arguments, **options):
        pytest.fail("The fit started before the input was refused.")

    for name in regtune.__all__:
        if name not in ("plot", "save", "load"):
            getattr(regtune, name)
    for name, module in list(sys.modules.items()):
        for entry in ("solve_path", "qr_least_squares", "required_decomposition"):
            if name.startswith("regtune.") and hasattr(module, entry):
                monkeypatch.setattr(module, entry, fail)
