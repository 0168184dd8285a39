"""Tuned Cox regression."""

from dataclasses import KW_ONLY, dataclass

from numpy.typing import ArrayLike

from regtune.estimators.docstrings import documented
from regtune.estimators.survival import CoxRegression, SurvivalPredictor
from regtune.tuned.base import TunedModel


@documented
@dataclass(eq=False, repr=False)
class CoxRegressionCV(SurvivalPredictor, TunedModel):
    """`CoxRegression`, with alpha chosen by cross-validation.

    A split's score is the partial-likelihood deviance of all the rows less that of the training
    rows, or with ``scoring="concordance"`` the test rows' concordance index. `fit` takes y and
    ``strata=`` as that of `CoxRegression` does.

    Parameters
    ----------
    alphas : int or sequence of float, default=100
        Values to try, or how many to make from the data.
    l1_ratio : float or sequence of float, default=0.0
        Several are compared on the same folds.
    ties : {"efron", "breslow"}, default="efron"

    Attributes
    ----------
    alpha_, l1_ratio_ : float
    alphas_ : ndarray of shape (n_alphas,)
    tuning_ : Tuning
    coef_, event_times_, event_strata_, log_hazard_, strata_, gap_, n_iter_
        As for `CoxRegression`.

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

    alphas: int | ArrayLike = 100
    _: KW_ONLY
    l1_ratio: float | ArrayLike = 0.0
    ties: str = "efron"
