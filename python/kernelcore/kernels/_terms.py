"""A formula as a sum of terms, and the stationary ones as ``cpp/hierarchy/term.h`` wants them."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._input.forms import as_dense, is_sparse
from .._runtime.native import core
from .._runtime.types import Array
from ._formula import (
    Differenced,
    Formula,
    Lengths,
    Level,
    Mapped,
    Power,
    Product,
    Profile,
    Sum,
    leaves,
)
from ._lowering import images, scale_factors
from ._periodic import Circle
from ._points import Points, spaced_rows

# A product of sums is multiplied out if that gives at most this many terms.
_MOST_EXPANDED = 16
# Sparse samples are made dense if the kernel sees at most this many of their features.
_MOST_SPARSE_FEATURES = 8
_FARTHEST = 1e300  # No box around coordinates up to this has a width that overflows.


def summands(formula: Formula) -> list[Formula]:
    """Formulas that add up to this one."""
    if isinstance(formula, Sum):
        return [term for part in formula.parts for term in summands(part)]
    if isinstance(formula, Mapped):
        return [Mapped(formula.map, term) for term in summands(formula.inner)]
    if isinstance(formula, Differenced):
        return summands(formula.inner)
    if isinstance(formula, Power) and formula.exponent in range(1, _MOST_EXPANDED):
        return summands(Product([formula.inner] * int(formula.exponent)))
    if isinstance(formula, Product):
        choices = [summands(part) for part in formula.parts]
        if formula.only_factor() or math.prod(map(len, choices)) <= _MOST_EXPANDED:
            return [Product(factors) for factors in itertools.product(*choices)]
    return [formula]


def is_plain_product(formula: Formula) -> bool:
    """Whether it multiplies levels and profiles of distances, and does nothing else."""
    if isinstance(formula, Product):
        return all(map(is_plain_product, formula.parts))
    if isinstance(formula, Mapped):
        return is_plain_product(formula.inner)
    if isinstance(formula, Profile):
        return isinstance(formula.scales, Lengths)
    return isinstance(formula, Level)


def amplitude(product: Formula) -> float:
    """The value of a plain product where two points coincide."""
    return math.prod(leaf.value.number for leaf in leaves(product) if isinstance(leaf, Level))


@dataclass(frozen=True)
class _Source:
    """The features that some factors read, from the points of the rows and of the columns."""

    X: Points
    Y: Points
    circle: Circle | None  # If the factors are periodic in them.

    @property
    def key(self) -> tuple[int, object]:
        return id(self.X), self.circle and self.circle.setting

    def coordinates(self) -> list[Array]:
        """For each distinct side."""
        sides = [self.X.samples] if self.X is self.Y else [self.X.samples, self.Y.samples]
        dense = [as_dense(side) for side in sides]
        return [self.circle.phases(side) for side in dense] if self.circle else dense


def _factors(product: Formula, X: Points, Y: Points) -> Iterator[tuple[Profile, _Source]]:
    if isinstance(product, Product):
        for part in product.parts:
            yield from _factors(part, X, Y)
    elif isinstance(product, Profile):
        yield product, _Source(X.numeric("X"), Y.numeric("Y"), None)
    elif isinstance(product, Mapped) and isinstance(product.map, Circle):
        assert isinstance(product.inner, Profile)
        yield product.inner, _Source(X.numeric("X"), Y.numeric("Y"), product.map)
    elif isinstance(product, Mapped):
        yield from _factors(product.inner, *images(product.map, X, Y))


def _varying(sides: list[Array]) -> Array:
    """Which columns are not constant. One at least is kept."""
    first = sides[0][0]
    varies = (spaced_rows(sides[0]) != first).any(axis=0)
    for column in np.flatnonzero(~varies):
        varies[column] = any((side[:, column] != first[column]).any() for side in sides)
    varies[0] |= not varies.any()
    return varies


def _merge_copies(sides: list[Array], scales: Array, is_cyclic: Array, kept: Array) -> None:
    """Factors that read a copy of a column get the column itself, and the copy is not kept."""
    for first, copy in itertools.combinations(np.flatnonzero(kept), 2):
        if (
            kept[first]
            and is_cyclic[first] == is_cyclic[copy]
            and not np.logical_and(scales[:, first], scales[:, copy]).any()
            and all(np.array_equal(side[:, first], side[:, copy]) for side in sides)
        ):
            scales[:, first] += scales[:, copy]
            kept[copy] = False


@dataclass(frozen=True)
class StationaryTerm:
    """A plain product without its levels, and its points in coordinates of its own."""

    native: "core.Term"
    rows: Array
    columns: Array | None  # None if the matrix is symmetric.

    @property
    def axes(self) -> int:
        return self.rows.shape[1]

    @classmethod
    def of(cls, product: Formula, X: Points, Y: Points) -> "StationaryTerm | None":
        """For float64 points. None if they are wide and sparse, or lie too far out."""
        factors = list(_factors(product, X, Y))
        distinct = {source.key: source for _, source in factors}
        sources = sorted(distinct.values(), key=lambda source: source.circle is None)
        for samples in (side.samples for source in sources for side in (source.X, source.Y)):
            if is_sparse(samples) and samples.shape[1] > _MOST_SPARSE_FEATURES:
                return None

        blocks = [source.coordinates() for source in sources]
        sides = [
            np.hstack(side) if len(side) > 1 else side[0] for side in zip(*blocks, strict=True)
        ]
        if not all(-_FARTHEST < side.min() <= side.max() < _FARTHEST for side in sides):
            return None
        # For each column of the sides: its source, and whether it counts turns.
        owners = np.repeat(range(len(sources)), [block[0].shape[1] for block in blocks])
        is_cyclic = np.array([source.circle is not None for source in sources])[owners]
        scales = np.zeros((len(factors), len(owners)))
        for row, (profile, source) in zip(scales, factors, strict=True):
            is_own = owners == [other.key for other in sources].index(source.key)
            span = 2 if source.circle else 1
            row[is_own] = scale_factors(profile.scales, span * is_own.sum(), X.dtype)[::span]

        kept = _varying(sides)
        if kept.sum() <= core.MOST_GRID_AXES * len(sources):
            _merge_copies(sides, scales, is_cyclic, kept)
        if not kept.all():
            sides = [side.compress(kept, axis=1) for side in sides]
        scales, is_cyclic = scales[:, kept], is_cyclic[kept]
        profiles = [
            core.ProfileTerm(
                profile.name,
                row.repeat(1 + is_cyclic).tolist(),
                [value.number for value in profile.parameters],
                profile.settings,
            )
            for (profile, _), row in zip(factors, scales, strict=True)
        ]
        overall = scales.max(axis=0) * np.where(is_cyclic, 2 * math.pi, 1)
        native = core.Term(profiles, overall.tolist(), int(is_cyclic.sum()))
        return cls(native, sides[0], None if X is Y else sides[1])

    def sampled_entries(self, count: int) -> Array:
        """The term's values at `count` random pairs of points."""
        rng, columns = np.random.default_rng(0), self.rows if self.columns is None else self.columns
        x, y = (side[rng.integers(len(side), size=count)] for side in (self.rows, columns))
        return self.native.at(x - y)
