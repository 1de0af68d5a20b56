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
_ALL = slice(None)


class Measured(NamedTuple):
    """Rows, and for each the length of the error that it may have."""

    rows: Array
    doubts: Array


def descend(
    multiply: Operator,
    precondition: Operator,
    x: Array,
    residuals: Array,
    are_unmet: Callable[[Array, Array], Array],
) -> None:
    """One run of conjugate gradients, which moves `x` and its running residuals in place.

    After each step, `are_unmet` is told the rows that took it and the lengths of their residuals.
    It returns a mask of those that go on.

    Raises:
        numpy.linalg.LinAlgError: The matrix is not positive definite.
    """
    active, r = np.arange(len(x)), residuals
    direction, last = np.zeros_like(r), np.ones(len(r))
    while active.size:
        z = precondition(r)
        energy = row_dots(r, z)
        direction *= (energy / last)[:, None]
        direction += z
        image = multiply(direction)
        curvature = row_dots(direction, image)
        if not np.all(curvature > 0):
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
        length = (energy / curvature)[:, None]
        x[active if len(active) < len(x) else _ALL] += length * direction
        r -= length * image
        unmet, last = are_unmet(active, row_norms(r)), energy
        if not unmet.all():
            residuals[active] = r
            active, r, direction, last = active[unmet], r[unmet], direction[unmet], energy[unmet]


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

    def are_unmet(active: Array, sizes: Array) -> Array:
        nonlocal step, going
        step += 1
        going = proceed(step, sizes.max())
        floors = _SHARE_OF_NOISE * noise * row_norms(trial[active])
        goals = np.maximum(_SHARE_OF_TOLERANCE * tol - doubts[todo[active]], floors)
        return (sizes > goals) & going

    while going and todo.size:
        trial, start = x[todo], project(rest[todo])
        descend(lambda rows: project(multiply(rows)), precondition, trial, start, are_unmet)
        x[todo] = trial
        products, doubts[todo] = measure(x[todo])
        rest[todo] = targets[todo] - products
        before, errors = errors, row_norms(project(rest)) + doubts
        todo = np.flatnonzero((errors > tol) & (errors < before / 2))
    goals = np.maximum(tol, (DIRECT_ROUNDINGS * noise * row_norms(x) + doubts) * going)
    return x, Measured(rest, doubts), bool(np.all(errors <= goals))
