"""The squared hinge, max(0, 1 − y f)², for y = ±1."""

from regtune.arrays import Floats
from regtune.kernels.compiler import kernel, record
from regtune.kernels.losses.protocol import Observed, Rowwise


@record
class SquaredHinge(Rowwise, Observed):
    """See `regtune.kernels.losses.protocol.Loss`. The dual domain is y θ ≥ 0."""

    def best_constant(self) -> float:
        return float(self.weight @ self.y / self.weight.sum())

    @kernel
    def value(self, f: Floats) -> float:
        total = 0.0
        for i in range(len(f)):
            slack = max(1.0 - self.y[i] * f[i], 0.0)
            total += self.weight[i] * slack * slack
        return total

    @kernel
    def derive(self, f: Floats, residual: Floats, curvature: Floats) -> None:
        for i in range(len(f)):
            slack = 1.0 - self.y[i] * f[i]
            bend = 2.0 * self.weight[i] * (slack > 0.0)
            residual[i] = bend * self.y[i] * slack
            curvature[i] = bend

    @kernel
    def dual_value(self, dual: Floats, scale: float) -> float:
        total = 0.0
        for i in range(len(dual)):
            size = scale * abs(dual[i])
            total += size * (1.0 - 0.25 * size / self.weight[i]) if size > 0.0 else 0.0
        return total

    @kernel
    def confine(self, dual: Floats) -> None:
        for i in range(len(dual)):
            dual[i] = dual[i] if (self.y[i] * dual[i] > 0.0) & (self.weight[i] > 0.0) else 0.0

    @kernel
    def room(self, dual: Floats, out: Floats) -> None:
        for i in range(len(dual)):
            out[i] = abs(dual[i])

    @kernel
    def reach(self, dual: Floats) -> float:
        outside = 0
        for i in range(len(dual)):
            outside += self.y[i] * dual[i] < 0.0
        return 0.0 if outside else 1.0

    @kernel
    def best_dual(self, i: int, theta: float, f: float, stiffness: float) -> float:
        """The best θᵢ with the rest fixed, when f moves by `stiffness` per unit of θᵢ."""
        give = 0.5 / self.weight[i]
        best = (self.y[i] - f + stiffness * theta) / (stiffness + give)
        return best if self.y[i] * best > 0.0 else 0.0

    @kernel
    def row_gap(self, i: int, theta: float, f: float) -> float:
        """Row i's share of the duality gap."""
        slack, weight = 1.0 - self.y[i] * f, self.weight[i]
        return weight * max(slack, 0.0) ** 2 - abs(theta) * slack + 0.25 * theta * theta / weight
