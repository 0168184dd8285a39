"""What the rest of the package may ask of a family."""

from dataclasses import dataclass
from typing import ClassVar

from regtune.arrays import Floats


@dataclass(frozen=True)
class Family:
    """A convex loss of the targets and f. Classes come as targets of ±1, one column each."""

    default_scoring: ClassVar[str]
    #: Whether the loss is Σ w (y − f)² / 2, which cross-products or a factorization solve.
    is_quadratic: ClassVar[bool] = False
    #: Whether it has a derivative everywhere.
    is_smooth: ClassVar[bool] = True
    #: Whether the outputs make one problem, and not one each.
    couples_outputs: ClassVar[bool] = False
    #: Whether a row's loss depends on other rows, so that a test set has none of its own.
    couples_rows: ClassVar[bool] = False
    has_probabilities: ClassVar[bool] = False

    def mean(self, f: Floats) -> Floats:
        """The prediction of a numeric target."""
        return f
