"""Simulated tables whose true terms are known, and a spreadsheet's way to read a model."""

import numpy as np
import polars as pl

SHIFTS = {"a": -1.0, "b": 0.0, "c": 1.0}


def truth(table):
    """A wave, a straight line, and a slope that depends on a level. `noise` plays no part."""
    shift = table["kind"].replace_strict(SHIFTS).to_numpy()
    wave, line, tilt = (table[name].to_numpy() for name in ("wave", "line", "tilt"))
    return np.sin(2 * wave) + 0.5 * line + 0.7 * shift * tilt


def features(n_rows, seed=0):
    random = np.random.default_rng(seed)
    columns = {name: random.uniform(-2, 2, n_rows) for name in ("wave", "line", "tilt", "noise")}
    return pl.DataFrame(columns | {"kind": random.choice([*SHIFTS], n_rows)})


def bent(n_rows=1200, seed=0, spread=0.3):
    table = features(n_rows, seed)
    errors = np.random.default_rng([seed, 1]).normal(0, spread, n_rows)
    return table.with_columns(y=truth(table) + errors)


def unexplained(f, expected):
    """The share of the variance of `expected` that f misses, apart from a constant."""
    return np.var(f - expected) / np.var(expected)


def look_up(terms, row):
    """f of one row, from the rows of `Analysis.terms` and nothing else."""
    total = 0.0
    for (name,), table in terms.group_by("term"):
        weights = np.ones(len(table))
        for suffix in ("", "_2") if name != "(intercept)" else ():
            if (column := table["column" + suffix][0]) is not None:
                weights *= _weights(table["value" + suffix], table["level" + suffix], row[column])
        total += weights @ table["effect"].to_numpy()
        if table["value"].count() and row[table["column"][0]] is not None:
            cell = row[table["column"][0]]
            beyond = cell - np.clip(cell, table["value"].min(), table["value"].max())
            total += table["slope"][0] * beyond
    return total


def _weights(values, levels, cell):
    if cell is None or not values.count():
        return (levels == ("(missing)" if cell is None else cell)).fill_null(False).to_numpy()
    knots = values.drop_nulls().unique().sort().to_numpy()
    return np.array([0.0 if v is None else np.interp(cell, knots, knots == v) for v in values])
