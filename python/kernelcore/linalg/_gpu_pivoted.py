"""A pivoted factor whose rows lie on a GPU. Importing this imports CuPy."""

import numpy as np

from .._runtime.types import FLOAT64, Array, GpuArray
from ..engines.cuda._arrays import copied, squared_norms
from ..engines.cuda._blas import multiply_add, solve_triangular
from ..engines.cuda._matrix import GpuMatrix
from ..engines.cuda._memory import allocate, upload
from ._pivoted import PivotedFactor


class GpuPivotedFactor(PivotedFactor):
    """Its pivots are still chosen on the CPU, from small blocks."""

    K: GpuMatrix
    _allocate = staticmethod(allocate)

    def _unexplained(self, indices: Array) -> tuple[GpuArray, Array]:
        known = copied(self.rows, indices).T
        square = self.K.subset(indices).entries("block", "Fit on fewer rows.")
        if self.rank:
            multiply_add(-1, known, known.T, square, adds=True)
        return known, square.get()

    @staticmethod
    def _some(known: GpuArray, rows: Array) -> GpuArray:
        return copied(known.T, rows).T

    def _fill(self, new: GpuArray, pivots: Array, known: GpuArray, triangle: Array) -> None:
        self.K.store_rows_on_gpu(pivots, new)
        if self.rank:
            multiply_add(-1, known, self.rows, new, adds=True)
        solve_triangular(upload(triangle), new.T)
        new[:, upload(pivots)] = upload(np.tril(triangle).T)
        self.rest -= squared_norms(new, FLOAT64).get()
