"""Estimates with standard errors: of the ``--unpenalized`` columns, or without a penalty of all."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from regtune.common.arrays import Indices, side_by_side
from regtune.common.notices import silenced
from regtune.common.wording import listed
from regtune.estimators.binding import Binding
from regtune.estimators.columns import Columns
from regtune.estimators.inference import Inference
from regtune.evaluation.effects import estimate
from regtune.files.names import NameIndex, distinct_names
from regtune.tables.matrix import MISSING
from regtune.workflow.display import working
from regtune.workflow.plan import Plan
from regtune.workflow.related import clusters_of


def has_penalty(plan: Plan) -> bool:
    return plan.recipe.strengths() != [np.inf if plan.recipe.kind.parameter == "C" else 0.0]


def unpenalized_columns(plan: Plan) -> list[str]:
    index = NameIndex([column.name for column in plan.data.columns])
    return index.find_all(plan.options.unpenalized or (), "--unpenalized")


def effects_to_report(plan: Plan, lines: Plan | None, notes: list[str]) -> Inference | None:
    """None where the options ask for none, or a note says why there are none."""
    if has_penalty(plan):
        if not plan.options.unpenalized:
            return None
        notes.append(
            f"In the model, {listed(unpenalized_columns(plan))} takes some of the credit that the "
            "shrunken columns lose, so its coefficient there is no estimate of its effect."
        )
    try:
        with working("Estimating", plan.options.progress):
            return estimate_effects(plan, lines)
    except ValueError as error:
        notes.append(f"There are no estimates with intervals. {error}")
        return None


def estimate_effects(plan: Plan, lines: Plan | None, are_copies: bool = False) -> Inference:
    """`lines` is the plan of straight lines, where terms have taken their place in `plan`."""
    if has_penalty(plan) and not plan.options.unpenalized:
        raise ValueError(
            "A penalty biases every coefficient. Name the few whose effects you want in "
            "--unpenalized, or fit without a penalty, as --model ols does."
        )
    if plan.matrix is None:
        raise ValueError("Standard errors need the rows in memory; leave out --cluster.")
    # A column that the terms have dropped may still be tied to the treatment.
    plain = lines if lines is not None and has_penalty(plan) else plan
    X, features = _plain_features(plain)
    n_plain = len(features)
    if width := plan.basis.width:
        X = side_by_side(X, plan.matrix[:, -width:])
        features += plan.features()[-width:]
    sources, names = zip(*features, strict=True)

    estimator, _ = plan.recipe.estimator(1.0, **dict(plan.recipe.estimates))
    named: Indices | None
    if has_penalty(plan):
        free = unpenalized_columns(plan)
        gaps = {name + MISSING for name in plain.encoder.gaps_} if plain.encoder else set()
        named = np.flatnonzero(
            [source in free and name not in gaps for source, name in features[:n_plain]]
        )
    else:
        estimator.set_params(**{estimator._unit.name: estimator._unit.unpenalized})
        named = np.arange(n_plain) if width else None
    with silenced():
        binding = Binding.of(estimator, X, plan.data.targets, **plan.data.row_keywords)
    columns = Columns(len(names), distinct_names(names), sources)
    binding = replace(binding, columns=columns, library=plan.library)
    return estimate(binding, named, clusters_of(plan.data), are_copies)


def _plain_features(plan: Plan) -> tuple[Any, list[tuple[str, str]]]:
    """Those that belong to no term, in the units of their columns."""
    features = plan.features()
    scale = plan.scales()
    kept = np.flatnonzero(np.isfinite(scale[: len(scale) - plan.basis.width]))
    if len(kept) == len(scale) and (scale == 1).all():
        return plan.matrix, features
    X = plan.matrix[:, kept] * scale[kept]
    return X.tocsr() if sp.issparse(X) else X, [features[j] for j in kept]
