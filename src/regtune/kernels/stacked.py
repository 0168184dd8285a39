"""The design of a model with one score per class: X repeated along the diagonal."""

from typing import NamedTuple

from regtune.arrays import Floats
from regtune.kernels.matrix import Matrix


class Stacked(NamedTuple):
    """Acts on vectors that hold one class after another."""

    block: Matrix
    n_classes: int

    def multiply(self, coef: Floats, out: Floats) -> None:
        for part, result in self._by_class(coef, out):
            self.block.multiply(part, result)

    def correlate(self, vector: Floats, out: Floats) -> None:
        for part, result in self._by_class(vector, out):
            self.block.correlate(part, result)

    def square_norms(self, weight: Floats, out: Floats) -> None:
        for part, result in self._by_class(weight, out):
            self.block.square_norms(part, result)

    def _by_class(self, vector: Floats, out: Floats) -> "zip[tuple[Floats, Floats]]":
        return zip(vector.reshape(self.n_classes, -1), out.reshape(self.n_classes, -1), strict=True)
