"""The protocol for any matrix whose tiles the core can give."""

from collections.abc import Callable, Collection

import numpy as np

from .._input.validation import contiguous
from .._runtime import costs
from .._runtime.native import ENGINES, core
from .._runtime.types import FLOAT64, Array, DType
from ._protocol import Matrix, PairProgrammes, QuadraticProgramme


class TiledMatrix(Matrix):
    def __init__(
        self, native: "core.Matrix", shape: tuple[int, int], dtype: DType, symmetric: bool
    ) -> None:
        self._native, self.shape, self.dtype, self.symmetric = native, shape, dtype, symmetric

    @property
    def entry_cost(self) -> float:
        return costs.computed_entry(self._native.work())

    def store(self, out: Array, *, mirror: bool = True) -> None:
        if out.size:
            self._native.store(out, mirror)

    def store_rows(self, indices: Array, out: Array) -> None:
        self._native.store_rows(np.ascontiguousarray(indices, np.intp), out)

    def multiply(self, vectors: Array) -> Array:
        out = np.zeros((len(vectors), self.shape[0]), self.dtype)
        self._native.multiply(contiguous(vectors, self.dtype), out)
        return out

    def multiply_twice(self, vectors: Array, weights: Array, images: Array) -> Array:
        out = np.zeros(vectors.shape)
        self._native.multiply_twice(
            contiguous(vectors, FLOAT64), contiguous(weights, FLOAT64), images, out
        )
        return out

    def diagonal(self) -> Array:
        out = np.empty(self.shape[0], self.dtype)
        self._native.store_diagonal(out)
        return out

    def subset(self, indices: Array) -> Matrix:
        if len(indices) == self.shape[0] and np.array_equal(indices, np.arange(len(indices))):
            return self
        return _Subset(self, np.ascontiguousarray(indices, np.intp))

    def pair_sums(self, vectors: Array) -> Array:
        return self._native.pair_sums(contiguous(vectors, FLOAT64))

    def row_sums(self) -> Array:
        engine, n = ENGINES[FLOAT64.itemsize], self.shape[0]
        if self.subtracts_diagonal:  # Its own products are cheaper than its tiles.
            return self.multiply(np.ones((1, n)))[0] - self.diagonal()
        one, minus_one = (engine.constant(value, None, n, n, True) for value in (1, -1))
        off_diagonal = engine.sum([one, engine.product([minus_one, engine.identity(n)])])
        out = np.zeros(n)
        engine.product([self._native, off_diagonal]).multiply(np.ones(n), out)
        return out

    def permuted_pair_sums(self, offsets: Array, other: Matrix, orders: Array) -> Array:
        assert isinstance(other, TiledMatrix)  # As every implementation is.
        flat_orders = contiguous(orders, np.intp).ravel()
        return self._native.permuted_pair_sums(offsets, other._native, flat_orders)

    def store_narrow(self, scale: float, out: Array) -> None:
        self._native.store_narrow(scale, out)

    def minimise(
        self,
        programme: QuadraticProgramme,
        options: "core.QuadraticOptions",
        report: Callable[[float], None] | None,
    ) -> "core.Outcome":
        return core.solve_quadratic(self._native, options, report, **vars(programme))

    def minimise_pairs(
        self,
        programmes: PairProgrammes,
        options: "core.QuadraticOptions",
        report: Callable[[int, float], None] | None,
    ) -> "core.PairFits":
        return core.fit_pairs(self._native, options, report, **vars(programmes))


class _Subset(TiledMatrix):
    """The core gathers the points of the whole, so no map of the kernel runs again."""

    def __init__(self, whole: TiledMatrix, indices: Array) -> None:
        shape = len(indices), len(indices)
        super().__init__(whole._native.subset(indices), shape, whole.dtype, symmetric=True)
        self._whole, self._indices = whole, indices

    def widened(self) -> Matrix:
        return self if self.dtype == FLOAT64 else self._whole.widened().subset(self._indices)

    def gradient(self, weights: Array, names: Collection[str]) -> dict[str, Array]:
        raise NotImplementedError("A subset has no gradient. Make the matrix of its own points.")
