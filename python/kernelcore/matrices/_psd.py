"""Whether a kernel is positive semi-definite on some samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._input.validation import as_number
from .._runtime.lapack import eigh
from .._runtime.stored import Stored
from .._runtime.types import FLOAT64, Array
from .._runtime.warn import quiet
from ..kernels._base import Kernel
from ..kernels._blocks import check_symmetric
from ..kernels._names import select
from ._computed import kernel_matrix


@dataclass(eq=False)
class PSDResult(Stored):
    """What `check_psd` found. It is true if `is_psd` is.

    Attributes:
        is_psd: Whether no eigenvalue is negative beyond the tolerance.
        min_eigenvalue: The smallest eigenvalue of the Gram matrix K.
        witness: A unit vector c with ``cᵀ K c < 0``, or None if `is_psd`.
    """

    is_psd: bool
    min_eigenvalue: float
    witness: Array | None

    def __bool__(self) -> bool:
        return self.is_psd


@quiet
def check_psd(kernel: str | Kernel, X: Any, *, tol: float = 1e-10, **params: Any) -> PSDResult:
    """Test the Gram matrix of `X`, in float64. A failure is a proof, and a pass is only evidence.

    Args:
        kernel: A kernel or its name. One that is not symmetric is a ValueError.
        X: The samples.
        tol: Eigenvalues above ``-tol`` times the largest in size count as rounding errors.
        **params: The parameters of a named kernel.
    """
    tol = as_number(tol, "tol", 0)
    kernel, X, _, _ = select(X, None, kernel, params)
    n, advice = X.shape[0], "Check a sample of the rows."
    if n == 0:
        raise ValueError("X has 0 samples, and the check needs at least 1.")

    def checked_matrix() -> Array:
        K = kernel_matrix(kernel, FLOAT64, X, X).dense(advice)  # Both triangles are computed.
        check_symmetric(K, max(tol, 1e-10))
        return K

    values, vectors = eigh(checked_matrix, n, advice)
    is_psd = bool(values[0] >= -tol * np.abs(values).max())
    return PSDResult(is_psd, float(values[0]), None if is_psd else vectors[:, 0].copy())
