"""From the model options and the kind of target to an estimator."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import regtune
from regtune.cli.options import ModelName, ModelOptions
from regtune.cli.scoring import choose_scoring
from regtune.tables.wording import quoted

_APPLIES_TO = {
    "penalty": ("logistic", "svm"),
    "loss": ("svm",),
    "l1_ratio": ("elasticnet", "logistic"),
    "penalize_intercept": ("svm",),
}
_FEW_VALUES = 10


@dataclass(frozen=True)
class Recipe:
    """What to fit, with every default settled."""

    name: ModelName
    options: ModelOptions
    has_classes: bool
    standardize: bool
    scoring: str
    #: Stands in for the name `scoring`, where that alone would not do.
    scorer: Any = None

    @property
    def parameter(self) -> str:
        return "C" if self.name in ("logistic", "svm") else "alpha"

    @property
    def l1_ratio(self) -> float:
        if self.options.l1_ratio is not None:
            return self.options.l1_ratio
        return 0.5 if self.name == "elasticnet" else float(self.options.penalty == "l1")

    def describe(self) -> str:
        penalty = {0.0: "L2", 1.0: "L1"}.get(self.l1_ratio, f"L1 ratio {self.l1_ratio:g}")
        loss = (self.options.loss or "squared_hinge").replace("_", " ")
        name = {
            "ols": "least squares",
            "ridge": "ridge classifier" if self.has_classes else "ridge",
            "lasso": "lasso",
            "elasticnet": f"elastic net, {penalty}, standardized target",
            "logistic": f"logistic regression, {penalty}",
            "svm": f"linear SVM, {penalty}, {loss}",
        }[self.name]
        details = {
            "standardized columns": self.standardize,
            "balanced classes": self.options.class_weight,
            "penalized intercept": self.options.penalize_intercept,
        }
        return ", ".join([name, *(detail for detail, holds in details.items() if holds)])

    def estimator(self, standardize: bool, target_spread: float) -> tuple[Any, float]:
        """Return the estimator, and its strength when the user's is 1."""
        options = self.options
        shared: dict[str, Any] = {"standardize": standardize}
        if self.has_classes:
            shared["class_weight"] = options.class_weight
        if self.name == "elasticnet":
            # Dividing y by s is the same as multiplying the L1 term by s. Doing the latter keeps
            # scores, coefficients and the saved model in the target's own units.
            l1, l2 = self.l1_ratio * target_spread, 1 - self.l1_ratio
            return regtune.ElasticNet(l1_ratio=l1 / (l1 + l2), **shared), l1 + l2
        if self.name == "lasso":
            return regtune.Lasso(**shared), 1.0
        if self.name == "logistic":
            return regtune.LogisticRegression(l1_ratio=self.l1_ratio, **shared), 1.0
        if self.name == "svm":
            shared["penalize_intercept"] = options.penalize_intercept
            penalty, loss = options.penalty or "l2", options.loss or "squared_hinge"
            return regtune.LinearSVC(penalty=penalty, loss=loss, **shared), 1.0
        # Least squares is validated as ridge at alpha 0.
        return (regtune.RidgeClassifier if self.has_classes else regtune.Ridge)(**shared), 1.0


def choose_model(
    options: ModelOptions,
    y: np.ndarray,
    target: str,
    *,
    is_table: bool,
    scoring: str | None,
    notes: list[str],
) -> Recipe:
    """Settle the defaults from the target's values, `y`, and refuse what cannot apply."""
    is_text = y.dtype.kind in "OU"
    n_values = len(set(y)) if is_text else len(np.unique(y))
    if n_values < 2:
        raise ValueError(
            f"the target {quoted(target)} is {quoted(y[0])} in every row; see --target"
        )
    name = options.model or _default_model(is_text, n_values, notes)
    if is_text and name in ("ols", "lasso", "elasticnet"):
        raise ValueError(
            f"--model {name} predicts numbers, but the target {quoted(target)} holds labels such "
            f"as {quoted(y[0])}; use --model logistic, svm or ridge"
        )
    has_classes = is_text or name in ("logistic", "svm")
    _refuse_unused_options(options, name, has_classes)
    standardize = is_table and not options.no_standardize
    scoring = choose_scoring(scoring, name, has_classes)
    return Recipe(name, options, has_classes, standardize, scoring)


def _default_model(is_text: bool, n_values: int, notes: list[str]) -> ModelName:
    if is_text or n_values == 2:
        why = "holds labels" if is_text else "has two values"
        notes.append(f"The target {why}, so the model is logistic; --model changes that.")
        return "logistic"
    advice = (
        f"if its {n_values} values are classes, pass --model logistic"
        if n_values <= _FEW_VALUES
        else "--model changes that"
    )
    notes.append(f"The target is a number, so the model is lasso; {advice}.")
    return "lasso"


def _refuse_unused_options(options: ModelOptions, name: str, has_classes: bool) -> None:
    for field, models in _APPLIES_TO.items():
        if getattr(options, field) is not getattr(ModelOptions, field) and name not in models:
            flag = "--" + field.replace("_", "-")
            raise ValueError(f"{flag} applies to --model {' or '.join(models)}, not to {name}")
    if options.penalty and options.l1_ratio is not None:
        raise ValueError("--penalty and --l1-ratio both set the penalty; give one of them")
    if options.class_weight and not has_classes:
        raise ValueError(
            f"--class-weight needs classes, and {name} predicts numbers here; name the target in "
            "--categorical if it holds classes"
        )
