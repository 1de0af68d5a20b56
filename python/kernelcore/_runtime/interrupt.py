"""Ctrl-C for LAPACK calls, which never look for it."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from .threads import under_present_limits

Result = TypeVar("Result")


def interruptible(call: Callable[[], Result]) -> Result:
    """Wait for `call`, which releases the GIL, on another thread.

    If the wait is interrupted the call runs on, and Python lets it end before exiting. A daemon
    thread would not do: OpenBLAS hangs at exit while it is busy.
    """
    main = threading.main_thread()
    # Only the main thread hears Ctrl-C, and once the script has ended no pool may start.
    if threading.current_thread() is not main or not main.is_alive():
        return call()
    pool = ThreadPoolExecutor(1)
    future = pool.submit(under_present_limits(call))
    pool.shutdown(wait=False)
    while not wait([future], timeout=0.1).done:
        pass
    return future.result()
