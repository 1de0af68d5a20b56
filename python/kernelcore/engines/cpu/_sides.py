"""The points that each node of a formula sees, which are the images under the maps above it."""

from dataclasses import dataclass

from ..._runtime.types import Array
from ...formula._circle import Circle
from ...formula._fold import Fold, Gathering, Result
from ...formula._maps import PointMap
from ...formula._tree import Leaf
from ._points import Points


@dataclass(slots=True)
class Sides:
    """The points of a matrix's rows and columns. It is symmetric if they are one object."""

    X: Points
    Y: Points
    map: PointMap | None = None  # That which made them from the `outer` sides.
    outer: "Sides | None" = None

    def under(self, map: PointMap) -> "Sides":
        is_symmetric = self.Y is self.X
        anchored = map.anchored(self.Y, "X" if is_symmetric else "Y")
        X = self.X.mapped(anchored, "X")
        return Sides(X, X if is_symmetric else self.Y.mapped(anchored, "Y"), map, self)

    def unwound(self) -> tuple["Sides", Circle | None]:
        """If they lie on circles, the sides that were put there and the map that did it."""
        return (
            (self.outer, self.map) if self.outer and isinstance(self.map, Circle) else (self, None)
        )

    def pull_back(self, slopes: Array) -> Array:
        """The gradient of a function at the outermost rows, given that at these rows."""
        if not (self.map and self.outer):
            return slopes
        return self.outer.pull_back(self.map.pull_back(self.outer.X.samples, slopes))


class FoldOnPoints(Fold[Result]):
    """A fold whose `sides` are those of the node at hand."""

    def __init__(self, sides: Sides) -> None:
        self.sides = sides

    def enter(self, map: PointMap) -> None:
        self.sides = self.sides.under(map)

    def leave(self) -> None:
        assert self.sides.outer
        self.sides = self.sides.outer


class PlacedLeaves(FoldOnPoints[list[tuple[Leaf, Sides]]], Gathering[tuple[Leaf, Sides]]):
    def leaf(self, node: Leaf) -> list[tuple[Leaf, Sides]]:
        return [(node, self.sides)]
