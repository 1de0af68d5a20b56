"""Where a Gram matrix goes."""

from typing import Any

import numpy as np

from .._runtime.limits import allocate
from .._runtime.types import Array, DType, Samples
from .forms import is_sparse, may_be_frame
from .frames import column_arrays

_ADVICE = "Use KernelOperator, or pass a memmap as out."


def check_output_shape(shape: tuple[int, ...], rows: int, cols: int) -> None:
    if shape != (rows, cols):
        raise ValueError(f"out must have shape {rows, cols}, and its shape is {shape}.")


def gram_output(X: Samples, Y: Samples, dtype: DType, out: Any) -> Array:
    """A new matrix for `X` against `Y`, or `out` if it will do."""
    rows, cols = X.shape[0], Y.shape[0]
    if out is None:
        return allocate(rows, cols, dtype, "Gram matrix", _ADVICE)
    if not isinstance(out, np.ndarray) or isinstance(out, np.ma.MaskedArray):
        raise TypeError(f"out must be a NumPy array, not a {type(out).__name__}.")
    check_output_shape(out.shape, rows, cols)
    is_long = out.dtype.type is np.longdouble  # Some systems print and compare it as float64.
    if is_long or out.dtype != dtype:
        found = "longdouble" if is_long else out.dtype
        raise TypeError(f"out must have dtype {dtype} for this input, and it has {found}.")
    if not (out.flags.c_contiguous and out.flags.aligned):
        raise ValueError("out must be C-contiguous and aligned.")
    if not out.flags.writeable:
        raise ValueError(
            "out is read-only. Pass a writable array, or a memmap in mode 'w+' or 'r+'."
        )
    return out


def refuse_overlap(out: Any, **inputs: Any) -> None:
    """Takes the inputs as the user gave them: a validated copy would hide the overlap."""
    for name, value in inputs.items():
        if may_be_frame(value):
            parts = column_arrays(value)
        elif is_sparse(value):
            parts = [getattr(value, "data", None)]
        else:
            parts = list(value) if isinstance(value, list | tuple) else [value]
        if any(isinstance(part, np.ndarray) and np.shares_memory(part, out) for part in parts):
            raise ValueError(
                f"out overlaps {name}, which it would overwrite. Pass a separate array."
            )
