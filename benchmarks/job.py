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

Loss = Literal["squared", "logistic", "squared_hinge", "hinge"]
Penalty = Literal["l1", "l2"]


@dataclass(frozen=True)
class Job:
    """Tune one model over `grid`, which is in alpha for the squared loss and in C otherwise."""

    X: Any
    y: np.ndarray
    loss: Loss
    penalty: Penalty
    grid: np.ndarray  # from the strongest penalty to the weakest
    folds: np.ndarray | None = None  # the fold of each row; None is leave-one-out
    size_exponent: float = 0
    penalize_intercept: bool = False
    study: dict[str, Any] | None = None  # the options of a scaling study, in place of folds

    def as_C(self, values: np.ndarray) -> np.ndarray:
        """Convert grid values to the C of: C Σ loss + ‖β‖₁ or ‖β‖²/2."""
        if self.loss != "squared":
            return values
        return 1 / (values * len(self.y)) if self.penalty == "l1" else 1 / values

    @property
    def lambdas(self) -> np.ndarray:
        """The grid in glmnet's unit: the weight of the penalty against the mean loss."""
        return 1 / (self.as_C(self.grid) * len(self.y))

    def save(self, folder: Path) -> None:
        if sparse.issparse(self.X):
            X = sparse.csr_array(self.X)
            _write(folder, data=X.data, indices=X.indices, indptr=X.indptr)
        else:
            _write(folder, X=self.X)
        _write(folder, shape=self.X.shape, y=self.y, grid=self.grid, lambdas=self.lambdas)
        if self.folds is not None:
            _write(folder, folds=self.folds)
        names = ("loss", "penalty", "size_exponent", "penalize_intercept", "study")
        (folder / "job.json").write_text(json.dumps({name: getattr(self, name) for name in names}))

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
        return cls(X, arrays["y"], grid=arrays["grid"], folds=folds, **settings)


@dataclass(frozen=True)
class Answer:
    """The grid value a contender chose, and whichever fits on all the rows it exposes."""

    chosen: float
    values: ArrayLike = field(default_factory=list)
    coef: ArrayLike = field(default_factory=list)  # values × outputs × columns
    intercept: ArrayLike = field(default_factory=list)  # values × outputs
    penalize_intercept: bool = False

    def save(self, folder: Path) -> None:
        _write(folder, **vars(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays = _read(folder)
        return cls(
            chosen=arrays.pop("chosen").item(),
            penalize_intercept=bool(arrays.pop("penalize_intercept").item()),
            **arrays,
        )


def _write(folder: Path, **arrays: Any) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, values in arrays.items():
        dense = values.toarray() if sparse.issparse(values) else values
        np.ascontiguousarray(dense, dtype=np.float64).tofile(folder / f"{name}.f64")


def _read(folder: Path) -> dict[str, np.ndarray]:
    return {file.stem: np.fromfile(file) for file in folder.glob("*.f64")}
