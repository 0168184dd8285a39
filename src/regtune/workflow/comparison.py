"""Several models of one table, assessed on the same outer folds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from regtune.common.score_names import readable
from regtune.common.wording import listed, quoted
from regtune.evaluation.comparison import compare
from regtune.selection.grids import GridEdgeWarning
from regtune.workflow.display import Section, noting, number
from regtune.workflow.figures import comparison_pictures
from regtune.workflow.models import MODELS, RIVALS
from regtune.workflow.options import Options, flag
from regtune.workflow.plan import check_paths, make_plan, read_rows, target_values
from regtune.workflow.recipe import default_model, unused_options
from regtune.workflow.related import with_related_rows
from regtune.workflow.report import RESULT, Page

_OUTER_FOLDS = 5


def compare_on_table(
    source: str, options: Options, models: Sequence[str], notes: list[str]
) -> tuple[list[Section], dict[str, Any]]:
    """Return the result for a person, and for a program."""
    names = [name.strip() for item in models for name in item.split(",")]
    variants = _variants(names, options)
    check_paths(source, options)
    data = read_rows(source, options, notes)
    if not variants:
        variants = _variants(
            RIVALS[default_model(options, data.target, target_values(data), [])], options
        )
    kinds = {name: MODELS[str(variant.model)] for name, variant in variants.items()}
    as_classes = not all(kind.regressor for kind in kinds.values())
    if as_classes and (others := [name for name, kind in kinds.items() if not kind.classifier]):
        raise ValueError(f"--models mixes classifiers with {listed(others)}, for numbers")
    plans = {name: make_plan(source, data, v, notes, as_classes) for name, v in variants.items()}
    first = with_related_rows(next(iter(plans.values())), data, notes)
    count = options.nested or min(_OUTER_FOLDS, first.dependence.most_folds(first.n_rows))

    keywords = first.tuning_keywords()
    keywords["grid"] = {name: plan.grid() for name, plan in plans.items()}
    with noting(only=GridEdgeWarning) as at_edge:
        found = compare(
            {name: plan.estimator for name, plan in plans.items()},
            first.X,
            first.data.targets,
            outer=first.fold_count(count, "--nested"),
            **keywords,
        )
    if at_edge:
        notes.append("In some outer folds the best strength is at an end of the grid; see --grid.")
    scores = _scores_section(found)
    verdict = _verdict(found)
    rows = [(name, plan.recipe.describe()) for name, plan in plans.items()]
    folds = f"{count} outer folds; within each, {first.describe_folds()}"
    sections = [first.section(), Section("Models", [*rows, ("validation", folds)]), scores]
    title = f"Models of {data.target.name}"
    answers = {"Which is best?": [verdict]}
    page = Page(title, folds, answers, {RESULT: sections[::-1]}, notes, comparison_pictures(found))
    page.write(options.report, options.figures, options.progress)
    keys = ("names", "scoring", "mean", "se", "best", "difference", "interval", "within_noise")
    numbers = {key: getattr(found, key) for key in keys}
    baseline = found.assessments[found.best].baseline
    return [*sections, Section("Verdict", [[verdict]])], numbers | {"baseline": baseline}


def _variants(names: Sequence[str], options: Options) -> dict[str, Options]:
    """Each model gets those of the options that apply to it. A name may end in :l1 or :l2."""
    variants = {}
    unused = []
    for name in names:
        model, _, penalty = name.partition(":")
        if model not in MODELS or penalty not in ("", "l1", "l2"):
            known = f"{', '.join(MODELS)}, each perhaps with :l1 or :l2"
            raise ValueError(f"--models takes {known}; not {quoted(name)}")
        unused.append(unused_options(options, model))
        changes = {option: getattr(Options, option) for option in unused[-1]}
        if not MODELS[model].parameter:
            changes |= {"grid": None, "unpenalized": None}
        if penalty:
            changes |= {"penalty": penalty, "l1_ratio": None}
        variants[name] = replace(options, model=model, **changes)
    for option in set(unused[0]).intersection(*unused) if unused else ():
        raise ValueError(f"{flag(option)} applies to none of {listed(names)}; see --models")
    return variants


def _scores_section(found: Any) -> Section:
    name, sign = readable(found.scoring)
    rows = []
    for k in np.argsort(-found.mean, kind="stable"):
        high, low = -found.interval[k]
        behind = number(-found.difference[k]), f"{number(low)} to {number(high)}"
        score = found.names[k], number(sign * found.mean[k]), number(found.se[k])
        rows.append(score + (("", "") if found.names[k] == found.best else behind))
    rows.append(("(constant)", number(sign * found.assessments[found.best].baseline), "", "", ""))
    return Section("Nested scores", rows, ("model", name, "se", "worse by", "95% interval"))


def _verdict(found: Any) -> str:
    best = found.assessments[found.best]
    if not best.beats_baseline:
        return "No model is clearly better than a constant."
    others = [name for name in found.names if name != found.best]
    is_close = dict(zip(found.names, found.within_noise, strict=True))
    close = [name for name in others if is_close[name]]
    worse = [name for name in others if not is_close[name]]
    verdict = f"{quoted(found.best)} scores best."
    if close:
        verdict += f" Within noise of it: {listed(close)}."
    if worse:
        verdict += f" Clearly worse: {listed(worse)}."
    return verdict
