"""Calls to NumPy's LAPACK: checked for memory, open to Ctrl-C, and kept off the native threads."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
from threadpoolctl import threadpool_limits

from .interrupt import interruptible
from .limits import require_memory
from .types import Array

# The limit belongs to the process, so the first user sets it and the last one lifts it.
_lock, _limit, _users = threading.Lock(), ExitStack(), 0


def eigh(make: Callable[[], Array], n: int, advice: str) -> tuple[Array, Array]:
    """Rising eigenvalues and their columns, of an n x n matrix made only if there is room."""
    require_memory(5 * 8 * n * n, f"An eigendecomposition of {n:,} x {n:,}", advice)
    matrix = make()
    return interruptible(lambda: np.linalg.eigh(matrix))


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keeps BLAS on one thread while small LAPACK calls alternate with native work.

    After each call its idle threads would spin on the cores that the native threads need.
    """
    global _users
    with _lock:
        if _users == 0:
            _limit.enter_context(threadpool_limits(1, "blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _limit.close()
