"""Matrices that are computed from a formula and two sets of points, whenever they are needed."""

import math
from functools import reduce
from typing import TypeGuard

import numpy as np

from .._input.forms import is_sparse
from .._input.validation import contiguous
from .._runtime import costs
from .._runtime.limits import allocate
from .._runtime.native import core
from .._runtime.types import FLOAT64, Array, DType, Samples
from ..engines._protocol import Matrix
from ..engines.cpu._callbacks import ProcessBlocks
from ..engines.cpu._lowering import lower
from ..engines.cpu._points import Points, as_points
from ..engines.cpu._sides import Sides
from ..engines.cpu._tiled import TiledMatrix
from ..formula._traits import traits_of
from ..formula._tree import DOT_PRODUCT, Formula, Level, Mapped, ProcessCallback, Product
from ..kernels._base import Kernel
from ..neighbours._index import NeighbourIndex
from ._dense import inner, row_dots, row_exponents, weighted_squares
from ._stored import StoredMatrix

_VECTORS_AT_ONCE = 32  # In SciPy's sparse products, which cannot be interrupted.
_ENTRIES_AT_ONCE = 1 << 16  # In a kernel in Python, whose temporaries should stay in cache.
_WIDE_COLUMNS = 512  # Beyond these, fewer rows would make it prepare the columns too often.


def formula_matrix(formula: Formula, X: Points, Y: Points) -> TiledMatrix:
    """The implementation that suits the formula. It is symmetric if `X` and `Y` are one object."""
    if not (X.shape[0] and Y.shape[0]):  # No map or function sees empty samples.
        return StoredMatrix(np.empty((X.shape[0], Y.shape[0]), X.dtype), X is Y)
    if isinstance(formula, ProcessCallback):
        return ProcessMatrix(formula, X, Y)
    # Look for a dot product that is only mapped and scaled.
    node, maps = formula, []
    factors: list[Formula] = []
    while node is not DOT_PRODUCT:
        if isinstance(node, Mapped):
            maps.append(node.map)
            node = node.inner
        elif isinstance(node, Product) and (factor := node.only_factor()):
            factors += node.parts
            node = factor
        else:
            return ComputedMatrix(formula, X, Y)
    scale = math.prod(part.value.number for part in factors if isinstance(part, Level))
    return FactoredMatrix(formula, X, Y, reduce(Sides.under, maps, Sides(X, Y)), scale)


def kernel_matrix(kernel: Kernel, dtype: DType, X: Samples, Y: Samples = None) -> TiledMatrix:
    """Of validated samples. It is symmetric only without `Y`."""
    points = as_points(X, dtype)
    columns = points if Y is None else as_points(Y, dtype)
    return formula_matrix(kernel._formula(), points, columns)


class ComputedMatrix(TiledMatrix):
    def __init__(self, formula: Formula, X: Points, Y: Points) -> None:
        shape = X.shape[0], Y.shape[0]
        super().__init__(lower(formula, X, Y), shape, X.dtype, X is Y)
        self.formula, self.X, self.Y = formula, X, Y

    def of_rows(self, indices: Array) -> TiledMatrix:
        """Some rows against all columns, as a matrix that is not stored."""
        return formula_matrix(self.formula, Points(self.X.stored[indices], self.dtype), self.Y)

    def release_panels(self) -> None:
        """Free what the core has derived from the points. It is made again if it is needed."""
        self.X.release_cores()
        self.Y.release_cores()
        ComputedMatrix.__init__(self, self.formula, self.X, self.Y)

    def _in_float64(self) -> TiledMatrix:
        X = as_points(self.X.stored, FLOAT64)
        Y = X if self.symmetric else as_points(self.Y.stored, FLOAT64)
        return formula_matrix(self.formula, X, Y)


def neighbour_index(K: Matrix) -> NeighbourIndex | None:
    """Of a symmetric float64 matrix, if the engine computes all of it from its points."""
    if isinstance(K, ComputedMatrix) and traits_of(K.formula).is_native:
        return NeighbourIndex(K.formula, K.X)
    return None


class ProcessMatrix(ComputedMatrix):
    """Of one of scikit-learn's kernels in Python.

    An optimiser asks for many rows against a few centres. Tiles would then be so narrow that the
    calls took longer than the entries.
    """

    def __init__(self, formula: ProcessCallback, X: Points, Y: Points) -> None:
        super().__init__(formula, X, Y)
        sides = X.anything("X").stored, Y.anything("Y").stored
        self._blocks = ProcessBlocks(formula.function, *sides, self.dtype, self.symmetric)

    def store(self, out: Array, *, mirror: bool = True) -> None:
        if self.symmetric:
            return super().store(out, mirror=mirror)
        step = -(-_ENTRIES_AT_ONCE // min(self.shape[1], _WIDE_COLUMNS))
        for rows in (slice(start, start + step) for start in range(0, len(out), step)):
            out[rows] = self._blocks.call(self._blocks.X[rows], self._blocks.Y)

    def diagonal(self) -> Array:
        return self._blocks.diagonal(np.arange(self.shape[0])).copy()


class FactoredMatrix(ComputedMatrix):
    """A multiple of ``A Bᵀ``, as of a linear kernel. On tall data a product is ``A (Bᵀ v)``."""

    subtracts_diagonal = True

    def __init__(self, formula: Formula, X: Points, Y: Points, images: Sides, scale: float) -> None:
        super().__init__(formula, X, Y)
        self._A, self._B = images.X.numeric("X"), images.Y.numeric("Y")
        self._scale, self.rank = scale, self._A.shape[1]

    def factor(self) -> Array:
        """New rows F for which a symmetric matrix is ``Fᵀ F``, if it `has_factor`."""
        rows = allocate(self.rank, self.shape[0], self.dtype, "factor", "Fit on fewer rows.")
        core.copy(self._A.samples.T, rows, False)
        if self._scale != 1:
            rows *= self._scale**0.5
        return rows

    def unscaled_factor(self) -> tuple[Array, float]:
        """The array A itself, and the s for which a symmetric matrix is ``s A Aᵀ``."""
        return self._A.samples, self._scale

    def _cost_by_factors(self, vectors: int) -> float:
        between = self.rank * max(vectors, 1) * costs.WRITE
        return between + sum(
            factor.nnz * (costs.READ + costs.SPARSE_VALUE * vectors)
            if is_sparse(factor)
            else costs.thin_product(factor.size, vectors)
            for factor in (self._A.stored, self._B.stored)
        )

    def _factors_pay(self, vectors: int) -> bool:
        by_tiles = super().product_cost(vectors)
        return costs.FACTORED_MARGIN * self._cost_by_factors(vectors) < by_tiles

    def product_cost(self, vectors: int) -> float:
        by_factors = self._factors_pay(vectors)
        return self._cost_by_factors(vectors) if by_factors else super().product_cost(vectors)

    def multiply(self, vectors: Array) -> Array:
        if not (len(vectors) and self._factors_pay(len(vectors))):
            return super().multiply(vectors)
        vectors = contiguous(vectors, self.dtype)
        # With vectors of size 1, neither step leaves the range in which B and K lie.
        exponents = row_exponents(vectors)
        between = _times_transpose(np.ldexp(vectors, -exponents), self._B.samples.T)
        scale, power = math.frexp(self._scale)
        # Callers check the result.
        return np.ldexp(_times_transpose(scale * between, self._A.samples), exponents + power)

    def pair_sums_cost(self, vectors: int) -> float:
        on_diagonal = self.shape[0] * vectors * costs.GATHER
        return min(
            self._cost_by_factors(vectors) / 2 + on_diagonal, super().pair_sums_cost(vectors)
        )

    def pair_sums(self, vectors: Array) -> Array:
        if self.pair_sums_cost(len(vectors)) == super().pair_sums_cost(len(vectors)):
            return super().pair_sums(vectors)
        between = _times_transpose(contiguous(vectors, self.dtype), self._B.samples.T)
        # Callers check the result.
        return self._scale * row_dots(between, between) - weighted_squares(vectors, self.diagonal())


def has_factor(K: Matrix) -> TypeGuard[FactoredMatrix]:
    """Whether it has a dense factor at hand."""
    return isinstance(K, FactoredMatrix) and not is_sparse(K._A.stored)


def _times_transpose(vectors: Array, factor: Samples) -> Array:
    if not is_sparse(factor):
        return inner(vectors, factor)
    out = np.empty((len(vectors), factor.shape[0]), vectors.dtype)
    for start in range(0, len(vectors), _VECTORS_AT_ONCE):
        group = slice(start, start + _VECTORS_AT_ONCE)
        out[group] = (factor @ vectors[group].T).T
    return out
