"""Where an engine puts the derivatives that a lowering asks of it, and how they are read."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from .._runtime.types import Array
from ..formula._circle import Circle
from ..formula._tree import Differenced, Formula, Lookup, Profile
from ..formula._values import Lengths, Value

# The step of a central difference, in its parameter's unit or as a share of its value.
_DIFFERENCE_STEP = 1e-4

# It is a function, since a template changes the numbers of a formula that is already lowered.
_Factor: TypeAlias = Callable[[], float | Array]


@dataclass(slots=True)
class _Reservation:
    slots: slice
    slots_of_entry: int  # The sums in so many adjacent slots add up to one entry's.
    factor: _Factor | None  # On that sum, to give the derivative in the parameter.


class ProfileSlots(NamedTuple):
    """The first slot of each number of a profile, or None if its derivative is not wanted."""

    of_scales: int | None  # In the logarithms of the factors on the differences.
    per_feature: bool  # Whether the scales and the period have a slot for each feature.
    of_parameters: list[int | None]
    of_period: int | None  # In its logarithm.


class Difference(NamedTuple):
    """The slot gets the matrix of `above` less that of `below`."""

    slot: int
    below: Formula
    above: Formula


class ParameterSlots:
    """The derivatives that are wanted of one matrix, in the named parameters.

    Attributes:
        count: The number of slots, which are the places in the engine's one vector of sums.
    """

    def __init__(self, names: Collection[str] = ()) -> None:
        self.names, self.count = names, 0
        self._reserved: dict[str, _Reservation] = {}
        # For parameters that share their slots, the function from all sums to their derivatives.
        self._readers: dict[str, Callable[[Array], Array]] = {}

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

    def of_profile(self, leaf: Profile, features: int, circle: Circle | None) -> ProfileSlots:
        """For points of so many features, which `circle` may have put on circles."""
        of_period = of_scales = None
        if circle and circle.period.name in self.names:
            of_period = self._of_logarithm(circle.period, sign=1, slots=features)
        per_feature = of_period is not None
        if leaf.scales and leaf.scales.name in self.names:
            per_feature |= isinstance(leaf.scales.number, np.ndarray)
            sign = -1 if isinstance(leaf.scales, Lengths) else 1
            of_scales = self._of_logarithm(leaf.scales, sign, features if per_feature else 1)
        of_parameters = [self.of_value(value) for value in leaf.parameters]
        return ProfileSlots(of_scales, per_feature, of_parameters, of_period)

    def of_lookup(self, leaf: Lookup) -> int | None:
        """The first of the slots for the lower triangle of its table."""
        if not (leaf.variances.name in self.names or leaf.loadings.name in self.names):
            return None
        labels = np.size(leaf.variances.number)
        own = slice(self.count, self.count + labels * (labels + 1) // 2)
        self.count = own.stop
        self._readers[leaf.variances.name] = lambda sums: leaf.covariance().in_variances(
            sums[..., own]
        )
        self._readers[leaf.loadings.name] = lambda sums: leaf.covariance().in_loadings(
            sums[..., own]
        )
        return own.start

    def of_difference(self, node: Differenced) -> Difference | None:
        if node.value.name not in self.names:
            return None
        number = node.value.number
        step = _DIFFERENCE_STEP * (number if node.is_relative else 1)
        slot = self.reserve(node.value.name, factor=lambda: 1 / (2 * step))
        return Difference(slot, node.at(number - step), node.at(number + step))

    def _of_logarithm(self, value: Value, sign: int, slots: int) -> int:
        """For a number in whose logarithm, times this sign, the core differentiates."""
        entries = len(value.number) if isinstance(value.number, np.ndarray) else 1
        each = slots // entries
        return self.reserve(value.name, lambda: sign * value.slope / value.number, entries, each)

    def read(self, sums: Array) -> dict[str, Array]:
        """The derivative in each parameter, from sums whose last axis has the slots."""
        derivatives = {}
        for name in self.names:
            if name in self._readers:
                derivatives[name] = self._readers[name](sums)
                continue
            reserved = self._reserved[name]
            own = sums[..., reserved.slots]
            if reserved.slots_of_entry > 1:
                own = own.reshape(*own.shape[:-1], -1, reserved.slots_of_entry).sum(axis=-1)
            derivatives[name] = reserved.factor() * own if reserved.factor else own
        return derivatives
