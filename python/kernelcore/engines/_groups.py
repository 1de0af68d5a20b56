"""Rows that fall into a few groups, each of which has a noise of its own."""

from typing import NamedTuple

import numpy as np

from .._runtime.types import Array


class Groups(NamedTuple):
    """As ``cpp/runtime/groups.h`` has them. None stands for one group of all rows."""

    of_rows: Array
    size: int  # The number of groups, some of which may have no rows.

    @classmethod
    def single(cls, rows: int) -> "Groups":
        return cls(np.zeros(rows, np.intp), 1)

    def taken(self, rows: Array) -> "Groups":
        return Groups(self.of_rows[rows], self.size)

    def sums(self, values: Array) -> Array:
        return np.bincount(self.of_rows, values, self.size)

    def counts(self) -> Array:
        return np.bincount(self.of_rows, minlength=self.size)

    def means(self, values: Array) -> Array:
        """That of a group without rows is 0."""
        return self.sums(values) / np.maximum(self.counts(), 1)


def count_of(groups: Groups | None) -> int:
    return 1 if groups is None else groups.size
