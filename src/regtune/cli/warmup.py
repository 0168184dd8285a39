"""``regtune warmup``: small fits that fill the cache of compiled code."""

from itertools import product
from typing import Any

import numpy as np
import scipy.sparse as sp
from rich.console import Console
from rich.progress import track
from sklearn.base import is_classifier

import regtune
from regtune.cli.terminal import wants_progress


def run_warmup() -> None:
    jobs = list(product(_estimators(), _matrices()))
    console = Console(stderr=True)
    for estimator, X in track(jobs, "Compiling", console=console, disable=not wants_progress()):
        for y in _targets(X, is_classifier(estimator)):
            # Some kernels start from the last few points of a path, and so need a longer one.
            regtune.fit_path(estimator, X, y, grid=np.geomspace(0.05, 0.5, 12))
        regtune.tune(estimator, X, y, grid=[1.0], cv=2)
    regtune.LinearRegression().fit(np.vander(np.arange(6.0), 3), np.sin(np.arange(6)))
    print("The solvers are compiled and cached.")


def _estimators() -> list[Any]:
    svms = product(("l2", "l1"), ("squared_hinge", "hinge"))
    return [
        regtune.Ridge(standardize=True),
        regtune.Lasso(standardize=True),
        regtune.LogisticRegression(standardize=True),
        regtune.LogisticRegression(l1_ratio=1),
        *(regtune.LinearSVC(penalty=penalty, loss=loss) for penalty, loss in svms),
    ]


def _matrices() -> list[Any]:
    """Tall and wide, dense and sparse: each shape has solvers of its own."""
    rng = np.random.default_rng(0)
    dense = [rng.standard_normal(shape) for shape in ((60, 4), (24, 1200))]
    return [*dense, *(sp.csr_array(X * (np.abs(X) > 1.3)) for X in dense)]


def _targets(X: Any, classes: bool) -> list[np.ndarray]:
    rows = np.arange(X.shape[0])
    return [rows % 3, rows % 2] if classes else [np.sin(rows)]
