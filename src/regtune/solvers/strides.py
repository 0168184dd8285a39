"""Newton's method on several strengths at once, where each evaluation is a costly pass.

On a fine grid one Newton step is more than enough for the next strength. So a *stride* of
strengths become lanes, which all step from the last solution, and one pass certifies them. The gap
after one step grows with the fourth power of its length, which sets the next stride.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from regtune.solvers.inner.interface import InnerSolver
from regtune.solvers.newton import NewtonSettings, newton_path
from regtune.solvers.trace import Trace

_MAX_STRIDE = 12
#: The share of `tol` that a stride's last gap aims at.
_SAFETY = 0.5


def stride_path(
    objective: Any,
    make_inner: Callable[[Any], InnerSolver],
    settings: NewtonSettings,
    trace: Trace,
) -> Iterator[Any]:
    """Yields the objective at each point of the grid. Its `lanes` must copy it for nothing."""
    n_lanes = len(trace.coef)
    every = np.ones(n_lanes, dtype=bool)
    stride = 1
    while trace.is_unfinished.any() and not objective.control.halt[0]:
        strengths = trace.strengths[:, trace.position[0] :][:, :stride]
        count = strengths.shape[1]
        lanes = np.arange(n_lanes).repeat(count)
        copies = objective.lanes(lanes)
        fits = Trace.starting(strengths.reshape(-1, 1), trace.coef[lanes], trace.dual[lanes])
        newton_path(copies, make_inner(copies), settings, fits)

        objective = copies.lanes(np.arange(count - 1, len(lanes), count))
        for k in range(count):
            fit = fits.lanes(slice(k, None, count))
            trace.record(
                every, strengths[:, k], fit.coef, fit.dual, fit.gaps[:, 0], fit.n_iter[:, 0]
            )
            yield objective
        growth = 0.5
        if fits.n_iter.max() == 1:
            growth = min(
                (_SAFETY * objective.control.tol / max(fits.gaps.max(), 1e-300)) ** 0.25, 2
            )
        stride = int(np.clip(count * growth, 1, _MAX_STRIDE))
