"""The parts of a spline that the core computes. The headers in ``cpp/splines`` define them."""

from typing import NamedTuple

import numpy as np

from ..._runtime.limits import UNCHECKED_BYTES, allocate, require_memory
from ..._runtime.native import core
from ..._runtime.types import FLOAT64, Array
from ...formula._tree import DOT_PRODUCT, Profile
from ...formula._values import scale_factors
from ._lowering import lower
from ._points import Points
from ._tiled import TiledMatrix
from ._vecchia import FEWER_NEIGHBOURS, Pattern, Regressions

_EPSILON = float(np.finfo(float).eps)
_ADVICE = "Use fewer points, a lower degree, or neighbors."


class Monomials(NamedTuple):
    """In coordinates that run from -1 to 1 over some points.

    Attributes:
        powers: A row for each monomial up to some degree, in the order of their degrees.
        frame: The middle of the points' bounding box, and below it the half widths.
    """

    powers: Array
    frame: Array

    def first(self, count: int) -> "Monomials":
        return Monomials(self.powers[:count], self.frame)

    def add(self, trend: Array, points: Array, out: Array) -> None:
        """Each row of `out` gains the values of the polynomial with that row of coefficients."""
        if len(self.powers):
            core.add_polynomials(self.powers, self.frame, points, trend, out)

    def at(self, points: Array) -> Array:
        """A row for each monomial."""
        values = np.zeros((len(self.powers), len(points)))
        self.add(np.eye(len(self.powers)), points, values)
        return values

    def derivatives(self, trend: Array) -> Array:
        """For each axis, the coefficients of the derivatives of these polynomials along it."""
        places = {powers.tobytes(): term for term, powers in enumerate(self.powers)}
        derived = np.zeros((self.powers.shape[1], *trend.shape))
        for term, axis in np.argwhere(self.powers):
            lowered = self.powers[term].copy()
            lowered[axis] -= 1
            factor = self.powers[term, axis] / (self.frame[1, axis] or 1)
            derived[axis, :, places[lowered.tobytes()]] = trend[:, term] * factor
        return derived


def _products_of_rows(rows: Array) -> "core.Matrix":
    points = Points(rows, FLOAT64)
    return lower(DOT_PRODUCT, points, points)


class Anchors:
    """The few points that make the system of a conditionally definite profile a definite one."""

    __slots__ = ("_matrix", "_native", "_shift")

    def __init__(
        self, profile: Profile, peak: float, points: Points, monomials: Monomials, shift: Array
    ) -> None:
        """`peak` is about the largest entry of the profile's matrix."""
        n, terms = len(shift), len(monomials.powers)
        if (size := 8 * terms * (2 * n + 3 * terms)) > UNCHECKED_BYTES:
            require_memory(size, f"A polynomial of {terms:,} terms at {n:,} points", _ADVICE)
        # On 50 points, the general lowering would take a tenth of the fit.
        own, name = points.dense_core(), profile.traits.name
        scales = scale_factors(profile.scales, points.shape[1], FLOAT64)
        self._matrix = core.float64.profile(own, own, name, scales, (), (), None)
        self._shift = shift
        self._native = core.Anchors(self._matrix, points.stored, *monomials, shift, peak)

    def pivots(self) -> list[float]:
        """For each monomial that has an anchor, how much of it the earlier ones leave."""
        return self._native.pivots()

    def terms(self) -> Array:
        """Which monomials those are. The others depend on them at these points."""
        return self._native.terms()

    def rows(self) -> Array:
        return self._native.rows()

    def lagrange(self) -> Array:
        """A row for each anchor: the polynomial that is 1 there and 0 at the others."""
        return self._native.lagrange()

    def nuggets(self) -> Array:
        """What each row needs on the diagonal to outweigh its rounding errors."""
        return self._native.nuggets()

    def expand(self, vectors: Array) -> None:
        """Give the anchors the entries that make each row orthogonal to the polynomials."""
        self._native.expand(vectors)

    def reduce(self, vectors: Array) -> Array:
        """Take from each row its polynomial through the anchors, and return the coefficients."""
        at_anchors, basis = self._native.reduce(vectors), self._native.in_monomials()
        trend = np.zeros((len(vectors), basis.shape[1]))
        core.multiply_add(1, at_anchors, basis.T, trend, False)
        return trend

    def solve(self, targets: Array) -> tuple[Array, Array, float, bool]:
        """Directly: the coefficients, the trend, the misfit and whether it is singular."""
        n = len(self._shift)
        if (size := 8 * n * (n + 3 * len(targets))) > UNCHECKED_BYTES:
            require_memory(size, f"A direct solve for {n:,} points", _ADVICE)
        return self._native.solve(self._matrix, self._shift, targets)

    def _squares(self, variance: float) -> tuple[Array, Array]:
        """Rows whose products are added to the profile, and taken from it, to make it definite.

        That kernel gives so much `variance` to the polynomial of each anchor, of which there is at
        least one. This changes the inverse of its matrix only on the anchors' own diagonal.
        """
        lagrange, halves = self._native.lagrange(), self._native.halves()
        halves -= variance / 2 * lagrange
        # L Wᵀ + W Lᵀ is a difference of two squares, which cancel least with L and W at one size.
        balance = np.sqrt(np.abs(halves).max() / np.abs(lagrange).max()) or 1.0
        lagrange *= balance * 0.5**0.5
        halves *= 0.5**0.5 / balance
        added, taken = np.empty((2, *lagrange.T.shape))
        np.subtract(lagrange.T, halves.T, out=added)
        np.add(lagrange.T, halves.T, out=taken)
        return added, taken

    def definite_matrix(self, variance: float) -> TiledMatrix:
        """Under the kernel of `_squares`. The `variance` must exceed the anchors' shifts."""
        engine, n = core.float64, len(self._shift)
        added, taken = map(_products_of_rows, self._squares(variance))
        less = engine.product([engine.constant(-1, None, n, n, True), taken])
        return TiledMatrix(engine.sum([self._matrix, added, less]), (n, n), FLOAT64, symmetric=True)

    def regress(self, noise: Array, pattern: Pattern, variance: float) -> Regressions:
        """Each point on its neighbours, under the kernel of `_squares` plus this noise."""
        added, taken = self._squares(variance)
        matrix = core.float64.sum([self._matrix, _products_of_rows(added)])
        sizes = core.row_squares(added) + core.row_squares(taken)
        noise = noise + _EPSILON * pattern.neighbours.shape[1] * sizes
        rows, table = pattern.rows, pattern.neighbours
        coefficients = allocate(
            len(rows), table.shape[1], FLOAT64, "table of coefficients", _ADVICE
        )
        variances = np.empty(len(rows))
        is_definite = core.regress(matrix, taken, noise, rows, table, coefficients, variances)
        return Regressions(pattern, coefficients, variances, is_definite)


class LocalOutcome(NamedTuple):
    """The worst among some neighbourhoods, as ``cpp/splines/local.h`` defines it."""

    misfit: float
    least_pivot: float
    rank: int
    query: int


class LocalSplines(NamedTuple):
    """All that the splines through neighbourhoods share.

    Attributes:
        values: A row for each point, and a column for each output.
        spreads: What the misfit of each output is measured against.
        is_definite: Whether the polynomial has the degree that the profile needs.
    """

    profile: Profile
    points: Array
    values: Array
    spreads: Array
    shift: Array
    powers: Array
    is_definite: bool

    def evaluate(
        self, queries: Array, neighbours: Array, out: Array, *, gradients: bool
    ) -> LocalOutcome:
        """Each query has a row of neighbours, which this sorts, and a row of `out`."""
        size = neighbours.shape[1] + len(self.powers)
        of_lane = 8 * size * (2 * size + self.values.shape[1])
        what = f"Working on neighborhoods of {neighbours.shape[1]:,} points"
        require_memory(core.max_threads() * 8 * of_lane, what, FEWER_NEIGHBOURS)
        scales = scale_factors(self.profile.scales, self.points.shape[1], FLOAT64)
        term = core.ProfileTerm(self.profile.traits.name, scales, (), ())
        given = self.points, self.values, self.spreads, self.shift, self.powers, self.is_definite
        return LocalOutcome(
            *core.interpolate_locally(term, *given, queries, neighbours, gradients, out)
        )
