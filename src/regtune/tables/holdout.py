"""Reading a test file as the training file was read."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from regtune.tables.dataset import Dataset, read_target, rows_with_target
from regtune.tables.loading import typed_cells
from regtune.tables.newdata import open_new_rows
from regtune.tables.roles import Roles
from regtune.tables.sources import Source
from regtune.tables.special import read_special
from regtune.tables.table import ReadOptions


def load_holdout(
    source: Source,
    options: ReadOptions,
    model: Any,
    training: Dataset,
    weight: str | None,
    notes: list[str],
    *,
    event: str | None = None,
    strata: str | None = None,
) -> Dataset:
    """Return the rows that have a target. They are weighted if the file has the column `weight`."""
    with open_new_rows(source, options, model) as rows:
        target = replace(training.target, name=rows.names.find(training.target.name, "the target"))
        roles = Roles(
            target.name,
            weight=weight and rows.names.get(weight),
            event=event and rows.names.find(event, "--event"),
            strata=strata and rows.names.find(strata, "--strata"),
        )
        batches = list(rows.batches(roles.special()))
        notes += rows.notes()
    if not batches:
        raise ValueError("the data has no rows")
    parts, blocks, offsets = zip(*batches, strict=True)
    X = pl.concat(parts) if training.columns else sp.vstack(parts, format="csr")
    cells = typed_cells(pl.concat(blocks), roles.labels())
    present = rows_with_target(cells, target, rows.reader, notes)
    cells = cells.filter(present)
    kept = present.arg_true().to_numpy()
    special = read_special(cells, roles, rows.reader)
    special["offsets"] = None if offsets[0] is None else np.concatenate(offsets)[kept]
    y = read_target(cells, target, rows.reader).to_numpy()
    return replace(training, X=X[kept], y=y, **special)  # type: ignore[arg-type]
