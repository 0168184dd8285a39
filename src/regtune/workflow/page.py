"""The report of a fit: three answers for anyone, and then the tables and figures behind them."""

from collections.abc import Iterator

import numpy as np

from regtune.common.wording import counted, listed
from regtune.tables.columns import LEFT_OUT
from regtune.tables.features import names_by_reason
from regtune.workflow import summary
from regtune.workflow.advice import Advice
from regtune.workflow.calibration import BRIER, GINI, OBSERVED_TO_EXPECTED
from regtune.workflow.display import Section, number
from regtune.workflow.drivers import describe_terms, drivers
from regtune.workflow.figures import fit_pictures
from regtune.workflow.findings import Findings
from regtune.workflow.quality import quality
from regtune.workflow.report import DRIVERS, NEXT, QUALITY, STRENGTH, Page

_MOST_LISTED = 5_000
_MOST_LEFT_OUT = 12
_NOTHING_TO_ADVISE = "Nothing stands out. Check it against new rows as they come in."
_MEANINGS = {
    BRIER: "The Brier score is the squared error of the predicted risks.",
    GINI: "The Gini index is 0 where the predictions do not sort the rows at all.",
    OBSERVED_TO_EXPECTED: "Observed / expected and the calibration slope are ideally 1.",
}


def page(findings: Findings, advice: list[Advice]) -> Page:
    plan = findings._plan
    terms = [describe_terms(plan.basis)] if plan.basis.terms else []
    return Page(
        title=f"Predicting {plan.data.target.name}",
        subtitle="; ".join([plan.recipe.describe(), *terms, counted(plan.n_rows, "row")]),
        remarks=list(_left_out(findings)),
        answers={
            QUALITY: list(quality(findings, advice)),
            DRIVERS: list(drivers(findings)),
            NEXT: [each.plain for each in advice] or [_NOTHING_TO_ADVISE],
        },
        chapters={
            QUALITY: [_measure_section(findings), _decile_section(findings)],
            "How large are the effects?": [summary.effect_section(findings, _MOST_LISTED)],
            DRIVERS: [
                summary.importance_section(findings, _MOST_LISTED),
                _coefficient_section(findings),
            ],
            "How each column was read": [_column_section(findings)],
            "The fit": summary.fit_sections(findings),
            STRENGTH: [],
        },
        notes=findings.notes,
        pictures=fit_pictures(findings),
    )


def _left_out(findings: Findings) -> Iterator[str]:
    data = findings._plan.data
    names = names_by_reason(column for column in data.schema.others if column.role == LEFT_OUT)
    parts = [f"{listed(names[reason], _MOST_LEFT_OUT)} ({reason})" for reason in names]
    if data.roles and data.roles.drop:
        parts.append(f"{listed(data.roles.drop, _MOST_LEFT_OUT)} (on request)")
    if data.roles and data.roles.features:
        parts.append(f"all but {listed(data.roles.chosen(), _MOST_LEFT_OUT)} (on request)")
    if parts:
        yield f"Left out: {'; '.join(parts)}."


def _measure_section(findings: Findings) -> Section:
    meanings = (text for name, text in _MEANINGS.items() if name in findings.measures)
    return summary.measure_section(findings)._replace(caption=" ".join(meanings))


def _decile_section(findings: Findings) -> Section:
    if GINI not in findings.measures:
        return Section("", [])
    table = findings._deciles
    header = ("decile", "actual", "expected", "ratio")
    rows = [
        (str(decile), number(actual), number(expected), "" if np.isnan(ratio) else f"{ratio:.2f}")
        for decile, actual, expected, ratio in zip(*map(table.get, header), strict=True)
    ]
    caption = "Totals, from the lowest predictions to the highest."
    return Section("Actual against expected", rows, header, caption)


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
    section = summary.coefficient_section(findings, "Coefficients", _MOST_LISTED)
    return section._replace(caption=caption)


def _column_section(findings: Findings) -> Section:
    schema = findings._plan.data.schema
    table = schema.shown(_MOST_LISTED)
    caption = "Each LIBSVM index is a number, and 0 where it is absent."
    if schema.features:
        caption = "A gap in a number becomes the median. In a category, it is a level."
    if len(schema) > _MOST_LISTED:
        caption += f" These are the first {_MOST_LISTED:,} of {len(schema):,} columns."
    return Section("", list(zip(*table.values(), strict=True)), list(table), caption, is_text=True)
