"""Matrices in memory, and the one decision whether to put a computed matrix there."""

import math
from collections.abc import Callable

import numpy as np

from .._input.forms import is_sparse
from .._input.samples import cast
from .._input.validation import contiguous
from .._runtime import costs
from .._runtime.limits import UNCHECKED_BYTES, available_memory
from .._runtime.native import ENGINES
from .._runtime.types import FLOAT64, Array, Samples
from ..kernels._lowering import Slotted
from ._dense import inner
from ._protocol import Matrix
from ._tiled import TiledMatrix

# From this many vectors on, a product reads the stored array directly instead of tile by tile.
_MANY_VECTORS = 6


class StoredMatrix(TiledMatrix):
    """It refers to `values`: a float array with contiguous rows, or a CSR array of floats."""

    def __init__(self, values: Samples, symmetric: bool) -> None:
        engine = ENGINES[values.dtype.itemsize]
        if is_sparse(values):
            native = engine.supplied(
                lambda rows, cols: values[rows][:, cols].toarray(),
                values.diagonal().__getitem__,
                values.shape[0],
                values.shape[1],
                symmetric,
            )
        else:
            native = engine.stored(values, symmetric)
        super().__init__(native, values.shape, values.dtype, symmetric)
        self._values = values

    @property
    def entry_cost(self) -> float:
        return super().entry_cost if is_sparse(self._values) else costs.STORED_ENTRY

    def multiply(self, vectors: Array) -> Array:
        """With many vectors, the entries are read where they lie, as one side of a product."""
        if is_sparse(self._values) or not _MANY_VECTORS <= len(vectors) <= self.shape[0]:
            return super().multiply(vectors)
        return np.ascontiguousarray(inner(self._values, contiguous(vectors, self.dtype)).T)

    def with_factor(self, name: str, factor: float, has_slot: bool) -> Slotted:
        """A symmetric float64 matrix times a factor, which is the parameter of this name."""
        engine, n = ENGINES[FLOAT64.itemsize], self.shape[0]
        level = engine.constant(factor, 0 if has_slot else None, n, n, True)
        readers: dict[str, Callable[[Array], Array]] = {name: np.copy} if has_slot else {}
        return Slotted(engine.product([level, self._native]), len(readers), readers)

    def widened(self) -> Matrix:
        if self.dtype == FLOAT64:
            return self
        return StoredMatrix(cast(self._values, FLOAT64), self.symmetric)


def keeping_cost(K: Matrix) -> float:
    """Of computing a symmetric matrix and writing all of it."""
    return K.shape[0] ** 2 / 2 * (K.entry_cost + costs.KEEPING_ENTRY)


def stored_product_cost(n: int, vectors: int) -> float:
    """What `product_cost` will be once a symmetric matrix is kept."""
    return n * n * (costs.STORED_ENTRY / 2 + costs.VECTOR_ENTRY * vectors)


def room_to_keep(K: Matrix, use: costs.Use, most_bytes: float = math.inf) -> float:
    """The bytes that entries of a symmetric K may take: none if computing them again is better."""
    n = K.shape[0]
    one_pass = K.product_cost(use.vectors) if use.by_products else n * n / 2 * K.entry_cost
    # The margin is on the reading alone, since the arithmetic of the vectors is the same. Products
    # through the two factors of a linear kernel read memory too.
    added_reading = stored_product_cost(n, 0)
    if use.by_products and (rank := K.factor_rank()):
        added_reading -= 2 * n * rank * costs.READ
    reading = stored_product_cost(n, use.vectors) + (costs.KEEPING_MARGIN - 1) * added_reading
    if use.passes * (one_pass - reading) <= keeping_cost(K):
        return 0
    if n * n * K.dtype.itemsize <= UNCHECKED_BYTES:
        return most_bytes
    return min(most_bytes, available_memory() / costs.KEEPING_ROOM)


def worth_keeping(K: Matrix, use: costs.Use, most_bytes: float = math.inf) -> bool:
    """Whether storing the whole matrix beats computing it again, and there is room for it."""
    return K.shape[0] ** 2 * K.dtype.itemsize < room_to_keep(K, use, most_bytes)


def keep(K: Matrix) -> Matrix:
    return StoredMatrix(K.dense("Fit on fewer rows."), K.symmetric)


def kept_if_cheaper(K: Matrix, use: costs.Use, most_bytes: float = math.inf) -> Matrix:
    return keep(K) if worth_keeping(K, use, most_bytes) else K
