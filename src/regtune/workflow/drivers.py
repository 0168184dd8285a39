"""The answer to "What drives it?", in sentences."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from regtune.common.wording import counted, listed, quoted
from regtune.evaluation.effects import RESIDUAL_CONFOUNDING
from regtune.tables.calendar import as_text
from regtune.tables.lookup import GAP_LEVEL
from regtune.tables.matrix import MISSING
from regtune.tables.terms.axes import Levels
from regtune.tables.terms.basis import Basis
from regtune.workflow.display import amount, number
from regtune.workflow.effects import unpenalized_columns
from regtune.workflow.findings import Findings
from regtune.workflow.options import CURVES, LINEAR, PAIRS
from regtune.workflow.scores import Score

STAGES = {
    None: "straight lines",
    LINEAR: "the named terms",
    CURVES: "curves",
    PAIRS: "curves and pairs",
}
_FREEDOMS = {
    LINEAR: "with the curves that were asked for",
    CURVES: "if effects may curve",
    PAIRS: "if effects may also depend on each other",
}
_SQUARED_SCORES = ("neg_mean_squared_error", "r2")
#: A smaller change in the error is not worth a clause.
_LEAST_CHANGE = 0.01
#: A ratio beyond this means nothing to a reader, and soon overflows.
_MOST_LOG_RATIO = 100
#: The card has room for so many estimates.
_MOST_EFFECTS = 3
#: A curve is described between these quantiles of its column, since few rows settle its ends.
_USUAL_RANGE = (0.025, 0.975)


def describe_terms(basis: Basis) -> str:
    counts = {"curve": len(basis.curves), "pair": len(basis.pairs)}
    parts = [counted(count, noun) for noun, count in counts.items() if count]
    return " and ".join(parts) or "straight lines"


def drivers(findings: Findings) -> Iterator[str]:
    coefficients = findings._coefficients
    estimated = unpenalized_columns(findings._plan)
    if estimated:
        yield from islice(_estimated_effects(findings), _MOST_EFFECTS)
        if findings._effects and RESIDUAL_CONFOUNDING in findings._effects.notes:
            yield "That may be off, since more columns seem to matter than the rows can allow for."
    if not coefficients.importance:
        yield "Nothing: the model uses no column."
        return
    if findings._verdict.is_noise:
        subject = "Nothing else" if estimated and findings._effects else "Nothing"
        yield f"{subject} that can be trusted, since it does not clearly beat a constant guess."
        return
    basis = findings._plan.basis
    n_used = len(_columns_of(coefficients.importance, basis))
    n_columns = len(findings._plan.data.columns or coefficients.columns)
    share = "all" if n_used == n_columns else f"{n_used:,} of the"
    if n_columns > 1:
        leading = listed(coefficients.dominant_columns(), 4)
        yield f"Mostly {leading}. It uses {share} {n_columns:,} columns."
    first = next(iter(coefficients.importance))
    if len(coefficients.values) == 1 and first not in (*basis.pairs, *estimated):
        yield from (_curve_effect if first in basis.curves else _plain_effect)(findings, first)
    pairs = {term.name: term.axes for term in basis.terms if len(term.axes) == 2}
    if used := [pairs[name] for name in coefficients.importance if name in pairs]:
        one, other = used[0]
        yield f"The effect of {quoted(one.name)} depends on {quoted(other.name)}."
    yield from _gains(findings)
    yield "These are associations, not causes, and columns that move together share the credit."


def _columns_of(names: Iterable[str], basis: Basis) -> set[str]:
    of_term = {term.name: [axis.column for axis in term.axes] for term in basis.terms}
    return {column for name in names for column in of_term.get(name, [name])}


def _gains(findings: Findings) -> Iterator[str]:
    if findings._outcome is None:
        return
    scores, winner = findings._outcome
    if winner is None:
        yield "Curves and pairs did not clearly beat straight lines."
        return
    clauses = []
    for stage in (stage for stage in _FREEDOMS if stage in scores):
        left = Score(findings.score.name, scores[stage]).error_left(scores[None])
        # A reader takes an error to be in the target's units.
        change = (left**0.5 if findings.score.name in _SQUARED_SCORES else left) - 1
        if abs(change) >= _LEAST_CHANGE:
            clauses.append(
                f"{abs(change):.0%} {'less' if change < 0 else 'more'} {_FREEDOMS[stage]}"
            )
    if clauses:
        yield f"Against straight lines, its error is {', and '.join(clauses)}."
    else:
        how = "a little" if scores[winner] > scores[None] else "no"
        yield f"With {STAGES[winner]} it does {how} better than with straight lines."
    if winner != [*scores][-1]:
        yield f"The further gain was not clear, so it keeps to {STAGES[winner]}."


def _estimated_effects(findings: Findings) -> Iterator[str]:
    effects = findings._effects
    if effects is None or effects.coef.ndim > 1:
        return
    coefficients = findings._coefficients
    for name, effect, ends in zip(effects.terms, effects.coef, effects.interval, strict=True):
        if np.isnan(ends).any() or name not in coefficients.names:
            yield f"These rows cannot tell the effect of {quoted(name)}."
            continue
        j = coefficients.names.index(name)
        if base := (coefficients.bases or {}).get(coefficients.columns[j]):
            step = 1.0
            change = f"{quoted(name)} in place of {quoted(base)}"
        else:
            step = _step(findings, j)
            change = f"{number(step)} more {quoted(name)}"
        start = f"Allowing for the other columns, {change}"
        yield from _consequence(findings, start, step * effect, step * ends)


def _step(findings: Findings, feature: int) -> float:
    """A round step near one standard deviation, since one unit may be nothing or everything."""
    coefficients = findings._coefficients
    columns = {column.name: column for column in findings._plan.data.columns}
    column = columns.get(coefficients.columns[feature])
    if column is not None and (column.low, column.high) == (0, 1):
        return 1.0
    return float(10.0 ** np.floor(np.log10(coefficients.spread[feature] or 1.0) + 0.5))


def _curve_effect(findings: Findings, name: str) -> Iterator[str]:
    """From its lowest point to its highest."""
    curve = findings.model.lookups().terms[name]
    (axis,) = curve.axes
    assert findings._drawn_rows is not None
    column, cells = findings._drawn_rows.of(axis.column)
    if isinstance(axis, Levels):
        labels = [quoted(level or GAP_LEVEL) for level in axis.levels]
        effects = curve.effects[:, 0]
    else:
        points = np.unique(np.clip(axis.knots, *np.nanquantile(cells, _USUAL_RANGE)))
        is_date = column.kind == "date"
        labels = as_text(points.round().tolist()) if is_date else list(map(number, points))
        effects = np.interp(points, axis.knots, curve.effects[:, 0])
    low, high = (labels[k] for k in (effects.argmin(), effects.argmax()))
    start = f"With the rest unchanged, {quoted(curve.name)} at {high} in place of {low}"
    yield from _consequence(findings, start, float(np.ptp(effects)))


def _plain_effect(findings: Findings, column: str) -> Iterator[str]:
    coefficients = findings._coefficients
    plan = findings._plan
    kind = {each.name: each.kind for each in plan.data.columns}.get(column, "number")
    is_its_own = np.array(coefficients.columns, object) == column
    effects = coefficients.contrasts[0] * coefficients.spread * is_its_own
    j = int(np.abs(effects).argmax())
    effect = coefficients.contrasts[0, j]
    name = quoted(coefficients.names[j])
    if kind != "category" and coefficients.names[j] == column + MISSING:
        start = f"With the rest unchanged, a gap in {quoted(column)} in place of its median"
    elif kind in ("number", "date"):
        step = _step(findings, j)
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
    yield from _consequence(findings, start, effect)


def _consequence(
    findings: Findings, start: str, effect: float, ends: Sequence[float] = ()
) -> Iterator[str]:
    coefficients = findings._coefficients
    plan = findings._plan
    target = plan.data.target
    if coefficients.ratio and abs(effect) < _MOST_LOG_RATIO:
        what = f"the odds of {quoted(plan.classes[1])}" if plan.classes else quoted(target.name)
        what = what if plan.data.events is None else "the risk of the event at any moment"
        sentence = f"{start} multiplies {what} by {np.exp(effect):.3g}"
        shown = [f"{np.exp(min(end, _MOST_LOG_RATIO)):.3g}" for end in ends]
    elif not (plan.classes or coefficients.ratio):
        sizes = [
            f"{amount(abs(each), target.unit)} {'more' if each > 0 else 'less'}"
            for each in (effect, *ends)
        ]
        sentence = f"{start} goes with {sizes[0]} {quoted(target.name)}"
        shown = sizes[1:]
    else:
        return
    if not shown:
        yield f"{sentence}."
        return
    doubt = ", so there may be no effect" if ends[0] <= 0 <= ends[1] else ""
    yield f"{sentence}. That is likely between {shown[0]} and {shown[1]}{doubt}."
