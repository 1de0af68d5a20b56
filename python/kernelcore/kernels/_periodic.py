"""The periodic kernel."""

from dataclasses import dataclass
from typing import Any, ClassVar

from .._runtime.types import Array
from ..formula._circle import Circle
from ..formula._profiles import GAUSSIAN
from ..formula._tree import Formula, Mapped, Profile
from ..formula._values import Lengths, Value, as_scales
from ._parameters import Parameter, Role
from ._stationary import Stationary


@dataclass(eq=False, repr=False)
class Periodic(Stationary):
    """The periodic kernel, ``exp(-2 Σ sin²(π (x_k - y_k) / period) / length_scale²)``.

    It models functions that repeat exactly. It places each feature on a circle and applies the RBF
    kernel there, so it is positive semi-definite for any number of features.

    Args:
        length_scale: How smooth the function is within one period. It is measured on the unit
            circle, and not in the unit of the feature. It is a positive number, or one for each
            feature.
        period: The distance after which the function repeats, in the unit of the feature. It is a
            positive number, or one for each feature.
    """

    period: Any = 1.0
    _parameters: ClassVar = {**Stationary._parameters, "period": Parameter(Role.PERIOD)}

    def _check(self) -> float | Array:
        as_scales(self.period, "period")
        return super()._check()

    def _formula(self, prefix: str = "") -> Formula:
        lengths = Lengths(prefix + "length_scale", self._check(), span=2)
        period = Value(prefix + "period", as_scales(self.period, "period"))
        return Mapped(Circle(period), Profile(GAUSSIAN, lengths))
