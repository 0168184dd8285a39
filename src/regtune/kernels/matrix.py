"""What a solver may ask of X."""

from typing import Any, Protocol, Self

from regtune.arrays import Floats, Indices


class Matrix(Protocol):
    """A design matrix whose last column is a constant: 1 to fit an intercept, else 0.

    To a solver the intercept is therefore one more coefficient, with a penalty of its own.
    """

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def n_stored(self) -> int:
        """The number of entries that a product visits."""

    def multiply(self, coef: Floats, out: Floats) -> None:
        """out = X coef."""

    def correlate(self, vector: Floats, out: Floats) -> None:
        """out = Xᵀ vector."""

    def correlate_many(self, vectors: Floats) -> Floats:
        """vectors @ X, in one pass over X."""

    def square_norms(self, weight: Floats, out: Floats) -> None:
        """out = the diagonal of Xᵀ diag(weight) X."""

    def add_gram(self, rows: Indices, weight: Floats, gram: Floats) -> None:
        """Add Σₖ weight[k] x xᵀ, for x = X[rows[k]], to the lower triangle of `gram`."""

    def take_columns(self, columns: Indices, constant: bool = True) -> Self:
        """The given columns, in rising order, and then the constant (or 0 in its place)."""

    def as_sparse(self) -> Any:
        """The same matrix as a `Sparse`."""

    def by_columns(self) -> "Columns": ...


class Columns(Protocol):
    """A = diag(scales) X, one column at a time."""

    def rescale(self, scales: Floats) -> Indices:
        """Take on new scales, and return the order in which the columns are quickest to visit."""

    def measure(self, j: int) -> tuple[float, float]:
        """The column's products with itself and with `scales`."""

    def column_dot(self, j: int, vector: Floats) -> float: ...

    def add_column(self, j: int, factor: float, out: Floats) -> None: ...
