"""The rows from which a bandwidth is chosen: one of each set of copies, and none that lie far out.

Which rows are far out is judged on the distinct rows and without their weights. So a sentinel is
found however often it is repeated, and a weight has the effect of a repeated row.
"""

from typing import NamedTuple

import numpy as np

from .._estimator.distances import draw_places, row_hashes
from .._estimator.ties import LEAST_TIED_SHARE, float32_pairs, merge_ties, show_float32_rounding
from .._input.forms import is_sparse
from .._input.origins import shifted, typical_row
from .._input.samples import as_sparse, cast, entries, largest_in_rows
from .._runtime.types import FLOAT32, Array, Samples

# A row is far out beyond this many times the distance from the median row within which this share
# of the rows lies. For one normal feature that is 23 standard deviations.
_FAR_OUT, _INNER_SHARE = 20, 0.75
_GLANCE_ROWS = 500


class Rows(NamedTuple):
    samples: Samples
    weights: Array  # They add up to 1.

    def subset(self, kept: Array) -> "Rows":
        weights = self.weights[kept]
        return Rows(self.samples[kept], weights / weights.sum())

    def effective_count(self) -> float:
        """Kish's effective sample size, by which unequal weights count as fewer rows."""
        return 1 / float(np.einsum("i,i->", self.weights, self.weights))


def _grouped(samples: Samples, keys: Array) -> tuple[Samples, Array]:
    """One row for each key, in the order of the keys, and the place among those of every row."""
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return samples[firsts], places


def _keys_of_float32_copies(distinct: Samples) -> Array:
    """A key for each row, which it shares with its float32 copy.

    A column whose values lie as densely as float32 numbers hides such copies. Whole rows do not.
    """
    own = row_hashes(distinct)
    rounded = row_hashes(cast(distinct, FLOAT32))
    _, is_paired = float32_pairs(own, rounded)
    if is_paired.mean() < LEAST_TIED_SHARE:
        return own
    originals = entries(distinct[np.flatnonzero(is_paired)]).ravel()
    return np.where(is_paired, rounded, own) if show_float32_rounding(originals) else own


def _median_row(samples: Samples) -> Samples:
    if not is_sparse(samples):
        return typical_row(samples)[None]
    used, counts = np.unique(samples.indices, return_counts=True)
    filled = used[2 * counts >= samples.shape[0]]  # The median of any other column is zero.
    medians = typical_row(samples[:, filled].toarray())
    row = type(samples)((medians, filled, [0, len(filled)]), shape=(1, samples.shape[1]))
    return as_sparse(row, "X")


def _inner_radius(radii: Array) -> float:
    positive = radii[radii > 0]
    return float(np.quantile(positive, _INNER_SHARE, method="lower")) if len(positive) else 0.0


def bulk(rows: Rows) -> tuple[Rows, float]:
    """The distinct rows that are not far out, and the effective count of those they stand for."""
    samples = merge_ties(rows.samples)
    samples, places = _grouped(samples, row_hashes(samples))
    samples, moves = _grouped(samples, _keys_of_float32_copies(samples))
    places = moves[places]
    radii = largest_in_rows(shifted(samples, _median_row(samples)))
    is_near = radii <= _FAR_OUT * _inner_radius(radii)
    distinct = Rows(samples, np.bincount(places, rows.weights))
    count = rows.subset(np.flatnonzero(is_near[places])).effective_count()
    return distinct.subset(np.flatnonzero(is_near)), count


def is_all_bulk(samples: Samples) -> bool:
    """Whether a glance shows continuous data with no row anywhere near far out."""
    if is_sparse(samples) or len(samples) < _GLANCE_ROWS:
        return False
    some = samples[draw_places(len(samples), _GLANCE_ROWS)]
    if len(np.unique(row_hashes(some))) < len(some) or merge_ties(some) is not some:
        return False
    centre = typical_row(some)
    reach = _FAR_OUT / 2 * _inner_radius(largest_in_rows(some - centre))
    if max(samples.max() - centre.min(), centre.max() - samples.min()) < reach:
        return True
    return bool(np.abs(samples - centre).max() < reach)
