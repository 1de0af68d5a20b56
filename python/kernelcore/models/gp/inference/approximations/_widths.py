"""How many neighbours each band of a final factor gets.

Under a smooth kernel, or in three dimensions, a few dozen neighbours leave errors that the data can
see. Under noise those lie in the coarse bands, which have few rows. So the loss from each number of
neighbours is measured on some rows of each band, and work goes where it removes the most.
"""

from typing import NamedTuple

import numpy as np

from ....._runtime.types import Array
from .....engines.cpu._vecchia import Pattern
from .....neighbours._bands import bands_of, earlier_neighbours
from .....neighbours._index import NeighbourIndex

_MULTIPLES = np.array([0.5, 1, 1.5, 2, 3, 4, 6])  # The first only serves for comparison.
_MOST_NEIGHBOURS = 180  # Unless more were asked for. Larger blocks leave the cache.
_PROBED_ROWS = 48  # Of each band.
# A loss is an excess in the log determinant, which is twice the divergence from the process. The
# aim is this much for each row, and the second figure for each degree of freedom. The mean is then
# off by about the root of that, in standard deviations.
_LOSS_OF_ROW, _LOSS_OF_FREEDOM = 7e-4, 3e-3
# The likelihood of given data is also off by about the root of the loss, which matters on few rows.
_ROOT_LOSS_OF_ROW = 4e-4
_SHORT_LOSS_OF_FREEDOM = 1e-2
# The work may double, and may also grow by that of so many rows with the most neighbours.
_SPARE_ROWS = 16_384
_LINEAR_WORK = (
    60  # A row's work is about the square of its neighbours, times their number plus this.
)


class Widths(NamedTuple):
    counts: list[int]
    is_short: bool  # As in `Predicting`.


def _work(counts: Array) -> Array:
    return counts**2 * (counts + float(_LINEAR_WORK))


def _probed_losses(
    index: NeighbourIndex, ladder: Array, nugget: Array, noise: Array
) -> tuple[Array, float]:
    """For each band and each number of neighbours, and the degrees of freedom of the posterior."""
    bands = bands_of(index.size)
    rows = np.concatenate(
        [np.linspace(band.start, band.stop - 1, _PROBED_ROWS).astype(int) for band in bands]
    )
    probe = earlier_neighbours(index, rows, int(ladder[-1]))
    patterns = (Pattern(probe.rows, probe.neighbours[:, :count]) for count in ladder)
    variances = np.array([index.regress(nugget, pattern).variances for pattern in patterns])
    # A coarse point stands for all the finer ones around it, which see through more of the noise.
    totals = variances + noise[rows] * (rows + 1) / index.size + np.finfo(float).tiny
    sizes = np.array([len(band) for band in bands])
    levels = np.log(totals).reshape(len(ladder), len(bands), -1).mean(axis=2).T
    # What lies beyond the most neighbours is taken to be worth as much as the last step to them.
    losses = np.maximum(levels - (2 * levels[:, -1:] - levels[:, -2:-1]), 0)
    shares = (variances[-1] / totals[-1]).reshape(len(bands), -1).mean(axis=1)
    return sizes[:, None] * losses, float(sizes @ shares)


def refined_widths(
    index: NeighbourIndex, count: int, nugget: Array, noise: Array | float
) -> Widths:
    """At least `count` in each band. `noise` is the typical variance beyond the nugget."""
    ladder = np.unique(np.clip(count * _MULTIPLES, 1, max(count, _MOST_NEIGHBOURS)).astype(int))
    losses, freedom = _probed_losses(index, ladder, nugget, np.broadcast_to(noise, index.size))
    sizes = np.array([len(band) for band in bands_of(index.size)])
    work, each = sizes[:, None] * _work(ladder), np.arange(len(sizes))
    chosen = np.full(len(sizes), np.searchsorted(ladder, count))
    spare = work[each, chosen].sum() + _SPARE_ROWS * _work(ladder)[-1]
    aim = min(_LOSS_OF_ROW * index.size, _LOSS_OF_FREEDOM * freedom)
    aim = min(aim, (_ROOT_LOSS_OF_ROW * index.size) ** 2)
    while losses[each, chosen].sum() > aim:
        gains = losses[each, chosen][:, None] - losses
        extras = work - work[each, chosen][:, None]
        is_open = (extras > 0) & (extras <= spare) & (gains > 0)
        if not is_open.any():
            break
        returns = np.where(is_open, gains / np.maximum(extras, 1), 0)
        band, step = np.unravel_index(returns.argmax(), returns.shape)
        chosen[band], spare = step, spare - extras[band, step]
    is_short = losses[each, chosen].sum() > _SHORT_LOSS_OF_FREEDOM * freedom
    return Widths(ladder[chosen].tolist(), bool(is_short))
