"""From a typed frame to a prediction, by one way::

    frame ─ Schema ─▶ Values ─ TableEncoder ─▶ X, offset, strata ─▶ estimator

The `schema` is learned once: `kinds` and `amounts` tell what each column holds, `features` which
columns are worth fitting, and `learning` their levels and ranges. From then on `reading` is the
only way from cells to `values`, with `numbers` and `dates`. `dataset` puts that together for
training, `model` for rows in memory, and `newdata` for a file. Whatever must be learned inside a
training fold is in `encoder`, and `matrix` lays that out. Curves and pairs are `terms`, which a
`search` learns from the target, and `lookup` turns a fitted model into a table for each.
"""

from regtune.files.table import ReadOptions
from regtune.tables.columns import Column
from regtune.tables.dataset import Dataset, load_dataset
from regtune.tables.encoder import TableEncoder
from regtune.tables.logtarget import LogTarget
from regtune.tables.model import TableModel
from regtune.tables.origin import Origin
from regtune.tables.roles import Roles
from regtune.tables.schema import Schema

__all__ = [
    "Column",
    "Dataset",
    "LogTarget",
    "Origin",
    "ReadOptions",
    "Roles",
    "Schema",
    "TableEncoder",
    "TableModel",
    "load_dataset",
]
