"""Passes over matrices of floats on the GPU. Those that are written have contiguous rows."""

import cupy
import numpy as np

from ..._input.validation import float_type
from ..._runtime.types import Array, DType, GpuArray
from ._compiler import BAND, array_pass, launch
from ._memory import allocate, require_memory, upload


def strides_of(matrix: GpuArray) -> tuple[int, int]:
    """In entries."""
    of_rows, of_columns = matrix.strides
    return of_rows // matrix.itemsize, of_columns // matrix.itemsize


def _threads_in_bands(rows: int, columns: int) -> int:
    return -(-rows // BAND) * columns


class Flag:
    """A pass raises it if it meets a value that is not finite."""

    def __init__(self) -> None:
        self.word = cupy.zeros(1, np.int32)

    @property
    def is_raised(self) -> bool:
        """It waits for the passes."""
        return bool(self.word.get()[0])


def as_floats(values: GpuArray) -> GpuArray:
    """float32 and float64 as they are, and other real numbers in float64."""
    dtype = float_type(values.dtype)
    if values.dtype == dtype:
        return values
    what = f"A {dtype} copy of {values.size:,} numbers"
    require_memory(values.size * dtype.itemsize, what, "Pass float32.")
    return values.astype(dtype)


def copy(
    source: GpuArray,
    target: GpuArray,
    picked: Array | None = None,
    *,
    repeats_last: bool = False,
    flag: Flag | None = None,
) -> None:
    """Copy all columns or the `picked` ones. Further columns of `target` are zero, or the last."""
    count = source.shape[1] if picked is None else len(picked)
    indices = None if picked is None else upload(picked, np.dtype(np.int64))
    launch(
        array_pass("copy", source.dtype, target.dtype),
        _threads_in_bands(*target.shape),
        *(source, *strides_of(source), indices, count),
        *(target, strides_of(target)[0], *target.shape),
        *(repeats_last, flag and flag.word),
    )


def copied(source: GpuArray, picked: Array | None = None) -> GpuArray:
    """All columns or the `picked` ones, in a new C-ordered matrix."""
    columns = source.shape[1] if picked is None else len(picked)
    target = allocate(len(source), columns, source.dtype, "copy", "Pass fewer rows.")
    copy(source, target, picked)
    return target


def _measure(source: GpuArray, dtype: DType, moved: tuple[GpuArray, ...]) -> GpuArray:
    norms = cupy.empty(source.shape[1], dtype)
    arguments = source, *strides_of(source), *source.shape, *moved, norms
    launch(array_pass("measure", source.dtype, dtype), len(norms), *arguments)
    return norms


def squared_norms(columns: GpuArray, dtype: DType) -> GpuArray:
    return _measure(columns, dtype, moved=(None, None, None))


def centred(columns: GpuArray, centre: GpuArray, scales: GpuArray) -> tuple[GpuArray, GpuArray]:
    """``(column - centre) * scales`` in the dtype of those two, and their squared norms."""
    rows, count = columns.shape
    target = allocate(rows, count, centre.dtype, "copy of the samples", "Pass fewer rows.")
    return target, _measure(columns, centre.dtype, moved=(centre, scales, target))


def add_up(parts: GpuArray, target: GpuArray) -> None:
    """`parts` has a row for each term, which begins with that term's matrix in C order."""
    arguments = parts, *parts.shape, *target.shape, target, strides_of(target)[0]
    launch(array_pass("add_up", parts.dtype, target.dtype), target.size, *arguments)


def diagonal_of(matrix: GpuArray) -> Array:
    return copied(matrix.diagonal()[None]).get()[0]


def add_to_diagonal(matrix: GpuArray, values: float | Array) -> None:
    n, dtype = len(matrix), matrix.dtype
    arguments = upload(np.broadcast_to(values, n), dtype), n, matrix, strides_of(matrix)[0]
    launch(array_pass("add_to_diagonal", dtype, dtype), n, *arguments)


def _fill_upper(matrix: GpuArray, rows: int, *, mirrors: bool) -> None:
    n, dtype = len(matrix), matrix.dtype
    arguments = matrix, strides_of(matrix)[0], rows, n, mirrors
    launch(array_pass("fill_upper", dtype, dtype), _threads_in_bands(rows, n), *arguments)


def mirror_lower(matrix: GpuArray, rows: int | None = None) -> None:
    """Copy the lower triangle to the upper one, or to that one's first `rows`."""
    _fill_upper(matrix, len(matrix) if rows is None else rows, mirrors=True)


def zero_upper(matrix: GpuArray) -> None:
    _fill_upper(matrix, len(matrix), mirrors=False)


def is_finite_below(matrix: GpuArray) -> bool:
    """Whether the lower triangle is finite."""
    n, dtype, flag = len(matrix), matrix.dtype, Flag()
    arguments = matrix, strides_of(matrix)[0], n, flag.word
    launch(array_pass("check_lower", dtype, dtype), _threads_in_bands(n, n), *arguments)
    return not flag.is_raised
