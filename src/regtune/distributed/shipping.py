"""Jobs for joblib's Dask back end, which refer to the data rather than carry it.

joblib spots a large array only among a job's own arguments, and ours lie deep inside the folds. So
those are sent to every worker once. A worker's jobs then share one object, and so the solvers' copy
of X that it keeps.
"""

import threading
import uuid
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from typing import Any

from regtune.common.arrays import Mask
from regtune.solvers.control import new_halt

_Mark = Enum("_Mark", ["SHARED", "HALT"])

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
        self, function: Callable[..., Any], jobs: Any, shared: Any, halt: Mask | None
    ) -> Iterator[tuple[Callable[..., Any], Iterator[tuple[Any, ...]]]]:
        """A function and jobs with the same results. Leaving on an error halts those that run."""
        if id(shared) not in self._sent:
            future = self.client.scatter(_Parcel(shared), broadcast=True, hash=False)
            self._sent[id(shared)] = shared, future
        name = uuid.uuid4().hex
        future = self._sent[id(shared)][1]
        marks = {id(shared): _Mark.SHARED, id(halt): _Mark.HALT, id(None): None}
        parcels = (_Parcel((function, [marks.get(id(a), a) for a in job])) for job in jobs)
        try:
            yield _run, ((name, parcel, future) for parcel in parcels)
        except BaseException:
            with suppress(OSError, RuntimeError):  # The cluster may be what has failed.
                self.client.run(_abandon, name, on_error="ignore")
            raise


def _run(batch: str, job: _Parcel, shared: _Parcel) -> Any:
    with _flags_lock:
        if batch in _abandoned:
            return None
        halt = _flags.setdefault(batch, new_halt())
    function, arguments = job.content
    meant = {_Mark.SHARED: shared.content, _Mark.HALT: halt}
    try:
        return function(*(meant[a] if isinstance(a, _Mark) else a for a in arguments))
    except KeyboardInterrupt:  # How a halted solver ends. Dask would shut the worker down.
        if not halt[0]:
            raise
        return None


def _abandon(batch: str) -> None:
    with _flags_lock:
        _abandoned.add(batch)
        if (halt := _flags.get(batch)) is not None:
            halt[0] = True
