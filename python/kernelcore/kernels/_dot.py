"""Kernels that depend on x · y."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._input.samples import divide_rows, largest_in_rows
from .._input.validation import as_number
from .._runtime.types import Array, Samples
from ..engines.cpu._points import Points
from ..formula._maps import PointMap, PointSet
from ..formula._profiles import Metric, Traits
from ..formula._tree import DOT_PRODUCT, Formula, Mapped, Profile, Ratio
from ..formula._values import Rate, Value
from ._base import Kernel
from ._parameters import Parameter

# While a row's largest entry lies between these and their reciprocals, no product leaves the range.
_LARGEST_ENTRY = {4: 1e15, 8: 1e140}

_SIGMOID = Traits("sigmoid", Metric.DOT_PRODUCT)
_POLYNOMIAL = Traits("polynomial", Metric.DOT_PRODUCT)
_AFFINE = Traits("polynomial", Metric.DOT_PRODUCT, is_linear=True)


class Linear(Kernel):
    """The linear kernel, ``x · y``, which models linear functions through the origin."""

    def _formula(self, prefix: str = "") -> Formula:
        return DOT_PRODUCT


def _has_extreme_rows(points: PointSet, name: str) -> bool:
    """Whether a row that is not zero has its largest entry out of range."""
    if points.is_narrow:
        return False
    limit, norms = _LARGEST_ENTRY[points.dtype.itemsize], points.squared_norms(name)
    # The norms, which the kernel needs anyway, clear nearly every row.
    suspects = np.flatnonzero((norms > limit**2) | (norms < points.shape[1] / limit**2))
    if not suspects.size:
        return False
    largest = largest_in_rows(points.samples[suspects])
    return bool(np.any((largest > limit) | ((largest > 0) & (largest < 1 / limit))))


class _RescaleExtremeRows(PointMap):
    key = "rescale extreme rows"

    def apply(self, points: PointSet, name: str) -> Samples:
        points = points.numeric(name)
        if not _has_extreme_rows(points, name):
            return points.stored
        return divide_rows(points.samples, largest_in_rows(points.samples))

    def pull_back(self, samples: Array, slopes: Array) -> Array:
        """The divisors count as constants, since a cosine does not depend on them."""
        if not _has_extreme_rows(Points(samples, samples.dtype), "X"):
            return slopes
        return divide_rows(slopes, largest_in_rows(samples))


class Cosine(Kernel):
    """The cosine kernel, ``x · y / (‖x‖ ‖y‖)``, which compares the directions of samples.

    It is 0 if either sample is a zero vector.
    """

    def _formula(self, prefix: str = "") -> Formula:
        return Mapped(_RescaleExtremeRows(), Ratio("cosine", ignores_norms=True))


class _RefuseExtremeRows(PointMap):
    key = "refuse extreme rows"

    def apply(self, points: PointSet, name: str) -> Samples:
        points, limit = points.numeric(name), _LARGEST_ENTRY[points.dtype.itemsize]
        if _has_extreme_rows(points, name):
            raise ValueError(
                f"For Tanimoto in {points.dtype}, each row of {name} must be zero or have its "
                f"largest entry between {1 / limit:g} and {limit:g}. Scale all rows by one factor."
            )
        return points.stored


class Tanimoto(Kernel):
    """The Tanimoto kernel, ``x · y / (‖x‖² + ‖y‖² - x · y)``.

    On vectors of zeros and ones, such as molecular fingerprints, it is the Jaccard similarity. It
    is 1 if both samples are zero vectors.
    """

    def _formula(self, prefix: str = "") -> Formula:
        return Mapped(_RefuseExtremeRows(), Ratio("tanimoto"))


def _affine(prefix: str, gamma: float, coef0: float) -> tuple[Value, Value]:
    return Rate(prefix + "gamma", gamma), Value(prefix + "coef0", coef0)


@dataclass(eq=False, repr=False)
class Sigmoid(Kernel):
    """The sigmoid kernel, ``tanh(gamma x · y + coef0)``. It is not positive semi-definite.

    Args:
        gamma: The factor on the dot product, which must not be negative.
        coef0: The constant that is added to it.
    """

    gamma: float = 1.0
    coef0: float = 1.0
    _parameters: ClassVar = {"gamma": Parameter(), "coef0": Parameter()}

    def _check(self) -> tuple[float, float]:
        return as_number(self.gamma, "gamma", 0), as_number(self.coef0, "coef0")

    def _formula(self, prefix: str = "") -> Formula:
        return Profile(_SIGMOID, parameters=_affine(prefix, *self._check()))


@dataclass(eq=False, repr=False)
class Polynomial(Kernel):
    """The polynomial kernel, ``(gamma x · y + coef0) ** degree``.

    It is positive semi-definite if `degree` is a whole number and `coef0` is not negative.

    Args:
        degree: The exponent, which must not be negative.
        gamma: The factor on the dot product, which must not be negative.
        coef0: The constant that is added to it. With 0, the kernel has no terms of lower degree.
    """

    degree: float = 3
    gamma: float = 1.0
    coef0: float = 1.0
    _parameters: ClassVar = {"gamma": Parameter(), "coef0": Parameter()}

    def _check(self) -> tuple[float, float, float]:
        return (
            as_number(self.degree, "degree", 0),
            as_number(self.gamma, "gamma", 0),
            as_number(self.coef0, "coef0"),
        )

    def _formula(self, prefix: str = "") -> Formula:
        degree, gamma, coef0 = self._check()
        traits = _AFFINE if degree == 1 else _POLYNOMIAL
        return Profile(traits, parameters=_affine(prefix, gamma, coef0), settings=(degree,))
