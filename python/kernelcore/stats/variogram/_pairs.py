"""Which pairs of places a variogram takes, and their sums.

Where a bin is within reach of too many pairs, the places are dealt into random parts, and only the
pairs within each part count. So every place still has its say. Nearer bins have fewer pairs, and
take fewer parts, or none.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._input.origins import spaced_rows, typical_row
from ..._runtime.native import core
from ..._runtime.types import Array
from ...kernels._places import unit_vectors

EARTH_RADIUS = 6371.0  # In kilometres.
MOST_PAIRS = 500_000_000  # Of one pass.
_PROBED_PLACES = 8192
_FEWER_PARTS = 16  # The factor between the parts of one pass and those of the next.
_ROUNDINGS = 4  # A distance is on an edge if it is within so many of the coordinates' roundings.
_MOST_SLACK = 1e-6  # Of an edge, and of the squared cosine at the border of a sector.
_REACH_OF_DIAGONAL = 1 / 3


def _power_of_two_above(size: float) -> float:
    return math.ldexp(1, min(math.frexp(size)[1], 1023))


class Sums(NamedTuple):
    """Each has an entry for each bin."""

    pairs: Array
    distances: Array  # The mean of the pairs'.
    differences: Array  # The mean of their squares, or the fourth power of that of their roots.
    shares: Array  # Of all the bin's pairs, which these are.


@dataclass(frozen=True)
class Pairing:
    """Points whose straight distances, in some unit, rank as those of the places do."""

    points: Array
    unit: float
    rounding: float  # Of a distance, in that unit.
    is_on_sphere: bool

    @classmethod
    def of(cls, places: Array, *, is_on_sphere: bool) -> "Pairing":
        rounding = _ROUNDINGS * float(np.finfo(float).eps)
        if is_on_sphere:
            return cls(unit_vectors(places, "X", "sphere=True"), 1.0, rounding, is_on_sphere)
        places = np.where(np.ptp(places, axis=0) > 0, places, 0)  # A constant adds no rounding.
        unit = _power_of_two_above(float(np.abs(places).max()))
        points = places / unit
        spread = _power_of_two_above(float(np.ptp(points, axis=0).max()))
        points = (points - typical_row(spaced_rows(points))) / spread
        return cls(points, unit * spread, rounding / spread, is_on_sphere)

    def _straight(self, distances: Array) -> Array:
        if not self.is_on_sphere:
            return distances / self.unit
        angles = distances / EARTH_RADIUS
        return np.where(angles > math.pi, angles, 2 * np.sin(angles / 2))

    def _distances(self, straight: Array) -> Array:
        if not self.is_on_sphere:
            return straight * self.unit
        return 2 * EARTH_RADIUS * np.arcsin(np.minimum(straight / 2, 1))

    def usual_reach(self) -> float:
        """Beyond it, only the rim of a survey has pairs."""
        diagonal = np.asarray(np.linalg.norm(np.ptp(self.points, axis=0)))
        return _REACH_OF_DIAGONAL * float(self._distances(diagonal))

    def sums(
        self, values: Array, edges: Array, direction: Array, tolerance: float, *, takes_roots: bool
    ) -> Sums:
        """An empty `direction` stands for all."""
        unit = _power_of_two_above(float(np.abs(values).max()))
        values, count = values / unit, len(values)
        straight = self._straight(edges)
        lowered = np.maximum(straight - self.rounding, straight * (1 - _MOST_SLACK))
        squares = np.where(edges > 0, np.maximum(lowered**2, np.finfo(float).tiny), 0)
        slack = min(_ROUNDINGS * self.rounding / straight[1], _MOST_SLACK)
        least_squared_cosine = math.cos(tolerance) ** 2 - slack

        def add(rows: Array | slice, bins: slice, sums: Array, direction: Array) -> None:
            own = squares[bins.start : bins.stop + 1]
            options = own, direction, least_squared_cosine, self.is_on_sphere, takes_roots
            core.add_variogram_sums(self.points[rows], values[rows], *options, sums[bins])

        sums, all_bins = np.zeros((len(edges) - 1, 3)), slice(0, len(edges) - 1)
        parts, order = np.ones(len(sums), int), np.random.default_rng(0).permutation(count)
        if math.comb(count, 2) > MOST_PAIRS:
            probed, some = np.zeros_like(sums), order[:_PROBED_PLACES]
            add(some, all_bins, probed, direction[:0])
            parts = _parts_of_bins(np.cumsum(probed[:, 0]) * (count / len(some)) ** 2)
        shares = np.empty(len(sums))
        for own in np.unique(parts):
            bins = slice(*np.searchsorted(parts, [own, own + 1]))
            dealt = np.array_split(order, own)
            shares[bins] = sum(math.comb(len(rows), 2) for rows in dealt) / math.comb(count, 2)
            for rows in dealt if own > 1 else [slice(None)]:
                add(rows, bins, sums, direction)

        pairs, distances, differences = sums.T
        means = (differences / pairs) ** (4 if takes_roots else 1) * unit * unit
        return Sums(pairs.astype(np.int64), self._distances(distances / pairs), means, shares)


def _parts_of_bins(pairs_within_reach: Array) -> Array:
    """They do not fall from one bin to the next."""
    needed = np.maximum(np.ceil(pairs_within_reach / MOST_PAIRS), 1)
    steps = np.floor(np.log(needed[-1] / needed) / math.log(_FEWER_PARTS))
    return np.where(needed > 1, np.ceil(needed[-1] / _FEWER_PARTS**steps), 1).astype(int)
