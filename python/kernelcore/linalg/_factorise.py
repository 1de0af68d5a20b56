"""`cholesky`: from the user's matrix, on either device, to a factor that is accurate."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from .._input.devices import is_on_gpu
from .._input.validation import as_number, as_real, float_type, refuse_non_finite
from .._runtime.errors import NotDefinite
from .._runtime.limits import allocate
from .._runtime.native import core
from .._runtime.types import FLOAT64, Array, DType
from .._runtime.warn import quiet
from ..engines._gpu import call_on
from ._cholesky import COPY_ADVICE, Cholesky, factor_in_place, rounding_floors


def _check_square(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(f"A must be a square matrix, and its shape is {shape}.")


def _accurate(factor: Callable[[DType], Cholesky], dtype: DType, *, is_in_place: bool) -> Cholesky:
    """The factor in the matrix's own dtype if that will do, and otherwise in float64."""
    if dtype == FLOAT64:
        return factor(dtype)
    with suppress(NotDefinite):  # Leaving the handler frees the failed factor.
        return factor(dtype)
    if is_in_place:
        raise NotDefinite(
            "A is not positive definite in float32, or so nearly singular that a float32 factor "
            "would be wrong. Pass a larger shift, or overwrite=False for a factor in float64."
        )
    return factor(FLOAT64)


def _lower_copy(A: Array, dtype: DType) -> Array:
    """A C-ordered matrix with the lower triangle of `A`."""
    lower = allocate(len(A), len(A), dtype, "Cholesky factor", COPY_ADVICE)
    if A.dtype == dtype and A.flags.aligned and A.flags.forc:
        core.copy(A, lower, True)
    else:
        lower[...] = A
    return lower


def _on_cpu(A: Array, shift: float, overwrite: bool) -> Cholesky:
    _check_square(A.shape)
    own = float_type(A.dtype)
    is_native = A.dtype == own and A.flags.aligned and A.flags.forc
    is_in_place = overwrite and is_native and A.flags.writeable
    if is_in_place and not A.flags.c_contiguous:
        is_in_place = core.is_finite(A, False)
        if is_in_place:
            core.copy(A, A.T, True)
            A = A.T

    def factor(dtype: DType) -> Cholesky:
        lower = A if is_in_place else _lower_copy(A, dtype)
        if not core.is_finite(lower, True):
            refuse_non_finite(np.tril(lower), "A")
        floors = None if dtype == FLOAT64 else rounding_floors(lower.diagonal(), shift)
        return factor_in_place(lower, shift, floors)

    return _accurate(factor, own, is_in_place=is_in_place)


def _on_gpu(A: Any, shift: float, overwrite: bool) -> Cholesky:
    with call_on(A=A) as caller:
        from ._gpu_cholesky import GpuCholesky

        given = caller.view(A, "A")
        _check_square(given.shape)
        own = float_type(given.dtype)
        is_native = given.dtype == own and A.itemsize == own.itemsize
        is_in_place = overwrite and is_native and given.flags.c_contiguous

        def factor(dtype: DType) -> Cholesky:
            return GpuCholesky.of(A, shift, dtype, is_in_place=is_in_place)

        return _accurate(factor, own, is_in_place=is_in_place)


@quiet
def cholesky(A: Any, *, shift: float = 0.0, overwrite: bool = False) -> Cholesky:
    """Factor a symmetric positive definite matrix, as ``A + shift I = L Lᵀ``.

    Args:
        A: A symmetric matrix. Only its lower triangle is read. If it is on a GPU, so is the factor.
        shift: A number to add to the diagonal before factoring, such as a ridge penalty or a noise
            variance. The default adds nothing.
        overwrite: Whether the factor may reuse the memory of `A`, which it can if `A` is a
            contiguous, writable array of floats, and on a GPU a C-contiguous one. The contents of
            `A` are then undefined, even if the factorisation fails. By default it is left as it is.

    Returns:
        A `Cholesky` object, which holds L and has the methods `solve` and `logdet`. For a float32
            matrix L is float32, unless a pivot falls below 1e-4 of its diagonal entry. Few of its
            digits would then be right, so L is computed in float64.

    Raises:
        numpy.linalg.LinAlgError: The matrix is not positive definite. The message names the pivot
            at which the factorisation failed. A float32 matrix that needs a float64 factor gives
            this error too if it has been overwritten.
    """
    shift = as_number(shift, "shift")
    if is_on_gpu(A):
        return _on_gpu(A, shift, overwrite)
    return _on_cpu(as_real(A, "A"), shift, overwrite)
