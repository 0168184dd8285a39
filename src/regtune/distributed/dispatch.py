"""What `regtune.solvers.dispatch` does, for rows that are known only by their sums."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from regtune.arrays import Floats, Mask
from regtune.distributed import margins, squares
from regtune.distributed.sums import SummedRows
from regtune.model import Model
from regtune.solvers.solution import Solution


def solve_paths(
    model: Model,
    sets: Sequence[SummedRows],
    strengths: Floats,
    halt: Mask,
    starts: Sequence[Solution | None] | None = None,
    track: Callable[[Iterable[Any], int], Iterable[Any]] = lambda steps, total: steps,
) -> list[Solution]:
    """A path for each set of rows. All of them share each pass; `track` may show the progress."""
    starts = starts or [None] * len(sets)
    if not model.family.is_quadratic:
        return margins.margin_paths(model, sets, strengths, halt, starts, track)
    each = track(zip(sets, strengths, starts, strict=True), len(sets))
    return [squares.solve_path(model, rows, grid, halt, start) for rows, grid, start in each]


def solve_path(
    model: Model, rows: SummedRows, strengths: Floats, halt: Mask, start: Solution | None = None
) -> Solution:
    return solve_paths(model, [rows], strengths[None], halt, [start])[0]


def null_correlation(model: Model, rows: SummedRows, scales: Floats) -> Floats:
    solver = squares if model.family.is_quadratic else margins
    return solver.null_correlation(model, rows, scales)
