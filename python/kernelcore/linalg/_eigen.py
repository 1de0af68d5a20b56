"""The largest eigenpairs of a symmetric matrix, from products alone."""

from collections.abc import Callable

import numpy as np

from .._runtime.lapack import serial_blas
from .._runtime.limits import allocate
from .._runtime.native import core
from .._runtime.progress import Report, share_of_digits
from .._runtime.types import FLOAT64, Array
from ..matrices._dense import inner, lengths, row_dots


def _new_directions(rows: Array, basis: Array) -> Array:
    """Orthonormal rows that add the span of `rows` to `basis`, less what is rounding error."""
    rows = rows / lengths(rows)[:, None]
    for floor in (1e-13, 0.1):  # The second pass mends what the first one's rounding left.
        core.multiply_add(-1, inner(rows, basis), basis.T, rows, False)
        square = inner(rows, rows)
        taken = core.choose_pivots(square, np.full(len(rows), floor), len(rows))
        rows = rows[taken]
        core.eliminate(square[np.ix_(taken, taken)], rows)
    return rows


@serial_blas()
def largest_eigenpairs(
    multiply: Callable[[Array], Array],
    start: Array,
    count: int,
    goal: Callable[[Array], Array],
    most_steps: int,
    report: Report,
) -> tuple[Array, Array, float]:
    """Falling eigenvalues, their rows, and the largest ratio of a residual to its goal.

    This is block Lanczos with thick restarts. Each step extends the basis by the residuals of the
    best Ritz pairs, as many as `start` has rows. `goal` maps eigenvalues to residual norms.
    """
    block, n = start.shape
    room = min(n, max(8 * block, 128))
    both = allocate(2 * room, n, FLOAT64, "basis", "Lower n_components.")
    basis, images, small = both[:room], both[room:], np.empty((room, room))
    size, new = 0, _new_directions(start, basis[:0])
    for _ in range(most_steps):
        added, size = slice(size, size + len(new)), size + len(new)
        basis[added], images[added] = new, multiply(new)
        small[added, :size] = inner(images[added], basis[:size])
        values, mix = np.linalg.eigh(small[:size, :size])  # It reads the lower triangle.
        values, mix = values[::-1], mix.T[::-1].copy()
        vectors = inner(mix[:block], basis[:size].T)
        residuals = inner(mix[:block], images[:size].T) - values[:block, None] * vectors
        residuals /= np.maximum(goal(values[:block]), 1e-300)[:, None]
        excess = np.sqrt(row_dots(residuals, residuals))
        worst = float(excess[:count].max())
        report(share_of_digits(1e-12 * worst, 1e-12), f"{np.sum(excess[:count] <= 1)} converged")
        if worst <= 1:
            break
        if size + block > room and room < n:
            keep = room // 2
            for rows in (basis, images):
                rows[:keep] = inner(mix[:keep], rows[:size].T)
            size, small[:keep, :keep] = keep, np.diag(values[:keep])
        new = _new_directions(residuals[excess > 1], basis[:size])[: room - size]
        if not len(new):
            break
    return values[:count], vectors[:count], worst
