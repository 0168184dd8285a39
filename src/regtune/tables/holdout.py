"""Reading a test file as the training file was read."""

from dataclasses import replace
from typing import Any

import polars as pl
import scipy.sparse as sp

from regtune.tables.dataset import Dataset, read_target, read_weights, rows_with_target
from regtune.tables.loading import typed_cells
from regtune.tables.newdata import open_new_rows
from regtune.tables.sources import Source
from regtune.tables.table import LINE, ReadOptions


def load_holdout(
    source: Source,
    options: ReadOptions,
    model: Any,
    training: Dataset,
    weight: str | None,
    notes: list[str],
) -> Dataset:
    """Return the rows that have a target. They are weighted if the file has the column `weight`."""
    with open_new_rows(source, options, model) as rows:
        target = replace(training.target, name=rows.names.find(training.target.name, "the target"))
        weight = rows.names.get(weight) if weight else None
        wanted = [target.name, LINE, *filter(None, [weight])]
        batches = [(X, cells[wanted]) for X, cells in rows.batches()]
        notes += rows.notes()
    if not batches:
        raise ValueError("the data has no rows")
    parts, blocks = zip(*batches, strict=True)
    X = pl.concat(parts) if training.columns else sp.vstack(parts, format="csr")
    cells = typed_cells(pl.concat(blocks))
    present = rows_with_target(cells, target, rows.reader, notes)
    cells = cells.filter(present)
    return replace(
        training,
        X=X[present.arg_true().to_numpy()],
        y=read_target(cells, target, rows.reader).to_numpy(),
        weights=read_weights(cells, weight, rows.reader) if weight else None,
        groups=None,
        times=None,
    )
