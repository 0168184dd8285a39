"""Anderson acceleration (Anderson 1965; Bertrand and Massias 2021) of a fixed-point iteration.

Of the latest few iterates it takes the affine combination whose residuals best cancel.
"""

from typing import Any, NamedTuple

import numpy as np

from regtune.common.arrays import Floats
from regtune.kernels.compiler import callee, exact_callee
from regtune.kernels.simd import load, store

#: The iterates that are kept. The current one comes after them.
MEMORY = 8
CURRENT = MEMORY
#: Of the diagonal of the residuals' Gram matrix, which is often nearly singular.
_REGULARIZATION = 1e-10


class History(NamedTuple):
    coefs: Floats
    #: A linear function of each iterate, which is combined with it.
    images: Floats
    residuals: Floats
    gram: Floats
    #: Scratch space for the normal equations.
    system: Floats

    @staticmethod
    def empty(size: int, images: Any) -> "History":
        return History(
            coefs=np.zeros((MEMORY + 1, size)),
            images=images,
            residuals=np.zeros((MEMORY, size)),
            gram=np.zeros((MEMORY, MEMORY)),
            system=np.zeros((MEMORY, MEMORY + 1)),
        )


@callee
def extrapolate(history: History, latest: int, count: int) -> None:
    """Move the current iterate, of which `latest` is a copy, to the combination of `count` kept."""
    coefs, images, residuals, gram, system = history
    for a in range(count):
        product = 0.0
        for j in range(residuals.shape[1]):
            product += residuals[a, j] * residuals[latest, j]
        gram[a, latest] = gram[latest, a] = product
    total = _solve_for_ones(gram, system, count)

    image = images[CURRENT]
    own = images[latest]
    for a in range(count):
        share = system[a, count] / total
        other = images[a]
        for j in range(coefs.shape[1]):
            coefs[CURRENT, j] += share * (coefs[a, j] - coefs[latest, j])
        for i in range(len(image)):
            store(image, i, load(image, i) + share * (load(other, i) - load(own, i)))


@exact_callee
def copy_iterate(coefs: Floats, images: Floats, source: int, target: int) -> None:
    for j in range(coefs.shape[1]):
        coefs[target, j] = coefs[source, j]
    old = images[source]
    new = images[target]
    for i in range(len(new)):
        store(new, i, load(old, i))


@exact_callee
def _solve_for_ones(gram: Floats, system: Floats, count: int) -> float:
    """gram · x = 1 by Gauss and Jordan's method, into column `count`. Returns Σ x."""
    for a in range(count):
        for b in range(count):
            system[a, b] = gram[a, b] * (1.0 + _REGULARIZATION * (a == b))
        system[a, count] = 1.0
    for a in range(count):
        for b in range(count):
            factor = system[b, a] / system[a, a] if a != b else 0.0
            for c in range(a, count + 1):
                system[b, c] -= factor * system[a, c]
    total = 0.0
    for a in range(count):
        system[a, count] /= system[a, a]
        total += system[a, count]
    return total
