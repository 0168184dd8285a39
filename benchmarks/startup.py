"""The CPU time of a new process that tunes on 200 × 20, over that of scikit-learn's `LassoCV`."""

import os
import resource
import subprocess
import sys
import tempfile

from benchmarks.markdown import number
from benchmarks.options import Options
from benchmarks.peers import Unavailable
from benchmarks.race import ONE_THREAD
from benchmarks.results import Row

CALLS = {
    "lasso": "LassoCV().fit(X, y)",
    "elastic-net": "ElasticNetCV().fit(X, y)",
    "ridge": "RidgeCV().fit(X, y)",
    "ridge-classifier": "RidgeClassifierCV().fit(X, y > 0)",
    "logistic": "LogisticRegressionCV().fit(X, y > 0)",
    "logistic-l1": "LogisticRegressionCV(l1_ratios=[1]).fit(X, y > 0)",
    "multinomial-l1": "LogisticRegressionCV(l1_ratios=[1]).fit(X, np.digitize(y, [-1, 1]))",
    "svm-sparse": "LinearSVCCV().fit(csr_array(X * (X > 1)), y > 0)",
    "svm-hinge": "LinearSVCCV(loss='hinge').fit(X, y > 0)",
    "poisson": "PoissonRegressorCV().fit(X, np.floor(abs(y)))",
    "gamma": "GammaRegressorCV().fit(X, np.exp(y / 3))",
    "tweedie": "TweedieRegressorCV(power=1.5).fit(X, np.maximum(y, 0))",
    "quantile": "QuantileRegressorCV().fit(X, y)",
    "svr": "LinearSVRCV().fit(X, y)",
    "cox": "CoxRegressionCV().fit(X, np.c_[np.exp(y), X[:, -1] < 1])",
    "multi-task": "MultiTaskLassoCV().fit(X, np.c_[y, y + X[:, 3]])",
}
SCRIPT = """
import numpy as np
from scipy.sparse import csr_array
import {module} as library

rng = np.random.default_rng(0)
X = rng.standard_normal((200, 20))
y = X[:, :3].sum(axis=1) + rng.standard_normal(200)
library.{call}
"""


def seconds_to_run(module: str, call: str, compiled: str = "") -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    finished = subprocess.run(
        [sys.executable, "-c", SCRIPT.format(module=module, call=call)],
        env=os.environ | ONE_THREAD | {"NUMBA_CACHE_DIR": compiled},
        capture_output=True,
        text=True,
    )
    if finished.returncode:
        raise Unavailable(finished.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def one_round(call: str) -> tuple[float, float, float]:
    """The yardstick, a run that fills an empty cache of compiled code, and one that reads it."""
    yardstick = seconds_to_run("sklearn.linear_model", CALLS["lasso"])
    with tempfile.TemporaryDirectory() as compiled:
        cold, warm = (seconds_to_run("regtune", call, compiled) for _ in range(2))
    return yardstick, cold, warm


def measure(name: str, options: Options) -> Row:
    """A machine's speed drifts, so the three take turns, and each counts by its best round."""
    rounds = [one_round(CALLS[name]) for _ in range(3)]
    yardstick, cold, warm = map(min, zip(*rounds, strict=True))
    cells = {
        label: f"{number(seconds)} s, {seconds / yardstick:.1f}×"
        for label, seconds in {"Empty cache": cold, "Warm": warm}.items()
    }
    return Row(cells, details={"cold": cold, "warm": warm, "scikit-learn": yardstick})
