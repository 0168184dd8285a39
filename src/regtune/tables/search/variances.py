"""The variance of each block of coefficients, by Schall's (1991) iteration on the working model.

With β ~ N(0, τ) in a block and noise of variance φ, the restricted likelihood is greatest where
τ = ‖β‖² / edf, for the block's effective degrees of freedom. That is also MacKay's rule of
automatic relevance determination: the τ of a useless block falls to 0.
"""

from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from regtune.common.arrays import Floats, Indices, Mask
from regtune.tables.search.working import WorkingModel, count_free

#: Degrees of freedom. With fewer, a block leaves, and so does one feature of a term.
LEAST_EDF = 0.1
_LEAST_OF_A_FEATURE = 0.05
#: Of a feature's signal to its noise. More would hardly change a fit, and spoil its conditioning.
_MOST_SIGNAL = 3e4
#: The share by which the diagonal of XᵀWX is raised, to stay above single precision's rounding.
_JITTER = 1e-6
#: Of the first dispersion. It keeps a target without noise from dividing by 0.
_LEAST_DISPERSION = 1e-10
#: The first guess at a block's variance, as a share of the noise's.
_FIRST_SHARE = 0.1
_STEPS_A_HESSIAN = 3
_MOST_HALVINGS = 6
#: The most by which one step lowers a variance, so that none reaches 0.
_STEEPEST_FALL = 1e-3


class Block(NamedTuple):
    """Features with one variance."""

    key: Hashable
    #: As (features, rows).
    features: Floats
    #: A first guess at τ / φ.
    ratio: float
    #: Whether it may lose some of its features.
    can_narrow: bool = False
    #: It leaves with fewer degrees of freedom, and so never for 0.
    least_edf: float = LEAST_EDF


class Estimate(NamedTuple):
    """Of a block: which of its features are left, and √(τ / φ), by which to multiply each."""

    features: Indices
    sizes: Floats
    #: Of the features as they were given, as (features, outputs).
    coef: Floats

    @property
    def common_size(self) -> float:
        return float(self.sizes.min())


class Criterion(NamedTuple):
    loss: float
    edf: float
    dispersion: float
    n_rows: int

    @property
    def deviance(self) -> float:
        """Scaled. Most of a partial likelihood is beyond any model, so a row counts at most 1."""
        return min(2 * self.loss / self.dispersion, self.n_rows)

    def gain_on(self, simpler: "Criterion") -> float:
        """By Akaike's criterion, at this model's dispersion."""
        return 2 * (simpler.loss - self.loss) / self.dispersion - 2 * (self.edf - simpler.edf)


class MixedModel:
    """Blocks come by `add`, and go once useless. Arrays go by feature unless they say otherwise."""

    def __init__(self, working_model: WorkingModel, learns_variances: bool = True) -> None:
        self._working_model = working_model
        self._learns_variances = learns_variances
        self._f = working_model.start.copy()
        self.working = working_model.at(self._f)
        #: A guess at τ / φ, for features with a variance of about 1.
        self.first_ratio = float(_FIRST_SHARE / self.working.weights.mean())
        self._least_dispersion = _LEAST_DISPERSION * (self.working.dispersion or 1.0)
        self._edf = 0.0
        self._blocks: list[Block] = []
        #: For each block.
        self._ratios: Floats = np.empty(0)
        self._features = np.empty((0, self._f.shape[1]), np.float32)
        self._owners = np.empty(0, np.intp)
        self._positions = np.empty(0, np.intp)
        self._coef = np.empty((0, len(self._f)))
        self._gram: Floats = np.empty((0, 0))

    @property
    def dispersion(self) -> float:
        dispersion = self.working.dispersion
        if self._working_model.has_free_dispersion:
            n_rows = self._f.shape[1]
            dispersion *= n_rows / max(n_rows - 1 - self._edf, 1)
        return max(dispersion, self._least_dispersion)

    @property
    def n_outputs(self) -> int:
        return len(self._f)

    @property
    def n_coefficients(self) -> int:
        return self._coef.size

    def criterion(self) -> Criterion:
        return Criterion(self.working.loss, self._edf, self.dispersion, self._f.shape[1])

    def estimates(self) -> dict[object, Estimate]:
        sizes = self._sizes()
        masks = {self._blocks[k].key: self._owners == k for k in np.unique(self._owners)}
        return {
            key: Estimate(self._positions[own], sizes[own], self._coef[own])
            for key, own in masks.items()
        }

    def _sizes(self) -> Floats:
        ratios = self._ratios[self._owners]
        return np.sqrt(ratios / (1 + ratios * self._gram.diagonal() / _MOST_SIGNAL))

    def add(self, blocks: Sequence[Block]) -> None:
        widths = [len(block.features) for block in blocks]
        numbers = len(self._blocks) + np.arange(len(blocks))
        self._features = np.concatenate(
            [self._features, *(b.features for b in blocks)], dtype=np.float32
        )
        self._owners = np.append(self._owners, np.repeat(numbers, widths))
        self._positions = np.concatenate([self._positions, *map(np.arange, widths)])
        self._coef = np.vstack([self._coef, np.zeros((sum(widths), len(self._f)))])
        self._ratios = np.append(self._ratios, [block.ratio for block in blocks])
        self._blocks += [block._replace(features=np.empty(0)) for block in blocks]
        self.fit()

    def remove(self, keys: Collection[Hashable]) -> None:
        self._keep(np.array([block.key not in keys for block in self._blocks])[self._owners])

    def fit(self) -> None:
        """Take some steps with one Hessian, and drop what they leave without a part in the fit."""
        if not len(self._owners):
            return
        weights = self.working.weights
        means = _product(weights / weights.sum(), self._features.T)
        gram = self._renewed_gram(weights) - weights.sum() * np.outer(means, means)
        gram[np.diag_indices_from(gram)] += _JITTER * self._gram.diagonal()
        for _ in range(_STEPS_A_HESSIAN):
            sizes = self._sizes()
            root = _inverse_root(sizes[:, None] * gram * sizes)
            self._step(sizes, root, means, weights.sum())
            edf = (1 - np.einsum("ij,ij->j", root, root)).clip(0)
            self._edf = float(edf.sum())
            if self._learns_variances:
                self._ratios = self._updated_ratios(edf)
        self._prune(edf)

    def _renewed_gram(self, weights: Floats) -> Floats:
        """XᵀWX. While W is the same, only the rows of new features need computing."""
        n_known = len(self._gram) if self._working_model.has_fixed_weights else 0
        unit = weights.mean()
        root = np.sqrt(weights / unit).astype(np.float32)
        new = self._features[n_known:] * root
        among_new = unit * (new @ new.T).astype(float)
        new *= root
        across = unit * (new @ self._features[:n_known].T).astype(float)
        known = self._gram[:n_known, :n_known]
        self._gram = np.block([[known, across.T], [across, among_new]])
        return self._gram

    def _step(self, sizes: Floats, root: Floats, means: Floats, total_weight: float) -> None:
        """Newton's, in the coordinates β / size where the prior is a unit ridge."""
        residuals = self.working.residuals
        totals = residuals.sum(axis=1)
        sizes = sizes[:, None]
        scores = _product(residuals, self._features.T).T - np.outer(means, totals)
        step = sizes * (root.T @ (root @ (sizes * scores - self._coef / sizes)))
        change = _product(step.T, self._features) + (totals / total_weight - means @ step)[:, None]
        objective = self.working.loss + np.square(self._coef / sizes).sum() / 2
        for length in 0.5 ** np.arange(_MOST_HALVINGS):
            coef = self._coef + length * step
            f = self._f + length * change
            working = self._working_model.at(f)
            if working.loss + np.square(coef / sizes).sum() / 2 <= objective:
                self._coef = coef
                self._f = f
                self.working = working
                return

    def _updated_ratios(self, edf: Floats) -> Floats:
        n_blocks = len(self._blocks)
        n_free = count_free(self.n_outputs)
        squares = np.bincount(self._owners, np.square(self._coef).sum(axis=1), n_blocks) / n_free
        ratios = squares / np.bincount(self._owners, edf, n_blocks).clip(1e-12) / self.dispersion
        return np.maximum(ratios, _STEEPEST_FALL * self._ratios)

    def _prune(self, edf: Floats) -> None:
        can_narrow = np.array([block.can_narrow for block in self._blocks])
        least = np.array([block.least_edf for block in self._blocks])
        stays = np.bincount(self._owners, edf, len(self._blocks)) >= least
        is_negligible = can_narrow[self._owners] & (edf < _LEAST_OF_A_FEATURE)
        self._keep(stays[self._owners] & ~is_negligible)

    def _keep(self, is_kept: Mask) -> None:
        if is_kept.all():
            return
        self._f -= _product(self._coef[~is_kept].T, self._features[~is_kept])
        self.working = self._working_model.at(self._f)
        self._features = self._features[is_kept]
        self._owners = self._owners[is_kept]
        self._positions = self._positions[is_kept]
        self._coef = self._coef[is_kept]
        self._gram = self._gram[np.ix_(is_kept, is_kept)]


def _product(left: Floats, features: Floats) -> Floats:
    """The features are in single precision, whose range the target's units may exceed."""
    unit = np.abs(left).max() or 1.0
    return unit * ((left / unit).astype(np.float32) @ features).astype(float)


def _inverse_root(gram: Floats) -> Floats:
    """R, such that RᵀR is the inverse of `gram` + I."""
    gram[np.diag_indices_from(gram)] += 1
    lower = linalg.cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
    return linalg.lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
