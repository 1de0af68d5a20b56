"""Calls to LAPACK: checked for memory, open to Ctrl-C, and kept off the native threads."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

import numpy as np
from numpy.linalg import _umath_linalg
from threadpoolctl import ThreadpoolController

from .interrupt import interruptible
from .limits import require_memory
from .types import Array

# LAPACK's eigensolver counts 2 n² + 6 n + 1 numbers of workspace in one of its own integers.
_MOST_ROWS_WITH_32_BITS = 32_766
# A smaller decomposition gains little from threads, and ends before anyone could ask it to stop.
_LEAST_LARGE_ROWS = 500
# Up to this share of the pairs, finding them alone is quicker than finding all.
_FEW_PAIRS = 1 / 8

_limiting = threading.Lock()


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


@cache
def _blas(with_scipy: bool) -> ThreadpoolController:
    """Finding the loaded libraries takes longer than a small fit. SciPy brings its own."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keeps BLAS on one thread while small LAPACK calls alternate with native work.

    After each call its idle threads would spin on the cores that the native threads need. The limit
    belongs to the process, and only the thread that set it can lift it. So a thread that finds it
    set leaves it alone.
    """
    if not _limiting.acquire(blocking=False):
        yield
        return
    try:
        with _blas("scipy.linalg" in sys.modules).limit(limits=1):
            yield
    finally:
        _limiting.release()
