"""Tuned Cox regression."""

from dataclasses import KW_ONLY

from numpy.typing import ArrayLike

from regtune.estimators.docstrings import estimator_class
from regtune.estimators.survival import CoxRegression, SurvivalPredictor
from regtune.tuning.twins.base import TunedModel


@estimator_class
class CoxRegressionCV(SurvivalPredictor, TunedModel):
    """`CoxRegression`, with alpha chosen by cross-validation.

    A split's score is the partial-likelihood deviance of all the rows less that of the training
    rows. ``scoring="concordance"`` takes the test rows' concordance index, and "neg_brier_score"
    their integrated Brier score. `fit` takes y and ``strata=`` as that of `CoxRegression` does.

    Examples
    --------
    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(200, 10))
    >>> time = random.exponential(np.exp(-X[:, 0]))
    >>> y = np.column_stack([np.minimum(time, 2), time < 2])
    >>> round(CoxRegressionCV(l1_ratio=1).fit(X, y).score(X, y), 1)
    0.7
    """

    _plain = CoxRegression

    alphas: int | ArrayLike | None = None
    _: KW_ONLY
    l1_ratio: float | ArrayLike = 0.0
    ties: str = "efron"
