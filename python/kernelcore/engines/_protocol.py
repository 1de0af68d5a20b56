"""A kernel matrix as solvers see it, whichever engine computes it.

An engine's matrices need only these members. What a single model needs beyond them is a function
of the engine, such as those in `cpu/_programmes.py`.
"""

from typing import Protocol

from .._runtime.limits import allocate
from .._runtime.types import Array, DType

_ADVICE = "Fit on fewer rows."


class Entries(Protocol):
    """What a factorisation reads."""

    shape: tuple[int, int]
    dtype: DType

    def store(self, out: Array, *, mirror: bool = True) -> None:
        """Write every entry. Without `mirror`, a symmetric matrix's upper triangle is undefined."""

    def store_rows(self, indices: Array, out: Array) -> None:
        """Write those rows, whole."""

    def diagonal(self) -> Array:
        """Of a symmetric matrix."""

    def subset(self, indices: Array) -> "Entries":
        """Some rows of a symmetric matrix, and the same columns."""


class Matrix(Entries, Protocol):
    """Adds what iteration needs, and the prices by which a solver plans, as in `_runtime/costs`."""

    symmetric: bool
    is_on_gpu: bool  # Its vectors are on the CPU either way, but its factors are not.

    def subset(self, indices: Array) -> "Matrix": ...

    def multiply(self, vectors: Array) -> Array:
        """K v for each row v of `vectors`, as rows."""

    def widened(self) -> "Matrix":
        """The same matrix in float64."""

    @property
    def entry_cost(self) -> float:
        """Of getting one entry into a tile."""

    def product_cost(self, vectors: int) -> float:
        """Of `multiply`."""


def all_entries(K: Entries, advice: str = _ADVICE, *, mirror: bool = True) -> Array:
    """As `store`, in a new array. If there is no room, the MemoryError gives `advice`."""
    out = allocate(*K.shape, K.dtype, "Gram matrix", advice)
    K.store(out, mirror=mirror)
    return out


def rows_of(K: Entries, indices: Array) -> Array:
    out = allocate(len(indices), K.shape[1], K.dtype, "block", _ADVICE)
    K.store_rows(indices, out)
    return out


def block_of(K: Entries, indices: Array) -> Array:
    return all_entries(K.subset(indices))


def scaled_entries(K: Entries, factors: Array, advice: str) -> Array:
    """Every entry, times the factors of its row and of its column."""
    out = all_entries(K, advice)
    out *= factors
    out *= factors[:, None]
    return out
