"""What a kernel declares of each parameter that a search may tune."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from .._runtime.types import Array


@dataclass(frozen=True)
class Transform:
    """The coordinate in which a search moves a parameter: its logarithm, or its value."""

    to_coordinate: Callable[[Array], Array]
    above: float  # Only values above this have a coordinate.
    reach: float  # How far the coordinate may go by default.


LOGARITHM = Transform(np.log, above=0, reach=math.log(1e5))
IDENTITY = Transform(np.positive, above=-math.inf, reach=math.inf)


class Role(Enum):
    """Which size of the data a parameter should match."""

    LENGTH = auto()  # The distances between the samples.
    AMPLITUDE = auto()  # The variance of the targets.
    NOISE = auto()  # A share of the targets' variance.
    PERIOD = auto()  # A peak of the spectrum. A small change shifts the phase by much.
    SHAPE = auto()  # No size.


@dataclass(frozen=True)
class Parameter:
    """A continuous parameter: a number, or one for each feature.

    Attributes:
        bounds: The default bounds, which are widened to include the start. If they are None, the
            default follows from the data. Where the data give no size, it is the smallest interval
            that holds the start and 1, extended on each side by the transform's reach.
        on_request: It moves only if the user bounds it.
    """

    role: Role = Role.SHAPE
    transform: Transform = LOGARITHM
    bounds: tuple[float, float] | None = None
    on_request: bool = False

    def default_bounds(self, start: Array) -> tuple[Array, Array]:
        """The lower and upper bounds as coordinates, before the data have had their say."""
        least, most = self.bounds or (1, 1)
        reach = 0 if self.bounds else self.transform.reach
        low = self.transform.to_coordinate(np.minimum(start, least)) - reach
        return low, self.transform.to_coordinate(np.maximum(start, most)) + reach


@dataclass(frozen=True)
class Declared:
    """A parameter with its present value, as a vector.

    Attributes:
        limits: The kernel's own bounds, as a row of two coordinates for each entry of the value.
        is_bounded_by_user: Whether those are not the defaults.
    """

    parameter: Parameter
    value: Array
    frozen: bool = False
    limits: Array | None = None
    is_bounded_by_user: bool = False

    @property
    def movable(self) -> bool:
        if self.limits is not None:
            return True
        inside = (self.value > self.parameter.transform.above) & np.isfinite(self.value)
        return not self.frozen and bool(inside.all())
