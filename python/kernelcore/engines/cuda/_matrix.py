"""The matrix protocol on a GPU.

Solvers keep their vectors on the CPU, since a copy of n numbers is nothing beside a pass over n²
entries. So they run as they are. What grows faster than n stays on the GPU, through `passes`.
"""

from collections.abc import Callable

import numpy as np

from ..._input.forms import is_sparse
from ..._runtime import costs
from ..._runtime.types import FLOAT64, Array, DType, GpuArray
from ...formula._tree import Formula
from .._protocol import Matrix
from ..cpu._points import Points
from ._lowering import Lowered, lower
from ._memory import allocate, upload
from ._passes import Passes
from ._points import GpuPoints

_ENTRIES_AT_ONCE = 1 << 26  # On their way to the CPU.


class GpuMatrix:
    is_on_gpu = True
    # The same matrix as the CPU computes it, if it was made from one. Neighbours are found there.
    on_cpu: Matrix | None = None

    def __init__(self, lowered: Lowered, widen: Callable[[], "GpuMatrix"]) -> None:
        """`widen` makes the same matrix in float64."""
        self.passes, self._widen = Passes(lowered), widen
        self.shape, self.dtype, self.symmetric = lowered.shape, lowered.dtype, lowered.symmetric

    def entries(self, noun: str, advice: str, *, mirror: bool = True) -> GpuArray:
        """As `store`, in a new array on the GPU."""
        out = allocate(*self.shape, self.dtype, noun, advice)
        self.passes.store(out, mirror=mirror)
        return out

    def store_rows_on_gpu(self, indices: Array, out: GpuArray) -> None:
        Passes(self.passes.lowered.of_rows(indices)).store(out)

    def store(self, out: Array, *, mirror: bool = True) -> None:
        if out.size > _ENTRIES_AT_ONCE:
            self.store_rows(np.arange(len(out)), out)
        else:
            out[:] = self.entries("block", "Fit on fewer rows.").get()

    def store_rows(self, indices: Array, out: Array) -> None:
        step = max(1, _ENTRIES_AT_ONCE // self.shape[1])
        for first in range(0, len(indices), step):
            some = indices[first : first + step]
            block = allocate(len(some), self.shape[1], self.dtype, "block", "Fit on fewer rows.")
            self.store_rows_on_gpu(some, block)
            out[first : first + step] = block.get()

    def diagonal(self) -> Array:
        return self.passes.diagonal().get()

    def subset(self, indices: Array) -> "GpuMatrix":
        lowered = self.passes.lowered.of_rows(indices, same_columns=True)
        return GpuMatrix(lowered, lambda: self.widened().subset(indices))

    def multiply(self, vectors: Array) -> Array:
        if not len(vectors):
            return np.empty((0, self.shape[0]), self.dtype)
        return self.passes.multiply(upload(vectors, self.dtype)).get()

    def widened(self) -> "GpuMatrix":
        return self if self.dtype == FLOAT64 else self._widen()

    @property
    def entry_cost(self) -> float:
        return self.passes.lowered.work * costs.GPU_OPERATION

    def product_cost(self, vectors: int) -> float:
        return self.shape[0] * self.shape[1] * (self.entry_cost + vectors * costs.GPU_OPERATION)


def points_on_gpu(points: Points, dtype: DType) -> GpuPoints:
    if is_sparse(points.stored) or not points.is_numeric:
        raise TypeError(
            "The model was fitted to samples that are sparse or not numbers, and a GPU takes dense "
            "numbers. Pass NumPy arrays."
        )
    return GpuPoints(points.stored, dtype)


def matrix_on_gpu(formula: Formula, X: Points, Y: Points, dtype: DType) -> GpuMatrix:
    """Of points on the CPU, of which there are some on each side."""
    rows = points_on_gpu(X, dtype)
    lowered = lower(formula, rows, rows if Y is X else points_on_gpu(Y, dtype))
    return GpuMatrix(lowered, lambda: matrix_on_gpu(formula, X, Y, FLOAT64))
