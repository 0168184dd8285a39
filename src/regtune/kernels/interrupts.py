"""Keeping Ctrl-C prompt.

Compiled code does not see signals, and the compiler's callbacks swallow them. So long work runs in
a second thread while the main one waits.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

Result = TypeVar("Result")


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

    # Not a daemon: an interpreter that exits under a running library call can crash.
    threading.Thread(target=run).start()
    # Not `join`, which, once interrupted, makes Python 3.11 take the thread for ended.
    while not outcome.done():
        wait([outcome], 0.1)  # An endless wait cannot be interrupted on Windows.
    return outcome.result()
