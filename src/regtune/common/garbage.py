"""Keeping the garbage collector out of imports and compilation."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """It would search all that scikit-learn and Numba define, again and again, which takes a tenth
    of an import and a fifth of a compilation."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # The pair moves all to the oldest generation, unsearched.
            gc.freeze()
            gc.unfreeze()
        gc.enable()
