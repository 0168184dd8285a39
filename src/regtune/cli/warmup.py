"""``regtune warmup``: small fits that fill the cache of compiled code."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import scipy.sparse as sp
from rich.console import Console
from rich.progress import track
from sklearn.base import is_classifier

import regtune
from regtune.common import routes
from regtune.workflow.display import wants_progress
from regtune.workflow.models import MODELS

_STRENGTHS = [0.1, 0.2, 0.3]


def run_warmup() -> None:
    # Small data would always be factored, where large data first tries a quicker method.
    jobs = list(product(_estimators(), _matrices(), (np.inf, -np.inf)))
    usual = routes.FACTORING_COST
    console = Console(stderr=True)
    shown = track(jobs, "Compiling", console=console) if wants_progress() else jobs
    try:
        for estimator, X, limit in shown:
            routes.FACTORING_COST = replace(usual, limit=limit)
            y = _target(X.shape[0], estimator)
            # One fit has kernels of its own, beside those for a few folds at once, and for many.
            regtune.fit_path(estimator, X, y, grid=_STRENGTHS).score(X, y)
            for n_folds in (3, 10):
                regtune.tune(estimator, X, y, grid=_STRENGTHS[:1], cv=n_folds)
    finally:
        routes.FACTORING_COST = usual
    regtune.LinearRegression().fit(np.vander(np.arange(6.0), 3), np.sin(np.arange(6)))
    print("The solvers are compiled and cached.")


def _estimators() -> list[Any]:
    """Each loss once, and each penalty under one or two, since the losses share its kernels."""
    names = dict.fromkeys(kind.regressor or kind.classifier for kind in MODELS.values())
    return [
        *(getattr(regtune, str(name))() for name in names),
        regtune.LogisticRegression(l1_ratio=1),
        *(
            kind(l1_ratio=1, feature_groups={0: "pair", 1: "pair"}, within_groups=share)
            for kind in (regtune.ElasticNet, regtune.LogisticRegression)
            for share in (0.0, 0.5)
        ),
    ]


def _matrices() -> list[Any]:
    """Dense, and too sparse to be copied to a dense matrix."""
    rng = np.random.default_rng(0)
    sparse = sp.random_array((200, 150), density=0.02, format="csr", rng=rng)
    return [rng.standard_normal((60, 4)), sparse, sparse.astype(np.float32)]


def _target(n_rows: int, estimator: Any) -> np.ndarray:
    rows = np.arange(n_rows)
    if any(k.has_events and k.regressor == type(estimator).__name__ for k in MODELS.values()):
        return np.column_stack([1 + rows % 7, rows % 3 > 0])
    n_classes = 3 if getattr(estimator, "l1_ratio", 0) else 2
    return rows % n_classes if is_classifier(estimator) else 2 + np.sin(rows)
