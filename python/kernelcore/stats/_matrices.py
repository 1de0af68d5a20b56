"""The matrix of a test, and cheaper forms of it.

An unbiased statistic sums over pairs of distinct rows. It stays the same if ``g(x) + g(y)`` is
added to the kernel, for any g. So linear terms and factors may be centred, which saves digits.

A low rank is tried first. Under the median length scale, one feature has a rank near 25 and two
have one near 175. Heavy tails would need a column for each lone value, and take `_bands.py`.
"""

import math

import numpy as np

from .._input.origins import far_origin, spaced_rows
from .._input.samples import copied, is_numeric
from .._runtime import costs
from .._runtime.limits import room_for
from .._runtime.types import FLOAT64, Array, Samples
from ..engines._protocol import rows_of
from ..engines.cpu._points import as_points
from ..engines.cpu._tiled import TiledMatrix
from ..formula._linear import about, linear_terms
from ..formula._traits import traits_of
from ..kernels._base import Kernel
from ..linalg._pivoted import PivotedFactor
from ..matrices._approximation import as_accurate
from ..matrices._computed import ComputedMatrix, formula_matrix, has_factor
from ..matrices._dense import inner, row_dots
from ..matrices._keeping import kept_if_cheaper

_CHECKED_ROWS = 16
# A hierarchy drops entries that are tiny beside the diagonal. That serves only if the other entries
# of a row add up to this share of it.
_LEAST_ROW_SUM = 1e-3
_FACTOR_ERROR = 1e-12  # A factor is complete when this share of each diagonal entry is left.
_CHECKED_ERROR = 4e-12  # The check against exact rows allows more, since rounding adds to that.
_MOST_RANK = 512
# A factor, its candidate rows and its copies together take this many times its size.
_FACTOR_ROOM = 6


def matrix_of(kernel: Kernel, samples: Samples) -> TiledMatrix:
    """The symmetric matrix in float64."""
    formula, points = kernel._without_noise()._formula(), as_points(samples, FLOAT64)
    if is_numeric(samples) and linear_terms(formula):
        origin = far_origin(spaced_rows(samples))
        formula = formula if origin is None else about(formula, origin)
    return formula_matrix(formula, points, points)


def spaced(n: int, count: int) -> Array:
    """At most `count` of n rows, from all over."""
    return np.arange(0, n, -(-n // count))


def _affordable_rank(K: TiledMatrix, budget: float, most_bytes: float) -> int:
    n = K.shape[0]
    rank = int(min(_MOST_RANK, n // 4, most_bytes / (8 * n)))
    rank = int(min(rank, room_for(_FACTOR_ROOM * 8 * n * rank) / (_FACTOR_ROOM * 8 * n)))
    while rank and costs.PIVOTING_CALLS + costs.pivoted_factor(n, rank, K.entry_cost) > budget:
        rank //= 2
    return rank


def _reproduces(K: TiledMatrix, factor: PivotedFactor) -> bool:
    """An indefinite matrix can differ from a factor that has used up its diagonal."""
    rows, allowed = spaced(K.shape[0], _CHECKED_ROWS), _CHECKED_ERROR * factor.diagonal.max()
    on_diagonal = row_dots(factor.rows.T, factor.rows.T) - factor.diagonal
    in_rows = inner(np.ascontiguousarray(factor.rows.T[rows]), factor.rows.T) - rows_of(K, rows)
    return bool(max(np.abs(on_diagonal).max(), np.abs(in_rows).max()) <= allowed)


def _pivoted_rows(K: TiledMatrix, most_rank: int) -> Array | None:
    factor = PivotedFactor(K, most_rank, np.random.default_rng(0))
    trace = factor.rest.sum()
    while not factor.finished:
        factor.grow()
        # The digits come ever more slowly, so a factor that is behind this pace would not finish.
        if factor.rest.sum() > trace * _FACTOR_ERROR ** (factor.rank / most_rank):
            return None
    return factor.rows if _reproduces(K, factor) else None


def centred_factor(
    K: TiledMatrix, cost_without: float, most_bytes: float = math.inf
) -> Array | None:
    """Columns F of mean 0 whose ``F Fᵀ`` can stand for K, if a share of that cost finds them."""
    most_rank = _affordable_rank(K, costs.PROBE_SHARE * cost_without, most_bytes)
    if not (most_rank and isinstance(K, ComputedMatrix) and traits_of(K.formula).is_native):
        return None
    try:
        rows = K.factor() if has_factor(K) and K.rank <= most_rank else _pivoted_rows(K, most_rank)
    except MemoryError:  # The matrix itself needs next to none.
        return None
    if rows is None:
        return None
    rows -= rows.mean(axis=1, keepdims=True)
    return copied(rows.T) if len(rows) else np.zeros((K.shape[0], 1))


def hierarchical_form(K: TiledMatrix, use: costs.Use) -> TiledMatrix:
    """K itself, unless a hierarchy is cheaper and keeps the entries that matter."""
    form = as_accurate(K, use)
    if form is K:
        return K
    assert isinstance(K, ComputedMatrix)
    rows = spaced(K.shape[0], _CHECKED_ROWS)
    diagonal = K.subset(rows).diagonal().sum()
    others = K.of_rows(rows).multiply(np.ones((1, K.shape[0]))).sum() - diagonal
    return form if abs(others) >= _LEAST_ROW_SUM * diagonal else K


def cheapest_form(K: TiledMatrix, use: costs.Use) -> TiledMatrix:
    """For sums over pairs: by a hierarchy, from memory, or as it is."""
    hierarchical = hierarchical_form(K, use)
    if hierarchical.pair_sums_cost(use.vectors) < K.pair_sums_cost(use.vectors):
        return hierarchical
    return kept_if_cheaper(K, use)
