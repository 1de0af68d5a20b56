"""For each query, a spline through its nearest points."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._runtime.derived import Derives
from ..._runtime.limits import allocate
from ..._runtime.native import core
from ..._runtime.progress import progress
from ..._runtime.types import FLOAT64, Array
from ..._runtime.warn import quiet
from ...engines.cpu._splines import LocalSplines
from ...kernels._splines import RADIAL_FUNCTIONS
from ...matrices._dense import row_dots
from ...neighbours._index import nearest
from ._faults import judge, undetermined
from ._problem import Basis, Observations

_LINKS_AT_ONCE = 1 << 23
_LINKS_OF_WORKER = 1 << 19  # In one call of SciPy's tree, which does not hear Ctrl-C.
# The core orders neighbours by the first six digits of their squared distances.
_UNSORTED = 1 + 4e-6
_ROUNDING = 1e-13
_FARTHEST = 1e100  # In diameters. The squares of such coordinates do not overflow.
_LEAST_SORTED_QUERIES = 64


class Neighbourhoods:
    """Finds the nearest of some points, as SciPy does."""

    def __init__(self, points: Array, diameter: float) -> None:
        # A power of two changes no digit of a distance.
        self._scale = math.ldexp(1, -math.frexp(diameter)[1])
        self._own_places = self._places(points)
        self._tree = core.Tree(self._own_places)
        self._scipy_tree: Any = None

    def _places(self, points: Array) -> Array:
        return np.clip(points * self._scale, -_FARTHEST, _FARTHEST)

    def order_of(self, queries: Array) -> Array:
        """One in which queries with the same neighbours come close together."""
        if len(queries) < _LEAST_SORTED_QUERIES:
            return np.arange(len(queries))
        return core.Tree(self._places(queries)).rows()

    def nearest_first(self, queries: Array, count: int) -> Array:
        return nearest(self._tree, self._places(queries), count, is_exhaustive=True)[0]

    def _squared_distances(self, places: Array, rows: Array) -> Array:
        offsets = self._own_places.take(rows, axis=0)
        offsets -= places
        return row_dots(offsets, offsets)

    def of(self, queries: Array, count: int) -> Array:
        """The nearest points, of which there are more than `count` in all.

        On a grid, several points often tie for the last place. The choice among them changes the
        spline, so SciPy's tree makes it, and the result is SciPy's.
        """
        width, places = min(count + 2, len(self._own_places)), self._places(queries)
        found = self.nearest_first(queries, width)
        last, runner_up = (self._squared_distances(places, found[:, k]) for k in (count - 1, count))
        close = np.flatnonzero((runner_up <= _UNSORTED * last) & (last < _FARTHEST))
        places, last, runner_up = places[close], last[close], runner_up[close]

        # Two close points are told apart here, which spares scattered points the second tree.
        swapped = close[runner_up < last]
        found[swapped, count - 1] = found[swapped, count]
        before = self._squared_distances(places, found[close, max(count - 2, 0)])
        after = self._squared_distances(places, found[close, width - 1])
        is_tied = abs(runner_up - last) <= _ROUNDING * last
        is_tied |= (last <= _UNSORTED * before) | (after <= _UNSORTED * runner_up)
        if is_tied.any():
            found[close[is_tied], :count] = self._as_in_scipy(places[is_tied], count)
        return found[:, :count]

    def _as_in_scipy(self, places: Array, count: int) -> Array:
        if self._scipy_tree is None:
            from scipy.spatial import KDTree

            self._scipy_tree = KDTree(self._own_places)
        workers = core.max_threads()
        parts = np.array_split(
            places, math.ceil(len(places) * count / (workers * _LINKS_OF_WORKER))
        )
        rows = [self._scipy_tree.query(part, count, workers=workers)[1] for part in parts]
        return np.concatenate(rows).reshape(-1, count)


def local_splines(basis: Basis, data: Observations) -> LocalSplines:
    given = data.points, data.values, core.spreads(data.targets()), data.shift
    return LocalSplines(basis.profile(), *given, basis.powers(), basis.is_definite)


@dataclass(eq=False, repr=False)
class LocalSpline(Derives):
    """The `Observations`, the arguments of their `Basis`, and the `count` of neighbours."""

    points: Array
    known_values: Array
    shift: Array
    kernel: str
    epsilon: float
    degree: int
    count: int
    tol: float
    verbose: bool

    def _prepare(self) -> tuple[Basis, Neighbourhoods, LocalSplines]:
        basis = Basis.of(self.points, RADIAL_FUNCTIONS[self.kernel], self.epsilon, self.degree)
        splines = local_splines(basis, Observations(self.points, self.known_values, self.shift))
        return basis, Neighbourhoods(self.points, basis.diameter), splines

    def values(self, x: Array) -> Array:
        """As those of a `GlobalSpline`."""
        return self._evaluate(x, gradients=False)

    def gradients(self, x: Array) -> Array:
        return self._evaluate(x, gradients=True)

    @quiet
    def _evaluate(self, x: Array, *, gradients: bool) -> Array:
        basis, neighbourhoods, splines = self._derive("parts", self._prepare)
        width = self.known_values.shape[1] * (x.shape[1] if gradients else 1)
        out = allocate(len(x), width, FLOAT64, "result", "Evaluate at fewer points at a time.")
        order, step = neighbourhoods.order_of(x), max(1, _LINKS_AT_ONCE // max(self.count, width))
        misfit, least_pivot = 0.0, 1.0
        with progress(self.verbose, "RBFInterpolator") as report:
            for start in range(0, len(x), step):
                report(start / len(x), "neighborhoods")
                rows = order[start : start + step]
                queries, part = x.take(rows, axis=0), np.empty((len(rows), width))
                neighbours = neighbourhoods.of(queries, self.count)
                worst = splines.evaluate(queries, neighbours, part, gradients=gradients)
                if worst.rank < len(splines.powers):
                    raise undetermined(basis, worst.rank, int(rows[worst.query]))
                misfit, least_pivot = max(misfit, worst.misfit), min(least_pivot, worst.least_pivot)
                out[rows] = part
        judge(basis, misfit, self.tol, least_pivot)
        return out
