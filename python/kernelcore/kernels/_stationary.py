"""Kernels that depend on x - y alone."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .._types import Array, DType, Points
from .._validation import as_number, as_real, check_choice
from ._base import Kernel
from ._plan import Plan

# Within these, the reciprocal of a length scale is a normal number, and a difference so large that
# it overflows, or so small that it underflows, gives the kernel's limit.
_LONGEST = {4: 1e30, 8: 1e290}


def as_scales(value: Any, name: str) -> float | Array:
    """One positive number, or a vector of them."""
    if type(value) is float or np.isscalar(value) or value is None:
        return as_number(value, name, 0, strict=True)
    scales = as_real(value, name).astype(float)
    if scales.ndim > 1 or scales.size == 0 or not np.all((scales > 0) & np.isfinite(scales)):
        raise ValueError(f"{name} must be a finite number above 0, or one per feature: {value!r}.")
    return scales.item() if scales.size == 1 else scales


def weights(scales: float | Array, name: str, features: int, dtype: DType) -> float | Array:
    """The reciprocals of `scales`, as a plan takes them."""
    longest = _LONGEST[dtype.itemsize]
    if isinstance(scales, float):
        if 1 / longest <= scales <= longest:
            return 1 / scales
    elif len(scales) != features:
        raise ValueError(f"{name} has {len(scales)} entries and X has {features} features.")
    elif 1 / longest <= scales.min() and scales.max() <= longest:
        return (1 / scales).astype(dtype)
    raise ValueError(f"In {dtype}, {name} must lie between {1 / longest:g} and {longest:g}.")


@dataclass(eq=False, repr=False)
class Stationary(Kernel):
    length_scale: Any = 1.0
    _profile: ClassVar[str]

    def _check(self) -> float | Array:
        return as_scales(self.length_scale, "length_scale")

    def _formula(self) -> tuple[str, tuple[float, ...], tuple[float, ...]]:
        """The native profile, its parameters and its settings."""
        return self._profile, (), ()

    def _plan(self, X: Points, Y: Points, dtype: DType) -> Plan:
        scaling = weights(self._check(), "length_scale", X.shape[1], dtype)
        profile, parameters, settings = self._formula()
        return profile, X, Y, scaling, parameters, settings


class RBF(Stationary):
    """Gaussian kernel, ``exp(-r² / 2)`` with ``r = ‖(x - y) / length_scale‖``.

    Args:
        length_scale: A number, or one per feature.
    """

    _profile = "gaussian"


class Laplacian(Stationary):
    """Laplacian kernel, ``exp(-‖(x - y) / length_scale‖₁)``.

    Args:
        length_scale: A number, or one per feature.
    """

    _profile = "laplacian"


_MATERN = {0.5: "matern12", 1.5: "matern32", 2.5: "matern52", math.inf: "gaussian"}


@dataclass(eq=False, repr=False)
class Matern(Stationary):
    """Matérn kernel, ``2^(1-nu) s^nu K_nu(s) / Γ(nu)``, ``s = √(2 nu) ‖(x - y) / length_scale‖``.

    Args:
        length_scale: A number, or one per feature.
        nu: Smoothness: 0.5, 1.5, 2.5, or infinity for the RBF kernel.
    """

    nu: float = 1.5

    def _check(self) -> float | Array:
        check_choice(self.nu, "nu", *_MATERN)
        return super()._check()

    def _formula(self) -> tuple[str, tuple[float, ...], tuple[float, ...]]:
        return _MATERN[self.nu], (), ()
