"""Refusing data that cannot fit in memory, before reading it."""

import os
from contextlib import suppress
from pathlib import Path

# The values as read, the matrix, and working space for the fit.
_COPIES = 2.5
# The address space that threads and allocators reserve during a fit, whatever the data.
_RESERVED_BYTES = 600e6
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
CLUSTER_ADVICE = (
    "regtune fit --cluster local tunes on numeric Parquet or CSV files without loading them whole"
)


def memory_limit() -> float:
    """Return the bytes that this machine or container has, or infinity if that is unknown."""
    limits = [float("inf")]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with suppress(ValueError, OSError):
            limits.append(int(Path(path).read_text()))
    return min(*(limit for limit in limits if limit > 0), _address_space_left())


def _address_space_left() -> float:
    """Under ``ulimit -v``, Polars aborts the process when it cannot allocate."""
    with suppress(ImportError, OSError):
        import resource

        if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            left = max(cap - used, 0)
            # Small data gets by without the reserves.
            return max(0.75 * (left - _RESERVED_BYTES), left / 100)
    return float("inf")


def check_memory(n_values: float) -> None:
    needed = 8 * _COPIES * n_values
    limit = memory_limit()
    if needed > limit:
        raise ValueError(
            f"the data is too large for memory: it needs about {needed / 1e9:,.2f} GB and there "
            f"are {limit / 1e9:,.2f} GB; {CLUSTER_ADVICE}"
        )
