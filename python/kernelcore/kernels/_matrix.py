"""A kernel matrix as solvers see it: blocks, a diagonal and products."""

import numpy as np

from .._limits import allocate, available_memory
from .._native import core
from .._types import FLOAT64, Array, DType, Points
from ._base import Kernel
from ._plan import Plan
from ._points import cast, common_type


def _calls_python(plan: Plan) -> bool:
    nested = plan[0] in ("sum", "product")
    return any(map(_calls_python, plan[1:])) if nested else plan[0] == "callback"


class KernelMatrix:
    _source: tuple[Kernel, Points, Points]

    def __init__(self, plan: Plan, shape: tuple[int, int], dtype: DType, symmetric: bool) -> None:
        self.plan, self.shape, self.dtype = plan, shape, dtype
        self.calls_python = _calls_python(plan)
        matrix = core.Matrix64 if dtype.itemsize == 8 else core.Matrix32
        self.native = matrix(plan, *shape, symmetric)

    @classmethod
    def of(cls, kernel: Kernel, dtype: DType, X: Points, Y: Points = None) -> "KernelMatrix":
        """Of validated points. It is symmetric only without `Y`."""
        source, symmetric, X = (kernel, X, Y), Y is None, cast(X, dtype)
        Y = X if symmetric else cast(Y, dtype)
        shape = X.shape[0], Y.shape[0]
        plan = kernel._plan(X, Y, dtype) if all(shape) else ("constant", 0.0)
        matrix = cls(plan, shape, dtype, symmetric)
        matrix._source = source
        return matrix

    def widened(self) -> "KernelMatrix":
        """The same matrix in float64."""
        if self.dtype == FLOAT64:
            return self
        kernel, X, Y = self._source
        return KernelMatrix.of(kernel, FLOAT64, X, Y)

    def subset(self, indices: Array) -> "KernelMatrix":
        """Some rows of a symmetric matrix, and the same columns."""
        if np.array_equal(indices, np.arange(self.shape[0])):
            return self
        if self.plan[0] == "stored":
            indices = self.plan[2][indices] if len(self.plan) > 2 else indices
            return KernelMatrix((*self.plan[:2], indices), (len(indices),) * 2, self.dtype, True)
        kernel, X, _ = self._source
        return KernelMatrix.of(kernel, self.dtype, kernel._columns(X[indices], indices))

    def rows(self, indices: Array) -> Array:
        out = allocate(len(indices), self.shape[1], self.dtype, "block", "Fit on fewer rows.")
        self.native.store_rows(np.require(indices, np.intp, ["C"]), out)
        return out

    def dense(self, advice: str, *, mirror: bool = True) -> Array:
        """Every entry. Without `mirror`, a symmetric matrix's upper triangle is undefined."""
        out = allocate(*self.shape, self.dtype, "Gram matrix", advice)
        self.native.store(out, mirror)
        return out

    def scaled(self, factors: Array, advice: str) -> Array:
        """Every entry, times the factors of its row and of its column."""
        out = self.dense(advice)
        out *= factors
        out *= factors[:, None]
        return out

    def worth_keeping(self) -> bool:
        """Whether reading it is much quicker than computing it, and it leaves room for more."""
        return self.native.work() > 60 and 18 * self.shape[0] ** 2 < available_memory()

    def stored(self, advice: str) -> "KernelMatrix":
        """The same symmetric matrix, computed once and kept."""
        return KernelMatrix(("stored", self.dense(advice)), self.shape, self.dtype, True)

    def diagonal(self) -> Array:
        out = np.empty(self.shape[0], self.dtype)
        self.native.store_diagonal(out)
        return out

    def multiply(self, vectors: Array) -> Array:
        """K v for each row v of `vectors`, as rows."""
        out = np.zeros((len(vectors), self.shape[0]), self.dtype)
        self.native.multiply(np.require(vectors, self.dtype, ["C", "A"]), out)
        return out


def finite(values: Array) -> Array:
    if not core.is_finite(values, False):
        raise ValueError(f"The result overflows {values.dtype}. Scale the features and the target.")
    return values


def expand(kernel: Kernel, X: Points, centres: Points, coef: Array) -> Array:
    """``Σ_j coef[k, j] kernel(X[i], centres[j])`` at (k, i), without the matrix of the kernel."""
    return finite(KernelMatrix.of(kernel, common_type(X, coef), X, centres).multiply(coef))
