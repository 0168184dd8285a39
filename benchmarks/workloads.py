"""The workloads, in groups: their data, their jobs and their peers.

To profile one::

    from benchmarks.contenders.regtune import prepare
    from benchmarks.workloads import WORKLOADS, Source

    (job,) = WORKLOADS["a9a-svm"].jobs(Source("path/to/data", seed=1))
    run = prepare(job)
    run()
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.sparse import issparse
from sklearn.datasets import load_iris
from sklearn.model_selection import check_cv
from sklearn.preprocessing import scale

from benchmarks import datasets, everyday, peers
from benchmarks.datasets import Data
from benchmarks.defaults import CALLS, DEFAULT_CALLS, MORE_CALLS
from benchmarks.everyday import EVERYDAY, FURTHER, HARD, RealSet
from benchmarks.job import Job, Loss
from benchmarks.options import Options
from benchmarks.source import Source


def l1_path(data: Data, loss: Loss, down_to: float) -> Job:
    """Ten folds over 100 values, from the penalty that empties the model to `down_to` times it."""
    X, y = data
    emptying = np.abs(X.T @ (y - y.mean())).max() / len(y)
    lambdas = np.geomspace(emptying, emptying * down_to, 100)
    grid = lambdas if loss == "squared" else 1 / (len(y) * lambdas)
    return Job(X, y, loss, 1, grid, _folds(10, y, loss), size_exponent=1)


def c_search(data: Data, loss: Loss, l1_ratio: float, lowest: float) -> Job:
    """Five folds over 20 values of C across four decades. The peers hold C fixed in the folds."""
    X, y = data
    return Job(X, y, loss, l1_ratio, np.geomspace(lowest, lowest * 1e4, 20), _folds(5, y, loss))


def ridge_leave_one_out(data: Data) -> Job:
    """Exact leave-one-out over 100 values of alpha."""
    return Job(*data, "squared", 0, np.geomspace(1e6, 1e-2, 100))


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
    models = [("hinge", 0), ("squared_hinge", 1), ("squared_hinge", 0)]
    options = {"size_exponent": 1, "penalize_intercept": True, "study": study}
    return [Job(X[:, :2], y, loss, l1_ratio, grid, **options) for loss, l1_ratio in models]


def everyday_job(real: RealSet, folder: Path, source: Source) -> Job:
    """What ``cv.glmnet`` does by default: standardize, and ten random folds over its own grid."""
    X, y = source.cut(real.read(folder))
    y = y / y.std() if real.loss == "squared" else y.astype(float)
    order = np.random.default_rng(source.seed).permutation(len(y))
    if real.loss in ("logistic", "multinomial"):
        order = order[np.argsort(y[order], kind="stable")]  # No fold takes a whole rare class.
    folds = np.argsort(order) % 10
    job = Job(X, y, real.loss, real.l1_ratio, folds=folds, size_exponent=1, standardize=True)
    return replace(job, parameters={"ties": "breslow"}) if real.loss == "cox" else job


def public_set(real: RealSet, source: Source) -> list[Job]:
    return [everyday_job(real, source.public_folder(), source)]


def packaged_set(real: RealSet, source: Source) -> list[Job]:
    return [everyday_job(real, peers.packaged_data(), source)]


def default_call(name: str, source: Source) -> list[Job]:
    train, _ = CALLS[name].split(source)
    return [Job(*train, default_call=name)]


def group_path(data: Data, groups: np.ndarray) -> Job:
    """The group lasso as in `l1_path`, down to a hundredth. A group's columns are adjacent."""
    X, y = data
    pull = np.bincount(groups, (X.T @ (y - y.mean()) / len(y)) ** 2) / np.bincount(groups)
    grid = np.sqrt(pull.max()) * np.geomspace(1, 1e-2, 100)
    parameters = {"feature_groups": groups.tolist()}
    return replace(l1_path(data, "squared", 1e-2), grid=grid, parameters=parameters)


def wide_groups(source: Source) -> list[Job]:
    X, y = datasets.correlated(500, source.shrunk(5000), 30, source.seed)
    return [group_path((X, y), np.arange(X.shape[1]) // 5)]


def house_groups(source: Source) -> list[Job]:
    """The levels of each category are a group."""
    table, y = everyday.house_table(source.public_folder())
    table = everyday.encoded(table)
    columns = np.array([name.split("=")[0] for name in table.columns])
    groups = np.r_[0, np.cumsum(columns[1:] != columns[:-1])]
    return [group_path(source.cut((scale(table.to_numpy()), y)), groups)]


def wine_median(source: Source) -> list[Job]:
    """L1 median regression: five folds over ten values of alpha."""
    X, y = source.cut(everyday.wine(source.public_folder(), degree=2))
    grid = np.geomspace(1e-1, 1e-4, 10)
    return [Job(X, y, "quantile", 1, grid, _folds(5, y, "quantile"), size_exponent=1)]


def spending_tweedie(source: Source) -> list[Job]:
    """An elastic net at the power 1.5: five folds over 100 values, down to a thousandth."""
    X, y = source.cut(everyday.spending(peers.packaged_data()))
    X = scale(X)
    y = y / y.mean()
    l1_ratio = 0.5
    emptying = np.abs(X.T @ (y - 1)).max() / len(y) / l1_ratio
    grid = emptying * np.geomspace(1, 1e-3, 100)
    folds = _folds(5, y, "tweedie")
    return [Job(X, y, "tweedie", l1_ratio, grid, folds, size_exponent=1, parameters={"power": 1.5})]


def svr(name: str, loss: Loss, source: Source) -> list[Job]:
    """On an everyday set. The target is scaled, and so are dense columns."""
    X, y = source.cut(EVERYDAY[name].read(source.public_folder()))
    job = c_search((X if issparse(X) else scale(X), scale(y * 1.0)), loss, 0, 1e-3)
    return [replace(job, penalize_intercept=True, parameters={"epsilon": 0.1})]


def _folds(count: int, y: np.ndarray, loss: Loss) -> np.ndarray:
    splitter = check_cv(count, y, classifier=loss in ("logistic", "hinge", "squared_hinge"))
    fold = np.empty(len(y), dtype=int)
    for k, (_, test) in enumerate(splitter.split(y, y)):
        fold[test] = k
    return fold


@dataclass(frozen=True)
class Workload:
    """What is timed as one, and against whom. The peer that is usually fastest comes first."""

    jobs: Callable[[Source], list[Job]]
    peers: tuple[str, ...]


def _against_glmnet(
    jobs: Callable[..., list[Job]], sets: dict[str, RealSet]
) -> dict[str, Workload]:
    return {name: Workload(partial(jobs, real), ("glmnet",)) for name, real in sets.items()}


_SKLEARN, _LIBLINEAR = ("scikit-learn",), ("LIBLINEAR",)
_SVM = ("LIBLINEAR", "scikit-learn")
_PATH = ("adelie", "glmnet")

_LARGE = {
    "iris-study": Workload(iris_study, _SKLEARN),
    "tall-lasso": Workload(lambda s: [l1_path(s.tall(), "squared", 1e-3)], _SKLEARN + _PATH),
    "tall-ridge": Workload(lambda s: [ridge_leave_one_out(s.tall())], _SKLEARN),
    "wide-lasso": Workload(lambda s: [l1_path(s.wide(), "squared", 1e-2)], _PATH),
    "wide-logistic": Workload(lambda s: [l1_path(s.wide_classes(), "logistic", 1e-2)], _PATH),
    "text-logistic": Workload(lambda s: [l1_path(s.text(), "logistic", 1e-2)], _PATH),
    "a9a-logistic": Workload(lambda s: [l1_path(s.a9a(), "logistic", 1e-3)], _PATH),
    "a9a-logistic-l2": Workload(lambda s: [c_search(s.a9a(), "logistic", 0, 1e-3)], _SKLEARN),
    "a9a-svm": Workload(lambda s: [c_search(s.a9a(), "squared_hinge", 0, 1e-3)], _SVM),
    "a9a-hinge": Workload(lambda s: [c_search(s.a9a(), "hinge", 0, 1e-3)], _SKLEARN),
    "a9a-l1-svm": Workload(lambda s: [c_search(s.a9a(), "squared_hinge", 1, 1e-3)], _SKLEARN),
    "text-logistic-l2": Workload(lambda s: [c_search(s.text(), "logistic", 0, 1e-2)], _SKLEARN),
    "text-svm": Workload(lambda s: [c_search(s.text(), "squared_hinge", 0, 1e-2)], _SVM),
    "text-hinge": Workload(lambda s: [c_search(s.text(), "hinge", 0, 1e-2)], _SKLEARN),
    "text-l1-svm": Workload(lambda s: [c_search(s.text(), "squared_hinge", 1, 1e-2)], _SKLEARN),
}

GROUPS = {
    "defaults": {name: Workload(partial(default_call, name), _SKLEARN) for name in DEFAULT_CALLS},
    "more-defaults": {name: Workload(partial(default_call, name), _SKLEARN) for name in MORE_CALLS},
    "everyday": _against_glmnet(public_set, EVERYDAY) | _against_glmnet(packaged_set, HARD),
    "further": _against_glmnet(packaged_set, FURTHER),
    "large": _LARGE,
    "families": {
        "wide-groups": Workload(wide_groups, ("adelie",)),
        "houses-groups": Workload(house_groups, ("adelie",)),
        "wine-median": Workload(wine_median, _SKLEARN),
        "spending-tweedie": Workload(spending_tweedie, ("glum",)),
        "adult-svr": Workload(partial(svr, "adult-pairs", "epsilon_insensitive"), _LIBLINEAR),
        "houses-svr": Workload(partial(svr, "houses", "epsilon_insensitive"), _LIBLINEAR),
        "reviews-svr": Workload(partial(svr, "reviews", "epsilon_insensitive"), _LIBLINEAR),
        "adult-squared-svr": Workload(
            partial(svr, "adult-pairs", "squared_epsilon_insensitive"), _LIBLINEAR
        ),
    },
}
WORKLOADS = {name: workload for group in GROUPS.values() for name, workload in group.items()}


def jobs_of(name: str, options: Options) -> list[Job]:
    return WORKLOADS[name].jobs(Source(options.data, options.seed, options.size))
