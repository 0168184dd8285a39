"""What least squares and ridge do to the data: the hat matrix and the shifted spectrum."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import LinearOperator

from regtune.common.arrays import Floats
from regtune.common.results import Result, Summary, Table, read_only, spread_rows
from regtune.common.stored import State, Stored
from regtune.data.inputs import check_features, library_of
from regtune.data.rows import Data
from regtune.estimators.arguments import check_number
from regtune.solvers.direct.triangular import graded_svd, rank_tolerance, reveal_rank, triangularize


class HatMatrix(Stored, LinearOperator):
    """H = U diag(shrinkage) Uᵀ, which maps y to the fitted values; see `hat_matrix`."""

    def __init__(self, basis: Floats, shrinkage: Floats, R: Floats | None = None) -> None:
        super().__init__(np.float64, (len(basis), len(basis)))
        self._basis = basis
        self._shrinkage = shrinkage
        self.Q: Floats | None = None if R is None else read_only(basis)
        self.R: Floats | None = read_only(R)

    def __reduce__(self) -> tuple[Any, ...]:
        return HatMatrix, (self._basis, self._shrinkage, self.R)

    def _from_version_1(self, state: State) -> State:
        """The state of SciPy's base class has changed, so it is made anew."""
        return dict(vars(HatMatrix(state["_basis"], state["_shrinkage"], state["R"])))

    def diagonal(self) -> Floats:
        """Each row's leverage. Their sum is the fit's degrees of freedom."""
        return self._basis**2 @ self._shrinkage

    def _matmat(self, vectors: Floats) -> Floats:
        return self._basis @ (self._shrinkage[:, None] * (self._basis.T @ vectors))

    def _adjoint(self) -> "HatMatrix":
        return self


def hat_matrix(X: ArrayLike, alpha: float = 0) -> HatMatrix:
    """The matrix X (XᵀX + alpha I)⁺ Xᵀ, as an operator that never stores its n × n entries.

    At alpha = 0 it is the projection QQᵀ onto the columns of X.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
        Taken as it is: add a column of ones for an intercept. Q is dense even if X is sparse.
    alpha : float, default=0

    Returns
    -------
    scipy.sparse.linalg.LinearOperator
        With ``diagonal()`` and, at alpha = 0, the factors of X = QR: `Q` has one orthonormal
        column for each unit of rank, and `R` is upper triangular.

    Examples
    --------
    >>> H = hat_matrix([[1, 0], [1, 1], [1, 2]])
    >>> (H @ [0, 3, 0]).round(6), H.diagonal().round(2)
    (array([1., 1., 1.]), array([0.83, 0.33, 0.83]))
    """
    alpha = check_number(alpha, "alpha", low=0)
    matrix = check_features(X)
    dense = np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray(), dtype=float)
    Q, root = reveal_rank(dense, rank_tolerance(*dense.shape))
    if alpha == 0:
        rotation, R = np.linalg.qr(root)  # Pivoting left the columns of the triangle shuffled.
        return HatMatrix(Q @ rotation, np.ones(len(R)), R)
    left, singular, _ = graded_svd(root)
    return HatMatrix(Q @ left, singular**2 / (singular**2 + alpha))


@dataclass(frozen=True, eq=False, repr=False)
class RidgeSpectrum(Result):
    """The eigenvalues of XᵀX, largest first, before and after ridge adds alpha to each.

    Attributes
    ----------
    alpha : float
    eigenvalues, shifted : ndarray of shape (n_features,)
    shrinkage : ndarray of shape (n_features,)
        eigenvalues / shifted: the share of the least-squares fit kept in each direction.
    condition_before, condition_after : float
        The largest eigenvalue over the smallest; infinite if that is 0.
    df : float
        The sum of the shrinkage: the effective degrees of freedom.
    """

    alpha: float
    eigenvalues: Floats
    shifted: Floats
    shrinkage: Floats
    condition_before: float
    condition_after: float
    df: float
    _library: str = "polars"

    def plot(self, ax: Any = None) -> Any:
        """Draw both sets of eigenvalues, and return the Matplotlib axes."""
        from regtune.plot import spectrum

        return spectrum(self, ax=ax)

    def _columns(self) -> Table:
        return {name: getattr(self, name) for name in ("eigenvalues", "shifted", "shrinkage")}

    def _summary(self) -> Summary:
        rows = spread_rows(len(self.eigenvalues))
        shown = {name: np.take(values, rows) for name, values in self._columns().items()}
        title = f"Ridge spectrum at alpha = {self.alpha:.4g}: df {self.df:.4g}"
        before = self.condition_before
        after = self.condition_after
        note = f"condition number {before:.3g} before, {after:.3g} after"
        return Summary(title, {"k": rows} | shown, [note])


def ridge_spectrum(X: ArrayLike, alpha: float) -> RidgeSpectrum:
    """How ridge shifts the eigenvalues of XᵀX, computed from X itself to keep the small ones.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
        Taken as it is, uncentred.
    alpha : float

    Returns
    -------
    RidgeSpectrum
        With the ``eigenvalues``, largest first; those ``shifted`` by alpha; their ratio
        ``shrinkage`` and its sum ``df``; ``condition_before``, ``condition_after`` and ``plot()``.

    Examples
    --------
    >>> spectrum = ridge_spectrum([[3.0, 0.0], [0.0, 1.0]], alpha=1.0)
    >>> spectrum.shifted, spectrum.condition_after, spectrum.df
    (array([10.,  2.]), 5.0, 1.4)
    """
    alpha = check_number(alpha, "alpha", low=0)
    matrix = check_features(X)
    n_rows, n_features = matrix.shape
    sample = Data(matrix, np.zeros((n_rows, 1)), np.ones(n_rows)).sample()
    triangle = triangularize(sample.blocks(dense=True), centred=False)
    singular = graded_svd(reveal_rank(triangle.R, triangle.tolerance)[1])[1]
    eigenvalues = np.pad(singular**2, (0, n_features - len(singular)))
    shifted = eigenvalues + alpha
    shrinkage = eigenvalues / np.where(shifted > 0, shifted, 1.0)
    before, after = (float(e[0] / e[-1]) if e[-1] > 0 else np.inf for e in (eigenvalues, shifted))
    df = float(shrinkage.sum())
    return RidgeSpectrum(alpha, eigenvalues, shifted, shrinkage, before, after, df, library_of(X))
