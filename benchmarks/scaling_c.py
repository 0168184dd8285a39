"""How good is the chosen strength? Its test loss, in percent above that of the best fixed one.

Each setting is a real data set and a number of training rows, drawn anew for each split; the other
rows are the test set. The best fixed value is the one of the grid with the least mean test loss
over a setting's splits. A cell is the mean over settings, with its standard error over splits.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from threadpoolctl import threadpool_limits

from benchmarks import datasets
from benchmarks.markdown import table
from benchmarks.options import count
from regtune import GridEdgeWarning, Lasso, LinearSVC, LogisticRegression, Ridge, tune

SIZES, LARGE_SIZE, FEWEST_TESTS, MOST_TESTS = (100, 400), 2000, 150, 5000
EXPONENTS = (0, 1)
CS = np.logspace(-5, 3, 33)


class Model(NamedTuple):
    estimator: Any
    grid: np.ndarray
    loss: Callable[[np.ndarray, np.ndarray], np.ndarray]  # of y and f, for each row
    glmnet: tuple[str, str] | None = None  # its family and alpha


def error(y: np.ndarray, f: np.ndarray) -> np.ndarray:
    return (f > 0) != y


def log_loss(y: np.ndarray, f: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, np.where(y, -f, f))


def squared_error(y: np.ndarray, f: np.ndarray) -> np.ndarray:
    return (y - f) ** 2


MODELS = {
    "SVM, L2": Model(LinearSVC(), CS, error),
    "SVM, L1": Model(LinearSVC(penalty="l1"), CS, error),
    "Logistic, L2": Model(LogisticRegression(), CS, log_loss, ("binomial", "0")),
    "Logistic, L1": Model(LogisticRegression(l1_ratio=1), CS, log_loss, ("binomial", "1")),
    "Ridge": Model(Ridge(), 1 / CS, squared_error, ("gaussian", "0")),
    "Lasso": Model(Lasso(), np.logspace(0, -4, 33), squared_error, ("gaussian", "1")),
}


def real_datasets(folder: Path, for_classes: bool) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Dense, with indicators for text and medians for gaps. y is True or False, or standardized."""

    def read(file: str, target: str, *drop: Any, **format: Any) -> tuple[np.ndarray, np.ndarray]:
        frame = pl.read_csv(folder / "tables" / file, infer_schema_length=None, **format)
        frame = frame.drop_nulls(target)
        X = frame.drop(target, *drop).to_dummies(cs.string()).to_numpy().astype(float)
        return np.where(np.isnan(X), np.nanmedian(X, axis=0), X), frame[target].to_numpy()

    rooms, price = read("house_prices_train.csv", "SalePrice", "Id", cs.string(), null_values="NA")
    found = {
        "houses": (rooms, np.log(price)),
        "red wine": read("winequality-red.csv", "quality", separator=";"),
    }
    if for_classes:
        pixels, digit = load_digits(return_X_y=True)
        found |= {
            "heart": datasets.libsvm(folder, "heart_scale"),
            "breast cancer": load_breast_cancer(return_X_y=True),
            "Titanic": read(
                "titanic_train.csv", "Survived", "PassengerId", "Name", "Ticket", "Cabin"
            ),
            "digits": (pixels, digit >= 5),
            "a9a": datasets.libsvm(folder, "a9a"),
        }
    else:
        people, visits = read("randhie.csv", "mdvis")
        found |= {
            "diabetes": load_diabetes(return_X_y=True),
            "cars": read("Auto.csv", "mpg", "name", null_values="?"),
            "visits": (people, np.log1p(visits)),
        }
    for name, (X, y) in found.items():
        X = X if isinstance(X, np.ndarray) else X.toarray()
        yield name, X, y > y.mean() if for_classes else (y - y.mean()) / y.std()


def draw(n_rows: int, n_train: int, seed: int) -> list[np.ndarray]:
    return np.split(
        np.random.default_rng(seed).permutation(n_rows)[: n_train + MOST_TESTS], [n_train]
    )


def losses(
    model: Model, X: Any, y: Any, split: Any, is_large: bool
) -> tuple[Any, dict[str, float]]:
    """The test loss along the grid, and at the value that each method chooses."""
    train, test = split
    estimator = clone(model.estimator).set_params(standardize=True)

    def tuned(**options: Any) -> Any:
        return tune(estimator, X[train], y[train], grid=model.grid, **options)

    if is_large:
        runs = {f"γ = {each}": tuned(subsample=0.1, size_exponent=each) for each in EXPONENTS}
        runs = {"Default": tuned(subsample=0.1), **runs}
        chosen, path = {name: run.chosen for name, run in runs.items()}, runs["Default"].path
    else:
        once, default = tuned(cv=5, rule="smooth"), tuned()
        chosen = {"Untuned": 1.0, "Default": default.chosen, "cv=5": once.best}
        chosen, path = chosen | {"cv=5, smoothed": once.chosen}, once.path
    f = X[test] @ path.coef.reshape(len(path.grid), -1).T + path.intercept.ravel()
    along = model.loss(y[test, None], f).mean(axis=0)
    return along, {
        name: along[np.abs(path.grid - value).argmin()] for name, value in chosen.items()
    }


def glmnet_losses(model: Model, X: Any, y: Any, splits: list[Any]) -> list[float]:
    """Of `cv.glmnet` at its defaults: ten folds, its own grid, and ``lambda.min``."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "data"), np.column_stack([y, X]), "%.17g")
        np.savetxt(Path(folder, "trains"), [train + 1 for train, _ in splits], "%d")
        script = Path(__file__).parent / "contenders" / "glmnet_choice.R"
        subprocess.run(["Rscript", script, folder, *(model.glmnet or ())], check=True)
        fits = zip(np.loadtxt(Path(folder, "coef")), splits, strict=True)
    return [model.loss(y[test], b[0] + X[test] @ b[1:]).mean() for b, (_, test) in fits]


def excess(model: Model, X: Any, y: Any, n_train: int, n_splits: int) -> dict[str, np.ndarray]:
    """Of each method in one setting, by split."""
    splits, is_large = (
        [draw(len(y), n_train, seed) for seed in range(n_splits)],
        n_train not in SIZES,
    )
    along, found = zip(*(losses(model, X, y, split, is_large) for split in splits), strict=True)
    by_method = {name: [each[name] for each in found] for name in found[0]}
    if model.glmnet and not is_large and shutil.which("Rscript"):
        by_method["cv.glmnet"] = glmnet_losses(model, X, y, splits)
    best = np.array(along)[:, np.mean(along, axis=0).argmin()]
    return {name: 100 * (values - best) / best.mean() for name, values in by_method.items()}


def excess_table(settings: dict[str, list[dict[str, np.ndarray]]]) -> str:
    """From each model's list of `excess`."""
    methods = list(dict.fromkeys(name for each in settings.values() for name in each[0]))
    rows = []
    for model, found in settings.items():
        by_split = {name: np.mean([each[name] for each in found], axis=0) for name in found[0]}
        cells = {
            name: f"{values.mean():z.1f} ± {values.std(ddof=1) / np.sqrt(len(values)):.1f}"
            for name, values in by_split.items()
        }
        rows.append([model, *(cells.get(name, "–") for name in methods)])
    return table(["Model", *methods], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling_c", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--splits", type=count, default=12, metavar="N")
    options = parser.parse_args()
    if options.splits < 4:
        parser.error("--splits must be at least 4, for a standard error")

    small, large = ({name: list[Any]() for name in MODELS} for _ in range(2))
    for name, model in MODELS.items():
        for data, X, y in real_datasets(options.data, hasattr(model.estimator, "C")):
            print(f"{name}: {data}", file=sys.stderr)
            for size in (size for size in SIZES if size + FEWEST_TESTS <= len(y)):
                small[name].append(excess(model, X, y, size, options.splits))
            if (size := min(LARGE_SIZE, round(0.7 * len(y)))) >= LARGE_SIZE / 2:
                large[name].append(excess(model, X, y, size, options.splits // 2))
        print(
            excess_table({name: small[name]}),
            excess_table({name: large[name]}),
            sep="\n",
            file=sys.stderr,
        )
    print(f"On 100 or 400 rows:\n\n{excess_table(small)}\n")
    print(f"On a tenth of 1,000 to 2,000 rows:\n\n{excess_table(large)}")


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=GridEdgeWarning):
        main()
