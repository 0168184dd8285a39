import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from benchmarks import datasets, scaling_c


def test_each_exponent_is_scored_at_its_own_carried_c(monkeypatch):
    monkeypatch.setattr(scaling_c, "GRID", np.array([0.5]))
    X, y = datasets.by_sign(datasets.correlated(400, 5, 3))
    train, test = (X[:300], y[:300]), (X[300:], y[300:])
    best, *found = scaling_c.carried_losses(scaling_c.MODELS["Logistic, L2"], train, test)

    # The folds of a tenth of the rows train on 8% of them.
    values = [0.5, 0.5 * 0.08**0.5, 0.5 * 0.08, 1]
    models = [LogisticRegression(C=C, tol=1e-10).fit(*train) for C in values]
    expected = [log_loss(test[1], model.predict_proba(test[0])) for model in models]
    assert found == pytest.approx(expected, rel=2e-3)
    assert best == found[0]  # the only value on the grid


def test_the_table_gives_the_excess_over_the_best_with_its_error():
    losses = np.array([[0.1, 0.12, 0.11, 0.2, 0.1], [0.3, 0.36, 0.31, 0.4, 0.3]])
    perfect = np.full_like(losses, 0.5)
    toy, _, mean = scaling_c.excess_table("error", {"toy": losses, "": perfect}).splitlines()[2:]
    assert toy == "| toy | 0.200 | **20.0 ± 10.0** | **5.0 ± 0.0** | 50.0 ± 0.0 | 0.0 ± 0.0 |"
    assert mean == "| mean |  | **10.0 ± 5.0** | **2.5 ± 0.0** | 25.0 ± 0.0 | 0.0 ± 0.0 |"


def test_every_data_set_becomes_a_finite_two_class_problem(shared):
    for data in scaling_c.real_datasets(shared / "data"):
        (X, y), _ = scaling_c.prepared_split(data, seed=0)
        assert np.isfinite(X.sum()), data.name
        assert 0.2 < y.mean() < 0.8, data.name
