"""A curve that is scored piece by piece, each piece starting from the nearest fits before it."""

import itertools
from dataclasses import replace

import numpy as np

from regtune.common import routes
from regtune.common.arrays import Floats
from regtune.selection.curve import Curve
from regtune.selection.validation import Validation

#: Coming back from a weaker fit takes longer, since it has more columns in play.
_RETURN_COST = 2.0


class Walk:
    def __init__(self, validation: Validation, strengths: Floats) -> None:
        self.validation = validation
        #: The last fits of some earlier pieces, strongest first.
        self._checkpoints: list[Curve] = []
        first, *rest = self._pieces(strengths)
        part = self._assess(first, None)
        #: The fits at the weakest value, until an insertion frees them.
        self.end: Curve | None = part.end()
        self.curve = self._trimmed(part)
        for piece in rest:
            self.extend(piece)

    def extend(self, strengths: Floats) -> None:
        """Add values that are weaker than all so far."""
        self.end = self._add_all(strengths, self._retire_end())

    def insert(self, strengths: Floats) -> None:
        """Add values that are stronger than the last."""
        self._retire_end()
        for start, some in itertools.groupby(strengths, self._nearest):
            self._add_all(np.array([*some]), start)
        order = np.argsort(-self.curve.strengths)
        self.curve = self.curve.at(order, self.validation.procedure.keeps_paths)

    def cut(self, count: int) -> None:
        """Keep the strongest values. The curve cannot be extended afterwards."""
        if count < len(self.curve.strengths):
            self.curve = self.curve.at(np.arange(count), self.validation.procedure.keeps_paths)

    def _nearest(self, strength: float) -> Curve | None:
        """The fits to start from, or None if the empty model is nearer."""
        ends = self._checkpoints
        starts = np.array([self.curve.strengths.max(), *(end.strengths[-1] for end in ends)])
        falls = np.log(starts / strength)
        return [None, *ends][np.where(falls > 0, falls, -_RETURN_COST * falls).argmin()]

    def _pieces(self, strengths: Floats) -> list[Floats]:
        size = self.validation.values_at_once(len(strengths))
        return [strengths[start : start + size] for start in range(0, len(strengths), size)]

    def _assess(self, strengths: Floats, before: Curve | None) -> Curve:
        with self.validation.runner.counted(len(strengths)):
            return self.validation.assess(strengths, before)

    def _add_all(self, strengths: Floats, start: Curve | None) -> Curve | None:
        """Returns the last of the new fits."""
        keeps_paths = self.validation.procedure.keeps_paths
        for piece in self._pieces(strengths):
            part = self._assess(piece, start)
            start = part.end()
            self.curve = self.curve.followed_by(self._trimmed(part), keeps_paths)
        return start

    def _trimmed(self, part: Curve) -> Curve:
        return part if self.validation.procedure.keeps_paths else replace(part, fold_paths=())

    def _retire_end(self) -> Curve | None:
        """Make it a checkpoint, as far as there is room."""
        end = self.end
        self.end = None
        if end is not None:
            size = sum(fit.n_entries for fit in end.fold_paths)
            ends = [*self._checkpoints, end]
            if routes.CHECKPOINTS.admits(size):
                self._checkpoints = ends[-routes.CHECKPOINTS.count(size, len(ends)) :]
        return end
