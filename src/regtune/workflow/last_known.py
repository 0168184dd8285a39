"""The naive forecast: that each series keeps its last known value."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from regtune.tables import Dataset
from regtune.workflow.plan import Plan


def with_last_known(plan: Plan, table: Dataset) -> Plan:
    """`table` still has the columns, one of which may tell the series apart."""
    data = plan.data
    if data.times is None or data.events is not None:
        return plan
    series = np.asarray(data.groups) if plan.options.group else _series(data.times, table)
    previous = partial(_previous, times=data.times, series=series, pooled=pl.col("value").mean())
    offsets = np.zeros(plan.n_rows) if data.offsets is None else data.offsets
    if plan.classes:
        labels, codes = np.unique(data.y, return_inverse=True)
        last_known = labels[previous(codes, pooled=pl.col("value").mode().min())]
    elif plan.recipe.kind.ratio:  # What is carried over is the rate.
        last_known = previous(data.y / np.exp(offsets)) * np.exp(offsets)
    else:
        last_known = previous(data.y - offsets) + offsets
    return replace(plan, data=replace(data, last_known=last_known))


def _series(times: np.ndarray, table: Dataset) -> np.ndarray:
    """An identifier, or else the smallest category, that has each of its values once at a time."""
    one_series = np.zeros(len(times))
    identifiers = () if table.identifiers is None else table.identifiers
    categories = [codes for _, codes in table.X.each("category")] if table.columns else []
    keys = [labels.rank("dense").fill_null(0).to_numpy() for labels in identifiers]
    keys += sorted([one_series, *categories], key=lambda key: len(np.unique(key)))
    for key in keys:
        if pl.DataFrame({"key": key, "time": times}).is_unique().all():
            return key
    return one_series


def _previous(
    values: np.ndarray, times: np.ndarray, series: np.ndarray, pooled: pl.Expr
) -> np.ndarray:
    """A series that is new takes the value of all the rows at the time before."""
    rows = pl.DataFrame({"value": values, "time": times, "series": series, "all": 0})
    for key in ("series", "all"):
        steps = rows.group_by(key, "time").agg(pooled).sort("time")
        before = steps.select(key, "time", pl.col("value").shift().over(key).alias(f"of_{key}"))
        rows = rows.join(before, on=[key, "time"], how="left", maintain_order="left")
    # The rows of the first time are never held out.
    return rows.select(pl.coalesce("of_series", "of_all", "value")).to_series().to_numpy()
