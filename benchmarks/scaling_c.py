"""Does scaling C help? Tune on a tenth of the training rows, and carry C to all of them.

Each split holds out 30% of a data set. Five-fold cross-validation on 10% of the rest picks C, which
is then multiplied by (rows in a training fold / all training rows)^γ. The tables give the test loss
of the model fitted there, as a percentage above that of the grid's best C in hindsight, with its
standard error over splits. Bold marks the least, and those within two paired standard errors of it.
"""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks import datasets
from benchmarks.markdown import table
from benchmarks.options import count
from regtune import GridEdgeWarning, LinearSVC, LogisticRegression, fit_path, tune

EXPONENTS = np.array([0, 0.5, 1])
GRID = np.logspace(-3, 3, 25)
TUNING_SHARE, N_FOLDS = 0.1, 5


class Dataset(NamedTuple):
    name: str
    X: Any
    y: np.ndarray
    preparation: Any  # fitted on the training rows of each split


class Model(NamedTuple):
    estimator: Any
    loss_name: str
    loss: Callable[[np.ndarray], np.ndarray]  # of the margin, for each row


def error(margin: np.ndarray) -> np.ndarray:
    return margin <= 0


def log_loss(margin: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, -margin)


MODELS = {
    "SVM, L2": Model(LinearSVC(penalty="l2"), "error rate", error),
    "SVM, L1": Model(LinearSVC(penalty="l1"), "error rate", error),
    "Logistic, L2": Model(LogisticRegression(l1_ratio=0), "log loss", log_loss),
    "Logistic, L1": Model(LogisticRegression(l1_ratio=1), "log loss", log_loss),
}


def real_datasets(folder: Path) -> Iterator[Dataset]:
    """Seven two-class problems, from the fewest rows to the most."""
    scaled, as_is = make_pipeline(SimpleImputer(), StandardScaler()), FunctionTransformer()

    def from_table(name: str, file: str, target: str, drop: list[str], **format: Any) -> Dataset:
        frame = pl.read_csv(folder / "tables" / file, infer_schema_length=None, **format)
        frame = frame.drop_nulls(target)
        X = frame.drop(target, *drop).to_dummies(cs.string()).to_numpy()
        y = frame[target].to_numpy()
        return Dataset(name, X, y > y.mean(), scaled)

    yield Dataset("heart", *datasets.libsvm(folder, "heart_scale"), as_is)
    yield Dataset("breast cancer", *load_breast_cancer(return_X_y=True), scaled)
    identifiers = ["PassengerId", "Name", "Ticket", "Cabin"]
    yield from_table("Titanic", "titanic_train.csv", "Survived", identifiers)
    yield from_table("houses", "house_prices_train.csv", "SalePrice", ["Id"], null_values="NA")
    yield from_table("red wine", "winequality-red.csv", "quality", [], separator=";")
    pixels, digit = load_digits(return_X_y=True)
    yield Dataset("digits", pixels / pixels.max(), digit >= 5, as_is)
    yield Dataset("a9a", *datasets.libsvm(folder, "a9a"), as_is)


def prepared_split(data: Dataset, seed: int) -> tuple[datasets.Data, datasets.Data]:
    X, X_test, y, y_test = train_test_split(
        data.X, data.y, test_size=0.3, stratify=data.y, random_state=seed
    )
    preparation = clone(data.preparation)
    return (preparation.fit_transform(X), y), (preparation.transform(X_test), y_test)


def carried_losses(model: Model, train: datasets.Data, test: datasets.Data) -> np.ndarray:
    """The least test loss on the grid, the loss under each exponent, and the loss at C = 1."""
    (X, y), (X_test, y_test) = train, test
    X_few, _, y_few, _ = train_test_split(X, y, train_size=TUNING_SHARE, stratify=y, random_state=0)
    with warnings.catch_warnings(action="ignore", category=GridEdgeWarning):
        tuned = tune(model.estimator, X_few, y_few, grid=GRID, cv=N_FOLDS, size_exponent=0).chosen
    rows_per_fold = len(y_few) * (1 - 1 / N_FOLDS)
    candidates = np.append(tuned * (rows_per_fold / len(y)) ** EXPONENTS, 1.0)

    path = fit_path(model.estimator, X, y, grid=np.union1d(GRID, candidates))
    scores = X_test @ path.coef[:, 0].T + path.intercept[:, 0]
    losses = model.loss(np.where(y_test, 1, -1)[:, None] * scores).mean(axis=0)
    best = losses[np.searchsorted(path.grid, GRID)].min()
    return np.array([best, *losses[np.searchsorted(path.grid, candidates)]])


def standard_error(by_split: np.ndarray) -> np.ndarray:
    return by_split.std(axis=0, ddof=1) / np.sqrt(len(by_split))


def excess_cells(excess: np.ndarray) -> list[str]:
    """Summarize splits × candidates; only the exponents compete for bold."""
    mean, n_exponents = excess.mean(axis=0), len(EXPONENTS)
    cells = [f"{m:z.1f} ± {se:.1f}" for m, se in zip(mean, standard_error(excess), strict=True)]
    behind = excess[:, :n_exponents] - excess[:, [mean[:n_exponents].argmin()]]
    for k in np.flatnonzero(behind.mean(axis=0) <= 2 * standard_error(behind)):
        cells[k] = f"**{cells[k]}**"
    return cells


def excess_table(loss_name: str, losses: dict[str, np.ndarray]) -> str:
    """Tabulate the arrays, of splits × `carried_losses`, of each data set."""
    rows, excesses = [], []
    for name, by_split in losses.items():
        best = by_split[:, 0].mean()
        excesses.append(100 * (by_split[:, 1:] - by_split[:, :1]) / best)
        rows.append([name, f"{best:.3f}", *excess_cells(excesses[-1])])
    rows.append(["mean", "", *excess_cells(np.mean(excesses, axis=0))])
    candidates = [*(f"γ = {exponent:g}" for exponent in EXPONENTS), "Untuned, C = 1"]
    return table(["Data", f"Best {loss_name}", *candidates], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling_c", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--splits", type=count, default=30, metavar="N")
    options = parser.parse_args()
    if options.splits < 2:
        parser.error("--splits must be at least 2, for a standard error")

    losses: dict[str, dict[str, np.ndarray]] = {name: {} for name in MODELS}
    for data in real_datasets(options.data):
        print(f"{data.name}: {len(data.y):,} rows", file=sys.stderr)
        splits = [prepared_split(data, seed) for seed in range(options.splits)]
        for name, model in MODELS.items():
            losses[name][data.name] = np.array([carried_losses(model, *split) for split in splits])
    for name, model in MODELS.items():
        print(f"### {name}\n\n{excess_table(model.loss_name, losses[name])}\n")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
