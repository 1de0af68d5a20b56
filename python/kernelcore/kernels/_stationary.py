"""Kernels that depend on x - y alone."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from .._input.validation import as_number
from .._runtime.types import Array
from ..formula._profiles import EXPONENTIAL, GAUSSIAN, Metric, Traits, correlation
from ..formula._tree import Differenced, Formula, Profile
from ..formula._values import Lengths, Value, as_scales
from ._base import Kernel
from ._bessel import matern_table
from ._parameters import Parameter, Role


@dataclass(eq=False, repr=False)
class Stationary(Kernel):
    """The native profile `_profile`, on differences over `length_scale`.

    Any further parameters that a subclass declares go to the profile, in their order.
    """

    length_scale: Any = 1.0
    _profile: ClassVar[Traits]
    _parameters: ClassVar = {"length_scale": Parameter(Role.LENGTH)}

    def _check(self) -> float | Array:
        return as_scales(self.length_scale, "length_scale")

    def _length_scales(self) -> list[float | Array]:
        return [self._check()]

    def _lengths(self, prefix: str) -> Lengths:
        return Lengths(prefix + "length_scale", self._check())

    def _formula(self, prefix: str = "") -> Formula:
        further = []
        for name in self._parameters:
            if name != "length_scale":
                further.append(Value(prefix + name, as_number(getattr(self, name), name)))
        return Profile(self._profile, self._lengths(prefix), further)


class RBF(Stationary):
    """The Gaussian kernel, ``exp(-r² / 2)`` with ``r = ‖(x - y) / length_scale‖``.

    It models very smooth functions. In scikit-learn's terms, ``gamma = 1 / (2 length_scale²)``.

    Args:
        length_scale: The distance over which samples remain similar. It is a positive number, or
            one for each feature.
    """

    _profile = GAUSSIAN


class Laplacian(Stationary):
    """The Laplacian kernel, ``exp(-‖(x - y) / length_scale‖₁)``.

    It uses the Manhattan distance, and models functions that are continuous but rough. In
    scikit-learn's terms, ``gamma = 1 / length_scale``.

    Args:
        length_scale: The distance over which samples remain similar. It is a positive number, or
            one for each feature.
    """

    _profile = correlation("laplacian", Metric.MANHATTAN, smoothness=0.5, markov_order=1)


# Beyond these a rational quadratic kernel is constant or Gaussian to the last digit, and float32
# would overflow.
_SMALLEST_ALPHA, _LARGEST_ALPHA = 1e-20, 1e20

_MATERN_IN_CLOSED_FORM = {
    0.5: EXPONENTIAL,
    1.5: correlation("matern32", smoothness=1.5, markov_order=2),
    2.5: correlation("matern52", smoothness=2.5, markov_order=3),
    math.inf: GAUSSIAN,
}


def matern_profile(lengths: Lengths, nu: float) -> Profile:
    if nu in _MATERN_IN_CLOSED_FORM:
        return Profile(_MATERN_IN_CLOSED_FORM[nu], lengths)
    nu = as_number(nu, "nu", 0, strict=True)
    return Profile(correlation("matern", smoothness=nu), lengths, settings=matern_table(nu))


@dataclass(eq=False, repr=False)
class Matern(Stationary):
    """The Matérn kernel, which models functions of a chosen smoothness.

    It is ``2^(1-nu) s^nu K_nu(s) / Γ(nu)``, where ``s = √(2 nu) ‖(x - y) / length_scale‖`` and K_nu
    is the modified Bessel function of the second kind.

    Args:
        length_scale: The distance over which samples remain similar. It is a positive number, or
            one for each feature.
        nu: The smoothness, which must be above 0. The default, 1.5, models functions that can be
            differentiated once, and infinity gives the `RBF` kernel. The values 0.5, 1.5, 2.5 and
            infinity have closed forms, and are faster than the rest.
    """

    nu: float = 1.5
    _parameters: ClassVar = {**Stationary._parameters, "nu": Parameter(on_request=True)}

    def _smoothness(self) -> float:
        infinite = isinstance(self.nu, (float, np.floating)) and self.nu == math.inf
        return math.inf if infinite else as_number(self.nu, "nu", 0, strict=True)

    def _check(self) -> float | Array:
        self._smoothness()
        return super()._check()

    def _formula(self, prefix: str = "") -> Formula:
        at, nu = partial(matern_profile, self._lengths(prefix)), self._smoothness()
        return Differenced(at(nu), Value(prefix + "nu", nu), at)


@dataclass(eq=False, repr=False)
class RationalQuadratic(Stationary):
    """The rational quadratic kernel, which mixes RBF kernels of many length scales.

    It is ``(1 + r² / (2 alpha))^-alpha``, where ``r = ‖(x - y) / length_scale‖``.

    Args:
        length_scale: The distance over which samples remain similar. It is a positive number, or
            one for each feature.
        alpha: A positive number that sets how alike the mixed length scales are. The larger it is,
            the closer the kernel comes to `RBF`.
    """

    alpha: float = 1.0
    _profile = correlation("rational_quadratic", smoothness=math.inf)
    _parameters: ClassVar = {**Stationary._parameters, "alpha": Parameter()}

    def _check(self) -> float | Array:
        as_number(self.alpha, "alpha", 0, strict=True)
        return super()._check()

    def _formula(self, prefix: str = "") -> Formula:
        lengths = self._lengths(prefix)
        alpha = min(max(float(self.alpha), _SMALLEST_ALPHA), _LARGEST_ALPHA)
        return Profile(self._profile, lengths, [Value(prefix + "alpha", alpha)])
