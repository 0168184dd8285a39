"""Newton steps under L1 or bounds, for coupled rows and too many active columns to factor.

Coordinate descent knows only each row's own curvature, which overstates that of the loss, so its
step falls short. It does find which coefficients are free to move. Conjugate gradients then go on
among those, with the true curvature.
"""

import numpy as np

from regtune.common.arrays import Floats
from regtune.solvers.coordinate_steps import CoordinateSteps
from regtune.solvers.matrix_free import conjugate_gradients
from regtune.solvers.newton import Iterate

#: By how much a step cuts the squared residual.
_REDUCTION = 1e-2
_DAMPING = 1e-8
_MAX_HALVINGS = 10


class CoupledSteps(CoordinateSteps):
    def propose(self, point: Iterate, correlation: Floats) -> Floats:
        step = super().propose(point, correlation)
        X, loss, penalty = self.problem.X, self.problem.loss, self.problem.penalty
        coef, correlation = point.coef + step, correlation - self._times(step)
        ridge, bound = (point.strength[:, None] * part for part in (penalty.l2, penalty.l1))
        is_free, shift = penalty.is_between_kinks(coef), ridge + _DAMPING * self.problem.norms
        inverse = is_free / (shift + X.correlate(loss.diagonal(self.curvature), squared=True))
        onward = conjugate_gradients(
            lambda vectors: self._times(vectors) + shift * vectors,
            inverse.__mul__,
            correlation - ridge * coef - bound * np.sign(coef),
            point.busy,
            _REDUCTION,
            self.problem.control,
        )
        searching = point.busy.copy()
        for halvings in range(_MAX_HALVINGS):  # Stopping at the kinks can undo the gain.
            penalty.stop_at_kinks(coef, trial := onward / 2**halvings)
            _, slope, bend = point.strength * penalty.along(coef, trial)
            change = np.vecdot(self._times(trial) / 2 - correlation, trial) + slope + bend / 2
            is_better = (searching & (change <= 0))[:, None]
            np.copyto(step, np.where(coef + trial == 0, -point.coef, step + trial), where=is_better)
            searching &= ~is_better[:, 0]
            if not searching.any():
                break
        return step

    def _times(self, vectors: Floats) -> Floats:
        self.passes += 2
        X = self.problem.X
        return X.correlate(self.problem.loss.curve(self.curvature, X.multiply(vectors)))
