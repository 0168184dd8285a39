import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection

from regtune import Ridge, tune
from tests.estimators.catalog import KINDS, any_edge, folds_of

pytestmark = any_edge

GROUPS = np.array(list("abcdefghijkl")).repeat(5)


@pytest.mark.parametrize("seed", [None, 3])
@pytest.mark.parametrize(
    ("name", "groups", "splitter"),
    [
        ("ridge", None, model_selection.KFold),
        ("ridge", GROUPS, model_selection.GroupKFold),
        ("ridge_classifier_3", None, model_selection.StratifiedKFold),
        ("ridge_classifier_3", GROUPS, model_selection.StratifiedGroupKFold),
    ],
)
def test_a_count_gives_scikit_learns_folds(name, groups, splitter, seed):
    kind, cv = KINDS[name], splitter(4, shuffle=seed is not None, random_state=seed)
    X, y = kind.data()
    counted = tune(kind(), X, y, grid=[1], cv=4, groups=groups, random_state=seed)
    listed = tune(kind(), X, y, grid=[1], cv=list(cv.split(X, y, groups)))
    twin = kind.twin(grid=[1], cv=4, random_state=seed).fit(X, y, groups=groups)
    assert_array_equal([counted.scores, twin.tuning_.scores], [listed.scores] * 2)


def test_classes_smaller_than_the_number_of_folds_are_dealt_out_in_turn():
    X, y = np.arange(9.0)[:, None], np.array(list("abcabcabc"))
    tuning = tune(KINDS["multinomial_l2"](), X, y, grid=[1])
    listed = folds_of(np.array([0, 3, 1, 1, 4, 2, 2, 0, 3]))
    assert_array_equal(tuning.scores, tune(tuning.estimator, X, y, grid=[1], cv=listed).scores)


def test_masks_lists_and_repeated_indices_are_splits_too():
    X, y = KINDS["ridge"].data()
    drawn = np.random.default_rng(0).integers(0, 40, 40)
    cv = [(drawn.tolist(), np.arange(60) >= 40)]
    error = np.mean((Ridge().fit(X[drawn], y[drawn]).predict(X[40:]) - y[40:]) ** 2)
    assert_allclose(tune(Ridge(), X, y, grid=[1], cv=cv).scores, [[-error]])


def rows_tested(name, **options):
    X, y = KINDS[name].data()
    X[:, -1], seen = np.arange(60), []

    def record(model, X, y):
        seen.append(X[:, -1].astype(int))
        return 0.0

    tune(KINDS[name](), X, y, grid=[1], scoring=record, **options)
    return np.concatenate(seen), y


@pytest.mark.parametrize("subsample", [0.5, 30])
def test_a_subsample_keeps_the_classes_in_proportion(subsample):
    rows, y = rows_tested("ridge_classifier_3", subsample=subsample)
    assert len(rows) == len(set(rows)) == 30
    assert_allclose(np.bincount(y[rows]), np.bincount(y) / 2, atol=1)


def test_the_seed_picks_the_subsample():
    first, again, other = (rows_tested("ridge", subsample=20, random_state=s)[0] for s in (1, 1, 2))
    assert_array_equal(first, again)
    assert set(first) != set(other)


def test_a_subsample_takes_whole_groups():
    rows, _ = rows_tested("ridge", subsample=0.5, groups=GROUPS, cv=3)
    assert np.unique(GROUPS[rows], return_counts=True)[1].tolist() == [5] * 6


def test_a_subsample_keeps_the_order_of_time():
    rows, _ = rows_tested("ridge", subsample=30, cv=model_selection.TimeSeriesSplit(4))
    assert len(rows) == 24
    assert (np.diff(rows) > 0).all()


def test_listed_splits_are_cut_down_to_the_subsample():
    rows, _ = rows_tested("ridge", subsample=30, cv=folds_of(np.arange(60) % 3))
    assert len(set(rows)) == 30
    assert (np.diff(rows % 3) >= 0).all()
