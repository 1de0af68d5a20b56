"""Moves the origin of the dot products that a formula adds up."""

import numpy as np

from .._input.forms import as_dense, is_sparse
from .._input.samples import as_sparse, cast
from .._runtime.types import FLOAT64, Samples
from ._columns import Columns
from ._formula import DOT_PRODUCT, Formula, Level, Mapped, Product, Profile, Sum
from ._points import PointMap, Points


def origin_of(samples: Samples) -> Samples | None:
    """The first sample, as an origin to subtract from all the samples.

    For sparse samples it is kept only in the columns that hold no zeros, so that subtracting it
    leaves them sparse. If there are no such columns, the result is None.
    """
    origin = cast(samples[:1], FLOAT64).copy()
    if not is_sparse(samples):
        return origin
    _, counts = np.unique(
        samples.indices[np.isin(samples.indices, origin.indices)], return_counts=True
    )
    origin.data[counts < samples.shape[0]] = 0
    origin.eliminate_zeros()
    return origin if origin.nnz else None


def shifted(samples: Samples, origin: Samples) -> Samples:
    """Each sample less `origin`, which is one row. Either may be sparse."""
    if not is_sparse(samples):
        return samples - as_dense(origin)
    repeated = as_sparse(origin, "The origin")[np.zeros(samples.shape[0], np.intp)]
    return samples - repeated


class _Shift(PointMap):
    key = "shift"

    def __init__(self, origin: Samples) -> None:
        self.origin, self.setting = origin, id(origin)  # Points keep the map, and so the origin.

    def apply(self, points: Points, name: str) -> Samples:
        return cast(shifted(points.samples, self.origin), points.dtype)


def _total(parts: list[Formula | None]) -> Formula | None:
    present = [part for part in parts if part is not None]
    return Sum(present) if len(present) > 1 else present[0] if present else None


def split_linear(formula: Formula) -> tuple[Formula | None, Formula | None]:
    """The terms that are multiples of dot products of some columns, and the other terms."""
    if formula is DOT_PRODUCT:
        return formula, None
    if isinstance(formula, Profile) and formula.name == "polynomial" and formula.settings == (1,):
        gamma, coef0 = formula.parameters
        return Product([Level(gamma), DOT_PRODUCT]), Level(coef0)
    if isinstance(formula, Sum):
        linear, other = zip(*map(split_linear, formula.parts), strict=True)
        return _total(list(linear)), _total(list(other))
    if isinstance(formula, Mapped) and isinstance(formula.map, Columns):
        terms, rest = split_linear(formula.inner)
        return terms and Mapped(formula.map, terms), rest and Mapped(formula.map, rest)
    if isinstance(formula, Product) and (factor := formula.only_factor()):
        levels = [part for part in formula.parts if part is not factor]
        terms, rest = split_linear(factor)
        return terms and Product([*levels, terms]), rest and Product([*levels, rest])
    return None, formula


def about(formula: Formula, origin: Samples) -> Formula:
    """With ``(x - origin) · (y - origin)`` for ``x · y`` in its linear terms."""
    linear, other = split_linear(formula)
    if linear is None:
        return formula
    moved = Mapped(_Shift(origin), linear)
    return moved if other is None else Sum([moved, other])
