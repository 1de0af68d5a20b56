"""Calls a kernel written in Python for the tiles that the core asks for, and checks its answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._input.forms import is_sparse
from .._input.samples import protected
from .._input.validation import as_finite, as_real
from .._runtime.types import Array, DType, Samples
from .._runtime.warn import quiet

_DIAGONAL_STEP = 16  # A block gives a diagonal at the price of its whole square.
_SYMMETRY_TOLERANCE = 1e-4  # It allows a function that works in float32.


@dataclass
class Blocks:
    function: Callable[[Any, Any], Any]
    X: Samples
    Y: Samples
    dtype: DType
    symmetric: bool

    def block(self, rows: Array, cols: Array) -> Array:
        values = self._call(self.X[rows], self.Y[cols])
        # Only half of a symmetric matrix is computed, which would hide this mistake.
        if self.symmetric and np.array_equal(rows, cols):
            check_symmetric(values, _SYMMETRY_TOLERANCE)
        return values

    def diagonal(self, rows: Array) -> Array:
        starts = range(0, len(rows), _DIAGONAL_STEP)
        groups = (self.X[rows[start : start + _DIAGONAL_STEP]] for start in starts)
        return np.concatenate([self._call(group, group).diagonal() for group in groups])

    def _call(self, X: Samples, Y: Samples) -> Array:
        name, shape = "The kernel's block", (X.shape[0], Y.shape[0])
        result = self.function(protected(X), protected(Y))
        block = as_real(result.toarray() if is_sparse(result) else result, name)
        if block.shape != shape:
            raise ValueError(
                f"{name} has shape {block.shape}, and function(X, Y) must return one value for "
                f"each pair of samples: here {shape}."
            )
        return as_finite(block, name, self.dtype)


@quiet
def check_symmetric(K: Array, tolerance: float) -> None:
    gaps = np.abs(K - K.T)
    if gaps.max() > tolerance * np.abs(K).max():
        i, j = np.unravel_index(gaps.argmax(), K.shape)
        raise ValueError(
            f"The kernel is not symmetric: k(x, y) is {K[i, j]:g} where k(y, x) is {K[j, i]:g}."
        )
