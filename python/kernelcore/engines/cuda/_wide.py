"""The metrics of wide points, whose dot products come from cuBLAS one block at a time.

A squared distance is then ``|u|² + |v|² - 2 u · v`` of the centred and scaled points. Its error
grows with the two norms, so a pass sums it directly wherever it is too small a share of those, as
``cpp/kernels/expansion.h`` explains. One such entry holds up a whole warp. So a sample of the pairs
decides: float32 products, or else float64 ones, or else no products at all.
"""

from dataclasses import dataclass

import cupy
import numpy as np

from ..._input.origins import typical_row
from ..._runtime.types import FLOAT32, FLOAT64, Array, DType, GpuArray
from ...formula._profiles import Metric
from ._arrays import centred, copied
from ._blas import multiply_add
from ._lowering import Leaf
from ._memory import caller, upload, wait
from ._points import Panel

# Products pay from so many features, points on each side, and operations of the direct sums.
_LEAST_FEATURES = {Metric.EUCLIDEAN: 48, Metric.DOT_PRODUCT: 96}
_LEAST_POINTS, _LEAST_WORK = 64, 1e10
# These are by the bytes of a dtype. A product takes so many features at once, which bounds the
# roundings in its sums. The error that they cause in an entry has to stay within the second figure.
_CHUNK = {4: 128, 8: 1024}
_ALLOWED_ERROR = {4: 9e-6, 8: 5e-13}
_OTHER_ROUNDINGS = 8  # Of the centring, the scaling, the norms and the last sum.
_STEEPEST = 0.37  # Just above 1/e, the bound on |r² k′(r²)| of every profile.
_SAMPLED_POINTS, _MOST_DOUBTS = 128, 4  # Of each side, and among the pairs of those.
_MOST_FLOAT64_SLOWDOWN = 4  # Beyond it, a GPU sums float32 directly in less time.


@dataclass
class Products:
    """The points of a leaf's two sides as cuBLAS multiplies them, with a row for each feature."""

    rows: GpuArray
    columns: GpuArray
    # Of an expanded distance: each side's squared norms, and the least share that is trusted.
    norms: tuple[GpuArray, GpuArray] | None = None
    share: float = 0

    def store(self, rows: slice, columns: slice, out: GpuArray) -> None:
        step = _CHUNK[out.itemsize]
        for first in range(0, len(self.rows), step):
            chunk = slice(first, first + step)
            left, right = self.rows[chunk, rows].T, self.columns[chunk, columns]
            multiply_add(1, left, right, out, adds=first > 0)


def _trusted_share(features: int, products: DType, entries: DType) -> float:
    chunk = _CHUNK[products.itemsize]
    roundings = min(features, chunk) + features // chunk + _OTHER_ROUNDINGS
    rounding = float(np.finfo(products).eps) / 2
    return _STEEPEST * roundings * rounding / _ALLOWED_ERROR[entries.itemsize]


def _sample(panel: Panel, seed: int) -> tuple[Array, Array]:
    """Some points' numbers, and those points as rows in float64."""
    picked = np.random.default_rng(seed).integers(panel.count, size=_SAMPLED_POINTS)
    return picked, copied(panel.values, picked).get().T.astype(FLOAT64)


def _expanded(leaf: Leaf, dtype: DType) -> Products | None:
    (of_rows, x), (of_columns, y) = _sample(leaf.rows, seed=0), _sample(leaf.columns, seed=1)
    centre = typical_row(y)
    u, v = (x - centre) * leaf.scales, (y - centre) * leaf.scales
    norms = np.add.outer(np.square(u).sum(axis=1), np.square(v).sum(axis=1))
    squares = norms - 2 * np.einsum("ik,jk->ij", u, v)
    squares[np.equal.outer(of_rows, of_columns)] = np.inf  # The diagonal says nothing of the rest.

    slowdown = cupy.cuda.Device(caller().device).attributes["SingleToDoublePrecisionPerfRatio"]
    may_widen = dtype == FLOAT32 and slowdown <= _MOST_FLOAT64_SLOWDOWN
    for own in (dtype, FLOAT64) if may_widen else (dtype,):
        share = _trusted_share(leaf.features, own, dtype)
        if np.count_nonzero(~(squares > share * norms)) <= _MOST_DOUBTS:
            moves = upload(centre, own), upload(leaf.scales, own)
            rows = centred(leaf.rows.values, *moves)
            columns = rows if leaf.columns is leaf.rows else centred(leaf.columns.values, *moves)
            wait()  # Another thread may read them on its own stream.
            return Products(rows[0], columns[0], (rows[1], columns[1]), share)
    return None


def products_for(leaf: Leaf, dtype: DType) -> Products | None:
    """None where the direct sums are quicker."""
    rows, columns = leaf.rows.count, leaf.columns.count
    is_large = min(rows, columns) >= _LEAST_POINTS and rows * columns * leaf.work >= _LEAST_WORK
    if not (is_large and leaf.features >= _LEAST_FEATURES.get(leaf.metric, np.inf)):
        return None
    if leaf.metric is Metric.DOT_PRODUCT:
        return Products(leaf.rows.values, leaf.columns.values)
    with np.errstate(all="ignore"):
        return _expanded(leaf, dtype)
