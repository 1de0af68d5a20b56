"""Where the core puts the derivatives that a lowering asks of it, and how they are read."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ..._runtime.limits import allocate
from ..._runtime.native import core
from ..._runtime.types import FLOAT64, Array
from ...formula._tree import Profile, Ratio
from ...formula._values import Lengths, Value
from ._points import Points
from ._sides import Sides

# It is a function, since a template changes the numbers of a formula that is already lowered.
_Factor: TypeAlias = Callable[[], float | Array]


def zero_slopes(rows: int, features: int) -> Array:
    slopes = allocate(rows, features, FLOAT64, "gradient", "Pass fewer rows at once.")
    slopes.fill(0)
    return slopes


@dataclass(slots=True)
class _Reservation:
    slots: slice
    slots_of_entry: int  # The sums in so many adjacent slots add up to one entry's.
    factor: _Factor | None  # On that sum, to give the derivative in the parameter.


class Slots:
    """The derivatives that are wanted of one matrix: in some parameters, or else in its rows.

    Attributes:
        count: The number of slots, which are the places in the core's one vector of sums.
        row_slopes: For each leaf that `in_rows` has accepted, a matrix shaped like its points.
    """

    def __init__(
        self,
        names: Collection[str] = (),
        in_rows: Callable[[Profile | Ratio], bool] | None = None,
    ) -> None:
        self.names, self._in_rows, self.count = names, in_rows, 0
        self.row_slopes: list[tuple[Array, Sides]] = []
        self._reserved: dict[str, _Reservation] = {}

    def reserve(
        self, name: str, factor: _Factor | None, entries: int = 1, slots_of_entry: int = 1
    ) -> int:
        """The first of the new slots for a parameter with so many entries."""
        first = self.count
        self.count += entries * slots_of_entry
        self._reserved[name] = _Reservation(slice(first, self.count), slots_of_entry, factor)
        return first

    def of_value(self, value: Value) -> int | None:
        if value.name not in self.names:
            return None
        return self.reserve(value.name, factor=(lambda: value.slope) if value.law else None)

    def of_leaf(self, leaf: Profile | Ratio, sides: Sides) -> "core.ProfileSlots | None":
        if self._in_rows and self._in_rows(leaf):
            slopes = zero_slopes(*sides.X.shape)
            self.row_slopes.append((slopes, sides))
            return core.ProfileSlots.of_rows(slopes)
        if not self.names or isinstance(leaf, Ratio):
            return None
        features = sides.X.numeric("X").shape[1]
        of_period = velocities = of_scales = None
        outer, circle = sides.unwound()
        if circle and circle.period.name in self.names:
            samples = outer.X.numeric("X").samples
            velocities = Points(circle.velocities(samples), FLOAT64).dense_core()
            of_period = self._of_logarithm(circle.period, sign=1, slots=features)
        per_feature = of_period is not None
        if leaf.scales and leaf.scales.name in self.names:
            per_feature |= isinstance(leaf.scales.number, np.ndarray)
            sign = -1 if isinstance(leaf.scales, Lengths) else 1
            of_scales = self._of_logarithm(leaf.scales, sign, features if per_feature else 1)
        of_parameters = [self.of_value(value) for value in leaf.parameters]
        return core.ProfileSlots(of_scales, per_feature, of_parameters, of_period, velocities)

    def _of_logarithm(self, value: Value, sign: int, slots: int) -> int:
        """For a number in whose logarithm, times this sign, the core differentiates."""
        entries = len(value.number) if isinstance(value.number, np.ndarray) else 1
        each = slots // entries
        return self.reserve(value.name, lambda: sign * value.slope / value.number, entries, each)

    def read(self, sums: Array) -> dict[str, Array]:
        """The derivative in each parameter, from sums whose last axis has the slots."""
        derivatives = {}
        for name in self.names:
            reserved = self._reserved[name]
            own = sums[..., reserved.slots]
            if reserved.slots_of_entry > 1:
                own = own.reshape(*own.shape[:-1], -1, reserved.slots_of_entry).sum(axis=-1)
            derivatives[name] = reserved.factor() * own if reserved.factor else own
        return derivatives
