"""Which parameters move, in which coordinates, and how far."""

import math
from collections.abc import Mapping
from copy import copy
from itertools import accumulate
from typing import Any

import numpy as np

from .._input.validation import as_number
from .._runtime.errors import Infeasible
from .._runtime.types import Array
from ..kernels._parameters import LOGARITHM, Declared, Role, Transform

# The likelihood has a local optimum each time that a change of period shifts the phase by a whole
# cycle across the samples' span. So a cautious step shifts it by only this share of a cycle.
_STRIDE_IN_CYCLES = 0.2
_LEAST_STRIDE = 2e-3  # However many cycles there are, a step may change a period by this share.
_ON_BOUND = 1e-9  # A coordinate that is this close to a bound has reached it.
_FOR_ZERO = -700  # The start of a logarithm whose value and lower bound are both zero.
_LARGEST_LOGARITHM = 660  # A kernel refuses a length scale that is much beyond this.
_LOG_REACH_OF_START = math.log(100)  # Restarts, and default bounds, reach this far around a start.
_LOG_OF_NOISE_INCREASE = 4  # `with_more_noise` multiplies the noise by e⁴, which is about 55.


def _as_interval(bound: Any, name: str, transform: Transform) -> Array:
    """Validate a user's ``(low, high)``, and return it in the coordinates of the search."""
    if isinstance(bound, str) or np.shape(bound) != (2,):
        raise ValueError(f'bounds[{name!r}] must be "fixed" or a pair (low, high), not {bound!r}.')
    low = as_number(bound[0], f"The lower bound of {name}", transform.above, strict=True)
    high = as_number(bound[1], f"The upper bound of {name}", low)
    return transform.to_coordinate(np.array([low, high]))


def as_bounds(bounds: Any) -> Mapping[str, Any]:
    if bounds is None:
        return {}
    if not isinstance(bounds, Mapping):
        raise TypeError(f"bounds must be a dictionary by parameter name, not {bounds!r}.")
    return bounds


def is_fixed(bounds: Mapping[str, Any], name: str) -> bool:
    bound = bounds.get(name)
    return isinstance(bound, str) and bound == "fixed"


def _interval(name: str, declared: Declared, bounds: Mapping[str, Any]) -> Any:
    """The lower and the upper bounds of a parameter as coordinates, or None if it does not move."""
    parameter = declared.parameter
    if is_fixed(bounds, name):
        return None
    if name in bounds:
        interval = _as_interval(bounds[name], name, parameter.transform)
        if not declared.movable:
            least = parameter.transform.above
            raise ValueError(f"To be bounded, {name} must start at a number above {least:g}.")
        return interval
    if declared.limits is not None:
        return declared.limits.T
    if declared.movable and not parameter.on_request:
        return parameter.default_bounds(declared.value)
    return None


class Space:
    """The free parameters of a model, as one vector of coordinates. It never changes.

    Attributes:
        free: The parameters that move, by name.
        places: For each free parameter, the slice of the vector that holds its coordinates.
        names: The parameter that each coordinate belongs to.
        start: The coordinates of the given values, clipped to the bounds.
        low: The lower bound of each coordinate.
        high: The upper bound of each coordinate.
        asked: The names that the user has bounded.
        is_sized: Which coordinates have bounds that follow from the data.
    """

    def __init__(self, parameters: Mapping[str, Declared], bounds: Any = None) -> None:
        bounds = as_bounds(bounds)
        if unknown := [name for name in bounds if name not in parameters]:
            names = ", ".join(parameters)
            raise ValueError(f"bounds names {unknown[0]!r}. The names are: {names}.")
        self.free: dict[str, Declared] = {}
        table = [np.empty((0, 3))]
        for name, declared in parameters.items():
            if (interval := _interval(name, declared, bounds)) is not None:
                self.free[name] = declared
                rows = np.empty((declared.value.size, 3))
                rows[:, 0] = declared.parameter.transform.to_coordinate(declared.value)
                rows[:, 1], rows[:, 2] = interval
                table.append(rows)
        start, self.low, self.high = np.concatenate(table).T
        self.start = self.clipped(np.where(np.isneginf(start), _FOR_ZERO, start))
        self.asked = {*bounds, *(name for name, own in self.free.items() if own.is_bounded_by_user)}

        sizes = [declared.value.size for declared in self.free.values()]
        ends = zip(self.free, sizes, accumulate(sizes), strict=True)
        self.places = {name: slice(end - size, end) for name, size, end in ends}
        owners = [name for name, declared in self.free.items() for _ in declared.value]
        self.names = np.array(owners)
        each = [self.free[name].parameter for name in owners]
        self._roles = {role: np.array([own.role is role for own in each], bool) for role in Role}
        self._is_logarithm = np.array([own.transform is LOGARITHM for own in each], bool)
        self._may_vanish = self.have(Role.AMPLITUDE) | self.have(Role.NOISE)
        self.is_sized = np.zeros(len(start), bool)
        self._spans = np.full(len(start), np.nan)

    def sized(self, low: Array, high: Array, spans: Array) -> "Space":
        """The same space, with these default bounds wherever they are not NaN.

        A start of 1 is what a parameter has when nobody has chosen it, and is clipped to them. Any
        other start widens them. `spans` has the range of the samples along each period.
        """
        is_open = [
            name not in self.asked and own.limits is None and own.parameter.bounds is None
            for name, own in self.free.items()
            for _ in own.value
        ]
        space, chosen = copy(self), np.where(self.start == 0, np.nan, self.start)
        space.is_sized = np.array(is_open, bool) & np.isfinite(low + high)
        space.low = np.where(space.is_sized, np.fmin(low, chosen - _LOG_REACH_OF_START), self.low)
        space.high = np.where(
            space.is_sized, np.fmax(high, chosen + _LOG_REACH_OF_START), self.high
        )
        space.start, space._spans = space.clipped(self.start), spans
        return space

    def have(self, role: Role) -> Array:
        """Which coordinates have this role."""
        return self._roles[role]

    def clipped(self, theta: Array) -> Array:
        return np.minimum(np.maximum(theta, self.low), self.high)

    def holds(self, theta: Array, slope: Array) -> Array:
        """Which coordinates lie on the bound towards which the slope points."""
        return np.abs(np.where(slope < 0, self.low, self.high) - theta) < _ON_BOUND

    def strides(self, theta: Array) -> Array:
        """How far each coordinate may go in a cautious step."""
        periods = self.have(Role.PERIOD) & (self._spans > 0)
        strides = np.ones(len(theta))
        if periods.any():
            shifts = _STRIDE_IN_CYCLES * np.exp(theta[periods]) / self._spans[periods]
            strides[periods] = np.clip(shifts, _LEAST_STRIDE, 1)
        return strides

    def near_start(self) -> Array:
        """The lower and the upper ends of the coordinates from which a search may restart."""
        return self.clipped(self.start + np.array([[-_LOG_REACH_OF_START], [_LOG_REACH_OF_START]]))

    def with_more_noise(self, theta: Array) -> Array:
        """The coordinates with the noise raised by a large factor, or to its upper bound."""
        return self.clipped(theta + _LOG_OF_NOISE_INCREASE * self.have(Role.NOISE))

    def numbers(self, theta: Array) -> Array:
        """The values of the parameters, one after another."""
        if not max(map(abs, theta.tolist()), default=0) < _LARGEST_LOGARITHM:
            sizes = np.where(self._may_vanish, theta, np.abs(theta))[self._is_logarithm]
            if not np.all(sizes < _LARGEST_LOGARITHM):
                raise Infeasible("A parameter is beyond the range of float64.")
        return np.exp(theta, out=theta.copy(), where=self._is_logarithm)

    def values(self, theta: Array) -> dict[str, Any]:
        """By name, each as a float or an array."""
        numbers = self.numbers(theta)
        found = {name: numbers[place] for name, place in self.places.items()}
        return {name: value if len(value) > 1 else value.item() for name, value in found.items()}

    def coordinates(self, values: Mapping[str, Any]) -> Array:
        """The inverse of `values`, clipped to the bounds."""
        numbers = np.hstack([values[name] for name in self.free])
        return self.clipped(np.log(numbers, out=numbers.copy(), where=self._is_logarithm))

    def chain(self, numbers: Array) -> Array:
        """The derivative of each of the `numbers` in its coordinate."""
        return np.where(self._is_logarithm, numbers, 1)

    def slopes(self, theta: Array, derivatives: Mapping[str, Array]) -> Array:
        """Derivatives in the coordinates, given those in the values along each last axis."""
        joined = np.concatenate([derivatives[name] for name in self.free], axis=-1)
        return joined * self.chain(self.numbers(theta))
