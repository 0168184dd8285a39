"""The options that several commands share, in groups."""

import functools
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_type_hints

import typer

ModelName = Literal["ols", "ridge", "lasso", "elasticnet", "logistic", "svm"]


def _option_in(panel: str) -> Callable[..., Any]:
    def option(flag: str, metavar: str | None, text: str, **limits: Any) -> Any:
        return typer.Option(flag, metavar=metavar, help=text, rich_help_panel=panel, **limits)

    return option


_file, _column, _model, _search, _common = map(
    _option_in, ("File", "Columns", "Model", "Tuning", "Common")
)


@dataclass(frozen=True)
class FileOptions:
    missing: Annotated[
        list[str] | None, _file("--na", "VALUES", "More spellings of a missing value.")
    ] = None
    separator: Annotated[
        str | None, _file("--sep", "CHAR", "Field separator; also 'tab' or 'space'.")
    ] = None
    decimal: Annotated[Literal[".", ","] | None, _file("--decimal", None, "Decimal mark.")] = None
    encoding: Annotated[
        str | None, _file("--encoding", "NAME", "Text encoding, such as cp1252 or cp932.")
    ] = None
    header_row: Annotated[
        int | None, _file("--header-row", "N", "The header's line, from 1.", min=1, max=100_000)
    ] = None
    no_header: Annotated[
        bool, _file("--no-header", None, "Call the columns column_1, column_2, ...")
    ] = False
    skip_footer: Annotated[
        int | None, _file("--skip-footer", "N", "Leave out the last N lines.", min=0, max=100_000)
    ] = None
    sheet: Annotated[str | None, _file("--sheet", "NAME", "Workbook sheet, or its number.")] = None

    def __post_init__(self) -> None:
        if self.no_header and self.header_row is not None:
            raise ValueError("--header-row and --no-header contradict each other")


@dataclass(frozen=True)
class ColumnOptions:
    target: Annotated[
        str | None, _column("--target", "COL", "What to predict; by default the last column.")
    ] = None
    features: Annotated[
        list[str] | None, _column("--features", "COLS", "Use only these columns.")
    ] = None
    drop: Annotated[list[str] | None, _column("--drop", "COLS", "Leave these out.")] = None
    categorical: Annotated[
        list[str] | None, _column("--categorical", "COLS", "Read these as categories.")
    ] = None
    text: Annotated[
        list[str] | None, _column("--text", "COLS", "Use the words of these, by TF-IDF.")
    ] = None
    weight: Annotated[str | None, _column("--weight", "COL", "Each row's weight.")] = None
    group: Annotated[
        str | None, _column("--group", "COL", "Keep rows with the same value in one fold.")
    ] = None
    time: Annotated[
        str | None, _column("--time", "COL", "Sort by this, and validate on later rows only.")
    ] = None
    date_format: Annotated[
        str | None, _column("--date-format", "FORMAT", "Format of --time, such as %d/%m/%Y.")
    ] = None
    log_target: Annotated[
        bool, _column("--log-target", None, "Fit the target's logarithm; predict undoes it.")
    ] = False

    def __post_init__(self) -> None:
        if self.group and self.time:
            raise ValueError("--group and --time ask for different folds; give one of them")
        if self.date_format and not self.time:
            raise ValueError("--date-format applies only to --time")


@dataclass(frozen=True)
class ModelOptions:
    model: Annotated[
        ModelName | None,
        _model("--model", None, "By default lasso for numbers, logistic for classes."),
    ] = None
    penalty: Annotated[
        Literal["l1", "l2"] | None, _model("--penalty", None, "For logistic and svm; default l2.")
    ] = None
    loss: Annotated[
        Literal["hinge", "squared_hinge"] | None,
        _model("--loss", None, "For svm; default squared_hinge."),
    ] = None
    l1_ratio: Annotated[
        float | None,
        _model("--l1-ratio", "R", "Share of L1, for elasticnet (0.5) and logistic.", min=0, max=1),
    ] = None
    class_weight: Annotated[
        Literal["balanced"] | None, _model("--class-weight", None, "Weigh the classes equally.")
    ] = None
    no_standardize: Annotated[
        bool, _model("--no-standardize", None, "Penalize coefficients in the columns' own units.")
    ] = False
    penalize_intercept: Annotated[
        bool, _model("--penalize-intercept", None, "For svm, as LIBLINEAR does.")
    ] = False


Grid = Annotated[
    str | None, _search("--grid", "LOW:HIGH:COUNT", "Strengths to try, evenly spaced in log.")
]


@dataclass(frozen=True)
class SearchOptions:
    alpha: Annotated[
        float | None, _search("--alpha", "A", "Fix the strength of ridge, lasso or elasticnet.")
    ] = None
    C: Annotated[float | None, _search("--C", "C", "Fix the strength of logistic or svm.")] = None
    grid: Grid = None
    cv: Annotated[str, _search("--cv", "K|loo|gcv|alo", "Folds, or a leave-one-out.")] = "5"
    rule: Annotated[
        Literal["best", "1se"],
        _search("--rule", None, "1se takes the strongest penalty within a standard error."),
    ] = "best"
    size_exponent: Annotated[
        float | None, _search("--size-exponent", "G", "0 keeps C fixed across sizes, 1 keeps C·n.")
    ] = None
    subsample: Annotated[
        float | None, _search("--subsample", "F", "Tune on this fraction, or count, of the rows.")
    ] = None
    nested: Annotated[
        int | None, _search("--nested", "K", "Score the whole procedure on K outer folds.", min=2)
    ] = None
    test: Annotated[str | None, _search("--test", "FILE", "Score the final model on this.")] = None
    cluster: Annotated[
        str | None,
        _search("--cluster", "local|ADDRESS", "Fit on Dask; DATA may then be a folder or a glob."),
    ] = None

    def __post_init__(self) -> None:
        if len(given := self.strengths()) > 1:
            raise ValueError(f"{' and '.join(given)} each set the strength; give one of them")
        if self.alpha is not None and not 0 <= self.alpha < math.inf:
            raise ValueError(f"--alpha must be a finite number of at least 0, not {self.alpha}")
        if self.C is not None and not self.C > 0:
            raise ValueError(f"--C must be above 0, not {self.C}")
        if self.cv not in ("loo", "gcv", "alo") and not (self.cv.isdecimal() and int(self.cv) > 1):
            raise ValueError(f"--cv must be 2 or more folds, loo, gcv or alo, not {self.cv}")
        size = self.subsample
        if size is not None and not (0 < size <= 1 or (size > 1 and size.is_integer())):
            raise ValueError(f"--subsample must be a fraction or a count of rows, not {size}")

    def strengths(self) -> dict[str, Any]:
        """Return the options about the strength that were given, by flag."""
        options = {"--alpha": self.alpha, "--C": self.C, "--grid": self.grid}
        return {flag: value for flag, value in options.items() if value is not None}

    @property
    def folds(self) -> int | str:
        return int(self.cv) if self.cv.isdecimal() else self.cv

    @property
    def subsample_size(self) -> float | None:
        """A fraction, or a count as an integer."""
        return int(self.subsample) if self.subsample and self.subsample > 1 else self.subsample


@dataclass(frozen=True)
class CommonOptions:
    scoring: Annotated[
        str | None, _common("--scoring", "NAME", "A scikit-learn score, such as r2 or roc_auc.")
    ] = None
    seed: Annotated[int, _common("--seed", "N", "Seed of the shuffle.", min=0, max=2**32 - 1)] = 0
    jobs: Annotated[int | None, _common("--jobs", "N", "Threads; -1 is one a core.", max=1024)] = (
        None
    )
    report: Annotated[
        Path | None, _common("--report", "FILE.html", "Write a self-contained report.")
    ] = None
    figures: Annotated[
        Path | None, _common("--figures", "DIR", "Write the report's figures as PNG files.")
    ] = None
    as_json: Annotated[bool, _common("--json", None, "Print the result as JSON.")] = False

    def __post_init__(self) -> None:
        if self.jobs == 0:
            raise ValueError("--jobs must be a number of threads, or -1 for one a core")


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter, and hand the command the dataclass."""
    groups: dict[str, Any] = {}
    parameters = []
    for parameter in inspect.signature(command).parameters.values():
        parameter = parameter.replace(kind=parameter.KEYWORD_ONLY)
        if not is_dataclass(parameter.annotation):
            parameters.append(parameter)
            continue
        groups[parameter.name] = group = parameter.annotation
        hints = get_type_hints(group, include_extras=True)
        parameters += [
            parameter.replace(name=field.name, default=field.default, annotation=hints[field.name])
            for field in fields(group)
        ]

    @functools.wraps(command)
    def flattened(**values: Any) -> None:
        grouped = {
            name: group(**{field.name: values.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        command(**values, **grouped)

    flattened.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    flattened.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flattened
