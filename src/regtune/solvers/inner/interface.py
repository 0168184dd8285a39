"""What passes between Newton's method and an inner solver. Arrays have a row for each lane."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from regtune.common.arrays import Floats, Indices, Mask
from regtune.families.hessian import Hessian

#: Of each column's squared norm: a little above the rounding of a stored Hessian's entries. Added
#: to the diagonal, it keeps a model bounded where columns are dependent.
DAMPING = 1e-12
#: The same for a method that never forms the Hessian.
ITERATIVE_DAMPING = 1e-10
#: Of that norm too: a curvature for a column that has none, as beyond every margin.
LEAST_CURVATURE = 1e-6


@dataclass
class Iterate:
    coef: Floats
    strength: Floats
    #: About the objective's value.
    scale: Floats
    #: The gap in the model that would use up all of `tol`.
    tolerance: Floats
    #: The steps so far at this strength.
    n_iter: Indices
    #: The lanes that have not come to the end of their paths.
    active: Mask


class QuadraticModel(NamedTuple):
    """Of the loss, about the iterate."""

    gradient: Floats
    #: For rows in memory, the `Hessian` with respect to f. On Dask, each lane's matrix for β.
    hessian: Any


class Step(NamedTuple):
    direction: Floats
    #: The loss's Hessian as the step's model had it, which may be a little stale.
    hessian: Hessian | None = None
    #: Over X.
    passes: int = 0
    #: False if the solver knows that the gap is still too large, which saves the certificate.
    may_be_last: bool = True


class Normalized(NamedTuple):
    """A row's ∇²L as `largest` · (diag(diagonal) − coupling couplingᵀ), for single precision."""

    diagonal: Floats
    coupling: Floats | None
    largest: Floats


def normalized(hessian: Hessian) -> Normalized:
    diagonal = hessian.diagonal()
    coupling = hessian.coupling()
    if coupling is not None:
        diagonal = diagonal + coupling * coupling
    least = ITERATIVE_DAMPING * hessian.total_weight / diagonal.shape[1]
    largest = np.maximum(diagonal.max(axis=1), least)
    if coupling is not None:
        coupling = coupling / np.sqrt(largest[:, None])
    return Normalized(diagonal / largest[:, None], coupling, largest)


class InnerSolver(Protocol):
    def step(self, iterate: Iterate, model: QuadraticModel) -> Step:
        """The δ that minimizes the model plus the penalty, in the active lanes."""


class StoredSolver(Protocol):
    """Minimizes a quadratic in each lane whose Hessian is a stored matrix."""

    #: Added to the Hessians' diagonals.
    damping: Floats
    #: By what factor the strength may fall within one call.
    max_fall: float

    @property
    def hessians(self) -> Floats: ...

    def forget(self, lanes: Any) -> None:
        """These lanes' Hessians have changed."""

    def minimize(
        self,
        strengths: Floats,
        coef: Floats,
        gradient: Floats,
        tolerance: Floats,
        lanes: Indices,
        halt: Mask,
    ) -> Floats:
        """The steps from each of the (lanes, points) strengths to the next, starting at `coef`.

        That and `gradient` end up as the quadratic predicts after the last. The objective ends
        within about `tolerance` of its minimum.
        """
