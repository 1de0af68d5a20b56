"""Whether a kernel is positive semi-definite on some samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._input.validation import as_number
from .._runtime.lapack import eigh
from .._runtime.stored import Stored
from .._runtime.types import FLOAT64, Array
from .._runtime.warn import quiet
from ..engines._protocol import all_entries
from ..engines.cpu._callbacks import check_symmetric
from ..kernels._base import Kernel
from ..kernels._names import select
from ._computed import kernel_matrix


@dataclass(eq=False)
class PSDResult(Stored):
    """The result of `check_psd`. In an ``if`` statement it has the value of `is_psd`.

    Attributes:
        is_psd: Whether the Gram matrix K has no negative eigenvalue beyond the tolerance.
        min_eigenvalue: The smallest eigenvalue of K.
        witness: A unit vector c with ``cᵀ K c < 0``, which proves that the kernel is not positive
            semi-definite. It is None if `is_psd` is true.
    """

    is_psd: bool
    min_eigenvalue: float
    witness: Array | None

    def __bool__(self) -> bool:
        return self.is_psd


@quiet
def check_psd(kernel: str | Kernel, X: Any, *, tol: float = 1e-10, **params: Any) -> PSDResult:
    """Test whether a kernel is positive semi-definite on some samples.

    It computes the whole Gram matrix and its eigenvalues, in float64. A failure proves that the
    kernel is not positive semi-definite. A pass is only evidence, since other samples may fail.

    Args:
        kernel: A kernel object, or a name that `gram` accepts.
        X: The samples to test it on.
        tol: A negative eigenvalue counts as rounding error if its size is at most `tol` times that
            of the largest eigenvalue.
        **params: The parameters of a named kernel, such as ``gamma``.

    Returns:
        The verdict, the smallest eigenvalue and, after a failure, a vector that proves it.

    Raises:
        ValueError: The kernel is not symmetric on these samples.
    """
    tol = as_number(tol, "tol", 0)
    kernel, X, _, _ = select(X, None, kernel, params)
    n, advice = X.shape[0], "Check a sample of the rows."
    if n == 0:
        raise ValueError("X has 0 samples, and the check needs at least 1.")

    def checked_matrix() -> Array:
        K = all_entries(
            kernel_matrix(kernel, FLOAT64, X, X), advice
        )  # Both triangles are computed.
        check_symmetric(K, max(tol, 1e-10))
        return K

    values, vectors = eigh(checked_matrix, n, advice)
    is_psd = bool(values[0] >= -tol * np.abs(values).max())
    return PSDResult(is_psd, float(values[0]), None if is_psd else vectors[:, 0].copy())
