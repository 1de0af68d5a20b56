"""An interpolation problem, in the units in which it is solved.

Epsilon only multiplies a scale-invariant profile. So its unit of length is the diameter of the
points, which keeps every entry below 1 whatever their units are, and the smoothing makes up for it.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._runtime.native import core
from ..._runtime.types import FLOAT64, Array
from ...engines.cpu._points import Points
from ...engines.cpu._splines import Monomials
from ...formula._tree import Profile
from ...kernels._splines import RadialFunction
from ...matrices._dense import transposed
from ...solvers.conditional._system import ConditionalSystem
from ._arguments import monomial_powers

# A point with more on its diagonal has no say either, and the square of this is still finite.
_MOST_SHIFT = 1e100
_LARGEST_FACTOR = 1e290


class Basis(NamedTuple):
    """The functions that make up a spline.

    Attributes:
        unit: The distance at which the argument of the radial function is 1.
        frame: That of `Monomials`.
        peak: About the largest value of the radial function between the points.
        smoothing_unit: The smoothing that adds 1 to the diagonal.
    """

    function: RadialFunction
    epsilon: float
    degree: int
    unit: float
    frame: Array
    diameter: float
    peak: float
    smoothing_unit: float

    @classmethod
    def of(cls, points: Array, function: RadialFunction, epsilon: float, degree: int) -> "Basis":
        frame, diameter = core.measure_frame(points)
        diameter, power = diameter or 1.0, function.power
        # Another epsilon adds r² to the thin plate's profile, which only a linear part absorbs.
        if power is None or (power % 2 == 0 and degree < function.traits.least_degree):
            peak = function.peak(epsilon * diameter)
            return cls(function, epsilon, degree, 1 / epsilon, frame, diameter, peak, 1.0)
        factor = min(
            max(math.prod([epsilon * diameter] * power), 1 / _LARGEST_FACTOR), _LARGEST_FACTOR
        )
        return cls(function, epsilon, degree, diameter, frame, diameter, function.peak(1), factor)

    @property
    def is_definite(self) -> bool:
        return self.degree >= self.function.traits.least_degree

    def on(self, points: Array) -> "Basis":
        return Basis.of(points, self.function, self.epsilon, self.degree)

    def made_definite(self) -> "Basis":
        return self._replace(degree=max(self.degree, self.function.traits.least_degree))

    def profile(self) -> Profile:
        return self.function.profile(self.unit)

    def powers(self) -> Array:
        return monomial_powers(self.frame.shape[1], self.degree)

    def shift(self, smoothing: Array) -> Array:
        """What the smoothing adds to the diagonal."""
        if not np.count_nonzero(smoothing):
            return smoothing
        with np.errstate(all="ignore"):
            return np.minimum(smoothing / self.smoothing_unit, _MOST_SHIFT)

    def system(self, points: Array, shift: Array) -> ConditionalSystem:
        powers = self.powers()
        needed = powers if self.is_definite else self.made_definite().powers()
        monomials = Monomials(needed, self.frame)
        return ConditionalSystem(
            self.profile(), self.peak, Points(points, FLOAT64), monomials, len(powers), shift
        )


class Observations(NamedTuple):
    """Each array has a row for each point. The values have a column for each output."""

    points: Array
    values: Array
    shift: Array

    def take(self, rows: Array) -> "Observations":
        return Observations(*(array.take(rows, axis=0) for array in self))

    def targets(self) -> Array:
        """A row for each output."""
        return transposed(self.values)
