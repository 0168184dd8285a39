"""An `Analysis` as tables: the terminal's summary, which the report shows too."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from regtune.common.wording import quoted
from regtune.workflow.calibration import BRIER
from regtune.workflow.display import Section, number, ratio
from regtune.workflow.drivers import STAGES, describe_terms
from regtune.workflow.effects import has_penalty, unpenalized_columns
from regtune.workflow.findings import Findings
from regtune.workflow.held_out import Measure

_MOST_PRINTED = 10
_MOST_PRINTED_EFFECTS = 40


def sections(findings: Findings) -> list[Section]:
    caveat = " (may be noise)" if findings._verdict.is_noise else ""
    found = [*fit_sections(findings), measure_section(findings)]
    if findings._plan.basis.terms:
        terms = importance_section(findings, _MOST_PRINTED)
        found.append(terms._replace(title=f"Leading terms{caveat}"))
    if has_penalty(findings._plan) or findings._effects is None:
        found.append(coefficient_section(findings, f"Largest coefficients{caveat}", _MOST_PRINTED))
    found.append(effect_section(findings, _MOST_PRINTED_EFFECTS))
    return [section for section in found if section.rows]


def fit_sections(findings: Findings) -> list[Section]:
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
    rows += _stage_scores(findings)
    if findings.nested is not None:
        rows.append(("nested score", findings.nested.describe()))
    for name, value in findings.test.items():
        rows.append((f"test {'score' if name == score.name else name}", number(value)))
    rows += [(name, f"{number(mean)} (on the tuning's folds)") for name, mean in others]
    return Section(f"Scores: {score.name}, higher is better", rows)


def _stage_scores(findings: Findings) -> Iterator[tuple[str, str]]:
    if findings._outcome is None:
        return
    for stage, score in findings._outcome.scores.items():
        yield f"with {STAGES[stage]}", f"{number(score)} (held out)"


def measure_section(findings: Findings) -> Section:
    if (held_out := findings._held_out) is None:
        return Section("", [])
    header = ["", "model", "95% interval", "constant"]
    if findings.last_known:
        header.append("last known")
    rows = []
    for name, measure in findings._measures.items():
        values = map(measure.text, (measure.constant, measure.last_known))
        cells = [name, measure.text(measure.model), _interval(measure), *values]
        rows.append(cells[: len(header)])
    title = f"On {held_out.source}"
    if held_out.horizon is not None and BRIER in findings.measures:
        time = quoted(held_out.data.target.name)
        title += f", with risks up to {time} = {number(held_out.horizon)}"
    return Section(title, rows, header)


def _interval(measure: Measure) -> str:
    if np.isnan(measure.lower):
        return ""
    return f"{measure.text(measure.lower)} to {measure.text(measure.upper)}"


def importance_section(findings: Findings, most: int) -> Section:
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


def coefficient_section(findings: Findings, title: str, most: int) -> Section:
    """Without the columns that have estimates of their own, which these could be taken for."""
    estimated = unpenalized_columns(findings._plan) if findings._effects else []
    return findings._coefficients.section(title, most, but=estimated)


def effect_section(findings: Findings, most: int) -> Section:
    if (effects := findings._effects) is None:
        return Section("", [])
    ratio_name = findings._coefficients.ratio or effects.ratio
    header = ["term", "estimate", "se", "95% interval", "p"]
    if ratio_name:
        header += [ratio_name, "95% interval"]
    labels = [f" ({label})" for label in effects.classes] or [""]
    names = [term + label for label in labels for term in effects.terms]
    ends = effects.interval.reshape(-1, 2)
    cells = map(_effect_cells, effects.coef.ravel(), effects.se.ravel(), ends, effects.p.ravel())
    rows = [[name, *own][: len(header)] for name, own in zip(names[:most], cells, strict=False)]
    remarks = [f"{effects.method}.", *effects.notes]
    if len(names) > most:
        remarks.append(f"These are the first {most:,} of {len(names):,}; --json has them all.")
    title = f"Estimates{findings._coefficients.toward}"
    return Section(title, rows, header, " ".join(remarks), prints_caption=True)


@np.errstate(over="ignore")
def _effect_cells(estimate: Any, se: Any, ends: np.ndarray, p: Any) -> list[str]:
    """The last two are of the ratio."""
    cells = [number(estimate), number(se), " to ".join(map(number, ends))]
    cells.append("<0.001" if p < 0.001 else f"{p:.3f}")
    cells += [ratio(np.exp(estimate)), " to ".join(map(ratio, np.exp(ends)))]
    return ["not determined", *[""] * (len(cells) - 1)] if np.isnan(se) else cells
