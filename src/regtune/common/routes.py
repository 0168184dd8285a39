"""Every threshold of size, density or conditioning that chooses between two ways to one answer.

Either side of each must give the same result, so a test can force both on small data. Four are
limits, beyond which there is no second way: `REQUIRED_FACTOR` and `RESCALING_WORK` lead to folds or
an error, and `TRACE_ORDER` and `APPROXIMATE_REFITS` to a NaN.
"""

from dataclasses import dataclass
from typing import Any


@dataclass
class Route:
    limit: float

    def admits(self, size: Any) -> Any:
        """Of a number, or of each in an array. NaN is never admitted."""
        return size <= self.limit

    def count(self, size: float, wanted: int) -> int:
        """How many of the wanted things of this size it admits together, and at least one."""
        return wanted if self.admits(size * wanted) else int(max(self.limit / size, 1))


# Solvers

#: Entries of X. Such a path ends before anyone could press Ctrl-C, so it needs no second thread.
INSTANT = Route(5000)
#: Lanes. So few go through a sparse X sooner one by one than packed into vectors.
SCALAR_LANES = Route(1)
#: Entries of a sparse X for each stored one, allowing for a small table. Up to it, BLAS on a dense
#: copy is faster.
DENSE_COPY = Route(3)
#: Share of a dense X that is not 0. Up to it, as for indicators, a sparse copy is faster.
SPARSE_COPY = Route(0.15)
#: Rows × outputs, over all the lanes that are solved together, unless X has more entries.
LANE_ENTRIES = Route(2**19)
#: The same for one step of Newton's method to cost little more than the calls that make it up. A
#: smaller problem walks several parts of its grid side by side.
OVERHEAD_ENTRIES = Route(2**14)
#: Outputs. More fill the vectors of a product without the help of other training sets.
FEW_OUTPUTS = Route(15)
#: Share of the rows that a training set leaves out. Beyond it, a copy of its own rows serves it
#: better than a lane over all.
LEFT_OUT = Route(0.6)
#: Coefficients. An L1 problem with more, or thrice that if X is tall, is solved on working sets.
UNSCREENED = Route(300)
#: Columns left after merging those that occur in one row, as a share of all.
MERGED_COLUMNS = Route(0.75)
#: Share of the columns that repeat no other. Up to it, an L1 problem merges the copies.
DISTINCT_COLUMNS = Route(0.9)
#: Rows for each dense column, counting at most 4,000 of those. Up to it, an L2 problem is solved in
#: the span of its rows.
ROTATED_ROWS = Route(0.5)
#: The cost of factoring at one strength, over that of the usual number of passes of a first-order
#: method. Beyond it that method goes first.
FACTORING_COST = Route(1)
#: What working in the eigenbasis of XᵀX adds to the cost of conjugate gradients' passes. Up to it,
#: L-BFGS in that basis takes their place.
EIGENBASIS_COST = Route(1)
#: Columns for each row. Up to it, the Hessian's whole diagonal preconditions conjugate gradients.
WHOLE_DIAGONAL = Route(0.5)
#: Rows for each sparse column. With more, the rows of a smooth loss hold each other back in dual
#: descent, and conjugate gradients are faster.
DUAL_ROWS = Route(1.5)
#: Rows for each dense column. Up to it, a loss that is not smooth is first tried on its dual.
DENSE_DUAL = Route(1)
#: For such a loss under L2: the cost of following the path by pivots on the dual, over that of
#: Newton's method.
PIVOTING_COST = Route(1)
#: Coefficients. So few are soon all held by rows at a kink, and damping would only add steps.
UNDAMPED = Route(60)
#: Sparse columns of a linear program, up to which Newton's method beats an interior-point one.
PIVOTED_COLUMNS = Route(600)
#: Rows × pairs of columns. So few products are stored, to give every lane's Hessian at once.
STORED_PRODUCTS = Route(2**17)
#: Rows for each dense column. Up to it, an L1 problem keeps only part of its Hessian.
PARTIAL_HESSIAN = Route(20)
#: Rows × coefficients of a joint model. Up to it, one product gives the Hessian sooner than one for
#: each pair of outputs.
STACKED_OUTPUTS = Route(2**19)
#: Order of a factor that grows row by row sooner than LAPACK can be called on it.
ROWWISE_FACTOR = Route(150)
#: Share of a sparse X that is stored. Up to it, the few rows at a loss's kinks make a Hessian so
#: sparse that an L2 problem builds and eliminates it anew in each step.
SPARSE_HESSIAN = Route(0.05)
#: Sweeps over a stored Hessian under a group penalty, after which factoring it is sooner.
GROUP_SWEEPS = Route(100)
#: Entries of the Hessians of all the lanes that are solved together (64 MB).
HESSIAN_ENTRIES = Route(2**23)
#: The range of f in Cox's model. Up to it, one unit serves every sum of exp f, and its square.
RISK_RANGE = Route(200)

# Factorizations and selection
#: Share of X that is stored. Above it, XᵀX and XXᵀ come sooner from dense blocks.
SPARSE_PRODUCT = Route(0.06)
#: A column's sum of squares in all folds over that in all but one. Up to it, subtracting the fold
#: costs at most a digit; other columns are added up anew.
SUBTRACTED_MOMENTS = Route(16)
#: Entries of all the folds' XᵀX that may be kept even if they outweigh a third of a dense X.
SHARED_MOMENTS = Route(2**21)
#: The same for sparse X, where they save far more.
SHARED_SPARSE_MOMENTS = Route(2**24)
#: Entries of a test set's XᵀX for each of its own. With more, predicting gives its score sooner.
SCORED_MOMENTS = Route(10)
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
#: The same work. Beyond it, folds are the default.
CHEAP_CORRECTIONS = Route(2e8)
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
#: the grid is solved in parts.
PATH_ENTRIES = Route(2**24)
#: Entries of the folds' earlier fits that a search keeps, to start from when it comes back (32 MB).
CHECKPOINTS = Route(2**22)
#: Coefficients of a squared loss, and columns of a lasso among them. With so few, a fine grid costs
#: less than the rounds of a search.
CHEAP_COEFFICIENTS = Route(2**16)
CHEAP_PIVOTS = Route(400)
#: Coefficients of a smooth loss for each row. Up to it, a search solves its whole coarse grid.
CHEAP_WEAK_END = Route(0.1)
#: Held-out predictions along the whole grid that are kept for `keep_predictions` (64 MB). With
#: more, the folds are fitted once again at the chosen value.
KEPT_PREDICTIONS = Route(2**23)
#: Splits × columns for each stored entry of X. Up to it, the folds' scales are merged from those of
#: the test sets; beyond it, each training set is measured by itself.
SHARED_SPREADS = Route(0.9)
