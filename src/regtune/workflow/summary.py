"""An `Analysis` in words and tables: the terminal's summary, and the report's three answers."""

from collections.abc import Iterator

import numpy as np

from regtune.common.score_names import readable
from regtune.common.wording import counted
from regtune.workflow.advice import suspect_leak
from regtune.workflow.display import Section, number
from regtune.workflow.drivers import describe_terms, drivers
from regtune.workflow.figures import fit_pictures
from regtune.workflow.findings import Findings
from regtune.workflow.report import DRIVERS, NEXT, QUALITY, STRENGTH, Page

_MOST_LISTED = 5_000
_MOST_PRINTED = 10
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
    caveat = " (may be noise)" if findings._verdict.is_noise else ""
    found = _fit_sections(findings)
    if findings._held_out:
        found.append(findings._held_out.section())
    if findings._plan.basis.terms:
        found.append(
            _importance_section(findings, _MOST_PRINTED)._replace(title=f"Leading terms{caveat}")
        )
    return [*found, findings._coefficients.section(f"Largest coefficients{caveat}", _MOST_PRINTED)]


def _fit_sections(findings: Findings) -> list[Section]:
    return [findings._plan.section(), _model_section(findings), _score_section(findings)]


def _model_section(findings: Findings) -> Section:
    tuning = findings.tuning
    coefficients = findings._coefficients
    plan = findings._plan
    rows = [("model", plan.recipe.describe())]
    if plan.basis.terms or findings._outcome:
        rows.append(("terms", describe_terms(plan.basis)))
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
    terms = [describe_terms(plan.basis)] if plan.basis.terms else []
    return Page(
        title=f"Predicting {plan.data.target.name}",
        subtitle="; ".join([plan.recipe.describe(), *terms, counted(plan.n_rows, "row")]),
        answers={
            QUALITY: list(_quality(findings)),
            DRIVERS: list(drivers(findings)),
            NEXT: advice or ["Nothing stands out. To try other models, run regtune compare."],
        },
        chapters={
            QUALITY: [held_out.section()] if held_out else [],
            DRIVERS: [_importance_section(findings, _MOST_LISTED), _coefficient_section(findings)],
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


def _importance_section(findings: Findings, most: int) -> Section:
    basis = findings._plan.basis
    sizes = list(findings._coefficients.importance.items())[:most]
    is_plain = not (findings._plan.classes or findings._coefficients.ratio)
    unit = "term" if basis.terms else "column"
    return Section(
        f"Importance of each {unit}",
        [(name + " (curve)" * (name in basis.curves), number(size)) for name, size in sizes],
        (unit, "importance"),
        f"The standard deviation of what the {unit} adds to the "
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
    if coefficients.n_in_terms:
        caption += " Curves and pairs have no one coefficient; --terms-table lists their values."
    n_plain = len(coefficients.values) * (len(coefficients.names) - coefficients.n_in_terms)
    if (count := np.count_nonzero(coefficients.are_listed)) < n_plain:
        caption += f" The {n_plain - count:,} that are zero are not listed."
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
