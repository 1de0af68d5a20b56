"""Matrices whose entries lie in memory."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from .._input.forms import is_sparse
from .._input.samples import cast
from .._input.validation import contiguous
from .._runtime import costs
from .._runtime.native import core
from .._runtime.types import FLOAT64, Array, DType, Samples
from ..engines.cpu._lowering import stored_node
from ..engines.cpu._tiled import TiledMatrix
from ._dense import inner

# From this many vectors on, a product reads the stored array directly instead of tile by tile.
_MANY_VECTORS = 6
# Up to this many, reading half of a symmetric matrix beats the micro-kernel on all of it.
_MOST_VECTORS_BY_HALF = 8


class StoredMatrix(TiledMatrix):
    """It refers to `values`: a float array with contiguous rows, or a CSR array of floats."""

    def __init__(self, values: Samples, symmetric: bool, dtype: DType | None = None) -> None:
        """The entries of an array may be widened to `dtype` as they are read."""
        native = stored_node(values, dtype, symmetric=symmetric)
        super().__init__(native, values.shape, dtype or values.dtype, symmetric)
        self._values = values

    @property
    def entry_cost(self) -> float:
        return super().entry_cost if is_sparse(self._values) else costs.STORED_ENTRY

    def product_cost(self, vectors: int) -> float:
        if is_sparse(self._values) or not self.symmetric:
            return super().product_cost(vectors)
        return costs.stored_product(self.shape[0], vectors, self._values.itemsize)

    def multiply(self, vectors: Array) -> Array:
        """The entries are read where they lie, where there is a product that can."""
        count = len(vectors)
        if is_sparse(self._values) or not 0 < count <= self.shape[0]:
            return super().multiply(vectors)
        vectors = contiguous(vectors, self.dtype)
        if self.symmetric and count <= _MOST_VECTORS_BY_HALF:
            out = np.zeros(vectors.shape, self.dtype)
            core.multiply_lower(self._values, vectors, out)
            return out
        if count < _MANY_VECTORS or self._values.dtype != self.dtype:
            return super().multiply(vectors)
        return np.ascontiguousarray(inner(self._values, vectors).T)

    def _in_float64(self) -> TiledMatrix:
        values = cast(self._values, FLOAT64) if is_sparse(self._values) else self._values
        return StoredMatrix(values, self.symmetric, FLOAT64)


class KeptMatrix(StoredMatrix):
    """Its array is its own, and exactly symmetric if the matrix is."""

    @contextmanager
    def lent(self) -> Iterator[Array]:
        """The array, whose lower triangle may be overwritten. It is restored from the upper one."""
        values, diagonal = self._values, self.diagonal()
        try:
            yield values
        finally:
            core.copy(values.T, values, True)
            np.einsum("ii->i", values)[:] = diagonal
