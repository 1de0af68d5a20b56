"""cuBLAS and cuSOLVER, in place on parts of matrices.

CuPy's own functions would copy such parts, and may round float32 to TF32. The libraries count in
columns, so they see the transpose of a matrix with contiguous rows, and its lower triangle is their
upper one. Every matrix here is such a matrix or the transpose of one, and all share a dtype.
"""

from typing import Any, NamedTuple

import cupy
import numpy as np

from ..._runtime.types import GpuArray
from ._arrays import strides_of


class _Stored(NamedTuple):
    address: int
    stride: int
    is_transposed: bool  # Whether its columns are contiguous, and not its rows.

    @classmethod
    def of(cls, matrix: GpuArray) -> "_Stored":
        (rows, columns), (of_rows, of_columns) = matrix.shape, strides_of(matrix)
        if of_columns == 1 or columns == 1:  # The stride of an axis of length 1 may be anything.
            return cls(matrix.data.ptr, of_rows if rows > 1 else columns, is_transposed=False)
        return cls(matrix.data.ptr, of_columns, is_transposed=True)


def _operation(transposes: bool) -> int:
    cublas = cupy.cuda.cublas
    return int(cublas.CUBLAS_OP_T if transposes else cublas.CUBLAS_OP_N)


def _routine(library: Any, name: str, matrix: GpuArray) -> Any:
    return getattr(library, {4: "s", 8: "d"}[matrix.itemsize] + name)


def _call(name: str, like: GpuArray, *arguments: int | float) -> None:
    """cuBLAS takes each float by its address."""
    numbers = [np.array(own, like.dtype) if isinstance(own, float) else own for own in arguments]
    words = (own.ctypes.data if isinstance(own, np.ndarray) else own for own in numbers)
    _routine(cupy.cuda.cublas, name, like)(cupy.cuda.device.get_cublas_handle(), *words)


def multiply_add(factor: float, a: GpuArray, b: GpuArray, out: GpuArray, *, adds: bool) -> None:
    """``out = factor a b``, plus what `out` held if it `adds`. The rows of `out` are contiguous."""
    left, right, result = _Stored.of(a), _Stored.of(b), _Stored.of(out)
    _call(
        "gemm",
        out,
        *(_operation(right.is_transposed), _operation(left.is_transposed)),
        *(out.shape[1], out.shape[0], a.shape[1], float(factor)),
        *(right.address, right.stride, left.address, left.stride),
        *(float(adds), result.address, result.stride),
    )


def add_square(factor: float, a: GpuArray, lower: GpuArray) -> None:
    """Add ``factor a aᵀ`` to the lower triangle."""
    rows, result = _Stored.of(a), _Stored.of(lower)
    _call(
        "syrk",
        lower,
        *(cupy.cuda.cublas.CUBLAS_FILL_MODE_UPPER, _operation(not rows.is_transposed), *a.shape),
        *(float(factor), rows.address, rows.stride, 1.0, result.address, result.stride),
    )


def solve_triangular(lower: GpuArray, rows: GpuArray, *, backward: bool = False) -> None:
    """Replace each row b by the x with ``L x = b``, or if `backward` with ``Lᵀ x = b``."""
    if not rows.size:
        return
    cublas, factor, sides = cupy.cuda.cublas, _Stored.of(lower), _Stored.of(rows)
    if sides.is_transposed:
        side, transposes, shape = cublas.CUBLAS_SIDE_RIGHT, backward, rows.shape
    else:
        side, transposes, shape = cublas.CUBLAS_SIDE_LEFT, not backward, rows.shape[::-1]
    _call(
        "trsm",
        rows,
        *(side, cublas.CUBLAS_FILL_MODE_UPPER, _operation(transposes), cublas.CUBLAS_DIAG_NON_UNIT),
        *(*shape, 1.0, factor.address, factor.stride, sides.address, sides.stride),
    )


def factor_block(lower: GpuArray) -> int:
    """Its Cholesky factor, in place. It returns the number of leading pivots that are positive."""
    cusolver, block = cupy.cuda.cusolver, _Stored.of(lower)
    handle, upper = cupy.cuda.device.get_cusolver_handle(), cupy.cuda.cublas.CUBLAS_FILL_MODE_UPPER
    matrix = handle, upper, len(lower), block.address, block.stride
    size = _routine(cusolver, "potrf_bufferSize", lower)(*matrix)
    space, outcome = cupy.empty(size, lower.dtype), cupy.empty(1, np.int32)
    _routine(cusolver, "potrf", lower)(*matrix, space.data.ptr, size, outcome.data.ptr)
    failed_minor = int(outcome.get()[0])
    return failed_minor - 1 if failed_minor else len(lower)
