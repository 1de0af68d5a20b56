"""The features that the kernel for tables takes from its samples.

Every feature has a *rough* coordinate, in which a distance counts for at most 1. The numbers of the
training data lie between 0 and 1 there. Labels are distinct whole numbers, so a new one needs no
place kept for it, and a hole is one more label.

Cycles, and numbers with more than two values, also have two *smooth* coordinates. Those of a cycle
go round a circle, whose centre is the hole. Those of a number are its warp and zero, and a hole
lies beside the mean, one standard deviation away.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..._input.categories import LARGEST_EXACT, places_among
from ..._input.kinds import DATES, GRADES, LABELS
from ..._runtime.stored import Stored
from ..._runtime.types import Array
from ._schema import MISSING, Schema
from ._warps import Warp, standings_of, warp_of

_HOLE = -2.0  # The rough coordinate of a missing number.
_LARGEST_CODE = 1e22  # Beyond this, a code's coordinate would overflow a float32.
_MOST_VALUES = 10_000  # Of a column, from which its scales are found.
_LEAST_REPEATED_SHARE = 0.1  # If fewer rows share their label with another, it only names the row.
_ROUNDING = 1e-14  # A column whose range is a smaller share of its values is constant.
_DAY, _WEEK, _YEAR = 1.0, 7.0, 365.2425
_LEAST_TURNS = 1.5  # Over fewer, a cycle cannot be told from a drift.


def _varies(values: Array) -> bool:
    return bool(len(values) and np.ptp(values / 2) > _ROUNDING * np.abs(values).max())


def _are_telling(labels: Array) -> bool:
    counts = np.unique(labels, return_counts=True)[1]
    return len(counts) > 1 and counts[counts > 1].sum() >= _LEAST_REPEATED_SHARE * len(labels)


def _ranks(codes: Array, order: Array) -> Array:
    """A label that has no place in the order is missing."""
    places = places_among(order, codes)
    return np.where(places < len(order), places, MISSING)


def _thinned(values: Array) -> Array:
    """Sorted, and with both ends."""
    places = np.linspace(0, len(values) - 1, min(len(values), _MOST_VALUES))
    return np.sort(values)[places.round().astype(int)]


def _extended(standings: Array) -> Array:
    """By one span on each side, so that a walk in time goes on. Other numbers stop at the ends."""
    low, high = standings[0, [0, -1]]
    if low == high:
        return standings
    return np.column_stack([[low - (high - low), -1], standings, [high + (high - low), 2]])


def _periods(days: Array) -> list[float]:
    has_hours = np.ptp(days % 1) > 0
    periods = [_DAY, _WEEK, _YEAR] if has_hours else [_WEEK, _YEAR]
    return [period for period in periods if np.ptp(days) > _LEAST_TURNS * period]


@dataclass(eq=False)
class Features(Stored):
    """They come in the order of the first four fields, which are the columns that they read.

    Attributes:
        periods: Of the cycles, in days.
        warps: A column with the fields of each number's `Warp`.
        ranges: A column with the least and the greatest warp of each smooth number.
        standings: The knots of each number.
        smooth: How many of the first features have smooth coordinates.
    """

    schema: Schema
    cycles: Array
    numbers: Array
    weekdays: Array
    labels: Array
    periods: Array
    warps: Array
    ranges: Array
    standings: list[Array]
    smooth: int

    @classmethod
    def of(cls, schema: Schema, samples: Array) -> "Features":
        """Columns that are constant, or that name each row, get none.

        If that leaves no feature, the first column counts as labels.
        """
        cycles, periods, weekdays, labels = [], [], [], []
        scales: dict[int, tuple[Warp, Array]] = {}
        ranges: dict[int, Array] = {}
        for position, (kind, column) in enumerate(zip(schema.kinds, samples.T, strict=True)):
            if kind in (LABELS, GRADES) and _are_telling(column):
                labels.append(position)
            if kind == LABELS:
                continue
            values = _ranks(column, schema.codes[position]) if kind == GRADES else column
            values = values[values != MISSING]
            if not _varies(values):
                if kind != GRADES and 0 < len(values) < len(column):  # Its holes may tell.
                    scales[position] = Warp(0.0, 1.0), np.array([values[:1], [0.0]])
                continue
            ordered = _thinned(values)
            scales[position] = (warp := warp_of(ordered)), standings_of(ordered, warp)
            ranges[position] = warp.of(ordered[[0, -1]])
            for period in _periods(values) if kind == DATES else ():
                if period == _WEEK:
                    weekdays.append(position)
                else:
                    cycles.append(position)
                    periods.append(period)

        smooth = [position for position, (_, knots) in scales.items() if knots.shape[1] > 2]
        numbers = [*smooth, *sorted(scales.keys() - smooth)]
        if not (numbers or labels):
            labels.append(0)
        return cls(
            schema,
            cycles=np.array(cycles, int),
            numbers=np.array(numbers, int),
            weekdays=np.array(weekdays, int),
            labels=np.array(labels, int),
            periods=np.array(periods),
            warps=np.reshape([scales[own][0] for own in numbers], (-1, len(Warp._fields))).T.copy(),
            ranges=np.reshape([ranges[position] for position in smooth], (-1, 2)).T.copy(),
            standings=[
                _extended(scales[own][1]) if schema.kinds[own] == DATES else scales[own][1]
                for own in numbers
            ],
            smooth=len(cycles) + len(smooth),
        )

    @property
    def columns(self) -> Array:
        """That which each feature reads."""
        return np.concatenate([self.cycles, self.numbers, self.weekdays, self.labels])

    @property
    def continuous(self) -> int:
        """How many of the first features are not labels."""
        return len(self.cycles) + len(self.numbers)

    def novelties_in(self, image: Array) -> tuple[Array, Array]:
        """Which numbers are missing, and by how much the warp of each lies beyond its range."""
        standings = image[:, 2 * self.smooth :][:, len(self.cycles) : self.continuous]
        holes = standings == _HOLE
        warped = image[:, 2 * len(self.cycles) : 2 * self.smooth : 2]
        excesses = np.zeros(holes.shape)
        excesses[:, : warped.shape[1]] = warped - warped.clip(*self.ranges)
        return holes, excesses

    def _values(self, samples: Array) -> Array:
        """A column for each feature. An ordered label that counts as a number becomes its rank."""
        values = np.asarray(samples, float)[:, self.columns]
        for place, position in enumerate(self.numbers.tolist(), len(self.cycles)):
            if self.schema.kinds[position] == GRADES:
                values[:, place] = _ranks(values[:, place], self.schema.codes[position])
        return values

    def image(self, samples: Array) -> Array:
        """The pairs of smooth coordinates, and then the rough ones."""
        values, first, last = self._values(samples), len(self.cycles), self.continuous
        holes = values == MISSING
        image = np.empty((len(samples), 2 * self.smooth + values.shape[1]))
        along, beside = image[:, 0 : 2 * self.smooth : 2], image[:, 1 : 2 * self.smooth : 2]
        rough = image[:, 2 * self.smooth :]

        if first:
            rough[:, :first] = turns = values[:, :first] / self.periods % 1
            along[:, :first] = np.cos(2 * math.pi * turns) * ~holes[:, :first]
            beside[:, :first] = np.sin(2 * math.pi * turns) * ~holes[:, :first]
        warped = slice(first, self.smooth)
        warps = Warp(*self.warps[:, : self.smooth - first])
        along[:, warped] = np.where(holes[:, warped], 0, warps.of(values[:, warped]))
        beside[:, warped] = holes[:, warped]
        for place, (knots, standings) in enumerate(self.standings, first):
            rough[:, place] = np.interp(values[:, place], knots, standings)
        dated = last + len(self.weekdays)
        rough[:, last:dated] = np.floor(values[:, last:dated]) % _WEEK
        rough[:, :dated][holes[:, :dated]] = _HOLE
        rough[:, dated:] = np.clip(values[:, dated:], -_LARGEST_CODE, _LARGEST_CODE) * LARGEST_EXACT
        return image
