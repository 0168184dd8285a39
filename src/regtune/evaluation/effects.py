"""`infer`: estimates with robust errors, also for a few columns among many penalized controls."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from regtune.common.arrays import Floats, Indices, Mask, is_partitioned, numbered
from regtune.common.wording import counted, listed
from regtune.data import inputs
from regtune.data.rows import Rows
from regtune.estimators import pipelines
from regtune.estimators.arguments import check_choice, check_number
from regtune.estimators.binding import Binding
from regtune.estimators.columns import Columns
from regtune.estimators.estimates import Estimates, check_regular
from regtune.estimators.inference import WEIGHT_READINGS, Inference, check_observations
from regtune.estimators.regression import LinearRegression, Ridge
from regtune.evaluation.controls import ForwardSelection, fit_columns
from regtune.families.risk_sets import EVENT
from regtune.tuning.twins.base import TunedModel

#: Of a fit without a penalty. Their Hessian takes 200 MB, and a minute to decompose.
_MOST_TERMS = 5_000
#: Least squares is unbiased with any number of controls, and keeps all up to so many rows for each.
_ROWS_PER_CONTROL = 5
#: Another model's estimate is inflated by about its terms over its n events. That stays within a
#: third of a standard error up to so many terms for each √n, and so many events for each term.
_TERMS_PER_ROOT = 2
_EVENTS_PER_CONTROL = 10
#: A control that enters by chance takes the degrees of freedom of so many, being the pick of all.
_COST_OF_CHANCE = 15
#: Selection ends at so many events for each control.
_FEWEST_EVENTS = 3
#: Levels whose weights agree to so many decimals are equally common, and the first is taken.
_TIE_DIGITS = 9
_CONFOUNDING_LEVEL = 0.01
RESIDUAL_CONFOUNDING = (
    "The controls that were left out seem to matter together, and would then leave a bias that the "
    "intervals do not show."
)


def infer(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    columns: Any = None,
    groups: ArrayLike | None = None,
    level: float = 0.95,
    sample_weight: ArrayLike | None = None,
    weights: str = "precision",
    offset: ArrayLike | None = None,
    trials: ArrayLike | None = None,
    strata: ArrayLike | None = None,
) -> Inference:
    """Estimate coefficients, with robust or clustered standard errors.

    A penalty biases every coefficient, also one that it leaves free: that one takes the credit
    that its shrunken neighbours lose. So with a penalty, the other columns are taken as controls.
    Those that matter to y or to the named `columns` are chosen by double selection, and the model
    is fitted to them without a penalty. The estimator's own strength plays no part.

    Parameters
    ----------
    estimator : estimator or Pipeline
        Any of regtune's with a smooth loss, plain or tuned. It need not be fitted, and is not
        changed. A control whose penalty factor is 0 is always kept, and one with ``inf`` never.
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
    y : array-like
    columns : name or position, or a sequence of them, optional
        What to estimate. After a pipeline's encoder, a category's levels are measured against the
        commonest. By default: all terms, or with a penalty those whose factor is 0.
    groups : array-like of shape (n_samples,), optional
        Labels of rows that may depend on each other, such as a patient's visits.
    level : float, default=0.95
        The coverage of the intervals.
    sample_weight, offset, trials, strata : array-like of shape (n_samples,), optional
        As for the estimator's ``fit``.
    weights : {"precision", "frequency"}, default="precision"
        Whether a row of weight k is one observation, as in a survey, or k copies.

    Returns
    -------
    Inference

    Examples
    --------
    >>> from regtune import Lasso
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(400, 400))
    >>> X[:, 0] += X[:, 1:6].sum(axis=1)
    >>> y = 0.5 * X[:, :6].sum(axis=1) + random.normal(size=400)
    >>> infer(Lasso(), X, y, columns=0).interval.round(1)
    array([[0.4, 0.6]])
    """
    level = check_number(level, "level", 0, 1)
    check_choice(weights, "weights", WEIGHT_READINGS)
    if is_partitioned(X, y):
        raise ValueError("X and y must be in memory. Call compute() on them, or on a sample.")
    by_row: dict[str, Any] = {"offset": offset, "trials": trials, "strata": strata}
    _check_roles(pipelines.last_step(estimator), by_row)
    binding = Binding.of(_plain(estimator), X, y, sample_weight, **by_row)
    has_seen_y = binding.source is not None and binding.source.depends_on_y(binding.whole.data.X)
    if has_seen_y or binding.is_resampled:
        raise ValueError(
            "A step of the pipeline resamples the rows or looks at y, which standard errors cannot "
            "allow for. Leave it out: infer chooses the controls itself."
        )
    groups = inputs.check_groups(groups, len(binding.rows.weight))
    if groups is not None and binding.source is not None:  # Its steps saw only rows with weight.
        groups = groups[binding.rows.weight > 0]
    named = None if columns is None else _find(columns, binding.columns)
    return replace(estimate(binding, named, groups, weights == "frequency"), level=level)


def estimate(binding: Binding, named: Indices | None, groups: Any, are_copies: bool) -> Inference:
    """`infer`, for the columns at these positions."""
    model = binding.model
    rows = binding.whole
    check_regular(model)
    clusters = None if groups is None else numbered(groups)
    labelling = binding.final._labelling(binding.columns)._replace(library=binding.library)
    names = np.array(labelling.columns, dtype=object)
    factors = _factors(binding)
    has_penalty = bool((np.isfinite(factors) & (factors > 0)).any())
    is_whole = named is None and not has_penalty
    if named is None:
        named = np.flatnonzero(factors == 0)
    if not len(named):
        raise ValueError(
            "With a penalty, infer needs columns=[...]: the few whose effects you want. For all "
            "terms, give it an estimator without a penalty (alpha=0 or C=np.inf)."
        )
    references = _reference_levels(binding, named)
    treatments = named[~np.isin(named, references)]
    factors[named] = np.inf
    candidates = (factors > 0) & (factors < np.inf)
    selection = ForwardSelection(model, rows, treatments, candidates, clusters)
    controls, notes = _controls(selection, np.flatnonzero(factors == 0))
    if references:
        notes.append(f"Levels are measured against {listed(names[references], len(references))}.")

    used = np.append(treatments, controls)
    if (n_terms := len(used) * rows.data.n_outputs) > _MOST_TERMS:
        raise ValueError(f"Standard errors are limited to {_MOST_TERMS:,} terms; got {n_terms:,}.")
    check_observations(rows.n_observations(are_copies), len(used), len(rows.rows))
    labelling = labelling._replace(columns=names[used].tolist())
    estimates = Estimates(model, *fit_columns(model, rows, used), labelling)
    found = estimates.robust(None if is_whole else np.arange(len(treatments)), clusters, are_copies)
    return replace(found, controls=tuple(names[np.sort(controls)]), notes=(*notes, *found.notes))


def _controls(selection: ForwardSelection, free: Indices) -> tuple[Indices, list[str]]:
    """Return the free controls and those of the candidates to keep, and how they were chosen."""
    candidates = np.flatnonzero(selection.candidates)
    if not len(candidates):
        return free, []
    rows = selection.rows
    n_events = _count_events(rows)
    n_independent = n_events
    if selection.clusters is not None:
        n_independent = min(n_events, len(np.unique(selection.clusters[rows.rows])))
    if selection.model.family.is_quadratic:
        room = n_independent / _ROWS_PER_CONTROL
    else:
        room = min(n_independent / _EVENTS_PER_CONTROL, _TERMS_PER_ROOT * np.sqrt(n_independent))
        room /= rows.data.n_outputs
    total = counted(len(free) + len(candidates), "control")
    n_fixed = len(selection.treatments) + len(free)
    most_terms = _MOST_TERMS // rows.data.n_outputs - n_fixed
    if len(candidates) <= min(room - n_fixed, most_terms):
        return np.append(free, candidates), [f"Adjusted for the {total}, without a penalty."]

    most = min(n_events // _FEWEST_EVENTS // rows.data.n_outputs, most_terms)
    controls = selection.run(free, np.sqrt(n_independent) / _COST_OF_CHANCE, most)
    notes = [f"Adjusted for {len(controls):,} of the {total}, chosen by double selection."]
    is_cut_short = len(controls) - len(free) >= most and most < len(candidates)
    if is_cut_short or selection.p_of_residual_confounding(controls) < _CONFOUNDING_LEVEL:
        notes.append(RESIDUAL_CONFOUNDING)
    return controls, notes


def _count_events(rows: Rows) -> int:
    """The rows that carry the information: events, or else those without the commonest outcome."""
    y = rows.data.y[rows.rows]
    if rows.data.is_one_outcome:
        return int(np.count_nonzero(y[:, EVENT]))
    return int(len(y) - np.unique(y, axis=0, return_counts=True)[1].max() + 1)


def _factors(binding: Binding) -> Floats:
    """Of each column's penalty."""
    model = binding.model
    factors: Floats = np.ones(binding.columns.count)
    if model.penalty_factors is not None:
        factors = model.penalty_factors.copy()
    if not binding.final._has_penalty:
        factors[np.isfinite(factors)] = 0.0
    return factors


def _reference_levels(binding: Binding, named: Indices) -> list[int]:
    """Of each category, the commonest level. With all its levels, none could be estimated."""
    sources = binding.columns.sources
    if sources is None or not binding.model.free_intercept:
        return []
    rows = binding.whole
    members: dict[Any, list[int]] = {}
    for column in named.tolist():
        members.setdefault(sources[column], []).append(column)
    references = []
    for source, columns in members.items():
        if source is None or len(columns) < 2:
            continue
        is_set = rows.data.X[:, columns][rows.rows] != 0
        if (is_set.sum(axis=1) == 1).all():
            sizes = (rows.weight @ is_set).round(_TIE_DIGITS)
            references.append(columns[int(np.argmax(sizes))])
    return references


def _find(given: Any, columns: Columns) -> Indices:
    """A name of the table's stands for all that a pipeline has made of that column."""
    found = [j for name in np.ravel(np.array(given, object)) for j in _positions(name, columns)]
    if not found:
        raise ValueError("columns must name at least one column.")
    return np.array([*dict.fromkeys(found)])


def _positions(name: Any, columns: Columns) -> Iterator[int]:
    is_own: Mask = np.zeros(columns.count, dtype=bool)
    for labels in (columns.names, columns.sources):
        if labels is not None:
            is_own |= [label == name for label in labels]
    is_position = isinstance(name, Integral) and not isinstance(name, bool)
    if is_own.any():
        yield from np.flatnonzero(is_own).tolist()
    elif is_position and -columns.count <= int(name) < columns.count:
        yield int(name) % columns.count
    else:
        known = f"X has {counted(columns.count, 'column')}, and no names"
        if columns.names is not None:
            known = f"The columns are {inputs.some_of(list(columns.names))}"
        raise ValueError(f"columns names an unknown column: {name!r}. {known}.")


def _plain(estimator: Any) -> Any:
    """The same model as a `Binding` takes it: with a strength of its own, even if that is 0."""
    final = pipelines.last_step(estimator)
    if isinstance(final, LinearRegression):
        final = Ridge(0.0, fit_intercept=final.fit_intercept, positive=final.positive)
    elif isinstance(final, TunedModel):
        final = final._plain_estimator()
    elif getattr(final, "penalty", "") is None:
        final = clone(final).set_params(penalty="l2", C=np.inf, alpha=None)
    return pipelines.ending_in(estimator, final)


def _check_roles(final: Any, by_row: dict[str, Any]) -> None:
    """The model of a table finds these by name, and its user may expect the same here."""
    was_used = {
        "offset": getattr(final, "uses_offset_", False),
        "strata": getattr(final, "strata_", None) is not None,
    }
    for name in was_used:
        if was_used[name] and by_row[name] is None:
            raise ValueError(f"estimator was fitted with {name}=, so infer needs that too.")
