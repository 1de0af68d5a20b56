"""A kernel matrix as a linear operator."""

from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np

from .._limits import require_memory
from .._stored import Stored
from .._types import FLOAT64, Array
from .._validation import as_columns, as_real
from ..kernels._base import Kernel
from ..kernels._gram import select
from ..kernels._matrix import KernelMatrix, finite


class KernelOperator(Stored):
    """The matrix of `gram`, never stored: ``K @ V`` recomputes it in O(n + m) memory.

    It takes the arguments of `gram`, and SciPy's iterative solvers take it. Without `Y` it is
    symmetric, and a product costs half.
    """

    __array_ufunc__ = None  # Makes an array on the left defer to `__rmatmul__`.

    def __init__(self, X: Any, Y: Any = None, kernel: str | Kernel = "rbf", **params: Any) -> None:
        kernel, X, Y, self.dtype = select(X, Y, kernel, params)
        self.shape: tuple[int, int] = X.shape[0], Y.shape[0]
        self._parts = deepcopy(kernel), X.copy(), None if Y is X else Y.copy()
        _ = self._matrix  # Any error comes now.

    def __getstate__(self) -> dict[str, Any]:
        return {
            k: v for k, v in super().__getstate__().items() if k not in ("_matrix", "_wide", "T")
        }

    @cached_property
    def _matrix(self) -> KernelMatrix:
        return KernelMatrix.of(self._parts[0], self.dtype, *self._parts[1:])

    @cached_property
    def _wide(self) -> KernelMatrix:
        return self._matrix.widened()

    @cached_property
    def T(self) -> "KernelOperator":
        """The transpose."""
        kernel, X, Y = self._parts
        return self if Y is None else KernelOperator(Y, X, kernel)

    def __matmul__(self, V: Any) -> Array:
        """The product with a vector or a matrix: in float32 if both are, and else in float64."""
        V = as_columns(V, "V", self.shape[1])
        rows = np.atleast_2d(V.T)
        what = f"A {self.shape[0]:,} x {len(rows):,} product"
        require_memory(8 * sum(self.shape) * len(rows), what, "Multiply fewer columns at once.")
        product = finite((self._wide if V.dtype == FLOAT64 else self._matrix).multiply(rows))
        return product[0] if V.ndim == 1 else product.T

    def __rmatmul__(self, V: Any) -> Array:
        return (self.T @ as_real(V, "V").T).T

    def matvec(self, V: Any) -> Array:
        """``K @ V``, under the name that SciPy looks for."""
        return self @ V

    def rmatvec(self, V: Any) -> Array:
        """``K.T @ V``, under the name that SciPy looks for."""
        return self.T @ V

    matmat, rmatmat = matvec, rmatvec

    def __repr__(self) -> str:
        return f"<{self.shape[0]:,} x {self.shape[1]:,} KernelOperator of {self._parts[0]!r}>"
