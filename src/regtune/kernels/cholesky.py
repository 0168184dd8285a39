"""A Cholesky factor that follows a changing set of coefficients at O(k²) per change."""

from typing import NamedTuple

import numpy as np

from regtune.arrays import Floats, Indices
from regtune.kernels.compiler import kernel, record


@record
class Cholesky(NamedTuple):
    """L Lᵀ = A[members, members] for a positive definite A, with the diagonal of L inverted."""

    lower: Floats
    members: Indices
    size: Indices  # One element, so that it can change.

    @staticmethod
    def empty(capacity: int) -> "Cholesky":
        members = np.empty(capacity, dtype=np.int64)
        return Cholesky(np.empty((capacity, capacity)), members, np.zeros(1, dtype=np.int64))

    @kernel
    def append(self, member: int, row: Floats, shift: float, least_pivot: float) -> None:
        """Add a member, given its row of A: against the members, then itself less `shift`."""
        size = self.size[0]
        self.forward(row)
        pivot = row[size] + shift
        for k in range(size):
            self.lower[size, k] = row[k]
            pivot -= row[k] * row[k]
        self.lower[size, size] = 1.0 / np.sqrt(max(pivot, least_pivot))
        self.members[size] = member
        self.size[0] = size + 1

    @kernel
    def remove(self, position: int, cosines: Floats, sines: Floats) -> None:
        """Delete a row, and rotate away the entries that this leaves above the diagonal."""
        lower = self.lower
        self.size[0] -= 1
        for i in range(position, self.size[0]):
            self.members[i] = self.members[i + 1]
            for k in range(position):
                lower[i, k] = lower[i + 1, k]
            carried = lower[i + 1, position]
            for k in range(position, i):
                lower[i, k] = cosines[k] * carried + sines[k] * lower[i + 1, k + 1]
                carried = cosines[k] * lower[i + 1, k + 1] - sines[k] * carried
            diagonal = 1.0 / lower[i + 1, i + 1]
            lower[i, i] = 1.0 / np.sqrt(carried * carried + diagonal * diagonal)
            cosines[i], sines[i] = carried * lower[i, i], diagonal * lower[i, i]

    @kernel
    def forward(self, vector: Floats) -> None:
        """vector ← L⁻¹ vector."""
        lower = self.lower
        for i in range(self.size[0]):
            total = 0.0
            for k in range(i):
                total += lower[i, k] * vector[k]
            vector[i] = (vector[i] - total) * lower[i, i]

    @kernel
    def solve(self, vector: Floats) -> None:
        """vector ← A⁻¹ vector."""
        lower = self.lower
        self.forward(vector)
        for i in range(self.size[0] - 1, -1, -1):
            value = vector[i] = vector[i] * lower[i, i]
            for k in range(i):
                vector[k] -= value * lower[i, k]
