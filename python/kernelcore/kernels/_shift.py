"""Moves the origin of the dot products that a formula adds up."""

import numpy as np

from .._input.forms import as_dense, is_sparse
from .._input.samples import as_sparse, cast, only_columns
from .._runtime.types import FLOAT64, Array, Samples
from ._columns import Columns
from ._formula import DOT_PRODUCT, Formula, Level, Mapped, Product, Profile, Sum
from ._points import PointMap, Points, typical_row

FAR = 8  # If the data lie this many spreads away from zero, their dot products lose two digits.
_BULK = 0.8  # A spread is the distance from the median within which this share of the rows lie.


def _spreads(columns: Array, middles: Array) -> Array:
    """A column that mostly has one value takes the mean distance of its other values from that.

    A constant column can only drown the others, so it takes the least of their spreads.
    """
    distances = np.abs(columns - middles)
    place = int(_BULK * (len(columns) - 1) + 0.5)
    spreads = np.partition(distances, place, axis=0)[place]
    if spreads.all():
        return spreads
    of_others = distances.sum(axis=0) / np.maximum(np.count_nonzero(distances, axis=0), 1)
    spreads = np.where(spreads > 0, spreads, of_others)
    return np.where(spreads > 0, spreads, spreads[spreads > 0].min()) if spreads.any() else spreads


def far_origin(rows: Samples, least_spreads: float = FAR) -> Samples | None:
    """The columns' medians as one row, or None unless one is this many spreads away from zero.

    Of sparse rows it has only such columns, which are nearly full, so subtracting it adds few
    values. It reads every row that it is given.
    """
    rows = cast(rows, FLOAT64)
    if not is_sparse(rows):
        middles = typical_row(rows)
        is_far = np.abs(middles) > least_spreads * _spreads(rows, middles)
        return middles[None].copy() if is_far.any() else None
    used, counts = np.unique(rows.indices, return_counts=True)
    full = used[counts >= _BULK * rows.shape[0]]
    if not full.size:
        return None
    columns = only_columns(rows, full).toarray()
    middles = typical_row(columns)
    is_far = np.abs(middles) > least_spreads * _spreads(columns, middles)
    if not is_far.any():
        return None
    return type(rows)((middles[is_far], full[is_far], [0, is_far.sum()]), (1, rows.shape[1]))


def shifted(samples: Samples, origin: Samples) -> Samples:
    """Each sample less `origin`, which is one row. Either may be sparse."""
    if not is_sparse(samples):
        return samples - as_dense(origin)
    repeated = as_sparse(origin, "The origin")[np.zeros(samples.shape[0], np.intp)]
    return samples - repeated


class _Shift(PointMap):
    key = "shift"

    def __init__(self, origin: Samples) -> None:
        arrays = (origin.indices, origin.data) if is_sparse(origin) else (origin,)
        self.origin, self.setting = origin, tuple(array.tobytes() for array in arrays)

    def apply(self, points: Points, name: str) -> Samples:
        return cast(shifted(points.samples, self.origin), points.dtype)


def _is_dot_product(formula: Formula) -> bool:
    """Perhaps times a number and plus a number, as a polynomial of degree 1 is."""
    if isinstance(formula, Profile) and formula.name == "polynomial":
        return formula.settings == (1,)
    return formula is DOT_PRODUCT


def linear_terms(formula: Formula) -> Formula | None:
    """The sum of the terms that are multiples of dot products of some columns, if there are any."""
    if formula is DOT_PRODUCT:
        return formula
    if isinstance(formula, Profile) and _is_dot_product(formula):
        gamma, _ = formula.parameters
        return Product([Level(gamma), DOT_PRODUCT])
    if isinstance(formula, Sum):
        terms = [own for part in formula.parts if (own := linear_terms(part))]
        return Sum(terms) if len(terms) > 1 else next(iter(terms), None)
    if isinstance(formula, Mapped) and isinstance(formula.map, Columns):
        inner = linear_terms(formula.inner)
        return inner and Mapped(formula.map, inner)
    if isinstance(formula, Product) and (factor := formula.only_factor()):
        inner = linear_terms(factor)
        return inner and Product([inner if part is factor else part for part in formula.parts])
    return None


def about(formula: Formula, origin: Samples) -> Formula:
    """With ``(x - origin) · (y - origin)`` for ``x · y`` in its linear terms."""
    if _is_dot_product(formula):
        return Mapped(_Shift(origin), formula)
    if linear_terms(formula) is None:
        return formula
    if isinstance(formula, Mapped):
        chosen = formula.map.apply(Points(origin, FLOAT64), "X")
        return Mapped(formula.map, about(formula.inner, chosen))
    assert isinstance(formula, Sum | Product)
    return type(formula)([about(part, origin) for part in formula.parts])
