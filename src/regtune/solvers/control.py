"""When a solver stops: on success, on its iteration limit, or on Ctrl-C.

Compiled code does not see signals. So long work runs in a second thread while the main one waits,
which an interrupt ends at once; a flag that the kernels poll then winds the work down.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import numpy as np

from regtune.arrays import Mask

Result = TypeVar("Result")


class Control(NamedTuple):
    tol: float
    max_iter: int
    halt: Mask  # One element, set when nobody waits for the result any more.
    #: Whether to leave the path at the first strength that misses `tol`, for a sturdier solver.
    gives_up: bool = False


def new_halt() -> Mask:
    return np.zeros(1, dtype=bool)


@contextmanager
def halting() -> Iterator[Mask]:
    """A flag for solvers in any thread, set on leaving the block."""
    halt = new_halt()
    try:
        yield halt
    finally:
        halt[0] = True


def stop_if_halted(halt: Mask) -> None:
    if halt[0]:
        raise KeyboardInterrupt


def interruptibly(work: Callable[[], Result]) -> Result:
    """Run `work` so that Ctrl-C reaches the caller promptly."""
    if threading.current_thread() is not threading.main_thread():
        return work()
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    # Not `join`, which, once interrupted, makes Python 3.11 take the thread for ended.
    while not outcome.done():
        wait([outcome], 0.1)  # An endless wait cannot be interrupted on Windows.
    return outcome.result()
