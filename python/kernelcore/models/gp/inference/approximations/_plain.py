"""Vecchia's approximation of the noisy observations themselves.

It is the quickest, and a sample of its conditionals can stand for all. But a row learns only from
the noisy values of its neighbours, so it is close only where the noise is small.
"""

import math

from ....._runtime.errors import Infeasible
from ....._runtime.types import Array, Samples
from .....engines.cpu._vecchia import Pattern, Whitened
from .....matrices._kept import KeptPoints
from .....matrices._sources import Source
from .....neighbours._index import NeighbourIndex
from ._approximation import Approximation, Wanted, index_of

# The maximin order begins with outliers. In more dimensions than this a random one may do better.
_FEW_DIMENSIONS = 4


def closest_pattern(index: NeighbourIndex, count: int, noise: Array) -> Pattern:
    """The lower its log determinant is, the less an approximation diverges from the process."""
    pattern = index.predecessors(count)
    if (
        index.geometry().spaces[0].shape[1] <= _FEW_DIMENSIONS
        or index.geometry().labels is not None
    ):
        return pattern

    def log_determinant(own: Pattern) -> float:
        try:
            return index.whiten(noise, own, noise[:, None]).log_determinant
        except Infeasible:
            return math.inf

    return min(pattern, index.predecessors(count, shuffled=True), key=log_determinant)


class Plain(Approximation):
    """Its errors have a row for each of the pattern's."""

    lags = True

    def __init__(self, sites: Samples, kept: KeptPoints, pattern: Pattern) -> None:
        self._sites, self._kept, self.pattern = sites, kept, pattern

    def whiten(
        self, source: Source, noise: Array, values: Array, wanted: Wanted | None = None
    ) -> Whitened:
        index = index_of(source, self._sites, self._kept)
        if wanted is None:
            return index.whiten(noise, self.pattern, values)
        return index.whiten(
            noise, self.pattern, values, wanted.names, wanted.targets, wanted.noise_groups
        )
