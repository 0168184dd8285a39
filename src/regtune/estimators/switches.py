"""scikit-learn's parameters that only steer its solvers: accepted, and without effect."""

from dataclasses import dataclass
from typing import Any


@dataclass(eq=False, repr=False, kw_only=True)
class LeastSquaresSwitches:
    copy_X: bool = True
    n_jobs: int | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class RidgeSwitches:
    copy_X: bool = True
    solver: str = "auto"


@dataclass(eq=False, repr=False, kw_only=True)
class RidgeCVSwitches:
    gcv_mode: str | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class LassoSwitches:
    copy_X: bool = True
    precompute: Any = False
    selection: str = "cyclic"
    verbose: int = 0


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticSwitches:
    solver: str = "lbfgs"
    dual: bool = False
    intercept_scaling: float = 1
    n_jobs: int | None = None
    verbose: int = 0


@dataclass(eq=False, repr=False, kw_only=True)
class SVMSwitches:
    dual: bool | str = "auto"
    verbose: int = 0


@dataclass(eq=False, repr=False, kw_only=True)
class GeneralizedSwitches:
    solver: str = "lbfgs"
    verbose: int = 0


@dataclass(eq=False, repr=False, kw_only=True)
class QuantileSwitches:
    solver: str = "highs"
    solver_options: Any = None
