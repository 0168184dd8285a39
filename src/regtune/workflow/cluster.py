"""A plan for numeric files that are never loaded whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from regtune.tables import Column, Dataset, Origin, Roles, TableEncoder
from regtune.tables.wording import counted, listed, quoted
from regtune.workflow.display import working
from regtune.workflow.options import Options, flag
from regtune.workflow.outputs import check_outputs
from regtune.workflow.plan import Plan, column_settings, read_options, roles_of
from regtune.workflow.recipe import Recipe, choose_recipe

try:
    from regtune.distributed.connection import connected
    from regtune.distributed.files import Files, find_paths, open_files
    from regtune.distributed.survey import Survey, survey
except ModuleNotFoundError as error:
    raise ValueError(f"--cluster needs Dask: pip install 'regtune[dask]' ({error})") from None

#: What to do instead, for each option that needs the rows in memory.
_UNSUPPORTED = {
    "encoding": "save the files as UTF-8 or Parquet",
    "header_row": "make the header each file's first line",
    "skip_footer": "remove the footers from the files",
    "sheet": "save the sheet as Parquet or CSV",
    "categorical": "encode the columns as numbers first",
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
    paths, missing = find_paths(source), read_options(options).missing
    check_outputs({"--out": options.out, "--report": options.report}, paths)
    files = open_files(paths, options.sep, options.decimal, missing, not options.no_header)
    roles = _choose_columns(files, options, notes)
    features, target = list(roles.features), str(roles.target)
    others = [name for name in (target, roles.weight, roles.group) if name]
    table = files.read([*features, *others], as_text=[roles.group] if roles.group else [])

    with connected(str(options.cluster), options.jobs):
        with working("Reading", options.progress):
            found = _look_over(table, roles, notes)
        assert found.features is not None
        values = np.array(list(found.values), dtype=object if found.target is None else float)
        recipe = choose_recipe(options, values, found.n_rows, target, True, notes)
        table = table.dropna(subset=[target]) if found.n_without_target else table
        kind = "CSV file" if files.csv_options else "Parquet file"
        fields = tuple(files.sample.columns) if options.no_header else ()
        data = Dataset(
            X=table[features],
            y=_fitted_target(table[target], values, found, recipe),
            columns=tuple(Column(name, "number") for name in features),
            target=Column(target, "number"),
            origin=Origin(target, files.csv_options.get("decimal"), fields),
            description=f"{counted(len(files.paths), kind)}, on a cluster",
            weights=table[roles.weight] if roles.weight else None,
            groups=table[roles.group] if roles.group else None,
        )
        variance = found.target.variance[int(options.log_target)] if found.target else 1.0
        estimator, unit = recipe.estimator(np.sqrt(variance))
        # A median cannot be summed over partitions, so `predict` fills a gap with the mean.
        means = pl.DataFrame(found.features.mean[None], schema=features, orient="row")
        encoder = TableEncoder(data.columns, missing=missing).fit(means)
        estimator.set_params(**column_settings(encoder, options, by_name=False))
        yield Plan(
            source=source,
            data=data,
            n_rows=found.n_rows,
            classes=sorted(recipe.fitted_target(values, target).tolist()) * recipe.has_classes,
            recipe=recipe,
            estimator=estimator,
            X=data.X,
            unit=unit,
            encoder=encoder,
            matrix=None,
            spread=np.sqrt(found.features.variance),
        )


def _refuse_unsupported(options: Options) -> None:
    for name in options.given(*_UNSUPPORTED):
        raise ValueError(f"{flag(name)} does not work with --cluster; {_UNSUPPORTED[name]}")
    if isinstance(options.folds, str):
        raise ValueError(f"--cv {options.cv} does not work with --cluster; give a count of folds")
    if options.loss == "hinge":
        raise ValueError("--loss hinge does not work with --cluster; use squared_hinge")
    if options.jobs and options.cluster != "local":
        raise ValueError("--jobs counts the workers of --cluster local; this cluster has its own")


def _choose_columns(files: Files, options: Options, notes: list[str]) -> Roles:
    """Return the roles, with `features` filled in."""
    names = list(files.sample.columns)
    roles = roles_of(options).resolve(names, notes)
    features = roles.candidates(names)
    if not features:
        raise ValueError("no column is left to be a feature")
    if others := [
        name for name in (*features, roles.weight) if name and not files.is_numeric(name)
    ]:
        raise ValueError(
            f"--cluster takes columns of numbers, unlike {listed(others)}; leave them out with "
            "--drop, or see --decimal and --na"
        )
    return replace(roles, features=features)


def _look_over(table: Any, roles: Roles, notes: list[str]) -> Survey:
    target = str(roles.target)
    try:
        found = survey(table, roles.features, target, roles.weight)
    except ValueError as error:
        raise ValueError(f"cannot read the files as numbers: {error}") from None
    if found.n_without_target:
        notes.append(f"Dropped {counted(found.n_without_target, 'row')} without a target.")
    if found.n_gaps:
        raise ValueError(
            f"--cluster cannot fill in {counted(sum(found.n_gaps.values()), 'missing value')} of "
            f"{listed(found.n_gaps)}; do that first, or use --drop. Infinity counts as missing"
        )
    if not found.values:
        raise ValueError(f"no row has a weight above 0 and a value of the target {quoted(target)}")
    return found


def _fitted_target(y: Any, values: np.ndarray, found: Survey, recipe: Recipe) -> Any:
    """`Recipe.fitted_target`, for a column whose distinct `values` alone are at hand."""
    if recipe.has_classes and values.dtype != object:
        labels = recipe.fitted_target(values, y.name)
        relabelled = dict(zip(values.tolist(), labels.tolist(), strict=True))
        # A value that is not among them has no weight, so it may take any label.
        return y.map_partitions(_relabel, relabelled, labels[0], meta=(y.name, labels.dtype))
    if recipe.options.log_target and found.n_not_positive:
        raise ValueError(f"--log-target needs positive values, and {quoted(y.name)} has others")
    return np.log(y.astype(float)) if recipe.options.log_target else y


def _relabel(y: Any, labels: dict[float, Any], other: Any) -> Any:
    return y.astype(float).map(labels).fillna(other).astype(type(other))
