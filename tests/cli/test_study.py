from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris

from regtune import LinearSVC, scaling_study


def test_the_study_is_the_librarys_and_draws_the_regions(regtune):
    result = regtune(
        "study sample:iris-sepal --model svm --penalize-intercept --no-standardize --splits 6 "
        "--grid 0.1:100:5 --fractions 0.3,0.6 --seed 1 --json --report study.html --figures ."
    ).json
    X, y = load_iris(return_X_y=True)
    options = {"grid": np.geomspace(0.1, 100, 5), "fractions": (0.3, 0.6), "n_splits": 6}
    svm = LinearSVC(penalize_intercept=True)
    expected = scaling_study(svm, X[:, :2], y, random_state=1, **options)
    np.testing.assert_allclose(result["mean"], expected.mean)
    assert result["recommended"] == pytest.approx(expected.recommended)
    assert result["recommended_measured"] == pytest.approx(expected.recommended_measured)
    assert set(expected.notes) <= set(result["notes"])
    assert {path.stem for path in Path().glob("*.png")} == {"scaling-study", "decision-regions"}
    page = Path("study.html").read_text(encoding="utf-8")
    assert f"recommended C</th><td>{expected.recommended:.4g}" in page
    assert f"C as measured</th><td>{expected.recommended_measured:.4g}" in page


def test_an_elastic_net_study_does_not_depend_on_the_targets_unit(regtune, homes):
    command = "study homes.csv --model elasticnet --splits 4 --grid 0.001:1:6 --json"
    first = regtune(command).json
    homes.with_columns(homes["price"] * 1000).write_csv("homes.csv")
    second = regtune(command).json
    np.testing.assert_allclose(first["grid"], np.geomspace(1, 0.001, 6))
    for name in ("best", "best_scaled", "recommended", "recommended_measured"):
        assert second[name] == pytest.approx(first[name])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--fractions 0.5,0.95", "at most 0.9"),
        ("--fractions half", "--fractions must be"),
        ("--model ols", "no strength"),
        ("--time age", "cannot honour --time"),
    ],
)
def test_a_bad_option_is_explained(regtune, homes, options, cause):
    assert cause in regtune(f"study homes.csv {options}").error
