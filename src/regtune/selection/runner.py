"""Running independent jobs: on joblib's back end, which is threads unless the caller chose another."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from joblib import Parallel, cpu_count, delayed, effective_n_jobs
from threadpoolctl import threadpool_limits


@dataclass(frozen=True)
class Runner:
    n_jobs: int | None
    progress: bool

    def __post_init__(self) -> None:
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise ValueError(
                f"n_jobs must be None or a whole number other than 0; got {self.n_jobs!r}."
            )

    def map(
        self, function: Callable[..., Any], jobs: Any, total: int = 0, label: str | None = None
    ) -> Iterator[Any]:
        """Results in order. Jobs with a label show in the progress bar."""
        with ExitStack() as stack:
            workers = effective_n_jobs(self.n_jobs)
            results: Any
            if workers == 1:
                results = itertools.starmap(function, jobs)
            else:
                stack.enter_context(threadpool_limits(max(cpu_count() // workers, 1), "blas"))
                parallel = Parallel(self.n_jobs, prefer="threads", return_as="generator")
                results = parallel(delayed(function)(*job) for job in jobs)
            if self.progress and label:
                from rich.console import Console
                from rich.progress import track

                results = track(results, label, total, console=Console(stderr=True))
            yield from results


def run_now(function: Callable[..., Any], *arguments: Any) -> Any:
    """For a list of jobs that call different functions."""
    return function(*arguments)
