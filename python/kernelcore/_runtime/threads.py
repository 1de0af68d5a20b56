"""The threads of BLAS, beside those of the core.

A library's limit on its threads belongs either to the process, as under OpenBLAS's own threads, or
to the thread that set it, as under OpenMP and MKL. A BLAS that runs on OpenMP may share that limit
with the core.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from .native import core

Result = TypeVar("Result")

_LIMITED_FOR_EACH_THREAD = ["openmp", "mkl"]

_limiting = threading.Lock()


@cache
def _found(with_scipy: bool) -> tuple[ThreadpoolController, ThreadpoolController]:
    """Finding the loaded libraries takes longer than a small fit. SciPy brings its own BLAS."""
    loaded = ThreadpoolController()
    return loaded.select(user_api="blas"), loaded.select(internal_api=_LIMITED_FOR_EACH_THREAD)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keeps BLAS on one thread while small LAPACK calls alternate with native work.

    After each call its idle threads would spin on the cores that the native threads need. A limit
    of the process can be lifted only by the thread that set it. So a thread that finds it set
    leaves it alone.
    """
    if not _limiting.acquire(blocking=False):
        yield
        return
    try:
        blas, _ = _found("scipy.linalg" in sys.modules)
        core.pin_threads()
        with blas.limit(limits=1):
            yield
    finally:
        core.unpin_threads()
        _limiting.release()


def under_present_limits(call: Callable[[], Result]) -> Callable[[], Result]:
    """Makes `call` obey the limits of this thread, on whichever thread it then runs."""
    _, libraries = _found("scipy.linalg" in sys.modules)
    limits = {library["filepath"]: library["num_threads"] for library in libraries.info()}

    def limited() -> Result:
        with ExitStack() as stack:
            for library in libraries.info():
                path = library["filepath"]
                if library["num_threads"] != limits[path]:
                    stack.enter_context(libraries.select(filepath=path).limit(limits=limits[path]))
            return call()

    return limited
