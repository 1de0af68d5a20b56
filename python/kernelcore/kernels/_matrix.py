"""A kernel matrix as solvers see it: blocks, a diagonal and products."""

import numpy as np

from .._limits import allocate
from .._native import core
from .._types import Array, DType
from ._plan import Plan


class KernelMatrix:
    def __init__(self, plan: Plan, shape: tuple[int, int], dtype: DType, symmetric: bool) -> None:
        self.plan, self.shape, self.dtype = plan, shape, dtype
        matrix = core.Matrix64 if dtype.itemsize == 8 else core.Matrix32
        self.native = matrix(plan, *shape, symmetric)

    def dense(self, advice: str, *, mirror: bool = True) -> Array:
        """Every entry. Without `mirror`, a symmetric matrix's upper triangle is undefined."""
        out = allocate(*self.shape, self.dtype, "Gram matrix", advice)
        self.native.store(out, mirror)
        return out

    def diagonal(self) -> Array:
        out = np.empty(self.shape[0], self.dtype)
        self.native.store_diagonal(out)
        return out

    def multiply(self, vectors: Array) -> Array:
        """K v for each row v of `vectors`, as rows."""
        out = np.zeros((len(vectors), self.shape[0]), self.dtype)
        self.native.multiply(np.require(vectors, self.dtype, ["C", "A"]), out)
        return out
