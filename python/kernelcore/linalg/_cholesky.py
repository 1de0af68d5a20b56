"""The Cholesky factorisation."""

from typing import Any

import numpy as np

from .._input.devices import refuse_gpu_beside
from .._input.validation import as_columns, float_type
from .._runtime.errors import NotDefinite
from .._runtime.limits import allocate
from .._runtime.native import core
from .._runtime.stored import Stored
from .._runtime.types import FLOAT32, Array, DType
from .._runtime.warn import quiet

# A float32 pivot below this share of its diagonal entry has at most two or three digits left.
_LEAST_FLOAT32_PIVOT = 1e-4
COPY_ADVICE = "Pass a C-contiguous array of floats with overwrite=True."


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
        refuse_gpu_beside(B, "B", "the factor")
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


def rounding_floors(diagonal: Array, shift: float | Array, rows: int = 0) -> Array:
    """Where no shift lifts it, a pivot that should be zero comes out as noise below these.

    The diagonal may be that of the last corner of a matrix with more `rows`. In float32 the floors
    are those below which a factor is too inaccurate to use.
    """
    if diagonal.dtype == FLOAT32:
        return _LEAST_FLOAT32_PIVOT * np.abs(diagonal)
    unit = np.finfo(diagonal.dtype).eps * np.abs(diagonal)
    floors = rounding_units(max(rows, len(diagonal))) * unit
    return np.where(shift > unit, 0, floors)


def refuse_pivot(pivot: int, dtype: DType) -> None:
    """Given the first pivot that a factorisation could not take, or -1."""
    if pivot >= 0:
        raise NotDefinite(
            f"A is not positive definite in {dtype}: pivot {pivot} (counting from 0) is not "
            "a positive, finite number. If A is a Gram matrix, pass a larger shift."
        )


def factor_in_place(lower: Array, shift: float | Array, floors: Array | None = None) -> Cholesky:
    """Factor a C-ordered lower triangle plus diag(shift). Each pivot must exceed its floor."""
    np.einsum("ii->i", lower)[:] += shift
    floors = np.zeros(len(lower), lower.dtype) if floors is None else floors
    refuse_pivot(core.cholesky(lower, floors), lower.dtype)
    return Cholesky(lower)
