"""Ctrl-C for LAPACK calls, which never look for it."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import TypeVar

Result = TypeVar("Result")


def interruptible(call: Callable[[], Result]) -> Result:
    """Wait for `call`, which releases the GIL, on another thread. If interrupted, abandon it."""
    future: Future[Result] = Future()

    def work() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    Thread(target=work, daemon=True).start()
    while not wait([future], timeout=0.1).done:
        pass
    return future.result()
