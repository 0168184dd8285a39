"""The null model: an intercept, and the offset if there is one."""

from dataclasses import replace

import numpy as np

from regtune.data.rows import Rows
from regtune.families.family import Family
from regtune.model import Model
from regtune.solvers.control import halting
from regtune.solvers.dispatch import solve_path
from regtune.solvers.solution import Solution


def fit_constant(family: Family, rows: Rows, fit_intercept: bool = True) -> Solution:
    """A solution of one point, which predicts from any X since it uses no column."""
    blank = replace(rows.data, X=np.zeros((len(rows.data.weight), 1)))
    # A loss that compares rows with each other is the same at any intercept.
    model = Model(family, fit_intercept=fit_intercept and not family.couples_rows, tol=1e-10)
    with halting() as halt:
        fit = solve_path(model, Rows(blank, rows.rows, rows.weight), np.ones(1), halt)
    return replace(fit, columns=fit.columns[:0], coef=fit.coef[:, :, :0])
