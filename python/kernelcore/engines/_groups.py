"""Rows that fall into a few groups, each of which has a noise of its own."""

from typing import NamedTuple

import numpy as np

from .._runtime.types import Array


class Groups(NamedTuple):
    """As ``cpp/runtime/groups.h`` has them. None stands for one group of all rows."""

    of_rows: Array
    size: int  # The number of groups, some of which may have no rows.

    def taken(self, rows: Array) -> "Groups":
        return Groups(self.of_rows[rows], self.size)

    def sums(self, values: Array) -> Array:
        return np.bincount(self.of_rows, values, self.size)

    def counts(self) -> Array:
        return np.bincount(self.of_rows, minlength=self.size)


def count_of(groups: Groups | None) -> int:
    return 1 if groups is None else groups.size
