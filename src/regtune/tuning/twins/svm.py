"""The tuned linear support vector machine."""

from dataclasses import KW_ONLY
from typing import Any

from numpy.typing import ArrayLike

from regtune.estimators.binding import Binding, Grid, GridRequest
from regtune.estimators.classification import LinearSVC
from regtune.estimators.docstrings import estimator_class
from regtune.estimators.predictors import Classifier
from regtune.estimators.switches import SVMSwitches
from regtune.tuning.twins.base import TunedModel


@estimator_class
class LinearSVCCV(SVMSwitches, Classifier, TunedModel):
    """`LinearSVC`, with C chosen by cross-validation.

    By default C × n is the same in the folds as on the full data; see `size_exponent`. The
    default score is accuracy.

    Parameters
    ----------
    cv : optional
        As for `tune`, but by default five folds, without repeats.
    rule : {"best", "1se", "smooth"}, optional
        As for `tune`. Listed `Cs` are a grid search, and by default get "best".

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> model = LinearSVCCV(Cs=[0.01, 1, 100, 10_000]).fit(*load_iris(return_X_y=True))
    >>> model.C_, model.tuning_.scores.shape
    (100.0, (5, 4))
    """

    _plain = LinearSVC

    penalty: str = "l2"
    loss: str = "squared_hinge"
    Cs: int | ArrayLike | None = None
    _: KW_ONLY
    penalize_intercept: bool = False
    intercept_scaling: float = 1
    multi_class: str = "ovr"
    cv: Any = None
    rule: Any = None

    def _default_cv(self, binding: Binding, grid: GridRequest) -> Any:
        return super()._default_cv(binding, grid) if isinstance(grid, Grid) else None
