"""glum's cross-validated path of a Tweedie regression. Only the last fit is kept."""

from collections.abc import Callable

import glum
import numpy as np
from sklearn.model_selection import PredefinedSplit

from benchmarks.job import Answer, Job

VERSION = glum.__version__


def prepare(job: Job) -> Callable[[], Answer]:
    X = np.asfortranarray(job.X)
    model = glum.GeneralizedLinearRegressorCV(
        family=glum.TweedieDistribution(job.parameters["power"]),
        link="log",
        l1_ratio=job.l1_ratio,
        alphas=job.grid,
        cv=PredefinedSplit(job.folds),
    )

    def tune() -> Answer:
        model.fit(X, job.y)
        return Answer(model.alpha_, [model.alpha_], model.coef_, model.intercept_)

    return tune
