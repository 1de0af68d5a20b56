"""The Cholesky factorisation."""

from contextlib import suppress
from typing import Any

import numpy as np

from .._input.validation import as_columns, as_number, as_real, float_type, refuse_non_finite
from .._runtime.errors import NotDefinite
from .._runtime.limits import allocate
from .._runtime.native import core
from .._runtime.stored import Stored
from .._runtime.types import FLOAT32, FLOAT64, Array, DType
from .._runtime.warn import quiet

# A float32 pivot below this share of its diagonal entry has at most two or three digits left.
_LEAST_FLOAT32_PIVOT = 1e-4


class Cholesky(Stored):
    """The factorisation ``A + shift I = L Lᵀ``, which solves systems and gives the determinant.

    Call `cholesky` to make one.

    Args:
        factor: A square, C-ordered array of floats whose lower triangle holds L. It is used as it
            is, without a copy or a check.
    """

    def __init__(self, factor: Array) -> None:
        self._factor = factor
        self._triangular = False  # Clearing the upper triangle is a pass that solves do not need.

    def __getstate__(self) -> dict[str, Any]:
        _ = self.L  # The upper triangle may hold uninitialised memory.
        return super().__getstate__()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._factor = np.require(self._factor, float_type(self._factor.dtype), ["C", "A"])

    @property
    def L(self) -> Array:
        """The lower-triangular factor L, with zeros above its diagonal. It is not a copy."""
        if not self._triangular:
            core.zero_upper(self._factor)
            self._triangular = True
        return self._factor

    @quiet
    def solve(self, B: Any) -> Array:
        """Solve the linear system ``L Lᵀ X = B``.

        Args:
            B: The right-hand side, of shape (n,) or (n, k) for an n x n factor.

        Returns:
            The solution X, with the shape of `B` and the dtype of the factor.

        Raises:
            numpy.linalg.LinAlgError: The solution overflows the dtype of the factor.
        """
        B = as_columns(B, "B", len(self._factor))
        solution = self._solve_rows(np.atleast_2d(B.T))
        if not core.is_finite(solution, False):
            raise np.linalg.LinAlgError(f"The solution overflows {solution.dtype}. Scale B down.")
        return solution.T.reshape(B.shape)

    def _solve_rows(self, rows: Array) -> Array:
        given = np.require(rows, self._factor.dtype, ["A"])
        rows = allocate(
            len(given), given.shape[1], given.dtype, "solution", "Solve fewer columns at once."
        )
        core.copy(given if given.flags.forc else given.copy(), rows, False)
        core.solve_cholesky(self._factor, rows)
        return rows

    def logdet(self) -> float:
        """Return the natural logarithm of the determinant of ``L Lᵀ``."""
        return 2 * float(np.log(self._factor.diagonal(), dtype=float).sum())


def rounding_units(rows: int) -> float:
    """The error of a pivot of a matrix with so many rows, in rounding units of its diagonal."""
    return 8 + 2 * rows**0.5


def rounding_floors(lower: Array, shift: float | Array, rows: int = 0) -> Array:
    """Where no shift lifts it, a pivot that should be zero comes out as noise below these.

    `lower` may be the last corner of a matrix with more `rows`. In float32 the floors are those
    below which a factor is too inaccurate to use.
    """
    if lower.dtype == FLOAT32:
        return _LEAST_FLOAT32_PIVOT * np.abs(lower.diagonal())
    unit = np.finfo(lower.dtype).eps * np.abs(lower.diagonal())
    floors = rounding_units(max(rows, len(lower))) * unit
    return np.where(shift > unit, 0, floors)


def factor_in_place(lower: Array, shift: float | Array, floors: Array | None = None) -> Cholesky:
    """Factor a C-ordered lower triangle plus diag(shift). Each pivot must exceed its floor."""
    np.einsum("ii->i", lower)[:] += shift
    pivot = core.cholesky(lower, np.zeros(len(lower), lower.dtype) if floors is None else floors)
    if pivot >= 0:
        raise NotDefinite(
            f"A is not positive definite in {lower.dtype}: pivot {pivot} (counting from 0) is not "
            "a positive, finite number. If A is a Gram matrix, pass a larger shift."
        )
    return Cholesky(lower)


def _lower_copy(A: Array, dtype: DType) -> Array:
    """A C-ordered matrix with the lower triangle of `A`."""
    advice = "Pass a contiguous array of floats with overwrite=True."
    lower = allocate(len(A), len(A), dtype, "Cholesky factor", advice)
    if A.dtype == dtype and A.flags.aligned and A.flags.forc:
        core.copy(A, lower, True)
    else:
        lower[...] = A
    return lower


@quiet
def cholesky(A: Any, *, shift: float = 0.0, overwrite: bool = False) -> Cholesky:
    """Factor a symmetric positive definite matrix, as ``A + shift I = L Lᵀ``.

    Args:
        A: A symmetric matrix. Only its lower triangle is read.
        shift: A number to add to the diagonal before factoring, such as a ridge penalty or a noise
            variance. The default adds nothing.
        overwrite: Whether the factor may reuse the memory of `A`, which it can if `A` is a
            contiguous, writable array of floats. The contents of `A` are then undefined, even if
            the factorisation fails. By default `A` is left as it is.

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
    A = as_real(A, "A")
    if A.ndim != 2 or A.shape[0] != A.shape[1]:
        raise ValueError(f"A must be a square matrix, and its shape is {A.shape}.")
    dtype = float_type(A.dtype)
    native = A.dtype == dtype and A.flags.aligned and A.flags.forc
    in_place = overwrite and native and A.flags.writeable
    if in_place and A.flags.c_contiguous:
        lower = A
    elif in_place and core.is_finite(A, False):
        core.copy(A, lower := A.T, True)
    else:
        lower, in_place = _lower_copy(A, dtype), False
    if not core.is_finite(lower, True):
        refuse_non_finite(np.tril(lower), "A")
    if dtype == FLOAT64:
        return factor_in_place(lower, shift)
    with suppress(NotDefinite):
        return factor_in_place(lower, shift, rounding_floors(lower, shift))
    if in_place:
        raise NotDefinite(
            "A is not positive definite in float32, or so nearly singular that a float32 factor "
            "would be wrong. Pass a larger shift, or overwrite=False for a factor in float64."
        )
    del lower
    return factor_in_place(_lower_copy(A, FLOAT64), shift)
