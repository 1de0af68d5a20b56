"""The library and the GPU for which a public call is working, if it was given arrays on one."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

from .._runtime.types import Array, DType, GpuArray


class Caller(Protocol):
    """The library whose arrays a call was given, on one GPU. `cuda/_libraries.py` has each."""

    device: int

    def lending(self) -> AbstractContextManager[None]:
        """Within it, CuPy works on the caller's device and stream, and in the caller's memory."""

    def cached_bytes(self) -> int:
        """The memory that the library has taken from the GPU, and does not use at present."""

    def release_cache(self) -> None:
        """Give back as much of that as it can."""

    def empty(self, shape: tuple[int, ...], dtype: DType) -> Any:
        """A new array of the caller's kind."""

    def view(self, value: Any, name: str) -> GpuArray:
        """An array of real numbers that the caller has passed, without a copy."""

    def on_cpu(self, value: Any, name: str) -> Array:
        """The same, as a copy on the CPU."""

    def result(self, values: Array) -> Any:
        """A copy of the caller's kind."""


_caller: ContextVar[Caller | None] = ContextVar("caller", default=None)


def present_caller() -> Caller | None:
    """That of the public call which is under way, if that was given arrays on a GPU."""
    return _caller.get()


@contextmanager
def call_by(caller: Caller) -> Iterator[Caller]:
    token = _caller.set(caller)
    try:
        with caller.lending():
            yield caller
    finally:
        _caller.reset(token)


@contextmanager
def for_users_function() -> Iterator[None]:
    """Any call that the function makes goes by its own arrays, and not by those of this call."""
    token = _caller.set(None)
    try:
        yield
    finally:
        _caller.reset(token)
