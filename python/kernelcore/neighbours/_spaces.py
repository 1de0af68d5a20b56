"""The Euclidean spaces in which to look for the samples that a formula correlates.

A profile of a distance has one: its points over their length scales. A product has its parts'
spaces side by side. A sum has that too, with each term's share of the variance as its weight, which
is the kernel's own distance between close points. Far pairs may still be correlated through one
term alone, so the heaviest terms offer their own spaces as well.

Where there is no one distance, or a profile does not promise to fall with it, the spaces only give
candidates, to be ranked by correlation.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._input.forms import as_dense, is_sparse
from .._input.origins import spaced_rows, typical_row
from .._input.samples import divide_rows, only_columns
from .._runtime.types import Array, Samples
from ..engines.cpu._labels import labels_of
from ..engines.cpu._points import Points
from ..engines.cpu._sides import FoldOnPoints, Sides
from ..formula._fold import Gathering
from ..formula._profiles import Metric
from ..formula._tree import Formula, Leaf, Level, Lookup, Mapped, Power, Product, Profile, Ratio
from ..formula._values import scale_factors

# Of more features than this, only those are kept that are not zero in all reference points. If they
# are still more, they are added up in as many groups, with random signs. That keeps distances
# roughly, and keeps wide sparse samples from becoming dense.
_MOST_FEATURES = 128
_MOST_TERMS = 3  # At most this many terms of a sum offer a space of their own.
# Category codes are multiplied by this, which puts categories further apart than any neighbours.
_BETWEEN_CATEGORIES = 1e9
_FARTHEST = 1e140  # No squared distance overflows between coordinates up to this.


def _as_they_are(points: Points) -> Samples:
    return points.samples


def _directions(points: Points) -> Samples:
    return divide_rows(points.samples, np.sqrt(points.squared_norms("X")))


def _roots(points: Points) -> Samples:
    """The square roots, whose squared distance is within a factor of two of the chi-squared one."""
    return points.samples.sqrt() if is_sparse(points.samples) else np.sqrt(points.samples)


@dataclass(frozen=True)
class _Axes:
    """The features of some points as coordinates, about the middle of the reference points."""

    points: Points
    reference: Points
    features: Array  # Those that are kept, in rising order.
    scales: Array  # One for each of them.
    embed: Callable[[Points], Samples] = _as_they_are
    is_exact: bool = False  # Whether its profile is a falling function of the distance in them.

    def shares_features(self, other: "_Axes") -> bool:
        return self.reference is other.reference and self.embed is other.embed

    def coordinates(self) -> Array:
        few = Points(spaced_rows(self.reference.samples).copy(), self.reference.dtype)
        samples, some = (
            only_columns(self.embed(side), self.features) for side in (self.points, few)
        )
        if len(self.scales) <= _MOST_FEATURES:
            return (as_dense(samples) - typical_row(as_dense(some))) * self.scales
        folding = _folding(self.scales)
        return as_dense(samples @ folding) - typical_row(as_dense(some @ folding))


def _kept_features(samples: Samples) -> Array:
    if samples.shape[1] <= _MOST_FEATURES:
        return np.arange(samples.shape[1])
    used = np.unique(samples.indices) if is_sparse(samples) else np.flatnonzero(samples.any(axis=0))
    return used if used.size else np.zeros(1, np.intp)


def _folding(scales: Array) -> Samples:
    from scipy.sparse import csr_array

    rng, features = np.random.default_rng(0), len(scales)
    groups = rng.permutation(features) % _MOST_FEATURES
    signed = scales * rng.choice([-1.0, 1.0], features)
    return csr_array((signed, groups, np.arange(features + 1)), (features, _MOST_FEATURES))


@dataclass(frozen=True)
class _Term:
    """A summand of the formula. One without axes is a constant."""

    amplitude: float
    axes: tuple[_Axes, ...] = ()


def _axes_of(leaf: Profile | Ratio, sides: Sides) -> _Axes:
    X, Y = sides.X.numeric("X"), sides.Y.numeric("X")
    features = _kept_features(Y.samples)
    if isinstance(leaf, Ratio):
        embed = _directions if leaf.ignores_norms else _as_they_are
        return _Axes(X, Y, features, np.ones(len(features)), embed)
    factors = np.array(scale_factors(leaf.scales, Y.shape[1], Y.dtype))
    scales = factors.take(features, mode="clip")  # One may stand for all.
    if leaf.traits.metric is Metric.CHI_SQUARED:
        return _Axes(X, Y, features, np.sqrt(scales), _roots)
    if leaf.traits.metric is Metric.MISMATCH:
        return _Axes(X, Y, features, _BETWEEN_CATEGORIES * scales)
    is_exact = leaf.traits.metric is Metric.EUCLIDEAN and leaf.traits.is_decreasing
    return _Axes(X, Y, features, scales, is_exact=is_exact)


def _joined(axes: list[_Axes]) -> tuple[_Axes, ...]:
    """Side by side, with each set of features once."""
    distinct: list[_Axes] = []
    for new in axes:
        place = next((i for i, old in enumerate(distinct) if old.shares_features(new)), None)
        if place is None:
            distinct.append(new)
            continue
        old = distinct[place]
        is_exact = old.is_exact and new.is_exact and _are_proportional(old, new)
        distinct[place] = replace(old, scales=np.hypot(old.scales, new.scales), is_exact=is_exact)
    return tuple(distinct)


def _are_proportional(a: _Axes, b: _Axes) -> bool:
    return np.allclose(a.scales / a.scales.max(), b.scales / b.scales.max(), rtol=1e-9, atol=0)


def _blend(terms: list[_Term]) -> _Term:
    varying = [term for term in terms if term.axes]
    total = sum(term.amplitude for term in varying)
    weighted = [
        replace(axes, scales=axes.scales * math.sqrt(term.amplitude / total))
        for term in varying
        for axes in term.axes
    ]
    return _Term(sum(term.amplitude for term in terms), _joined(weighted))


def _present(*terms: _Term) -> list[_Term]:
    return [term for term in terms if term.amplitude > 0]


class _Terms(FoldOnPoints[list[_Term]], Gathering[_Term]):
    """The summands of a formula, leaving out white noise and those whose amplitude is zero."""

    def leaf(self, node: Leaf) -> list[_Term]:
        if isinstance(node, Profile | Ratio):
            return [_Term(1, (_axes_of(node, self.sides),))]
        if isinstance(node, Lookup):  # Its labels may stand for variables in any units.
            variances = np.maximum(node.variances.number, np.finfo(float).tiny)
            return [_Term(math.exp(np.log(variances).mean()) if variances.size else 1)]
        return _present(_Term(node.value.number)) if isinstance(node, Level) else []

    def product(self, node: Product, parts: list[list[_Term]]) -> list[_Term]:
        if factor := node.only_factor():
            level = math.prod(part.value.number for part in node.parts if isinstance(part, Level))
            terms = parts[[part is factor for part in node.parts].index(True)]
            return _present(*(_Term(level * term.amplitude, term.axes) for term in terms))
        blends = [_blend(part) for part in parts]
        axes = [axes for blend in blends for axes in blend.axes]
        return _present(_Term(math.prod(blend.amplitude for blend in blends), _joined(axes)))

    def of(self, formula: Formula) -> list[_Term]:
        if not (isinstance(formula, Mapped) and formula.map.neighbours):
            return super().of(formula)
        sides = self.sides.under(formula.map.neighbours)
        count = sides.Y.shape[1]
        return [_Term(1, (_Axes(sides.X, sides.Y, np.arange(count), np.ones(count)),))]

    def power(self, node: Power, inner: list[_Term]) -> list[_Term]:
        base = _blend(inner)
        return _present(_Term(base.amplitude**node.exponent, base.axes))


def _space(all_axes: tuple[_Axes, ...], rows: int) -> Array:
    if not all_axes:
        return np.zeros((rows, 1))
    # A common factor on the scales then changes coordinates by a power of two, and breaks no tie.
    largest = max(axes.scales.max() for axes in all_axes)
    unit = math.ldexp(1, math.frexp(largest)[1])
    parts = [replace(axes, scales=axes.scales / largest * unit).coordinates() for axes in all_axes]
    coordinates = np.ascontiguousarray(parts[0]) if len(parts) == 1 else np.hstack(parts)
    if not -_FARTHEST < coordinates.min() <= coordinates.max() < _FARTHEST:
        coordinates = np.clip(np.nan_to_num(coordinates), -_FARTHEST, _FARTHEST)
    return coordinates


@dataclass(frozen=True)
class Geometry:
    """The coordinates of some points in each space. The first space orders them."""

    spaces: list[Array]
    is_exact: bool  # Whether there is one space, and its nearest points are the most correlated.
    labels: Array | None  # The kind of each point, of which the spaces know nothing.

    @classmethod
    def of(cls, formula: Formula, points: Points, reference: Points) -> "Geometry":
        """In the same coordinates as the reference points have. Both are in float64."""
        terms = _Terms(Sides(points, reference)).of(formula)
        varying = sorted((term for term in terms if term.axes), key=lambda term: -term.amplitude)
        blend, rows = _blend(terms).axes, points.shape[0]
        is_exact = len(blend) < 2 and all(
            axes.is_exact and len(axes.scales) <= _MOST_FEATURES for axes in blend
        )
        offered = [] if is_exact or len(varying) < 2 else varying[:_MOST_TERMS]
        spaces = [_space(axes, rows) for axes in (blend, *(t.axes for t in offered))]
        return cls(spaces, is_exact, labels_of(formula, points))
