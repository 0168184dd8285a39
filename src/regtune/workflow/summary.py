"""An `Analysis` in words and tables: the terminal's summary, and the report's three answers."""

from collections.abc import Iterator

import numpy as np

from regtune.common.score_names import readable
from regtune.common.wording import counted, listed, quoted
from regtune.tables.encoder import MISSING
from regtune.workflow.advice import suspect_leak
from regtune.workflow.display import Section, number
from regtune.workflow.figures import fit_pictures
from regtune.workflow.findings import Findings
from regtune.workflow.report import DRIVERS, NEXT, QUALITY, STRENGTH, Page

_MOST_LISTED = 5_000
_COVERED = "rows at or below"

#: How each measure reads in a sentence, with the model's value and then the constant's.
_IN_WORDS = {
    "R²": "it explains {} of the variance",
    "MAE": "it is off by {} on average, where a constant is off by {}",
    "accuracy": "it gets {} right, where naming the commonest class gets {}",
    "AUC": "its AUC is {}, where chance has {}",
    _COVERED: "{} lie at or below its prediction",
    "concordance": "it orders {} of the comparable pairs rightly, where chance orders {}",
}
#: The constant keeps the offset, and so does better than chance.
_WITH_AN_OFFSET = {
    "R²": "it explains {} of the variance, where the offset alone explains {}",
    "MAE": "it is off by {} on average, where the offset alone is off by {}",
    "accuracy": "it gets {} right, where the offset alone gets {}",
    "AUC": "its AUC is {}, where the offset alone has {}",
    "concordance": "it orders {} of the comparable pairs rightly, where the offset alone orders {}",
}


def sections(findings: Findings) -> list[Section]:
    title = "Largest coefficients"
    if findings._verdict.is_noise:
        title += " (may be noise)"
    held_out = [findings._held_out.section()] if findings._held_out else []
    return [*_fit_sections(findings), *held_out, findings._coefficients.section(title, 10)]


def _fit_sections(findings: Findings) -> list[Section]:
    return [findings._plan.section(), _model_section(findings), _score_section(findings)]


def _model_section(findings: Findings) -> Section:
    tuning = findings.tuning
    coefficients = findings._coefficients
    plan = findings._plan
    rows = [("model", plan.recipe.describe())]
    if len(tuning.grid) > 1:
        rivals = {"best": tuning.best, "1-SE": tuning.one_se}
        beside = ", ".join(f"{k} {number(v)}" for k, v in rivals.items() if not np.isnan(v))
        low = number(tuning.grid.min())
        high = number(tuning.grid.max())
        rows += [
            (tuning.parameter, f"{number(tuning.chosen)} ({beside})"),
            ("grid", f"{len(tuning.grid)} values from {low} to {high}"),
        ]
    elif plan.recipe.kind.parameter:
        rows.append((tuning.parameter, f"{number(tuning.chosen)} (as given)"))
    if plan.options.relax:
        rows.append(("blend", f"{tuning.blend:g} (0 is the refit without a penalty)"))
    rows.append(("features used", f"{coefficients.n_used:,} of {len(coefficients.names):,}"))
    gap = "none, without a penalty" if np.isnan(findings.gap) else f"{findings.gap:.2g}"
    return Section("Model", [*rows, ("duality gap", gap)])


def _score_section(findings: Findings) -> Section:
    score = findings.score
    plan = findings._plan
    kind = "tuning score" if len(findings.tuning.grid) > 1 else "validation score"
    rows = [(kind, f"{score.describe()} ({plan.describe_folds()})")]
    others = list(findings.metrics.items())[1:]
    if np.isfinite(findings.baseline):
        left = findings._verdict.score.error_left(findings._verdict.baseline)
        share = (
            f" (held out, the model leaves {left:.1%} of its error)" if np.isfinite(left) else ""
        )
        rows.append(("constant baseline", number(findings.baseline) + share))
    if findings.nested is not None:
        rows.append(("nested score", findings.nested.describe()))
    for name, value in findings.test.items():
        rows.append((f"test {'score' if name == score.name else name}", number(value)))
    rows += [(name, f"{number(mean)} (on the tuning's folds)") for name, mean in others]
    return Section(f"Scores: {score.name}, higher is better", rows)


def page(findings: Findings, advice: list[str]) -> Page:
    plan = findings._plan
    held_out = findings._held_out
    return Page(
        title=f"Predicting {plan.data.target.name}",
        subtitle=f"{plan.recipe.describe()}; {counted(plan.n_rows, 'row')}",
        answers={
            QUALITY: list(_quality(findings)),
            DRIVERS: list(_drivers(findings)),
            NEXT: advice or ["Nothing stands out. To try other models, run regtune compare."],
        },
        chapters={
            QUALITY: [held_out.section()] if held_out else [],
            DRIVERS: [_importance_section(findings), _coefficient_section(findings)],
            "How each column was read": [_column_section(findings)],
            "The fit": _fit_sections(findings),
            STRENGTH: [],
        },
        notes=[note for note in findings.notes if note not in advice],
        pictures=fit_pictures(findings),
    )


def _quality(findings: Findings) -> Iterator[str]:
    score, baseline, is_noise = findings._verdict
    held_out = findings._held_out
    name, sign = readable(score.name)
    beside = f"{name} is {number(sign * score.mean)}, against {number(sign * baseline)}."
    figures = f": its {beside}" if held_out is None else "."
    if leak := list(suspect_leak(findings)):
        yield f"Perhaps too good. {leak[0]}"
    elif is_noise:
        yield f"No. In cross-validation it does not clearly beat a constant guess{figures}"
    elif np.isfinite(baseline):
        yield f"It beats a constant guess by more than the noise of cross-validation{figures}"
    if held_out is not None:
        found = {k: measure.describe() for k, measure in held_out.measures.items()}
        if _COVERED in found:  # A quantile does not aim at a small error.
            found = {_COVERED: found[_COVERED]}
        wording = _IN_WORDS if findings._plan.data.offsets is None else _IN_WORDS | _WITH_AN_OFFSET
        clauses = [text.format(*found[k]) for k, text in wording.items() if k in found]
        if clauses:
            yield f"On {held_out.source}, {', and '.join(clauses)}."


def _drivers(findings: Findings) -> Iterator[str]:
    coefficients = findings._coefficients
    if not coefficients.importance:
        yield "Nothing: the model uses no column."
        return
    if findings._verdict.is_noise:
        yield "Nothing that can be trusted, since the model does not clearly beat a constant."
        return
    n_used = len(coefficients.importance)
    n_columns = len(set(coefficients.columns))
    share = "all" if n_used == n_columns else f"{n_used:,} of the"
    if n_columns > 1:
        leading = listed(coefficients.dominant_columns(), 4)
        yield f"Mostly {leading}. It uses {share} {n_columns:,} columns."
    if len(coefficients.values) == 1:
        yield from _main_effect(findings)
    yield "These are associations, not causes, and columns that move together share the credit."


def _main_effect(findings: Findings) -> Iterator[str]:
    coefficients = findings._coefficients
    plan = findings._plan
    column = next(iter(coefficients.importance))
    target = quoted(plan.data.target.name)
    kind = {each.name: each.kind for each in plan.data.columns}.get(column, "number")
    is_its_own = np.array(coefficients.columns, object) == column
    effects = coefficients.contrasts[0] * coefficients.spread * is_its_own
    j = int(np.abs(effects).argmax())
    effect = coefficients.contrasts[0, j]
    name = quoted(coefficients.names[j])
    if kind == "number" and coefficients.names[j] == column + MISSING:
        start = f"With the rest unchanged, a gap in {quoted(column)} in place of its median"
    elif kind == "number":
        # A round step near one standard deviation, since one unit may be nothing or everything.
        step = 10.0 ** np.floor(np.log10(coefficients.spread[j]) + 0.5)
        effect = effect * step
        start = f"With the rest unchanged, {number(step)} more {name}"
    elif kind == "category":
        base = (coefficients.bases or {}).get(column)
        rival = "the other levels" if base is None else quoted(base)
        start = f"With the rest unchanged, {name} in place of {rival}"
    else:
        toward = quoted(plan.classes[1]) if plan.classes else "a higher prediction"
        for side, sign in (("for", 1), ("against", -1)):
            ranked = [k for k in np.argsort(-sign * effects)[:5] if sign * effects[k] > 0]
            words = [coefficients.names[k].removeprefix(f"{column}:") for k in ranked]
            if words:
                yield f"The strongest words {side} {toward} are {listed(words)}."
        return
    if coefficients.ratio and abs(effect) < 100:
        what = f"the odds of {quoted(plan.classes[1])}" if plan.classes else target
        what = what if plan.data.events is None else "the hazard"
        yield f"{start} multiplies {what} by {np.exp(effect):.3g}."
    elif not (plan.classes or coefficients.ratio):
        way = "more" if effect > 0 else "less"
        yield f"{start} goes with {number(abs(effect))} {way} {target}."


def _importance_section(findings: Findings) -> Section:
    sizes = list(findings._coefficients.importance.items())[:_MOST_LISTED]
    is_plain = not (findings._plan.classes or findings._coefficients.ratio)
    return Section(
        "Importance of each column",
        [(column, number(size)) for column, size in sizes],
        ("column", "importance"),
        "The standard deviation of what the column adds to the "
        f"{'prediction' if is_plain else 'linear score'}, with all its levels or words together.",
        bars=[size / sizes[0][1] for _, size in sizes],
    )


def _coefficient_section(findings: Findings) -> Section:
    coefficients = findings._coefficients
    caption = "In the columns' own units, and ranked by the effect of one standard deviation."
    if any(column.kind == "category" for column in findings._plan.data.columns):
        caption += " No level is a reference, so compare a level with the others of its column."
        if coefficients.ratio and coefficients.bases:
            caption += f" Its {coefficients.ratio} is against the commonest."
    if (count := np.count_nonzero(coefficients.are_listed)) < coefficients.values.size:
        caption += f" The {coefficients.values.size - count:,} that are zero are not listed."
    if count > _MOST_LISTED:
        caption += f" These are the {_MOST_LISTED:,} largest of {count:,}; --json has them all."
    return coefficients.section("Coefficients", _MOST_LISTED)._replace(caption=caption)


def _column_section(findings: Findings) -> Section:
    schema = findings._plan.data.schema
    table = schema.shown(_MOST_LISTED)
    caption = "Each LIBSVM index is a number, and 0 where it is absent."
    if schema.features:
        caption = "A gap in a number becomes the median. In a category, it is a level."
    if len(schema) > _MOST_LISTED:
        caption += f" These are the first {_MOST_LISTED:,} of {len(schema):,} columns."
    return Section("", list(zip(*table.values(), strict=True)), list(table), caption, is_text=True)
