"""What every reduction gives."""

from typing import Protocol

from regtune.common.arrays import Floats, Indices
from regtune.solvers.problem import Problem
from regtune.solvers.trace import Trace


class Reduction(Protocol):
    @property
    def problem(self) -> Problem:
        """The smaller one."""

    def compress(self, coef: Floats) -> Floats:
        """A point of the smaller problem with the same predictions."""

    def expand(self, features: Indices, trace: Trace) -> tuple[Indices, Trace]:
        """From part of its path, on some of its features, to the same on the original ones."""
