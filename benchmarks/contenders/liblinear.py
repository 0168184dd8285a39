"""LIBLINEAR. For classes, its own search for C, which picks its grid and makes no final fit."""

from collections.abc import Callable
from importlib.metadata import version

from liblinear.liblinearutil import problem, train

from benchmarks.job import Answer, Job

VERSION = version("liblinear-official")


def prepare(job: Job) -> Callable[[], Answer]:
    data = problem(job.y, job.X)
    folds = f"-v {job.folds.max() + 1}"
    if job.loss == "squared_hinge":
        return lambda: Answer(chosen=train(data, f"-s 2 -B 1 -C {folds} -q")[0])

    # Its search for a regression also varies epsilon, so here it cross-validates each C in turn.
    solver = 13 if job.loss == "epsilon_insensitive" else 11
    model = f"-s {solver} -p {job.parameters['epsilon']} -B 1 -q"

    def tune() -> Answer:
        C = min(job.grid, key=lambda C: train(data, f"{model} -c {C} {folds}"))
        train(data, f"{model} -c {C}")
        return Answer(chosen=C)

    return tune
