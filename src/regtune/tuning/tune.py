"""Choosing alpha or C by cross-validation."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from regtune.estimators.binding import Binding
from regtune.estimators.docstrings import documented
from regtune.tuning.candidate import Candidate
from regtune.tuning.choice import choose
from regtune.tuning.options import Options
from regtune.tuning.path import fit_path
from regtune.tuning.result import Tuning
from regtune.tuning.variants import make_variants

#: The arguments of `tune` that have an entry for each row, beside X, y and the groups.
BY_ROW = ("sample_weight", "offset", "trials", "strata")


@documented(like=fit_path)
def tune(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    grid: int | ArrayLike | None = None,
    vary: Mapping[str, Any] | None = None,
    cv: Any = None,
    repeats: int | None = None,
    scoring: Any = None,
    rule: str | None = None,
    size_exponent: float | str | None = None,
    subsample: float | None = None,
    relax: bool = False,
    stop_early: bool = False,
    keep_predictions: bool = False,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    trials: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Tuning:
    """Choose ``alpha`` or ``C`` by cross-validation, and fit all the data with it.

    Parameters
    ----------
    estimator : estimator, or a Pipeline that ends in one
        It is left unchanged. A pipeline's earlier steps are fitted once per training fold.
    grid : int or sequence of float, optional
        By default regtune places the values: from a nearly empty model, closely around the best
        and the 1-SE value, to clearly past the best or where the curve has settled. A sequence is
        used as it is. A count makes so many values from the data, and up to six decades more
        while the score still improves at an end.
    vary : dict of lists, optional
        Further parameters to tune, such as ``{"l1_ratio": [0.1, 1]}``. Each combination is scored
        along a grid of its own, on the same splits. The one with the best score wins, and `rule`
        then picks its value. An earlier step's parameters go by the pipeline's names for them.
    cv : int, fold numbers, splitter, iterable of splits, "loo", "gcv" or "alo", optional
        A count, by default 5, gives scikit-learn's folds, stratified for classifiers. Fold numbers,
        one for each row, are glmnet's ``foldid``. "loo" is exact leave-one-out, "gcv" its ridge
        approximation, and "alo" an approximation for any smooth loss.
    repeats : int, optional
        How often to repeat a count of folds, shuffled anew each time. By default 1, but see `rule`.
    scoring : str, scorer or a list of them, optional
        By default the squared error, the log loss for logistic regression, accuracy for SVMs, or
        the model's own deviance. The first of a list chooses, and all are in `Tuning.metrics`.
    rule : {"best", "1se", "smooth"}, optional
        The best mean score; the strongest penalty within one standard error of it; or the best
        after smoothing the mean along the logarithm of the strength. By default "best". Without
        `cv` or `rule`, a classifier on up to 1,000 rows gets "smooth" and 3 repeats.
    size_exponent : float or "auto", optional
        γ: a fold with a share s of the weight is fitted with C / s^γ, or the equivalent alpha.
        By default, and under "auto", it is 0 for ridge and logistic regression and 1 for the
        others; with `subsample`, one split of all the rows picks it from 0 to 1.
    subsample : float or int, optional
        Cross-validate on this share, or number, of the rows, and carry the result by γ.
    relax : bool, default=False
        Under an L1 penalty, also tune a blend of each fit with the unpenalized refit on its
        columns: 0, ¼, ½, ¾ or all of the former.
    stop_early : bool, default=False
        End a given `grid` as the default search does: clearly past the best, or once settled.
    keep_predictions : bool, default=False
        Fill `Tuning.predictions`.
    sample_weight : array-like of shape (n_samples,), optional
        It weights the fits and the scores.
    offset, trials, strata : array-like, optional
        As in the estimator's ``fit``. They follow their rows into every fold.
    groups : array-like of shape (n_samples,), optional
        Rows of one group stay on one side of each split.
    random_state : int or generator, optional
        If set, a count of folds is shuffled, as it always is for rows that are sorted by y. It
        also picks the subsample.
    n_jobs : int, optional
        How many threads share the splits, unless joblib is set to another back end.
    progress : bool, default=False
        Show a bar on standard error, with the values done.

    Returns
    -------
    Tuning

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from regtune import Lasso
    >>> tuning = tune(Lasso(), *load_diabetes(return_X_y=True), rule="1se")
    >>> round(tuning.best, 4), round(tuning.chosen, 4), tuning.max_gap <= 1e-6
    (0.0038, 0.1868, True)
    """
    winner = find_winner(
        estimator,
        X,
        y,
        grid=grid,
        vary=vary,
        cv=cv,
        repeats=repeats,
        scoring=scoring,
        rule=rule,
        size_exponent=size_exponent,
        subsample=subsample,
        relax=relax,
        stop_early=stop_early,
        keep_predictions=keep_predictions,
        sample_weight=sample_weight,
        offset=offset,
        trials=trials,
        strata=strata,
        groups=groups,
        random_state=random_state,
        n_jobs=n_jobs,
        progress=progress,
    )
    return Tuning._of(winner)


def find_winner(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    grid: Any = None,
    vary: Any = None,
    is_fold: bool = False,
    fixes_columns: bool = False,
    **options: Any,
) -> Candidate:
    """`tune`, for callers that need the splits and each one's predictions too.

    With `fixes_columns` a pipeline's steps are fitted just once, and every row must have weight.
    """
    by_row = {name: options.pop(name, None) for name in BY_ROW}

    def bind(variant: Any) -> Binding:
        binding = Binding.of(variant, X, y, is_fold=is_fold, **by_row)
        return binding.with_fixed_columns() if fixes_columns else binding

    variants = make_variants(estimator, vary, bind)
    first = variants[0].binding
    split_X = first.whole.data.X if fixes_columns else X
    return choose(variants, split_X, first.check_request(grid), Options(**options))
