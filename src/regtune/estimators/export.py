"""A fitted model as scikit-learn's own class."""

import copy
from typing import Any

import numpy as np
from sklearn import linear_model, svm
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from regtune.common.notices import catching_foreign
from regtune.estimators import pipelines
from regtune.estimators.predictors import Predictor
from regtune.estimators.units import inverse

#: The parameters on which predictions depend, and those that only describe the fit.
_NEEDED = ("power", "link")
_DESCRIPTIVE = ("alpha", "C", "l1_ratio", "fit_intercept", "epsilon", "quantile", "loss")


def to_sklearn(estimator: Any) -> Any:
    """Convert a fitted model to scikit-learn's class of that name, with the same predictions.

    The result needs no regtune, so it suits ONNX converters and servers. It is meant for
    predicting: fitted again, it would lack what only regtune has, such as ``standardize``.

    Parameters
    ----------
    estimator : fitted estimator, or a Pipeline that ends in one
        A tuned one becomes the plain class, at the chosen value. scikit-learn has no place for
        an offset or a `TableEncoder`, so those are refused.

    Returns
    -------
    estimator or Pipeline
        It shares nothing with the original.

    Examples
    --------
    >>> from regtune import Ridge
    >>> theirs = to_sklearn(Ridge(alpha=2.0).fit([[-1], [1]], [-1, 1]))
    >>> type(theirs).__module__.split(".")[0], theirs.predict([[4]]).round(6)
    ('sklearn', array([2.]))
    """
    final = pipelines.last_step(estimator)
    if not isinstance(final, Predictor):
        raise ValueError(f"estimator must be one of regtune's estimators; got {final!r}.")
    check_is_fitted(final)
    if final.uses_offset_:
        raise ValueError("to_sklearn does not support a model that was fitted with an offset.")
    for step in pipelines.earlier_steps(estimator):
        for part in (step, *getattr(step, "get_params", dict)().values()):
            if type(part).__module__.startswith("regtune."):
                raise ValueError(
                    f"scikit-learn has no {type(part).__name__}. Convert the last step alone, "
                    "and give it the transformed columns."
                )
    return copy.deepcopy(pipelines.ending_in(estimator, _convert(final)))


def _convert(ours: Any) -> Any:
    theirs = _counterpart(type(ours))()
    shared = theirs.get_params().keys() & ours.get_params().keys()
    theirs.set_params(**{name: getattr(ours, name) for name in shared.intersection(_NEEDED)})
    # A fit on a few blank rows is the public way to have it set up its private state.
    y = _blank_targets(ours)
    with catching_foreign():
        theirs.fit(np.zeros((len(y), 1)), y)
    for name in [name for name in vars(theirs) if name.endswith("_") and name != "classes_"]:
        delattr(theirs, name)
    for name in ("coef_", "intercept_", "n_features_in_", "feature_names_in_"):
        if hasattr(ours, name):
            setattr(theirs, name, getattr(ours, name))
    return theirs.set_params(**_description(ours, theirs.get_params()))


def _counterpart(kind: type) -> Any:
    for name in (each.__name__.removesuffix("CV") for each in kind.__mro__):
        for module in (linear_model, svm):
            if name in module.__all__:
                return getattr(module, name)
    raise ValueError(f"scikit-learn has no class like {kind.__name__}.")


def _blank_targets(ours: Any) -> Any:
    if not is_classifier(ours):
        return np.ones((2, *ours.coef_.shape[:-1]))
    return np.eye(len(ours.classes_), dtype=int) if ours.is_multilabel_ else ours.classes_.repeat(2)


def _description(ours: Any, defaults: dict[str, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {
        name: getattr(ours, f"{name}_", getattr(ours, name, None)) for name in _DESCRIPTIVE
    }
    if getattr(ours, "use_legacy_attributes", False):  # They repeat one value for each class.
        values |= {name: float(values[name][0]) for name in ("C", "l1_ratio")}
    if "C" in defaults:
        is_by_alpha = values["alpha"] is not None and not hasattr(ours, "C_")
        C = float(inverse(values["alpha"])) if is_by_alpha else values["C"]
        # From version 1.10, logistic regression states its penalty by alpha = 1 / C.
        values |= {"alpha": float(inverse(C)), "C": None} if "alpha" in defaults else {"C": C}
    return {name: each for name, each in values.items() if name in defaults and each is not None}
