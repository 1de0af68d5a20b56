"""The radial functions of SciPy's `RBFInterpolator`."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from .._input.validation import as_number
from ..formula._profiles import GAUSSIAN, Metric, Traits, correlation
from ..formula._tree import Formula, Profile
from ..formula._values import Lengths
from ._base import Kernel


class RadialFunction(NamedTuple):
    """A function of r, the distance times epsilon.

    Attributes:
        power: If another epsilon only multiplies it, up to a polynomial: the power of that factor.
        length: The r at which the argument of its profile is 1.
    """

    traits: Traits
    power: int | None = None
    length: float = 1.0

    def profile(self, unit: float) -> Profile:
        """Given the distance at which r is 1."""
        return Profile(self.traits, Lengths("1 / epsilon", unit * self.length))

    def peak(self, r: float) -> float:
        """About the largest size that it has up to r, and never 0."""
        if self.power is None:
            return math.hypot(1, r) if self.traits.grows else 1
        has_logarithm = self.power % 2 == 0
        size = math.prod([r] * self.power) * (
            max(abs(math.log(r or 1)), 0.5) if has_logarithm else 1
        )
        return size or 1


def _growing(name: str, least_degree: int, smoothness: float) -> Traits:
    return Traits(name, Metric.EUCLIDEAN, smoothness=smoothness, least_degree=least_degree)


RADIAL_FUNCTIONS = {
    "linear": RadialFunction(_growing("linear_spline", least_degree=0, smoothness=0.5), power=1),
    "thin_plate_spline": RadialFunction(
        _growing("thin_plate_spline", least_degree=1, smoothness=1), power=2
    ),
    "cubic": RadialFunction(_growing("cubic", least_degree=1, smoothness=1.5), power=3),
    "quintic": RadialFunction(_growing("quintic", least_degree=2, smoothness=2.5), power=5),
    "multiquadric": RadialFunction(_growing("multiquadric", least_degree=0, smoothness=math.inf)),
    "inverse_multiquadric": RadialFunction(
        correlation("inverse_multiquadric", smoothness=math.inf)
    ),
    "inverse_quadratic": RadialFunction(correlation("inverse_quadratic", smoothness=math.inf)),
    "gaussian": RadialFunction(GAUSSIAN, length=math.sqrt(0.5)),
}


@dataclass(eq=False, repr=False)
class _Spline(Kernel):
    """One of those functions, for the calls that need only its entries."""

    name: str
    epsilon: float = 1.0

    def _check(self) -> float:
        return as_number(self.epsilon, "epsilon", 0, strict=True)

    def _formula(self, prefix: str = "") -> Formula:
        return RADIAL_FUNCTIONS[self.name].profile(1 / self._check())
