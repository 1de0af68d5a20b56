"""Neighbours among points of several kinds, such as the variables of cokriging.

The nearest points to a scarce kind are all of a plentiful one. They tell only of what the two have
in common. The rest shows in how other scarce points differ from the plentiful ones beside them. So
a point also gets the nearest of its own kind, however far off, and each of those brings its own
nearest points as companions. For the companions to come earlier, the kinds follow each other from
the most plentiful to the scarcest.
"""

import numpy as np

from .._runtime.native import core
from .._runtime.types import Array
from ..engines.cpu._vecchia import NO_ROW, ROW, new_table

_COMPANIONS = 2
# One neighbour in so many is of a point's own kind. With their companions, those leave room for as
# many of the nearest.
_SHARE_OF_OWN = 2 + _COMPANIONS


def _first_distinct(table: Array, count: int) -> Array:
    """So many from each row, in their order and without gaps."""
    order = np.argsort(table, axis=1, kind="stable")
    ordered, is_spare = np.take_along_axis(table, order, axis=1), np.zeros(table.shape, bool)
    np.put_along_axis(is_spare, order[:, 1:], ordered[:, 1:] == ordered[:, :-1], axis=1)
    is_spare |= table == NO_ROW
    firsts = np.argsort(is_spare, axis=1, kind="stable")[:, :count]
    return np.take_along_axis(np.where(is_spare, NO_ROW, table), firsts, axis=1)


class Kinds:
    """The points of one space, and a tree for each kind.

    Attributes:
        members: The points of each kind that has any, from the most plentiful on.
        trees: Of those.
    """

    def __init__(self, space: Array, labels: Array, tree_of_all: "core.Tree") -> None:
        self._space, self._tree_of_all, counts = space, tree_of_all, np.bincount(labels)
        self._labels = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        self.members = [np.flatnonzero(labels == label) for label in self._labels]
        self.trees = [core.Tree(space[members]) for members in self.members]

    def orders(self) -> list[Array]:
        """The maximin order of each kind, among its members."""
        return [np.argsort(-tree.maximin(None)) for tree in self.trees]

    def _own(
        self, points: Array, labels: Array, width: int, limits: tuple[Array, Array] | None
    ) -> Array:
        table = np.full((len(points), width), NO_ROW, ROW)
        for label, members, tree in zip(self._labels, self.members, self.trees, strict=True):
            rows = np.flatnonzero(labels == label)
            if rows.size:
                found = new_table(len(rows), width)
                own, others = (limits[0][rows], limits[1][members]) if limits else (None, None)
                tree.nearest(points[rows], found, priorities=own, tree_priorities=others)
                table[rows] = np.r_[members, NO_ROW][found]
        return table

    def _companions(self, table: Array, limits: tuple[Array, Array] | None) -> Array:
        """The nearest of each neighbour come first. They include the neighbours themselves."""
        rows, columns = np.nonzero(table != NO_ROW)
        found = new_table(len(rows), 1 + _COMPANIONS)
        own, others = (limits[0][rows], limits[1]) if limits else (None, None)
        places = self._space[table[rows, columns]]
        self._tree_of_all.nearest(places, found, priorities=own, tree_priorities=others)
        companions = np.full((len(table), 1 + _COMPANIONS, table.shape[1]), NO_ROW, ROW)
        companions[rows, :, columns] = found
        return companions.reshape(len(table), -1)

    def _further(
        self,
        points: Array,
        labels: Array,
        near: Array,
        width: int,
        limits: tuple[Array, Array] | None,
    ) -> tuple[Array, Array]:
        """The points whose `near` neighbours miss some of their own kind, and a table for those."""
        own = self._own(points, labels, width, limits)
        is_missed = own != NO_ROW
        for column in near.T:
            is_missed &= own != column[:, None]
        rows = np.flatnonzero(is_missed.any(axis=1))
        if not rows.size:
            return rows, own[:0]
        companions = self._companions(own[rows], limits and (limits[0][rows], limits[1]))
        return rows, np.hstack([own[rows], companions])

    def added(self, points: Array, labels: Array, near: Array, count: int) -> Array:
        """For new points, further neighbours beside about `count` that are `near`."""
        rows, further = self._further(points, labels, near, max(1, count // 2), None)
        table = np.full((len(points), further.shape[1] if rows.size else 0), NO_ROW, ROW)
        if rows.size:
            table[rows] = further
        return table

    def mixed(
        self, points: Array, labels: Array, near: Array, limits: tuple[Array, Array] | None
    ) -> Array:
        """`near`, in which such neighbours take the place of the farthest.

        With the priorities of the points and then of the tree as `limits`, all are predecessors.
        """
        width = max(1, near.shape[1] // _SHARE_OF_OWN)
        rows, further = self._further(points, labels, near, width, limits)
        if rows.size:
            offered = np.hstack([near[rows, :width], further, near[rows, width:]])
            near[rows] = _first_distinct(offered, near.shape[1])
        return near
