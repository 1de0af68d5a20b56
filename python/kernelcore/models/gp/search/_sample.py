"""The rows that stand for all, where scales are measured and where starts are tried."""

import math

import numpy as np

from ...._input.samples import is_numeric
from ...._runtime.types import FLOAT64, Array, Samples
from ....matrices._computed import neighbour_index
from ....matrices._sources import KernelSource, Source
from .._labels import in_turns
from ..inference._repeats import Repeats, sites_of
from ..likelihoods._likelihood import RARE_SHARE

_SURVEYED_ROWS = 1024
# A sample has about so many rows that its evidence takes a tenth of the time of the whole one.
_SHARE_OF_DENSE, _ROWS_BY_ROOT = 0.28, 3
_SMALLEST_SAMPLE, _LARGEST_OF_DENSE, _LARGEST_BY_ROOT = 128, 600, 400
_LEAST_SAVING = 1.6  # A sample is taken only from this many times its rows.
_CLUMP = 16  # Half of a sample lies in clumps of this many neighbours, up to so many rows.
_MOST_CLUMPED_ROWS = 1024
_LARGEST_WITH_CLUMPS = 8192  # A larger sample only polishes what smaller ones have found.
_MOST_CLUMP_CANDIDATES = 1 << 24  # In rows times their coordinates.
_TIE_BREAKING = 1e-6  # Rounding must not choose among the equal distances of a grid.


def sample_size(rows: int, is_dense: bool) -> int | None:
    """For an evidence of so many rows, or None if a sample would save too little."""
    if is_dense:
        wanted = min(_SHARE_OF_DENSE * rows, _LARGEST_OF_DENSE)
    else:
        wanted = min(_ROWS_BY_ROOT * math.sqrt(rows), _LARGEST_BY_ROOT)
    size = max(int(wanted), _SMALLEST_SAMPLE)
    return size if rows >= _LEAST_SAVING * size else None


class Sampler:
    """It chooses the same rows in any units.

    Attributes:
        samples: They may be replaced by the same rows in other units.
        distinct: One row for each distinct site, in a fixed random order, labels taking turns.
    """

    def __init__(self, source: Source, samples: Samples) -> None:
        self.samples, self._rng = samples, np.random.default_rng(0)
        has_features = isinstance(source, KernelSource) and is_numeric(samples)
        sites = sites_of(source.kernel, samples)
        firsts = self._rng.permutation(Repeats(sites, has_features).firsts)
        self.distinct = in_turns(source, samples, firsts)

    @property
    def surveyed(self) -> Array:
        """The rows on which scales are measured."""
        return self.distinct[:_SURVEYED_ROWS]

    def _clumps(self, source: Source, count: int) -> Array:
        """About so many rows, in groups that are close under the source's kernel."""
        rows = self.distinct[: max(_SURVEYED_ROWS, _MOST_CLUMP_CANDIDATES // self.samples.shape[1])]
        index = neighbour_index(source.matrix(self.samples[rows], FLOAT64))
        assert index is not None
        places = np.asfortranarray(index.geometry().spaces[0])  # Short rows would be slow.
        nudges = 1 + _TIE_BREAKING * self._rng.random(len(rows))
        squares, clumps = np.einsum("ij,ij->i", places, places), []
        for centre in places[: count // _CLUMP]:
            distances = (
                squares - 2 * np.einsum("ij,j->i", places, centre) + centre @ centre
            ) * nudges
            clumps.append(np.argpartition(distances, _CLUMP)[:_CLUMP])
        return rows[np.concatenate(clumps)]

    def sample(self, source: Source, size: int, is_rare: Array | None = None) -> Array:
        """So many rows, in rising order. Those that are rare get a fair share of them.

        Scattered rows show the broad shape of a function, and clumps show detail that is finer than
        the gaps between those.
        """
        if len(self.distinct) <= size:
            order = [self.distinct, self._rng.permutation(self.samples.shape[0])]
        elif source.is_native and is_numeric(self.samples) and size <= _LARGEST_WITH_CLUMPS:
            order = [
                self._clumps(source, min(size // 2, _MOST_CLUMPED_ROWS)),
                self.distinct[: 2 * size],
            ]
        else:
            order = [self.distinct[: 2 * size]]
        rows = np.concatenate(order)
        if is_rare is not None:
            rare = self._rng.permutation(np.flatnonzero(is_rare))[: int(RARE_SHARE * size)]
            rows = np.concatenate([rare, rows[~is_rare[rows]]])
        firsts = np.sort(np.unique(rows, return_index=True)[1])
        return np.sort(rows[firsts[:size]])
