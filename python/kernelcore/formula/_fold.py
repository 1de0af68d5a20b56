"""The one walk over a formula."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from ._maps import PointMap
from ._tree import Differenced, Formula, Leaf, Mapped, Power, Product, Sum

Result = TypeVar("Result")
_Item = TypeVar("_Item")


class Fold(ABC, Generic[Result]):
    """Computes a result from the leaves up. Each method gets a node and its parts' results."""

    def of(self, formula: Formula) -> Result:
        if isinstance(formula, Leaf):
            return self.leaf(formula)
        if isinstance(formula, Product):
            return self.product(formula, [self.of(part) for part in formula.parts])
        if isinstance(formula, Sum):
            return self.sum(formula, [self.of(part) for part in formula.parts])
        if isinstance(formula, Differenced):
            return self.differenced(formula, self.of(formula.inner))
        if isinstance(formula, Mapped):
            self.enter(formula.map)
            inner = self.of(formula.inner)
            self.leave()
            return self.mapped(formula, inner)
        return self.power(formula, self.of(formula.inner))

    @abstractmethod
    def leaf(self, node: Leaf) -> Result: ...

    @abstractmethod
    def sum(self, node: Sum, parts: list[Result]) -> Result: ...

    @abstractmethod
    def product(self, node: Product, parts: list[Result]) -> Result: ...

    def power(self, node: Power, inner: Result) -> Result:
        return inner

    def mapped(self, node: Mapped, inner: Result) -> Result:
        return inner

    def differenced(self, node: Differenced, inner: Result) -> Result:
        return inner

    def enter(self, map: PointMap) -> None:
        """Hear that the nodes that come next lie under this map."""

    def leave(self) -> None:
        """Hear that the nodes under the last map are done."""


class Gathering(Fold[list[_Item]]):
    """Lists what each leaf gives, from left to right."""

    def sum(self, node: Sum, parts: list[list[_Item]]) -> list[_Item]:
        return [item for part in parts for item in part]

    def product(self, node: Product, parts: list[list[_Item]]) -> list[_Item]:
        return [item for part in parts for item in part]


class _Leaves(Gathering[Leaf]):
    def leaf(self, node: Leaf) -> list[Leaf]:
        return [node]


leaves = _Leaves().of
