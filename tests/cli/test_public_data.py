"""Real files go through `fit` and `predict` with no more than a target and columns to drop."""

import pytest

# The bound is on the model's cross-validated error as a share of a constant's.
FILES = [
    ("tables/prostate.data", "--target lpsa --drop row_names,train", 97, 0.5, "lcavol"),
    ("tables/winequality-red.csv", "", 1599, 0.7, "alcohol"),
    ("tables/titanic_train.csv", "--target Survived", 891, 0.75, "Sex=female"),
    ("tables/house_prices_train.csv", "--target SalePrice", 1460, 0.25, "GrLivArea"),
    ("tables/Auto.csv", "--target mpg", 397, 0.2, None),
    ("tables/adult-train.csv", "", 32561, 0.6, "column_5"),
    ("tables/SSDSE-C-2025.csv", "--target 世帯人員", 48, 0.9, None),
    ("libsvm/heart_scale", "", 270, 0.6, "12"),
    ("libsvm/a9a", "", 32560, 0.6, None),
]


@pytest.mark.parametrize(("name", "options", "n_rows", "bound", "rising"), FILES)
def test_a_real_file_gives_a_sensible_model(regtune, shared, name, options, n_rows, bound, rising):
    path = shared / "data" / name
    shortcut = "--C 0.1 --cv 2" if n_rows > 10_000 else ""
    result = regtune(f"fit --json --out model.json {options} {shortcut}", path).json
    assert result["n_rows"] == len(regtune("predict model.json", path).table) == n_rows
    assert result["score"]["mean"] / result["baseline"] < bound
    assert result["gap"] <= 1e-6
    assert rising is None or result["coef"][rising] > 0
