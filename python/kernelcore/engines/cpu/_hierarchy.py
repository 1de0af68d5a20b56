"""A stationary term as ``cpp/hierarchy/term.h`` wants it, and its hierarchy.

The term is a falling product of profiles, or the growing profile of a spline. The hierarchy learns
the rest by evaluating it, and always works in float64.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._input.forms import as_dense, is_sparse
from ..._input.origins import spaced_rows
from ..._runtime.limits import require_memory, room_for
from ..._runtime.native import core
from ..._runtime.types import Array
from ...formula._circle import Circle
from ...formula._tree import Formula, Profile, is_growing
from ...formula._values import scale_factors
from ._points import Points
from ._sides import PlacedLeaves, Sides

# Sparse samples are made dense if the kernel sees at most this many of their features.
_MOST_SPARSE_FEATURES = 8
_FARTHEST = 1e300  # No box around coordinates up to this has a width that overflows.
# What a tree takes for each point, beside a copy of its coordinates.
_BYTES_OF_POINT = 64
_ADVICE = "Use fewer rows. A KernelOperator with tol=0 needs next to no memory."


@dataclass(frozen=True)
class _Source:
    """The features that some factors read, from the points of the rows and of the columns."""

    X: Points
    Y: Points
    circle: Circle | None  # If the factors are periodic in them.

    @property
    def key(self) -> tuple[int, object]:
        return id(self.X), self.circle and self.circle.setting()

    def coordinates(self) -> list[Array]:
        """For each distinct side."""
        sides = [self.X.samples] if self.X is self.Y else [self.X.samples, self.Y.samples]
        dense = [as_dense(side) for side in sides]
        return [self.circle.phases(side) for side in dense] if self.circle else dense


def _source_of(sides: Sides) -> _Source:
    sides, circle = sides.unwound()
    return _Source(sides.X.numeric("X"), sides.Y.numeric("Y"), circle)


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
    """A term without its levels, and its points in coordinates of its own."""

    native: "core.Term"
    rows: Array
    columns: Array | None  # None if the matrix is symmetric.
    kept: Array  # Which of the features that its factors read are its axes.

    @property
    def axes(self) -> int:
        return self.rows.shape[1]

    @classmethod
    def of(cls, product: Formula, X: Points, Y: Points) -> "StationaryTerm | None":
        """For float64 points. None if they are wide and sparse, or lie too far out."""
        leaves = PlacedLeaves(Sides(X, Y)).of(product)
        factors = [(leaf, _source_of(own)) for leaf, own in leaves if isinstance(leaf, Profile)]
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
                profile.traits.name,
                row.repeat(1 + is_cyclic).tolist(),
                [value.number for value in profile.parameters],
                profile.settings,
            )
            for (profile, _), row in zip(factors, scales, strict=True)
        ]
        overall = scales.max(axis=0) * np.where(is_cyclic, 2 * math.pi, 1)
        native = core.Term(profiles, overall.tolist(), int(is_cyclic.sum()), is_growing(product))
        return cls(native, sides[0], None if X is Y else sides[1], kept)

    def sampled_entries(self, count: int) -> Array:
        """The term's values at `count` random pairs of points."""
        rng, columns = np.random.default_rng(0), self.rows if self.columns is None else self.columns
        x, y = (side[rng.integers(len(side), size=count)] for side in (self.rows, columns))
        return self.native.at(x - y)


class Hierarchy:
    """The products of a term times a `factor`, in linear time."""

    def __init__(self, term: StationaryTerm, factor: float, error: float, **plan: Any) -> None:
        """Each entry may be off by `error`. The `plan` has the core's arguments about costs."""
        self._factor, self._rows, self._kept = factor, len(term.rows), term.kept
        columns = self._rows if term.columns is None else len(term.columns)
        points = self._rows if term.columns is None else self._rows + columns
        tree_bytes = points * (_BYTES_OF_POINT + 8 * term.axes)
        require_memory(tree_bytes, f"A tree of {points:,} points", _ADVICE)
        room = room_for(8 * self._rows * columns)
        plan.update(tolerance=error / factor, room=room - tree_bytes)
        try:
            self._native = core.Hierarchy(term.native, term.rows, term.columns, **plan)
        except MemoryError:
            raise MemoryError(
                f"A hierarchy of {points:,} points needs more than the {room / 1e9:.3g} GB that "
                f"is available. {_ADVICE}"
            ) from None

    def product_cost(self, vectors: int) -> float:
        return self._native.cost(vectors)

    def multiply(self, vectors: Array) -> Array:
        require_memory(self._native.bytes(len(vectors)), "A hierarchical product", _ADVICE)
        out = np.zeros((len(vectors), self._rows))
        self._native.multiply(self._factor, vectors, out)
        return out

    def differentiate(self, vector: Array) -> Array:
        """Of that product, in the rows' points, with a row for each feature.

        The term is one profile of the samples themselves, and the matrix is not symmetric.
        """
        axes = int(self._kept.sum())
        require_memory(self._native.bytes(axes), "A hierarchical gradient", _ADVICE)
        along_axes = np.zeros((axes, self._rows))
        self._native.differentiate(vector, along_axes)
        slopes = np.zeros((len(self._kept), self._rows))
        slopes[self._kept] = self._factor * along_axes
        return slopes
