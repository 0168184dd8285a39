"""The CPU time of a new process that tunes on 200 × 20, over that of scikit-learn's `LassoCV`."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean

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
import os
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import numpy as np
from scipy.sparse import csr_array
import {module} as library

rng = np.random.default_rng(0)
X = rng.standard_normal((200, 20))
y = X[:, :3].sum(axis=1) + rng.standard_normal(200)
library.{call}
"""


def seconds_to_run(module: str, call: str, compiled: str = "") -> float:
    with subprocess.Popen(
        [sys.executable, "-c", SCRIPT.format(module=module, call=call)],
        env=os.environ | ONE_THREAD | {"NUMBA_CACHE_DIR": compiled},
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        complaints = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise Unavailable(complaints)
    return usage.ru_utime + usage.ru_stime


def beside_yardstick(call: str, compiled: str) -> tuple[float, float]:
    """regtune's seconds, and the mean of scikit-learn's, which runs again and again meanwhile.

    They share a core: a machine's speed drifts by more than the margins that matter here.
    """
    yardsticks: list[float] = []
    with ThreadPoolExecutor(1) as pool:
        ours = pool.submit(seconds_to_run, "regtune", call, compiled)
        while not (yardsticks and ours.done()):
            yardsticks.append(seconds_to_run("sklearn.linear_model", CALLS["lasso"]))
    return ours.result(), fmean(yardsticks[:-1] or yardsticks)  # The last ended alone.


def measure(name: str, options: Options) -> Row:
    """The first run fills an empty cache of compiled code, and the next reads it."""
    with tempfile.TemporaryDirectory() as compiled:
        runs = {cache: beside_yardstick(CALLS[name], compiled) for cache in ("Empty cache", "Warm")}
    cells = {cache: f"{seconds / yardstick:.1f}×" for cache, (seconds, yardstick) in runs.items()}
    return Row(cells, details=dict(runs))
