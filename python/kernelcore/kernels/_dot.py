"""Kernels that depend on x · y."""

from dataclasses import dataclass

from .._types import DType, Points
from .._validation import as_number
from ._base import Kernel
from ._plan import Plan


class Linear(Kernel):
    """Linear kernel, ``x · y``."""

    def _plan(self, X: Points, Y: Points, dtype: DType) -> Plan:
        return "linear", X, Y, 1.0, (), ()


@dataclass(eq=False, repr=False)
class Polynomial(Kernel):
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
        return "polynomial", X, Y, 1.0, (gamma, coef0), (degree,)
