"""How the best strength for a table changes with the number of rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from regtune.tuning.study import ScalingStudy, scaling_study
from regtune.workflow.display import Section, number
from regtune.workflow.figures import study_pictures
from regtune.workflow.models import MODELS
from regtune.workflow.options import Options
from regtune.workflow.plan import check_paths, make_plan, read_rows
from regtune.workflow.recipe import Recipe
from regtune.workflow.related import with_related_rows
from regtune.workflow.report import RESULT, Page

_GRID_COUNT = 30
_TEST_SHARE = 0.1
_MOST_FRACTIONS = 10
_IN_JSON = (
    *("parameter", "scoring", "recommended", "recommended_measured", "disagrees", "exponent"),
    *("exponent_interval", "identified", "max_gap", "fractions", "n_train", "best", "best_score"),
    *("best_scaled", "grid", "mean", "se"),
)


def study_table(
    source: str, options: Options, fractions_text: str, n_splits: int, notes: list[str]
) -> tuple[list[Section], dict[str, Any]]:
    """Return the result for a person, and for a program."""
    fractions = _parse_fractions(fractions_text)
    if options.model and not MODELS[options.model].parameter:
        raise ValueError(f"--model {options.model} has no strength to study")
    if options.time:
        raise ValueError("the study splits rows at random, so it cannot honour --time; use --drop")
    if len(options.scorings) > 1:
        raise ValueError("the study takes one --scoring")
    check_paths(source, options)
    data = read_rows(source, options, notes)
    plan = with_related_rows(make_plan(source, data, options, notes), data, notes, in_time=False)
    # A plane is drawn with its columns' names, which the matrix lacks.
    is_plane = plan.classes and [(c.kind, c.gaps) for c in data.columns] == [("number", 0)] * 2
    plane = pl.DataFrame(plan.matrix, data.X.columns, orient="row") if is_plane else None
    study = scaling_study(
        plan.estimator,
        plan.X if plane is None else plane,
        plan.data.targets,
        grid=plan.grid(_GRID_COUNT),
        fractions=fractions,
        n_splits=n_splits,
        test_size=_TEST_SHARE,
        **plan.keywords(),
    )
    study = _in_unit(study, plan.unit)
    notes += [note for note in study.notes if note not in notes]
    splits = f"{n_splits:,} for each size, seed {options.seed}"
    sections = [plan.section(), _sizes_section(study), _advice_section(study, plan.recipe, splits)]
    pictures = study_pictures(study, plane, plan.data.y)
    title = f"How the best {study.parameter} for {data.target.name} depends on the rows"
    page = Page(title, plan.recipe.describe(), {}, {RESULT: sections}, notes, pictures)
    page.write(options.report, options.figures, options.progress)
    shape = {"n_rows": plan.n_rows, "n_features": len(plan.spread)}
    return sections, {"model": plan.recipe.name} | shape | {k: getattr(study, k) for k in _IN_JSON}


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


def _in_unit(study: ScalingStudy, unit: float) -> ScalingStudy:
    """C × n_train is inversely proportional to alpha."""
    alphas = {
        name: getattr(study, name) / unit
        for name in ("grid", "best", "recommended", "recommended_measured")
    }
    scaled = {name: getattr(study, name) * unit for name in ("scaled_grid", "best_scaled")}
    return replace(study, **alphas, **scaled)


def _sizes_section(study: ScalingStudy) -> Section:
    header = ("fraction", "rows", f"best {study.parameter}", "C × rows", study.scoring)
    sizes = (study.fractions, study.n_train, study.best, study.best_scaled, study.best_score)
    rows = [list(map(number, row)) for row in zip(*sizes, strict=True)]
    return Section("Best tuning score at each training size", rows, header)


def _advice_section(study: ScalingStudy, recipe: Recipe, splits: str) -> Section:
    low, high = study.exponent_interval
    exponent = f"{study.exponent:.2f} (interval {low:.2f} to {high:.2f})"
    vague = "no: for some size, the near-best values reach an end of the grid or span a decade"
    name = study.parameter
    usual = f"for all the rows, at the exponent {study.size_exponent:g}"
    measured = number(study.recommended_measured)
    if study.disagrees:
        measured += ", which disagrees"
    rows = [
        ("model", recipe.describe()),
        ("splits", splits),
        (f"recommended {name}", f"{number(study.recommended)} {usual}"),
        (f"{name} as measured", "unknown" if np.isnan(study.exponent) else measured),
        ("measured exponent", "unknown" if np.isnan(study.exponent) else exponent),
        ("identified", "yes" if study.identified else vague),
        ("worst duality gap", f"{study.max_gap:.2g}"),
    ]
    return Section("Study", rows)
