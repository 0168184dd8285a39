"""How far a process's resident memory rises, whoever allocates it: Python, R, BLAS or Numba."""

import ctypes
import gc
import re
from pathlib import Path


class PeakMeter:
    """Measures from when it is made. Only Linux can reset the peak; elsewhere it reads None."""

    def __init__(self, pid: int) -> None:
        self._process = Path("/proc", str(pid))
        try:
            (self._process / "clear_refs").write_text("5")  # resets the high-water mark
            self._start: int | None = self._high_water_mark()
        except OSError:
            self._start = None

    def megabytes(self) -> float | None:
        return None if self._start is None else max(self._high_water_mark() - self._start, 0) / 1e6

    def _high_water_mark(self) -> int:
        (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", (self._process / "status").read_text())
        return int(kibibytes) * 1024


def release_freed_memory() -> None:
    """Hand freed blocks back to the system, or the next run would reuse them unseen."""
    gc.collect()
    if Path("/proc").is_dir() and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
