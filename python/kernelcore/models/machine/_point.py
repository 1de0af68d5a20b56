"""The points of a descent: functions that are held as both their coefficients and their values."""

from dataclasses import dataclass

import numpy as np

from ..._runtime.types import Array


@dataclass
class Point:
    """Functions ``Σ coef_i k(x_i, ·)``, a row each, with values at the x_i and intercepts."""

    coef: Array
    values: Array
    intercept: Array

    def plus(self, factor: float, other: "Point") -> "Point":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Point(*(ours + factor * theirs for ours, theirs in pairs))

    def square(self) -> float:
        return max(dot(self.coef, self.values), 0)

    def inner(self, other: "Point") -> float:
        return dot(self.coef, other.values) + dot(self.intercept, other.intercept)


def dot(a: Array, b: Array) -> float:
    return float(np.einsum("ij,ij->", a, b))
