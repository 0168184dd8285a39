"""What a solver may ask of a loss, and the answers that several losses share."""

from typing import Any, Protocol

from regtune.arrays import Floats
from regtune.kernels.compiler import kernel


class Loss(Protocol):
    """L(f) = Σᵢ wᵢ ℓ(yᵢ, fᵢ), convex in f.

    The *residual* is −∇L(f). A *dual* point θ lives in the same space, and equals the residual
    at the optimum.
    """

    @property
    def y(self) -> Floats: ...

    @property
    def weight(self) -> Floats: ...

    def best_constant(self) -> Any:
        """The prediction of the empty model with a free intercept."""

    def value(self, f: Floats) -> float: ...

    def derive(self, f: Floats, residual: Floats, curvature: Floats) -> None:
        """Write −∇L(f), and what `curve` needs to apply ∇²L(f)."""

    def curve(self, curvature: Floats, vector: Floats, out: Floats) -> None:
        """out = ∇²L · vector."""

    def dual_value(self, dual: Floats, scale: float) -> float:
        """−L*(−scale · θ), for a point inside the conjugate's domain."""

    def confine(self, dual: Floats) -> None:
        """Move θ into the conjugate's domain."""

    def room(self, dual: Floats, out: Floats) -> None:
        """A curvature that is small where θ is close to the edge of the domain."""

    def reach(self, dual: Floats) -> float:
        """The largest scale ≤ 1 that keeps scale · θ inside the domain."""

    def relax(self, dual: Floats) -> None:
        """Start a new fit. A loss with a kink smooths it around θ."""

    def tighten(self, dual: Floats) -> bool:
        """Sharpen the smoothing around θ, and say whether there is any."""


@kernel
def curve_rowwise(loss: Any, curvature: Floats, vector: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = curvature[i] * vector[i]


@kernel
def leave_as_is(loss: Any, dual: Floats) -> bool:
    return False


# A margin loss with a slope between 0 and 1 has the dual domain 0 ≤ y θ ≤ w.


@kernel
def confine_to_box(loss: Any, dual: Floats) -> None:
    for i in range(len(dual)):
        dual[i] = loss.y[i] * min(max(loss.y[i] * dual[i], 0.0), loss.weight[i])


@kernel
def room_in_box(loss: Any, dual: Floats, out: Floats) -> None:
    # A row at the upper bound keeps a little room, since scaling θ down can bring it back in.
    for i in range(len(dual)):
        size = abs(dual[i])
        out[i] = size * (1.001 - size / loss.weight[i]) if size > 0.0 else 0.0


@kernel
def reach_in_box(loss: Any, dual: Floats) -> float:
    outside = 0
    for i in range(len(dual)):
        outside += (loss.y[i] * dual[i] < 0.0) | (abs(dual[i]) > loss.weight[i])
    scale = 1.0
    for i in range(len(dual) if outside else 0):
        if loss.y[i] * dual[i] < 0.0:
            return 0.0
        if scale * abs(dual[i]) > loss.weight[i]:
            scale = loss.weight[i] / abs(dual[i])
    return scale
