"""Every threshold of size, density or conditioning that chooses between two ways to one answer.

Either side of each must give the same result, so a test can force both on small data.
"""

from dataclasses import dataclass
from typing import Any


@dataclass
class Route:
    limit: float

    def admits(self, size: Any) -> Any:
        """Of a number, or of each in an array. NaN is never admitted."""
        return size <= self.limit


# Solvers

#: Entries of X. Such a path ends before anyone could press Ctrl-C, so it needs no second thread.
INSTANT = Route(5000)

# Factorizations and selection
#: Share of X that is stored. Above it, XᵀX comes sooner from dense blocks.
SPARSE_PRODUCT = Route(0.06)
#: A column's sum of squares in all folds over that in all but one. Up to it, subtracting the fold
#: costs at most a digit; other columns are added up anew.
SUBTRACTED_MOMENTS = Route(16)
#: Entries of all the folds' XᵀX that may be kept even if they outweigh a third of a dense X.
SHARED_MOMENTS = Route(2**20)
#: The same for sparse X, where they save far more.
SHARED_SPARSE_MOMENTS = Route(2**25)
#: Columns. So few make XᵀX the lasso's fastest way even if there are fewer rows.
WIDE_MOMENTS = Route(300)
#: Order of a square matrix that is cheap to factor, however little data it stands for.
SMALL_FACTOR = Route(900)
#: Order of a square matrix beyond which an iterative method is faster.
LARGE_FACTOR = Route(4000)
#: Between those two: entries of the square matrix for each stored entry of X.
FACTOR_TO_DATA = Route(4)
#: Columns of a sparse table with several rows for each, whose lasso still starts from XᵀX (72 MB):
#: it factors only the active columns.
TALL_MOMENTS = Route(3000)
#: Order of the largest matrix that leave-one-out factors, having no iterative way: minutes, and 1
#: GB a copy.
REQUIRED_FACTOR = Route(12_000)
#: How far rounding may be magnified in a ridge solved from XᵀX or XXᵀ. That leaves nine digits;
#: beyond it, X itself is factored.
SQUARED_CONDITION = Route(1e7)
#: Largest singular value over the least. Beyond it, the slower Jacobi SVD keeps the small ones.
PLAIN_SVD = Route(1e7)
#: A column's sum of squares over the least eigenvalue of XXᵀ. A larger one would round away the
#: rest, so it is factored apart.
DOMINANT_COLUMNS = Route(1e6)
#: Rows × columns × the lesser of them. Beyond it, exact leave-one-out under standardize takes
#: minutes, as it does for the same work under balanced classes.
RESCALING_WORK = Route(2e10)
#: 1 / (1 − leverage). Beyond it that difference is mostly rounding, and the row is left out by a
#: refit.
LEVERAGE_ODDS = Route(1e7)
#: Share by which leaving out a row changes a column's penalty. Corrections shrink at that rate;
#: beyond it a refit is sooner.
RESCALED_SHARE = Route(0.75)
#: Active columns or rows. Degrees of freedom factor a matrix for each grid value, which beyond
#: this order would take minutes, so they are NaN.
TRACE_ORDER = Route(1000)
#: Rows that approximate leave-one-out cannot serve and refits. With more, it gives no score at
#: that value.
APPROXIMATE_REFITS = Route(32)
#: Coefficients of the paths that advance together (128 MB), unless X has more entries. Beyond it
#: the grid is solved in stretches.
PATHS_IN_FLIGHT = Route(2**24)
