"""One product XᵀX: no tuning, but the least that a direct method must compute."""

from collections.abc import Callable

import numpy as np

from benchmarks.job import Answer, Job

VERSION = f"NumPy {np.__version__}"


def prepare(job: Job) -> Callable[[], Answer]:
    def multiply() -> Answer:
        np.matmul(job.X.T, job.X)
        return Answer(chosen=np.nan)

    return multiply
