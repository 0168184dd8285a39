"""Splits respect how the rows depend on each other, and what their order shows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    RepeatedStratifiedKFold,
    StratifiedKFold,
    TimeSeriesSplit,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import regtune
from regtune import Lasso, LinearSVC, Ridge, assess, tune
from regtune.selection.dependence import Dependence
from tests.estimators.catalog import any_edge

pytestmark = any_edge

ROW, GRID = np.arange(200), [0.01, 0.1]


def draw(seed=0, n_columns=5):
    random = np.random.default_rng(seed)
    X = random.normal(size=(200, n_columns))
    return X, X[:, 0] + random.normal(size=200)


@pytest.mark.parametrize("seed", range(10))
def test_forward_folds_keep_both_times_and_groups_apart(seed):
    random = np.random.default_rng(seed)
    times = random.integers(30, size=200)
    lasting, brief = random.integers(20, size=200), times // 2
    for groups in lasting, brief:
        splits = list(Dependence(groups, times=times, seed=seed).split(4, 200))
        assert len(splits) == 4
        for train, test in splits:
            assert times[train].max() < times[test].min()
            assert not set(groups[train]) & set(groups[test])


def test_many_groups_are_dealt_whole_and_by_class():
    groups = np.arange(6000) // 3
    classes = 1 * (groups % 40 == 0)
    tests = [split.test for split in Dependence(groups, seed=0).split(5, 6000, classes)]
    assert_array_equal(np.sort(np.concatenate(tests)), np.arange(6000))
    assert all(set(np.bincount(groups[test])) == {0, 3} for test in tests)
    assert [classes[test].sum() for test in tests] == [30] * 5


@pytest.mark.parametrize("cv", [KFold(4), TimeSeriesSplit(3), ROW % 4, [(ROW < 105, ROW >= 105)]])
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_splits_that_part_a_group_are_refused(cv):
    with pytest.raises(ValueError, match=r"cv ignores groups: split \d has rows of group"):
        tune(Lasso(), *draw(), cv=cv, groups=ROW // 8)


def test_a_splitter_gets_the_columns_of_a_subsample():
    X, y = draw()

    class ByFirstColumn:
        def split(self, X, y=None, groups=None):
            yield np.flatnonzero(X["a"] < 0), np.flatnonzero(X["a"] >= 0)

    def least_a(model, X, y):
        return X["a"].min()

    frame = pd.DataFrame(X, columns=list("abcde"))
    options = {"cv": ByFirstColumn(), "subsample": 0.5, "scoring": least_a}
    assert (tune(Lasso(), frame, y, grid=GRID, **options).scores >= 0).all()


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("change", [np.positive, np.negative, np.round, np.exp])
def test_rows_sorted_by_the_target_get_shuffled_folds(change, form):
    X, y = draw()
    X, y = form(X[y.argsort()]), change(np.sort(y))
    shuffled = KFold(5, shuffle=True, random_state=0)
    expected = tune(Lasso(), X, y, grid=GRID, cv=shuffled).scores
    assert_allclose(regtune.LassoCV(alphas=GRID).fit(X, y).tuning_.scores, expected)
    nested = assess(Lasso(), X, y, grid=GRID, outer=shuffled, cv=shuffled).scores
    assert_allclose(assess(Lasso(), X, y, grid=GRID).scores, nested)


def test_survival_times_in_their_order_get_shuffled_folds():
    X, y = draw()
    X, y = X[y.argsort()], np.c_[np.exp(np.sort(y)), ROW % 3 > 0]
    found, shuffled = (
        tune(regtune.CoxRegression(), X, y, grid=GRID, random_state=seed) for seed in (None, 0)
    )
    assert_allclose(found.scores, shuffled.scores)


@pytest.mark.parametrize("seed", range(5))
def test_ordinary_rows_and_a_rising_series_keep_their_order(seed):
    X, y = draw(seed)
    for rows in (X, y), (X.cumsum(axis=0), np.abs(y).cumsum()), (ROW[:, None], np.sqrt(ROW)):
        expected = tune(Lasso(), *rows, grid=GRID, cv=KFold(5)).scores
        assert_allclose(tune(Lasso(), *rows, grid=GRID).scores, expected)


def test_a_small_classifier_gets_repeats_and_smoothing_unless_the_user_chose():
    X, y = draw()
    y, repeated = y > 0, RepeatedStratifiedKFold(n_repeats=3, random_state=0)
    found, expected = tune(LinearSVC(), X, y), tune(LinearSVC(), X, y, cv=repeated, rule="smooth")
    assert_allclose(found.scores, expected.scores)
    assert (found.rule, found.chosen) == ("smooth", expected.chosen)
    for options in {"cv": 5}, {"rule": "best"}:
        chosen = tune(LinearSVC(), X, y, grid=5, **options)
        assert (chosen.rule, len(chosen.scores)) == ("best", 5)
    large = tune(LinearSVC(), np.tile(X, (6, 1)), np.tile(y, 6), grid=5)
    assert (large.rule, len(large.scores)) == ("best", 5)


def test_repeats_do_not_shuffle_rows_in_time_order():
    X, y = draw()
    X, y = X.cumsum(axis=0), y > 0
    found = tune(LinearSVC(), X, y, grid=GRID)
    assert_allclose(found.scores, tune(LinearSVC(), X, y, grid=GRID, cv=StratifiedKFold(5)).scores)
    assert found.rule == "smooth"


def test_the_svms_twin_smooths_scikit_learns_folds():
    X, y = draw()
    found = regtune.LinearSVCCV().fit(X, y > 0)
    assert tune(LinearSVC(), X, y > 0, cv=StratifiedKFold(5), rule="smooth").chosen == found.C_


def test_a_subsample_measures_its_exponent():
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 100))
    y = 0.15 * X[:, :30].sum(axis=1) + random.normal(size=2000)
    found, auto = (tune(Lasso(), X, y, subsample=0.1, size_exponent=e) for e in (None, "auto"))
    assert found.size_exponent == auto.size_exponent < 1


@pytest.mark.parametrize(
    ("model", "cv"),
    [
        (make_pipeline(SelectKBest(f_regression, k=10), Ridge()), "gcv"),
        (make_pipeline(SelectKBest(f_regression, k=10), Lasso()), "alo"),
        (Ridge(penalty_factors="adaptive"), "gcv"),
    ],
)
def test_one_fit_gives_way_to_folds_where_the_columns_have_seen_y(model, cv):
    X, y = draw(n_columns=100)
    with pytest.warns(UserWarning, match="preprocessing has learned from"):
        found = tune(model, X, y, grid=GRID, cv=cv)
    assert_allclose(found.scores, tune(model, X, y, grid=GRID, random_state=0).scores)
    assert len(tune(make_pipeline(StandardScaler(), Ridge()), X, y, cv="gcv").scores) == 200


def test_a_setting_may_name_a_level_that_an_outer_training_set_lacks():
    X, y = draw()
    frame = pd.DataFrame({"kind": np.where(ROW == 0, "rare", "common"), "x": X[:, 0]})

    def assess_bounded(name):
        model = make_pipeline(regtune.TableEncoder(), Lasso(bounds={name: (0, None)}))
        return assess(model, frame, y, grid=GRID)

    assert assess_bounded("kind=rare").beats_baseline
    with pytest.raises(ValueError, match="unknown column"):
        assess_bounded("kind=misspelt")


def test_a_wrapper_can_read_the_default_cv_of_ridge_as_a_count():
    X, y = draw()
    model = regtune.RidgeCV()
    assert len(model.fit(X, y).tuning_.scores) == 200
    model.set_params(cv=list(GroupKFold(model.cv or 5).split(X, y, ROW // 4)))
    assert len(model.fit(X, y).tuning_.scores) == 5
