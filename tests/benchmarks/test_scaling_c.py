import numpy as np
import pytest
from sklearn import linear_model
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import datasets, scaling_c


@pytest.mark.filterwarnings("ignore::regtune.GridEdgeWarning")
def test_five_folds_are_scored_as_a_grid_search_is():
    X, y = datasets.by_sign(datasets.correlated(300, 20, 3))
    model = scaling_c.MODELS["Logistic, L2"]._replace(grid=np.logspace(-2, 2, 5))
    train, test = split = scaling_c.draw(300, 100, seed=0)
    along, found = scaling_c.losses(model, X, y, split, is_large=False)

    pipeline = make_pipeline(StandardScaler(), linear_model.LogisticRegression(tol=1e-10))
    search = GridSearchCV(pipeline, {"logisticregression__C": model.grid}, scoring="neg_log_loss")
    for name, peer in ("cv=5", search), ("Untuned", pipeline):
        expected = log_loss(y[test], peer.fit(X[train], y[train]).predict_proba(X[test]))
        assert found[name] == pytest.approx(expected, rel=2e-3)
    assert found["Untuned"] == along[2]


def test_the_table_averages_the_settings_and_gives_the_error_over_splits():
    settings = [{"a": np.array([10.0, 30])}, {"a": np.array([0.0, 0])}]
    table = scaling_c.excess_table({"toy": settings, "other": [{"b": np.ones(2)}]})
    assert table.splitlines()[2:] == ["| toy | 10.0 ± 5.0 | – |", "| other | – | 1.0 ± 0.0 |"]


@pytest.mark.parametrize("for_classes", [False, True])
def test_every_data_set_is_finite_and_balanced_or_standardized(shared, for_classes):
    for name, X, y in scaling_c.real_datasets(shared / "data", for_classes):
        assert np.isfinite(X.sum()), name
        assert 0.2 < y.mean() < 0.8 if for_classes else y.std() == pytest.approx(1), name
