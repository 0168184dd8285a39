"""Where the workloads get their data, and how a trial redraws or shrinks it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import datasets
from benchmarks.datasets import Data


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
        return self.shuffled(*datasets.libsvm(self.public_folder(), "a9a"))

    def text(self) -> Data:
        return self.shuffled(*datasets.text(self.public_folder()))

    def cut(self, data: Data) -> Data:
        """A real set in its stored order: at `size` below 1, a random share of the longer side."""
        X, y = data
        axis = np.argmax(X.shape)
        order = np.random.default_rng(self.seed).permutation(X.shape[axis])
        kept = np.sort(order[: max(self.shrunk(len(order)), 200)])
        return (X[:, kept], y) if axis else (X[kept], y[kept])

    def shrunk(self, count: int) -> int:
        return max(round(count * self.size), 2)

    def public_folder(self) -> Path:
        if self.folder is None:
            raise FileNotFoundError("it needs the public data sets; name their folder with --data")
        return Path(self.folder)

    def shuffled(self, X: np.ndarray, y: np.ndarray) -> Data:
        rows = np.random.default_rng(self.seed).permutation(len(y))[: self.shrunk(len(y))]
        return X[rows], y[rows]
