"""What the rest of the package may ask of a family, and what a solver may ask of its loss."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from regtune.common.arrays import Floats, Mask
from regtune.families.hessian import Hessian

#: The logarithm that stands for that of 0, as for a class with no training rows.
LOG_OF_ZERO = -100.0


@dataclass(frozen=True)
class Family:
    """A convex loss of the targets and f, never negative. Classes come as columns of ±1."""

    default_scoring: ClassVar[str]
    #: Whether the loss is Σ w (y − f)² / 2, which cross-products or a factorization solve.
    is_quadratic: ClassVar[bool] = False
    #: Whether it has a gradient everywhere.
    is_smooth: ClassVar[bool] = True
    #: Whether it is linear or quadratic in pieces, so that its Hessian jumps.
    is_piecewise: ClassVar[bool] = False
    #: Whether it can keep falling as f runs off to infinity, so that there is no optimum.
    has_asymptote: ClassVar[bool] = False
    #: Whether the outputs make one problem, and not one each.
    couples_outputs: ClassVar[bool] = False
    #: Whether a row's loss depends on other rows, so that a test set has none of its own.
    couples_rows: ClassVar[bool] = False
    has_probabilities: ClassVar[bool] = False
    #: Whether the mean settles the variance, or leaves a factor to be estimated from the residuals.
    fixes_variance: ClassVar[bool] = True
    #: What exp(coefficient) is called, where f is a logarithm.
    ratio: ClassVar[str | None] = None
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

    def null_curvature(self, y: Floats, weight: Floats) -> float:
        """Roughly a row's second derivative at the empty model, which a ridge competes with."""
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
        n_values = f.shape[1]
        targets = y.T.reshape(1 if self.couples_outputs else y.shape[1], -1)
        lanes = np.ascontiguousarray(f.transpose(1, 2, 0)).reshape(n_values * len(targets), -1)
        loss = self.loss(np.tile(targets, (n_values, 1)), np.tile(weight, (len(lanes), 1)))
        return self.deviance_per_loss * loss.at(lanes).value.reshape(n_values, -1).sum(axis=1)

    def added_deviance(self, y: Floats, weight: Floats, before: Floats, f: Floats) -> Floats:
        """By how much that deviance grows as the weights go from `before` to `weight`."""
        return self.total_deviance(y, weight, f) - self.total_deviance(y, before, f)


class Derivatives(NamedTuple):
    """The arrays of an `Evaluation`, as a kernel fills them; or the same for single rows."""

    value: Floats
    gradient: Floats
    hessian: Any


class Evaluation(NamedTuple):
    """A loss at one f. Whoever asked for it owns these buffers, and may have them filled again."""

    f: Floats
    value: Floats
    #: A subgradient, where the loss has a kink.
    gradient: Floats
    hessian: Hessian

    @property
    def arrays(self) -> Derivatives:
        return Derivatives(self.value, self.gradient, self.hessian.entries)


class Loss:
    """L(f) in several lanes, each with its own targets and weights. It never changes once made.

    Arrays have a row for each lane, in which one output follows another. A *dual point* θ lives in
    the same space as f, and is −∇L(f) at the optimum. A row of weight 0 has no effect, however
    large its f. A method that takes `lanes` may skip the others.
    """

    def __init__(self, family: Family, y: Floats, weight: Floats) -> None:
        self.family = family
        self.y = y
        self.weight = weight
        self.total_weight = weight.sum(axis=1)

    def lanes(self, lanes: Any) -> "Loss":
        return self.family.loss(self.y[lanes], self.weight[lanes])

    def best_constant(self) -> Floats:
        """The f of the empty model with a free intercept, as (lanes, outputs)."""
        raise NotImplementedError

    def reducible_share(self) -> Floats:
        """Of the empty model's loss, the share that a fit can hope to remove."""
        return np.ones(len(self.y))

    # The value, the gradient and the Hessian

    def evaluate(self, point: Evaluation, lanes: Mask) -> None:
        """Fill in the value, the gradient and the Hessian at `point.f`."""
        raise NotImplementedError

    def at(self, f: Floats) -> Evaluation:
        """Evaluate into new buffers."""
        point = Evaluation(f, np.zeros(len(f)), np.empty(f.shape), self.new_hessian())
        self.evaluate(point, np.ones(len(f), dtype=bool))
        return point

    def new_hessian(self) -> Hessian:
        """A buffer of the right structure."""
        return Hessian(np.empty(self.y.shape), self.total_weight)

    # Standard errors

    def information(self, point: Evaluation) -> Hessian:
        """Fisher's: the Hessian that the model expects, whatever the targets turn out to be."""
        return point.hessian

    def scores(self, point: Evaluation, vectors: Floats) -> Floats:
        """Each row's share of the derivative along each vector, as (vectors, rows). One lane."""
        products = point.gradient * vectors
        return products.reshape(len(vectors), -1, self.weight.shape[1]).sum(axis=1)

    # The conjugate and its domain

    def conjugate(self, dual: Floats, scale: Floats, point: Evaluation, lanes: Mask) -> Floats:
        """L*(−scale · θ) or an upper bound on it, for a projected θ and a scale from 0 to 1."""
        raise NotImplementedError

    def predict_dual(self, point: Evaluation, hessian: Hessian, change: Floats) -> Floats:
        """A guess at θ: minus the gradient that a quadratic model predicts after a change of f."""
        dual = hessian.times(change)
        dual += point.gradient
        return np.negative(dual, out=dual)

    def project(self, dual: Floats, point: Evaluation) -> None:
        """Move θ into the conjugate's domain, in which minus the gradient at `point` lies."""
        raise NotImplementedError

    def project_to_zero_sum(self, dual: Floats, rounding: Floats, lanes: Mask) -> bool:
        """Project θ and bring its sum within `rounding` · ‖θ‖ of 0, as a free intercept requires;
        or say that there is no quick way."""
        return False

    def feasible_scale(self, dual: Floats) -> Floats:
        """A factor ≤ 1 that brings θ back into the domain, as far as scaling can."""
        return np.ones(len(dual))

    def dual_metric(self, dual: Floats) -> Hessian:
        """How freely each entry of θ may move: little where it is near the domain's boundary."""
        raise NotImplementedError
