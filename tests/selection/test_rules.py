import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit

from regtune import Lasso, LinearSVC, Ridge, tune
from tests.estimators.catalog import KINDS, any_edge

pytestmark = any_edge

X, Y = KINDS["ridge"].data()
WEIGHT = np.linspace(0.2, 5, 60)


@pytest.mark.parametrize(
    ("cv", "overlaps"),
    [
        (KFold(7), False),
        (TimeSeriesSplit(4), False),
        (ShuffleSplit(9, test_size=0.3, train_size=0.5, random_state=0), True),
        (RepeatedKFold(n_splits=3, n_repeats=2, random_state=0), True),
    ],
    ids=lambda value: type(value).__name__,
)
def test_mean_and_standard_error_follow_their_formulas(cv, overlaps):
    tuning = tune(Ridge(), X, Y, grid=5, cv=cv, sample_weight=WEIGHT)
    train, test = np.array([[WEIGHT[side].sum() for side in split] for split in cv.split(X)]).T
    assert_allclose(tuning.mean, np.average(tuning.scores, axis=0, weights=test))
    factor = 1 / len(test) + overlaps * test.mean() / train.mean()
    assert_allclose(tuning.se, tuning.scores.std(axis=0, ddof=1) * np.sqrt(factor))


def test_ties_go_to_the_stronger_penalty():
    assert tune(Lasso(), X, Y, grid=[50, 200, 100]).best == 200
    assert tune(LinearSVC("l1"), X, Y > 0, grid=[1e-5, 1e-6, 1e-4]).best == 1e-6


def test_one_split_has_no_standard_error():
    cv = [(np.arange(40), np.arange(40, 60))]
    tuning = tune(Ridge(), X, Y, cv=cv)
    assert np.isnan([*tuning.se, tuning.one_se]).all()
    with pytest.raises(ValueError, match=r"rule='1se'.*one split"):
        tune(Ridge(), X, Y, cv=cv, rule="1se")
