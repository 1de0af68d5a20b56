"""Many groups as a few folds, in which the groups lie so far apart that each is as if alone."""

import numpy as np

from ...._runtime.native import core
from ...._runtime.types import Array, Samples
from ....matrices._sources import Source
from ....neighbours._index import nearest
from ..inference.approximations._approximation import index_of


def folds_of(source: Source, samples: Samples, numbers: Array, count: int) -> Array:
    """The fold of each group, given the group of each sample.

    Each group in turn takes the emptiest fold that none of its nearest earlier groups has.
    """
    sizes = np.bincount(numbers)
    if not source.is_native:
        return np.arange(len(sizes)) % count
    space = index_of(source, samples).geometry().spaces[0]
    centres = np.column_stack([np.bincount(numbers, axis) / sizes for axis in space.T])
    tree, priorities = core.Tree(centres), np.empty(len(sizes))
    order = tree.rows()
    priorities[order] = np.arange(len(sizes), 0, -1)
    limits = {"priorities": priorities, "tree_priorities": priorities}
    table = nearest(tree, centres, count * 3 // 4, **limits)[0]
    # The last entries serve the places of the table that have no neighbour.
    folds, loads = np.full(len(sizes) + 1, count), np.r_[np.zeros(count), np.inf]
    for group in order:
        offered = loads.copy()
        offered[folds[table[group]]] = np.inf
        folds[group] = fold = offered.argmin()
        loads[fold] += sizes[group]
    return folds[:-1]
