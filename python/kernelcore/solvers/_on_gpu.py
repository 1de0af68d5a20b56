"""The factors of a solve whose matrix is on a GPU. Importing this imports CuPy.

If the whole matrix fits, it is factored. Otherwise conjugate gradients run as they do on the CPU.
Their preconditioner is a pivoted factor on the GPU, which even at its highest rank costs only a few
products. Where that would leave many steps, as under a rough kernel, neighbours on the CPU may bid.
"""

import math
from collections.abc import Iterator

import cupy
import numpy as np

from .._runtime import costs, limits
from .._runtime.progress import Report
from .._runtime.types import FLOAT64, Array, GpuArray
from ..engines._protocol import Matrix
from ..engines.cuda._blas import add_square, multiply_add
from ..engines.cuda._matrix import GpuMatrix
from ..engines.cuda._memory import WORK_BETWEEN_WAITS, Pace, room_for, upload
from ..linalg._cg import Operator
from ..linalg._gpu_cholesky import GpuFactor
from ..linalg._gpu_pivoted import GpuPivotedFactor
from ._neighbour_offer import best_offer
from ._planner import Plan, least_shift, typical_shift
from ._system import RegularisedSystem

# The shares of the free memory that each factor may take. That of neighbours is of the CPU's.
_DIRECT_ROOM, _LOW_RANK_ROOM, _NEIGHBOURS_ROOM = 0.9, 0.7, 0.4
# Bounds on a low-rank factor's capacity. The second multiplies the root of the number of rows.
_LEAST_RANK, _RANK_PER_ROOT = 16, 30


def has_room_for(K: Matrix) -> bool:
    """Whether a direct solve fits."""
    wanted = K.shape[0] ** 2 * K.dtype.itemsize / _DIRECT_ROOM
    return wanted <= room_for(wanted)


def solved_directly(K: Matrix, shift: Array, rows: Array, advice: str) -> Array:
    """``(K + diag(shift))⁻¹`` times each row. It raises `NotDefinite` as on the CPU."""
    assert isinstance(K, GpuMatrix)
    lower = K.entries("Gram matrix", advice, mirror=False)
    return GpuFactor(lower, shift, refuses_rounding=True).solve_rows(rows)


def _low_rank(rows: GpuArray, shift: Array) -> Operator:
    """The inverse of ``rowsᵀ rows + diag(shift)``, by Woodbury's identity. It overwrites `rows`."""
    rank, n = rows.shape
    if not rank:
        return lambda residuals: residuals / shift
    scale, square, pace = shift**-0.5, cupy.zeros((rank, rank), FLOAT64), Pace()
    rows *= upload(scale)
    step = max(1, int(WORK_BETWEEN_WAITS / rank**2))
    for first in range(0, n, step):
        pace.before(WORK_BETWEEN_WAITS)
        add_square(1, rows[:, first : first + step], square)
    factor = GpuFactor(square, 1.0, refuses_rounding=False)

    def solve(residuals: Array) -> Array:
        scaled, loadings = upload(residuals * scale), cupy.empty((len(residuals), rank), FLOAT64)
        multiply_add(1, scaled, rows.T, loadings, adds=False)
        factor.solve_in_place(loadings)
        multiply_add(-1, loadings, rows, scaled, adds=True)
        return scaled.get() * scale

    return solve


def _capacity(n: int) -> int:
    """The highest rank r, at which the factor and Woodbury's matrix hold r (n + r) numbers."""
    most, share = _RANK_PER_ROOT * n**0.5, _LOW_RANK_ROOM / FLOAT64.itemsize
    numbers = share * room_for(most * (n + most) / share)
    fitting = (math.sqrt(n**2 + 4 * numbers) - n) / 2
    return int(max(_LEAST_RANK, min(most, fitting)))


def plans(system: RegularisedSystem, tol: float, report: Report) -> Iterator[Plan]:
    """As `Planner.plans`, where a direct solve is no rival."""
    K, shift, vectors = system.K.widened(), system.shift, len(system.targets)
    assert isinstance(K, GpuMatrix)
    n, product_cost, penalty = K.shape[0], K.product_cost(vectors), typical_shift(shift)
    factor = GpuPivotedFactor(K, _capacity(n), np.random.default_rng(0))
    iterating = math.inf
    while not factor.finished:
        report(0, f"preconditioner of rank {factor.rank}")
        iterating = costs.expected_steps(factor.grow() / penalty, tol) * product_cost
        if iterating < costs.STEPS_PER_FACTOR * costs.gpu_low_rank(n, factor.rank):
            break

    if K.on_cpu and not factor.indefinite:
        room = _NEIGHBOURS_ROOM * limits.room_for(8 * n**2)
        offer = best_offer(K.on_cpu.widened(), shift, tol, product_cost, vectors, iterating, room)
        if offer:
            report(0, f"preconditioner of {offer.count} neighbours")
            if precondition := offer.preconditioner(shift):
                yield Plan(K, factor.diagonal, precondition, offer.step_cost, iterating)
    precondition = _low_rank(factor.rows, np.maximum(shift, least_shift(factor.diagonal)))
    yield Plan(K, factor.diagonal, precondition, product_cost, math.inf)
