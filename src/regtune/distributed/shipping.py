"""Jobs for joblib's Dask back end, which refer to the data rather than carry it.

joblib spots a large array only among a job's own arguments, and ours lie deep inside theirs. So
jobs are pickled here. Each data set met on the way is sent to every worker once, and is replaced
by a reference. A worker's jobs then share one object, and so the solvers' copy of X that it keeps.
"""

import io
import pickle
import threading
import uuid
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle

from regtune.arrays import Mask
from regtune.data.rows import Data
from regtune.estimators.pipelines import TransformedRows
from regtune.selection.folds import SharedRows
from regtune.solvers.control import new_halt

# On a worker: the halt flag of each batch that has a job running, and the batches given up.
_flags: weakref.WeakValueDictionary[str, Mask] = weakref.WeakValueDictionary()
_abandoned: set[str] = set()
_flags_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class _Parcel:
    """Keeps Dask from looking into, or taking apart, what it holds."""

    content: Any


class Shipper:
    """The workers hold what it has sent for as long as it lives."""

    def __init__(self, client: Any) -> None:
        self.client = client
        # By id. Holding the object keeps its id from being used again.
        self._sent: dict[int, tuple[Any, Any]] = {}

    @contextmanager
    def batch(
        self, function: Callable[..., Any], jobs: Any, halt: Mask | None
    ) -> Iterator[tuple[Callable[..., Any], Iterator[tuple[Any, ...]]]]:
        """A function and jobs with the same results. Leaving on an error halts those that run."""
        name = uuid.uuid4().hex
        try:
            # joblib would ask for later jobs from Dask's event loop, where nothing can be sent.
            yield _run, iter([(name, *self._pack((function, job), halt)) for job in jobs])
        except BaseException:
            with suppress(OSError, RuntimeError):  # The cluster may be what has failed.
                self.client.run(_abandon, name, on_error="ignore")
            raise

    def _pack(self, job: Any, halt: Mask | None) -> tuple[Any, ...]:
        parcels: list[Any] = []

        def send(original: Any, content: Any) -> int:
            if id(original) not in self._sent:
                future = self.client.scatter(_Parcel(content), broadcast=True, hash=False)
                self._sent[id(original)] = original, future
            parcels.append(self._sent[id(original)][1])
            return len(parcels) - 1

        class Pickler(cloudpickle.Pickler):
            def persistent_id(self, value: Any) -> Any:
                if isinstance(value, SharedRows):  # Its cross-products can rival X in size.
                    nothing: Any = None
                    return send(value.data, value.data), send(value, replace(value, data=nothing))
                if isinstance(value, Data | TransformedRows):
                    return (send(value, value),)
                return () if halt is not None and value is halt else None

        buffer = io.BytesIO()
        Pickler(buffer).dump(job)
        return buffer.getvalue(), *parcels


def _run(batch: str, job: bytes, *parcels: _Parcel) -> Any:
    with _flags_lock:
        if batch in _abandoned:
            return None
        halt = _flags.setdefault(batch, new_halt())

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, positions: Any) -> Any:
            contents = [parcels[k].content for k in positions]
            if len(contents) == 2:
                return replace(contents[1], data=contents[0])
            return contents[0] if contents else halt

    function, arguments = Unpickler(io.BytesIO(job)).load()
    try:
        return function(*arguments)
    except KeyboardInterrupt:  # How a halted solver ends. Dask would shut the worker down.
        if not halt[0]:
            raise
        return None


def _abandon(batch: str) -> None:
    with _flags_lock:
        _abandoned.add(batch)
        if (halt := _flags.get(batch)) is not None:
            halt[0] = True
