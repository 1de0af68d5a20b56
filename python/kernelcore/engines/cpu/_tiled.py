"""The matrix protocol for any tree of the core's nodes, and the further passes over its tiles."""

from collections.abc import Collection

import numpy as np

from ..._input.validation import contiguous
from ..._runtime import costs
from ..._runtime.native import core
from ..._runtime.types import FLOAT64, Array, DType
from ...formula._tree import DOT_PRODUCT, Formula
from .._protocol import Matrix
from ._lowering import lower
from ._points import Points
from ._slots import Slots


class TiledMatrix:
    """A subclass may have quicker ways to its products and to its sums over pairs."""

    # Whether sums without the diagonal may include it and take it away, which rounds small entries.
    subtracts_diagonal = False
    is_on_gpu = False

    def __init__(
        self, native: "core.Matrix", shape: tuple[int, int], dtype: DType, symmetric: bool
    ) -> None:
        self._native, self.shape, self.dtype, self.symmetric = native, shape, dtype, symmetric

    def store(self, out: Array, *, mirror: bool = True) -> None:
        if out.size:
            self._native.store(out, mirror)

    def store_rows(self, indices: Array, out: Array) -> None:
        self._native.store_rows(np.ascontiguousarray(indices, np.intp), out)

    def diagonal(self) -> Array:
        out = np.empty(self.shape[0], self.dtype)
        self._native.store_diagonal(out)
        return out

    def subset(self, indices: Array) -> "TiledMatrix":
        if len(indices) == self.shape[0] and np.array_equal(indices, np.arange(len(indices))):
            return self
        return _Subset(self, np.ascontiguousarray(indices, np.intp))

    def multiply(self, vectors: Array) -> Array:
        out = np.zeros((len(vectors), self.shape[0]), self.dtype)
        self._native.multiply(contiguous(vectors, self.dtype), out)
        return out

    def widened(self) -> "TiledMatrix":
        return self if self.dtype == FLOAT64 else self._in_float64()

    def _in_float64(self) -> "TiledMatrix":
        raise NotImplementedError

    @property
    def entry_cost(self) -> float:
        return costs.computed_entry(self._native.work())

    def product_cost(self, vectors: int) -> float:
        share = 0.5 if self.symmetric else 1  # An entry then serves for its mirror image too.
        each = share * self.entry_cost + costs.VECTOR_ENTRY * vectors
        return self.shape[0] * self.shape[1] * each

    def pair_sums(self, vectors: Array) -> Array:
        """``Σ v[i] K[i, j] v[j]`` over i ≠ j, for each row v of `vectors`. All is in float64."""
        return self._native.pair_sums(contiguous(vectors, FLOAT64))

    def pair_sums_cost(self, vectors: int) -> float:
        return self.shape[0] ** 2 / 2 * (self.entry_cost + costs.PAIR_VECTOR_ENTRY * vectors)


class _Subset(TiledMatrix):
    """The core gathers the points of the whole, so no map of the kernel runs again."""

    def __init__(self, whole: TiledMatrix, indices: Array) -> None:
        shape = len(indices), len(indices)
        super().__init__(whole._native.subset(indices), shape, whole.dtype, symmetric=True)
        self._whole, self._indices = whole, indices

    def _in_float64(self) -> TiledMatrix:
        return self._whole.widened().subset(self._indices)


class DifferentiableMatrix(TiledMatrix):
    """A symmetric float64 matrix, with derivatives in the named parameters.

    Attributes:
        derivative_count: How many derivatives a pass over its tiles computes.
        entry_work: The multiply-adds in one entry.
    """

    def __init__(self, formula: Formula, points: Points, names: Collection[str]) -> None:
        self._slots, n = Slots(names), points.shape[0]
        native = lower(formula, points, points, self._slots)
        super().__init__(native, (n, n), FLOAT64, symmetric=True)
        self.derivative_count, self.entry_work = self._slots.count, native.work()

    def gradient(self, weights: Array) -> dict[str, Array]:
        """The derivatives of ``Σ weights[i, j] K[i, j]``. It reads the weights' lower triangle."""
        return self._slots.read(self._native.gradient(weights, self._slots.count))

    def multiply_derivatives(self, vector: Array) -> dict[str, Array]:
        """The derivatives of ``K @ vector``, with a column for each entry of a parameter."""
        products = np.empty((self._slots.count, self.shape[0]))
        self._native.multiply_derivatives(contiguous(vector, FLOAT64), products)
        return self._slots.read(products.T)


def native_of(K: Matrix) -> "core.Matrix":
    """For the passes that this engine alone has. Their matrices are in float64."""
    assert isinstance(K, TiledMatrix)
    return K._native


def store_single(K: Matrix, scale: float, out: Array, less: Array | None = None) -> None:
    """Write the lower triangle of ``scale (K - less lessᵀ)`` to a float32 array."""
    engine, native = core.float64, native_of(K)
    if less is not None:
        points, minus_one = Points(less, FLOAT64), engine.constant(-1, None, *K.shape, True)
        squares = lower(DOT_PRODUCT, points, points)
        native = engine.sum([native, engine.product([minus_one, squares])])
    native.store_single(scale, out)


def multiply_twice(K: Matrix, vectors: Array, weights: Array, images: Array) -> Array:
    """Replace each row u of `images` by ``weights * (u + K v)``, and return ``Kᵀ`` times those.

    Each entry is computed once: a strip of rows stays in cache between the two products.
    """
    vectors, weights = contiguous(vectors, FLOAT64), contiguous(weights, FLOAT64)
    out = np.zeros(vectors.shape)
    native_of(K).multiply_twice(vectors, weights, images, out)
    return out


def row_sums_of(K: TiledMatrix) -> Array:
    """Without the diagonal."""
    engine, n = core.float64, K.shape[0]
    if K.subtracts_diagonal:  # Its own products are cheaper than its tiles.
        return K.multiply(np.ones((1, n)))[0] - K.diagonal()
    one, minus_one = (engine.constant(value, None, n, n, True) for value in (1, -1))
    off_diagonal = engine.sum([one, engine.product([minus_one, engine.identity(n)])])
    out = np.zeros(n)
    engine.product([native_of(K), off_diagonal]).multiply(np.ones(n), out)
    return out


def permuted_pair_sums(K: Matrix, offsets: Array, L: Matrix, orders: Array) -> Array:
    """``Σ (K[i, j] - offsets[i] - offsets[j]) L[p[i], p[j]]`` over i ≠ j, for each row p."""
    flat_orders = contiguous(orders, np.intp).ravel()
    return native_of(K).permuted_pair_sums(offsets, native_of(L), flat_orders)
