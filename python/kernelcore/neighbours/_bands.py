"""An order from coarse to fine in which the work on a factor is local and parallel.

The maximin order is cut into bands, each of which doubles the number of points. Within a band the
order matters little to Vecchia's approximation. So a band is taken cell by cell, where a cell is
some points that lie together, and consecutive cells lie far apart. The points up to the end of any
band are those of the maximin order.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from .._runtime.native import core
from .._runtime.types import Array
from ..engines.cpu._vecchia import ROW, Pattern
from ._index import NeighbourIndex

_CELL = 256
_GOLDEN = (5**0.5 - 1) / 2  # The fractions of its multiples scatter as evenly as any can.


def bands_of(points: int) -> list[range]:
    """The first band is one cell, of up to twice the usual size."""
    ends = [points]
    while ends[-1] > 2 * _CELL:
        ends.append(ends[-1] // 2)
    return [range(start, end) for start, end in pairwise([0, *reversed(ends)])]


def banded_order(index: NeighbourIndex, by_rank: Array | None = None) -> Array:
    """Another order may take the place of the maximin one, in which any kinds come in turn."""
    if by_rank is not None:
        return _banded(index.trees()[0], by_rank)
    if not (kinds := index.kinds()):
        return _banded(index.trees()[0], np.argsort(-index.priorities()[0]))
    parts = zip(kinds.members, kinds.trees, kinds.orders(), strict=True)
    return np.concatenate([members[_banded(tree, order)] for members, tree, order in parts])


def _banded(tree: "core.Tree", by_rank: Array) -> Array:
    ranks = np.empty_like(by_rank)
    ranks[by_rank] = np.arange(len(ranks))
    ranks = ranks[tree.rows()]  # Near points now come together.
    first, *later = bands_of(len(ranks))
    parts = [np.arange(first.stop)]
    for band in later:
        own, count = ranks[(ranks >= band.start) & (ranks < band.stop)], len(band) // _CELL
        cells = np.sort(own[: count * _CELL].reshape(count, _CELL), axis=1)
        parts.append(cells[np.argsort(np.arange(count) * _GOLDEN % 1)].ravel())
        parts.append(np.sort(own[count * _CELL :]))
    return by_rank[np.concatenate(parts)]


def earlier_neighbours(index: NeighbourIndex, rows: Array, count: int) -> Pattern:
    """Among points that are in the order of their dependence."""
    return index.earlier(rows.astype(ROW), count, np.arange(index.size, 0.0, -1))


class BandedPattern:
    """The neighbours of points in the banded order, with a number of them for each band.

    Attributes:
        patterns: One for each band. Their tables follow each other in one array of links.
        graph: As ``cpp/neighbours/latent.h`` defines it.
    """

    def __init__(self, index: NeighbourIndex, counts: Sequence[int]) -> None:
        self.bands = bands_of(index.size)
        patterns = [
            earlier_neighbours(index, np.arange(band.start, band.stop), count)
            for band, count in zip(self.bands, counts, strict=True)
        ]
        self._widths = [pattern.neighbours.shape[1] for pattern in patterns]
        links = np.concatenate([pattern.neighbours.ravel() for pattern in patterns])
        tables = zip(patterns, self.tables(links), strict=True)
        self.patterns = [Pattern(pattern.rows, table) for pattern, table in tables]
        self.links = len(links)
        starts = np.r_[0, np.repeat(self._widths, [len(band) for band in self.bands]).cumsum()]
        cells = [0, *(start for band in self.bands[1:] for start in band[::_CELL]), index.size]
        self.graph = core.Graph(starts.astype(np.intp), links, np.array(cells, np.intp))

    def tables(self, links: Array) -> list[Array]:
        """Views of an array of links, shaped like the neighbours of each band."""
        sizes = [len(band) * width for band, width in zip(self.bands, self._widths, strict=True)]
        parts = np.split(links, np.cumsum(sizes)[:-1])
        return [part.reshape(-1, width) for part, width in zip(parts, self._widths, strict=True)]

    def parts(self, of_points: Array) -> list[Array]:
        """Views of the rows of each band."""
        return [of_points[band.start : band.stop] for band in self.bands]
