"""Calls a kernel written in Python for the tiles that the core asks for, and checks its answers."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._input.forms import as_dense
from ..._input.samples import protected
from ..._input.validation import as_finite, as_real
from ..._runtime.limits import require_memory
from ..._runtime.types import FLOAT64, Array, DType, Samples
from ..._runtime.warn import quiet

_DIAGONAL_STEP = 16  # A block gives a diagonal at the price of its whole square.
_SYMMETRY_TOLERANCE = 1e-4  # It allows a function that works in float32.
_ROWS_THAT_FIT = 256  # Counting a kernel's parameters would take longer than a matrix of these.
# What Python says of a kernel that lacks the argument, or that ignores it and returns one matrix.
_NO_GRADIENT = re.compile("argument 'eval_gradient'|values to unpack")


@dataclass
class Blocks:
    function: Callable[[Any, Any], Any]
    X: Samples
    Y: Samples
    dtype: DType
    symmetric: bool

    def block(self, rows: Array, cols: Array) -> Array:
        values = self.call(self.X[rows], self.Y[cols])
        # Only half of a symmetric matrix is computed, which would hide this mistake.
        if self.symmetric and np.array_equal(rows, cols):
            check_symmetric(values, _SYMMETRY_TOLERANCE)
        return values

    def diagonal(self, rows: Array) -> Array:
        starts = range(0, len(rows), _DIAGONAL_STEP)
        groups = (self.X[rows[start : start + _DIAGONAL_STEP]] for start in starts)
        return np.concatenate([self.call(group, group).diagonal() for group in groups])

    def call(self, X: Samples, Y: Samples) -> Array:
        result = self.function(protected(X), protected(Y))
        return _checked(result, (X.shape[0], Y.shape[0]), self.dtype)


class ProcessBlocks(Blocks):
    """Of the symmetric matrix of one of scikit-learn's kernels. Only ``kernel(X)`` holds noise."""

    function: Any

    def block(self, rows: Array, cols: Array) -> Array:
        if np.array_equal(rows, cols):
            check_symmetric(values := self._alone(rows), _SYMMETRY_TOLERANCE)
            return values
        values = super().block(rows, cols)
        i, j = np.nonzero(rows[:, None] == cols)
        if i.size:
            values = values.copy()
            values[i, j] = self._alone(rows[i]).diagonal()
        return values

    def diagonal(self, rows: Array) -> Array:
        name = "The kernel's diagonal"
        return as_finite(as_real(self.function.diag(self.X[rows]), name), name, self.dtype)

    def _alone(self, rows: Array) -> Array:
        return _checked(self.function(self.X[rows]), (len(rows), len(rows)), self.dtype)


def _checked(result: Any, shape: tuple[int, int], dtype: DType) -> Array:
    name = "The kernel's block"
    block = as_real(as_dense(result), name)
    if block.shape != shape:
        raise ValueError(
            f"{name} has shape {block.shape}, and function(X, Y) must return one value for "
            f"each pair of samples: here {shape}."
        )
    return as_finite(block, name, dtype)


def with_derivatives(kernel: Any, X: Samples) -> list[Array]:
    """The matrix of one of scikit-learn's kernels, and then its derivative in each of `theta`."""
    n, advice = X.shape[0], 'Give its parameters the bounds "fixed".'
    if n > _ROWS_THAT_FIT:
        what = f"The gradient of {type(kernel).__name__} on {n:,} rows"
        require_memory(16 * n * n * (1 + kernel.n_dims), what, advice)
    try:
        values, slopes = kernel(protected(X), eval_gradient=True)
    except (NotImplementedError, TypeError, ValueError) as error:
        # Any other error is a fault of the kernel's own, and reaches the user as it is.
        if isinstance(error, NotImplementedError) or _NO_GRADIENT.search(str(error)):
            raise TypeError(f"{kernel!r} gives no gradient: {error!r}. {advice}") from error
        raise
    slopes = np.ascontiguousarray(np.reshape(slopes, (n, n, -1)).transpose(2, 0, 1), FLOAT64)
    return [_checked(values, (n, n), FLOAT64), *slopes]


@quiet
def check_symmetric(K: Array, tolerance: float) -> None:
    gaps = np.abs(K - K.T)
    if gaps.max() > tolerance * np.abs(K).max():
        i, j = np.unravel_index(gaps.argmax(), K.shape)
        raise ValueError(
            f"The kernel is not symmetric: k(x, y) is {K[i, j]:g} where k(y, x) is {K[j, i]:g}."
        )
