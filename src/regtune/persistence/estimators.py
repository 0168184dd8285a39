"""An estimator's class, parameters and fitted attributes."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from regtune.common.exports import exported
from regtune.estimators.predictors import Predictor
from regtune.persistence.values import Record, encode

#: What any estimator may have. A class names further attributes in its own `_saved`.
_ATTRIBUTES = (
    *("coef_", "intercept_", "classes_", "feature_names_in_"),
    *("alpha_", "C_", "l1_ratio_", "gap_", "n_iter_"),
)
#: These are written only where they are true.
_FLAGS = ("uses_offset_", "is_multilabel_", "uses_durations_")


def _exported(name: str) -> Any:
    """A file can name only regtune's estimators, so `load` imports or calls nothing else."""
    found = exported(name)
    return found if isinstance(found, type) and issubclass(found, Predictor) else None


def describe_estimator(estimator: Any) -> dict[str, Any]:
    name = type(estimator).__name__
    if type(estimator) is not _exported(name):
        kind = f"{type(estimator).__module__}.{name}"
        raise ValueError(f"estimator must be one of regtune's estimators; got a {kind}")
    check_is_fitted(estimator)
    kept = (*_ATTRIBUTES, *getattr(estimator, "_saved", ()))
    try:
        fitted = {a: encode(getattr(estimator, a)) for a in kept if hasattr(estimator, a)}
    except TypeError as error:
        raise ValueError(f"estimator has labels that cannot be saved: {error}") from None
    fitted |= {flag: True for flag in _FLAGS if getattr(estimator, flag, False)}
    return {"class": name, "parameters": _describe_parameters(estimator), "fitted": fitted}


def _describe_parameters(estimator: Any) -> dict[str, Any]:
    """Defaults are left out. A release that changes one tells `migration` what it was."""
    parameters = {}
    defaults = type(estimator)().get_params(deep=False)
    for name, value in estimator.get_params(deep=False).items():
        try:
            if encode(value) != encode(defaults[name]):
                parameters[name] = encode(value)
        except TypeError as error:
            warnings.warn(
                f"{name} is not saved, because {error}. The loaded model predicts the same, but "
                f"has the default {name} if it is fitted again.",
                UserWarning,
                stacklevel=5,
            )
    return parameters


def restore_parameters(estimator: Any, record: Record) -> Any:
    parameters = record.part("parameters")
    known = estimator.get_params(deep=False)
    for key in parameters.fields:
        parameters.require(key in known, key, f"is not a parameter of {type(estimator).__name__}")
        estimator.set_params(**{key: parameters.value(key)})
    return estimator


def restore_estimator(record: Record) -> Any:
    kind = _exported(record.get("class", str))
    record.require(kind, "class", "is not one of regtune's estimators")
    estimator = restore_parameters(kind(), record)
    fitted = record.part("fitted")
    known = (*_ATTRIBUTES, *_FLAGS, *getattr(kind, "_saved", ()))
    for key in fitted.fields:
        fitted.require(key in known, key, "is not a known attribute")
        setattr(estimator, key, fitted.get(key, bool) if key in _FLAGS else fitted.value(key))
    estimator.n_features_in_ = _check_shapes(fitted, is_classifier(estimator))
    return estimator


def _check_shapes(fitted: Record, has_classes: bool) -> int:
    """Return the number of columns. NumPy would broadcast some wrong shapes without a word."""
    coef = fitted.numbers("coef_")
    intercept = fitted.numbers("intercept_")
    fitted.require(coef.ndim in (1, 2) and coef.size, "coef_", "must be a vector or a matrix")
    n_outputs, width = np.atleast_2d(coef).shape
    fits = intercept.shape == (n_outputs,) or (
        intercept.ndim == 0 and (n_outputs == 1 or intercept == 0)
    )
    fitted.require(fits, "intercept_", "does not fit coef_")
    if has_classes:
        check_labels(fitted, "classes_", max(n_outputs, 2))
        fits = n_outputs != 2 or fitted.fields.get("is_multilabel_")
        fitted.require(fits, "coef_", "must have one row for two classes")
    else:
        fitted.require("classes_" not in fitted.fields, "classes_", "belongs to a classifier")
    if "feature_names_in_" in fitted.fields:
        check_labels(fitted, "feature_names_in_", width, text=True)
    return int(width)


def check_labels(fitted: Record, key: str, count: int, text: bool = False) -> None:
    labels = fitted.value(key)
    fits = isinstance(labels, np.ndarray) and labels.shape == (count,)
    fitted.require(fits, key, "does not fit coef_")
    kinds = set(map(type, labels.tolist()))
    fitted.require(kinds == {str} or str not in kinds, key, "mixes text with numbers")
    fitted.require(kinds == {str} or not text, key, "must hold text")
