"""What the rest of the package may ask of a family, and what a solver may ask of its loss."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from regtune.common.arrays import Floats, Mask

#: The logarithm that stands for that of 0, as for a class with no training rows.
LOG_OF_ZERO = -100.0


@dataclass(frozen=True)
class Family:
    """A convex loss of the targets and f, never negative. Classes come as columns of ±1."""

    default_scoring: ClassVar[str]
    #: Whether the loss is Σ w (y − f)² / 2, which cross-products or a factorization solve.
    is_quadratic: ClassVar[bool] = False
    #: Whether it has a derivative everywhere.
    is_smooth: ClassVar[bool] = True
    #: Whether it is linear or quadratic in pieces, so that its curvature jumps.
    is_piecewise: ClassVar[bool] = False
    #: Whether it can keep falling as f runs off to infinity, so that there is no optimum.
    has_asymptote: ClassVar[bool] = False
    #: Whether the outputs make one problem, and not one each.
    couples_outputs: ClassVar[bool] = False
    #: Whether a row's loss depends on other rows, so that a test set has none of its own.
    couples_rows: ClassVar[bool] = False
    has_probabilities: ClassVar[bool] = False
    #: The deviance in units of the loss.
    deviance_per_loss: ClassVar[float] = 2.0

    def loss(self, y: Floats, weight: Floats) -> "Loss":
        """`y` is (lanes, columns × rows), one column after another; `weight` is (lanes, rows)."""
        raise NotImplementedError

    def check(self, y: Floats) -> None:
        """Raise a ValueError that names the row, unless the (rows, columns) targets are valid."""

    def mean(self, f: Floats) -> Floats:
        """The prediction of a numeric target."""
        return f

    def stiffness(self, y: Floats, weight: Floats) -> float:
        """The order of the empty model's curvature, which an L2 penalty competes with."""
        return 1.0

    def rankings(self) -> Mapping[str, Callable[[Floats, Floats, Floats], float]]:
        """Its own scores of the order of f, by name. Each takes y, the weights and one f, and is
        ½ by chance, or NaN where no two rows can be compared."""
        return {}

    def typical_offset(self, y: Floats, weight: Floats, offset: Floats) -> Floats:
        """What to take off the best constant where there is an offset. Rows are the last axis."""
        return np.vecdot(offset, weight) / weight.sum(axis=-1)

    def total_deviance(self, y: Floats, weight: Floats, f: Floats) -> Floats:
        """Over rows and outputs, at each value of the grid. `f` is (rows, grid, outputs)."""
        targets = y.T.reshape(1 if self.couples_outputs else y.shape[1], -1)
        at = np.ascontiguousarray(f.transpose(1, 2, 0)).reshape(f.shape[1] * len(targets), -1)
        loss = self.loss(np.tile(targets, (f.shape[1], 1)), np.tile(weight, (len(at), 1)))
        return self.deviance_per_loss * loss.value_at(at).reshape(f.shape[1], -1).sum(axis=1)


class Loss:
    """L(f) in several lanes, each with its own targets and weights, and what is known at one f.

    Arrays have a row for each lane, in which one output follows another. The *residual* is −∇L(f).
    A *dual* point θ lives in the same space, and equals the residual at the optimum. A row of
    weight 0 must have no effect, however large its f.
    """

    def __init__(self, y: Floats, weight: Floats, size: int | None = None) -> None:
        self.y, self.weight, self.total_weight = y, weight, weight.sum(axis=1)
        self.value: Floats = np.zeros(len(y))
        self.residual: Floats = np.zeros((len(y), size or y.shape[1]))
        #: Whatever `curve` needs to apply ∇²L(f).
        self.curvature: Floats = np.zeros(self.residual.shape)

    def best_constant(self) -> Floats:
        """The f of the empty model with a free intercept, as (lanes, outputs)."""
        raise NotImplementedError

    def evaluate(self, f: Floats) -> None:
        """Set `value`, `residual` and `curvature`."""
        raise NotImplementedError

    def derive(self, f: Floats, change: Floats, length: Floats, busy: Mask) -> tuple[Floats, Any]:
        """Evaluate at f + length · change, at least in the busy lanes.

        Returns residual · change, and a function for the curvature along the change.
        """
        self.evaluate(f + length[:, None] * change)
        return np.vecdot(self.residual, change), lambda: self.bend(change)

    def aim(self, f: Floats, change: Floats, line: Floats, busy: Mask) -> Floats:
        """The length, up to 1, at which a search along the change should start.

        `line` has the penalty's slope and curvature, and the total slope that is as good as 0.
        """
        return busy * 1.0

    def value_at(self, f: Floats) -> Floats:
        self.derive(f, f, np.zeros(len(f)), np.ones(len(f), dtype=bool))
        return self.value

    def curve(self, curvature: Floats, vectors: Floats, lanes: slice = slice(None)) -> Floats:
        """∇²L · vectors. For a single one of the `lanes` there may be many vectors."""
        return curvature[lanes] * vectors

    def foresee(self, curvature: Floats, change: Floats) -> Floats:
        """A guess at θ: the residual that the quadratic model predicts after the change."""
        dual = self.curve(curvature, change)
        return np.subtract(self.residual, dual, out=dual)

    def bend(self, change: Floats) -> Floats:
        return np.vecdot(change, self.curve(self.curvature, change))

    def diagonal(self, curvature: Floats, lanes: slice = slice(None)) -> Floats:
        """That of ∇²L, or a fair guess where rows are coupled."""
        return curvature[lanes]

    def common(self, curvature: Floats, lanes: slice = slice(None)) -> Floats | None:
        """If outputs are coupled: c, such that ∇²L is −cₖ cₗ between outputs k and l of a row."""
        return None

    def typical_curvature(self, curvature: Floats) -> Floats:
        """Per unit of weight."""
        return self.diagonal(curvature).sum(axis=1) / self.total_weight

    def telling_share(self) -> Floats:
        """Of the empty model's loss, the share that a fit can hope to change.

        A wild target adds a constant to a loss with straight tails, and so to what `tol` allows.
        """
        return np.ones(len(self.y))

    def confine(self, dual: Floats) -> None:
        """Move θ into the conjugate's domain."""
        raise NotImplementedError

    def centre(self, dual: Floats, negligible: Floats, busy: Mask) -> bool:
        """Confine θ and bring its sum to 0, as a free intercept demands; or say that it has no
        quick way. The square of a sum that is `negligible` is at most that share of ‖θ‖²."""
        return False

    def dual_value(self, dual: Floats, scale: Floats, busy: Mask) -> Floats:
        """A lower bound on −L*(−scale · θ), for a confined θ and a scale from 0 to 1."""
        raise NotImplementedError

    def room(self, dual: Floats) -> Floats:
        """A curvature that is small where θ is close to the edge of the domain."""
        raise NotImplementedError

    def reach(self, dual: Floats) -> Floats:
        """A scale ≤ 1 that brings back into the domain what scaling can."""
        return np.ones(len(dual))

    def relax(self, dual: Floats, lanes: Mask, may_lend: bool) -> bool:
        """Start a new fit. A loss with a kink smooths it around θ, and says so.

        If it may lend, it overstates the curvature of some rows, to keep steps short.
        """
        return False

    def tighten(self, lanes: Mask) -> bool:
        """Sharpen the smoothing around the residual, and say whether there is any."""
        return False

    def settle(self, f: Floats) -> Floats:
        """For each lane's optimal f, a shift to the middle of the equally good intercepts."""
        return np.zeros(len(f))
