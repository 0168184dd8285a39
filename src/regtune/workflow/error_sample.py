"""The held-out rows that a model's prediction intervals are made from."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regtune.common.arrays import Indices
from regtune.tables import TableEncoder
from regtune.tables.intervals import Errors, Predictions
from regtune.tables.values import Values
from regtune.workflow.held_out import HeldOut
from regtune.workflow.plan import Plan
from regtune.workflow.related import clusters_of

#: These settle the coverage to a fifth of a point.
_MOST_ROWS = 20_000


class ErrorSample(NamedTuple):
    predictions: Predictions
    values: Values

    @staticmethod
    def of(
        held: HeldOut | None, plan: Plan, values_at: Callable[[Indices], Values]
    ) -> "ErrorSample | None":
        """`values_at` gives the cells of the plan's rows. None unless it predicts numbers."""
        if held is None or "errors" not in held.names:
            return None
        predicted = held.predicted()
        usable = np.flatnonzero((held.weights > 0) & np.isfinite(predicted))
        if not len(usable):
            return None
        kept = np.sort(np.random.default_rng(0).permutation(usable)[:_MOST_ROWS])
        data = held.data.take(kept)
        # A quantile's errors lean one way by design, which is no drift.
        may_drift = data.times is not None and not plan.recipe.kind.is_robust
        predictions = Predictions(
            y=held.actual[kept],
            predicted=predicted[kept],
            weight=held.weights[kept],
            clusters=clusters_of(data),
            periods=np.asarray(held.folds)[kept] if may_drift else None,
        )
        lines = np.asarray(plan.data.lines)
        order = np.argsort(lines)
        rows = order[np.searchsorted(lines, np.asarray(data.lines), sorter=order)]
        return ErrorSample(predictions, values_at(rows))

    def errors(self, encoder: TableEncoder) -> Errors:
        """The encoder is the final model's, which numbers the features."""
        return Errors.of(self.predictions, encoder._plain_matrix(self.values))
