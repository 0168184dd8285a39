import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold

from regtune import Lasso, LinearSVC, Ridge, tune
from tests.estimators.catalog import KINDS, PENALIZED, any_edge, assert_same_model, each

pytestmark = any_edge

WEIGHT = np.linspace(0.2, 4, 60)


def carried(kind, value, share, exponent):
    """The value for a fold that has this share of the weight."""
    if kind.parameter == "C":
        return value / share**exponent
    return value / share ** (1 - exponent) if kind.l1_ratio else value * share**exponent


def models_of(kind, X, y, **options):
    """The tuning, and every fold's coefficients as (splits, grid, ...)."""
    seen = []

    def record(model, X, y, sample_weight=None):
        seen.append(model.coef_)
        return -np.abs(model.coef_).sum()

    tuning = tune(kind, X, y, scoring=record, **options)
    return tuning, np.reshape(seen, (*tuning.scores.shape, *seen[0].shape))


@each(PENALIZED)
@pytest.mark.parametrize("exponent", [None, 0.5])
def test_size_exponent_sets_each_folds_strength(kind, exponent):
    X, y = kind.data()
    cv, options = KFold(2), {"class_weight": {0: 3}} if kind.n_classes else {}
    tuning, coefs = models_of(
        kind(**options), X, y, grid=kind.grid, cv=cv, size_exponent=exponent, sample_weight=WEIGHT
    )
    if exponent is None:
        exponent = int("hinge" in kind.loss or kind.name in ("lasso", "elastic_net"))
    assert tuning.size_exponent == exponent
    for fold, (train, _) in zip(coefs, cv.split(X), strict=True):
        share = WEIGHT[train].sum() / WEIGHT.sum()
        for coef, value in zip(fold, kind.grid, strict=True):
            model = kind(**options, **{kind.parameter: carried(kind, value, share, exponent)})
            assert_allclose(coef, model.fit(X[train], y[train], WEIGHT[train]).coef_, atol=1e-5)
    final = kind(**options, **{kind.parameter: tuning.chosen}).fit(X, y, WEIGHT)
    assert_same_model(tuning.estimator, final)


@pytest.mark.parametrize("exponent", [0, 0.5, 1])
def test_a_subsample_is_cross_validated_at_the_carried_strength(exponent):
    kind, seen = KINDS["logistic_l2"], []
    X, y = kind.data(200)

    class Recording(KFold):
        def split(self, part, y=None, groups=None):
            seen.append(np.flatnonzero(np.isin(X[:, 0], part[:, 0])))
            return super().split(part)

    options = {"subsample": 0.25, "size_exponent": exponent}
    tuning = tune(kind(), X, y, grid=kind.grid, cv=Recording(2), **options)
    (rows,) = seen
    assert len(rows) == 50
    for scores, (train, test) in zip(tuning.scores, KFold(2).split(rows), strict=True):
        for score, C in zip(scores, kind.grid, strict=True):
            model = kind(C=C * 8**exponent).fit(X[rows[train]], y[rows[train]])
            assert_allclose(
                -score, log_loss(y[rows[test]], model.predict_proba(X[rows[test]])), 1e-5
            )
    assert_same_model(tuning.estimator, kind(C=tuning.chosen).fit(X, y))


@each(["lasso", "multinomial_l1"])
@pytest.mark.parametrize("n_features", [12, 400])
def test_selection_frequency_is_the_share_of_folds_that_use_a_column(kind, n_features):
    X, y = kind.data(60, n_features)
    _, coefs = models_of(kind(), X, y, grid=kind.grid, cv=5)
    tuning = tune(kind(), X, y, grid=kind.grid, rule="1se")
    used = coefs[:, kind.grid.index(tuning.chosen)].reshape(5, -1, n_features).any(axis=1)
    assert_allclose(tuning.selection_frequency, used.mean(axis=0))
    assert len(set(tuning.selection_frequency)) > 2


def test_progress_goes_to_standard_error_only_when_asked(capsys):
    X, y = KINDS["ridge"].data()
    tune(Ridge(), X, y)
    assert capsys.readouterr() == ("", "")
    for cv in (5, "loo", "alo"):
        tune(Ridge() if cv == "loo" else Lasso(), X, y, grid=5, cv=cv, progress=True)
        output, errors = capsys.readouterr()
        assert not output
        assert "100%" in errors


def test_fits_that_miss_tol_give_one_warning_and_the_worst_gap():
    X, y = KINDS["l2_hinge"].data()
    with pytest.warns(ConvergenceWarning) as caught:
        tuning = tune(LinearSVC(loss="hinge", max_iter=1), X, y, grid=[1, 1e2, 1e4], n_jobs=2)
    (warning,) = (each for each in caught if each.category is ConvergenceWarning)
    assert f"{tuning.max_gap:.1e}" in str(warning.message)
    assert tuning.max_gap >= tuning.path.gap.max() > 1e-6


def test_a_tuning_is_immutable_prints_and_pickles():
    X, y = KINDS["lasso"].data()
    tuning = tune(Lasso(), X, y, scoring=lambda model, X, y: model.score(X, y))
    restored = pickle.loads(pickle.dumps(tuning))
    assert_array_equal(restored.estimator.predict(X), tuning.estimator.predict(X))
    for result in (tuning, restored):
        with pytest.raises(dataclasses.FrozenInstanceError):
            result.chosen = 1
        for name in ("grid", "scores", "mean", "se", "selection_frequency"):
            with pytest.raises(ValueError, match="read-only"):
                getattr(result, name)[0] = 0
    text = repr(restored)
    assert text == repr(tuning)
    assert f"alpha = {tuning.chosen:.4g}" in text
    assert "tuning score" in text
    assert len(text.splitlines()) <= 13
