"""Which parameters of a Gaussian process move, and how far.

Nothing here knows a parameter by its name: each is declared by its kernel or its noise model.
"""

import math
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from ..._input.validation import as_number
from ..._runtime.types import Array
from ...kernels._parameters import Declared, Role, Transform
from ...matrices._dense import finite
from ._prior import Prior

# If a search fails because its start has the wrong scale, another starts with the amplitude at the
# targets' mean square. It tries the noise at these shares of the targets' variance, and the length
# scales at these shares of the samples' span.
_SHARES_OF_VARIANCE = 0.1, 1e-3
_SHARES_OF_SPAN = np.geomspace(1e-3, 1, 7)
# The likelihood has a local optimum each time that a change of period shifts the phase by a whole
# cycle across the samples' span. So a cautious step shifts it by only this share of a cycle.
_STRIDE_IN_CYCLES = 0.2
_LEAST_STRIDE = 2e-3  # However many cycles there are, a step may change a period by this share.
_FOR_ZERO = -700  # The start of a logarithm whose value and lower bound are both zero.
_REACH_OF_RESTARTS = math.log(100)
_LOG_OF_NOISE_INCREASE = 4  # `Space.louder` multiplies the noise by e⁴, which is about 55.


def _as_interval(bound: Any, name: str, transform: Transform) -> Array:
    """Validate a user's ``(low, high)``, and return it in the coordinates of the search."""
    if isinstance(bound, str) or np.shape(bound) != (2,):
        raise ValueError(f'bounds[{name!r}] must be "fixed" or a pair (low, high), not {bound!r}.')
    low = as_number(bound[0], f"The lower bound of {name}", transform.above, strict=True)
    high = as_number(bound[1], f"The upper bound of {name}", low)
    return transform.to_coordinate(np.array([low, high]))


@dataclass
class End:
    """Where a climb has ended."""

    theta: Array
    value: float
    slope: Array
    steps: int
    converged: bool


class Space:
    """The free parameters of a prior, as one vector of coordinates. It never changes.

    Attributes:
        free: The parameters that move, by name.
        start: The coordinates of the prior, clipped to the bounds.
        low: The lower bound of each coordinate.
        high: The upper bound of each coordinate.
        places: For each free parameter, the slice of the vector that holds its coordinates.
        names: The parameter that each coordinate belongs to.
        asked: The names that the user has bounded.
    """

    def __init__(
        self, prior: Prior, bounds: Any, span: float = 1, power: float = 1, variance: float = 1
    ) -> None:
        """Default bounds cover the samples' `span`, and the targets' mean square and variance."""
        self.prior, self.span, self.power, self.variance = prior, span, power, variance
        typical = {
            Role.LENGTH: [span],
            Role.AMPLITUDE: [power, variance],
            Role.NOISE: [power, variance],
            Role.PERIOD: [],
            Role.SHAPE: [],
        }
        if not isinstance(bounds := {} if bounds is None else bounds, Mapping):
            raise TypeError(f"bounds must be a dictionary by parameter name, not {bounds!r}.")
        everything = prior.parameters()
        if unknown := [name for name in bounds if name not in everything]:
            names = ", ".join(everything)
            raise ValueError(f"bounds names {unknown[0]!r}. The names are: {names}.")
        self.free: dict[str, Declared] = {}
        self.asked, table = set(bounds), [np.empty((0, 3))]
        for name, declared in everything.items():
            parameter, transform = declared.parameter, declared.parameter.transform
            if isinstance(bounds.get(name), str) and bounds[name] == "fixed":
                continue
            if name in bounds:
                low, high = _as_interval(bounds[name], name, transform)
                if not declared.movable:
                    raise ValueError(
                        f"To be bounded, {name} must start at a number above {transform.above:g}."
                    )
            elif declared.limits is not None:
                low, high = declared.limits.T
                if declared.is_bounded_by_user:
                    self.asked.add(name)
            elif declared.movable and not parameter.on_request:
                low, high = parameter.default_bounds(declared.value, *typical[parameter.role])
            else:
                continue
            self.free[name] = declared
            start = transform.to_coordinate(declared.value)
            table.append(rows := np.empty((len(start), 3)))
            rows[:, 0], rows[:, 1], rows[:, 2] = start, low, high
        start, self.low, self.high = np.concatenate(table).T
        self.start = np.where(np.isneginf(start), _FOR_ZERO, start).clip(self.low, self.high)
        sizes = [free.value.size for free in self.free.values()]
        ends = zip(self.free, sizes, accumulate(sizes), strict=True)
        self.places = {name: slice(end - size, end) for name, size, end in ends}
        self.names = np.array([name for name, free in self.free.items() for _ in free.value])

    def with_jitter(self, jitter: float) -> "Space":
        """The same space around a prior whose fixed noise is larger."""
        space = copy(self)
        space.prior = self.prior.with_jitter(jitter)
        return space

    def have(self, role: Role) -> Array:
        """Which coordinates have this role."""
        return np.array([self.free[name].parameter.role is role for name in self.names], bool)

    def strides(self, coordinates: Array) -> Array:
        """How far each coordinate may go in a cautious step."""
        periods = self.have(Role.PERIOD)
        shifts = _STRIDE_IN_CYCLES * np.exp(coordinates * periods) / self.span
        return np.where(periods, np.clip(shifts, _LEAST_STRIDE, 1), 1)

    def near_start(self) -> Array:
        """The lower and the upper ends of the coordinates from which a search may restart."""
        reach = np.array([[-_REACH_OF_RESTARTS], [_REACH_OF_RESTARTS]])
        return np.clip(self.start + reach, self.low, self.high)

    def louder(self, coordinates: Array) -> Array:
        """The coordinates with the noise raised by a large factor, or to its upper bound."""
        return np.minimum(coordinates + _LOG_OF_NOISE_INCREASE * self.have(Role.NOISE), self.high)

    def scaled_starts(self) -> list[Array]:
        """Starts that suit the scale of the data, for use if the given start has failed.

        There is one array for each level of noise, and its rows try a range of length scales.
        """
        start = self.start.copy()
        if (amplitudes := self.have(Role.AMPLITUDE)).any():
            start[amplitudes] += math.log(self.power) - start[amplitudes].max()
        lengths, shifts = self.have(Role.LENGTH), np.zeros(1)
        if lengths.any():
            shifts = np.log(self.span * _SHARES_OF_SPAN) - start[lengths].mean()
        rows, noise = start + np.outer(shifts, lengths), self.have(Role.NOISE)
        return [
            np.clip(np.where(noise, math.log(share * self.variance), rows), self.low, self.high)
            for share in _SHARES_OF_VARIANCE[: 2 if noise.any() else 1]
        ]

    def at(self, coordinates: Array) -> Prior:
        values = self._values(coordinates)
        return self.prior.with_values({k: v if len(v) > 1 else v.item() for k, v in values.items()})

    def slopes(self, coordinates: Array, derivatives: dict[str, Array]) -> Array:
        """Gradients at these coordinates, given rows of derivatives in the parameters' values."""
        parts = [
            derivatives[name] * self.free[name].parameter.transform.slope(value)
            for name, value in self._values(coordinates).items()
        ]
        return finite(np.concatenate(parts, axis=-1))

    def gradient(self, coordinates: Array, derivatives: dict[str, Array]) -> Array:
        """The gradient in the coordinates, which is the sum of the rows of `slopes`."""
        return self.slopes(coordinates, derivatives).sum(axis=0) if self.free else np.empty(0)

    def _values(self, coordinates: Array) -> dict[str, Array]:
        return {
            name: declared.parameter.transform.to_value(coordinates[self.places[name]])
            for name, declared in self.free.items()
        }
