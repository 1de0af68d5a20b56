"""The labels that a formula's tables of covariances see in some points."""

from collections.abc import Iterator

import numpy as np

from ..._runtime.types import Array
from ...formula._fold import leaves
from ...formula._tree import Formula, Lookup
from .._groups import Groups
from ._points import Points
from ._sides import PlacedLeaves, Sides


def label_groups(formula: Formula, points: Points) -> Iterator[tuple[Lookup, Groups]]:
    """For each table, the row of each point. One more group has the labels that it lacks."""
    if not any(isinstance(leaf, Lookup) for leaf in leaves(formula)):
        return
    for leaf, sides in PlacedLeaves(Sides(points, points)).of(formula):
        if isinstance(leaf, Lookup):
            rows = sides.X.samples[:, 0].astype(np.intp)
            yield leaf, Groups(rows, np.size(leaf.variances.number) + 1)


def labels_of(formula: Formula, points: Points) -> Array | None:
    """The rows in its first table, if it has any."""
    return next((groups.of_rows for _, groups in label_groups(formula, points)), None)
