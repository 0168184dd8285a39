"""A decomposition that solves ridge regression at every strength.

XᵀX or XXᵀ is the quickest to decompose, but squares the condition number. Where the weakest
penalty does not make up for that, a triangular factor of X itself takes its place.
"""

from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Floats
from regtune.data.rows import Rows
from regtune.model import Model
from regtune.solvers.direct.spectral import Spectrum, is_well_conditioned
from regtune.solvers.direct.triangular import triangularize
from regtune.solvers.direct.wide import WideSpectrum


class OutOfReach(ValueError):
    """Leave-one-out would need a matrix that cannot be factored. Folds can take its place."""


class Factorizations(NamedTuple):
    """Those that are in proportion to the data."""

    of_gram: bool
    of_rows: bool
    #: By what factor a Gram matrix may be worse conditioned than is usually allowed.
    leeway: float


def decompose(
    model: Model, sample: Rows, l2: Floats, weakest: float, allowed: Factorizations
) -> Spectrum | WideSpectrum | None:
    """One that is accurate down to the strength `weakest`, or None if none such is allowed."""
    n_rows = len(sample.rows)
    if allowed.of_gram and sample.data.n_features <= n_rows:
        moments = sample.model_moments(model)
        spectrum = Spectrum.from_moments(moments, l2, weakest, model.fit_intercept, allowed.leeway)
        if spectrum:
            return spectrum
    elif allowed.of_gram and np.count_nonzero(l2 == 0) < n_rows:
        wide = WideSpectrum(sample, l2, weakest, model.fit_intercept)
        if is_well_conditioned(wide.eigenvalues, allowed.leeway * weakest):
            return wide
    if allowed.of_rows:
        triangle = triangularize(sample.blocks(dense=True), model.fit_intercept)
        return Spectrum.from_triangle(triangle, l2, model.fit_intercept)
    return None
