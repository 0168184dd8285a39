"""Leave-one-out predictions without refitting.

Taking a row out moves its own prediction by one Newton step from the full fit:
f₋ᵢ = fᵢ − rᵢ qᵢ / (1 − hᵢ qᵢ), with residual r, curvature h and qᵢ = xᵢᵀ H⁻¹ xᵢ. For ridge that
is exact. Otherwise it is approximate, and assumes that the active set stays as it is.
"""

from collections.abc import Iterator

import numpy as np

from regtune.arrays import Floats, Indices, Mask
from regtune.solvers.control import interruptibly, stop_if_halted
from regtune.solvers.data import Sample
from regtune.solvers.dispatch import solve_path
from regtune.solvers.leverage import held_out_step
from regtune.solvers.model import Model
from regtune.solvers.solution import Solution
from regtune.solvers.spectral import KernelSpectrum, Spectrum


def ridge_predictions(
    model: Model,
    sample: Sample,
    spectrum: Spectrum | KernelSpectrum,
    strengths: Floats,
    generalized: bool,
    halt: Mask,
) -> Iterator[Floats]:
    """(rows, a few grid values, targets) at a time. GCV gives every row the mean leverage."""
    weighted, targets = sample.with_class_weights(model), sample.data.targets(sample.rows)
    count = max(max(sample.data.X.size // 4, 2**22) // targets.size, 1)
    for start in range(0, len(strengths), count):
        some = strengths[start : start + count]
        residual, slack = interruptibly(lambda some=some: spectrum.residuals(weighted, some))
        if generalized:
            used = spectrum.degrees_of_freedom(some) + model.fit_intercept
            slack[:] = np.where(used < len(slack), 1 - used / len(slack), np.nan)
        residual /= slack[:, :, None]
        f = np.subtract(targets[:, None], residual, out=residual)
        # A row that the model can fit alone has a leverage too near 1 to divide by.
        for i in () if generalized else np.flatnonzero(np.isnan(slack).any(axis=1)):
            f[i] = _refit_without(model, sample, i, some, halt)
        yield f


def _refit_without(model: Model, sample: Sample, i: int, strengths: Floats, halt: Mask) -> Floats:
    rest = Sample(sample.data, np.delete(sample.rows, i), np.delete(sample.weight, i))
    row: Indices = sample.rows[i : i + 1]
    return solve_path(model, rest, strengths, halt).decide(sample.data.X[row])[0]


def approximate_predictions(
    model: Model, sample: Sample, solution: Solution, strengths: Floats, halt: Mask
) -> Iterator[Floats]:
    """(rows, 1, outputs) for each strength."""
    penalty, weighted = model.penalty(sample.scales(model)), sample.with_class_weights(model)
    for k, strength in enumerate(strengths):
        stop_if_halted(halt)
        yield held_out_step(model, weighted, penalty, solution[k : k + 1], strength)[:, None]
