"""adelie: one whole path for each fold, with zero weight on its held-out rows, and one on all."""

from collections.abc import Callable
from typing import Any

import adelie
import numpy as np
from scipy import sparse

from benchmarks.job import Answer, Job

VERSION = adelie.__version__


def prepare(job: Job) -> Callable[[], Answer]:
    if sparse.issparse(job.X):
        X = adelie.matrix.sparse(job.X.tocsc())
    else:
        X = adelie.matrix.dense(np.asfortranarray(job.X))
    family = adelie.glm.gaussian if job.loss == "squared" else adelie.glm.binomial
    labels = job.parameters.get("feature_groups")
    starts = None if labels is None else np.unique(labels, return_index=True)[1]

    def fit_path(rows: np.ndarray) -> Any:
        glm = family(job.y, weights=rows / rows.sum())
        return adelie.grpnet(
            X, glm, groups=starts, lmda_path=job.lambdas, early_exit=False, progress_bar=False
        )

    def held_out_loss(test: np.ndarray) -> np.ndarray:
        path = fit_path(~test)
        f = path.betas @ job.X[test].T
        f = (f.toarray() if sparse.issparse(f) else f) + path.intercepts[:, None]
        y = job.y[test]
        return ((y - f) ** 2 if job.loss == "squared" else np.logaddexp(0, f) - y * f).sum(axis=1)

    def tune() -> Answer:
        loss = sum(held_out_loss(job.folds == fold) for fold in np.unique(job.folds))
        path = fit_path(np.ones(len(job.y)))
        return Answer(job.grid[np.argmin(loss)], job.grid, path.betas, path.intercepts)

    return tune
