"""The statistic of the test of independence, for many pairings of the rows.

With K and L the matrices of the two sides, it is the sum of ``(K[i, j] - f[i] - f[j]) L[i, j]``
over i ≠ j, divided by ``n (n - 3)``. The offsets f make each row of the first factor add up to zero
off the diagonal. The sides can change places. A permutation reorders one of them, here called L.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from .._input.samples import entries
from .._runtime import costs
from .._runtime.limits import allocate, require_memory
from .._runtime.native import core
from .._runtime.types import FLOAT64, Array
from ..engines.cpu._tiled import TiledMatrix, permuted_pair_sums, row_sums_of
from ..matrices._computed import ComputedMatrix
from ..matrices._dense import row_dots
from ..matrices._keeping import keep, kept_if_cheaper
from ._bands import GAUSSIAN_WIDTH, Band, gaussian_band, has_gaussian_band
from ._matrices import centred_factor, cheapest_form
from ._permutations import batch_size, batches, use_by_vectors
from ._rounding import Magnitude, Statistics

# An order is held in a list, in an array, and in the core or as the values that it picks.
_COPIES_OF_ORDER = 3
# A reordered matrix has a copy of its points, and their panels, under each of a few maps.
_COPIES_OF_POINTS = 4
# A band's error is a share of the diagonal, so the other entries of a row must add up to as much.
_LEAST_ROW_SUM = 1


class _Sums(NamedTuple):
    values: list[Array]  # For each batch.
    of_fixed: Magnitude
    of_moving: Magnitude


@dataclass
class _Way:
    cost: float
    moving: TiledMatrix
    run: Callable[[Iterator[Array]], _Sums]  # Given the orders of that side.


def _offsets(sums_of_rows: Array) -> Array:
    n = len(sums_of_rows)
    return (sums_of_rows - sums_of_rows.sum() / (2 * (n - 1))) / (n - 2)


def _reordered_dots(fixed: Array, moving: Array, orders: Array) -> Array:
    return np.einsum("ij,j->i", moving.take(orders), fixed)


def _by_entries(
    fixed: TiledMatrix, moving: TiledMatrix, count: int, orders: Iterator[Array]
) -> _Sums:
    n, use = moving.shape[0], costs.Use(passes=count, by_products=False)
    L = keep(moving) if n <= costs.GATHERED_MATRIX_ROWS else kept_if_cheaper(moving, use)
    in_points = 0
    if isinstance(L, ComputedMatrix) and L.X.is_numeric:
        in_points = _COPIES_OF_POINTS * entries(L.X.samples).size
    size = batch_size(count, 8 * (_COPIES_OF_ORDER * n + in_points))
    # The fixed side gives half of its entries to the offsets, and all of them to each batch.
    K = kept_if_cheaper(fixed, costs.Use(passes=1 + 2 * count / size, by_products=False))
    sums_of_rows = row_sums_of(K)
    offsets = _offsets(sums_of_rows)
    return _Sums(
        [permuted_pair_sums(K, offsets, L, np.array(batch)) for batch in batches(orders, size)],
        Magnitude.sampled(fixed).with_row_sums(sums_of_rows).as_summed_by(K),
        Magnitude.sampled(moving).with_row_sums(row_sums_of(L)),
    )


def _by_one_factor(
    fixed: TiledMatrix,
    moving: TiledMatrix,
    K: TiledMatrix,
    G: Array,
    vectors_at_once: int,
    orders: Iterator[Array],
) -> _Sums:
    """Where L is ``G Gᵀ``, each reordered column of G is one vector against K.

    The columns add up to zero. So off the diagonal, a row of L adds up to minus its diagonal entry.
    """
    (n, rank), columns = G.shape, np.ascontiguousarray(G.T)
    sums_of_rows, diagonal = row_sums_of(K), row_dots(G, G)
    offsets = _offsets(sums_of_rows)
    space = allocate(vectors_at_once, n, FLOAT64, "batch of permutations", "Use fewer rows.")
    sums = []
    for batch in batches(orders, vectors_at_once // rank):
        vectors = space[: len(batch) * rank]
        for order, rows in zip(batch, vectors.reshape(-1, rank, n), strict=True):
            columns.take(order, axis=1, out=rows, mode="clip")
        by_entries = K.pair_sums(vectors).reshape(-1, rank).sum(axis=1)
        sums.append(by_entries + 2 * _reordered_dots(offsets, diagonal, np.array(batch)))
    of_fixed = Magnitude.sampled(fixed).with_row_sums(sums_of_rows).as_summed_by(K)
    return _Sums(sums, of_fixed, Magnitude.sampled(moving).with_diagonal(diagonal))


def _by_two_factors(
    fixed: TiledMatrix, moving: TiledMatrix, F: Array, G: Array, count: int, orders: Iterator[Array]
) -> _Sums:
    """Where K is ``F Fᵀ`` too, the sum of ``K[i, j] L[i, j]`` over all i and j is ``‖Fᵀ G‖²``."""
    of_K, of_L = row_dots(F, F), row_dots(G, G)
    corrections = 2 * _offsets(-of_K) - of_K
    sums = []
    for batch in map(np.array, batches(orders, batch_size(count, 8 * _COPIES_OF_ORDER * len(F)))):
        norms = core.permuted_cross_norms(F, G, batch.astype(np.intp, copy=False).ravel())
        sums.append(norms + _reordered_dots(corrections, of_L, batch))
    return _Sums(
        sums,
        Magnitude.sampled(fixed).with_diagonal(of_K),
        Magnitude.sampled(moving).with_diagonal(of_L),
    )


@dataclass(frozen=True)
class _BandedSide:
    band: Band
    row_sums: Array
    magnitude: Magnitude

    @classmethod
    def of(cls, side: TiledMatrix, factor: Array | None) -> "_BandedSide":
        """From a dense factor, or without one from the band of a Gaussian kernel."""
        if factor is not None:
            diagonal = row_dots(factor, factor)
            magnitude = Magnitude.sampled(side).with_diagonal(diagonal)
            return cls(Band.of_factor(factor), -diagonal, magnitude)
        band = gaussian_band(side)
        row_sums = band.row_sums()
        size = Magnitude.sampled(side).with_row_sums(row_sums).size
        # A band is not centred, so its terms are as large as its entries.
        return cls(band, row_sums, Magnitude(size, spread=size, peak=1))


def _by_bands(
    fixed: _BandedSide, moving: _BandedSide, count: int, orders: Iterator[Array]
) -> _Sums:
    """As `_by_two_factors`. The core takes the fixed rows in the order of their starts."""
    rows = np.argsort(fixed.band.starts, kind="stable")
    F, G = Band(fixed.band.values[rows], fixed.band.starts[rows]), moving.band
    offsets, of_K, of_L = _offsets(fixed.row_sums)[rows], F.diagonal(), G.diagonal()
    sums = []
    for batch in batches(orders, batch_size(count, 8 * _COPIES_OF_ORDER * len(rows))):
        pairings = np.array([order[rows] for order in batch], np.intp)
        norms = core.permuted_band_norms(F.values, F.starts, G.values, G.starts, pairings.ravel())
        on_diagonal = [np.sum(of_K * of_L[pairing]) for pairing in pairings]
        by_offsets = [np.sum(offsets * moving.row_sums[pairing]) for pairing in pairings]
        sums.append(norms - on_diagonal - 2 * np.array(by_offsets))
    return _Sums(sums, fixed.magnitude, moving.magnitude)


def _way_by_entries(fixed: TiledMatrix, moving: TiledMatrix, count: int) -> _Way:
    cost = count * costs.reordered_pair_sum(moving.shape[0], moving.entry_cost)
    return _Way(cost, moving, partial(_by_entries, fixed, moving, count))


def _way_by_one_factor(fixed: TiledMatrix, moving: TiledMatrix, G: Array, count: int) -> _Way:
    use = use_by_vectors(count, len(G), vectors_each=G.shape[1])
    K = cheapest_form(fixed, use)
    cost = use.passes * K.pair_sums_cost(use.vectors) + count * G.size * costs.GATHER
    return _Way(cost, moving, partial(_by_one_factor, fixed, moving, K, G, use.vectors))


def _way_by_bands(
    sides: tuple[TiledMatrix, TiledMatrix],
    factors: tuple[Array | None, Array | None],
    count: int,
    rival: float,
) -> _Way | None:
    """If a side has a Gaussian band, the other has a band or a factor, and they beat that cost."""
    n = sides[0].shape[0]
    chosen: dict[TiledMatrix, Array | None] = {}  # The factor of each side, or None for its band.
    for side, factor in zip(sides, factors, strict=True):
        is_narrow = factor is not None and factor.shape[1] <= GAUSSIAN_WIDTH
        takes_band = not is_narrow and has_gaussian_band(side)
        if factor is None and not takes_band:
            return None
        chosen[side] = None if takes_band else factor
    widths = [GAUSSIAN_WIDTH if F is None else F.shape[1] for F in chosen.values()]
    cost = count * (costs.cross_product(n, *widths) + n * costs.BAND_ROW)
    if cost >= rival or all(factor is not None for factor in chosen.values()):
        return None
    try:
        banded = {side: _BandedSide.of(side, factor) for side, factor in chosen.items()}
        moving, fixed = sorted(sides, key=lambda side: banded[side].band.columns)
        F, G = banded[fixed].band, banded[moving].band
        of_thread = 8 * F.values.shape[1] * G.columns
        require_memory(F.values.nbytes + core.max_threads() * of_thread, "A band", "")
    except MemoryError:  # The other ways need less.
        return None
    if any(
        chosen[side] is None and banded[side].row_sums.mean() < _LEAST_ROW_SUM for side in sides
    ):
        return None
    return _Way(cost, moving, partial(_by_bands, banded[fixed], banded[moving], count))


def _cheapest_way(x: TiledMatrix, y: TiledMatrix, count: int) -> _Way:
    ways = [_way_by_entries(x, y, count), _way_by_entries(y, x, count)]
    F, G = (centred_factor(side, min(way.cost for way in ways)) for side in (x, y))
    if F is not None and G is not None:
        cost = count * costs.cross_product(len(F), F.shape[1], G.shape[1])
        ways.append(_Way(cost, y, partial(_by_two_factors, x, y, F, G, count)))
    elif G is not None:
        ways.append(_way_by_one_factor(x, y, G, count))
    elif F is not None:
        ways.append(_way_by_one_factor(y, x, F, count))
    cheapest = min(ways, key=lambda way: way.cost)
    return _way_by_bands((x, y), (F, G), count, cheapest.cost) or cheapest


def _inverse(order: Array) -> Array:
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    return inverse


def permuted_statistics(
    x: TiledMatrix, y: TiledMatrix, orders: Iterator[Array], count: int
) -> Statistics:
    """For each of `count` orders of y's rows. Moving x by its inverse makes the same pairs."""
    way, n = _cheapest_way(x, y, count), x.shape[0]
    sums = way.run(orders if way.moving is y else map(_inverse, orders))
    terms = sums.of_fixed.of_products(sums.of_moving, n)
    return Statistics(np.concatenate(sums.values) / (n * (n - 3)), terms)
