"""The rows of a table, made ready for `tune`, `assess`, `compare` or `scaling_study`."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn import metrics
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from regtune.common.wording import counted, quoted
from regtune.data.inputs import library_of
from regtune.files.names import NameIndex
from regtune.selection.dependence import Dependence
from regtune.tables import Dataset, ReadOptions, Roles, TableEncoder, load_dataset
from regtune.tables.matrix import MISSING
from regtune.tables.statistics import column_spread
from regtune.tables.terms.basis import Basis
from regtune.tables.values import GAP, Values
from regtune.workflow.display import Section, working
from regtune.workflow.options import LEAVE_ONE_OUT, Options, flag
from regtune.workflow.outputs import (
    FIGURE,
    FIGURE_NAMES,
    MODEL,
    REPORT,
    TERMS_TABLE,
    check_output_folder,
    check_outputs,
    refuse_foreign,
)
from regtune.workflow.recipe import CONCORDANCE, Recipe, choose_recipe

# Features for each column. Beyond it, most are zero, and the iterative solvers are several times
# faster on a sparse matrix.
_SPARSE_FROM = 5
#: Entries of X for all outputs. With fewer, threads wait for the interpreter and only cost time.
_THREADED_FROM = 2**19
#: Of the rows. Fewer with a level of their own hardly move a score.
_LONE_SHARE = 0.01
_OF_THE_POSITIVE_CLASS = ("f1", "jaccard", "precision", "recall", "average_precision")


@dataclass(frozen=True)
class Plan:
    """What to fit, and to what.

    Attributes
    ----------
    data : Dataset
        Its target is in the form that is fitted, and it has no X, so that a table that has been
        encoded can be freed. On a cluster, its rows are Dask collections.
    estimator, X
        A pipeline and the table where preprocessing depends on the fold, or else the bare
        estimator and the encoded rows.
    unit : float
        The estimator's strength when the user's is 1.
    encoder : TableEncoder or None
        Fitted to all the rows; None for a LIBSVM file.
    matrix : ndarray, sparse array or None
        All the rows, encoded; None on a cluster.
    spread : ndarray
        The standard deviation of each encoded column.
    """

    source: str
    data: Dataset
    n_rows: int
    classes: list[Any]
    recipe: Recipe
    estimator: Any
    X: Any
    unit: float
    encoder: TableEncoder | None
    matrix: Any
    spread: np.ndarray
    #: The library that frames come back in.
    library: str = "polars"

    @property
    def options(self) -> Options:
        return self.recipe.options

    def features(self) -> list[tuple[str, str]]:
        """Return, for each column of the matrix, the table's column or the term, and its name."""
        if self.encoder is not None:
            return self.encoder.features()
        assert self.data.origin.indices is not None
        return [(str(index), str(index)) for index in self.data.origin.indices.tolist()]

    def scales(self) -> np.ndarray:
        """Return what each feature was divided by; infinite for one that has left."""
        return np.ones(len(self.features())) if self.encoder is None else self.encoder.scale_

    @property
    def total_weight(self) -> float:
        return float(self.n_rows if self.data.weights is None else self.data.weights.sum())

    @property
    def rows_with_weight(self) -> np.ndarray:
        weights = self.data.weights
        return np.arange(self.n_rows) if weights is None else np.flatnonzero(weights)

    @property
    def basis(self) -> Basis:
        return Basis() if self.encoder is None else self.encoder.basis_

    def grid(self, count: int | None = None) -> Any:
        strengths = self.recipe.strengths()
        if isinstance(self.options.grid, Integral):
            count = int(self.options.grid)
        return count if strengths is None else np.multiply(strengths, self.unit)

    def scorers(self, scoring: Any) -> Any:
        """The second of two classes is the positive one, where scikit-learn would take a 1."""
        if isinstance(scoring, list):
            return list(map(self.scorers, scoring))
        if scoring not in _OF_THE_POSITIVE_CLASS or self.classes[:-1] != [1]:
            return scoring
        method = "decision_function" if "average" in scoring else "predict"
        function = getattr(metrics, f"{scoring}_score")
        scorer = metrics.make_scorer(function, response_method=method, pos_label=self.classes[1])
        scorer.__name__ = scoring
        return scorer

    @property
    def dependence(self) -> Dependence:
        data = self.data
        seed = self.options.seed
        if self.options.foldid:
            return Dependence(folds=np.asarray(data.groups, np.intp), seed=seed)
        return Dependence(groups=data.groups, times=data.times, seed=seed)

    def with_options(self, options: Options) -> Self:
        return replace(self, recipe=replace(self.recipe, options=options))

    def keywords(self) -> dict[str, Any]:
        """What every loop over splits takes beside X and y."""
        return self.data.row_keywords | {
            "groups": self.dependence,
            "n_jobs": self.options.jobs or self._default_jobs(),
            "scoring": self.scorers(self.recipe.scoring),
            "progress": self.options.progress,
        }

    def _default_jobs(self) -> int:
        if self.matrix is None:
            return -1
        n_outputs = len(self.classes) if len(self.classes) > 2 else 1
        return -1 if self.matrix.size * n_outputs > _THREADED_FROM else 1

    def tuning_keywords(self) -> dict[str, Any]:
        options = self.options
        size = self.options.subsample
        given = {k: getattr(options, k) for k in ("repeats", "rule", "stop_early", "relax")}
        if self.recipe.kind.has_events and CONCORDANCE not in options.scorings:
            asked: list[Any] = options.scorings
            given["scoring"] = [*(asked or [None]), CONCORDANCE]
        given["grid"] = self.grid()
        given["size_exponent"] = options.exponent
        given["subsample"] = size and (int(size) if size > 1 else float(size))
        return self.keywords() | given | {"cv": self._cv()}

    def _cv(self) -> int | str | None:
        """None leaves the folds to the library, which repeats them where that pays."""
        options = self.options
        data = self.data
        folds = self.options.folds
        if options.foldid:
            if (count := len(np.unique(np.asarray(data.groups)))) < 2:
                raise ValueError(f"--foldid {quoted(options.foldid)} holds only one fold")
            return count
        if isinstance(folds, int):
            self.fold_count(folds, "--cv")
            return None if options.cv is None else folds
        if data.times is not None or (data.groups is not None and folds != "loo"):
            other = "--group" if data.times is None else "--time"
            raise ValueError(
                f"--cv {folds} leaves out single rows, so {other} needs a count of folds"
            )
        return folds

    def fold_count(self, count: int, option: str) -> int:
        """Return it, or say in the command's terms why the rows do not allow so many."""
        groups = self.data.groups
        times = self.data.times
        available = self.n_rows
        needed = count
        unit = "rows"
        if times is not None:
            available = len(np.unique(times))
            needed = count + 1
            unit = "different times"
        elif isinstance(groups, np.ndarray) and not self.options.foldid:
            available = len(np.unique(groups))
            unit = "groups"
        if available < needed:
            raise ValueError(
                f"{option} {count} needs at least {needed:,} {unit}, and there are {available:,}"
            )
        return count

    def describe_folds(self) -> str:
        options = self.options
        is_grouped = self.data.groups is not None
        whole = " of whole groups" if is_grouped else ""
        if options.foldid:
            folds = f"the folds in {quoted(options.foldid)}"
        elif isinstance(options.folds, str):
            folds = "leave-one-group-out" if is_grouped else LEAVE_ONE_OUT[options.folds]
        elif self.data.times is not None:
            folds = f"{options.folds} folds{whole}, forward in time"
        else:
            times = f", {options.repeats} times" if (options.repeats or 1) > 1 else ""
            folds = f"{options.folds} folds{whole}{times}, seed {options.seed}"
        return f"{folds}, on a subsample" if options.subsample else folds

    def section(self) -> Section:
        data = self.data
        target = quoted(self.data.target.name)
        if self.classes:
            target += f", {len(self.classes):,} classes"
        elif self.options.log_target:
            target += ", as its logarithm, to which scores and coefficients refer"
        kinds: Counter[str] = Counter(column.kind for column in data.columns)
        plurals = {"number": "numbers", "category": "categories", "date": "dates", "text": "texts"}
        columns = ", ".join(counted(kinds[k], k, plurals[k]) for k in plurals if kinds[k])
        rows = [
            ("source", f"{self.source} ({data.description})" if self.source else data.description),
            ("rows", f"{self.n_rows:,}{'' if data.weights is None else ', weighted'}"),
            ("columns", columns or counted(len(self.spread), "index", "indices")),
            ("target", target),
        ]
        return Section("Data", rows)


def read_options(options: Options) -> ReadOptions:
    missing = tuple(value.strip() for item in options.na or () for value in item.split(","))
    same = {field.name for field in fields(ReadOptions)} & vars(options).keys()
    return ReadOptions(options.sep, missing=missing, **{k: getattr(options, k) for k in same})


def roles_of(options: Options) -> Roles:
    names = options.given(*{field.name for field in fields(Roles)} & vars(options).keys())
    folds = {"group": options.foldid} if options.foldid else {}
    given: dict[str, Any] = {name: getattr(options, name) for name in names} | folds
    given["ordered"] = options.orders
    return Roles(**given)


def path_of(source: Any) -> str:
    """Return the path of a file, or nothing for a frame."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else ""


def outputs_of(options: Options) -> dict[str, Path | None]:
    return {flag(name): getattr(options, name) for name in ("out", "report", "terms_table")}


def check_paths(source: Any, options: Options) -> None:
    """Refuse, before any work, a test file that cannot be there and outputs that cannot be made."""
    path = path_of(source)
    test = path_of(options.test)
    if test == path == "-":
        raise ValueError("standard input can hold the data or the --test file, not both")
    if test not in ("", "-") and not (test.startswith("sample:") or os.path.exists(test)):
        raise ValueError(f"--test {test}: there is no such file")
    check_outputs(outputs_of(options), [path, test])
    check_output_folder("--figures", options.figures)
    if not options.force:
        refuse_foreign("--out", options.out, MODEL)
        refuse_foreign("--report", options.report, REPORT)
        refuse_foreign("--terms-table", options.terms_table, TERMS_TABLE)
        for name in FIGURE_NAMES if options.figures else ():
            refuse_foreign("--figures", Path(str(options.figures), f"{name}.png"), FIGURE)


def read_rows(source: Any, options: Options, notes: list[str]) -> Dataset:
    with working("Reading", options.progress):
        return load_dataset(source, read_options(options), roles_of(options), notes)


def target_values(data: Dataset) -> np.ndarray:
    """Return the distinct ones."""
    return np.array(sorted(set(data.y)), object) if data.y.dtype == object else np.unique(data.y)


def make_plan(
    source: Any, data: Dataset, options: Options, notes: list[str], as_classes: bool = False
) -> Plan:
    target = data.target.name
    n_rows = len(data.y)
    values = target_values(data)
    recipe = choose_recipe(
        options, values, n_rows, data.target, bool(data.columns), notes, as_classes
    )
    data = replace(data, y=recipe.fitted_target(data.y, target))
    # TF-IDF weights are comparable as they are, and standardizing would inflate the rare words.
    # The encoder then scales the other columns.
    has_text = any(column.kind == "text" for column in data.columns)
    encoder = None
    matrix = data.X
    if data.columns:
        scale = has_text and recipe.scaling
        encoder = TableEncoder(data.columns, missing=data.schema.missing, scale=scale)
        encoder.fit(data.X, sample_weight=data.weights)
        if len(encoder.scale_) > _SPARSE_FROM * len(data.columns):
            encoder.sparse = encoder.sparse_ = True
        matrix = encoder.transform(data.X)

    spread = recipe.target_spread(data)
    estimator, unit = recipe.estimator(spread, standardize=not has_text and recipe.scaling)
    X = matrix
    is_learned = encoder and (has_text or encoder.gaps_ or _has_lone_levels(data.X))
    estimator.set_params(**column_settings(encoder, options, {}, by_name=bool(is_learned)))
    if is_learned:
        estimator = Pipeline([("table", clone(encoder)), ("model", estimator)])
        X = data.X
    classes = target_values(data).tolist() if recipe.has_classes else []
    for name in options.scorings:
        if name in _OF_THE_POSITIVE_CLASS and len(classes) == 2 and classes[1] != 1:
            notes.append(f"For {name}, the positive class is {quoted(classes[1])}.")
    if encoder is None:
        options.refuse_terms("a LIBSVM file has no columns to name", "terms_table")
    return Plan(
        source="standard input" if path_of(source) == "-" else path_of(source),
        data=replace(data, X=None, identifiers=None, dates=None, calendar=None),
        n_rows=n_rows,
        classes=classes,
        recipe=recipe,
        estimator=estimator,
        X=X,
        unit=unit,
        encoder=encoder,
        matrix=matrix,
        spread=column_spread(matrix, data.weights),
        library=library_of(source),
    )


def _has_lone_levels(values: Values) -> bool:
    """Tell whether so many held-out rows will have an unseen level that the scores must know.

    Otherwise one matrix serves every fold, unless words or medians must be learned. A level that
    a fold lacks is then a column of zeros, and gets no coefficient.
    """
    n_lone = sum(np.count_nonzero(np.bincount(codes - GAP) == 1) for codes in values.codes.T)
    return bool(n_lone > _LONE_SHARE * len(values))


def column_settings(
    encoder: TableEncoder | None, options: Options, directions: Mapping[str, int], by_name: bool
) -> dict[str, Any]:
    """Return the estimator's parameters for ``--unpenalized``, groups and monotone curves."""
    if options.within_groups is not None and not options.group_levels:
        raise ValueError("--within-groups needs --group-levels, which makes the groups")
    if not (given := options.given("unpenalized", "group_levels")) and not directions:
        return {}
    if encoder is None:
        raise ValueError(f"{flag(given[0])} needs a table; a LIBSVM file has no columns to name")

    def setting(by_column: dict[str, Any], otherwise: Any) -> Any:
        if by_name:
            return by_column
        pairs = encoder.features()
        return [by_column.get(name, by_column.get(column, otherwise)) for column, name in pairs]

    settings: dict[str, Any] = {"within_groups": options.within_groups or 0.0}
    if options.unpenalized:
        features = NameIndex([column.name for column in encoder.columns_])
        free = features.find_all(options.unpenalized, "--unpenalized")
        # A free indicator of a few gaps could separate the classes.
        gaps = [name + MISSING for name in encoder.gaps_ if name in free]
        factors = dict.fromkeys(free, 0.0) | dict.fromkeys(gaps, 1.0)
        settings["penalty_factors"] = setting(factors, 1.0)
    if options.group_levels and encoder.levels_:
        settings["feature_groups"] = setting({name: name for name in encoder.levels_}, None)
    if directions:
        # A gap has no place in the order.
        names = set(encoder.get_feature_names_out())
        unbounded = dict.fromkeys(names & {name + MISSING for name in directions})
        sides = ({name: 0.0 for name in directions if directions[name] == k} for k in (1, -1))
        settings["bounds"] = tuple(setting(side | unbounded, None) for side in sides)
    return settings
