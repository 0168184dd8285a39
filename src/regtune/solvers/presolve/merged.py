"""A smaller problem, in which one column stands for several."""

from dataclasses import dataclass, replace

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.solvers.problem import Problem
from regtune.solvers.trace import Trace


@dataclass(frozen=True)
class Merged:
    problem: Problem
    #: For each original coefficient: the merged one it belongs to, and its multiple of that one.
    place: Indices
    multiple: Floats
    #: For each original column: its multiple of the merged column.
    share: Floats

    def compress(self, coef: Floats) -> Floats:
        vectors = coef.reshape(-1, len(self.place))
        width = self.problem.X.shape[1]
        merged = [np.bincount(self.place, self.share * vector, width) for vector in vectors]
        return np.reshape(merged, (len(coef), -1))

    def expand(self, features: Indices, trace: Trace) -> tuple[Indices, Trace]:
        position = np.full(self.problem.X.shape[1], -1)
        position[features] = np.arange(len(features))
        position[-1] = len(features)
        position = position[self.place]
        original = np.flatnonzero((position >= 0) & (self.multiple != 0))
        coefs = trace.coefs.reshape(-1, len(features) + 1).take(position[original], axis=1)
        coefs *= self.multiple[original]
        return original[:-1], replace(trace, coefs=coefs.reshape(*trace.gaps.shape, -1))
