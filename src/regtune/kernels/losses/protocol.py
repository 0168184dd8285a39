"""What a solver may ask of a loss, and the answers that several losses share."""

from typing import Any, NamedTuple, Protocol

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


class Observed(NamedTuple):
    """The fields of a loss that needs no others."""

    y: Floats
    weight: Floats


class Rowwise:
    """For a smooth loss that is a sum over rows with one prediction each."""

    @kernel
    def curve(self, curvature: Floats, vector: Floats, out: Floats) -> None:
        for i in range(len(out)):
            out[i] = curvature[i] * vector[i]

    @kernel
    def relax(self, dual: Floats) -> None:
        pass

    @kernel
    def tighten(self, dual: Floats) -> bool:
        return False


class Boxed(Rowwise):
    """For a margin loss with a slope between 0 and 1, whose dual domain is 0 ≤ y θ ≤ w."""

    @kernel
    def confine(self: Any, dual: Floats) -> None:
        for i in range(len(dual)):
            dual[i] = self.y[i] * min(max(self.y[i] * dual[i], 0.0), self.weight[i])

    @kernel
    def room(self: Any, dual: Floats, out: Floats) -> None:
        # A row at the upper bound keeps a little room, since scaling θ down can bring it back in.
        for i in range(len(dual)):
            size = abs(dual[i])
            out[i] = size * (1.001 - size / self.weight[i]) if size > 0.0 else 0.0

    @kernel
    def reach(self: Any, dual: Floats) -> float:
        outside = 0
        for i in range(len(dual)):
            outside += (self.y[i] * dual[i] < 0.0) | (abs(dual[i]) > self.weight[i])
        scale = 1.0
        for i in range(len(dual) if outside else 0):
            if self.y[i] * dual[i] < 0.0:
                return 0.0
            if scale * abs(dual[i]) > self.weight[i]:
                scale = self.weight[i] / abs(dual[i])
        return scale
