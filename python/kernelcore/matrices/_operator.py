"""A kernel matrix as a linear operator."""

from copy import deepcopy
from typing import Any

import numpy as np

from .._input.devices import is_on_gpu, refuse_gpu_beside
from .._input.validation import as_columns, as_number, as_real, float_type
from .._runtime import costs
from .._runtime.derived import Derives
from .._runtime.limits import require_memory
from .._runtime.types import Array, DType
from .._runtime.warn import quiet
from ..engines._gpu import call_on
from ..engines._protocol import Matrix
from ..kernels._base import Kernel
from ..kernels._names import select_narrow
from ._approximation import within_norm_error
from ._computed import kernel_matrix
from ._dense import finite


class KernelOperator(Derives):
    """A kernel matrix that can be multiplied by vectors without ever being stored.

    ``K @ V`` gives the same result as ``gram(X, Y, kernel) @ V``, but computes the entries as it
    needs them, so that an n x m matrix takes O(n + m) memory. You can pass the operator to SciPy's
    iterative solvers.

    Args:
        X: The samples of the rows. The operator keeps a copy. If they are on a GPU, so is the
            operator, and it then multiplies only arrays on that GPU.
        Y: The samples of the columns. The default, None, uses `X`. The matrix is then symmetric,
            and a product costs half as much.
        kernel: A kernel object, or a name that `gram` accepts.
        tol: The error to allow in exchange for speed. Apart from rounding, the product with a
            vector v may then be wrong by ``tol ‖K‖₂ ‖v‖₂`` in Euclidean norm. With a stationary
            kernel on one to three features, this makes a product take linear time. With any number
            of features, it skips groups of pairs that are too far apart to matter. The set-up for
            this is done when the operator is made, and once more for the first product with eight
            or more columns. With the default, 0, or if approximation would save nothing, every
            pair is computed. So it is on a GPU.
        **params: The parameters of a named kernel, such as ``gamma``.

    Attributes:
        shape: The numbers of rows and columns.
        dtype: float32 if the samples are float32, and otherwise float64.
    """

    __array_ufunc__ = None  # Makes an array on the left defer to `__rmatmul__`.
    _on_gpu: Any = None  # A `GpuOperator`, which then takes the place of the samples in `_parts`.

    @quiet
    def __init__(
        self,
        X: Any,
        Y: Any = None,
        kernel: str | Kernel = "rbf",
        *,
        tol: float = 0.0,
        **params: Any,
    ) -> None:
        self._tol = as_number(tol, "tol", 0)
        self.shape: tuple[int, int]
        if is_on_gpu(X) or is_on_gpu(Y):
            with call_on(X=X, Y=Y):
                from ._gpu_operator import GpuOperator

                self._adopt(GpuOperator.of(X, Y, kernel, params))
            return
        kernel, X, Y, self.dtype = select_narrow(X, Y, kernel, params)
        self.shape = X.shape[0], Y.shape[0]
        self._parts = deepcopy(kernel), X.copy(), None if Y is X else Y.copy()
        self._matrix(self.dtype)  # Any error comes now.

    def _adopt(self, on_gpu: Any) -> "KernelOperator":
        self._on_gpu, self.shape, self.dtype = on_gpu, on_gpu.pair.shape, on_gpu.pair.X.dtype
        self._parts = on_gpu.kernel, None, None
        return self

    def __getstate__(self) -> dict[str, Any]:
        """An operator on a GPU is stored as the same one on the CPU."""
        state = super().__getstate__()
        if on_gpu := state.pop("_on_gpu", None):
            state["_parts"] = on_gpu.kernel, *on_gpu.samples()
        return state

    def _matrix(self, dtype: DType, vectors: int = 1) -> Matrix:
        """An approximation for many vectors has a plan of its own, with fewer and larger boxes."""
        kernel, X, Y = self._parts
        is_many = self._tol > 0 and vectors >= costs.MANY_VECTORS
        use = costs.OPERATOR_ON_MANY if is_many else costs.OPERATOR

        def make() -> Matrix:
            return within_norm_error(kernel_matrix(kernel, dtype, X, Y), self._tol, use)

        return self._derive((dtype.itemsize, use), make)

    @property
    def T(self) -> "KernelOperator":
        """The transposed matrix, as another `KernelOperator`."""
        kernel, X, Y = self._parts
        if self._on_gpu and not self._on_gpu.is_symmetric:
            return self._derive("T", self._transposed_on_gpu)
        if Y is None:
            return self
        return self._derive("T", lambda: KernelOperator(Y, X, kernel, tol=self._tol))

    def _transposed_on_gpu(self) -> "KernelOperator":
        twin = object.__new__(KernelOperator)
        twin._tol = self._tol
        return twin._adopt(self._on_gpu.transposed())

    @quiet
    def __matmul__(self, V: Any) -> Array:
        """Multiply by a vector or a matrix, in float32 if both are float32 and else in float64."""
        if self._on_gpu:
            return self._on_gpu.multiply(V)
        refuse_gpu_beside(V, "V", "the operator")
        V = as_columns(V, "V", self.shape[1])
        rows = np.atleast_2d(V.T)
        what = f"A {self.shape[0]:,} x {len(rows):,} product"
        require_memory(16 * sum(self.shape) * len(rows), what, "Multiply fewer columns at once.")
        product = finite(self._matrix(float_type(self.dtype, V.dtype), len(rows)).multiply(rows))
        return product[0] if V.ndim == 1 else product.T

    def __rmatmul__(self, V: Any) -> Array:
        V = V if is_on_gpu(V) else as_real(V, "V")
        return (self.T @ V.T).T if V.ndim == 2 else self.T @ V

    def matvec(self, V: Any) -> Array:
        """Return ``K @ V`` for a vector or a matrix `V`. SciPy's solvers call this."""
        return self @ V

    def rmatvec(self, V: Any) -> Array:
        """Return ``K.T @ V`` for a vector or a matrix `V`. SciPy's solvers call this."""
        return self.T @ V

    matmat, rmatmat = matvec, rmatvec

    def __repr__(self) -> str:
        (n, m), within = self.shape, f", tol={self._tol:g}" if self._tol else ""
        return f"<{n:,} x {m:,} KernelOperator of {self._parts[0]!r}{within}>"
