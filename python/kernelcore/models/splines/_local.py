"""For each query, a spline through its nearest points."""

import math
from typing import Any

import numpy as np

from ..._runtime.limits import allocate
from ..._runtime.native import core
from ..._runtime.progress import Report
from ..._runtime.types import FLOAT64, Array
from ...engines.cpu._splines import LocalSplines
from ...neighbours._index import nearest
from ._faults import judge, undetermined
from ._problem import Basis, Observations

_LINKS_AT_ONCE = 1 << 23
# The core orders neighbours by the first six digits of their squared distances.
_TIED = 4e-6
_FARTHEST = 1e100  # In diameters. The squares of such coordinates do not overflow.
_LEAST_SORTED_QUERIES = 64


class Neighbourhoods:
    """Attributes:
    data: In an order in which close points lie close in memory. Neighbours are its rows.
    """

    def __init__(self, basis: Basis, data: Observations) -> None:
        # A power of two changes no digit of a distance.
        self._scale = math.ldexp(1, -math.frexp(basis.diameter)[1])
        self._given_points, self._order = data.points, core.Tree(self._places(data.points)).rows()
        self.data = data.take(self._order)
        self._own_places = self._places(self.data.points)
        self._tree = core.Tree(self._own_places)
        self._referee: tuple[Any, Array] | None = None

    def _places(self, points: Array) -> Array:
        return np.clip(points * self._scale, -_FARTHEST, _FARTHEST)

    def order_of(self, queries: Array) -> Array:
        """One in which queries with the same neighbours come close together."""
        if len(queries) < _LEAST_SORTED_QUERIES:
            return np.arange(len(queries))
        return core.Tree(self._places(queries)).rows()

    def nearest_first(self, queries: Array, count: int) -> Array:
        return nearest(self._tree, self._places(queries), count, is_exhaustive=True)[0]

    def of(self, queries: Array, count: int) -> Array:
        """The nearest points, of which there are more than `count`.

        On a grid, several points often tie for the last place. The choice among them changes the
        spline, so SciPy's tree makes it, and the result is SciPy's.
        """
        found, places = self.nearest_first(queries, count + 1), self._places(queries)
        offsets = self._own_places.take(found[:, -2:], axis=0) - places[:, None]
        last, beyond = np.einsum("ijk,ijk->ji", offsets, offsets)
        tied = np.flatnonzero((beyond <= (1 + _TIED) * last) & (last < _FARTHEST))
        if tied.size:
            found[tied, :count] = self._as_in_scipy(places[tied], count)
        return found[:, :count]

    def _as_in_scipy(self, places: Array, count: int) -> Array:
        if self._referee is None:
            from scipy.spatial import KDTree

            self._referee = KDTree(self._places(self._given_points)), np.argsort(self._order)
        tree, rows = self._referee
        return rows[tree.query(places, count, workers=core.max_threads())[1].reshape(-1, count)]


def local_splines(basis: Basis, data: Observations) -> LocalSplines:
    given = data.points, data.values, core.spreads(data.targets()), data.shift
    return LocalSplines(basis.profile(), *given, basis.powers(), basis.is_definite)


class LocalSpline:
    """It holds nothing that the observations do not give again."""

    def __init__(self, basis: Basis, data: Observations, count: int, tol: float) -> None:
        self._basis, self._count, self._tol = basis, count, tol
        self._neighbourhoods = Neighbourhoods(basis, data)
        self._splines = local_splines(basis, self._neighbourhoods.data)

    def evaluate(self, x: Array, report: Report, *, gradients: bool) -> Array:
        """A row for each query. For each output it has the value, or the gradient."""
        width = self._splines.values.shape[1] * (x.shape[1] if gradients else 1)
        out = allocate(len(x), width, FLOAT64, "result", "Evaluate at fewer points at a time.")
        order, step = self._neighbourhoods.order_of(x), _LINKS_AT_ONCE // max(self._count, width)
        misfit, least_pivot = 0.0, 1.0
        for start in range(0, len(x), step or 1):
            report(start / len(x), "neighborhoods")
            rows = order[start : start + (step or 1)]
            queries, part = x.take(rows, axis=0), np.empty((len(rows), width))
            neighbours = self._neighbourhoods.of(queries, self._count)
            worst = self._splines.evaluate(queries, neighbours, part, gradients=gradients)
            if worst.rank < len(self._splines.powers):
                raise undetermined(self._basis, worst.rank, int(rows[worst.query]))
            misfit, least_pivot = max(misfit, worst.misfit), min(least_pivot, worst.least_pivot)
            out[rows] = part
        judge(self._basis, misfit, self._tol, least_pivot)
        return out
