"""What a call says on the side: our warnings point at the user's code, and NumPy's stay silent."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeAlias, TypeVar

import numpy as np

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

Held: TypeAlias = list[tuple[str, type[Warning]]]
_held: ContextVar[Held | None] = ContextVar("held", default=None)


@contextmanager
def holding_warnings() -> Iterator[Held]:
    """Collects those of this thread. A worker has no frame of the user's to point at."""
    held: Held = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn from the first caller outside the package."""
    if (held := _held.get()) is not None:
        held.append((message, category))
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("kernelcore."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def quiet(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For public calls that do arithmetic in NumPy, whatever the caller's `np.errstate` is.

    Underflow is the ordinary fate of a kernel's tail, and results are checked for overflow.
    """

    @wraps(function)
    def call(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)

    return call
