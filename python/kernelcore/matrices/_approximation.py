"""Finds the hierarchical matrix that keeps a given accuracy.

Every function here returns the matrix that it was given, unless it has one with cheaper products.
"""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeGuard

import numpy as np

from .._runtime import costs
from .._runtime.limits import require_memory, room_for
from .._runtime.native import core
from .._runtime.types import FLOAT64, Array
from ..kernels._formula import Formula, Level, White, has_white, leaves
from ..kernels._geometry import is_native
from ..kernels._points import Points, as_points
from ..kernels._terms import StationaryTerm, amplitude, is_plain_product, summands
from ._computed import ComputedMatrix, formula_matrix
from ._hierarchical import (
    ADVICE,
    ConstantPart,
    HierarchicalMatrix,
    Part,
    TreePart,
    cost_of_all_pairs,
)
from ._protocol import Matrix

# In a prediction, the error of an entry over the kernel's peak, by the bytes of the dtype. It
# leaves room for rounding within what docs/accuracy.md promises.
_PREDICTION_ERROR = {4: 1e-7, 8: 1e-13}
LEAST_ENTRY_ERROR = _PREDICTION_ERROR[8]
_ROWS_FOR_NORM = 24  # The norm of a matrix is estimated from the sums of this many rows.
_SAMPLED_POINTS = 128  # A term is judged on this many points of each side.
_SAMPLED_ENTRIES = 512  # Its share of negligible entries is judged on this many pairs of those.
# What a tree takes for each point, beside a copy of its coordinates.
_BYTES_OF_POINT = 64


def _count_points(K: Matrix) -> int:
    return K.shape[0] if K.symmetric else sum(K.shape)


def _is_constant(formula: Formula) -> bool:
    return all(isinstance(leaf, Level) for leaf in leaves(formula))


def _is_stationary(formula: Formula) -> bool:
    return is_plain_product(formula) and not _is_constant(formula)


def _stationary_terms(K: ComputedMatrix) -> list[Formula]:
    return list(filter(_is_stationary, summands(K.formula)))


def _is_worth_a_look(K: Matrix, use: costs.Use) -> TypeGuard[ComputedMatrix]:
    if min(K.shape) < costs.HIERARCHY_LEAST_SIDE or not isinstance(K, ComputedMatrix):
        return False
    all_pairs = use.passes * cost_of_all_pairs(K, use.vectors)
    if not (costs.tree_is_worth_trying(_count_points(K), 1, all_pairs) and is_native(K.formula)):
        return False
    if K.symmetric and has_white(K.formula):  # The rows that check a product would lack it.
        return False
    peaks = list(map(amplitude, _stationary_terms(K)))
    return bool(peaks) and math.isfinite(sum(peaks))


def _sampled_sides(K: ComputedMatrix) -> tuple[Points, Points]:
    """The points of a few random rows and columns, which show what a term is like."""
    rng = np.random.default_rng(0)
    X, Y = (
        as_points(side.samples[rng.integers(count, size=_SAMPLED_POINTS)], FLOAT64)
        for side, count in zip((K.X, K.Y), K.shape, strict=True)
    )
    return X, Y


def promises_linear_time(K: Matrix, use: costs.Use) -> bool:
    """Whether it is large, and each of its terms is stationary in a few dimensions."""
    if not (_is_worth_a_look(K, use) and all(map(is_plain_product, summands(K.formula)))):
        return False
    X, Y = _sampled_sides(K)
    samples = (StationaryTerm.of(formula, X, Y) for formula in _stationary_terms(K))
    return all(sample and sample.axes <= core.MOST_GRID_AXES for sample in samples)


@dataclass(frozen=True)
class _Goal:
    """For each stationary term of a matrix."""

    error: float  # By which its entries may be off.
    vectors: int  # That a product is expected to have.
    all_pairs: float  # Its share of what the expected products would cost without a tree.
    points: int

    def wants_tree(self, formula: Formula, X: Points, Y: Points) -> bool:
        """For a summand, as a sample of the points shows it."""
        sample = StationaryTerm.of(formula, X, Y) if _is_stationary(formula) else None
        if not (sample and costs.tree_is_worth_trying(self.points, sample.axes, self.all_pairs)):
            return False
        if sample.axes <= core.MOST_GRID_AXES:
            return True
        # Without a grid, all that can be saved is the entries that are as good as zero.
        entries = amplitude(formula) * sample.sampled_entries(_SAMPLED_ENTRIES)
        share_of_zeros = np.mean(entries <= self.error)
        return bool(share_of_zeros >= 1 - 1 / costs.HIERARCHY_MARGIN)


def _tree_part(K: Matrix, term: StationaryTerm, peak: float, goal: _Goal) -> Part:
    """A hierarchy for the float64 matrix of one term, or that matrix if it is cheaper."""
    tree_bytes = goal.points * (_BYTES_OF_POINT + 8 * term.axes)
    require_memory(tree_bytes, f"A tree of {goal.points:,} points", ADVICE)
    room = room_for(8 * K.shape[0] * K.shape[1])
    try:
        native = core.Hierarchy(
            term.native,
            term.rows,
            term.columns,
            tolerance=goal.error / peak,
            entry_cost=K.entry_cost,
            vectors=goal.vectors,
            patience=costs.HIERARCHY_PATIENCE * goal.all_pairs,
            room=room - tree_bytes,
        )
    except MemoryError:
        raise MemoryError(
            f"A hierarchy of {goal.points:,} points needs more than the {room / 1e9:.3g} GB that "
            f"is available. {ADVICE}"
        ) from None
    part = TreePart(native, peak, K.shape[0])
    return part if part.product_cost(goal.vectors) < K.product_cost(goal.vectors) else K


def _part(formula: Formula, wide: ComputedMatrix, goal: _Goal | None) -> Part:
    """The part for one summand of a float64 matrix. It is exact if `goal` is None."""
    if _is_constant(formula) and is_plain_product(formula):
        return ConstantPart(amplitude(formula), wide.shape)
    if goal and amplitude(formula) <= goal.error:
        return ConstantPart(0, wide.shape)
    K = formula_matrix(formula, wide.X, wide.Y)
    if goal and (term := StationaryTerm.of(formula, wide.X, wide.Y)):
        return _tree_part(K, term, amplitude(formula), goal)
    return K


def _with_parts(K: ComputedMatrix, error: float, use: costs.Use) -> Matrix:
    formulas = [formula for formula in summands(K.formula) if not isinstance(formula, White)]
    X, Y = _sampled_sides(K)
    terms = sum(map(_is_stationary, formulas))
    all_pairs = use.passes * cost_of_all_pairs(K, use.vectors)
    goal = _Goal(error / terms, use.vectors, all_pairs / terms, _count_points(K))
    goals = [goal if goal.wants_tree(formula, X, Y) else None for formula in formulas]
    if not any(goals):
        return K
    wide = K.widened()
    assert isinstance(wide, ComputedMatrix)
    parts = [_part(formula, wide, own) for formula, own in zip(formulas, goals, strict=True)]
    matrix = HierarchicalMatrix(K, error, parts)
    return matrix if matrix.parts_pay(use.vectors) else K


def within_entry_error(K: Matrix, error: float, use: costs.Use) -> Matrix:
    """A matrix whose products may be off by about `error` in each entry, beside rounding."""
    return _with_parts(K, error, use) if _is_worth_a_look(K, use) else K


def _norm_from_below(K: ComputedMatrix) -> float:
    """A lower bound on the spectral norm, ``‖K 1‖ / ‖1‖``, estimated from a few rows."""
    n, m = K.shape
    rows = np.random.default_rng(0).integers(n, size=_ROWS_FOR_NORM)
    sums = np.abs(K.of_rows(rows).multiply(np.ones((1, m)))[0], dtype=float)
    # It is all but certain that an eighth of all rows have sums above the median of these.
    return max(sums.max(), math.sqrt(n / 8) * float(np.median(sums))) / math.sqrt(m)


def within_norm_error(K: Matrix, tol: float, use: costs.Use) -> Matrix:
    """A matrix whose products differ from K's by at most `tol` times its spectral norm."""
    if not (tol > 0 and _is_worth_a_look(K, use) and math.isfinite(norm := _norm_from_below(K))):
        return K
    # A matrix whose entries are at most e in size has a norm of at most e √(n m).
    return _with_parts(K, tol * norm / math.sqrt(K.shape[0] * K.shape[1]), use)


def as_accurate(K: Matrix, use: costs.Use) -> Matrix:
    """A matrix with cheaper products, whose entries are as accurate as a prediction promises."""
    if not _is_worth_a_look(K, use):
        return K
    peak = sum(map(amplitude, _stationary_terms(K)))
    try:
        return _with_parts(K, _PREDICTION_ERROR[K.dtype.itemsize] * peak, use)
    except MemoryError:  # The exact product needs next to no memory.
        return K


def predict(K: Matrix, coef: Array) -> Array:
    """``K.multiply(coef)``, in the cheapest way that keeps the promised accuracy of the entries."""
    cheapest = as_accurate(K, costs.Use(passes=1, by_products=True, vectors=len(coef)))
    if cheapest is not K:
        with suppress(MemoryError):
            return cheapest.multiply(coef)
    return K.multiply(coef)
