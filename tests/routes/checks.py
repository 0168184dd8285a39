"""What must hold for a case, whichever routes it takes. Everything runs at the default `tol`."""

import itertools
import warnings
from functools import cache

import numpy as np
from scipy import special
from sklearn.base import clone

import regtune
from tests.routes import oracle
from tests.routes.forcing import Declined, forced, refuses_all
from tests.routes.models import signs

TOL = 1e-6
N_VALUES, CHECKED = 20, (7, 19)


@cache
def grid_of(case):
    with forced({}):
        return regtune.fit_path(case.estimator, **case.data, grid=N_VALUES).grid


def tuned(case, **options):
    with warnings.catch_warnings(action="ignore", category=regtune.GridEdgeWarning):
        gamma = case.options["size_exponent"]
        options = {"grid": grid_of(case), "size_exponent": gamma} | options
        return regtune.tune(case.estimator, **case.data, **options)


def shaped(case, coef, intercept):
    n_outputs = case.model.n_outputs
    return np.reshape(coef, (n_outputs, -1)), np.resize(intercept, n_outputs)


def decide(case, coef, intercept):
    return case.X @ coef.T + intercept + case.offset


def assert_optimal(case, split, value, fit, gap):
    """The fit is as good as its certificate says, and the oracle did find the same optimum."""
    objective = oracle.objective(case, split, value)
    excess = 1 - objective.optimum / objective.at(*fit)
    assert gap <= TOL, f"the gap is {gap:.1e}"
    assert -1e-4 <= excess <= gap + 1e-9, f"excess {excess:.1e}, gap {gap:.1e}, split {split}"


def assert_path_is_optimal(case, path):
    for k in CHECKED:
        fit = shaped(case, path.coef[k], path.intercept[k])
        assert_optimal(case, None, path.grid[k], fit, path.gap[k])


def _score(case, fit, split):
    return case.model.score(
        case.y, decide(case, *fit), case.weight, *case.splits_with_weight[split]
    )


def _scores_like_the_oracles(case):
    """The tuning, whose scores are those of the oracle's fits if these are unique."""
    tuning, k = tuned(case, cv=case.splits), CHECKED[0]
    assert_path_is_optimal(case, tuning.path)
    assert tuning.max_gap <= TOL
    test_weights = [case.weight[test].sum() for _, test in case.splits]
    np.testing.assert_allclose(tuning.mean, np.average(tuning.scores, 0, test_weights))
    # Copies of a column make an L1 fit ambiguous, and a rare word magnifies any error in a fit.
    is_ambiguous = case.shape == "words" or (case.shape == "indicators" and case.l1_ratio == 1)
    if case.model.is_curved and not is_ambiguous:
        for split, scores in enumerate(tuning.scores):
            best = oracle.objective(case, split, tuning.grid[k]).best
            np.testing.assert_allclose(scores[k], _score(case, best, split), 5e-3)
    return tuning


def _optimal_fits(case):
    """Each split's fits, as a scorer sees them. They have the oracle's objective."""
    fits = []

    def keep(estimator, X, y, sample_weight=None):
        fits.append(shaped(case, estimator.coef_.copy(), estimator.intercept_))
        return len(fits) - 1

    tuning = tuned(case, cv=case.splits, scoring=keep)
    assert_path_is_optimal(case, tuning.path)
    by_split = [[fits[round(number)] for number in numbers] for numbers in tuning.scores]
    for (split, path), k in itertools.product(enumerate(by_split), CHECKED):
        assert_optimal(case, split, tuning.grid[k], path[k], tuning.max_gap)
    return by_split


def fold_fits(case):
    """With an offset, a scorer is handed predictions and not the fit, so scores must do."""
    (_scores_like_the_oracles if case.options["offset"] else _optimal_fits)(case)


def fold_scores(case):
    """Each score is exactly that of its split's fit, which is optimal."""
    tuning = _scores_like_the_oracles(case)
    for split, path in enumerate([] if case.options["offset"] else _optimal_fits(case)):
        # A rare word can throw a held-out f beyond 250, where regtune keeps exp from overflowing.
        test = case.splits_with_weight[split][1]
        usable = [k for k, fit in enumerate(path) if abs(decide(case, *fit)[test]).max() < 250]
        expected = [_score(case, path[k], split) for k in usable]
        assert usable
        np.testing.assert_allclose(tuning.scores[split, usable], expected, 1e-7)


def kept_predictions(case):
    """The held-out predictions give the scores at the chosen value."""
    tuning = tuned(case, cv=case.splits, keep_predictions=True)
    f, k = tuning.predictions.reshape(case.offset.shape), list(tuning.grid).index(tuning.chosen)
    expected = [
        case.model.score(case.y, f, case.weight, *split) for split in case.splits_with_weight
    ]
    np.testing.assert_allclose(tuning.scores[:, k], expected, np.sqrt(TOL))


def single_fit(case):
    """From a cold start, with no path to lead up to it."""
    value, name = grid_of(case)[CHECKED[0]], "C" if case.model.unit == "C" else "alpha"
    fitted = clone(case.estimator).set_params(**{name: value}).fit(**case.data)
    assert_optimal(case, None, value, shaped(case, fitted.coef_, fitted.intercept_), fitted.gap_)


def default_grid(case):
    """It does not depend on the route, and with an L1 part it starts from the empty model."""
    path = regtune.fit_path(case.estimator, **case.data, grid=N_VALUES)
    if case.model.is_curved:
        np.testing.assert_allclose(path.grid, grid_of(case), 1e-4)
    if case.l1_ratio:
        assert not path.coef[0][..., case.factors > 0].any(), "the first fit is not empty"


def default_search(case):
    """Wherever it puts its values, their fits are optimal and their scores are those of a grid."""
    tuning = tuned(case, grid=None, cv=case.splits)
    assert tuning.max_gap <= TOL
    k = list(tuning.grid).index(tuning.best)
    fit = shaped(case, tuning.path.coef[k], tuning.path.intercept[k])
    assert_optimal(case, None, tuning.best, fit, tuning.path.gap[k])
    given = tuned(case, grid=tuning.grid, cv=case.splits)
    np.testing.assert_allclose(tuning.mean[: k + 1], given.mean[: k + 1], 5e-3)


def default_ridge(case):
    """It is leave-one-out, or else five folds."""
    parameters = case.parameters | {"size_exponent": case.options["size_exponent"]}
    with warnings.catch_warnings(action="ignore", category=regtune.GridEdgeWarning):
        tuning = regtune.RidgeCV(**parameters).fit(**case.data).tuning_
    given = tuned(case, grid=tuning.grid, cv=5 if len(tuning.scores) == 5 else "loo")
    np.testing.assert_allclose(tuning.mean, given.mean, 5e-3)


def _residual_targets(case):
    model = case.model
    targets = signs(case.y, model.n_outputs) if model.is_classifier else case.y
    return targets.reshape(case.offset.shape) - case.offset


def _mean_score(case, f):
    rows = np.flatnonzero(case.weight)
    return case.model.score(case.y, f, case.weight, None, rows)


def _without_refits(case, method):
    try:
        return tuned(case, cv=method)
    except ValueError as error:
        is_too_large = refuses_all("LARGE_FACTOR") or refuses_all("REQUIRED_FACTOR")
        refits_too_many = refuses_all("APPROXIMATE_REFITS") or refuses_all("LEVERAGE_ODDS")
        if is_too_large and "folds" in str(error):
            raise Declined from error
        if refits_too_many and method == "alo" and "no score" in str(error):
            raise Declined from error
        raise


@cache
def _refitted_score(case, value):
    rows, targets, f = np.flatnonzero(case.weight), _residual_targets(case), case.offset.copy()
    for i in rows:
        rest = rows[rows != i]
        f[i] += oracle.smoother(case, rest, value)[i] @ targets[rest]
    return _mean_score(case, f)


def _refit_accuracy():
    """An iterative fit's predictions are good to about the square root of its gap."""
    return np.sqrt(TOL) if refuses_all("SMALL_FACTOR") else TOL


def leave_one_out(case):
    """Ridge's closed form gives what refits give. Out of its reach, folds stand in and say so."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        tuning = tuned(case, cv="loo", random_state=0)
    assert_path_is_optimal(case, tuning.path)
    if "folds were used" in " ".join(tuning.notes):
        assert any(map(refuses_all, ("REQUIRED_FACTOR", "RESCALING_WORK", "SQUARED_CONDITION")))
        np.testing.assert_allclose(tuning.mean, tuned(case, cv=5, random_state=0).mean)
        raise Declined
    expected = [_refitted_score(case, tuning.grid[k]) for k in CHECKED]
    np.testing.assert_allclose(tuning.mean[list(CHECKED)], expected, _refit_accuracy())


def generalized(case):
    """Each residual of the full fit, over one less the mean leverage."""
    tuning = _without_refits(case, "gcv")
    rows, targets = np.flatnonzero(case.weight), _residual_targets(case)
    for k in CHECKED:
        hat = oracle.smoother(case, rows, tuning.grid[k])
        residual = (targets - hat @ targets[rows]) / (1 - np.trace(hat[rows]) / len(rows))
        expected = _mean_score(case, targets + case.offset - residual)
        np.testing.assert_allclose(tuning.mean[k], expected, 1e-6)


def _leverages(case, path, k, curvature):
    """xᵢᵀ H⁻¹ xᵢ for each row, on the columns that the fit uses."""
    rows = np.arange(len(case.X))
    Z, l2 = oracle.design(case, rows)
    is_used = (path.coef[k].ravel() != 0) | (case.l1_ratio == 0) | (case.factors == 0)
    active = np.append(is_used[np.isfinite(case.factors)], [True] * case.options["fit_intercept"])
    Z, l2 = Z[:, active > 0], l2[active > 0] * oracle.strength(case, rows, path.grid[k])
    hessian = Z.T @ (curvature[:, None] * Z) + np.diag(l2)
    return np.einsum("ij,ji->i", Z, np.linalg.lstsq(hessian, Z.T)[0])


def approximate(case):
    """One Newton step from the full fit, for least squares or two classes."""
    tuning = _without_refits(case, "alo")
    k, path = CHECKED[0], tuning.path
    assert_path_is_optimal(case, path)
    if refuses_all("LEVERAGE_ODDS"):
        raise Declined  # Every row is then refitted, which `leave_one_out` checks.
    f = decide(case, *shaped(case, path.coef[k], path.intercept[k]))[:, 0]
    mean = special.expit(f) if case.model.is_classifier else f
    weight = oracle.weights(case, np.arange(len(f)))
    curvature = weight * (mean * (1 - mean) if case.model.is_classifier else 1)
    q = _leverages(case, path, k, curvature)
    step = weight * (mean - case.y) * q / (1 - curvature * q)
    np.testing.assert_allclose(tuning.mean[k], _mean_score(case, (f + step)[:, None]), 1e-6)


def degrees_of_freedom(case):
    """The trace of the hat matrix, or NaN where that would take too long."""
    k, path = CHECKED[0], regtune.fit_path(case.estimator, **case.data, grid=grid_of(case))
    if np.isnan(path.df[k]) and any(map(refuses_all, ("TRACE_ORDER", "SMALL_FACTOR"))):
        raise Declined
    trace = case.weight @ _leverages(case, path, k, case.weight)
    np.testing.assert_allclose(path.df[k], trace - case.options["fit_intercept"], 1e-6, 1e-8)


def least_squares(case):
    """Without a penalty, the fitted values are those of NumPy's least squares."""
    fitted = regtune.LinearRegression(fit_intercept=case.options["fit_intercept"]).fit(**case.data)
    root, (Z, _) = np.sqrt(case.weight)[:, None], oracle.design(case, np.arange(len(case.X)))
    expected = Z @ np.linalg.lstsq(root * Z, root * _residual_targets(case))[0] + case.offset
    f = decide(case, *shaped(case, fitted.coef_, fitted.intercept_))
    np.testing.assert_allclose(root * f, root * expected, atol=1e-5)
