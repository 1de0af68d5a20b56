"""Formulas on one column that a state space can take, as ``cpp/series/series.h`` explains.

Each term is a product of amplitudes, at most one Matérn kernel of a half-integer order, and at most
one periodic kernel. The last is cut to its first harmonics.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import ive

from .._runtime.types import Array
from ._circle import Circle
from ._fold import Gathering
from ._maps import Columns, PointMap
from ._profiles import GAUSSIAN
from ._terms import summands
from ._tree import Formula, Leaf, Level, Power, Profile, Sum, White
from ._values import Lengths, Value

_DROPPED_SHARE = 1e-12  # Of a periodic kernel's variance, in the harmonics that are left out.
_MOST_HARMONICS = 200  # Beyond these, no state is small enough to be used.


class _Unsuited(Exception):
    pass


class _Decay(NamedTuple):
    order: int
    length: Value


class _Cycle(NamedTuple):
    length: Value
    period: Value


def _harmonics(length: float) -> tuple[Array, Array]:
    """The shares of the variance, and their derivatives in the length scale."""
    sharpness = min(1 / length, _MOST_HARMONICS) ** 2
    bessels = ive(np.arange(-1, _MOST_HARMONICS + 2), sharpness)
    doubling = np.r_[1, np.full(_MOST_HARMONICS, 2)]
    shares = doubling * bessels[1:-1]
    slopes = (doubling * (bessels[:-2] + bessels[2:]) / 2 - shares) * (-2 * sharpness / length)
    count = np.count_nonzero(np.cumsum(shares[::-1]) > _DROPPED_SHARE)
    return shares[:count], slopes[:count]


@dataclass
class _Term:
    amplitudes: list[Value] = field(default_factory=list)
    decay: _Decay | None = None
    cycle: _Cycle | None = None
    is_white: bool = False

    @property
    def amplitude(self) -> float:
        return math.prod(value.number for value in self.amplitudes)

    def amplitude_slopes(self) -> Iterator[tuple[str, float]]:
        for place, value in enumerate(self.amplitudes):
            others = self.amplitudes[:place] + self.amplitudes[place + 1 :]
            yield value.name, value.slope * math.prod(other.number for other in others)

    def harmonics(self) -> tuple[Array, Array]:
        return _harmonics(self.cycle.length.number) if self.cycle else (np.ones(1), np.zeros(1))

    def fields(self) -> tuple[int, float, float, list[float]]:
        """Those of the core's `SeriesTerm`."""
        order, rate = 1, 0.0
        if self.decay:
            order = self.decay.order
            rate = math.sqrt(2 * order - 1) / self.decay.length.number
        period = self.cycle.period.number if self.cycle else 1.0
        return order, rate, period, (self.amplitude * self.harmonics()[0]).tolist()

    def changes(self, names: list[str]) -> Array:
        """For each name, those of the log rate, the log period and the variances."""
        shares, share_slopes = self.harmonics()
        changes = np.zeros((len(names), 2 + len(shares)))

        def add(name: str, columns: int | slice, change: float | Array) -> None:
            if name in names:
                changes[names.index(name), columns] += change

        for name, slope in self.amplitude_slopes():
            add(name, slice(2, None), slope * shares)
        if self.decay:
            length = self.decay.length
            add(length.name, 0, -length.slope / length.number)
        if self.cycle:
            length, period = self.cycle
            add(period.name, 1, period.slope / period.number)
            add(length.name, slice(2, None), self.amplitude * length.slope * share_slopes)
        return changes


class _Reader(Gathering[None]):
    """Puts the factors of one summand into `term`, and notes the columns that they read."""

    def __init__(self, features: int, columns: set[int]) -> None:
        self.term, self._features, self._columns = _Term(), features, columns
        self._maps: list[PointMap] = []

    def enter(self, map: PointMap) -> None:
        self._maps.append(map)

    def leave(self) -> None:
        self._maps.pop()

    def sum(self, node: Sum, parts: list[list[None]]) -> list[None]:
        raise _Unsuited

    def power(self, node: Power, inner: list[None]) -> list[None]:
        raise _Unsuited

    def leaf(self, node: Leaf) -> list[None]:
        if isinstance(node, Level | White) and node.value.number >= 0:
            self.term.amplitudes.append(node.value)
            self.term.is_white |= isinstance(node, White)
        elif isinstance(node, Profile):
            self._add_profile(node)
        else:
            raise _Unsuited
        return []

    def _add_profile(self, profile: Profile) -> None:
        maps, scales, term = list(self._maps), profile.scales, self.term
        circle = maps.pop() if maps and isinstance(maps[-1], Circle) else None
        if not maps and self._features > 1:  # They may be far too many to list.
            raise _Unsuited
        columns = np.arange(self._features)
        for map in maps:
            if not isinstance(map, Columns):
                raise _Unsuited
            columns = columns[map.positions(len(columns))]
        if len(columns) != 1:
            raise _Unsuited
        self._columns.add(int(columns[0]))

        has_length = isinstance(scales, Lengths)
        if isinstance(circle, Circle):
            if not (scales and has_length and profile.traits is GAUSSIAN) or term.cycle:
                raise _Unsuited
            term.cycle = _Cycle(scales, circle.period)
        elif profile.traits.is_periodic and scales is None and not term.cycle:
            term.cycle = _Cycle(*profile.parameters)
        elif profile.traits.markov_order and scales and has_length and not term.decay:
            term.decay = _Decay(profile.traits.markov_order, scales)
        else:
            raise _Unsuited


class SeriesForm:
    """A formula as terms on one column, and white noise.

    Attributes:
        fields: Those of the core's `SeriesTerm`, for each term.
        names: The parameters in which it has derivatives.
    """

    def __init__(self, column: int, terms: list[_Term], values: list[Value]) -> None:
        self.column, self.names = column, {value.name for value in values}
        self._terms = [term for term in terms if not term.is_white]
        self._whites = [term for term in terms if term.is_white]
        self.white = float(sum(term.amplitude for term in self._whites))
        self.is_periodic = any(term.cycle for term in self._terms)
        self.fields = [term.fields() for term in self._terms]

    @classmethod
    def of(cls, formula: Formula, features: int) -> "SeriesForm | None":
        """None if the formula has no such form, on samples of so many features."""
        columns, terms = set[int](), []
        for summand in summands(formula):
            reader = _Reader(features, columns)
            try:
                reader.of(summand)
            except _Unsuited:
                return None
            terms.append(reader.term)
        values = [value for term in terms for value in (*term.amplitudes, *(term.cycle or ()))]
        values += [term.decay.length for term in terms if term.decay]
        is_white_product = any(term.is_white and (term.decay or term.cycle) for term in terms)
        if len(columns) != 1 or is_white_product or any(np.ndim(own.number) for own in values):
            return None
        return cls(columns.pop(), terms, values)

    @property
    def size(self) -> int:
        """The numbers in the state."""
        return sum(order * (2 * len(variances) - 1) for order, _, _, variances in self.fields)

    def directions(self, names: Collection[str]) -> Array:
        """A row for each name, as the core's `differentiate` takes it. The noise stays as it is."""
        listed, of_noise = list(names), np.zeros((len(names), 2))
        for name, slope in (pair for term in self._whites for pair in term.amplitude_slopes()):
            if name in listed:
                of_noise[listed.index(name), 1] += slope
        return np.hstack([*(term.changes(listed) for term in self._terms), of_noise])
