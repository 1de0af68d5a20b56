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
from ..matrices._dense import inner, row_norms

# Pairs that are followed beyond the wanted ones. They widen the gap that sets the rate.
SPARE_VECTORS = 6
# The basis holds this many vectors for each pair that is followed, and at least the second number.
_ROOM_PER_PAIR, _LEAST_ROOM = 4, 96
# Narrow blocks reach a given accuracy with fewer vectors, and wide ones make quicker products.
# A block has a vector for each wanted pair, within these bounds.
_NARROWEST_BLOCK, _USUAL_BLOCK = 2, 8
# It is doubled if that raises the cost of its product by less than this factor.
_WORTH_DOUBLING = 1.15
# A look at the Ritz pairs comes once the growth since the last, times its share of the predicted
# steps, has cost this many looks. At the latest it comes at the second figure's share.
_WORK_PER_LOOK, _LAST_SHARE = 8, 0.8
_FEWEST_STEPS = 14  # About what an easy problem takes.
# Eigenvalues within this many times their goal of each other may be copies of one.
_SAME_WITHIN = 10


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
        self._coupled = 0  # The last rows, along which the images of the next block will lie too.

    def new_directions(self, rows: Array) -> Array:
        """Orthonormal rows that add the span of `rows` to the basis, less rounding error."""
        rows, coordinates = np.array(rows, order="C"), np.empty((len(rows), self.size))
        return rows[: core.extend_basis(self._rows[: self.size], 0, rows, coordinates)]

    def extend(self, rows: Array, images: Array) -> Array:
        """Returns the new directions of the images, which it overwrites."""
        added, self.size = slice(self.size, self.size + len(rows)), self.size + len(rows)
        self._rows[added], self._images[added] = rows, images
        newest = min(self.size, len(rows) + self._coupled)
        basis, coordinates = self._rows[: self.size], self._small[added, : self.size]
        self._coupled = len(rows)
        return images[: core.extend_basis(basis, newest, images, coordinates)]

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
        self._coupled = kept


def _fills_a_block(values: Array, goals: Array, block: int) -> bool:
    """Whether an eigenvalue has as many copies as a block can find. Final zeros need no more."""
    first, last = values[: 1 - block], values[block - 1 :]
    margins = _SAME_WITHIN * goals[: len(first)]
    final_zeros = (np.abs(last) <= margins) & (last - values[-1] <= margins)
    return bool(np.any((first - last <= margins) & ~final_zeros))


class _Schedule:
    """When to look at the Ritz pairs. A look costs work, and so does each step past convergence."""

    def __init__(self) -> None:
        self._spent, self._last_step, self._last_excess = 0.0, 0, math.nan
        self._steps_left: float = _FEWEST_STEPS  # As predicted at the last look.

    def is_due(self, step: int, step_cost: float, look_cost: float) -> bool:
        self._spent += step_cost
        share = (step - self._last_step) / self._steps_left
        # Convergence speeds up, so a look grows more likely to succeed well before the prediction.
        return share >= _LAST_SHARE or self._spent * share >= _WORK_PER_LOOK * look_cost

    def record(self, step: int, excess: float, excess_at_start: float) -> None:
        before = self._last_excess if self._last_step else excess_at_start
        self._steps_left = step  # Unless the last steps have shown a quicker rate.
        if 1 < excess < before < math.inf:
            rate = math.log(before / excess) / (step - self._last_step)
            self._steps_left = min(step, max(1, math.log(excess) / rate))
        self._spent, self._last_step, self._last_excess = 0, step, excess


def _lanczos(
    problem: Eigenproblem, block: int, most_steps: int, rng: Any, report: Report
) -> Eigenpairs | None:
    """Return the pairs, or None if an eigenvalue may have more copies than the block can find."""
    n, count = problem.n, problem.count
    followed = min(n, count + SPARE_VECTORS)
    basis = _Basis(min(n, max(_ROOM_PER_PAIR * followed, _LEAST_ROOM)), n)
    new, steps = basis.new_directions(rng.standard_normal((block, n))), 0
    by_residuals, schedule = False, _Schedule()
    while True:
        step_cost = problem.product_cost(len(new)) + costs.lanczos_step(n, basis.size, len(new))
        new, steps = basis.extend(new, problem.multiply(new)), steps + 1
        if not len(new) and basis.size < followed:  # The matrix maps the basis into itself.
            new = basis.new_directions(rng.standard_normal((block, n)))
        full = basis.size + len(new) > basis.room
        due = schedule.is_due(steps, step_cost, costs.ritz_pairs(n, basis.size, followed))
        if len(new) and (basis.size < followed or not (due or full or steps >= most_steps)):
            continue

        values, mixtures = basis.decompose()
        vectors, residuals = basis.mix(mixtures[:followed])
        residuals -= values[:followed, None] * vectors
        goals = np.maximum(problem.goal(values[:followed]), 1e-300)
        if block < count and _fills_a_block(values[:count], goals, block):
            return None
        residuals /= goals[:, None]
        excess = row_norms(residuals)
        pairs = Eigenpairs(values[:count], vectors[:count], float(excess[:count].max()))
        converged = np.count_nonzero(excess[:count] <= 1)
        report(share_of_digits(1e-12 * pairs.excess, 1e-12), f"{converged} converged")
        if converged == count or steps >= most_steps:
            return pairs
        schedule.record(steps, pairs.excess, excess_at_start=abs(values[0]) / goals[0])
        if basis.size + block > basis.room and basis.room < n:
            basis.restart(values, mixtures)
        # Growth turns to the residuals once they fit in a block, or if nothing else is left. From
        # then on the images of a block no longer span them all, so it never turns back.
        unmet = residuals[excess > 1]
        if by_residuals := by_residuals or len(unmet) <= block or not len(new):
            new = basis.new_directions(unmet[:block])
        if not len(new):
            return pairs


def usual_block(count: int) -> int:
    """The vectors in one product, for so many wanted pairs."""
    return min(_USUAL_BLOCK, max(_NARROWEST_BLOCK, count))


@serial_blas()
def largest_eigenpairs(
    problem: Eigenproblem, most_steps: int, rng: Any, report: Report
) -> Eigenpairs:
    """A step multiplies about one vector for each pair that is followed, in one block or more."""
    followed = min(problem.n, problem.count + SPARE_VECTORS)
    block, cost = usual_block(problem.count), problem.product_cost
    while block < followed and cost(2 * block) < _WORTH_DOUBLING * cost(block):
        block *= 2

    def search(width: int) -> Eigenpairs | None:
        return _lanczos(problem, width, most_steps * math.ceil(followed / width), rng, report)

    pairs = search(min(block, followed)) or search(followed)
    assert pairs is not None
    return pairs
