"""A plan for numeric files that are never loaded whole."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from regtune.common.wording import counted, listed, quoted
from regtune.tables import Column, Roles, Schema, TableEncoder
from regtune.tables.columns import LEFT_OUT, label_type_of
from regtune.tables.values import Values
from regtune.workflow.display import working
from regtune.workflow.options import Options, flag
from regtune.workflow.outputs import check_outputs
from regtune.workflow.plan import Plan, column_settings, outputs_of, read_options, roles_of
from regtune.workflow.recipe import Recipe, choose_recipe
from regtune.workflow.related import OVERRULING

try:
    import dask

    from regtune.distributed.connection import connected
    from regtune.tables.cluster.files import Files, find_paths, open_files
    from regtune.tables.cluster.survey import Survey, survey
except ModuleNotFoundError as error:
    raise ValueError(f"--cluster needs Dask: pip install 'regtune[dask]' ({error})") from None

#: What to do instead, for each option that needs the rows in memory.
_UNSUPPORTED = {
    "categorical": "encode the columns as numbers first",
    "ordered": "encode the columns as numbers first",
    "text": "encode the columns as numbers first",
    "time": "use --group with a column of periods",
    "subsample": "fit a sample of the rows without --cluster",
    "nested": "hold out some files, and run predict on them",
    "foldid": "use --group",
    "keep_predictions": "save the model with --out, and run predict",
    **dict.fromkeys(["offset", "exposure", "event", "strata"], "fit the rows in memory"),
    "test": "save the model with --out, and run predict",
}


@contextmanager
def plan_on_cluster(source: str, options: Options, notes: list[str]) -> Iterator[Plan]:
    """The plan's rows can be used until the block ends."""
    _refuse_unsupported(options)
    options.refuse_terms("leave out --cluster")
    paths = find_paths(source)
    check_outputs(outputs_of(options), paths)
    files = open_files(paths, read_options(options), roles_of(options), notes)
    if not (options.independent or options.group):
        files = _with_related_rows(files, notes)
    roles = files.roles
    target = files.sample.target.name

    with connected(str(options.cluster), options.jobs):
        with working("Reading", options.progress):
            table = files.read()
            found = _look_over(table, roles, notes)
        assert found.features is not None
        mean = found.features.mean
        spread = np.sqrt(found.features.variance)
        varies = spread > 1e-12 * np.abs(mean)
        columns = tuple(compress(files.sample.columns, varies))
        features = [column.name for column in columns]
        if not features:
            raise ValueError("no column is left to be a feature: they are all constant")
        if not varies.all():
            notes.append(f"Left out as constant: {listed(compress(roles.features, ~varies))}.")
        schema = _surveyed(files, columns, found)
        values = np.array(list(found.values), dtype=object if found.target is None else float)
        typed = schema.target.typed(values)
        recipe = choose_recipe(options, typed, found.n_rows, schema.target, True, notes)
        table = table.dropna(subset=[target]) if found.n_without_target else table
        data = replace(
            files.sample,
            identifiers=None,
            dates=None,
            calendar=None,
            y=_fitted_target(table[target], values, typed, found, recipe),
            schema=schema,
            weights=table[roles.weight] if roles.weight else None,
            groups=table[roles.group] if roles.group else None,
        )
        variance = found.target.variance[int(options.log_target)] if found.target else 1.0
        estimator, unit = recipe.estimator(np.sqrt(variance))
        # A median cannot be summed over partitions, so `predict` fills a gap with the mean.
        means = Values(data.columns, mean[None, varies], np.empty((1, 0), int), np.empty((1, 0)))
        encoder = TableEncoder(data.columns, missing=schema.missing).fit(means)
        estimator.set_params(**column_settings(encoder, options, {}, by_name=False))
        yield Plan(
            source=source,
            data=data,
            n_rows=found.n_rows,
            classes=sorted(recipe.fitted_target(typed, target).tolist()) * recipe.has_classes,
            recipe=recipe,
            estimator=estimator,
            X=table[features],
            unit=unit,
            encoder=encoder,
            matrix=None,
            spread=spread[varies],
        )


def shift_to_mean_on_cluster(plan: Plan, estimator: Any) -> float:
    """`shift_to_mean`, from the training rows. They are so many that those are not overfitted."""
    weights = 1.0 if plan.data.weights is None else plan.data.weights
    totals = [(np.exp(logs) * weights).sum() for logs in (plan.data.y, estimator.predict(plan.X))]
    actual, predicted = dask.compute(*totals)
    return float(np.log(actual / predicted))


def _with_related_rows(files: Files, notes: list[str]) -> Files:
    """Group by an identifier that repeats in the first block of rows."""
    sample = files.sample
    if sample.dates is not None:
        notes.append(
            f"On a cluster, dependence along {listed(sample.dates.columns)} is not checked. If the "
            "rows are a series in time, pass a column of periods to --group."
        )
    for labels in () if sample.identifiers is None else sample.identifiers:
        if labels.name not in files.roles.features and not labels.has_nulls():
            notes.append(
                f"The identifier {quoted(labels.name)} repeats, so the rows that share one stay "
                f"in one fold; {OVERRULING}."
            )
            return replace(files, roles=replace(files.roles, group=labels.name))
    return files


def _refuse_unsupported(options: Options) -> None:
    for name in options.given(*_UNSUPPORTED):
        raise ValueError(f"{flag(name)} does not work with --cluster; {_UNSUPPORTED[name]}")
    if isinstance(options.folds, str):
        raise ValueError(f"--cv {options.cv} does not work with --cluster; give a count of folds")
    if options.loss == "hinge":
        raise ValueError("--loss hinge does not work with --cluster; use squared_hinge")
    if options.jobs and options.cluster != "local":
        raise ValueError("--jobs counts the workers of --cluster local; this cluster has its own")


def _look_over(table: Any, roles: Roles, notes: list[str]) -> Survey:
    target = str(roles.target)
    found = survey(table, roles.features, target, roles.weight)
    if found.n_without_target:
        notes.append(f"Dropped {counted(found.n_without_target, 'row')} without a target.")
    if found.n_gaps:
        raise ValueError(
            f"--cluster cannot fill in {counted(sum(found.n_gaps.values()), 'missing value')} of "
            f"{listed(found.n_gaps)}; do that first, or use --drop"
        )
    if not found.values:
        raise ValueError(f"no row has a weight above 0 and a value of the target {quoted(target)}")
    return found


def _surveyed(files: Files, features: Sequence[Column], found: Survey) -> Schema:
    """Return the schema with the ranges and the classes of all the rows, and not of the first."""

    def with_range(column: Column) -> Column:
        low, high = found.ranges.get(column.name, (None, None))
        return replace(column, low=low, high=high, gaps=0.0)

    sample = files.sample
    roles = files.roles
    target = replace(
        with_range(sample.target),
        gaps=found.n_without_target / (found.n_rows + found.n_without_target),
    )
    if target.kind == "category":
        levels = sorted(found.values)
        has_own_type = target.label_type == label_type_of(levels)
        target = replace(
            target, levels=tuple(levels), label_type=target.label_type if has_own_type else "text"
        )
    others = [target]
    if roles.weight:
        others.append(with_range(Column(roles.weight, "number", role="weight")))
    if roles.group:
        others.append(Column(roles.group, "category", role="group"))
    others += [c for c in sample.schema.others if c.role == LEFT_OUT and c.name != roles.group]
    kept = set(features)
    others += [
        Column(c.name, c.kind, role=LEFT_OUT, reason="constant")
        for c in sample.columns
        if c not in kept
    ]
    return Schema(tuple(map(with_range, features)), tuple(others), sample.schema.missing)


def _fitted_target(
    y: Any, values: np.ndarray, typed: np.ndarray, found: Survey, recipe: Recipe
) -> Any:
    """`Recipe.fitted_target`, for a column whose distinct `values` alone are at hand."""
    if recipe.has_classes and typed.dtype != object:
        labels = recipe.fitted_target(typed, y.name)
        relabelled = dict(zip(values.tolist(), labels.tolist(), strict=True))
        # A value that is not among them has no weight, so it may take any label.
        return y.map_partitions(_relabel, relabelled, labels[0], meta=(y.name, labels.dtype))
    if recipe.options.log_target and found.n_not_positive:
        raise ValueError(f"--log-target needs positive values, and {quoted(y.name)} has others")
    return np.log(y.astype(float)) if recipe.options.log_target else y


def _relabel(y: Any, labels: dict[Any, Any], other: Any) -> Any:
    return y.map(labels).fillna(other).astype(type(other))
