"""One file for each contender, which runs in a process of its own.

A module here has a `VERSION` and a `prepare(job)`. That puts the data in the form the library likes
best, untimed, and returns the function to time, which returns an `Answer`. It may have its own
`clocked`.
"""

import time
from collections.abc import Callable
from typing import Any


def clocked(run: Callable[[], Any], clock: Callable[[], float] = time.process_time) -> tuple:
    """The result of a run, and its seconds."""
    start = clock()
    return run(), clock() - start
