"""``regtune study``."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

import regtune
from regtune.cli.design import make_design
from regtune.cli.grids import parse_grid
from regtune.cli.models import Recipe
from regtune.cli.options import ColumnOptions, CommonOptions, FileOptions, ModelOptions
from regtune.cli.outputs import check_output_folder, check_outputs
from regtune.cli.publishing import print_result, write_pictures
from regtune.cli.report import Picture
from regtune.cli.summary import data_section
from regtune.cli.task import prepare_task
from regtune.cli.terminal import Section, noting, number, wants_progress

_GRID_COUNT = 30
_TEST_SHARE = 0.1
_MOST_FRACTIONS = 10


def run_study(
    source: str,
    file: FileOptions,
    columns: ColumnOptions,
    model: ModelOptions,
    common: CommonOptions,
    grid_text: str | None,
    fractions_text: str,
    n_splits: int,
) -> None:
    grid, fractions = parse_grid(grid_text), _parse_fractions(fractions_text)
    if model.model == "ols":
        raise ValueError("--model ols has no strength to study")
    if columns.time:
        raise ValueError("the study splits rows at random, so it cannot honour --time; use --drop")
    check_outputs({"--report": common.report}, [source])
    check_output_folder("--figures", common.figures)

    with noting() as notes:
        data, recipe = prepare_task(source, file, columns, model, common, notes)
        design = make_design(data, recipe)
        # A plane is drawn with its columns' names, which the matrix lacks.
        is_plane = recipe.has_classes and [c.kind for c in data.columns] == ["number"] * 2
        study = regtune.scaling_study(
            design.estimator,
            data.X if is_plane else design.X,
            data.y,
            grid=_GRID_COUNT if grid is None else grid * design.unit,
            fractions=fractions,
            n_splits=n_splits,
            test_size=_TEST_SHARE,
            scoring=recipe.scorer or recipe.scoring,
            sample_weight=data.weights,
            groups=data.groups,
            random_state=common.seed,
            n_jobs=common.jobs,
            progress=wants_progress(),
        )
        study = replace(_in_unit(study, design.unit), scoring=recipe.scoring)
        sections = [
            data_section(source, data, recipe, columns.log_target),
            _sizes_section(study),
            _advice_section(study, recipe, f"{n_splits:,} for each size, seed {common.seed}"),
        ]

        def pictures() -> Iterable[Picture]:
            from regtune.cli.figures import study_pictures

            return study_pictures(study, data.X if is_plane else None, data.y)

        title = f"How the best {study.parameter} for {data.target.name} depends on the rows"
        write_pictures(title, sections, pictures, common, notes)
    shape = {"n_rows": len(data.y), "n_features": design.matrix.shape[1]}
    print_result(sections, lambda: {"model": recipe.name} | shape | _as_json(study), common, notes)


def _parse_fractions(text: str) -> tuple[float, ...]:
    try:
        fractions = tuple(dict.fromkeys(float(part) for part in text.split(",")))
    except ValueError:
        fractions = ()
    in_range = all(0 < fraction <= 1 - _TEST_SHARE for fraction in fractions)
    if not (in_range and 0 < len(fractions) <= _MOST_FRACTIONS):
        raise ValueError(
            f"--fractions must be up to {_MOST_FRACTIONS} numbers above 0 and at most "
            f"{1 - _TEST_SHARE}, as in 0.3,0.5,0.7, not {text}"
        )
    return fractions


def _in_unit(study: regtune.ScalingStudy, unit: float) -> regtune.ScalingStudy:
    """C × n_train is inversely proportional to alpha."""
    alphas = {name: getattr(study, name) / unit for name in ("grid", "best", "recommended")}
    scaled = {name: getattr(study, name) * unit for name in ("scaled_grid", "best_scaled")}
    return replace(study, **alphas, **scaled)


def _sizes_section(study: regtune.ScalingStudy) -> Section:
    header = ("fraction", "rows", f"best {study.parameter}", "C × rows", study.scoring)
    sizes = (study.fractions, study.n_train, study.best, study.best_scaled, study.best_score)
    rows = [list(map(number, row)) for row in zip(*sizes, strict=True)]
    return Section("Best tuning score at each training size", rows, header)


def _advice_section(study: regtune.ScalingStudy, recipe: Recipe, splits: str) -> Section:
    low, high = study.exponent_interval
    exponent = f"{study.exponent:.2f} (interval {low:.2f} to {high:.2f})"
    vague = "no: for some size, the near-best values reach an end of the grid or span a decade"
    rows = [
        ("model", recipe.describe()),
        ("splits", splits),
        (f"recommended {study.parameter}", f"{number(study.recommended)} for all the rows"),
        ("size exponent", "unknown" if np.isnan(study.exponent) else exponent),
        ("identified", "yes" if study.identified else vague),
        ("worst duality gap", f"{study.max_gap:.2g}"),
    ]
    return Section("Study", rows)


def _as_json(study: regtune.ScalingStudy) -> dict[str, Any]:
    names = (
        *("parameter", "scoring", "recommended", "exponent", "exponent_interval", "identified"),
        *("max_gap", "fractions", "n_train", "best", "best_score", "best_scaled"),
        *("grid", "mean", "se"),
    )
    return {name: getattr(study, name) for name in names}
