"""The memory of the GPU that the present call works on, and the waits for its stream."""

from typing import Any

import cupy
import numpy as np

from ..._runtime import limits
from ..._runtime.native import core
from ..._runtime.types import Array, DType, GpuArray
from .._caller import Caller, present_caller

# Left free for the workspaces of cuBLAS and for the small arrays of a call.
RESERVE = 1 << 28
# The operations between two waits. A large GPU takes a few hundredths of a second for them.
WORK_BETWEEN_WAITS = 1e12


def caller() -> Caller:
    present = present_caller()
    assert present is not None
    return present


def wait() -> None:
    cupy.cuda.get_current_stream().synchronize()


class Pace:
    """Keeps Python from running far ahead of the GPU, since Ctrl-C cannot end what is queued."""

    def __init__(self) -> None:
        self._queued = 0.0

    def before(self, work: float) -> None:
        if self._queued >= WORK_BETWEEN_WAITS:
            wait()
            self._queued = 0
        self._queued += work


def _unclaimed_bytes() -> int:
    unclaimed, _ = cupy.cuda.runtime.memGetInfo()
    return int(unclaimed) - RESERVE


def room_for(wanted: float) -> int:
    """The memory that one array is sure to get, for a plan that would like so many bytes.

    A pool's cache may lie in pieces, so it counts only once it has been given back.
    """
    if _unclaimed_bytes() < wanted:
        caller().release_cache()
    return max(0, _unclaimed_bytes())


def require_memory(count: float, what: str, advice: str) -> None:
    if count <= limits.UNCHECKED_BYTES:
        return
    if count > (free := max(0, _unclaimed_bytes() + caller().cached_bytes())):
        raise MemoryError(
            f"{what} needs {limits.in_gigabytes(count)} and {limits.in_gigabytes(free)} is "
            f"available on the GPU. {advice}"
        )


def _require_matrix(rows: int, cols: int, dtype: DType, noun: str, advice: str) -> None:
    require_memory(rows * cols * dtype.itemsize, f"A {rows:,} x {cols:,} {dtype} {noun}", advice)


def allocate(rows: int, cols: int, dtype: DType, noun: str, advice: str) -> GpuArray:
    """An uninitialised matrix, or a MemoryError that calls it `noun` and gives `advice`."""
    _require_matrix(rows, cols, dtype, noun, advice)
    return cupy.empty((rows, cols), dtype)


def allocate_result(rows: int, cols: int, dtype: DType, noun: str, advice: str) -> Any:
    """The same, as an array of the caller's kind."""
    _require_matrix(rows, cols, dtype, noun, advice)
    return caller().empty((rows, cols), dtype)


def upload(values: Array, dtype: DType | None = None) -> GpuArray:
    """A C-ordered copy on the GPU."""
    values = np.ascontiguousarray(values, dtype)
    require_memory(values.nbytes, f"A copy of {values.size:,} numbers", "Pass fewer rows.")
    copy = cupy.empty(values.shape, values.dtype)
    if values.size:
        copy.set(values)
    return copy


def download(values: GpuArray) -> Array:
    """A C-ordered copy on the CPU."""
    if values.nbytes <= limits.UNCHECKED_BYTES:
        return values.get()
    limits.require_memory(values.nbytes, f"A copy of {values.size:,} numbers", "Pass fewer rows.")
    copy = np.empty(values.shape, values.dtype)
    if copy.ndim == 2 and copy.dtype.char in "fd":
        core.fill(copy)  # Fresh memory is slow to touch, and the driver does so on one thread.
    values.get(out=copy)
    return copy
