"""Which approximation suits a process."""

from collections.abc import Hashable

import numpy as np

from ....._runtime.types import Array
from .....formula._fold import Gathering
from .....formula._maps import Columns
from .....formula._terms import summands
from .....formula._traits import traits_of
from .....formula._tree import Leaf, Level, Mapped, White
from .....matrices._sources import Source
from .....neighbours._index import NeighbourIndex
from ._approximation import Predicting, columns_read
from ._latent import Latent
from ._low_rank import LowRank
from ._white import Split

_MOST_DIMENSIONS = 4  # In more, near neighbours do not screen off the others.
_PROBED_ROWS = 256
_NUGGET_OF_PROBE = 1e-2  # As a share of the noise.
# The noise counts as small if, at this share of the sites, it is below a multiple of the variance
# that noiseless neighbours leave. The first multiple is for a search, and the second for forecasts.
_QUIET_SHARE, _SMALL_IN_SEARCH, _SMALL_IN_FORECASTS = 0.75, 2.0, 0.03


class _ColumnsRead(Gathering[Hashable]):
    """For each leaf that varies, a key of the maps that pick its columns."""

    def leaf(self, node: Leaf) -> list[Hashable]:
        return [] if isinstance(node, Level | White) else [None]

    def mapped(self, node: Mapped, inner: list[Hashable]) -> list[Hashable]:
        return [(node.map.key, key) for key in inner] if isinstance(node.map, Columns) else inner


def is_spatial(source: Source, index: NeighbourIndex) -> bool:
    """Whether all terms fall with the distance in the same few columns."""
    read = set[frozenset[Hashable]]()
    for term in summands(source.formula):
        if not (leaves := _ColumnsRead().of(term)):
            continue
        if not traits_of(term).decays:
            return False
        read.add(frozenset(leaves))
    dimensions = min(
        index.geometry().spaces[0].shape[1], columns_read(source, index.points.samples)
    )
    return len(read) == 1 and dimensions <= _MOST_DIMENSIONS


def _is_noise_below(
    multiple: float, source: Source, index: NeighbourIndex, noise: Array, count: int
) -> bool:
    probe = index.predecessors(count, every=max(1, index.size // _PROBED_ROWS))
    white = Split.of(source, index.points.samples).white
    noise = noise + white
    variances = index.regress(_NUGGET_OF_PROBE * noise - white, probe).variances
    return bool(np.mean(noise[probe.rows] <= multiple * variances) >= _QUIET_SHARE)


def for_search(
    source: Source, index: NeighbourIndex, noise: Array, count: int
) -> Predicting | None:
    """None if the plain approximation will do."""
    if count >= index.size - 1:
        return None
    if not is_spatial(source, index):
        return LowRank(source, index, noise, count)
    if _is_noise_below(_SMALL_IN_SEARCH, source, index, noise, count):
        return None
    return Latent(source, index, noise, count, is_final=False)


def for_forecasts(source: Source, index: NeighbourIndex, noise: Array, count: int) -> Predicting:
    is_exact = count >= index.size - 1
    if not (is_exact or is_spatial(source, index)):
        return LowRank(source, index, noise, count)
    is_noisy = not (is_exact or _is_noise_below(_SMALL_IN_FORECASTS, source, index, noise, count))
    return Latent(source, index, noise, count, is_final=True, is_noisy=is_noisy)
