"""Kernels for histograms."""

import math
from dataclasses import dataclass
from typing import ClassVar

from .._input.samples import entries
from .._input.validation import as_number
from .._runtime.types import Samples
from ..formula._maps import PointMap, PointSet
from ..formula._profiles import ADDITIVE_CHI2, Metric, correlation
from ..formula._tree import Formula, Level, Mapped, Profile
from ..formula._values import Rate, Value
from ._base import Kernel
from ._parameters import Parameter

_CHI2 = correlation("chi2", Metric.CHI_SQUARED, smoothness=math.inf)


class _RefuseNegatives(PointMap):
    key = "refuse negatives"

    def apply(self, points: PointSet, name: str) -> Samples:
        samples = points.numeric(name).stored
        values = entries(samples)
        if values.size and values.min() < 0:
            raise ValueError(f"Negative values in data: a chi-squared kernel needs {name} >= 0.")
        return samples


@dataclass(eq=False, repr=False)
class Chi2(Kernel):
    """The chi-squared kernel, ``exp(-gamma Σ (x_k - y_k)² / (x_k + y_k))``.

    It compares histograms, so the samples must have no negative entries.

    Args:
        gamma: How quickly the kernel falls as histograms differ. It must not be negative.
    """

    gamma: float = 1.0
    _parameters: ClassVar = {"gamma": Parameter()}

    def _check(self) -> float:
        return as_number(self.gamma, "gamma", 0)

    def _formula(self, prefix: str = "") -> Formula:
        gamma = self._check()
        if not gamma:  # Zero times a distance that overflows would be NaN.
            return Mapped(_RefuseNegatives(), Level(Value("", 1.0)))
        return Mapped(_RefuseNegatives(), Profile(_CHI2, Rate(prefix + "gamma", gamma)))


class _AdditiveChi2(Kernel):
    """``-Σ (x_k - y_k)² / (x_k + y_k)``, which is positive definite only on sums of zero."""

    def _formula(self, prefix: str = "") -> Formula:
        return Mapped(_RefuseNegatives(), Profile(ADDITIVE_CHI2))
