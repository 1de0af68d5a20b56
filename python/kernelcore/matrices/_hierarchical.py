"""Matrices whose products take linear time, at the price of a small error in each entry.

Such a matrix has a part for each term of its formula. A falling product of profiles, or a spline's
profile, may get a hierarchy of its own. The others stay exact. `_approximation.py` decides on the
parts.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .._runtime import costs
from .._runtime.types import FLOAT64, Array
from ..engines._protocol import Matrix
from ._computed import ComputedMatrix
from ._dense import row_dots, weighted_squares

_ENTRIES_AT_ONCE, _LEAST_VECTORS_AT_ONCE = 1 << 22, 8


class Part(Protocol):
    """A summand of the matrix, in float64."""

    def product_cost(self, vectors: int) -> float: ...

    def multiply(self, vectors: Array) -> Array: ...


@dataclass(frozen=True)
class ConstantPart:
    value: float
    shape: tuple[int, int]

    def product_cost(self, vectors: int) -> float:
        return sum(self.shape) * vectors * costs.WRITE

    def multiply(self, vectors: Array) -> Array:
        return (self.value * vectors).sum(axis=1, keepdims=True).repeat(self.shape[0], axis=1)


def cost_of_all_pairs(K: Matrix, vectors: int) -> float:
    """Of one product, in the cheapest case. float32 has twice the lanes."""
    is_many = vectors >= costs.MANY_VECTORS
    counted = round(vectors * costs.MANY_VECTORS_SHARE) if is_many else vectors
    return K.product_cost(counted) * K.dtype.itemsize / FLOAT64.itemsize


class HierarchicalMatrix(ComputedMatrix):
    """In its products each entry may be off by `error`. All else is as in `exact`."""

    subtracts_diagonal = True

    def __init__(self, exact: ComputedMatrix, error: float, parts: list[Part]) -> None:
        super().__init__(exact.formula, exact.X, exact.Y)
        self.exact, self.error, self.parts = exact, error, parts

    def _cost_by_parts(self, vectors: int) -> float:
        return sum(part.product_cost(vectors) for part in self.parts)

    def parts_pay(self, vectors: int) -> bool:
        by_parts = costs.HIERARCHY_MARGIN * self._cost_by_parts(vectors)
        return by_parts < cost_of_all_pairs(self.exact, vectors)

    def product_cost(self, vectors: int) -> float:
        by_parts = self.parts_pay(vectors)
        return self._cost_by_parts(vectors) if by_parts else self.exact.product_cost(vectors)

    def multiply(self, vectors: Array) -> Array:
        if not (len(vectors) and self.parts_pay(len(vectors))):
            return self.exact.multiply(vectors)
        vectors = np.require(vectors, FLOAT64, ["A"] if vectors.flags.forc else ["A", "C"])
        total = self.parts[0].multiply(vectors)
        for part in self.parts[1:]:
            total += part.multiply(vectors)
        return total.astype(self.dtype, copy=False)  # Callers check the result.

    def pair_sums_cost(self, vectors: int) -> float:
        by_parts = costs.HIERARCHY_PAIR_SUMS_SLOWDOWN * self.product_cost(vectors)
        return min(by_parts, self.exact.pair_sums_cost(vectors))

    def pair_sums(self, vectors: Array) -> Array:
        if self.pair_sums_cost(len(vectors)) == self.exact.pair_sums_cost(len(vectors)):
            return self.exact.pair_sums(vectors)
        # A hierarchy needs several times the memory of its vectors.
        step = max(_LEAST_VECTORS_AT_ONCE, _ENTRIES_AT_ONCE // self.shape[0])
        groups = (vectors[start : start + step] for start in range(0, len(vectors), step))
        sums = np.concatenate([row_dots(group, self.multiply(group)) for group in groups])
        return sums - weighted_squares(vectors, self.diagonal())
