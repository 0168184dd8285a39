import itertools

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import regtune
from regtune import Lasso, LinearSVC, LogisticRegression, Ridge, RidgeCV, tune

pytestmark = pytest.mark.usefixtures("in_process")

UNSUPPORTED = {
    "squared_hinge": lambda X, y: LinearSVC(loss="hinge").fit(X, y),
    "such as cv=5; got 'loo'": lambda X, y: RidgeCV(cv="loo").fit(X, y),
    "number of folds.*KFold": lambda X, y: tune(Lasso(), X, y, cv=KFold()),
    "at least 2": lambda X, y: tune(Lasso(), X, y, cv=1),
    "more folds than there are rows": lambda X, y: tune(Lasso(), X, y, cv=601),
    "subsample is not supported": lambda X, y: tune(Lasso(), X, y, subsample=0.5),
    "store_cv_results": lambda X, y: RidgeCV(cv=3, store_cv_results=True).fit(X, y),
    "'roc_auc' needs.*'accuracy'": lambda X, y: tune(LinearSVC(), X, y, scoring="roc_auc"),
    "'<lambda>' needs": lambda X, y: tune(Lasso(), X, y, scoring=lambda *_: 0),
    "standardize=True": lambda X, y: tune(make_pipeline(StandardScaler(), Lasso()), X, y),
    "only fit_path, tune": lambda X, y: regtune.scaling_study(Lasso(), X, y),
    "Pass X.compute": lambda X, y: regtune.hat_matrix(X),
    "X is in memory": lambda X, y: Lasso().fit(np.ones(X.shape), y),
    "two-dimensional": lambda X, y: Lasso().fit(X[:, 0], y),
    "needs 1 to 5,000": lambda X, y: Lasso().fit(da.ones((600, 5001)), y),
    "fewer folds, columns": lambda X, y: tune(Lasso(), da.ones((600, 5000)), y, cv=20),
    "2 GiB": lambda X, y: tune(LogisticRegression(), da.tile(X, 800), np.arange(600) % 3),
    "requires y": lambda X, y: Lasso().fit(X, None),
    "inconsistent numbers of samples: 600 and 599": lambda X, y: Lasso().fit(X, y[1:]),
    "sample_weight must not be negative": lambda X, y: Lasso().fit(X, y, y - 1),
    "zero for every row": lambda X, y: Lasso().fit(X, y, 0 * y),
    "only one class": lambda X, y: LinearSVC().fit(X, y, y),
    "continuous": lambda X, y: LinearSVC().fit(X, y + 0.5),
    "missing label": lambda X, y: LinearSVC().fit(X, da.where(y == 1, np.nan, y)),
    "no rows": lambda X, y: Lasso().fit(X[:0], y[:0]),
}


@pytest.mark.parametrize("message", UNSUPPORTED)
def test_refused_before_X_is_read(cut, message):
    X = cut(np.ones((600, 6))).map_blocks(lambda _: pytest.fail("X was read"), meta=np.ones((0, 6)))
    with pytest.raises(ValueError, match=message):
        UNSUPPORTED[message](X, cut(np.arange(600) % 2))


def test_a_column_of_text_is_named():
    table = dd.from_pandas(pd.DataFrame({"size": [1.0, 2.0], "city": ["a", "b"]}), npartitions=1)
    with pytest.raises(ValueError, match=r"not numbers: \['city'\]"):
        Ridge().fit(table, table["size"])


def test_a_missing_value_in_one_partition(cut, problem):
    X, y, _ = problem()
    X[400, 2] = np.nan
    with pytest.raises(ValueError, match="X contains NaN"):
        Ridge().fit(cut(X), cut(y))


def test_partitions_that_do_not_line_up(cut, problem):
    X, y, _ = problem()
    with pytest.raises(ValueError, match="X and y are partitioned at different rows"):
        Ridge().fit(dd.from_pandas(pd.DataFrame(X), npartitions=2), cut(y, [0.3]))


def test_rows_that_change_their_order_between_passes(cut, problem):
    X, y, _ = problem()
    shifts = itertools.count()
    restless = cut(y).map_blocks(lambda block: np.roll(block, next(shifts)), meta=y[:0])
    with pytest.raises(ValueError, match="changed between two passes"):
        tune(Ridge(), cut(X), restless)


def test_a_class_that_a_training_fold_lacks(cut, problem):
    X, y, _ = problem("classes")
    y[0] = 9
    with pytest.raises(ValueError, match="Class 9 has no weight outside fold 0"):
        tune(LogisticRegression(), cut(X), cut(y))


def test_a_single_group(cut, problem):
    X, y, _ = problem()
    with pytest.raises(ValueError, match="more folds than there are groups"):
        tune(Ridge(), cut(X), cut(y), groups=np.zeros(600))
