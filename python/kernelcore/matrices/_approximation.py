"""Finds the hierarchical matrix that keeps a given accuracy.

Every function here returns the matrix that it was given, unless it has one with cheaper products.
"""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeGuard, TypeVar

import numpy as np

from .._runtime import costs
from .._runtime.native import core
from .._runtime.types import FLOAT64, Array
from ..engines._protocol import Matrix
from ..engines.cpu._hierarchy import Hierarchy, StationaryTerm
from ..engines.cpu._points import Points, as_points
from ..formula._terms import summands
from ..formula._traits import traits_of
from ..formula._tree import Formula, White, is_growing
from ._computed import ComputedMatrix, formula_matrix
from ._hierarchical import ConstantPart, HierarchicalMatrix, Part, cost_of_all_pairs
from ._placing import placed

_Given = TypeVar("_Given", bound=Matrix)

# In a prediction, the error of an entry over the kernel's peak, by the bytes of the dtype. It
# leaves room for rounding within what docs/accuracy.md promises.
_PREDICTION_ERROR = {4: 1e-7, 8: 1e-13}
LEAST_ENTRY_ERROR = _PREDICTION_ERROR[8]
_ROWS_FOR_NORM = 24  # The norm of a matrix is estimated from the sums of this many rows.
_SAMPLED_POINTS = 128  # A term is judged on this many points of each side.
_SAMPLED_ENTRIES = 512  # Its share of negligible entries is judged on this many pairs of those.


def _count_points(K: Matrix) -> int:
    return K.shape[0] if K.symmetric else sum(K.shape)


def _suits_hierarchy(term: Formula) -> bool:
    traits = traits_of(term)
    return is_growing(term) or (traits.is_falling_product and not traits.is_constant)


def _factor_of(term: Formula) -> float:
    """What its levels multiply it by."""
    return 1 if is_growing(term) else traits_of(term).peak


def _suited_terms(K: ComputedMatrix) -> list[Formula]:
    return list(filter(_suits_hierarchy, summands(K.formula)))


def _suited_peak(K: ComputedMatrix) -> float:
    return sum(map(_factor_of, _suited_terms(K)))


def _is_worth_a_look(K: Matrix, use: costs.Use) -> TypeGuard[ComputedMatrix]:
    if min(K.shape) < costs.HIERARCHY_LEAST_SIDE or not isinstance(K, ComputedMatrix):
        return False
    all_pairs = use.passes * cost_of_all_pairs(K, use.vectors)
    if not costs.tree_is_worth_trying(_count_points(K), axes=1, all_pairs=all_pairs):
        return False
    traits = traits_of(K.formula)
    lacks_noise = K.symmetric and traits.has_white  # The rows that check a product would lack it.
    if lacks_noise or not traits.is_native:
        return False
    return bool(_suited_terms(K)) and math.isfinite(_suited_peak(K))


def _sampled_sides(K: ComputedMatrix) -> tuple[Points, Points]:
    """The points of a few random rows and columns, which show what a term is like."""
    rng = np.random.default_rng(0)
    X, Y = (
        as_points(side.stored[rng.integers(count, size=_SAMPLED_POINTS)], FLOAT64)
        for side, count in zip((K.X, K.Y), K.shape, strict=True)
    )
    return X, Y


def promises_linear_time(K: Matrix, use: costs.Use) -> bool:
    """Whether it is large, and each of its terms is stationary in a few dimensions."""
    if not _is_worth_a_look(K, use):
        return False
    if not all(traits_of(term).is_falling_product for term in summands(K.formula)):
        return False
    X, Y = _sampled_sides(K)
    samples = (StationaryTerm.of(formula, X, Y) for formula in _suited_terms(K))
    return all(sample and sample.axes <= core.MOST_GRID_AXES for sample in samples)


@dataclass(frozen=True)
class _Goal:
    """For each stationary term of a matrix."""

    error: float  # By which its entries may be off.
    vectors: int  # That a product is expected to have.
    all_pairs: float  # Its share of what the expected products would cost without a tree.
    points: int
    keeps_memory: bool

    def wants_tree(self, formula: Formula, X: Points, Y: Points) -> bool:
        """For a summand, as a sample of the points shows it."""
        sample = StationaryTerm.of(formula, X, Y) if _suits_hierarchy(formula) else None
        if not (sample and costs.tree_is_worth_trying(self.points, sample.axes, self.all_pairs)):
            return False
        if sample.axes <= core.MOST_GRID_AXES:
            return True
        if is_growing(formula):
            return False
        # Without a grid, all that can be saved is the entries that are as good as zero.
        entries = traits_of(formula).peak * sample.sampled_entries(_SAMPLED_ENTRIES)
        share_of_zeros = np.mean(entries <= self.error)
        return bool(share_of_zeros >= 1 - 1 / costs.HIERARCHY_MARGIN)


def _part(formula: Formula, wide: ComputedMatrix, goal: _Goal | None) -> Part:
    """The part for one summand of a float64 matrix. It is exact if `goal` is None."""
    traits = traits_of(formula)
    if traits.is_constant and traits.is_falling_product:
        return ConstantPart(traits.peak, wide.shape)
    if goal and traits.is_falling_product and traits.peak <= goal.error:
        return ConstantPart(0, wide.shape)
    K = formula_matrix(formula, wide.X, wide.Y)
    term = StationaryTerm.of(formula, wide.X, wide.Y) if goal else None
    if not (goal and term):
        return K
    patience = costs.HIERARCHY_PATIENCE * goal.all_pairs
    tree = Hierarchy(
        term,
        _factor_of(formula),
        goal.error,
        entry_cost=K.entry_cost,
        vectors=goal.vectors,
        patience=patience,
        keeps_memory=goal.keeps_memory,
    )
    return tree if tree.product_cost(goal.vectors) < K.product_cost(goal.vectors) else K


def _with_parts(K: ComputedMatrix, error: float, use: costs.Use) -> HierarchicalMatrix | None:
    formulas = [formula for formula in summands(K.formula) if not isinstance(formula, White)]
    X, Y = _sampled_sides(K)
    terms = sum(map(_suits_hierarchy, formulas))
    all_pairs = use.passes * cost_of_all_pairs(K, use.vectors)
    goal = _Goal(error / terms, use.vectors, all_pairs / terms, _count_points(K), use.keeps_memory)
    goals = [goal if goal.wants_tree(formula, X, Y) else None for formula in formulas]
    if not any(goals):
        return None
    wide = K.widened()
    assert isinstance(wide, ComputedMatrix)
    parts = [_part(formula, wide, own) for formula, own in zip(formulas, goals, strict=True)]
    matrix = HierarchicalMatrix(K, error, parts)
    return matrix if matrix.parts_pay(use.vectors) else None


def within_entry_error(K: Matrix, error: float, use: costs.Use) -> Matrix:
    """A matrix whose products may be off by about `error` in each entry, beside rounding."""
    return (_with_parts(K, error, use) if _is_worth_a_look(K, use) else None) or K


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
    return _with_parts(K, tol * norm / math.sqrt(K.shape[0] * K.shape[1]), use) or K


def as_accurate(K: _Given, use: costs.Use) -> _Given | HierarchicalMatrix:
    """A matrix with cheaper products, whose entries are as accurate as a prediction promises."""
    cheaper = None
    if _is_worth_a_look(K, use):
        with suppress(MemoryError):  # The exact product needs next to no memory.
            cheaper = _with_parts(K, _PREDICTION_ERROR[K.dtype.itemsize] * _suited_peak(K), use)
    return cheaper or K


def predict(K: Matrix, coef: Array) -> Array:
    """``K.multiply(coef)``, in the cheapest way that keeps the promised accuracy of the entries."""
    K = placed(K)
    cheapest = as_accurate(K, costs.Use(passes=1, by_products=True, vectors=len(coef)))
    if cheapest is not K:
        with suppress(MemoryError):
            return cheapest.multiply(coef)
    return K.multiply(coef)
