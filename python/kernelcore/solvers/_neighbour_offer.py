"""What iterating with Vecchia's sparse factor would cost, judging by a sample of its rows.

The factor is good when further neighbours tell little more. So the measure is what the farther half
of them takes from a row's variance, which estimates the divergence from the true matrix.
"""

from dataclasses import dataclass

import numpy as np

from .._input.forms import is_sparse
from .._runtime import costs
from .._runtime.types import Array
from ..engines._protocol import Matrix
from ..engines.cpu._vecchia import Pattern
from ..linalg._cg import Operator
from ..matrices._computed import ComputedMatrix, neighbour_index
from ..neighbours._index import NeighbourIndex
from ._preconditioners import sparse_inverse

_COUNTS = 16, 32, 64, 128, 256  # Each is twice the last. The first only serves for comparison.
_PROBED_ROWS = 192
_BYTES_OF_NEIGHBOUR = 16  # Its number, its coefficient, and its share of the sums of a product.
_MOST_FEATURES = 64  # With more, near neighbours are hard to find and explain little.


@dataclass
class Offer:
    index: NeighbourIndex
    count: int
    step_cost: float
    cost: float  # Of the factor and all the steps.

    def preconditioner(self, shift: Array) -> Operator | None:
        regressions = self.index.regress(shift, self.index.predecessors(self.count))
        return sparse_inverse(regressions) if regressions.is_definite else None


def best_offer(
    K: Matrix, shift: Array, tol: float, product_cost: float, vectors: int, most: float, room: float
) -> Offer | None:
    """The cheapest number of neighbours, if it costs under `most` and fits in `room` bytes."""
    if not (isinstance(K, ComputedMatrix) and K.X.is_numeric) or is_sparse(K.X.stored):
        return None
    n, features = K.X.shape
    if features > _MOST_FEATURES or (index := neighbour_index(K)) is None:
        return None

    def offer(count: int, divergence: float) -> Offer:
        step = product_cost + costs.neighbour_step(n, count, vectors)
        setup = costs.neighbour_factor(n, count, features, K.entry_cost)
        return Offer(index, count, step, setup + costs.neighbour_steps(divergence, tol) * step)

    counts = [
        count
        for count in _COUNTS[1:]
        if offer(count, 0).cost < costs.NEIGHBOUR_LOOK_SHARE * most
        and _BYTES_OF_NEIGHBOUR * n * count < room
        and count < n
    ]
    if not counts:
        return None
    probe = index.predecessors(counts[-1], every=max(1, n // _PROBED_ROWS))

    def log_variance(count: int) -> float:
        fit = index.regress(shift, Pattern(probe.rows, probe.neighbours[:, :count]))
        return float(np.log(fit.variances).mean()) if fit.is_definite else np.nan

    best, levels = None, [log_variance(_COUNTS[0])]
    for count in counts:
        if best and best.cost < offer(count, 0).cost:
            break
        levels.append(log_variance(count))
        if np.isnan(levels).any():
            break
        # What lies beyond the most neighbours so far is taken to be worth their farther half.
        beyond = 2 * levels[-1] - levels[-2]
        divergences = n * np.maximum(np.subtract(levels[1:], beyond), 0)
        best = min(map(offer, counts, divergences), key=lambda each: each.cost)
    return best if best and best.cost < most else None
