"""Kernels for histograms."""

from dataclasses import dataclass

from .._types import FLOAT64, Array, DType, Points
from .._validation import as_number
from ._base import Kernel
from ._gradient import LOG_METRIC, Contract, slope
from ._plan import Plan, both, formula
from ._points import entries


def _histograms(points: Points, name: str) -> Points:
    if entries(points).min(initial=0) < 0:
        raise ValueError(f"Negative values in data: a chi-squared kernel needs {name} >= 0.")
    return points


@dataclass(eq=False, repr=False)
class Chi2(Kernel):
    """Chi-squared kernel, ``exp(-gamma Σ (x_k - y_k)² / (x_k + y_k))``, for x, y ≥ 0."""

    gamma: float = 1.0

    def _check(self) -> float:
        return as_number(self.gamma, "gamma", 0)

    def _plan(self, X: Points, Y: Points, dtype: DType) -> Plan:
        X, Y = both(_histograms, X, Y)
        gamma = self._check()
        return formula("chi2", X, Y, gamma) if gamma else ("constant", 1.0)

    def _gradient(self, name: str, X: Points, contract: Contract) -> Array:
        return contract(slope(self._plan(X, X, FLOAT64), LOG_METRIC))


class _AdditiveChi2(Kernel):
    """``-Σ (x_k - y_k)² / (x_k + y_k)``, which is positive definite only on sums of zero."""

    def _plan(self, X: Points, Y: Points, dtype: DType) -> Plan:
        return formula("additive_chi2", *both(_histograms, X, Y))
