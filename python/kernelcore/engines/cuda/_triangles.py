"""The Cholesky factor of a matrix on the GPU, and the solves, determinant and inverse from that.

The factor and the inverse go block by block, so that nearly all of the work is in large products,
no second matrix is needed, and Ctrl-C is heard between two steps.
"""

import cupy
import numpy as np

from ..._runtime.types import Array, GpuArray
from ._arrays import add_to_diagonal, copied, copy, diagonal_of, mirror_lower
from ._blas import add_square, factor_block, multiply_add, solve_triangular
from ._memory import Pace

_BLOCK = 1024


def spare_bytes(rows: int, itemsize: int) -> int:
    """What `factor` and `invert` need beside the matrix."""
    return 2 * rows * min(rows, _BLOCK) * itemsize


def factor(lower: GpuArray, floors: Array) -> int:
    """Factor the lower triangle. It returns the first pivot that is not above its floor, or -1."""
    for first in range(0, len(lower), _BLOCK):
        own, later = slice(first, first + _BLOCK), slice(first + _BLOCK, None)
        corner, below = lower[own, own], lower[later, own]
        positive = factor_block(corner)
        pivots = np.square(diagonal_of(corner), dtype=float)
        is_sound = (pivots > floors[own]) & np.isfinite(pivots)
        is_sound[positive:] = False
        if not is_sound.all():
            return first + int(is_sound.argmin())
        if len(below):
            solve_triangular(corner, below)
            add_square(-1, below, lower[later, later])
    return -1


def solve(lower: GpuArray, rows: GpuArray) -> None:
    """Replace each row b by the x with ``L Lᵀ x = b``."""
    solve_triangular(lower, rows)
    solve_triangular(lower, rows, backward=True)


def log_determinant(lower: GpuArray) -> float:
    """Of ``L Lᵀ``."""
    return 2 * float(np.log(diagonal_of(lower), dtype=float).sum())


def invert(lower: GpuArray) -> None:
    """Replace a factor L by all of S, the inverse of ``L Lᵀ``.

    From the last block to the first: with ``B = L₂₁ L₁₁⁻¹``, ``S₂₁ = -S₂₂ B``, and S₁₁ is the
    inverse of ``L₁₁ L₁₁ᵀ`` less ``Bᵀ S₂₁``.
    """
    pace = Pace()
    for first in reversed(range(0, len(lower), _BLOCK)):
        own, later = slice(first, first + _BLOCK), slice(first + _BLOCK, None)
        corner, below = lower[own, own], lower[later, own]
        pace.before(len(below) ** 2 * _BLOCK)
        inverse = cupy.zeros(corner.shape, lower.dtype)
        add_to_diagonal(inverse, 1.0)
        solve(corner, inverse)
        if len(below):
            regression = copied(below)
            solve_triangular(corner, regression, backward=True)
            multiply_add(-1, lower[later, later], regression, below, adds=False)
            multiply_add(-1, regression.T, below, inverse, adds=True)
        copy(inverse, corner)
        mirror_lower(lower[first:, first:], rows=len(corner))
