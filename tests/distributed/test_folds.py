import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, PredefinedSplit, StratifiedKFold

from regtune import Lasso, LogisticRegression, tune
from regtune.distributed.passes import Sums
from regtune.selection.dependence import Dependence
from regtune.selection.partitioned import PartitionedFolds
from regtune.selection.runner import Runner

pytestmark = [
    pytest.mark.usefixtures("in_process"),
    pytest.mark.filterwarnings("ignore::regtune.GridEdgeWarning"),
]


def folds_of(estimator, X, y, count, seed, groups=None):
    whole = estimator._bind(X, y, None)[1]
    rows = PartitionedFolds(whole, count, Dependence(groups, seed=seed), Runner(1, False)).data
    return np.array(rows.total("folds", lambda _, folds: Sums(all=folds.tolist()))["all"])


@pytest.mark.parametrize("count", [2, 5, 7])
@pytest.mark.parametrize(
    ("estimator", "splitter"), [(Lasso(), KFold), (LogisticRegression(), StratifiedKFold)]
)
def test_without_a_seed_the_folds_are_scikit_learns(cut, problem, estimator, splitter, count):
    X, y, _ = problem("classes", n_rows=203)
    folds = folds_of(estimator, cut(X), cut(y), count, None)
    for k, (_, test) in enumerate(splitter(count).split(X, y)):
        assert_array_equal(np.flatnonzero(folds == k), test)


def test_seeded_folds_are_stratified_and_ignore_the_partitioning(cut, problem):
    X, y, _ = problem("classes")
    folds = folds_of(LogisticRegression(), cut(X), cut(y), 5, 1)
    assert_array_equal(folds_of(LogisticRegression(), cut(X, []), cut(y, [0.5]), 5, 1), folds)
    assert 0.6 < np.mean(folds_of(LogisticRegression(), cut(X), cut(y), 5, 2) != folds) < 0.95
    assert np.ptp(np.bincount(folds)) <= 1
    assert all(np.ptp(np.bincount(folds[y == label])) <= 2 for label in np.unique(y))


def test_seeded_folds_break_up_rows_that_repeat_with_the_period_of_the_folds(cut, problem):
    X, y, _ = problem()
    folds = folds_of(Lasso(), cut(X), cut(y), 5, 0)
    assert all(np.bincount(folds[phase::5], minlength=5).min() >= 10 for phase in range(5))


@pytest.mark.parametrize("most_listed", [1000, 5], ids=["listed", "hashed"])
@pytest.mark.parametrize("kind", [int, float, str])
def test_groups_stay_together_across_partitions(cut, problem, kind, most_listed, monkeypatch):
    monkeypatch.setattr("regtune.distributed.census.MOST_LISTED_GROUPS", most_listed)
    X, y, _ = problem()
    groups = (np.arange(600) % 60).astype(kind)
    folds = folds_of(Lasso(), cut(X), cut(y), 3, None, cut(groups))
    assert_array_equal(folds, np.tile(folds[:60], 10))
    assert set(folds) == {0, 1, 2}


@pytest.mark.parametrize("groups", [None, np.arange(600) // 20], ids=["rows", "groups"])
def test_seeded_tuning_equals_tuning_in_memory_on_the_same_folds(cut, problem, groups):
    X, y, _ = problem("binary")
    estimator, grid = LogisticRegression(tol=1e-12), [0.01, 1]
    found = tune(estimator, cut(X), cut(y), grid=grid, cv=4, random_state=3, groups=groups)
    folds = PredefinedSplit(folds_of(estimator, cut(X), cut(y), 4, 3, groups))
    expected = tune(estimator, X, y, grid=grid, cv=folds)
    assert_allclose(found.scores, expected.scores, rtol=1e-6)
    assert_allclose(found.mean, expected.mean, rtol=1e-6)


@pytest.mark.parametrize("seed", [None, 1, 2])
def test_few_groups_fill_every_fold(cut, problem, seed):
    X, y, _ = problem()
    folds = folds_of(Lasso(), cut(X), cut(y), 5, seed, cut(np.arange(600) % 6))
    assert sorted(np.bincount(folds)) == [100, 100, 100, 100, 200]


def test_rows_sorted_by_the_target_are_shuffled_but_a_rising_series_is_not(cut, problem):
    X, y, _ = problem()
    X, y, grid = X[y.argsort()], np.sort(y), [0.01]
    shuffled = tune(Lasso(), cut(X), cut(y), grid=grid, random_state=0)
    assert_allclose(tune(Lasso(), cut(X), cut(y), grid=grid).scores, shuffled.scores)
    walks = np.random.default_rng(0).normal(size=X.shape).cumsum(axis=0)
    in_order = tune(Lasso(), walks, y, grid=grid, cv=KFold(5))
    assert_allclose(tune(Lasso(), cut(walks), cut(y), grid=grid).scores, in_order.scores, 1e-4)


def test_a_fold_without_weight_is_left_out(cut, problem):
    X, y, weight = problem()
    weight[:120] = 0
    found = tune(Lasso(), cut(X), cut(y), grid=[1, 0.1], sample_weight=cut(weight))
    assert found.scores.shape == (4, 2)
    assert_allclose(found.scores, tune(Lasso(), X, y, grid=[1, 0.1], sample_weight=weight).scores)
