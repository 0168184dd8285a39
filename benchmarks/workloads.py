"""The fifteen workloads: their data, their jobs, their peers and the ratios to reach.

To profile one::

    from benchmarks.contenders.regtune import prepare
    from benchmarks.workloads import WORKLOADS, Source

    (job,) = WORKLOADS["a9a-svm"].jobs(Source("path/to/data", seed=1))
    run = prepare(job)
    run()
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.datasets import load_iris
from sklearn.model_selection import check_cv

from benchmarks import datasets
from benchmarks.datasets import Data
from benchmarks.job import Job, Loss, Penalty


@dataclass(frozen=True)
class Source:
    """Makes the workloads' data. `seed` redraws synthetic data and reshuffles the real sets."""

    folder: Path | str | None = None
    seed: int = 0
    size: float = 1.0  # below 1, keep this share of the longer side, for a quick check

    def tall(self) -> Data:
        return datasets.correlated(self.shrunk(50_000), 500, 50, self.seed)

    def wide(self) -> Data:
        return datasets.correlated(500, self.shrunk(20_000), 30, self.seed)

    def wide_classes(self) -> Data:
        return datasets.by_sign(datasets.correlated(200, self.shrunk(20_000), 10, self.seed))

    def a9a(self) -> Data:
        return self._shuffled(*datasets.libsvm(self._public_folder(), "a9a"))

    def text(self) -> Data:
        return self._shuffled(*datasets.text(self._public_folder()))

    def shrunk(self, count: int) -> int:
        return max(round(count * self.size), 2)

    def _public_folder(self) -> Path:
        if self.folder is None:
            raise FileNotFoundError("it needs the public data sets; name their folder with --data")
        return Path(self.folder)

    def _shuffled(self, X: np.ndarray, y: np.ndarray) -> Data:
        rows = np.random.default_rng(self.seed).permutation(len(y))[: self.shrunk(len(y))]
        return X[rows], y[rows]


def l1_path(data: Data, loss: Loss, down_to: float) -> Job:
    """Ten folds over 100 values, from the penalty that empties the model to `down_to` times it."""
    X, y = data
    emptying = np.abs(X.T @ (y - y.mean())).max() / len(y)
    lambdas = np.geomspace(emptying, emptying * down_to, 100)
    grid = lambdas if loss == "squared" else 1 / (len(y) * lambdas)
    return Job(X, y, loss, "l1", grid, _folds(10, y, loss), size_exponent=1)


def c_search(data: Data, loss: Loss, penalty: Penalty, lowest: float) -> Job:
    """Five folds over 20 values of C across four decades. The peers hold C fixed in the folds."""
    X, y = data
    return Job(X, y, loss, penalty, np.geomspace(lowest, lowest * 1e4, 20), _folds(5, y, loss))


def ridge_leave_one_out(data: Data) -> Job:
    """Exact leave-one-out over 100 values of alpha."""
    return Job(*data, "squared", "l2", np.geomspace(1e6, 1e-2, 100))


def iris_study(source: Source) -> list[Job]:
    """The C-scaling study of three SVMs on the sepals of iris."""
    X, y = load_iris(return_X_y=True)
    study = {
        "fractions": (0.3, 0.5, 0.7),
        "n_splits": source.shrunk(250),
        "test_size": 0.1,
        "random_state": 1 + source.seed,
    }
    grid = np.logspace(-1, 2, 30)
    models = [("hinge", "l2"), ("squared_hinge", "l1"), ("squared_hinge", "l2")]
    options = {"size_exponent": 1, "penalize_intercept": True, "study": study}
    return [Job(X[:, :2], y, loss, penalty, grid, **options) for loss, penalty in models]


def _folds(count: int, y: np.ndarray, loss: Loss) -> np.ndarray:
    fold = np.empty(len(y), dtype=int)
    for k, (_, test) in enumerate(check_cv(count, y, classifier=loss != "squared").split(y, y)):
        fold[test] = k
    return fold


@dataclass(frozen=True)
class Workload:
    """What is timed as one, against whom, and how many times as fast regtune should be."""

    jobs: Callable[[Source], list[Job]]
    peers: tuple[str, ...]
    target: float
    # If set, `target` is instead the most that regtune may cost in multiples of this computation.
    yardstick: str | None = None


_SKLEARN = ("scikit-learn",)
_SVM = ("LIBLINEAR", "scikit-learn")
_PATH = ("adelie", "glmnet")

WORKLOADS = {
    "iris-study": Workload(iris_study, _SKLEARN, 200),
    "tall-lasso": Workload(lambda s: [l1_path(s.tall(), "squared", 1e-3)], _SKLEARN + _PATH, 7),
    "tall-ridge": Workload(lambda s: [ridge_leave_one_out(s.tall())], _SKLEARN, 8, "XᵀX"),
    "wide-lasso": Workload(lambda s: [l1_path(s.wide(), "squared", 1e-2)], _PATH, 2),
    "wide-logistic": Workload(lambda s: [l1_path(s.wide_classes(), "logistic", 1e-2)], _PATH, 2),
    "text-logistic": Workload(lambda s: [l1_path(s.text(), "logistic", 1e-2)], _PATH, 2),
    "a9a-logistic": Workload(lambda s: [l1_path(s.a9a(), "logistic", 1e-3)], _PATH, 2),
    "a9a-logistic-l2": Workload(lambda s: [c_search(s.a9a(), "logistic", "l2", 1e-3)], _SKLEARN, 2),
    "a9a-svm": Workload(lambda s: [c_search(s.a9a(), "squared_hinge", "l2", 1e-3)], _SVM, 3),
    "a9a-hinge": Workload(lambda s: [c_search(s.a9a(), "hinge", "l2", 1e-3)], _SKLEARN, 4),
    "a9a-l1-svm": Workload(
        lambda s: [c_search(s.a9a(), "squared_hinge", "l1", 1e-3)], _SKLEARN, 50
    ),
    "text-logistic-l2": Workload(
        lambda s: [c_search(s.text(), "logistic", "l2", 1e-2)], _SKLEARN, 1.5
    ),
    "text-svm": Workload(lambda s: [c_search(s.text(), "squared_hinge", "l2", 1e-2)], _SVM, 2.5),
    "text-hinge": Workload(lambda s: [c_search(s.text(), "hinge", "l2", 1e-2)], _SKLEARN, 2.5),
    "text-l1-svm": Workload(
        lambda s: [c_search(s.text(), "squared_hinge", "l1", 1e-2)], _SKLEARN, 5
    ),
}
