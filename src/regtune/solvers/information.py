"""The covariance of the coefficients of a fit without a penalty.

With the information H = Xᵀ E[∇²L] X and each row's score sᵢ, its share of the gradient, that is

    H⁻¹ · dispersion    if the model's variance is right, and
    H⁻¹ (Σ s sᵀ) H⁻¹    whatever the variance: the sandwich of Huber and White.

In the sum, the scores of a cluster are added up first.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from regtune.common.arrays import Floats, Indices, Mask, quotient
from regtune.data.design import Design
from regtune.data.rows import Data, Rows
from regtune.families.family import Evaluation, Loss
from regtune.families.hessian import Hessian
from regtune.model import Model
from regtune.solvers.inner.hessians import build_square, build_whole
from regtune.solvers.solution import Solution

#: An eigenvalue of H, with its diagonal scaled to 1, below which columns count as dependent.
_DEPENDENT = 1e-11
#: The share of a term that may lie along such a direction, as rounding.
_ESTIMABLE = 1e-5
#: Where columns separate some outcomes, Newton's step moves those rows' f by 1 or more, however far
#: the fit has gone. Elsewhere it moves nothing.
_RUNAWAY_STEP = 0.5
#: A row that has a term to itself has a leverage of 1, and a score that is only rounding.
_MOST_LEVERAGE = 0.99
_BLOCK_ENTRIES = 2**22
_FEWEST_IN_BLOCK = 8


def fitted_outcomes(model: Model, rows: Rows, fit: Solution) -> list[tuple[Rows, Floats]]:
    """Each outcome's rows, and its f as (rows, outputs), at a solution of one point."""
    f = fit.decide(rows.data.X)[:, 0]
    if rows.data.offset is not None:
        f = f + rows.data.offset
    outcomes = _outcomes_of(model, rows.with_class_weights(model))
    return list(zip(outcomes, np.split(f, len(outcomes), axis=1), strict=True))


def _outcomes_of(model: Model, rows: Rows) -> list[Rows]:
    """The same rows for each target, or each class against the rest, that is a problem alone."""
    data = rows.data
    if data.n_outputs == 1 or model.family.couples_outputs:
        return [rows]
    targets = data.targets(np.arange(len(data.weight)))
    outcomes = []
    for k in range(data.n_outputs):
        offset = None if data.offset is None else data.offset[:, [k]]
        own = Data(data.X, targets[:, [k]], data.weight, offset=offset)
        outcomes.append(Rows(own, rows.rows, rows.weight))
    return outcomes


def evaluate(model: Model, rows: Rows, f: Floats) -> tuple[Loss, Evaluation]:
    """One outcome's loss at a (rows, outputs) f, over all of the data. Other rows weigh 0."""
    data = rows.data
    weight = np.zeros((1, len(f)))
    weight[0, rows.rows] = rows.weight
    loss = model.family.loss(data.targets(np.arange(len(f))).T.reshape(1, -1), weight)
    return loss, loss.at(np.ascontiguousarray(f.T).reshape(1, -1))


def membership(clusters: Indices) -> sparse.csr_array:
    """The (rows, clusters) indicators, whose product with scores sums them by cluster."""
    rows = np.arange(len(clusters))
    return sparse.csr_array((np.ones(len(rows)), (rows, clusters)))


@dataclass(frozen=True, eq=False)
class Information:
    """Of one outcome. Its *terms* are each output's columns and then its intercept, flattened.

    Several classes are measured against the first, which has no terms.
    """

    design: Design
    loss: Loss
    point: Evaluation
    #: Rows whose outcomes the columns predict without error. They say nothing of finite terms.
    n_separated: int = 0

    @staticmethod
    def at(model: Model, rows: Rows, f: Floats) -> "Information":
        found = Information(rows.data.design(model), *evaluate(model, rows, f))
        if not model.family.has_asymptote:
            return found
        is_kept = ~found._runs_away()[rows.rows]
        if is_kept.all():
            return found
        rest = Rows(rows.data, rows.rows[is_kept], rows.weight[is_kept])
        return Information(found.design, *evaluate(model, rest, f), int(np.sum(~is_kept)))

    @property
    def rank(self) -> int:
        return self._spectrum.root.shape[1]

    @property
    def weight(self) -> Floats:
        return self.loss.weight[0]

    def distance_from_optimum(self) -> float:
        """Newton's decrement, which is in standard errors if the dispersion is 1."""
        return float(np.linalg.norm(self._gradient() @ self._spectrum.root))

    def pearson(self) -> float:
        """The sum of the squared residuals, each over the variance that its row's mean implies."""
        variance = self._hessian.diagonal()
        squares = np.square(self.point.gradient)
        return float(quotient(squares, variance).sum())

    def variances(self) -> Floats:
        """The diagonal of H⁻¹; NaN for a term that the rows do not determine."""
        return np.where(self._is_estimable, np.square(self._root_of_terms).sum(axis=1), np.nan)

    def robust_variances(
        self, terms: Indices, clusters: Indices | None = None, counts: Floats | None = None
    ) -> Floats:
        """Of some terms. `counts` says how many independent observations each row stands for."""
        counts = (self.weight > 0) * 1.0 if counts is None else counts * (self.weight > 0)
        pooling = self._by_row(counts) if clusters is None else self._by_cluster(clusters, counts)
        directions = self._root_of_terms[terms] @ self._spectrum.root.T
        influences = (self.loss.scores(self.point, each) for each in self._changes(directions))
        variances = np.concatenate([np.square(each @ pooling).sum(axis=1) for each in influences])
        return np.where(self._is_estimable[terms], variances, np.nan)

    def _by_row(self, counts: Floats) -> sparse.sparray:
        """HC3: the fit has absorbed a share of each residual, its leverage."""
        copies = np.where(counts > 0, counts, 1.0)
        leverage = np.minimum(self._leverages() / copies, _MOST_LEVERAGE)
        return sparse.diags_array(1 / (1 - leverage) / np.sqrt(copies))

    def _by_cluster(self, clusters: Indices, counts: Floats) -> sparse.sparray:
        """CR1, the correction of Liang and Zeger's estimate that Stata has made usual."""
        n_clusters = len(np.unique(clusters[counts > 0]))
        n_rows = counts.sum()
        correction = n_clusters / max(n_clusters - 1, 1) * (n_rows - 1) / max(n_rows - self.rank, 1)
        return membership(clusters) * np.sqrt(correction)

    def _leverages(self) -> Floats:
        """The diagonal of the hat matrix; with several classes, the mean over their logits."""
        n_rows = len(self.weight)
        leverages = np.zeros(n_rows)
        for changes in self._changes(self._spectrum.root.T):
            if self._hessian.is_by_row:
                squares = changes * self._hessian.times(changes)
            else:  # Of the products, the part that a row's distance from its risk sets makes.
                diagonal = self._hessian.diagonal()
                squares = np.square(self._hessian.times(changes)) / np.maximum(diagonal, 1e-300)
            leverages += squares.reshape(-1, n_rows).sum(axis=0)
        return leverages / max(self._n_outputs - 1, 1)

    def _runs_away(self) -> Mask:
        root = self._spectrum.root
        (step,) = self._changes((self._gradient() @ root @ root.T)[None])
        step = step.reshape(self._n_outputs, -1)
        if not self._hessian.is_by_row:  # Only differences between the rows count.
            step = step - np.median(step[:, self.weight > 0])
        return np.abs(step).max(axis=0) > _RUNAWAY_STEP

    def _gradient(self) -> Floats:
        return self.design.matrix.correlate(self.point.gradient)[0, self._n_fixed :]

    def _changes(self, directions: Floats) -> Iterator[Floats]:
        """What each direction of the coefficients adds to f, by a few at a time."""
        count = max(_BLOCK_ENTRIES // self._hessian.size, _FEWEST_IN_BLOCK)
        padded = np.pad(directions, ((0, 0), (self._n_fixed, 0)))
        for start in range(0, len(padded), count):
            yield self.design.matrix.multiply(padded[start : start + count])

    @property
    def _n_outputs(self) -> int:
        return self.point.f.shape[1] // len(self.weight)

    @property
    def _n_fixed(self) -> int:
        """The coefficients of the first class."""
        return self.design.matrix.shape[1] if self._n_outputs > 1 else 0

    @cached_property
    def _hessian(self) -> Hessian:
        return self.loss.information(self.point)

    @cached_property
    def _spectrum(self) -> "_Spectrum":
        X = self.design.matrix
        size = self._n_outputs * X.shape[1]
        matrix = np.empty((size, size))
        if self._hessian.is_by_row:
            build_whole(X, self._hessian, matrix)
        else:
            build_square(X, self._hessian, np.arange(size), matrix)
        # Not H's own diagonal, which for a column that is constant within strata is rounding.
        squares = X.correlate(self._hessian.diagonal(), squared=True)[0]
        free = slice(self._n_fixed, None)
        return _Spectrum.of(matrix[free, free], squares[free])

    @cached_property
    def _root_of_terms(self) -> Floats:
        """With the intercept of the user's columns, and not of the design's shifted ones."""
        root = self._spectrum.root
        width = self.design.matrix.shape[1]
        terms = root.reshape(len(root) // width, width, self.rank).copy()
        terms[:, -1] -= self.design.shift @ terms[:, :-1]
        return terms.reshape(root.shape)

    @cached_property
    def _is_estimable(self) -> Mask:
        """An intercept is not, if it takes in the shift of a column that is not."""
        width = self.design.matrix.shape[1]
        is_known = (np.linalg.norm(self._spectrum.null, axis=1) <= _ESTIMABLE).reshape(-1, width)
        is_known[:, -1] &= (is_known[:, :-1] | (self.design.shift == 0)).all(axis=1)
        return is_known.ravel()


@dataclass(frozen=True)
class _Spectrum:
    #: R, such that R Rᵀ is a generalized inverse of H.
    root: Floats
    #: An orthonormal basis of the scaled H's null space.
    null: Floats

    @staticmethod
    def of(matrix: Floats, squares: Floats) -> "_Spectrum":
        scale = np.sqrt(np.where(squares > 0, squares, 1.0))[:, None]
        # What has overflowed determines nothing.
        values, vectors = linalg.eigh(np.nan_to_num(matrix / scale / scale.T, posinf=0, neginf=0))
        is_kept = values > _DEPENDENT
        return _Spectrum(
            vectors[:, is_kept] / np.sqrt(values[is_kept]) / scale, vectors[:, ~is_kept]
        )
