"""Length scales and periods: a positive number, or one for each feature."""

import math
from typing import Any

import numpy as np

from .._input.validation import as_number, as_real
from .._runtime.types import Array, DType

# Within these, the reciprocal of a length scale is a normal number, and a difference so large that
# it overflows, or so small that it underflows, gives the kernel's limit.
LONGEST = {4: 1e30, 8: 1e290}


def as_scales(value: Any, name: str) -> float | Array:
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
