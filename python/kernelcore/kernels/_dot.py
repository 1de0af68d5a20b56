"""Kernels that depend on x · y."""

from dataclasses import dataclass

import numpy as np

from .._types import FLOAT64, Array, DType, Points
from .._validation import as_number
from ._base import Kernel
from ._gradient import LOG_PARAMETER, Contract, slope
from ._plan import Plan, both, formula
from ._points import divide_rows, largest_in_rows, squared_norms


class Linear(Kernel):
    """Linear kernel, ``x · y``."""

    def _plan(self, X: Points, Y: Points, dtype: DType) -> Plan:
        return formula("linear", X, Y)


def _unit_rows(points: Points, name: str) -> Points:
    points = divide_rows(points, largest_in_rows(points))  # So that no square leaves the range.
    return divide_rows(points, np.sqrt(squared_norms(points)))


class Cosine(Kernel):
    """Cosine kernel, ``x · y / (‖x‖ ‖y‖)``, and 0 where either is a zero vector."""

    def _plan(self, X: Points, Y: Points, dtype: DType) -> Plan:
        return formula("linear", *both(_unit_rows, X, Y))


def _norms_in_range(points: Points, name: str) -> Array:
    largest, limit = largest_in_rows(points), 1e15 if points.dtype.itemsize == 4 else 1e140
    if largest.max() > limit or np.any((largest > 0) & (largest < 1 / limit)):
        raise ValueError(
            f"For Tanimoto in {points.dtype}, each row of {name} must be zero or have its largest "
            f"entry between {1 / limit:g} and {limit:g}. Scale all rows by one factor."
        )
    return squared_norms(points).astype(points.dtype)


class Tanimoto(Kernel):
    """Tanimoto kernel, ``x · y / (‖x‖² + ‖y‖² - x · y)``, and 1 for two zero vectors."""

    def _plan(self, X: Points, Y: Points, dtype: DType) -> Plan:
        return "tanimoto", formula("linear", X, Y), *both(_norms_in_range, X, Y)


class _Affine(Kernel):
    """A function of ``gamma x · y + coef0``."""

    def _gradient(self, name: str, X: Points, contract: Contract) -> Array:
        return contract(slope(self._plan(X, X, FLOAT64), LOG_PARAMETER + (name == "coef0")))


@dataclass(eq=False, repr=False)
class Sigmoid(_Affine):
    """Sigmoid kernel, ``tanh(gamma x · y + coef0)``. It is not positive semi-definite."""

    gamma: float = 1.0
    coef0: float = 1.0

    def _check(self) -> tuple[float, float]:
        return as_number(self.gamma, "gamma", 0), as_number(self.coef0, "coef0")

    def _plan(self, X: Points, Y: Points, dtype: DType) -> Plan:
        return formula("sigmoid", X, Y, parameters=self._check())


@dataclass(eq=False, repr=False)
class Polynomial(_Affine):
    """Polynomial kernel, ``(gamma x · y + coef0) ** degree``.

    It is positive semi-definite when `degree` is whole and `coef0` is not negative.
    """

    degree: float = 3
    gamma: float = 1.0
    coef0: float = 1.0

    def _check(self) -> tuple[float, float, float]:
        return (
            as_number(self.degree, "degree", 0),
            as_number(self.gamma, "gamma", 0),
            as_number(self.coef0, "coef0"),
        )

    def _plan(self, X: Points, Y: Points, dtype: DType) -> Plan:
        degree, gamma, coef0 = self._check()
        return formula("polynomial", X, Y, parameters=(gamma, coef0), settings=(degree,))
