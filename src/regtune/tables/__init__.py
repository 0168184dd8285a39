"""Data files as people save them, turned into what an estimator can fit.

`sources` opens a file by its content, and one reader a format yields its cells. `columns`,
`numbers` and `dates` interpret the cells. `dataset` puts that together for training, and `newdata`
for prediction. Whatever must be learned inside a training fold is in `encoder`.
"""

from regtune.tables.columns import Column
from regtune.tables.dataset import Dataset, load_dataset
from regtune.tables.encoder import TableEncoder
from regtune.tables.logtarget import LogTarget
from regtune.tables.origin import Origin
from regtune.tables.roles import Roles
from regtune.tables.table import ReadOptions

__all__ = [
    "Column",
    "Dataset",
    "LogTarget",
    "Origin",
    "ReadOptions",
    "Roles",
    "TableEncoder",
    "load_dataset",
]
