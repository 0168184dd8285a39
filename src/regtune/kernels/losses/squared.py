"""The squared loss, (y − f)² / 2."""

from regtune.arrays import Floats
from regtune.kernels.compiler import kernel, record
from regtune.kernels.losses.protocol import Observed, Rowwise
from regtune.kernels.vectors import assign


@record
class Squared(Rowwise, Observed):
    """See `regtune.kernels.losses.protocol.Loss`."""

    def best_constant(self) -> float:
        return float(self.weight @ self.y / self.weight.sum())

    @kernel
    def value(self, f: Floats) -> float:
        total = 0.0
        for i in range(len(f)):
            error = self.y[i] - f[i]
            total += self.weight[i] * error * error
        return 0.5 * total

    @kernel
    def derive(self, f: Floats, residual: Floats, curvature: Floats) -> None:
        for i in range(len(f)):
            residual[i] = self.weight[i] * (self.y[i] - f[i])
            curvature[i] = self.weight[i]

    @kernel
    def dual_value(self, dual: Floats, scale: float) -> float:
        total = 0.0
        for i in range(len(dual)):
            theta = scale * dual[i]
            total += theta * (self.y[i] - 0.5 * theta / self.weight[i]) if theta != 0.0 else 0.0
        return total

    @kernel
    def confine(self, dual: Floats) -> None:
        for i in range(len(dual)):
            dual[i] = dual[i] if self.weight[i] > 0.0 else 0.0

    @kernel
    def room(self, dual: Floats, out: Floats) -> None:
        assign(out, self.weight)

    @kernel
    def reach(self, dual: Floats) -> float:
        return 1.0
