"""From the options and the target's values to an estimator and a score."""

import difflib
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.metrics import get_scorer_names

from regtune.common.exports import exported
from regtune.common.wording import listed, quoted
from regtune.estimators.regression import Ridge
from regtune.estimators.robust import QuantileRegressor
from regtune.files.cells import EXACT_INTEGERS
from regtune.files.limits import MAX_CLASSES
from regtune.selection.scoring import DEVIANCE, NEG_BRIER
from regtune.tables import Column, Dataset
from regtune.tables.statistics import column_spread
from regtune.workflow.models import MODELS, Kind
from regtune.workflow.options import Options, flag

CONCORDANCE = "concordance"
_FEW_VALUES = 10
_OF_SQUARES = ("neg_mean_squared_error", "neg_root_mean_squared_error", "r2")
_OF_THE_LOSS = ("power", "dispersion", "quantile", "epsilon", "ties")
_MODEL_OPTIONS = tuple(dict.fromkeys(name for kind in MODELS.values() for name in kind.takes))


@dataclass(frozen=True)
class Recipe:
    """What to fit, with every default settled."""

    name: str
    options: Options
    has_classes: bool
    standardize: bool
    #: The parameters of the loss that the fit has estimated. A baseline is scored at the same.
    estimates: tuple[tuple[str, float], ...] = ()

    @property
    def kind(self) -> Kind:
        return MODELS[self.name]

    @property
    def scaling(self) -> bool | str:
        """A rare level must be shrunk more than a common one, so indicators share one scale."""
        return "continuous" if self.standardize else False

    @property
    def predicts_mean_of_log(self) -> bool:
        """Whether exp f would fall short of the target's mean. A quantile carries over as it is."""
        return self.options.log_target and not self.kind.is_robust

    @property
    def estimator_class(self) -> Any:
        kind = self.kind
        return exported(str(kind.classifier if self.has_classes else kind.regressor))

    @property
    def has_probabilities(self) -> bool:
        return hasattr(self.estimator_class, "predict_proba")

    @property
    def parameters(self) -> dict[str, Any]:
        options = self.options
        takes = self.kind.takes
        values = {**takes, **{name: getattr(options, name) for name in options.given(*takes)}}
        if options.penalty and "l1_ratio" in takes:
            values["l1_ratio"] = float(options.penalty == "l1")
        return values

    def for_terms(self) -> Self:
        """The terms come scaled for a ridge, and the useless ones have left without a lasso."""
        is_default_lasso = self.name == "lasso" and not self.options.sets_the_penalty
        return replace(self, name="ridge") if is_default_lasso else self

    def with_estimates_of(self, estimator: Any) -> Self:
        left_open = [name for name, value in self.parameters.items() if value is None]
        estimates = ((name, getattr(estimator, f"{name}_")) for name in left_open)
        return replace(self, estimates=tuple(estimates))

    @property
    def scoring(self) -> str | list[str] | None:
        """None leaves it to the estimator."""
        if names := self.options.scorings:
            return names if len(names) > 1 else names[0]
        counts_rows = self.has_classes and not self.has_probabilities
        return "accuracy" if counts_rows else None

    def describe(self) -> str:
        is_either = self.kind.regressor and self.has_classes
        parts = [f"{self.kind.title} classifier" if is_either else self.kind.title]
        known = {name: value for name, value in self.parameters.items() if value is not None}
        parts += [_describe_parameter(*item) for item in known.items()]
        parts += [f"estimated {name} {value:.3g}" for name, value in self.estimates]
        details = {
            "standardized target": self.kind.scales_target,
            "standardized columns": self.standardize,
            "balanced classes": self.options.class_weight,
            "levels in groups": self.options.group_levels,
            f"{self.options.within_groups or 0:.0%} of L1 within them": self.options.within_groups,
            f"no penalty on {listed(self.options.unpenalized or ())}": self.options.unpenalized,
        }
        return ", ".join([*filter(None, parts), *filter(details.get, details)])

    def target_spread(self, data: Dataset) -> float:
        """Return the target's standard deviation, or 1 if the model does not scale it."""
        return column_spread(data.y[:, None], data.weights)[0] if self.kind.scales_target else 1.0

    def estimator(self, target_spread: float, **more: Any) -> tuple[Any, float]:
        """Return the estimator, and its strength when the user's is 1."""
        parameters = {"standardize": self.scaling, **self.parameters, **more}
        unit = 1.0
        if self.has_classes:
            parameters["class_weight"] = self.options.class_weight
        if self.kind.scales_target:
            # Dividing y by s is the same as multiplying the L1 term by s. Doing the latter keeps
            # scores, coefficients and the saved model in the target's own units.
            l1 = parameters["l1_ratio"] * (target_spread or 1.0)
            l2 = 1 - parameters["l1_ratio"]
            parameters["l1_ratio"] = l1 / (l1 + l2)
            unit = l1 + l2
        return self.estimator_class(**parameters), unit

    def constant(self, scoring: str | None) -> Any:
        """Return the estimator whose intercept is the baseline."""
        if "absolute" in (scoring or "") and not self.kind.ratio:
            return QuantileRegressor()
        if self.kind.is_robust and scoring in _OF_SQUARES:  # Its own constant is no match there.
            return Ridge()
        of_the_loss = {k: v for k, v in self.parameters.items() if k in _OF_THE_LOSS}
        return self.estimator_class(**of_the_loss | dict(self.estimates))

    def strengths(self) -> list[float] | None:
        """Return the grid in the user's unit, or None to make it from the data."""
        parameter = self.kind.parameter
        for name in self.options.given("alpha", "C", "grid"):
            if parameter is None:
                raise ValueError(
                    f"--{name} does not apply to --model {self.name}, which has no penalty"
                )
            if name not in ("grid", parameter):
                raise ValueError(f"{self.name} takes --{parameter}, not --{name}")
        return [0.0] if parameter is None else self.options.strengths()

    def fitted_target(self, y: np.ndarray, target: str) -> np.ndarray:
        """Put the target in the form that the estimator is fitted to."""
        if self.has_classes:
            return _as_classes(y)
        if self.options.log_target and y.min() <= 0:
            raise ValueError(
                f"--log-target needs positive values, but {quoted(target)} holds {y.min():g}"
            )
        return np.log(y) if self.options.log_target else y


def choose_recipe(
    options: Options,
    values: np.ndarray,
    n_rows: int,
    column: Column,
    is_table: bool,
    notes: list[str],
    as_classes: bool = False,
) -> Recipe:
    """Settle the defaults from the target's distinct values, and refuse what cannot apply."""
    target = column.name
    is_text = column.kind == "category"
    if len(values) < 2:
        raise ValueError(
            f"the target {quoted(target)} is {quoted(values[0])} in every row; see --target"
        )
    name = options.model or default_model(options, column, values, notes)
    kind = MODELS[name]
    if is_text and not kind.classifier:
        raise ValueError(
            f"--model {name} predicts numbers, but the target {quoted(target)} holds labels such "
            f"as {quoted(values[0])}; use --model logistic, svm or ridge"
        )
    has_classes = is_text or as_classes or not kind.regressor
    recipe = Recipe(name, options, has_classes, is_table and not options.no_standardize)
    _refuse_unused_options(recipe)
    for scoring in options.scorings:
        _check_scoring(scoring, recipe)
    if has_classes and options.offset and len(values) > 2:
        raise ValueError(f"--offset needs a number or two classes, and there are {len(values):,}")
    if has_classes:
        _check_classes(values, n_rows, target, is_text)
    return recipe


def default_model(options: Options, target: Column, values: np.ndarray, notes: list[str]) -> str:
    if options.event or (options.exposure and not options.log_target):
        why, name = ("an --event", "cox") if options.event else ("an --exposure", "poisson")
        notes.append(f"There is {why}, so the model is {name}; --model changes that.")
        return name
    if (is_text := target.kind == "category") or len(values) == 2:
        why = "holds labels" if is_text else "has two values"
        notes.append(f"The target {why}, so the model is logistic; --model changes that.")
        return "logistic"
    advice = (
        f"if its {len(values)} values are classes, pass --model logistic"
        if len(values) <= _FEW_VALUES
        else "--model changes that"
    )
    notes.append(f"The target is a number, so the model is lasso; {advice}.")
    return "lasso"


def unused_options(options: Options, name: str) -> list[str]:
    """Return the options that were given, and mean nothing to this model."""
    return [each for each in options.given(*_MODEL_OPTIONS) if not _applies(each, MODELS[name])]


def _applies(option: str, kind: Kind) -> bool:
    # --penalty is short for an --l1-ratio of 0 or 1, unless the model is defined by mixing them.
    is_shorthand = option == "penalty" and kind.takes.get("l1_ratio") in (0, 1)
    return option in kind.takes or is_shorthand


def _refuse_unused_options(recipe: Recipe) -> None:
    options = recipe.options
    kind = recipe.kind
    name = recipe.name
    for option in unused_options(options, recipe.name):
        names = " or ".join(other for other in MODELS if _applies(option, MODELS[other]))
        raise ValueError(f"{flag(option)} applies to --model {names}, not to {recipe.name}")
    if options.class_weight and not recipe.has_classes:
        raise ValueError(
            f"--class-weight needs classes, and {recipe.name} predicts numbers here; name the "
            "target in --categorical if it holds classes"
        )
    if kind.has_events and not options.event:
        raise ValueError(
            f"--model {name} needs --event: 1 where the time was reached, 0 if censored"
        )
    if not kind.has_events and (given := options.given("event", "strata", "horizon")):
        raise ValueError(f"--{given[0]} applies to --model cox, not to {name}")
    if options.log_target and kind.ratio and not recipe.has_classes:
        raise ValueError(f"--model {name} already works on a logarithm; leave out --log-target")
    if options.exposure and not (options.log_target or (kind.ratio and not recipe.has_classes)):
        raise ValueError(
            f"--exposure multiplies the prediction, which {name} cannot do; use --model poisson, "
            "negbin, gamma or tweedie, or --offset"
        )
    if options.unpenalized and not recipe.kind.parameter:
        raise ValueError(f"--unpenalized needs a penalty, and {recipe.name} has none")
    if options.log_target and recipe.has_classes:
        raise ValueError("--log-target applies to a number, and the target is read as classes")


def _check_scoring(scoring: str, recipe: Recipe) -> None:
    usual = "accuracy" if recipe.has_classes else "neg_mean_squared_error"
    family = getattr(recipe.constant(None), "_family", None)
    own = DEVIANCE, getattr(family, "default_scoring", None)
    if scoring in own or (scoring in (CONCORDANCE, NEG_BRIER) and recipe.kind.has_events):
        return
    if scoring not in get_scorer_names():
        close = difflib.get_close_matches(scoring, get_scorer_names())
        advice = f"closest: {listed(close)}" if close else f"try {usual}"
        raise ValueError(f"--scoring {quoted(scoring)} is not a scikit-learn score; {advice}")
    is_for_numbers = scoring.endswith(("r2", "_variance", "_error", "_deviance", "_error_score"))
    if is_for_numbers and recipe.has_classes:
        raise ValueError(f"--scoring {scoring} is for numbers, not classes; try {usual}")
    if not is_for_numbers and not recipe.has_classes:
        raise ValueError(
            f"--scoring {scoring} is for classes, but {recipe.name} predicts numbers here; try "
            f"{usual}, or name the target in --categorical"
        )


def _check_classes(values: np.ndarray, n_rows: int, target: str, is_text: bool) -> None:
    n_classes = len(values)
    fix = "use --model lasso"
    if is_text:
        fix = f"it holds text such as {quoted(values[0])}, so correct that or name another --target"
    if n_classes > MAX_CLASSES:
        raise ValueError(
            f"the target {quoted(target)} has too many different values: the limit is "
            f"{MAX_CLASSES:,} classes; {fix}"
        )
    if n_classes > max(n_rows / 2, 2):
        raise ValueError(
            f"the target {quoted(target)} has {n_classes:,} different values, and {n_rows:,} rows "
            f"are too few for that many classes; {fix}"
        )


def _as_classes(y: np.ndarray) -> np.ndarray:
    """Whole numbers stay numbers. Others become text, as scikit-learn's scores require."""
    if y.dtype.kind != "f":
        return y
    values, positions = np.unique(y, return_inverse=True)
    if (values == values.round()).all() and np.abs(values).max() <= EXACT_INTEGERS:
        return y.astype(np.int64)
    return np.array([repr(v).removesuffix(".0") for v in values.tolist()], object)[positions]


def _describe_parameter(name: str, value: Any) -> str:
    match name, value:
        case "l1_ratio", _:
            return {0: "L2", 1: "L1"}.get(value, f"L1 ratio {value:g}")
        case "penalize_intercept", _:
            return "penalized intercept" if value else ""
        case "penalty", _:
            return str(value).upper()
        case "ties", _:
            return f"{value.title()}'s ties"
        case _, str():
            return value.replace("_", " ")
    return f"{name} {value:g}"
