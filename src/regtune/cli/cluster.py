"""``regtune fit --cluster``: the same procedure on numeric files that are never loaded whole."""

from collections.abc import Iterable
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import regtune
from regtune.cli.coefficients import Coefficients
from regtune.cli.evaluation import baseline_score
from regtune.cli.grids import requested_grid
from regtune.cli.models import Recipe, choose_model
from regtune.cli.options import (
    ColumnOptions,
    CommonOptions,
    FileOptions,
    ModelOptions,
    SearchOptions,
)
from regtune.cli.outputs import check_outputs
from regtune.cli.reading import read_options
from regtune.cli.report import Picture
from regtune.cli.summary import FitSummary, Fitted
from regtune.cli.task import with_fitted_target
from regtune.cli.terminal import Section, wants_progress, working
from regtune.cli.training import edge_note, without_edge_warnings
from regtune.tables import Dataset, Roles, TableEncoder
from regtune.tables.assembly import assemble
from regtune.tables.columns import Column
from regtune.tables.origin import Origin
from regtune.tables.wording import counted, listed, quoted

try:
    from regtune.distributed.census import MAX_CLASSES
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
    "test": "save the model with --out, and run predict",
}
_BY_VARIANCE = ("neg_mean_squared_error", "neg_root_mean_squared_error", "r2")


def fit_on_cluster(
    source: str,
    file: FileOptions,
    columns: ColumnOptions,
    model: ModelOptions,
    search: SearchOptions,
    common: CommonOptions,
    out: Path | None,
    notes: list[str],
) -> Fitted:
    assert search.cluster is not None
    _refuse_unsupported(file, columns, model, search, common)
    paths = find_paths(source)
    check_outputs({"--out": out, "--report": common.report}, paths)
    missing = read_options(file).missing
    files = open_files(paths, file.separator, file.decimal, missing, not file.no_header)
    roles = _choose_columns(files, columns, notes)
    features, target = list(roles.features), str(roles.target)
    others = [name for name in (target, roles.weight, roles.group) if name]
    table = files.read([*features, *others], as_text=[roles.group] if roles.group else [])

    with connected(search.cluster, common.jobs), without_edge_warnings() as edge_warnings:
        found = _look_over(table, roles, notes)
        recipe, targets = _choose_recipe(found, target, model, columns.log_target, common, notes)
        table = table.dropna(subset=[target]) if found.n_without_target else table
        y = _fitted_target(table[target], found, targets, recipe, columns.log_target)
        weight, group = (name and table[name] for name in (roles.weight, roles.group))
        spread = float(np.std(targets.y)) if recipe.name == "elasticnet" else 1.0
        estimator, unit = recipe.estimator(recipe.standardize, spread)
        grid = requested_grid(search, recipe)
        tuning = regtune.tune(
            estimator,
            table[features],
            y,
            grid=100 if grid is None else grid * unit,
            cv=search.folds,
            scoring=recipe.scoring,
            rule=search.rule,
            size_exponent=search.size_exponent,
            sample_weight=weight,
            groups=group,
            random_state=common.seed,
            progress=wants_progress(),
        )

    strengths = {k: getattr(tuning, k) / unit for k in ("grid", "best", "one_se", "chosen")}
    tuning = replace(tuning, **strengths)
    notes += [edge_note(tuning)] * bool(edge_warnings)
    has_baseline = recipe.has_classes or recipe.scoring in _BY_VARIANCE
    summary = FitSummary(
        data=_data_section(source, files, roles, found, recipe, columns.log_target),
        target=target,
        n_rows=found.n_rows,
        recipe=recipe,
        validation=f"{search.cv} folds{' of whole groups' * bool(roles.group)}, seed {common.seed}",
        tuning=tuning,
        gap=float(tuning.estimator.gap_),
        coefficients=_coefficients(tuning.estimator, features, found),
        baseline=baseline_score(targets, recipe, "loo", common.seed) if has_baseline else np.nan,
    )
    saved = _model_to_save(tuning.estimator, files, roles, found, file, columns.log_target)
    return Fitted(summary, saved, partial(_pictures, summary))


def _refuse_unsupported(
    file: FileOptions,
    columns: ColumnOptions,
    model: ModelOptions,
    search: SearchOptions,
    common: CommonOptions,
) -> None:
    for group in (file, columns, search):
        for name in (field.name for field in fields(group)):
            if name in _UNSUPPORTED and getattr(group, name):
                flag = "--" + name.replace("_", "-")
                raise ValueError(f"{flag} does not work with --cluster; {_UNSUPPORTED[name]}")
    if isinstance(search.folds, str):
        raise ValueError(f"--cv {search.cv} does not work with --cluster; give a count of folds")
    if model.loss == "hinge":
        raise ValueError("--loss hinge does not work with --cluster; use squared_hinge")
    if common.jobs and search.cluster != "local":
        raise ValueError("--jobs counts the workers of --cluster local; this cluster has its own")


def _choose_columns(files: Files, columns: ColumnOptions, notes: list[str]) -> Roles:
    """Return the roles, with `features` filled in."""
    names = list(files.sample.columns)
    roles = Roles(
        target=columns.target,
        features=columns.features or (),
        drop=columns.drop or (),
        weight=columns.weight,
        group=columns.group,
    ).resolve(names, notes)
    features = roles.candidates(names)
    if not features:
        raise ValueError("no column is left to be a feature")
    numbers = features + [roles.weight] * bool(roles.weight)
    if others := [name for name in numbers if name and not files.is_numeric(name)]:
        raise ValueError(
            f"--cluster takes columns of numbers, unlike {listed(others)}; leave them out with "
            "--drop, or see --decimal and --na"
        )
    return replace(roles, features=features)


def _look_over(table: Any, roles: Roles, notes: list[str]) -> Survey:
    target = str(roles.target)
    try:
        with working("Reading"):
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


def _choose_recipe(
    found: Survey,
    target: str,
    model: ModelOptions,
    log_target: bool,
    common: CommonOptions,
    notes: list[str],
) -> tuple[Recipe, Dataset]:
    """Also return a few targets, as they are fitted, that are distributed like all of them."""
    values = np.array(list(found.values), dtype=object if found.target is None else float)
    recipe = choose_model(model, values, target, is_table=True, scoring=common.scoring, notes=notes)
    weights = np.array(list(found.values.values()))
    few = Dataset(None, values, (), Column(target, "number"), Origin(), "", weights=weights)
    if recipe.has_classes:
        if log_target:
            raise ValueError("--log-target applies to a number, and the target is read as classes")
        if len(values) > MAX_CLASSES:
            raise ValueError(
                f"the target {quoted(target)} has more than {MAX_CLASSES:,} different values, "
                "too many to be classes; see --model and --target"
            )
        return recipe, with_fitted_target(few, recipe, log_target)
    if log_target and found.n_not_positive:
        raise ValueError(f"--log-target needs positive values, and {quoted(target)} has others")
    assert found.target is not None
    mean, variance = found.target.mean[int(log_target)], found.target.variance[int(log_target)]
    return recipe, replace(few, y=mean + np.sqrt(variance) * np.array([-1, 1]), weights=None)


def _fitted_target(y: Any, found: Survey, few: Dataset, recipe: Recipe, log_target: bool) -> Any:
    if found.target is None:
        return y
    if not recipe.has_classes:
        return np.log(y.astype(float)) if log_target else y
    labels = dict(zip(map(float, found.values), few.y.tolist(), strict=True))
    # A value that is not among them has no weight, so it may take any label.
    return y.map_partitions(_relabel, labels, few.y[0], meta=(y.name, few.y.dtype))


def _relabel(y: Any, labels: dict[float, Any], other: Any) -> Any:
    return y.astype(float).map(labels).fillna(other).astype(type(other))


def _coefficients(estimator: Any, features: list[str], found: Survey) -> Coefficients:
    assert found.features is not None
    values = np.atleast_2d(estimator.coef_)
    return Coefficients(
        names=features,
        columns=features,
        values=values,
        intercepts=np.broadcast_to(estimator.intercept_, len(values)),
        spread=np.sqrt(found.features.variance),
        classes=np.asarray(getattr(estimator, "classes_", [])).tolist(),
    )


def _data_section(
    source: str, files: Files, roles: Roles, found: Survey, recipe: Recipe, log_target: bool
) -> Section:
    kind = counted(len(files.paths), "CSV file" if files.csv_options else "Parquet file")
    target = quoted(roles.target) + f", {len(found.values):,} classes" * recipe.has_classes
    rows = [
        ("source", f"{source} ({kind}, on a cluster)"),
        ("rows", f"{found.n_rows:,}{', weighted' * bool(roles.weight)}"),
        ("columns", counted(len(roles.features), "number")),
        ("target", target + ", as its logarithm" * log_target),
    ]
    return Section("Data", rows)


def _model_to_save(
    estimator: Any, files: Files, roles: Roles, found: Survey, file: FileOptions, log_target: bool
) -> Any:
    """A median cannot be summed over partitions, so `predict` fills a gap with the mean."""
    assert found.features is not None
    means = pl.DataFrame(found.features.mean[None], schema=list(roles.features), orient="row")
    columns = [Column(name, "number") for name in roles.features]
    encoder = TableEncoder(columns, missing=read_options(file).missing).fit(means)
    del estimator.feature_names_in_  # The encoder finds the columns, and hands on a bare matrix.
    names = tuple(files.sample.columns) if file.no_header else ()
    origin = Origin(str(roles.target), files.csv_options.get("decimal"), names)
    return assemble(estimator, encoder=encoder, origin=origin, log_target=log_target)


def _pictures(summary: FitSummary) -> Iterable[Picture]:
    from regtune.cli.figures import tuning_pictures

    return tuning_pictures(summary)
