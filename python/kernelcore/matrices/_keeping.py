"""The one decision whether to keep the entries of a matrix, or to compute them again."""

import math
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

from .._runtime import costs
from .._runtime.limits import UNCHECKED_BYTES, available_memory
from .._runtime.types import Array
from ..engines._protocol import Matrix, all_entries
from ._approximation import as_accurate
from ._computed import has_factor
from ._stored import KeptMatrix

_Given = TypeVar("_Given", bound=Matrix)


def keeping_cost(K: Matrix) -> float:
    """Of computing a symmetric matrix and writing all of it."""
    return K.shape[0] ** 2 / 2 * (K.entry_cost + costs.KEEPING_ENTRY)


def room_to_keep(K: Matrix, use: costs.Use, most_bytes: float = math.inf) -> float:
    """The bytes that entries of a symmetric K may take: none if computing them again is better."""
    n = K.shape[0]
    one_pass = K.product_cost(use.vectors) if use.by_products else n * n / 2 * K.entry_cost
    # The margin is on the reading alone, since the arithmetic of the vectors is the same. Products
    # through the two factors of a linear kernel read memory too.
    by_tiles = n * n * costs.STORED_ENTRY / 2
    added_reading = by_tiles
    if use.by_products and has_factor(K):
        added_reading -= 2 * n * K.rank * costs.READ
    arithmetic = n * n * costs.VECTOR_ENTRY * use.vectors
    reading = by_tiles + arithmetic + (costs.KEEPING_MARGIN - 1) * added_reading
    if use.passes * (one_pass - reading) <= keeping_cost(K):
        return 0
    if n * n * K.dtype.itemsize <= UNCHECKED_BYTES:
        return most_bytes
    return min(most_bytes, available_memory() / costs.KEEPING_ROOM)


def worth_keeping(K: Matrix, use: costs.Use, most_bytes: float = math.inf) -> bool:
    """Whether storing the whole matrix beats computing it again, and there is room for it."""
    return K.shape[0] ** 2 * K.dtype.itemsize < room_to_keep(K, use, most_bytes)


def keep(K: Matrix) -> KeptMatrix:
    return KeptMatrix(all_entries(K), K.symmetric)


def lower_triangle(K: Matrix, advice: str) -> AbstractContextManager[Array]:
    """Of a symmetric matrix, to be overwritten. Until the context ends, `K` must not be used."""
    if isinstance(K, KeptMatrix):
        return K.lent()
    return nullcontext(all_entries(K, advice, mirror=False))


def kept_if_cheaper(K: _Given, use: costs.Use, most_bytes: float = math.inf) -> _Given | KeptMatrix:
    return keep(K) if worth_keeping(K, use, most_bytes) else K


def for_many_products(K: Matrix, use: costs.Use, vectors: int) -> Matrix:
    """The form with the cheapest products of so many vectors: hierarchical, kept or as it is."""
    return kept_if_cheaper(as_accurate(K, costs.iteration_by_tree(vectors)), use)
