"""The numbers in a formula, each under the name of the parameter that sets it."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._input.validation import as_number, as_real
from .._runtime.types import Array, DType

# Within these, the reciprocal of a length scale is a normal number, and a difference so large that
# it overflows, or so small that it underflows, gives the kernel's limit.
LONGEST = {4: 1e30, 8: 1e290}
_FEW_FEATURES = 64  # On so few, the arithmetic of lists is quicker than that of NumPy.


class PowerLaw(NamedTuple):
    """The function ``(factor * parameter) ** power``."""

    factor: float
    power: float


@dataclass(slots=True)
class Value:
    """A number that is a kernel's parameter, or that follows from one by a `law`."""

    name: str  # That of the parameter, as in the whole kernel's `get_params`.
    number: Any  # A float, or an array with one for each feature.
    law: PowerLaw | None = None
    slope: float = 1  # The derivative of the number in the parameter.

    def follow(self, parameter: Any) -> None:
        """Become the number for this value of the parameter."""
        if self.law is None:
            self.number = parameter
        else:
            self.number = (self.law.factor * parameter) ** self.law.power
            self.slope = self.law.power * self.number / parameter if parameter else 0


@dataclass(slots=True)
class Lengths(Value):
    """Scales that divide the differences of features."""

    span: int = 1  # How many consecutive features of the points stand for one of the samples.


class Rate(Value):
    """A factor on a profile's metric."""


def as_scales(value: Any, name: str) -> float | Array:
    """Validate length scales or periods: a positive number, or one for each feature."""
    if type(value) is float or np.isscalar(value) or value is None:
        return as_number(value, name, 0, strict=True)
    scales = as_real(value, name).astype(float)
    if scales.ndim > 1 or scales.size == 0 or not 0 < scales.min() <= scales.max() < math.inf:
        raise ValueError(f"{name} must be a finite number above 0, or one per feature: {value!r}.")
    return scales.item() if scales.size == 1 else scales


def reciprocals(scales: float | Array, name: str, features: int, dtype: DType) -> float | Array:
    """In float64, once it is checked that the scales suit these features and this dtype."""
    longest = LONGEST[dtype.itemsize]
    if isinstance(scales, float):
        if 1 / longest <= scales <= longest:
            return 1 / scales
    elif len(scales) != features:
        raise ValueError(f"{name} has {len(scales)} entries and X has {features} features.")
    elif 1 / longest <= scales.min() and scales.max() <= longest:
        return 1 / scales
    raise ValueError(f"In {dtype}, {name} must lie between {1 / longest:g} and {longest:g}.")


def scale_factors(scales: Lengths | Rate | None, features: int, dtype: DType) -> list[float]:
    """What multiplies the differences of features: one for all, or one for each."""
    if not isinstance(scales, Lengths):
        return [1.0 if scales is None else scales.number]
    if isinstance(scales.number, np.ndarray) and len(scales.number) == features <= _FEW_FEATURES:
        lengths, longest = scales.number.tolist(), LONGEST[dtype.itemsize]
        if scales.span == 1 and 1 / longest <= min(lengths) and max(lengths) <= longest:
            return [1 / length for length in lengths]
    factors = reciprocals(scales.number, scales.name, features // scales.span, dtype)
    return [factors] if isinstance(factors, float) else factors.repeat(scales.span).tolist()
