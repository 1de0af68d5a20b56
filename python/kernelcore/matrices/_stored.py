"""Matrices whose entries lie in memory."""

import numpy as np

from .._input.forms import is_sparse
from .._input.samples import cast
from .._input.validation import contiguous
from .._runtime import costs
from .._runtime.types import FLOAT64, Array, Samples
from ..engines.cpu._lowering import stored_node
from ..engines.cpu._tiled import TiledMatrix
from ._dense import inner

# From this many vectors on, a product reads the stored array directly instead of tile by tile.
_MANY_VECTORS = 6


class StoredMatrix(TiledMatrix):
    """It refers to `values`: a float array with contiguous rows, or a CSR array of floats."""

    def __init__(self, values: Samples, symmetric: bool) -> None:
        native = stored_node(values, symmetric=symmetric)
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

    def _in_float64(self) -> TiledMatrix:
        return StoredMatrix(cast(self._values, FLOAT64), self.symmetric)
