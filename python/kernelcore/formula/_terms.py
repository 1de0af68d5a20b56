"""A formula, multiplied out into a sum of terms."""

import itertools
import math

from ._fold import Gathering
from ._tree import Formula, Leaf, Mapped, Power, Product

# A product of sums is multiplied out if that gives at most this many terms.
_MOST_EXPANDED = 16


class _Summands(Gathering[Formula]):
    def leaf(self, node: Leaf) -> list[Formula]:
        return [node]

    def product(self, node: Product, parts: list[list[Formula]]) -> list[Formula]:
        if math.prod(map(len, parts)) > _MOST_EXPANDED and not node.only_factor():
            return [node]
        return [Product(factors) for factors in itertools.product(*parts)]

    def power(self, node: Power, inner: list[Formula]) -> list[Formula]:
        if node.exponent not in range(1, _MOST_EXPANDED):
            return [node]
        count = int(node.exponent)
        return self.product(Product([node.inner] * count), [inner] * count)

    def mapped(self, node: Mapped, inner: list[Formula]) -> list[Formula]:
        return [Mapped(node.map, term) for term in inner]


summands = _Summands().of
