"""Names load on first use, and loading leaves the process as it was."""

import subprocess
import sys

SCRIPT = """
import gc, sys, regtune
frozen = gc.get_freeze_count()
regtune.LassoCV
assert gc.isenabled() and gc.get_freeze_count() <= frozen
assert "sklearn.linear_model" not in sys.modules
gc.disable()
regtune.RidgeCV
assert not gc.isenabled()
"""


def test_loading_an_estimator_restores_the_collector_and_skips_what_a_fit_does_not_need():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
