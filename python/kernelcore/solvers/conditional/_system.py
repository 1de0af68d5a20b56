"""The system ``(K + diag(shift)) a + P c = y`` with ``Pᵀ a = 0``, for a radial profile.

P holds monomials, and the matrix need be definite only on the vectors a that meet that condition.
Targets and coefficients are rows.
"""

from typing import NamedTuple

import numpy as np

from ..._runtime.native import core
from ..._runtime.types import Array
from ..._runtime.warn import quiet
from ...engines.cpu._points import Points
from ...engines.cpu._splines import Anchors, Monomials
from ...formula._tree import Profile
from ...matrices._computed import ComputedMatrix
from ...matrices._dense import row_dots


class ConditionalSystem(NamedTuple):
    """All but the targets.

    Attributes:
        peak: About the largest entry of K.
        points: Iteration is quickest if they are in their `spatial_order`.
        monomials: Up to a degree on which the profile is definite.
        terms: How many of the first of those P holds.
    """

    profile: Profile
    peak: float
    points: Points
    monomials: Monomials
    terms: int
    shift: Array

    def matrix(self) -> ComputedMatrix:
        return ComputedMatrix(self.profile, self.points, self.points)

    def anchors(self) -> Anchors:
        return Anchors(self.profile, self.peak, self.points, self.monomials, self.shift)


class ConditionalSolution(NamedTuple):
    """The coefficients a, and those of the polynomial.

    Attributes:
        misfit: The root mean square of the residual over the spread of the target, at its worst.
        is_singular: Whether a direct solve has met a pivot that is little more than rounding error.
    """

    coef: Array
    trend: Array
    misfit: float
    is_singular: bool = False


def root_mean_squares(rows: Array) -> Array:
    return np.sqrt(row_dots(rows, rows) / rows.shape[1])


@quiet
def in_unit_box(points: Array, frame: Array) -> Array:
    """Coordinates whose squares a tree can add up."""
    return (points - frame[0]) / (frame[1].max() or 1)


def spatial_order(points: Array, frame: Array) -> Array:
    """One in which close points mostly lie close in memory."""
    return core.Tree(in_unit_box(points, frame)).rows().astype(np.intp)
