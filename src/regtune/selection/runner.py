"""Running independent jobs on joblib's back end: threads, unless the caller chose another."""

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from numbers import Integral
from typing import Any

from joblib import Parallel, cpu_count, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config
from threadpoolctl import ThreadpoolController

from regtune.common.arrays import Mask

# BLAS has one limit for the whole process. While calls overlap, this holds for each of them what
# the libraries were set to before the first began.
_limits_before: list[list[tuple[Any, int]]] = []
_limits_lock = threading.Lock()


@dataclass
class Runner:
    n_jobs: int | None
    progress: bool
    label: str = "Cross-validating"
    _bar: Any = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise ValueError(
                f"n_jobs must be None or a whole number other than 0; got {self.n_jobs!r}."
            )

    @cached_property
    def n_workers(self) -> int:
        return int(effective_n_jobs(self.n_jobs))

    def map(
        self,
        function: Callable[..., Any],
        jobs: Any,
        total: int = 0,
        shared: Any = None,
        halt: Mask | None = None,
        is_local: bool = False,
    ) -> Iterator[Any]:
        """Results in order. Jobs with a `total` show in the progress bar.

        A cluster's workers get the `shared` argument of the jobs just once, and a `halt` of their
        own. Jobs that `is_local` stay in this process.
        """
        with ExitStack() as stack:
            results: Any
            if self.n_workers == 1 or (total == 1 and self._shipper is None):
                results = itertools.starmap(function, jobs)
            else:
                function = partial(_configured, get_config(), function)
                if not is_local and self._shipper is not None:
                    shipped = self._shipper.batch(function, jobs, shared, halt)
                    function, jobs = stack.enter_context(shipped)
                stack.enter_context(_blas_threads_at_most(max(cpu_count() // self.n_workers, 1)))
                options = {"backend": "threading"} if is_local else {"prefer": "threads"}
                parallel = Parallel(self.n_workers, return_as="generator", **options)
                results = parallel(delayed(function)(*job) for job in jobs)
            yield from self.track(results, total)

    @contextmanager
    def counting(self, n_values: int | None) -> Iterator[None]:
        """One bar for a whole search, whose number of values may be unknown."""
        if not self.progress:
            yield
            return
        from regtune.selection.progress import ValueBar

        self._bar = ValueBar(self.label, n_values)
        try:
            with self._bar.display:
                yield
                self._bar.finish()
        finally:
            self._bar = None

    def counted(self, n_values: int) -> AbstractContextManager[None]:
        return nullcontext() if self._bar is None else self._bar.counted(n_values)

    def track(self, items: Iterable[Any], total: int) -> Iterable[Any]:
        if not (self.progress and total):
            return items
        if self._bar is not None:
            return self._bar.track(items, total)
        from rich.console import Console
        from rich.progress import track

        return track(items, self.label, total, console=Console(stderr=True))

    @cached_property
    def _shipper(self) -> Any:
        backend, _ = get_active_backend()
        if type(backend).__name__ != "DaskDistributedBackend":
            return None
        from regtune.distributed.shipping import Shipper

        return Shipper(backend.client)


def _configured(config: dict[str, Any], function: Callable[..., Any], *arguments: Any) -> Any:
    """scikit-learn's settings belong to a thread, so each job takes on its caller's."""
    with config_context(**config):
        return function(*arguments)


@contextmanager
def _blas_threads_at_most(count: int) -> Iterator[None]:
    with _limits_lock:
        libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        found = [(library, library.num_threads) for library in libraries]
        _limits_before.append(_limits_before[0] if _limits_before else found)
        for library, limit in found:
            library.set_num_threads(min(limit, count))
    try:
        yield
    finally:
        with _limits_lock:
            before = _limits_before.pop()
            for library, limit in () if _limits_before else before:
                library.set_num_threads(limit)
