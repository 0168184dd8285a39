"""The whole procedure, from rows to a tuned model. ``--nested`` repeats it on each outer fold."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import regtune
from regtune.cli.design import Design, make_design
from regtune.cli.folds import choose_cv, fold_labels
from regtune.cli.grids import requested_grid
from regtune.cli.models import Recipe
from regtune.cli.options import CommonOptions, SearchOptions
from regtune.estimators.pipelines import last_step
from regtune.tables import Dataset
from regtune.tables.assembly import assemble

_GRID_COUNT = 100


@dataclass(frozen=True)
class Trained:
    """`tuning`'s own strengths are in the user's unit, and `estimator` takes `design.matrix`."""

    design: Design
    tuning: regtune.Tuning
    estimator: Any
    #: Whether the score is still rising at an end of the grid.
    is_still_improving: bool

    def model(self, data: Dataset, log_target: bool = False) -> Any:
        """Return what predicts from rows like those of `data`."""
        return assemble(
            self.estimator, encoder=self.design.encoder, origin=data.origin, log_target=log_target
        )


def train(
    data: Dataset, recipe: Recipe, search: SearchOptions, common: CommonOptions, progress: bool
) -> Trained:
    grid = requested_grid(search, recipe)
    cv = choose_cv(search.folds, data, recipe.has_classes, common.seed, "--cv")
    design = make_design(data, recipe)
    with without_edge_warnings() as edge_warnings:
        tuning = regtune.tune(
            design.estimator,
            design.X,
            data.y,
            grid=_GRID_COUNT if grid is None else grid * design.unit,
            cv=cv,
            scoring=recipe.scorer or recipe.scoring,
            rule=search.rule,
            size_exponent=search.size_exponent,
            subsample=search.subsample_size,
            sample_weight=data.weights,
            groups=fold_labels(data),
            random_state=common.seed,
            n_jobs=common.jobs,
            progress=progress,
        )
    estimator = last_step(tuning.estimator)
    if recipe.name == "ols":
        estimator = regtune.LinearRegression(standardize=estimator.standardize)
        estimator.fit(design.matrix, data.y, sample_weight=data.weights)
    strengths = {k: getattr(tuning, k) / design.unit for k in ("grid", "best", "one_se", "chosen")}
    tuning = replace(tuning, scoring=recipe.scoring, **strengths)
    return Trained(design, tuning, estimator, is_still_improving=bool(edge_warnings))


def edge_note(tuning: regtune.Tuning) -> str:
    return (
        f"The best {tuning.parameter}, {tuning.best:.4g}, is at an end of the grid, where the "
        "score is still improving; try a --grid that reaches beyond it."
    )


@contextmanager
def without_edge_warnings() -> Iterator[list[Warning | str]]:
    """Collect them instead: they speak of the estimator's unit, and perhaps of an outer fold."""
    collected: list[Warning | str] = []
    show = warnings.showwarning

    def divert(message: Warning | str, category: type[Warning], *more: Any, **named: Any) -> None:
        if category is regtune.GridEdgeWarning:
            collected.append(message)
        else:
            show(message, category, *more, **named)

    with warnings.catch_warnings():
        warnings.showwarning = divert
        yield collected
