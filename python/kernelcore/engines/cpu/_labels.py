"""The labels that a formula's tables of covariances see in some points."""

from collections.abc import Iterator

import numpy as np

from ..._runtime.types import Array
from ...formula._fold import leaves
from ...formula._label_covariance import loadings_in_step
from ...formula._tree import Formula, Lookup, Mapped, Product
from ...formula._values import Value
from .._groups import Groups
from ._lowering import evaluate_diagonal
from ._points import Points
from ._sides import PlacedLeaves, Sides


def has_table(formula: Formula) -> bool:
    return any(isinstance(leaf, Lookup) for leaf in leaves(formula))


def _tables(formula: Formula, points: Points) -> Iterator[tuple[Lookup, Sides]]:
    if has_table(formula):
        placed = PlacedLeaves(Sides(points, points)).of(formula)
        yield from ((leaf, sides) for leaf, sides in placed if isinstance(leaf, Lookup))


def _groups(leaf: Lookup, sides: Sides) -> Groups:
    return Groups(sides.X.samples[:, 0].astype(np.intp), np.size(leaf.variances.number))


def label_groups(formula: Formula, points: Points) -> Iterator[tuple[Lookup, Groups]]:
    """For each table, the row of each point. An unknown label is beyond the last group."""
    return ((leaf, _groups(leaf, sides)) for leaf, sides in _tables(formula, points))


def labels_of(formula: Formula, points: Points) -> Array | None:
    """The rows in its first table, if it has any. A further one stands for unknown labels."""
    return next((groups.of_rows for _, groups in label_groups(formula, points)), None)


def standardised(formula: Formula, points: Points, noise: Array) -> tuple[Formula, Array]:
    """The formula of the points' values over some units, and those units.

    The units are 1 unless it has a table. Then they give each label about the same variance.
    """
    for leaf, sides in _tables(formula, points):
        groups, totals = _groups(leaf, sides), evaluate_diagonal(formula, points) + noise
        if groups.of_rows.max() == groups.size:  # A table would cut an unknown label off.
            break
        variances = groups.means(totals)
        variances[~(variances > 0)] = 1
        values = Value("", 1 / variances), Value("", loadings_in_step(groups.size))
        factor: Formula = Lookup(*values, rank=None)
        while sides.map and sides.outer:
            factor, sides = Mapped(sides.map, factor), sides.outer
        return Product([formula, factor]), np.sqrt(variances)[groups.of_rows]
    return formula, np.ones(len(noise))
