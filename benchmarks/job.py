"""A tuning job and a contender's answer, as files that every contender can read.

Each array is a file of raw float64 numbers, which R and any version of NumPy agree on. Peers import
this module in their own environments, so it needs nothing beyond NumPy and SciPy.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

Loss = Literal[
    "squared",
    "logistic",
    "multinomial",
    "poisson",
    "tweedie",
    "cox",
    "squared_hinge",
    "hinge",
    "quantile",
    "epsilon_insensitive",
    "squared_epsilon_insensitive",
]


@dataclass(frozen=True)
class Job:
    """Tune one model over `grid`, which is in its estimator's unit: alpha or C."""

    X: Any
    y: np.ndarray  # for Cox, the columns time and event
    loss: Loss = "squared"
    l1_ratio: float = 0
    grid: np.ndarray | None = None  # from the strongest penalty; None is the library's own
    folds: np.ndarray | None = None  # the fold of each row; None is leave-one-out
    size_exponent: float = 0
    standardize: bool = False
    penalize_intercept: bool = False
    parameters: dict[str, Any] = field(default_factory=dict)  # of the estimator, beyond the above
    study: dict[str, Any] | None = None  # the options of a scaling study, in place of folds
    default_call: str | None = None  # a name in `defaults`, in place of all but X and y

    def as_C(self, values: np.ndarray) -> np.ndarray:
        """Convert grid values to the C of C Σ loss + penalty, or back."""
        if self.loss == "squared" and self.l1_ratio == 0:
            return 1 / values
        in_alpha = self.loss in ("squared", "poisson", "tweedie", "cox", "quantile")
        return 1 / (values * len(self.y)) if in_alpha else values

    @property
    def lambdas(self) -> np.ndarray:
        """The grid in glmnet's unit: the weight of the penalty against the mean loss."""
        return 1 / (self.as_C(self.grid) * len(self.y))

    def from_lambdas(self, lambdas: np.ndarray) -> np.ndarray:
        return self.as_C(1 / (lambdas * len(self.y)))

    def save(self, folder: Path) -> None:
        if sparse.issparse(self.X):
            X = sparse.csr_array(self.X)
            _write(folder, data=X.data, indices=X.indices, indptr=X.indptr)
        else:
            _write(folder, X=self.X)
        _write(folder, shape=self.X.shape, y=self.y, l1_ratio=self.l1_ratio)
        if self.grid is not None:
            _write(folder, grid=self.grid, lambdas=self.lambdas)
        if self.folds is not None:
            _write(folder, folds=self.folds)
        settings = {k: v for k, v in vars(self).items() if k not in ("X", "y", "grid", "folds")}
        (folder / "job.json").write_text(json.dumps(settings | {"dtype": self.X.dtype.name}))

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays = _read(folder)
        shape = tuple(map(int, arrays["shape"]))
        if "X" in arrays:
            X = arrays["X"].reshape(shape)
        else:
            structure = (arrays[name].astype(np.int32) for name in ("indices", "indptr"))
            X = sparse.csr_matrix((arrays["data"], *structure), shape=shape)
        folds = arrays["folds"].astype(int) if "folds" in arrays else None
        settings = json.loads((folder / "job.json").read_text())
        y = arrays["y"] if len(arrays["y"]) == shape[0] else arrays["y"].reshape(shape[0], -1)
        X = X.astype(settings.pop("dtype"), copy=False)
        return cls(X, y, grid=arrays.get("grid"), folds=folds, **settings)


@dataclass(frozen=True)
class Answer:
    """The grid value a contender chose, and whichever fits on all the rows it exposes."""

    chosen: float
    values: ArrayLike = field(default_factory=list)
    coef: ArrayLike = field(default_factory=list)  # values × outputs × columns
    intercept: ArrayLike = field(default_factory=list)  # values × outputs
    penalize_intercept: bool = False
    max_gap: float = np.nan  # by the contender's own account, over the folds too

    def save(self, folder: Path) -> None:
        _write(folder, **vars(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays = _read(folder)
        return cls(
            chosen=arrays.pop("chosen").item(),
            penalize_intercept=bool(arrays.pop("penalize_intercept").item()),
            max_gap=arrays.pop("max_gap").item(),
            **arrays,
        )


def _write(folder: Path, **arrays: Any) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, values in arrays.items():
        dense = values.toarray() if sparse.issparse(values) else values
        np.ascontiguousarray(dense, dtype=np.float64).tofile(folder / f"{name}.f64")


def _read(folder: Path) -> dict[str, np.ndarray]:
    return {file.stem: np.fromfile(file) for file in folder.glob("*.f64")}
