"""Calls to LAPACK: checked for memory, open to Ctrl-C, and kept off the native threads."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numpy.linalg import _umath_linalg

from .interrupt import interruptible
from .limits import require_memory
from .threads import serial_blas
from .types import Array

# LAPACK's eigensolver counts 2 n² + 6 n + 1 numbers of workspace in one of its own integers.
_MOST_ROWS_WITH_32_BITS = 32_766
# A smaller decomposition gains little from threads, and ends before anyone could ask it to stop.
_LEAST_LARGE_ROWS = 500
# Up to this share of the pairs, finding them alone is quicker than finding all.
_FEW_PAIRS = 1 / 8


def _small_eigh(matrix: Array, largest: int | None) -> tuple[Array, Array]:
    n = len(matrix)
    if largest and largest <= _FEW_PAIRS * n:
        import scipy.linalg

        with serial_blas(), suppress(np.linalg.LinAlgError):
            values, vectors = scipy.linalg.eigh(matrix, subset_by_index=(n - largest, n - 1))
            if len(values) == largest:  # LAPACK's bisection can lose pairs in a tight cluster.
                return values, vectors
    with serial_blas():
        return np.linalg.eigh(matrix)


def eigh(
    make: Callable[[], Array], n: int, advice: str, largest: int | None = None
) -> tuple[Array, Array]:
    """Rising eigenvalues and their columns, of an n x n matrix made only if there is room.

    Given a number of `largest` ones, it may leave out the others.
    """
    what = f"An eigendecomposition of {n:,} x {n:,}"
    require_memory(5 * 8 * n * n, what, advice)
    if n > _MOST_ROWS_WITH_32_BITS and not _umath_linalg._ilp64:
        raise ValueError(
            f"{what} is beyond this NumPy, whose LAPACK has 32-bit integers and takes at most "
            f"{_MOST_ROWS_WITH_32_BITS:,} rows. {advice}"
        )
    matrix = make()
    if n < _LEAST_LARGE_ROWS:
        return _small_eigh(matrix, largest)
    return interruptible(lambda: np.linalg.eigh(matrix))
