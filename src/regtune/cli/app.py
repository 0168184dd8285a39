"""The commands and their arguments."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, get_args

import typer
from typer.core import TyperCommand, TyperGroup

import regtune
from regtune.cli.terminal import print_result, printing_notes
from regtune.workflow.options import COLUMNS, COMMON, FILE, MODEL, TERMS, TUNING, Options, flag


class _BareSwitches:
    """Typer would show ``--help <bool>``, though a switch takes no value."""

    def get_params(self, ctx: Any) -> Any:
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


class _Group(_BareSwitches, TyperGroup): ...


class _Command(_BareSwitches, TyperCommand): ...


app = typer.Typer(
    cls=_Group, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
)

Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A CSV, text, Excel, Parquet, LIBSVM, ARFF, Stata or SPSS file; "
        "- for standard input; or sample:iris, sample:iris-sepal, sample:diabetes, "
        "sample:breast-cancer, sample:deliveries, sample:coaching, sample:patients, "
        "sample:policies.",
    ),
]


AsJson = Annotated[
    bool, typer.Option("--json", help="Print the result as JSON.", rich_help_panel=COMMON)
]
# In Python these take more than text.
_AS_TYPED: dict[str, Any] = {
    **dict.fromkeys(["grid", "cv", "test", "size_exponent", "scoring"], str | None),
    **dict.fromkeys(["pairs", "ordered"], list[str] | None),
}
_NOT_COMPARED = ("model", "alpha", "C", "test", "cluster", "keep_predictions", "out", "horizon")


def _with_flags(*wanted: str, but: Sequence[str] = ()) -> Callable[..., Any]:
    """Give a command the options of these names or panels, as its ``**keywords``."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        *own, _ = inspect.signature(command).parameters.values()

        @functools.wraps(command)
        def shown(**values: Any) -> None:
            _import_sklearn_alone()
            command(**values)

        signature = inspect.Signature([*own, *_flags(wanted, but)])
        shown.__signature__ = signature  # type: ignore[attr-defined]
        shown.__annotations__ = {name: p.annotation for name, p in signature.parameters.items()}
        return shown

    return decorate


def _import_sklearn_alone() -> None:
    """scikit-learn would import pandas and PyArrow if they are installed: 60 MB that go unused."""
    if "pandas" not in sys.modules:
        sys.modules["pandas"] = None  # type: ignore[assignment]
        try:
            import sklearn  # noqa: F401
        finally:
            del sys.modules["pandas"]


def _flags(wanted: Sequence[str], but: Sequence[str]) -> Iterable[inspect.Parameter]:
    for field in fields(Options):
        kind, shown = get_args(field.type) or (None, None)
        if shown and {field.name, shown.panel} & {*wanted} and field.name not in but:
            option = typer.Option(
                flag(field.name),
                metavar=shown.metavar,
                help=shown.help,
                min=shown.min,
                max=shown.max,
                rich_help_panel=shown.panel,
            )
            yield inspect.Parameter(
                field.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=field.default,
                annotation=Annotated[_AS_TYPED.get(field.name, kind), option],
            )


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"regtune {regtune.__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Fit regularized linear models, and tune them by cross-validation."""


@app.command(cls=_Command)
@_with_flags(COLUMNS, MODEL, TERMS, TUNING, FILE, COMMON)
def fit(data: Data, as_json: AsJson = False, **keywords: Any) -> None:
    """Tune a model on a data file, and fit it to all the rows."""
    from regtune.workflow.summary import sections

    if keywords["keep_predictions"] and not as_json:
        raise ValueError("--keep-predictions adds to the output of --json; give that too")
    with printing_notes() as notes:
        analysis = regtune.fit(data, **keywords)
        notes[:0] = analysis.notes
    print_result(analysis.to_dict() if as_json else sections(analysis))


@app.command(cls=_Command)
@_with_flags(COLUMNS, MODEL, TUNING, FILE, COMMON, but=_NOT_COMPARED)
def compare(
    data: Data,
    models: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMES", help="Such as ridge,lasso or logistic,logistic:l1,svm."),
    ] = None,
    as_json: AsJson = False,
    **keywords: Any,
) -> None:
    """Score several tuned models on the same outer folds, and say which differences are noise."""
    from regtune.workflow.comparison import compare_on_table

    options = Options(**keywords)
    with printing_notes() as notes:
        sections, numbers = compare_on_table(data, options, models or [], notes)
    print_result(numbers | {"notes": notes} if as_json else sections)


@app.command(cls=_Command)
@_with_flags(COLUMNS, MODEL, "grid", FILE, COMMON, but=["out"])
def study(
    data: Data,
    fractions: Annotated[
        str, typer.Option(metavar="F,F,...", help="Training sizes, as fractions of the rows.")
    ] = "0.3,0.5,0.7",
    splits: Annotated[
        int, typer.Option(metavar="N", min=2, max=100_000, help="Random splits for each size.")
    ] = 250,
    as_json: AsJson = False,
    **keywords: Any,
) -> None:
    """Show how the best strength changes with the number of training rows."""
    from regtune.workflow.study import study_table

    options = Options(**keywords)
    with printing_notes() as notes:
        sections, numbers = study_table(data, options, fractions, splits, notes)
    print_result(numbers | {"notes": notes} if as_json else sections)


@app.command(cls=_Command)
@_with_flags(FILE, "force")
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL.json", help="A model from fit --out.")],
    data: Data,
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
    threshold: Annotated[
        float | None,
        typer.Option(metavar="P", help="Predict the second class from this probability up."),
    ] = None,
    interval: Annotated[
        float | None,
        typer.Option(metavar="LEVEL", help="Add the range that holds this share, such as 0.9."),
    ] = None,
    times: Annotated[
        list[str] | None,
        typer.Option(metavar="T,T,...", help="For cox: add the chance to survive to each time."),
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add what each term adds to the linear score.")
    ] = False,
    **keywords: Any,
) -> None:
    """Write a saved model's predictions as CSV, one row for each row of the data."""
    from regtune.cli.predict import Wanted, read_times, run_predict

    wanted = Wanted(
        name=name,
        proba=proba,
        threshold=threshold,
        interval=interval,
        times=read_times(times or []),
        explain=explain,
    )
    run_predict(model, data, Options(**keywords), out, keep or [], wanted)


@app.command(cls=_Command)
def warmup() -> None:
    """Compile the solvers now, so that later fits start at once."""
    from regtune.cli.warmup import run_warmup

    run_warmup()
