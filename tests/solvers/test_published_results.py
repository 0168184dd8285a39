import csv
import re

import numpy as np
import pytest
from sklearn.datasets import load_iris

from regtune import LinearRegression, LinearSVC, Ridge, scaling_study

SVMS = [("l2", "hinge"), ("l1", "squared_hinge"), ("l2", "squared_hinge")]


@pytest.fixture(scope="module")
def sepals():
    X, y = load_iris(return_X_y=True)
    return X[:, :2], y


@pytest.mark.parametrize(
    ("name", "digits"),
    [("Norris", 12), ("Longley", 12), ("Wampler1", 12), ("Wampler5", 12), ("Filip", 7)],
)
def test_least_squares_has_the_digits_that_nist_certifies(shared, name, digits):
    text = (shared / "data" / "nist" / f"{name}.dat").read_text()
    certified = np.array(re.findall(r"^\s+B\d+\s+(\S+)", text, re.MULTILINE), dtype=float)
    data = np.loadtxt(text.splitlines()[60:])
    X = data[:, 1:] if data.shape[1] > 2 else data[:, 1:] ** np.arange(1, len(certified))
    model = LinearRegression().fit(X, data[:, 0])
    np.testing.assert_allclose([model.intercept_, *model.coef_], certified, rtol=10.0**-digits)


@pytest.mark.parametrize(
    ("model", "coef", "within", "test_error"),
    [
        (
            LinearRegression(),
            [0.680, 0.263, -0.141, 0.210, 0.305, -0.288, -0.021, 0.267],
            5e-4,
            0.521,
        ),
        (Ridge(24.34), [0.420, 0.238, -0.046, 0.162, 0.227, 0.000, 0.040, 0.133], 2e-3, 0.492),
    ],
)
def test_the_prostate_table_of_the_elements_of_statistical_learning(
    shared, model, coef, within, test_error
):
    table = np.loadtxt(shared / "data" / "tables" / "prostate.data", dtype=str, skiprows=1)
    X, y, train = table[:, 1:9].astype(float), table[:, 9].astype(float), table[:, 10] == "T"
    X = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    model.fit(X[train], y[train])
    np.testing.assert_allclose(model.coef_, coef, atol=within)
    error = np.mean((y[~train] - model.predict(X[~train])) ** 2)
    assert error == pytest.approx(test_error, abs=within)
    if isinstance(model, LinearRegression):
        assert model.intercept_ == pytest.approx(2.465, abs=within)


@pytest.mark.parametrize(("penalty", "loss"), SVMS)
def test_the_iris_study_matches_the_converged_curves(shared, sepals, penalty, loss):
    svm = LinearSVC(penalty, loss, penalize_intercept=True)
    study = scaling_study(svm, *sepals, grid=np.logspace(-1, 2, 30), random_state=1)
    with (shared / "reference" / "iris_study.csv").open() as file:
        rows = [
            row for row in csv.DictReader(file) if (row["penalty"], row["loss"]) == (penalty, loss)
        ]
    rows.sort(key=lambda row: (float(row["fraction"]), float(row["C"])))
    expected = np.reshape([float(row["accuracy"]) for row in rows], (3, 30))
    np.testing.assert_allclose(study.mean, expected, atol=0.002, rtol=0)
    assert study.max_gap <= 1e-6


@pytest.mark.parametrize(
    ("svm", "C", "accuracies"),
    [
        (SVMS[0], 6.176, (0.720, 0.787)),
        (SVMS[1], 21.463, (0.807, 0.813)),
        (SVMS[2], 1.982, (0.800, 0.807)),
    ],
)
def test_converged_accuracy_on_iris_at_the_default_and_the_recommended_c(
    sepals, svm, C, accuracies
):
    fits = [LinearSVC(*svm, C=value, penalize_intercept=True).fit(*sepals) for value in (1, C)]
    assert [fit.score(*sepals) for fit in fits] == pytest.approx(accuracies, abs=5e-4)
