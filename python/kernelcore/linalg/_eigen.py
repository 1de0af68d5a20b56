"""The largest eigenpairs of a symmetric matrix, from products alone.

This is block Lanczos with thick restarts. The basis grows by the images of its newest block. Now
and then the matrix is decomposed on the basis, which gives the Ritz pairs and their residuals.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._runtime import costs
from .._runtime.limits import allocate
from .._runtime.native import core
from .._runtime.progress import Report, share_of_digits
from .._runtime.threads import serial_blas
from .._runtime.types import FLOAT64, Array
from ..matrices._dense import inner, lengths, row_norms

# Pairs that are followed beyond the wanted ones. They widen the gap that sets the rate.
SPARE_VECTORS = 6
# The basis holds this many vectors for each pair that is followed, and at least the second number.
_ROOM_PER_PAIR, _LEAST_ROOM = 4, 96
# Narrow blocks reach a given accuracy with fewer vectors, and wide ones make quicker products.
_NARROWEST_BLOCK = 8
# A block is doubled if that raises the cost of its product by less than this factor.
_WORTH_DOUBLING = 1.4
# Growth costs this many times as much as the look at the Ritz pairs that follows it.
_WORK_PER_CHECK = 6
# Eigenvalues within this many times their goal of each other may be copies of one.
_SAME_WITHIN = 10
# New directions are made orthonormal in two passes. Each drops a unit row as rounding error if the
# square of what the rows before it leave is below that pass's share.
_FIRST_PASS_SHARE, _SECOND_PASS_SHARE = 1e-13, 0.1


@dataclass
class Eigenproblem:
    multiply: Callable[[Array], Array]  # Vectors are rows.
    product_cost: Callable[[int], float]  # With this many vectors.
    n: int
    count: int  # Of the wanted pairs.
    goal: Callable[[Array], Array]  # From falling eigenvalues to the residual norms that will do.


@dataclass
class Eigenpairs:
    values: Array  # Falling.
    vectors: Array  # A row for each.
    excess: float  # The largest ratio of a residual to its goal.


class _Basis:
    """Orthonormal rows, their images, and the lower triangle of the matrix on them."""

    def __init__(self, room: int, n: int) -> None:
        both = allocate(2 * room, n, FLOAT64, "basis", "Lower n_components.")
        self._rows, self._images, self._small = both[:room], both[room:], np.empty((room, room))
        self.size, self.room, self.n = 0, room, n

    def _project(self, rows: Array) -> Array:
        """Their coordinates. This way round, the few rows are packed and not the basis."""
        return np.ascontiguousarray(inner(self._rows[: self.size], rows).T)

    def _outside(self, rows: Array, coordinates: Array) -> Array:
        rest = rows.copy()
        core.multiply_add(-1, coordinates, self._rows[: self.size].T, rest, False)
        return rest

    def _directions(self, rest: Array) -> Array:
        rows = self._orthonormal(rest / lengths(rest)[:, None], _FIRST_PASS_SHARE)
        # A second pass mends what the first one's rounding left.
        return self._orthonormal(self._outside(rows, self._project(rows)), _SECOND_PASS_SHARE)

    def new_directions(self, rows: Array) -> Array:
        """Orthonormal rows that add the span of `rows` to the basis, less rounding error."""
        return self._directions(self._outside(rows, self._project(rows)))

    def _orthonormal(self, rows: Array, least_share: float) -> Array:
        """Drops a row whose square is below `least_share` once those before it are taken out."""
        square = inner(rows, rows)
        taken = core.choose_pivots(square, np.full(len(rows), least_share), self.n - self.size)
        if len(taken) < len(rows):
            rows, square = rows[taken], square[np.ix_(taken, taken)]
        core.eliminate(square, rows)
        return rows

    def extend(self, rows: Array, images: Array) -> Array:
        """Returns the new directions of the images."""
        added, self.size = slice(self.size, self.size + len(rows)), self.size + len(rows)
        self._rows[added], self._images[added] = rows, images
        self._small[added, : self.size] = coordinates = self._project(images)
        return self._directions(self._outside(images, coordinates))

    def decompose(self) -> tuple[Array, Array]:
        """Falling Ritz values, and for each the mixture of rows that is its vector."""
        values, mixtures = np.linalg.eigh(self._small[: self.size, : self.size])
        return values[::-1], mixtures.T[::-1].copy()

    def mix(self, mixtures: Array) -> tuple[Array, Array]:
        """Those vectors, and their images."""
        rows, images = self._rows[: self.size], self._images[: self.size]
        return inner(mixtures, rows.T), inner(mixtures, images.T)

    def restart(self, values: Array, mixtures: Array) -> None:
        """Keep the better half of the Ritz pairs."""
        kept = self.room // 2
        self._rows[:kept], self._images[:kept] = self.mix(mixtures[:kept])
        self.size, self._small[:kept, :kept] = kept, np.diag(values[:kept])


def _fills_a_block(values: Array, goals: Array, block: int) -> bool:
    """Whether an eigenvalue has as many copies as a block can find. Final zeros need no more."""
    first, last = values[: 1 - block], values[block - 1 :]
    margins = _SAME_WITHIN * goals[: len(first)]
    final_zeros = (np.abs(last) <= margins) & (last - values[-1] <= margins)
    return bool(np.any((first - last <= margins) & ~final_zeros))


def _lanczos(
    problem: Eigenproblem, block: int, most_steps: int, rng: Any, report: Report
) -> Eigenpairs | None:
    """Return the pairs, or None if an eigenvalue may have more copies than the block can find."""
    n, count = problem.n, problem.count
    followed = min(n, count + SPARE_VECTORS)
    basis = _Basis(min(n, max(_ROOM_PER_PAIR * followed, _LEAST_ROOM)), n)
    new, spent, steps = basis.new_directions(rng.standard_normal((block, n))), 0.0, 0
    by_residuals = False
    while True:
        spent += problem.product_cost(len(new)) + costs.lanczos_step(n, basis.size, len(new))
        new, steps = basis.extend(new, problem.multiply(new)), steps + 1
        if not len(new) and basis.size < followed:  # The matrix maps the basis into itself.
            new = basis.new_directions(rng.standard_normal((block, n)))
        full = basis.size + len(new) > basis.room
        due = spent >= _WORK_PER_CHECK * costs.ritz_pairs(n, basis.size, followed)
        if len(new) and (basis.size < followed or not (due or full or steps >= most_steps)):
            continue

        values, mixtures = basis.decompose()
        vectors, residuals = basis.mix(mixtures[:followed])
        residuals -= values[:followed, None] * vectors
        goals = np.maximum(problem.goal(values[:followed]), 1e-300)
        if block < count and _fills_a_block(values[:count], goals, block):
            return None
        residuals /= goals[:, None]
        excess, spent = row_norms(residuals), 0
        pairs = Eigenpairs(values[:count], vectors[:count], float(excess[:count].max()))
        converged = np.count_nonzero(excess[:count] <= 1)
        report(share_of_digits(1e-12 * pairs.excess, 1e-12), f"{converged} converged")
        if converged == count or steps >= most_steps:
            return pairs
        if basis.size + block > basis.room and basis.room < n:
            basis.restart(values, mixtures)
        # Growth turns to the residuals once they fit in a block, or if nothing else is left. From
        # then on the images of a block no longer span them all, so it never turns back.
        unmet = residuals[excess > 1]
        if by_residuals := by_residuals or len(unmet) <= block or not len(new):
            new = basis.new_directions(unmet[:block])
        if not len(new):
            return pairs


@serial_blas()
def largest_eigenpairs(
    problem: Eigenproblem, most_steps: int, rng: Any, report: Report
) -> Eigenpairs:
    """A step multiplies about one vector for each pair that is followed, in one block or more."""
    followed = min(problem.n, problem.count + SPARE_VECTORS)
    block, cost = _NARROWEST_BLOCK, problem.product_cost
    while block < followed and cost(2 * block) < _WORTH_DOUBLING * cost(block):
        block *= 2
    pairs = None
    if block < problem.count:
        pairs = _lanczos(problem, block, most_steps * math.ceil(followed / block), rng, report)
    pairs = pairs or _lanczos(problem, followed, most_steps, rng, report)
    assert pairs is not None
    return pairs
