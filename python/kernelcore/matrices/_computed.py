"""Matrices that are computed from a formula and two sets of points, whenever they are needed."""

import math

import numpy as np

from .._input.forms import is_sparse
from .._input.validation import contiguous
from .._runtime import costs
from .._runtime.limits import allocate
from .._runtime.native import core
from .._runtime.types import FLOAT64, Array, DType, Samples
from ..kernels._base import Kernel
from ..kernels._blocks import ProcessBlocks
from ..kernels._formula import Formula, ProcessCallback
from ..kernels._geometry import is_native
from ..kernels._lowering import Factors, Slotted, linear_factors, lower
from ..kernels._points import Points, as_points
from ._dense import inner, row_dots, row_exponents, weighted_squares
from ._neighbours import NeighbourIndex
from ._protocol import Matrix
from ._stored import StoredMatrix
from ._tiled import TiledMatrix

_VECTORS_AT_ONCE = 32  # In SciPy's sparse products, which cannot be interrupted.
_ENTRIES_AT_ONCE = 1 << 16  # In a kernel in Python, whose temporaries should stay in cache.
_WIDE_COLUMNS = 512  # Beyond these, fewer rows would make it prepare the columns too often.


def formula_matrix(formula: Formula, X: Points, Y: Points) -> Matrix:
    """The implementation that suits the formula. It is symmetric if `X` and `Y` are one object."""
    if not (X.samples.shape[0] and Y.samples.shape[0]):  # No map or function sees empty samples.
        return StoredMatrix(np.empty((X.samples.shape[0], Y.samples.shape[0]), X.dtype), X is Y)
    if isinstance(formula, ProcessCallback):
        return ProcessMatrix(formula, X, Y)
    factors = linear_factors(formula, X, Y)
    return FactoredMatrix(formula, X, Y, factors) if factors else ComputedMatrix(formula, X, Y)


def kernel_matrix(kernel: Kernel, dtype: DType, X: Samples, Y: Samples = None) -> Matrix:
    """Of validated samples. It is symmetric only without `Y`."""
    points = as_points(X, dtype)
    columns = points if Y is None else as_points(Y, dtype)
    return formula_matrix(kernel._formula(), points, columns)


class ComputedMatrix(TiledMatrix):
    def __init__(self, formula: Formula, X: Points, Y: Points) -> None:
        shape = X.samples.shape[0], Y.samples.shape[0]
        super().__init__(lower(formula, X, Y), shape, X.dtype, X is Y)
        self.formula, self.X, self.Y = formula, X, Y

    def of_rows(self, indices: Array) -> Matrix:
        """Some rows against all columns, as a matrix that is not stored."""
        return formula_matrix(self.formula, Points(self.X.samples[indices], self.dtype), self.Y)

    def widened(self) -> Matrix:
        if self.dtype == FLOAT64:
            return self
        X = as_points(self.X.samples, FLOAT64)
        Y = X if self.symmetric else as_points(self.Y.samples, FLOAT64)
        return formula_matrix(self.formula, X, Y)

    def neighbour_index(self) -> NeighbourIndex | None:
        return NeighbourIndex(self.formula, self.X) if is_native(self.formula) else None


class ProcessMatrix(ComputedMatrix):
    """Of one of scikit-learn's kernels in Python.

    An optimiser asks for many rows against a few centres. Tiles would then be so narrow that the
    calls took longer than the entries.
    """

    def __init__(self, formula: ProcessCallback, X: Points, Y: Points) -> None:
        super().__init__(formula, X, Y)
        sides = X.anything("X").samples, Y.anything("Y").samples
        self._blocks = ProcessBlocks(formula.function, *sides, self.dtype, self.symmetric)

    def store(self, out: Array, *, mirror: bool = True) -> None:
        if self.symmetric:
            return super().store(out, mirror=mirror)
        step = -(-_ENTRIES_AT_ONCE // min(self.shape[1], _WIDE_COLUMNS))
        for rows in (slice(start, start + step) for start in range(0, len(out), step)):
            out[rows] = self._blocks.call(self._blocks.X[rows], self._blocks.Y)

    def diagonal(self) -> Array:
        return self._blocks.diagonal(np.arange(self.shape[0])).copy()


class DifferentiableMatrix(TiledMatrix):
    """A symmetric float64 matrix whose one tree gives its entries and some of its derivatives."""

    def __init__(self, slotted: Slotted, n: int) -> None:
        super().__init__(slotted.matrix, (n, n), FLOAT64, symmetric=True)
        self.slotted = slotted

    def widened(self) -> Matrix:
        return self

    def gradient(self, weights: Array) -> dict[str, Array]:
        """The derivatives of ``Σ weights[i, j] K[i, j]``. It reads the weights' lower triangle."""
        return self.slotted.read(self._native.gradient(weights, self.slotted.slots))

    def multiply_derivatives(self, vector: Array) -> dict[str, Array]:
        """The derivatives of ``K @ vector``, with a column for each entry of a parameter."""
        products = np.empty((self.slotted.slots, self.shape[0]))
        self._native.multiply_derivatives(contiguous(vector, FLOAT64), products)
        return self.slotted.read(products.T)


class FactoredMatrix(ComputedMatrix):
    """A multiple of ``A Bᵀ``, as of a linear kernel. On tall data a product is ``A (Bᵀ v)``."""

    subtracts_diagonal = True

    def __init__(self, formula: Formula, X: Points, Y: Points, factors: Factors) -> None:
        super().__init__(formula, X, Y)
        self._A, self._B, self._scale = factors.A, factors.B, factors.scale

    def factor_rank(self) -> int | None:
        return None if is_sparse(self._A) else self._A.shape[1]

    def factor(self) -> Array:
        rows = allocate(self._A.shape[1], self.shape[0], self.dtype, "factor", "Fit on fewer rows.")
        core.copy(self._A.T, rows, False)
        if self._scale != 1:
            rows *= self._scale**0.5
        return rows

    def _cost_by_factors(self, vectors: int) -> float:
        between = self._A.shape[1] * max(vectors, 1) * costs.WRITE
        return between + sum(
            factor.nnz * (costs.READ + costs.SPARSE_VALUE * vectors)
            if is_sparse(factor)
            else costs.thin_product(factor.size, vectors)
            for factor in (self._A, self._B)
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
        between = _times_transpose(np.ldexp(vectors, -exponents), self._B.T)
        scale, power = math.frexp(self._scale)
        # Callers check the result.
        return np.ldexp(_times_transpose(scale * between, self._A), exponents + power)

    def pair_sums_cost(self, vectors: int) -> float:
        on_diagonal = self.shape[0] * vectors * costs.GATHER
        return min(
            self._cost_by_factors(vectors) / 2 + on_diagonal, super().pair_sums_cost(vectors)
        )

    def pair_sums(self, vectors: Array) -> Array:
        if self.pair_sums_cost(len(vectors)) == super().pair_sums_cost(len(vectors)):
            return super().pair_sums(vectors)
        between = _times_transpose(contiguous(vectors, self.dtype), self._B.T)
        # Callers check the result.
        return self._scale * row_dots(between, between) - weighted_squares(vectors, self.diagonal())


def _times_transpose(vectors: Array, factor: Samples) -> Array:
    if not is_sparse(factor):
        return inner(vectors, factor)
    out = np.empty((len(vectors), factor.shape[0]), vectors.dtype)
    for start in range(0, len(vectors), _VECTORS_AT_ONCE):
        group = slice(start, start + _VECTORS_AT_ONCE)
        out[group] = (factor @ vectors[group].T).T
    return out
