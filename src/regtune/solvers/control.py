"""When a solver stops: on success, on its iteration limit, or on Ctrl-C.

An interrupt ends the caller's wait at once (see `regtune.kernels.interrupts`); a flag that the
kernels poll then winds the work down.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Mask


class Control(NamedTuple):
    tol: float
    max_iter: int
    halt: Mask  # One element, set when nobody waits for the result any more.
    #: If finite, a method leaves the path to a sturdier one at the first strength that misses `tol`
    #: or takes more passes over X than this.
    budget: float = np.inf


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
