"""The commands and their arguments."""

from pathlib import Path
from typing import Annotated

import typer

from regtune import __version__
from regtune.cli.options import (
    ColumnOptions,
    CommonOptions,
    FileOptions,
    Grid,
    ModelOptions,
    SearchOptions,
    with_option_groups,
)

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A CSV, text, Excel, Parquet or LIBSVM file; - for standard input; or sample:iris, "
        "sample:iris-sepal, sample:diabetes, sample:breast-cancer.",
    ),
]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"regtune {__version__}")
        raise typer.Exit


@app.callback()
def regtune(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Fit regularized linear models, and tune them by cross-validation."""


@app.command()
@with_option_groups
def fit(
    data: Data,
    columns: ColumnOptions,
    model: ModelOptions,
    search: SearchOptions,
    file: FileOptions,
    common: CommonOptions,
    out: Annotated[
        Path | None, typer.Option(metavar="MODEL.json", help="Save the model, for predict.")
    ] = None,
) -> None:
    """Tune a model on a data file, and fit it to all the rows."""
    from regtune.cli.fit import run_fit

    run_fit(data, file, columns, model, search, common, out)


@app.command()
@with_option_groups
def study(
    data: Data,
    columns: ColumnOptions,
    model: ModelOptions,
    file: FileOptions,
    common: CommonOptions,
    grid: Grid = None,
    fractions: Annotated[
        str, typer.Option(metavar="F,F,...", help="Training sizes, as fractions of the rows.")
    ] = "0.3,0.5,0.7",
    splits: Annotated[
        int, typer.Option(metavar="N", min=2, max=100_000, help="Random splits for each size.")
    ] = 250,
) -> None:
    """Show how the best strength changes with the number of training rows."""
    from regtune.cli.study import run_study

    run_study(data, file, columns, model, common, grid, fractions, splits)


@app.command()
@with_option_groups
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL.json", help="A model from fit --out.")],
    data: Data,
    file: FileOptions,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")
    ] = None,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLS", help="Copy these columns to the output.")
    ] = None,
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="The name of the column of predictions.")
    ] = "prediction",
) -> None:
    """Write a saved model's predictions as CSV, one row for each row of the data."""
    from regtune.cli.predict import run_predict

    run_predict(model, data, file, out, proba=proba, keep=keep or [], name=name)


@app.command()
def warmup() -> None:
    """Compile the solvers now, so that later fits start at once."""
    from regtune.cli.warmup import run_warmup

    run_warmup()
