"""The few rows that get no say in the terms, though the model is fitted to them.

One gross outlier at a rare level, or at the end of a number's range, would raise that term's
variance until the term absorbed it, and so free all its other levels or knots too.
"""

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.tables.search.plain import PlainFeatures
from regtune.tables.search.variances import MixedModel
from regtune.tables.search.working import WorkingModel
from regtune.tables.values import Values

#: Standard deviations of a Pearson residual.
_GROSS = 4.0
#: Of the rows. More are no accidents, but something that a term should explain.
_MOST_SHARE = 0.003


def find_outliers(values: Values, weights: Floats | None, working: WorkingModel) -> Indices:
    """By straight lines that are shrunk too much to absorb any one row."""
    if not working.has_free_dispersion:
        return np.empty(0, np.intp)
    model = MixedModel(working, learns_variances=False)
    plain = PlainFeatures(values, weights, model.working.residuals, named=())
    model.add(list(plain.blocks(model.first_ratio, staying=())))
    squares = np.square(model.working.residuals[0])
    variances = model.dispersion * model.working.weights
    gross = np.flatnonzero(squares > _GROSS**2 * variances)
    worst_first = gross[np.argsort(variances[gross] / squares[gross], kind="stable")]
    return worst_first[: int(np.ceil(_MOST_SHARE * len(values)))]
