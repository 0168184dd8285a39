"""An estimator's class, parameters and fitted attributes."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

import regtune
from regtune.persistence.values import Record, encode

_TUNABLE = ("Ridge", "RidgeClassifier", "Lasso", "ElasticNet", "LogisticRegression", "LinearSVC")
# A file can name only these, so it cannot make `load` import or call anything else.
CLASSES = ("LinearRegression", *_TUNABLE, *(f"{name}CV" for name in _TUNABLE))
_ATTRIBUTES = (
    *("coef_", "intercept_", "classes_", "feature_names_in_"),
    *("alpha_", "C_", "l1_ratio_", "gap_", "n_iter_"),
)


def describe_estimator(estimator: Any) -> dict[str, Any]:
    name = type(estimator).__name__
    if name not in CLASSES or type(estimator) is not getattr(regtune, name):
        kind = f"{type(estimator).__module__}.{name}"
        raise ValueError(f"estimator must be one of regtune's estimators; got a {kind}")
    check_is_fitted(estimator)
    try:
        fitted = {a: encode(getattr(estimator, a)) for a in _ATTRIBUTES if hasattr(estimator, a)}
    except TypeError as error:
        raise ValueError(f"estimator has labels that cannot be saved: {error}") from None
    return {"class": name, "parameters": _describe_parameters(estimator), "fitted": fitted}


def _describe_parameters(estimator: Any) -> dict[str, Any]:
    parameters = {}
    for name, value in estimator.get_params(deep=False).items():
        try:
            parameters[name] = encode(value)
        except TypeError as error:
            warnings.warn(
                f"{name} is not saved, because {error}. The loaded model predicts the same, but "
                f"has the default {name} if it is fitted again.",
                UserWarning,
                stacklevel=5,
            )
    return parameters


def restore_estimator(record: Record) -> Any:
    name = record.get("class", str)
    record.require(name in CLASSES, "class", "is not one of regtune's estimators")
    estimator = getattr(regtune, name)()
    parameters, known = record.part("parameters"), estimator.get_params(deep=False)
    for key in parameters.fields:
        parameters.require(key in known, key, f"is not a parameter of {name}")
        estimator.set_params(**{key: parameters.value(key)})

    fitted = record.part("fitted")
    for key in fitted.fields:
        fitted.require(key in _ATTRIBUTES, key, "is not a known attribute")
        setattr(estimator, key, fitted.value(key))
    estimator.n_features_in_ = _check_shapes(fitted, is_classifier(estimator))
    return estimator


def _check_shapes(fitted: Record, has_classes: bool) -> int:
    """Return the number of columns. NumPy would broadcast some wrong shapes without a word."""
    coef, intercept = fitted.numbers("coef_"), fitted.numbers("intercept_")
    fitted.require(coef.ndim in (1, 2) and coef.size, "coef_", "must be a vector or a matrix")
    n_outputs, width = np.atleast_2d(coef).shape
    fits = intercept.shape == (n_outputs,) or (
        intercept.ndim == 0 and (n_outputs == 1 or intercept == 0)
    )
    fitted.require(fits, "intercept_", "does not fit coef_")
    if has_classes:
        _check_labels(fitted, "classes_", max(n_outputs, 2))
        fitted.require(n_outputs != 2, "coef_", "must have one row for two classes")
    else:
        fitted.require("classes_" not in fitted.fields, "classes_", "belongs to a classifier")
    if "feature_names_in_" in fitted.fields:
        are_text = _check_labels(fitted, "feature_names_in_", width) == {str}
        fitted.require(are_text, "feature_names_in_", "must hold text")
    return int(width)


def _check_labels(fitted: Record, key: str, count: int) -> set[type]:
    """Return the Python types of the labels."""
    labels = fitted.value(key)
    fits = isinstance(labels, np.ndarray) and labels.shape == (count,)
    fitted.require(fits, key, "does not fit coef_")
    kinds = set(map(type, labels.tolist()))
    fitted.require(kinds == {str} or str not in kinds, key, "mixes text with numbers")
    return kinds
