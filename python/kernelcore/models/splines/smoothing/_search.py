"""Minimises a score over shifts, by steps of a factor of ten."""

from collections.abc import Callable
from typing import NamedTuple

_MOST_DECADES = 24
_LEAST_FALL = 1e-7  # A walk to larger shifts ends where the score falls by less.


class Score(NamedTuple):
    """The logarithm of an error, and whether the spline as good as interpolates."""

    value: float
    is_interpolating: bool = False


class Search:
    """A decade stands for the shift ``unit * 10 ** decade``. Each is scored only once."""

    def __init__(self, score: Callable[[float], Score], unit: float, least: float) -> None:
        """A shift below `least` is lost in rounding."""
        self._score, self._unit, self._least = score, unit, least
        self._known: dict[int, Score] = {}

    def _shift(self, decade: float) -> float:
        return self._unit * 10.0**decade

    def at(self, decade: int) -> float:
        if decade not in self._known:
            self._known[decade] = self._score(self._shift(decade))
        return self._known[decade].value

    @property
    def best(self) -> int:
        return min(self._known, key=self.at)

    def _is_lowest(self, decade: int) -> bool:
        return self._known[decade].is_interpolating or self._shift(decade - 1) < self._least

    def walk_from(self, decade: int) -> None:
        """Downhill, until the score rises on both sides or has levelled out."""
        start, end = decade, decade + _MOST_DECADES
        self.at(decade)
        while not self._is_lowest(decade) and self.at(decade - 1) < self.at(decade):
            decade -= 1
        while start <= decade < end and self.at(decade + 1) < self.at(decade) - _LEAST_FALL:
            decade += 1

    def chosen_shift(self) -> float:
        """At the vertex of a parabola through the best decade, or 0 if that is the lowest."""
        best = self.best
        if self._is_lowest(best):
            return 0.0
        if not (best - 1 in self._known and best + 1 in self._known):
            return self._shift(best)
        below, above = (self.at(best + step) - self.at(best) for step in (-1, 1))
        return self._shift(best + (below - above) / (2 * (below + above) or 1))
