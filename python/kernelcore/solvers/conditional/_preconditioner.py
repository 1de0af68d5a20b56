"""An approximate inverse of a conditional system, from the regression of each point on others.

In maximin order, with the polynomial in the kernel, the errors of those regressions are nearly the
local Lagrange functions of Faul, Goodsell and Powell (2005). Their number of steps hardly grows
with the number of points.

Under heavy smoothing a few neighbours are mostly noise, and say little about waves that span many
points. So the same is done for the means of groups of points, level upon level for as long as the
noise prevails, and the levels are added up.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._runtime.native import core
from ..._runtime.types import FLOAT64, Array
from ...engines.cpu._points import Points
from ...engines.cpu._splines import Anchors
from ...engines.cpu._vecchia import Pattern, Regressions, SmallBlocks, new_table
from ...linalg._cg import Operator
from ...neighbours._index import nearest
from .._polynomial import eliminate
from .._preconditioners import sparse_inverse
from ._system import ConditionalSystem, in_unit_box

# A point gets neighbours for each pair of features, and for each monomial that the profile needs.
_NEIGHBOURS_OF_PAIR, _NEIGHBOURS_OF_MONOMIAL = 6, 2
_SMOOTH_FACTOR = 1.5  # On their number, under a profile that is smoother than the thin plate's.
_LEAST_NEIGHBOURS, _MOST_NEIGHBOURS = 20, 128
_POLYNOMIAL_VARIANCE = 0.1  # Over the peak.
_TIER, _MOST_TIERS = 100, 5
_DELAY_OF_TIER = 64  # It divides the squared distances by which the points of a tier are ordered.
_GROUP = 32  # The points of a leaf of the tree.
_LEAST_GROUPS = 4
_NOISY_SHARE = 0.8  # A point is noisy if noise is this share of what its regression leaves.
_SHARE_OF_NOISY_POINTS = 0.01  # With more, a level gets a coarser one.
# Where a block is not definite, the noise rises by ever larger shares of the peak.
_LEAST_RISE, _NOISE_GROWTH = 1e-15, 16
_SMALL_QUANTILE, _JUDGED_VARIANCES = 0.01, 10_000


class Preconditioner(NamedTuple):
    """A sum of approximate inverses.

    Attributes:
        pinned: The rows of the anchors.
        resolution: The least variance that matters to it, as between the closest points.
    """

    levels: list[Operator]
    pinned: Array
    resolution: float

    def apply(self, misfits: Array) -> Array:
        """From misfits to coefficients. Both are zero at the anchors."""
        coef = self.levels[0](misfits)
        for level in self.levels[1:]:
            coef += level(misfits)
        coef[:, self.pinned] = 0
        return coef


def neighbour_count(system: ConditionalSystem) -> int:
    n, features = system.points.shape
    traits = system.profile.traits
    monomials = math.comb(features + traits.least_degree, features)
    wanted = _NEIGHBOURS_OF_PAIR * features**2 + _NEIGHBOURS_OF_MONOMIAL * monomials
    if traits.smoothness > 1:
        wanted = int(_SMOOTH_FACTOR * wanted)
    return max(1, min(max(wanted, _LEAST_NEIGHBOURS), _MOST_NEIGHBOURS, n - 1))


def polynomial_variance(system: ConditionalSystem) -> float:
    """A larger one makes the regressions reproduce polynomials more closely, and round more.

    Under the thin plate's profile, neighbours do not pin down a slope however close they are. Each
    regression misses a little of it, which adds up unless the variance grows with the points.
    """
    traits, variance = system.profile.traits, _POLYNOMIAL_VARIANCE * system.peak
    is_loose = traits.smoothness <= traits.least_degree
    return variance * math.sqrt(len(system.shift)) if is_loose else variance


def _tiers(system: ConditionalSystem) -> Array:
    """For each point, by how many factors of `_TIER` its shift exceeds the least that matters."""
    n, features = system.points.shape
    exponent = -2 * min(system.profile.traits.smoothness, 1) / features
    least = max(system.shift.min(), system.peak * n**exponent)
    return (np.log(np.maximum(system.shift / least, 1)) / math.log(_TIER)).astype(int)


def _priorities(system: ConditionalSystem, places: Array, tree: "core.Tree") -> Array:
    """Those of the maximin order, in which points with far less smoothing come first.

    Among noisy neighbours, a point that is to be met closely would not see the others of its kind.
    """
    if not np.ptp(system.shift) or not (tiers := _tiers(system)).any():
        return tree.maximin(None)
    tiers = np.minimum(np.unique(tiers, return_inverse=True)[1], _MOST_TIERS - 1)
    priorities = np.empty(len(places))
    for tier in range(tiers.max() + 1):
        own, clearances = places[tiers == tier], None
        if tier > 0:
            clearances = nearest(core.Tree(places[tiers < tier]), own, 1)[1][:, 0].copy()
        priorities[tiers == tier] = core.Tree(own).maximin(clearances) / _DELAY_OF_TIER**tier
    return priorities


def _predecessors(system: ConditionalSystem) -> Pattern:
    places = in_unit_box(system.points.stored, system.monomials.frame)
    tree = core.Tree(places)
    priorities, rows = _priorities(system, places, tree), tree.rows()
    table = new_table(len(rows), neighbour_count(system))
    own = priorities[rows]
    tree.nearest(places.take(rows, axis=0), table, priorities=own, tree_priorities=priorities)
    return Pattern(rows, table)


def _regressions(system: ConditionalSystem, anchors: Anchors, noise: Array) -> Regressions:
    """A profile that falls is better off without its polynomial, which reaches everywhere."""
    regress: Callable[[Array, Pattern], Regressions]
    if system.profile.traits.grows:
        regress = partial(anchors.regress, variance=polynomial_variance(system))
    else:
        regress = SmallBlocks(system.profile, system.points).regress
    pattern, rise = _predecessors(system), _LEAST_RISE * system.peak
    regressions = regress(noise, pattern)
    while not regressions.is_definite and rise < system.peak:
        rise *= _NOISE_GROWTH
        del regressions
        regressions = regress(noise + rise, pattern)
    return regressions.definite()


def with_polynomials(inverse: Operator, anchors: Anchors) -> Operator:
    """An inverse of the matrix alone, made to give coefficients that meet the condition."""
    terms = anchors.lagrange()
    if not len(terms):
        return inverse
    solved_terms = inverse(terms)
    return lambda misfits: eliminate(np.vstack([inverse(misfits), solved_terms]), terms)[0]


def _on_groups(system: ConditionalSystem, noise: Array, order: Array) -> tuple[Operator, float]:
    """The level of the weighted means of runs of the points in this order, and its resolution."""
    starts, precisions = np.arange(0, len(order), _GROUP), 1 / noise[order]
    totals, groups = np.add.reduceat(precisions, starts), np.empty(len(order), np.intp)
    groups[order] = np.arange(len(order)) // _GROUP
    weights = 1 / (noise * totals[groups])

    def means(rows: Array) -> Array:
        return np.add.reduceat((weights * rows).take(order, axis=1), starts, axis=1)

    middle = system.monomials.frame[0]
    centres = np.ascontiguousarray(means((system.points.stored - middle).T).T + middle)
    coarse = system._replace(points=Points(centres, FLOAT64), shift=1 / totals)
    anchors = coarse.anchors()
    inverse = neighbour_preconditioner(coarse, anchors, coarse.shift + anchors.nuggets())

    def apply(misfits: Array) -> Array:
        of_groups = means(misfits)
        anchors.reduce(of_groups)
        coef = inverse.apply(of_groups)
        anchors.expand(coef)
        return weights * coef.take(groups, axis=1)

    return apply, inverse.resolution


def neighbour_preconditioner(
    system: ConditionalSystem, anchors: Anchors, noise: Array
) -> Preconditioner:
    """`noise` is all that is added to the diagonal, and is above zero."""
    regressions, pinned = _regressions(system, anchors, noise), anchors.rows()
    inverse = sparse_inverse(regressions)
    if not system.profile.traits.grows:
        inverse = with_polynomials(inverse, anchors)
    order = regressions.pattern.rows
    judged = slice(None, None, max(1, len(order) // _JUDGED_VARIANCES))
    variances = regressions.variances[judged]
    resolution = float(np.quantile(variances, _SMALL_QUANTILE))
    is_noisy = noise[order[judged]] > _NOISY_SHARE * variances
    has_groups = len(order) > _GROUP * max(_LEAST_GROUPS, 2 * len(pinned))
    if not (has_groups and is_noisy.mean() > _SHARE_OF_NOISY_POINTS):
        return Preconditioner([inverse], pinned, resolution)
    coarse, coarse_resolution = _on_groups(system, noise, order)
    return Preconditioner([inverse, coarse], pinned, min(resolution, coarse_resolution))
