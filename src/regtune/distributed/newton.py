"""Proximal Newton's method along a path, for one convex problem whose rows are elsewhere.

A `Descent` is a coroutine: it yields a probe, and is sent the reading. That lets the descents of
all folds and classes share each pass. One reading both certifies a step and gives the next, also
across strengths. Where the grid is so close that one step is more than enough, a single pass
certifies the steps to several strengths.
"""

from collections.abc import Generator
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from regtune.common.arrays import EPSILON, Floats, Indices, Mask
from regtune.distributed.probes import SCALES, Probe, Reading
from regtune.distributed.sums import SummedRows
from regtune.model import Model
from regtune.penalties.separable import Penalty
from regtune.solvers.certificate import NULL_SHARE, relative_gap
from regtune.solvers.control import Control
from regtune.solvers.group_steps import quadratics
from regtune.solvers.newton import runaway_length
from regtune.solvers.quadratics import DAMPING

#: Changes in the objective below this share of it are the rounding of its long sum.
_ROUNDING = 1e-13
#: A step must gain this share of what its first slope promises.
_SUFFICIENT = 1e-4
#: Steps without progress after which the gap is as small as arithmetic allows.
_PATIENCE = 4
_MAX_SHORTENINGS = 30
#: The most strengths that one pass tries to certify.
_MAX_STRIDE = 12


class Point(NamedTuple):
    coef: Floats
    gap: float  # Without a penalty, the relative decrease that the last step foresaw.
    n_iter: int


class Descent:
    """`sample` carries the class weights. Coefficients act on the columns less `shift`.

    The intercepts start at `baseline`.
    """

    def __init__(
        self,
        model: Model,
        sample: SummedRows,
        penalty: Penalty,
        outputs: Indices,
        shift: Floats,
        baseline: Floats,
        control: Control,
    ) -> None:
        self.model, self.sample, self.outputs, self.control = model, sample, outputs, control
        count = len(outputs)
        self.penalty = penalty.for_outputs(count)
        mean, variance = sample.mean_and_variance()
        squares = np.append(variance + (mean - shift) ** 2, model.fit_intercept)
        self.norms = np.tile(sample.total_weight * squares, count)
        #: Coefficients that stay 0. A free intercept does all that a constant column could.
        self.held: Mask = np.tile(np.append(model.free_intercept & (variance == 0), False), count)

        self.coef = np.column_stack([np.zeros((count, len(shift))), baseline]).ravel()
        self.reading: Reading
        self.points: list[Point] = []

    def follow(self, strengths: Floats) -> Generator[Probe, Reading, None]:
        """Append a point for each strength, starting from `coef`."""
        self.coef[self.held] = 0.0
        self.reading = yield self._probe(np.zeros_like(self.coef))
        self.floor, stride = NULL_SHARE * self.reading.values[0], 1
        while ahead := strengths[len(self.points) :][:stride].tolist():
            if len(ahead) > 1 and ahead[-1] > 0:
                gap = yield from self._leap(ahead)
            else:
                gap, n_iter = yield from self._descend(ahead[0])
                self.points.append(Point(self.coef, gap, n_iter))
                gap = gap if n_iter == 1 else np.inf
            # The gap after one step grows with the fourth power of its length.
            room = (0.5 * self.control.tol / gap) ** 0.25 if gap > 0 else np.inf
            stride = int(np.clip(len(ahead) * room, 1, min(2 * len(ahead), _MAX_STRIDE)))

    def _leap(self, strengths: list[float]) -> Generator[Probe, Reading, float]:
        """Step to each strength from here, and keep what is certified; return the worst gap."""
        steps = np.array([self._propose(strength) for strength in strengths])
        reading, coefs = (yield self._probe(steps)), self.coef + steps
        primals, gaps = [], []
        for k, strength in enumerate(strengths):
            primals.append(self._primal(coefs[k], reading, strength, k))
            gaps.append(self._gap(primals[k], self._lower_bound(coefs[k], reading, strength, k)))
        certified = list(takewhile(lambda gap: gap <= self.control.tol, gaps))
        self.points += [Point(coef, gap, 1) for coef, gap in zip(coefs, certified, strict=False)]
        if primals[-1] <= self._primal(self.coef, self.reading, strengths[-1]):
            self.coef, self.reading = coefs[-1], reading
        return max(gaps) if len(certified) == len(gaps) else np.inf

    def _descend(self, strength: float) -> Generator[Probe, Reading, tuple[float, int]]:
        tol = self.control.tol if strength > 0 else 1e-3 * self.control.tol
        gap, bound, idle, n_iter = np.inf, 0.0, 0, 0
        while gap > tol and n_iter < self.control.max_iter and idle < _PATIENCE:
            n_iter += 1
            before, last_gap = self._primal(self.coef, self.reading, strength), gap
            foreseen = yield from self._search_line(self._propose(strength), strength)
            primal, size = self._primal(self.coef, self.reading, strength), max(before, self.floor)
            if strength > 0:
                bound = max(bound, self._lower_bound(self.coef, self.reading, strength))
                gap = self._gap(primal, bound)
            else:
                gap = abs(foreseen) / size
            idle = 0 if before - primal > _ROUNDING * size or gap < 0.9 * last_gap else idle + 1
        may_run_off = strength == 0 and self.model.family.has_asymptote
        if may_run_off and self.reading.reach > runaway_length(n_iter):
            return np.inf, n_iter
        return gap, n_iter

    def _propose(self, strength: float) -> Floats:
        """The step that minimizes the quadratic model plus the penalty."""
        moving = ~self.held
        hessian = self.reading.hessian * np.outer(moving, moving)
        model, one = quadratics(hessian[None], self.penalty), np.ones(1)
        # The second term remains where no row has any curvature, as beyond every margin.
        model.damping[:] = DAMPING * (np.diag(hessian) + 1e-6 * self.norms)
        point = self.coef[None].copy(), (self.reading.correlation * moving)[None]
        step = model.minimize(
            strength * one[None], *point, 0 * one, np.arange(1), self.control.halt
        )
        return np.clip(self.coef + step[0, 0], self.penalty.lower, self.penalty.upper) - self.coef

    def _search_line(self, step: Floats, strength: float) -> Generator[Probe, Reading, float]:
        """Move along the step, all the way if that gains enough; return minus the first slope."""
        start, length = self._primal(self.coef, self.reading, strength), 1.0
        noise = _ROUNDING * max(start, self.floor)
        penalty_slope, penalty_bend = self.penalty.along(self.coef[None], step[None])[1:, 0]
        first = strength * penalty_slope - self.reading.correlation @ step
        for attempt in range(1, _MAX_SHORTENINGS + 1):
            reading, coef = (yield self._probe(length * step)), self.coef + length * step
            gain = start - self._primal(coef, reading, strength)
            if gain + noise >= -_SUFFICIENT * length * first:
                self.coef, self.reading = coef, reading
                break
            # Newton's method on the slope stops just past the rows that spoiled the step, so that
            # the next Hessian has them. It fails where the loss has gone straight, and crawls down
            # an exponential.
            slope = strength * (penalty_slope + length * penalty_bend)
            slope -= float(reading.correlation @ step)
            bend = strength * penalty_bend + float(step @ reading.hessian @ step)
            share = 1 - slope / (length * bend) if 0 < slope < length * bend else 1 / 8
            length *= min(share, 0.9**attempt)
        return float(-first)

    def _lower_bound(self, coef: Floats, reading: Reading, strength: float, k: int = -1) -> float:
        """D at step k's dual point, scaled down until it is feasible; 0 if that is not enough.

        Scaling needs no further pass, because −L*(−sθ) is concave in s, and so lies above the
        chords between the values that were summed.
        """
        correlations = reading.dual_correlations[k]
        shares = np.ones(len(correlations))
        if self.model.free_intercept and len(shares) == 2:  # Make the two sides cancel.
            sizes = np.abs(correlations[:, -1])
            shares = np.divide(sizes.min(), sizes, out=shares, where=sizes > 0)
        correlation = shares @ correlations * ~self.held
        is_free = self.penalty.unpenalized & ~self.penalty.is_held(correlation, coef)
        rounding = EPSILON * max(self.sample.data.n_rows, 50)
        negligible = rounding * np.sqrt(self.norms * reading.dual_squares[k])
        if (np.abs(correlation) > negligible)[is_free].any():
            return 0.0
        scale = np.ones(1)
        charge = self.penalty.conjugate(correlation[None], coef[None], strength * scale, scale)[0]
        charge += np.abs(correlation * coef) @ is_free
        values = reading.dual_values[k]  # Each side's includes the other's rows, at θ = 0.
        gains = (
            np.interp(s, SCALES, v) - v[0] for s, v in zip(scale * shares, values, strict=True)
        )
        return float(values[0, 0] + sum(gains) - charge)

    def _gap(self, primal: Any, bound: Any) -> float:
        return float(relative_gap(primal, bound, self.floor))

    def _primal(self, coef: Floats, reading: Reading, strength: float, k: int = -1) -> float:
        return float(reading.values[k]) + strength * float(self.penalty.value(coef[None])[0])

    def _probe(self, steps: Floats) -> Probe:
        sample = self.sample
        return Probe(sample.held_out, sample.factors, self.outputs, self.coef, np.atleast_2d(steps))
