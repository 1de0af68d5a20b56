"""Keeps BLAS on one thread while small LAPACK calls alternate with native work.

After each call its idle threads would spin on the cores that the native threads need.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

# The limit belongs to the process, so the first user sets it and the last one lifts it.
_lock, _limit, _users = threading.Lock(), ExitStack(), 0


@contextmanager
def serial_blas() -> Iterator[None]:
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
