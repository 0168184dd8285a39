"""LIBLINEAR's own search for C. It picks its own grid and folds, and makes no final fit."""

from collections.abc import Callable
from importlib.metadata import version

from liblinear.liblinearutil import problem, train

from benchmarks.job import Answer, Job

VERSION = version("liblinear-official")


def prepare(job: Job) -> Callable[[], Answer]:
    data = problem(job.y, job.X)
    options = f"-s 2 -B 1 -C -v {job.folds.max() + 1} -q"
    return lambda: Answer(chosen=train(data, options)[0])
