"""Whether iteration beats a direct solve, and with which preconditioner.

A short pivoted factor shows how fast the spectrum decays, and these are priced from that:

- A pivoted factor of rank r ≤ 20 √n suits smooth kernels, in time n r² and memory n r. It stays in
  float64, since float32 meets its rounding errors at the rank where the factor begins to help.
- Vecchia's factor on m ≤ 256 neighbours suits rough kernels, in time n m³ / 6 and memory 2 n m.
- A float32 Cholesky factor suits the rest, in half the time and memory of a direct solve. Under a
  small penalty it takes over the short factor's pivots.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._runtime import costs
from .._runtime.limits import room_for
from .._runtime.progress import Report
from .._runtime.types import Array
from ..engines._protocol import Matrix
from ..linalg._cg import Operator
from ..linalg._pivoted import PivotedFactor
from ..matrices._computed import has_factor
from ..matrices._hierarchical import HierarchicalMatrix
from ..matrices._keeping import keep, keeping_cost, worth_keeping
from ..matrices._stored import KeptMatrix, StoredMatrix
from ._neighbour_offer import best_offer
from ._preconditioners import low_rank
from ._products import cheapest_products
from ._single import single_noise, single_precision
from ._system import RegularisedSystem

# The shares of the free memory that each factor may take.
_DIRECT_ROOM, _SINGLE_ROOM, _LOW_RANK_ROOM, _NEIGHBOURS_ROOM = 0.9, 0.8, 0.4, 0.4
_COPIES_OF_PIVOT_ROWS = 3  # In float64, while a float32 factor is being made.
# Bounds on a low-rank factor's capacity. The second multiplies the root of the number of rows, and
# holds the cost of the factor to that of some products.
_LEAST_RANK, _RANK_PER_ROOT = 16, 20
# Beside hierarchical products, even a low rank takes much time and memory. So with over twice this
# many rows the spectrum is judged on a sample of this many, up to a rank of the second figure.
_SCOUTED_ROWS, _MOST_SCOUTED_RANK = 16_384, 4096
# Woodbury's identity cancels where the shift is below this many rounding units of the trace.
_LEAST_SHIFT_ROUNDINGS = 100


def typical_shift(shift: Array) -> float:
    return float(1 / np.mean(1 / np.maximum(shift, 1e-300)))


def least_shift(diagonal: Array) -> float:
    """That a low-rank preconditioner can take, for a matrix with this diagonal."""
    return float(_LEAST_SHIFT_ROUNDINGS * np.finfo(float).eps * diagonal.sum() + 1e-300)


def direct_cost(system: RegularisedSystem) -> float:
    """Of a Cholesky solve and its residual, or infinity if it does not fit in memory."""
    K = system.K
    n, itemsize = K.shape[0], K.dtype.itemsize
    needed = 0 if isinstance(K, KeptMatrix) else n * n * itemsize
    if needed > _DIRECT_ROOM * room_for(needed):
        return math.inf
    if worth_keeping(K, costs.direct_solves()):
        passes = keeping_cost(K) + 2 * costs.stored_product(n, vectors=0)
    else:
        passes = n * n / 2 * K.entry_cost + K.product_cost(vectors=0)
    return costs.factorisation(n, itemsize) + itemsize / 8 * (passes + n * n * costs.WRITE)


@dataclass
class Plan:
    """One way to iterate."""

    K: Matrix  # In float64, and kept or hierarchical if that is cheaper.
    diagonal: Array
    precondition: Operator
    step_cost: float
    rival_cost: float  # Of the next best way.

    def is_losing(self, shares_done: list[float]) -> bool:
        """Given the share of the digits gained after each step so far, from step 0 on."""
        steps = len(shares_done) - 1
        if steps * self.step_cost <= costs.TRIAL_SHARE * self.rival_cost:
            return False
        rate = (shares_done[-1] - shares_done[steps // 2]) / (steps - steps // 2)
        return (1 - shares_done[-1]) * self.step_cost > rate * self.rival_cost


class Planner:
    def __init__(
        self,
        system: RegularisedSystem,
        tol: float,
        rival_cost: float,
        report: Report,
        most_bytes: float = math.inf,
    ) -> None:
        """It offers no plan that it expects to cost more than `rival_cost`."""
        self.tol, self.rival_cost, self.report = tol, rival_cost, report
        self.n, self.vectors, self.shift = system.K.shape[0], len(system.targets), system.shift
        report(0, "planning the products")
        exact = system.K.widened()
        self.diagonal = exact.diagonal()
        self.K = cheapest_products(exact, self.diagonal, self.shift, tol, self.vectors)
        self.typical_shift = typical_shift(self.shift)
        self.entry_cost, self.room = self.K.entry_cost, min(room_for(8 * self.n**2), most_bytes)
        self._low_rank_error = math.inf  # In norm, of the pivoted factor so far.
        self.will_keep = 16 * self.n**2 <= most_bytes and worth_keeping(self.K, costs.ITERATION)
        if self.will_keep:
            self.setup_cost = keeping_cost(self.K)
            self.product_cost = costs.stored_product(self.n, self.vectors)
            self.room -= 8 * self.n**2
        else:
            self.setup_cost, self.product_cost = 0, self.K.product_cost(self.vectors)

    def plans(self) -> Iterator[Plan]:
        """In the order in which to try them. Each is built when it is asked for."""
        if self.setup_cost >= self.rival_cost:
            return
        if has_factor(self.K) and self._exact_cost(self.K.rank) < self.rival_cost:
            yield self._low_rank_plan(self.K.factor(), self.rival_cost)
        single_cost, pivots = self._single_cost(0, self.diagonal.max()), np.empty(0, np.intp)
        rival_cost = min(self.rival_cost, single_cost)
        factor = self._empty_factor(self._scouted_matrix())
        patience = costs.PROBE_SHARE * rival_cost
        yield from self._neighbours_plans(factor, rival_cost, patience)
        low_rank_cost = self._grow(factor, rival_cost, patience)
        if factor.K.shape[0] == self.n > factor.rank and not factor.indefinite:
            with_pivots = self._single_cost(factor.rank, factor.rest.mean())
            if with_pivots < single_cost:
                single_cost, pivots = with_pivots, factor.pivots
                rival_cost = min(rival_cost, single_cost)
        is_best = low_rank_cost < rival_cost or rival_cost == math.inf
        if is_best and factor.K.shape[0] < self.n:
            # Rows that stand alone each need a pivot, so the sample's rank may be too low.
            promised = costs.pivoted_factor(self.n, factor.rank, self.entry_cost)
            factor, self._low_rank_error = self._empty_factor(self.K), math.inf
            is_best = self._grow(factor, rival_cost, promised) < rival_cost
        if is_best or rival_cost == math.inf:
            is_flat = self._steps_if_flat(factor) < self._steps(self._low_rank_error)
            yield self._low_rank_plan(factor.rows, rival_cost, is_flat * factor.rest.mean())
        if factor.indefinite and self.rival_cost < math.inf:
            return
        del factor
        if single_cost < self.rival_cost:
            self.report(0, "float32 factor")
            yield self._single_plan(pivots)

    def _scouted_matrix(self) -> Matrix:
        """The whole matrix, or a sample of its rows and columns."""
        if not isinstance(self.K, HierarchicalMatrix) or self.n <= 2 * _SCOUTED_ROWS:
            return self.K
        return self.K.subset(np.random.default_rng(0).choice(self.n, _SCOUTED_ROWS, replace=False))

    def _empty_factor(self, K: Matrix) -> PivotedFactor:
        most = min(_RANK_PER_ROOT * self.n**0.5, _LOW_RANK_ROOM * self.room / (8 * self.n))
        most = most if K is self.K else min(most, _MOST_SCOUTED_RANK)
        return PivotedFactor(K, int(max(_LEAST_RANK, most)), np.random.default_rng(0))

    def _steps(self, error: float) -> float:
        """Expected, if the preconditioner is off by about this much in norm."""
        return costs.expected_steps(error / self.typical_shift, self.tol)

    def _steps_if_flat(self, factor: PivotedFactor) -> float:
        """Wide samples, whose matrix is kept, may leave eigenvalues that are all about equal.

        A few steps then do, however small the shift is. That is a guess, so it needs a rival.
        """
        is_wide = self.will_keep or isinstance(self.K, StoredMatrix)
        if not (is_wide and self.rival_cost < math.inf and factor.rest.any()):
            return math.inf
        return costs.flat_steps(self._low_rank_error / factor.rest.mean(), self.tol)

    def _matrix(self) -> Matrix:
        if self.will_keep:
            self.K, self.will_keep = keep(self.K), False
        return self.K

    def _low_rank_step_cost(self, rank: int) -> float:
        return self.product_cost + 2 * costs.thin_product(self.n * rank, self.vectors)

    def _exact_cost(self, rank: int) -> float:
        """With the matrix's own factor, so that the steps only mend rounding errors."""
        if rank >= self.n or 8 * rank * (self.n + rank) > _LOW_RANK_ROOM * self.room:
            return math.inf
        setup = costs.woodbury_setup(self.n, rank) + costs.factorisation(rank, itemsize=8)
        return self.setup_cost + setup + self._steps(error=0) * self._low_rank_step_cost(rank)

    def _neighbours_plans(
        self, factor: PivotedFactor, rival_cost: float, patience: float
    ) -> Iterator[Plan]:
        """One with Vecchia's factor, if that promises to beat the rival and the low-rank factor."""
        # A quickly decaying spectrum shows at a low rank, and neighbours then need no look.
        glance = min(patience, costs.GLANCE_PRODUCTS * self.product_cost)
        most = min(rival_cost, self._grow(factor, rival_cost=0, patience=glance)) - self.setup_cost
        room = _NEIGHBOURS_ROOM * self.room
        offer = best_offer(
            self.K, self.shift, self.tol, self.product_cost, self.vectors, most, room
        )
        if offer is None:
            return
        fewest_steps = costs.neighbour_steps(divergence=0, tol=self.tol)
        most_saved = offer.cost - fewest_steps * self.product_cost
        patience = min(patience, costs.NEIGHBOUR_PROBE_SHARE * most_saved)
        cost = self.setup_cost + offer.cost
        rival_cost = min(rival_cost, self._grow(factor, cost, patience))
        if cost < rival_cost and not factor.indefinite:
            self.report(0, f"preconditioner of {offer.count} neighbours")
            if precondition := offer.preconditioner(self.shift):
                yield Plan(self._matrix(), self.diagonal, precondition, offer.step_cost, rival_cost)

    def _grow(self, factor: PivotedFactor, rival_cost: float, patience: float) -> float:
        """Grow while that saves more than it costs. Returns the cost still to come.

        While that is above the rival's, growth ends once it has cost `patience`.
        """
        share = factor.K.shape[0] / self.n  # The eigenvalues of a sample are smaller by this too.
        while True:
            price = costs.pivoted_factor(self.n, factor.rank, self.entry_cost)
            steps_if_flat = self._steps_if_flat(factor)
            steps = min(self._steps(self._low_rank_error), steps_if_flat)
            iterating = steps * self._low_rank_step_cost(factor.rank)
            unpaid = costs.woodbury_setup(self.n, factor.rank) + (price if share < 1 else 0)
            cost = self.setup_cost + unpaid + iterating
            is_overpriced = share < 1 and unpaid > rival_cost > 0
            hopeless = is_overpriced or (cost > rival_cost and share * price > patience)
            ratio = costs.WINNING_STEPS_PER_FACTOR if cost < rival_cost else costs.STEPS_PER_FACTOR
            # Once the rest is all but flat, further pivots save next to no steps.
            is_settled = steps_if_flat < costs.flat_steps(costs.SETTLED_FLAT_RATIO, self.tol)
            is_balanced = iterating < ratio * price or is_settled
            if factor.finished or (factor.rank and (is_balanced or hopeless)):
                return math.inf if factor.indefinite else cost
            self.report(0, f"preconditioner of rank {factor.rank}")
            self._low_rank_error = factor.grow() / share

    def _low_rank_plan(self, rows: Array, rival_cost: float, level: float = 0) -> Plan:
        """`level` is that of the eigenvalues which the rows leave."""
        precondition = low_rank(rows, np.maximum(self.shift + level, least_shift(self.diagonal)))
        return Plan(
            self._matrix(),
            self.diagonal,
            precondition,
            self._low_rank_step_cost(len(rows)),
            rival_cost,
        )

    def _single_step_cost(self) -> float:
        # Two solves read a triangle each, of half the bytes of float64.
        return self.product_cost + self.n**2 * (costs.READ / 2 + self.vectors)

    def _single_cost(self, pivots: int, rest: float) -> float:
        """Of iterating with a float32 factor, if so many pivots leave that much of the diagonal."""
        n, others = self.n, self.n - pivots
        needed_bytes = 4 * n * n + _COPIES_OF_PIVOT_ROWS * 8 * n * pivots
        if needed_bytes > _SINGLE_ROOM * self.room or not self.diagonal.max() > 0:
            return math.inf
        entries = others**2 / 2 * (self.entry_cost + costs.WRITE + costs.of_work(pivots))
        factor = costs.pivoted_factor(n, pivots, self.entry_cost) + costs.factorisation(others, 4)
        iterating = self._steps(single_noise(n) * rest) * self._single_step_cost()
        return self.setup_cost + entries + factor + iterating

    def _single_plan(self, pivots: Array) -> Plan:
        precondition = single_precision(self._matrix(), self.diagonal, self.shift, pivots)
        return Plan(
            self._matrix(), self.diagonal, precondition, self._single_step_cost(), self.rival_cost
        )
