"""Sums over the pairs of classes, which ``cpp/models/pairs.h`` numbers.

The support vectors are in order of class, and `counts` has the number in each. `coef` has a row for
each of them, and a column for each class but its own.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ..._runtime.native import core
from ..._runtime.types import Array


def pair_count(classes: int) -> int:
    return classes * (classes - 1) // 2


def pair_sums(entries: Array, coef: Array, counts: Array, space: Array | None = None) -> Array:
    """For each row of `entries`, which has a column for each support vector, each pair's sum.

    They are written to the first rows of `space`, if that is given.
    """
    shape = len(entries), pair_count(len(counts))
    sums = np.empty(shape) if space is None else space[: len(entries)]
    sums.fill(0)
    core.add_pair_values(entries, coef, counts.astype(np.intp), sums)
    return sums


def by_pair(coef: Array, labels: Array) -> Any:
    """The coefficients of samples with these labels, in a row for each pair: sparse, if many."""
    n, others = coef.shape
    if others == 1:
        return coef.reshape(1, n)
    rows, columns = np.nonzero(coef)
    own = labels[rows]
    first, second = np.minimum(own, columns), np.maximum(own, columns + 1)
    numbers = first * (2 * others + 1 - first) // 2 + second - first - 1
    return csr_array((coef[rows, columns], (numbers, rows)), shape=(pair_count(others + 1), n))
