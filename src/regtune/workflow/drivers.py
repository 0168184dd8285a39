"""The answer to "What drives it?", in sentences."""

from collections.abc import Iterable, Iterator

import numpy as np

from regtune.common.score_names import readable
from regtune.common.wording import counted, listed, quoted
from regtune.tables.calendar import as_text
from regtune.tables.lookup import GAP_LEVEL
from regtune.tables.matrix import MISSING
from regtune.tables.terms.axes import Levels
from regtune.tables.terms.basis import Basis
from regtune.workflow.display import number
from regtune.workflow.findings import Findings
from regtune.workflow.options import CURVES, LINEAR, PAIRS
from regtune.workflow.scores import Score

_STAGES = {LINEAR: "the named terms", CURVES: "curves", PAIRS: "curves and pairs"}
#: A curve is described between these quantiles of its column, since few rows settle its ends.
_USUAL_RANGE = (0.025, 0.975)


def describe_terms(basis: Basis) -> str:
    counts = {"curve": len(basis.curves), "pair": len(basis.pairs)}
    parts = [counted(count, noun) for noun, count in counts.items() if count]
    return " and ".join(parts) or "straight lines"


def drivers(findings: Findings) -> Iterator[str]:
    coefficients = findings._coefficients
    if not coefficients.importance:
        yield "Nothing: the model uses no column."
        return
    if findings._verdict.is_noise:
        yield "Nothing that can be trusted, since the model does not clearly beat a constant."
        return
    basis = findings._plan.basis
    n_used = len(_columns_of(coefficients.importance, basis))
    n_columns = len(findings._plan.data.columns or coefficients.columns)
    share = "all" if n_used == n_columns else f"{n_used:,} of the"
    if n_columns > 1:
        leading = listed(coefficients.dominant_columns(), 4)
        yield f"Mostly {leading}. It uses {share} {n_columns:,} columns."
    first = next(iter(coefficients.importance))
    if len(coefficients.values) == 1 and first not in basis.pairs:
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
    scoring = findings.score.name
    name, sign = readable(scoring)
    clauses = []
    for stage in (stage for stage in _STAGES if stage in scores):
        change = Score(scoring, scores[stage]).error_left(scores[None]) - 1
        share = f" ({abs(change):.0%} {'less' if change < 0 else 'more'} error)"
        clause = f"{number(sign * scores[stage])} with {_STAGES[stage]}"
        clauses.append(clause + share * bool(abs(change) >= 0.01))
    *earlier, last = f"{number(sign * scores[None])} with straight lines", *clauses
    yield f"Its held-out {name} is {', '.join(earlier)}, and {last}."
    if winner != [*scores][-1]:
        yield f"The further gain was not clear, so it keeps to {_STAGES[winner]}."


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
    yield from _consequence(findings, start, effect)


def _consequence(findings: Findings, start: str, effect: float) -> Iterator[str]:
    coefficients = findings._coefficients
    plan = findings._plan
    target = quoted(plan.data.target.name)
    if coefficients.ratio and abs(effect) < 100:
        what = f"the odds of {quoted(plan.classes[1])}" if plan.classes else target
        what = what if plan.data.events is None else "the hazard"
        yield f"{start} multiplies {what} by {np.exp(effect):.3g}."
    elif not (plan.classes or coefficients.ratio):
        way = "more" if effect > 0 else "less"
        yield f"{start} goes with {number(abs(effect))} {way} {target}."
