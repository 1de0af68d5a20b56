"""The order, the neighbours and the nugget of a prior from neighbours, and how they give way.

A nugget keeps the regressions of a smooth kernel tame. There is no Gaussian noise to take it from,
so it begins far below what any observation could notice.

An incomplete factor drops the links between sites that lie apart. That is harmless where the data
pin the function down, and breaks the factor where they do not: between well separated classes,
only the rows at the border have any precision. So after a breakdown the informed sites come first,
which leaves none of them depending on an uninformed one, and the coarse sites get more neighbours.
If that is not enough, the nugget grows. Once it matches the prior's variance, nothing breaks.
"""

import math

import numpy as np

from ....._runtime.errors import NotDefinite
from ....._runtime.native import core
from ....._runtime.types import Array
from .....neighbours._bands import bands_of
from .....neighbours._index import NeighbourIndex, nearest
from ._latent import Suiting

_FIRST_SHARE = 1e-3  # The nugget at the finest site, as a share of the least variance that matters.
# For each attempt, the least nugget: as a share of that variance, and of the prior's.
_FLOORS = (0, 1e-11), (1e-3, 1e-10), (0.02, 1e-9), (0.3, 1e-7), (1, 1e-3), (1, 3e-2), (1, 1)
_PRECISE_QUANTILE = 0.9  # Of the precisions. Such a site is not to be blurred by others' nuggets.
_MOST_DRIFT = math.log(10)  # Of the variance that matters, before the nugget is chosen again.
_INFORMED_SHARE = 0.01  # Of the precision of the most precise sites, or of 1 / unit² if less.
_TOP_QUANTILE = 0.999
# After a breakdown, the bands that end within so many sites have these multiples of the neighbours.
_WIDER_BANDS = (512, 4), (1024, 3), (2048, 2)
_MOST_WIDENED = 120


class Nuggets:
    """For some distinct sites, in their given order.

    Attributes:
        noise: The variance of a precise observation.
    """

    def __init__(self, variances: Array, suiting: Suiting) -> None:
        tiny = np.finfo(float).tiny
        self._variances, self._noises = variances, 1 / (suiting.precisions + tiny)
        self.noise = float(np.quantile(self._noises, 1 - _PRECISE_QUANTILE))
        self._level = max(min(self.noise, suiting.unit**2, float(variances.mean())), tiny)
        self._unit = suiting.unit

    def is_near(self, other: "Nuggets") -> bool:
        return abs(math.log(self._level) - math.log(other._level)) <= _MOST_DRIFT

    def of(self, order: Array, attempt: int) -> Array:
        """For the sites in this order. Coarse ones get less, since their errors reach further."""
        if attempt == len(_FLOORS):
            raise NotDefinite("The kernel's blocks are not positive definite.")
        of_level, of_prior = _FLOORS[attempt]
        by_rank = _FIRST_SHARE * np.arange(1, len(order) + 1) / len(order)
        nugget = np.maximum(by_rank, of_level) * np.minimum(self._level, self._noises[order])
        return np.maximum(nugget, of_prior * self._variances[order])

    def informed(self, precisions: Array) -> Array:
        """Which sites have precisions that matter."""
        top = min(float(np.quantile(precisions, _TOP_QUANTILE)), self._unit**-2)
        return precisions >= _INFORMED_SHARE * top


def informed_first(index: NeighbourIndex, is_informed: Array) -> Array:
    """The sites by rank: the informed in their own maximin order, and then the others."""
    space = index.geometry().spaces[0]
    first, later = np.flatnonzero(is_informed), np.flatnonzero(~is_informed)
    if not (first.size and later.size):
        return np.argsort(-index.priorities()[0])
    tree = core.Tree(space[first])
    clearances = np.ascontiguousarray(nearest(tree, space[later], 1)[1][:, 0])
    priorities = tree.maximin(None), core.Tree(space[later]).maximin(clearances)
    return np.concatenate([first[np.argsort(-priorities[0])], later[np.argsort(-priorities[1])]])


def widened(counts: list[int], count: int, sites: int) -> list[int]:
    """The neighbours of each band, with more than the usual `count` in the first ones."""

    def least(band: range) -> int:
        multiple = next((own for end, own in _WIDER_BANDS if band.stop <= end), 1)
        return min(multiple * count, _MOST_WIDENED)

    return [max(own, least(band)) for own, band in zip(counts, bands_of(sites), strict=True)]
