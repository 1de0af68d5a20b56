"""Matrices whose products take linear time, at the price of a small error in each entry.

Each stationary term of the formula gets a hierarchy of its own, as ``cpp/hierarchy`` makes them.
The other terms stay exact. Every function here returns the matrix that it was given, unless it has
one whose products are cheaper.
"""

import math
from dataclasses import dataclass
from typing import Protocol, TypeGuard

import numpy as np

from .._input.validation import contiguous
from .._runtime import costs
from .._runtime.limits import require_memory, room_for
from .._runtime.native import core
from .._runtime.types import FLOAT64, Array
from ..kernels._formula import Formula, Level, leaves
from ..kernels._geometry import is_native
from ..kernels._terms import StationaryTerm, amplitude, is_plain_product, summands
from ._computed import ComputedMatrix, formula_matrix
from ._protocol import Matrix

# In a prediction, the error of an entry over the kernel's peak, by the bytes of the dtype. It
# leaves room for rounding within what docs/accuracy.md promises.
_PREDICTION_ERROR = {4: 1e-7, 8: 1e-13}
_ROWS_FOR_NORM, _SAMPLED_ENTRIES = 24, 512
# What a tree takes for each point, beside a copy of its coordinates.
_BYTES_OF_POINT = 64
_ADVICE = "Use fewer rows, or tol=0."


class _Part(Protocol):
    """A summand of the matrix, in float64."""

    def product_cost(self, vectors: int) -> float: ...

    def multiply(self, vectors: Array) -> Array: ...


@dataclass(frozen=True)
class _ConstantPart:
    value: float
    shape: tuple[int, int]

    def product_cost(self, vectors: int) -> float:
        return sum(self.shape) * vectors * costs.WRITE

    def multiply(self, vectors: Array) -> Array:
        return (self.value * vectors.sum(axis=1, keepdims=True)).repeat(self.shape[0], axis=1)


@dataclass(frozen=True)
class _HierarchyPart:
    native: "core.Hierarchy"
    amplitude: float
    rows: int

    def product_cost(self, vectors: int) -> float:
        return self.native.cost(vectors)

    def multiply(self, vectors: Array) -> Array:
        require_memory(self.native.bytes(len(vectors)), "A hierarchical product", _ADVICE)
        out = np.zeros((len(vectors), self.rows))
        self.native.multiply(self.amplitude, vectors, out)
        return out


def _cost_of_all_pairs(K: Matrix, vectors: int) -> float:
    """Of one product, in the cheapest case. float32 has twice the lanes."""
    counted = (
        round(vectors * costs.MANY_VECTORS_SHARE) if vectors >= costs.MANY_VECTORS else vectors
    )
    return K.product_cost(counted) * K.dtype.itemsize / FLOAT64.itemsize


def _count_points(K: Matrix) -> int:
    return K.shape[0] if K.symmetric else sum(K.shape)


class HierarchicalMatrix(ComputedMatrix):
    """In its products each entry may be off by `error`. All else is as in `exact`."""

    def __init__(self, exact: ComputedMatrix, error: float, parts: list[_Part]) -> None:
        super().__init__(exact.formula, exact.X, exact.Y)
        self.exact, self.error, self._parts = exact, error, parts

    def _cost_by_parts(self, vectors: int) -> float:
        return sum(part.product_cost(vectors) for part in self._parts)

    def _parts_pay(self, vectors: int) -> bool:
        by_parts = costs.HIERARCHY_MARGIN * self._cost_by_parts(vectors)
        return by_parts < _cost_of_all_pairs(self.exact, vectors)

    def product_cost(self, vectors: int) -> float:
        by_parts = self._parts_pay(vectors)
        return self._cost_by_parts(vectors) if by_parts else self.exact.product_cost(vectors)

    def multiply(self, vectors: Array) -> Array:
        if not (len(vectors) and self._parts_pay(len(vectors))):
            return self.exact.multiply(vectors)
        # With vectors of size 1, no coefficient overflows and none that matters is subnormal.
        _, exponents = np.frexp(np.abs(vectors).max(axis=1, keepdims=True))
        scaled = np.ldexp(contiguous(vectors, FLOAT64), -exponents)
        total = self._parts[0].multiply(scaled)
        for part in self._parts[1:]:
            total += part.multiply(scaled)
        # Callers check the result.
        return np.ldexp(total, exponents, out=total).astype(self.dtype, copy=False)


def _is_constant(formula: Formula) -> bool:
    return all(isinstance(leaf, Level) for leaf in leaves(formula))


def _stationary_terms(K: ComputedMatrix) -> list[Formula]:
    return [
        term for term in summands(K.formula) if is_plain_product(term) and not _is_constant(term)
    ]


def _is_worth_a_look(K: Matrix, use: costs.Use) -> TypeGuard[ComputedMatrix]:
    if min(K.shape) < costs.HIERARCHY_LEAST_SIDE or not isinstance(K, ComputedMatrix):
        return False
    all_pairs = use.passes * _cost_of_all_pairs(K, use.vectors)
    if not (costs.tree_is_worth_trying(_count_points(K), 1, all_pairs) and is_native(K.formula)):
        return False
    return bool(_stationary_terms(K))


def promises_linear_time(K: Matrix, use: costs.Use) -> bool:
    """Whether it is large, and each of its terms is stationary in a few dimensions."""
    if not (_is_worth_a_look(K, use) and all(map(is_plain_product, summands(K.formula)))):
        return False
    wide = _widened(K)
    terms = (StationaryTerm.of(formula, wide.X, wide.Y) for formula in _stationary_terms(K))
    return all(term and term.rows.shape[1] <= core.MOST_GRID_AXES for term in terms)


def _widened(K: ComputedMatrix) -> ComputedMatrix:
    wide = K.widened()
    assert isinstance(wide, ComputedMatrix)
    return wide


def _part(
    exact: ComputedMatrix, formula: Formula, error: float, vectors: int, all_pairs: float
) -> _Part:
    """Of one summand of a float64 matrix.

    Args:
        error: By which its entries may be off.
        vectors: That a product is expected to have.
        all_pairs: The summand's share of what the expected products would cost without a tree.
    """
    if _is_constant(formula) and is_plain_product(formula):
        return _ConstantPart(amplitude(formula), exact.shape)
    K = formula_matrix(formula, exact.X, exact.Y)
    if not is_plain_product(formula):
        return K
    if (peak := amplitude(formula)) <= error:
        return _ConstantPart(0, exact.shape)
    if (term := StationaryTerm.of(formula, exact.X, exact.Y)) is None:
        return K

    points, axes = _count_points(K), term.rows.shape[1]
    if not costs.tree_is_worth_trying(points, axes, all_pairs):
        return K
    # Without a grid, all that can be saved is the entries that are as good as zero.
    if axes > core.MOST_GRID_AXES:
        share_of_zeros = np.mean(term.sampled_entries(_SAMPLED_ENTRIES) <= error / peak)
        if share_of_zeros < 1 - 1 / costs.HIERARCHY_MARGIN:
            return K

    tree_bytes = points * (_BYTES_OF_POINT + 8 * axes)
    require_memory(tree_bytes, f"A tree of {points:,} points", _ADVICE)
    room = room_for(8 * K.shape[0] * K.shape[1])
    try:
        native = core.Hierarchy(
            term.native,
            term.rows,
            term.columns,
            tolerance=error / peak,
            entry_cost=K.entry_cost,
            vectors=vectors,
            patience=costs.HIERARCHY_PATIENCE * all_pairs,
            room=room - tree_bytes,
        )
    except MemoryError:
        raise MemoryError(
            f"A hierarchy of {points:,} points needs more than the {room / 1e9:.3g} GB that is "
            f"available. {_ADVICE}"
        ) from None
    part = _HierarchyPart(native, peak, K.shape[0])
    return part if part.product_cost(vectors) < K.product_cost(vectors) else K


def _with_parts(K: ComputedMatrix, error: float, use: costs.Use) -> Matrix:
    wide, count = _widened(K), len(_stationary_terms(K))
    all_pairs = use.passes * _cost_of_all_pairs(K, use.vectors)
    parts = [
        _part(wide, term, error / count, use.vectors, all_pairs / count)
        for term in summands(K.formula)
    ]
    matrix = HierarchicalMatrix(K, error, parts)
    return matrix if matrix._parts_pay(use.vectors) else K


def within_entry_error(K: Matrix, error: float, use: costs.Use) -> Matrix:
    """No entry of a product's matrix is off by more than `error`, or than rounding makes it."""
    return _with_parts(K, error, use) if _is_worth_a_look(K, use) else K


def _norm_from_below(K: ComputedMatrix) -> float:
    """By the sums of a few rows, as the norm is at least ``‖K 1‖ / ‖1‖``."""
    n, m = K.shape
    rows = np.random.default_rng(0).integers(n, size=_ROWS_FOR_NORM)
    sums = np.abs(K.of_rows(rows).multiply(np.ones((1, m)))[0], dtype=float)
    # It is all but certain that an eighth of all rows have sums above the median of these.
    return max(sums.max(), math.sqrt(n / 8) * float(np.median(sums))) / math.sqrt(m)


def within_norm_error(K: Matrix, tol: float, use: costs.Use) -> Matrix:
    """The error of a product's matrix has at most `tol` times the spectral norm of K."""
    if not (tol > 0 and _is_worth_a_look(K, use) and math.isfinite(norm := _norm_from_below(K))):
        return K
    # A matrix whose entries are at most e in size has a norm of at most e √(n m).
    return _with_parts(K, tol * norm / math.sqrt(K.shape[0] * K.shape[1]), use)


def predict(K: Matrix, coef: Array) -> Array:
    """``K.multiply(coef)``, in the cheapest way that keeps the promised accuracy of the entries."""
    use = costs.Use(passes=1, by_products=True, vectors=len(coef))
    if not _is_worth_a_look(K, use):
        return K.multiply(coef)
    peak = sum(map(amplitude, _stationary_terms(K)))
    try:
        return _with_parts(K, _PREDICTION_ERROR[K.dtype.itemsize] * peak, use).multiply(coef)
    except MemoryError:  # All pairs need next to none.
        return K.multiply(coef)
