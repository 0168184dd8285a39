"""``regtune fit``."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from regtune.cli.coefficients import name_coefficients
from regtune.cli.evaluation import baseline_score, nested_score
from regtune.cli.folds import describe_folds
from regtune.cli.grids import parse_grid
from regtune.cli.options import (
    ColumnOptions,
    CommonOptions,
    FileOptions,
    ModelOptions,
    SearchOptions,
)
from regtune.cli.outputs import check_output_folder, check_outputs
from regtune.cli.publishing import print_result, write_pictures
from regtune.cli.report import Picture
from regtune.cli.summary import FitSummary, Fitted, data_section
from regtune.cli.task import prepare_task
from regtune.cli.terminal import noting, wants_progress
from regtune.cli.testing import check_test_source, evaluate_on
from regtune.cli.training import edge_note, train
from regtune.persistence import save


def run_fit(
    source: str,
    file: FileOptions,
    columns: ColumnOptions,
    model: ModelOptions,
    search: SearchOptions,
    common: CommonOptions,
    out: Path | None,
) -> None:
    parse_grid(search.grid)
    check_test_source(search.test, source)
    check_outputs({"--out": out, "--report": common.report}, [source, search.test])
    check_output_folder("--figures", common.figures)
    with noting() as notes:
        if search.cluster is None:
            fitted = _fit_in_memory(source, file, columns, model, search, common, notes)
        else:
            from regtune.cli.cluster import fit_on_cluster

            fitted = fit_on_cluster(source, file, columns, model, search, common, out, notes)
        summary = fitted.summary
        notes += summary.notes()
        title = f"Predicting {summary.target}"
        write_pictures(title, summary.sections(), fitted.pictures, common, notes)
        if out is not None:
            save(fitted.model, out)
    print_result(summary.sections(), summary.as_json, common, notes)


def _fit_in_memory(
    source: str,
    file: FileOptions,
    columns: ColumnOptions,
    model: ModelOptions,
    search: SearchOptions,
    common: CommonOptions,
    notes: list[str],
) -> Fitted:
    data, recipe = prepare_task(source, file, columns, model, common, notes)
    trained = train(data, recipe, search, common, wants_progress())
    if trained.is_still_improving:
        notes.append(edge_note(trained.tuning))
    validation = describe_folds(search.folds, data, common.seed)
    summary = FitSummary(
        data=data_section(source, data, recipe, columns.log_target),
        target=data.target.name,
        n_rows=len(data.y),
        recipe=recipe,
        validation=validation + (", on a subsample" if search.subsample else ""),
        tuning=trained.tuning,
        gap=float(trained.estimator.gap_),
        coefficients=name_coefficients(trained.estimator, trained.design, data),
        baseline=baseline_score(data, recipe, search.folds, common.seed),
    )
    test = None
    if search.test is not None:
        final = trained.model(data)
        test, scores = evaluate_on(search.test, file, columns, final, data, recipe, notes)
        summary = replace(summary, test=tuple(scores))
    if search.nested is not None:
        summary = replace(summary, nested=nested_score(data, recipe, search, common, search.nested))

    def pictures() -> Iterable[Picture]:
        from regtune.cli.figures import fit_pictures

        return fit_pictures(summary, trained, data, test)

    return Fitted(summary, trained.model(data, columns.log_target), pictures)
