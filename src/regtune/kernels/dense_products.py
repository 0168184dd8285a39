"""Products of dense columns with a few lanes, for which BLAS spends much of its time copying X."""

import numpy as np

from regtune.common import routes
from regtune.common.arrays import Floats, Indices, as_argument
from regtune.kernels.compiler import callee, kernel
from regtune.kernels.simd import prefetch

#: Rows and columns of a tile, which stays in the cache while the lanes take turns.
_HEIGHT, _WIDTH = 512, 32
#: Entries in a cache line.
_LINE = 8


def multiply(columns: Floats, coef: Floats) -> Floats:
    """coef @ columns, skipping the coefficients that are 0."""
    out = np.zeros((len(coef), columns.shape[1]))
    _add_used_columns(columns, as_argument(coef), np.empty(_WIDTH, np.uint64), out)
    return out


def correlate(columns: Floats, vectors: Floats, squared: bool) -> Floats:
    """vectors @ columns.T, or the same with the squares of the columns."""
    out = np.zeros((len(vectors), len(columns)))
    n_fetched = 0 if routes.CACHED_ENTRIES.admits(columns.size) else len(columns)
    _add_correlations(columns, as_argument(vectors), squared, n_fetched, out)
    return out


@kernel
def _add_used_columns(columns: Floats, coef: Floats, used: Indices, out: Floats) -> None:
    """Four columns share a pass. The last stands in, at 0, for those missing."""
    for top in range(0, out.shape[1], _HEIGHT):
        rows = slice(top, top + _HEIGHT)
        for first in range(0, len(columns), _WIDTH):
            for lane in range(len(coef)):
                count, total, own = 0, out[lane, rows], coef[lane]
                for j in range(first, _least(first + _WIDTH, len(own))):
                    used[count] = j
                    count += own[j] != 0.0
                for k in range(0, count, 4):
                    a, b = used[k], used[_least(k + 1, count - 1)]
                    c, d = used[_least(k + 2, count - 1)], used[_least(k + 3, count - 1)]
                    p, q, r, s = own[a], own[b] * (b > a), own[c] * (c > b), own[d] * (d > c)
                    w, x = columns[a, rows], columns[b, rows]
                    y, z = columns[c, rows], columns[d, rows]
                    for i in range(len(total)):
                        total[i] += p * w[i] + q * x[i] + r * y[i] + s * z[i]


@kernel
def _add_correlations(
    columns: Floats, vectors: Floats, squared: bool, n_fetched: int, out: Floats
) -> None:
    """Six lanes meet two columns in a pass. The last of each stands in for those missing."""
    end, stride = len(vectors) - 1, (len(vectors) + 5) // 6 * _LINE
    for top in range(0, vectors.shape[1], _HEIGHT):
        rows = slice(top, top + _HEIGHT)
        for first in range(0, len(columns), _WIDTH):
            for a in range(0, len(vectors), 6):
                b, c, d = _least(a + 1, end), _least(a + 2, end), _least(a + 3, end)
                e, f = _least(a + 4, end), _least(a + 5, end)
                p, q, r = vectors[a, rows], vectors[b, rows], vectors[c, rows]
                s, t, u = vectors[d, rows], vectors[e, rows], vectors[f, rows]
                for j in range(first, _least(first + _WIDTH, len(columns)), 2):
                    k = _least(j + 1, len(columns) - 1)
                    left, right = columns[j, rows], columns[k, rows]
                    px, qx, rx = out[a, j], out[b, j], out[c, j]
                    sx, tx, ux = out[d, j], out[e, j], out[f, j]
                    py, qy, ry = out[a, k], out[b, k], out[c, k]
                    sy, ty, uy = out[d, k], out[e, k], out[f, k]
                    # Each six fetch their share of the next tile, or the first would wait for all.
                    for i in range(a // 6 * _LINE, len(p) * (k + _WIDTH < n_fetched), stride):
                        prefetch(left, i + _WIDTH * columns.shape[1])
                        prefetch(right, i + _WIDTH * columns.shape[1])
                    for i in range(len(p)):
                        x, y = left[i], right[i]
                        if squared:
                            x, y = x * x, y * y
                        px, qx, rx = px + p[i] * x, qx + q[i] * x, rx + r[i] * x
                        py, qy, ry = py + p[i] * y, qy + q[i] * y, ry + r[i] * y
                        sx, tx, ux = sx + s[i] * x, tx + t[i] * x, ux + u[i] * x
                        sy, ty, uy = sy + s[i] * y, ty + t[i] * y, uy + u[i] * y
                    out[a, j], out[b, j], out[c, j] = px, qx, rx
                    out[d, j], out[e, j], out[f, j] = sx, tx, ux
                    out[a, k], out[b, k], out[c, k] = py, qy, ry
                    out[d, k], out[e, k], out[f, k] = sy, ty, uy


@callee
def _least(a: int, b: int) -> int:
    return a if a < b else b
