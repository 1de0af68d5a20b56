"""Preconditioned conjugate gradients, for many right-hand sides in step. Vectors are rows."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from .._runtime.types import Array
from ..matrices._dense import row_dots, row_norms

Operator: TypeAlias = Callable[[Array], Array]

# A direct solve leaves a residual of up to this many times the rounding error of a product.
DIRECT_ROUNDINGS = 8
# The running residual aims at this share of the tolerance, since the true one drifts from it.
_SHARE_OF_TOLERANCE = 0.9
# It also stops at this share of the rounding error of a product with the solution.
_SHARE_OF_NOISE = 0.05


class Measured(NamedTuple):
    """Rows, and for each the length of the error that it may have."""

    rows: Array
    doubts: Array


def conjugate_gradients(
    multiply: Operator,
    precondition: Operator,
    targets: Array,
    tol: float,
    *,
    project: Operator = lambda rows: rows,
    noise: float = 0,
    measure: Callable[[Array], Measured],
    proceed: Callable[[int, float], bool],
) -> tuple[Array, Measured, bool]:
    """Solve ``project(multiply(x)) = project(targets)`` for targets of length at most 1.

    The running residual drifts from the true one. So whenever it says that the work is done, the
    true one is computed, and iteration starts again from there for as long as that helps.

    Args:
        noise: The rounding error of a product with a unit vector. No residual gets far below it.
        measure: The products for the true residual, which `multiply` may only approximate. What is
            in doubt about them counts against `tol`.
        proceed: Is told each step's number and the largest residual, and may say stop.

    Returns:
        The solutions, their true residuals before `project`, and whether all are within `tol` or
        have stalled at the level of `noise`.

    Raises:
        numpy.linalg.LinAlgError: The matrix is not positive definite.
    """
    x, rest, doubts = np.zeros_like(targets), targets.copy(), np.zeros(len(targets))
    errors, step, going = row_norms(project(rest)), 0, True
    todo = np.flatnonzero(errors > tol)
    while going and todo.size:
        active, trial, r = todo, x.copy(), project(rest[todo])
        direction, last = np.zeros_like(r), np.ones(len(r))
        while going and active.size:
            z = precondition(r)
            energy = row_dots(r, z)
            direction = z + (energy / last)[:, None] * direction
            image = project(multiply(direction))
            curvature = row_dots(direction, image)
            if not np.all(curvature > 0):
                raise np.linalg.LinAlgError("The matrix is not positive definite.")
            length = (energy / curvature)[:, None]
            trial[active] += length * direction
            r -= length * image
            sizes, step = row_norms(r), step + 1
            going = proceed(step, sizes.max())
            floors = _SHARE_OF_NOISE * noise * row_norms(trial[active])
            unmet = sizes > np.maximum(_SHARE_OF_TOLERANCE * tol - doubts[active], floors)
            active, r, direction, last = active[unmet], r[unmet], direction[unmet], energy[unmet]
        x[todo] = trial[todo]
        products, doubts[todo] = measure(x[todo])
        rest[todo] = targets[todo] - products
        before, errors = errors, row_norms(project(rest)) + doubts
        todo = np.flatnonzero((errors > tol) & (errors < before / 2))
    goals = np.maximum(tol, (DIRECT_ROUNDINGS * noise * row_norms(x) + doubts) * going)
    return x, Measured(rest, doubts), bool(np.all(errors <= goals))
