"""How many permutations a test takes at once."""

from collections.abc import Iterator
from itertools import islice

from .._runtime import costs
from .._runtime.limits import room_for
from .._runtime.types import Array

# Of the arrays of one batch. The core may copy them, and a product may need as much again.
_BATCH_BYTES, _BATCH_ROOM = 1 << 28, 6
_MOST_VECTORS = 1024


def batch_size(count: int, bytes_each: float, vectors_each: int = 1) -> int:
    """The batch size that splits `count` permutations into the fewest equal batches that fit."""
    room = min(_BATCH_BYTES, room_for(_BATCH_ROOM * count * bytes_each) / _BATCH_ROOM)
    most = max(1, int(min(room // bytes_each, _MOST_VECTORS // vectors_each)))
    return -(-count // -(-count // most))


def use_by_vectors(count: int, rows: int, vectors_each: int) -> costs.Use:
    """How a matrix will be used, if each of `count` permutations multiplies it by some vectors."""
    size = batch_size(count, 8 * rows * vectors_each, vectors_each)
    return costs.Use(passes=-(-count // size), by_products=True, vectors=size * vectors_each)


def batches(draws: Iterator[Array], size: int) -> Iterator[list[Array]]:
    while batch := list(islice(draws, size)):
        yield batch
