"""Every setting, declared once: a field is a keyword of `regtune.fit` and a flag of the command.

Nothing heavy is imported here, so that ``--help`` is quick.
"""

import difflib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Self, get_args, get_origin

from regtune.workflow.display import wants_progress
from regtune.workflow.models import MODELS

MAX_GRID = 1_000
_DEFAULT_FOLDS = 5
FILE = "File"
COLUMNS = "Columns"
MODEL = "Model"
TERMS = "Terms"
TUNING = "Tuning"
COMMON = "Common"
AUTO = "auto"
LINEAR = "linear"
CURVES = "curves"
PAIRS = "pairs"
#: The options that name terms.
OF_TERMS = ("curves", "pairs", "increasing", "decreasing")
#: These say how to penalize straight lines, and would mean something else for curves.
_OF_THE_PENALTY = ("model", "penalty", "l1_ratio", "relax", "group_levels", "no_standardize")
LEAVE_ONE_OUT = {
    "loo": "leave-one-out",
    "gcv": "generalized cross-validation",
    "alo": "approximate leave-one-out",
}
_LOSSES = "For svm: squared_hinge or hinge. For svr: epsilon_insensitive, or with squared_ before."


class Flag(NamedTuple):
    """How an option appears in ``--help``, and the range of a number."""

    panel: str
    metavar: str | None
    help: str
    min: float | None = None
    max: float | None = None


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


Name = str | None
Names = list[str] | None
if TYPE_CHECKING:
    ModelName = str
else:
    ModelName = Literal[tuple(MODELS)]


@dataclass(frozen=True, kw_only=True)
class Options:
    na: Annotated[Names, Flag(FILE, "VALUES", "More spellings of a missing value.")] = None
    sep: Annotated[Name, Flag(FILE, "CHAR", "Field separator; also 'tab' or 'space'.")] = None
    quote: Annotated[Literal['"', "'"] | None, Flag(FILE, None, "Quotation mark.")] = None
    decimal: Annotated[Literal[".", ","] | None, Flag(FILE, None, "Decimal mark.")] = None
    encoding: Annotated[Name, Flag(FILE, "NAME", "Text encoding, such as cp1252 or cp932.")] = None
    header_row: Annotated[int | None, Flag(FILE, "N", "The header's line.", 1, 100_000)] = None
    no_header: Annotated[bool, Flag(FILE, None, "Call the columns column_1, column_2, ...")] = False
    skip_footer: Annotated[int | None, Flag(FILE, "N", "Drop the last N lines.", 0, 100_000)] = None
    sheet: Annotated[Name, Flag(FILE, "NAME", "Workbook sheet, or its number.")] = None
    first_index: Annotated[int | None, Flag(FILE, "0|1", "LIBSVM's first column.", 0, 1)] = None

    target: Annotated[Name, Flag(COLUMNS, "COL", "What to predict; by default the last.")] = None
    features: Annotated[Names, Flag(COLUMNS, "COLS", "Use only these columns.")] = None
    drop: Annotated[Names, Flag(COLUMNS, "COLS", "Leave these out.")] = None
    categorical: Annotated[Names, Flag(COLUMNS, "COLS", "Read these as categories.")] = None
    text: Annotated[Names, Flag(COLUMNS, "COLS", "Use the words of these, by TF-IDF.")] = None
    ordered: Annotated[
        str | Sequence[str] | Mapping[str, Sequence[Any]] | None,
        Flag(COLUMNS, "COL=LOW,...,HIGH", "The order of a category's levels."),
    ] = None
    weight: Annotated[Name, Flag(COLUMNS, "COL", "Each row's weight.")] = None
    group: Annotated[Name, Flag(COLUMNS, "COL", "Keep rows with one value in one fold.")] = None
    time: Annotated[Name, Flag(COLUMNS, "COL", "Sort by this; validate on later rows.")] = None
    independent: Annotated[
        bool, Flag(COLUMNS, None, "Do not look for related rows: identifiers, copies or dates.")
    ] = False
    date_format: Annotated[Name, Flag(COLUMNS, "FORMAT", "Of dates, such as %d/%m/%Y.")] = None
    offset: Annotated[Name, Flag(COLUMNS, "COL", "A known part of the linear score.")] = None
    exposure: Annotated[Name, Flag(COLUMNS, "COL", "Time or size behind each count.")] = None
    event: Annotated[Name, Flag(COLUMNS, "COL", "For cox: 1 is an event, 0 is censored.")] = None
    strata: Annotated[Name, Flag(COLUMNS, "COL", "For cox: a baseline hazard for each.")] = None
    log_target: Annotated[bool, Flag(COLUMNS, None, "Fit log(target); predict the mean.")] = False

    model: Annotated[
        ModelName | None,
        Flag(MODEL, "NAME", f"One of {', '.join(MODELS)}; by default to suit the target."),
    ] = None
    penalty: Annotated[
        Literal["l1", "l2"] | None, Flag(MODEL, None, "By default l2, and l1 for quantile.")
    ] = None
    loss: Annotated[
        Literal["hinge", "squared_hinge", "epsilon_insensitive", "squared_epsilon_insensitive"]
        | None,
        Flag(MODEL, "NAME", _LOSSES),
    ] = None
    l1_ratio: Annotated[
        float | None, Flag(MODEL, "R", "The share of L1 in the penalty; elasticnet has 0.5.", 0, 1)
    ] = None
    power: Annotated[float | None, Flag(MODEL, "P", "For tweedie; default 1.5.", 1, 2)] = None
    dispersion: Annotated[
        float | None, Flag(MODEL, "D", "For negbin; by default estimated.", 0)
    ] = None
    quantile: Annotated[float | None, Flag(MODEL, "Q", "For quantile; default 0.5.", 0, 1)] = None
    epsilon: Annotated[float | None, Flag(MODEL, "E", "For svr: errors that are free.", 0)] = None
    ties: Annotated[
        Literal["efron", "breslow"] | None, Flag(MODEL, None, "For cox; default efron.")
    ] = None
    class_weight: Annotated[
        Literal["balanced"] | None, Flag(MODEL, None, "Weigh the classes equally.")
    ] = None
    no_standardize: Annotated[
        bool, Flag(MODEL, None, "Penalize coefficients in the columns' own units.")
    ] = False
    penalize_intercept: Annotated[
        bool, Flag(MODEL, None, "For svm and svr, as LIBLINEAR does.")
    ] = False
    unpenalized: Annotated[Names, Flag(MODEL, "COLS", "Never shrink these columns.")] = None
    group_levels: Annotated[bool, Flag(MODEL, None, "A category's levels enter together.")] = False
    within_groups: Annotated[
        float | None,
        Flag(MODEL, "S", "With --group-levels: the share of L1 that goes to single levels.", 0, 1),
    ] = None

    terms: Annotated[
        Literal["auto", "linear", "curves", "pairs"] | None,
        Flag(TERMS, None, "By default auto, the simplest that holds up; linear with --model."),
    ] = None
    curves: Annotated[Names, Flag(TERMS, "COLS", "Give just these a curve.")] = None
    pairs: Annotated[
        str | Sequence[Any] | None, Flag(TERMS, "A:B,...", "Let just these interact.")
    ] = None
    increasing: Annotated[Names, Flag(TERMS, "COLS", "Curves that never fall.")] = None
    decreasing: Annotated[Names, Flag(TERMS, "COLS", "Curves that never rise.")] = None
    terms_table: Annotated[
        Path | None, Flag(TERMS, "FILE.csv", "Write the model as look-up tables.")
    ] = None

    alpha: Annotated[float | None, Flag(TUNING, "A", "Fix the strength, if it is alpha.")] = None
    C: Annotated[float | None, Flag(TUNING, "C", "Fix the strength, if it is C.")] = None
    grid: Annotated[
        str | int | Sequence[float] | None,
        Flag(TUNING, "LOW:HIGH:COUNT", "Strengths to try, in place of a search."),
    ] = None
    cv: Annotated[
        str | int | None, Flag(TUNING, "K|loo|gcv|alo", "Folds, by default 5; or a leave-one-out.")
    ] = None
    foldid: Annotated[Name, Flag(TUNING, "COL", "Each row's fold, in place of --cv.")] = None
    repeats: Annotated[int | None, Flag(TUNING, "N", "Repeat the folds, reshuffled.", 1, 1000)] = (
        None
    )
    rule: Annotated[
        Literal["best", "1se", "smooth"] | None,
        Flag(TUNING, None, "The best score; within a standard error of it; or after smoothing."),
    ] = None
    size_exponent: Annotated[
        str | float | None, Flag(TUNING, "G|auto", "0 keeps C fixed across sizes, 1 keeps C·n.")
    ] = None
    subsample: Annotated[
        float | None, Flag(TUNING, "F", "Tune on this fraction, or count, of the rows.")
    ] = None
    stop_early: Annotated[bool, Flag(TUNING, None, "End a --grid once past the best.")] = False
    relax: Annotated[bool, Flag(TUNING, None, "Blend an L1 fit with its unshrunk refit.")] = False
    keep_predictions: Annotated[
        bool, Flag(TUNING, None, "Add each row's held-out prediction to --json.")
    ] = False
    nested: Annotated[
        int | None, Flag(TUNING, "K", "Score the whole procedure on K outer folds.", 2)
    ] = None
    test: Annotated[str | Any, Flag(TUNING, "FILE", "Score the final model on this.")] = None
    horizon: Annotated[
        float | None, Flag(TUNING, "T", "For cox: the time at which its risks are judged.", 0)
    ] = None
    cluster: Annotated[
        Name, Flag(TUNING, "local|ADDRESS", "Fit on Dask; DATA may then be a folder or a glob.")
    ] = None

    scoring: Annotated[
        str | Sequence[str] | None,
        Flag(COMMON, "NAME,...", "Scores, such as r2 or roc_auc; the first chooses."),
    ] = None
    seed: Annotated[int, Flag(COMMON, "N", "Seed of the shuffle.", 0, 2**32 - 1)] = 0
    jobs: Annotated[int | None, Flag(COMMON, "N", "Threads; by default one a core.", max=1024)] = (
        None
    )
    out: Annotated[Path | None, Flag(COMMON, "MODEL.json", "Save the model, for predict.")] = None
    report: Annotated[Path | None, Flag(COMMON, "FILE.html", "Write a one-file report.")] = None
    figures: Annotated[Path | None, Flag(COMMON, "DIR", "Write the figures as PNG files.")] = None
    force: Annotated[bool, Flag(COMMON, None, "Replace files that regtune did not write.")] = False

    progress: bool = field(default_factory=wants_progress)

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """Take a Python caller's values, which no parser of flags has checked."""
        known = {each.name: each.type for each in fields(cls)}
        for name in keywords.keys() - known.keys():
            close = difflib.get_close_matches(name, known, n=1)
            raise TypeError(f"there is no option {name!r}" + "".join(f"; try {c!r}" for c in close))
        given = {name: value for name, value in keywords.items() if value is not None}
        return cls(**{name: _checked(name, value, known[name]) for name, value in given.items()})

    def __post_init__(self) -> None:
        for problem in self._problems():
            raise ValueError(problem)
        self.strengths()

    def _problems(self) -> Iterator[str]:
        if self.no_header and self.header_row is not None:
            yield "--header-row and --no-header contradict each other"
        if self.independent and (given := self.given("group", "time")):
            yield f"--independent and {flag(given[0])} contradict each other"
        if self.no_standardize and (self.given(*OF_TERMS) or self.terms not in (None, LINEAR)):
            yield "--no-standardize applies to straight lines; each term gets a scale of its own"
        if len(given := self.given("alpha", "C", "grid")) > 1:
            yield f"{' and '.join(map(flag, given))} each set the strength; give one of them"
        if self.penalty and self.l1_ratio is not None:
            yield "--penalty and --l1-ratio both set the penalty; give one of them"
        if self.alpha is not None and not 0 <= self.alpha < math.inf:
            yield f"--alpha must be a finite number of at least 0, not {self.alpha}"
        if self.C is not None and not self.C > 0:
            yield f"--C must be above 0, not {self.C}"
        if not (self.folds > 1 if isinstance(self.folds, int) else self.folds in LEAVE_ONE_OUT):
            yield f"--cv must be 2 or more folds, loo, gcv or alo, not {self.cv}"
        size = self.subsample
        if size is not None and not (0 < size <= 1 or (size > 1 and float(size).is_integer())):
            yield f"--subsample must be a fraction or a count of rows, not {size}"
        if self.foldid and (given := self.given("cv", "group", "time", "repeats")):
            yield f"--foldid and {flag(given[0])} ask for different folds; give one of them"
        if (self.repeats or 1) > 1 and (self.time or isinstance(self.folds, str)):
            yield "--repeats shuffles a count of folds, so --time and a leave-one-out rule it out"
        if self.jobs == 0:
            yield "--jobs must be a number of threads, or -1 for one a core"

    def given(self, *names: str) -> list[str]:
        """Return those of the options that are not at their defaults."""
        pairs = ((name, getattr(self, name), getattr(Options, name)) for name in names)
        return [n for n, v, usual in pairs if (v is not None if usual is None else v != usual)]

    @property
    def folds(self) -> int | str:
        if self.cv is None:
            return _DEFAULT_FOLDS
        return int(self.cv) if str(self.cv).isdecimal() else str(self.cv)

    @property
    def sets_the_penalty(self) -> bool:
        return bool(self.given(*_OF_THE_PENALTY) or self.strengths())

    @property
    def wanted_terms(self) -> str:
        is_linear = self.sets_the_penalty or self.given("curves", "pairs")
        return self.terms or (LINEAR if is_linear else AUTO)

    def refuse_terms(self, remedy: str, *others: str) -> None:
        """For rows that can have only straight lines."""
        asked = ["terms"] if self.terms in (CURVES, PAIRS) else self.given(*OF_TERMS, *others)
        if asked:
            raise ValueError(f"{flag(asked[0])} needs a table in memory; {remedy}")

    @property
    def pair_list(self) -> list[Any]:
        return [self.pairs] if isinstance(self.pairs, str) else list(self.pairs or ())

    @property
    def orders(self) -> dict[str, list[Any]]:
        """The levels of each column in `ordered`.

        >>> Options(ordered="size=S,M,L").orders
        {'size': ['S', 'M', 'L']}
        """
        if isinstance(self.ordered, Mapping):
            return {str(name): list(levels) for name, levels in self.ordered.items()}
        orders = {}
        for item in [self.ordered] if isinstance(self.ordered, str) else self.ordered or ():
            name, sign, levels = item.partition("=")
            if not sign:
                raise ValueError(f"--ordered must be COL=LOW,...,HIGH, not {item}")
            orders[name] = levels.split(",")
        return orders

    @property
    def exponent(self) -> float | str | None:
        if self.size_exponent in (None, "auto"):
            return self.size_exponent
        try:
            return float(str(self.size_exponent))
        except ValueError:
            raise ValueError(
                f"--size-exponent is a number or auto, not {self.size_exponent}"
            ) from None

    @property
    def scorings(self) -> list[str]:
        names = self.scoring.split(",") if isinstance(self.scoring, str) else self.scoring
        return [str(name).strip() for name in names or ()]

    def strengths(self) -> list[float] | None:
        """Return the strengths that the user named, or None to make them from the data.

        >>> Options(grid="0.1:10:3").strengths()
        [0.1, 1.0, 10.0]
        """
        if self.grid is None or isinstance(self.grid, int | Integral):
            return [getattr(self, name) for name in self.given("alpha", "C")] or None
        if isinstance(self.grid, str | Real):
            return _parse_grid(str(self.grid))
        return list(self.grid)


def _parse_grid(text: str) -> list[float]:
    import numpy as np

    try:
        first, last, n_values = text.split(":")
        low = float(first)
        high = float(last)
        count = int(n_values)
    except ValueError:
        raise ValueError(f"--grid must be LOW:HIGH:COUNT, as in 0.01:100:30, not {text}") from None
    if not 0 < low < high < math.inf:
        raise ValueError(f"--grid {text} needs finite ends with 0 < LOW < HIGH")
    if not 2 <= count <= MAX_GRID:
        raise ValueError(f"--grid {text} needs a COUNT from 2 to the limit of {MAX_GRID:,}")
    return np.geomspace(low, high, count).tolist()


def _checked(name: str, value: Any, annotation: Any) -> Any:
    """Return the value as the field holds it. One name stands for a list of one."""
    if get_origin(annotation) is not Annotated:
        return value
    kind, shown = get_args(annotation)
    if kind == Names:
        return [str(item) for item in ([value] if isinstance(value, str | Real) else value)]
    if kind in (Name, Path | None):
        return get_args(kind)[0](value)
    choices = get_args(kind if get_origin(kind) is Literal else next(iter(get_args(kind)), None))
    if choices and value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    low = -math.inf if shown.min is None else shown.min
    high = math.inf if shown.max is None else shown.max
    is_number = kind in (int, int | None, float | None)
    if is_number and not (isinstance(value, Real) and not (value < low or float(value) > high)):
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")
    return value
