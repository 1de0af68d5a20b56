"""The typical distance between numeric samples, from a few of them."""

import numpy as np

from .._input.forms import is_sparse
from .._input.origins import shifted, typical_row
from .._input.samples import as_floats, cast, entries, holds_numbers, largest_in_rows
from .._runtime.types import FLOAT64, Array, Samples
from ..engines.cpu._distances import pair_distances
from .ties import merge_ties

# Two rows are copies if each entry differs by about this share of their largest one, or less.
_ROUNDING = 4 * np.finfo(FLOAT64).eps
# An odd number with well-mixed bits: 2⁶⁴ over the golden ratio.
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_HALF_WORD = np.uint64(32)
_ENTRIES_AT_ONCE = 1 << 15  # So many are hashed at a time, which keeps the temporaries in cache.

# Among up to this many distinct rows, so few strays can make a great share of all distances.
_FEW_ROWS, _MOST_STRAYS = 50, 3
# Strays lie this many times further from the central row than any other row does.
_STRAY_RATIO = 30


def draw_places(n: int, most: int) -> Array:
    """All of `n` places, or `most` of them that look random and are the same in every call."""
    if n <= most:
        return np.arange(n)
    return np.random.default_rng(0).choice(n, most, replace=False)


def positive_median(values: Array) -> float:
    """If that of all values is 0, the median of the others. It is 0 only if there are none."""
    median = float(np.median(values))
    return median if median > 0 or not values.any() else float(np.median(values[values > 0]))


def euclidean_distances(samples: Samples) -> Array:
    """The distance of each float64 sample from each earlier one, in units of any size."""
    centred = samples if is_sparse(samples) else samples - typical_row(samples)
    return pair_distances(samples, unit=positive_median(largest_in_rows(centred)))


def _entry_hashes(values: Array, columns: Array) -> Array:
    """A hash of each value and its column. That of zero is zero, as if it were not stored."""
    bits = np.add(values, 0.0, dtype=FLOAT64).view(np.uint64)  # The sum turns -0.0 into 0.0.
    odd_numbers = 2 * columns.astype(np.uint64) + np.uint64(1)
    for factor in (odd_numbers * _MIXER, _MIXER):
        bits ^= bits >> _HALF_WORD
        bits *= factor
    return bits ^ (bits >> _HALF_WORD)


def _hashes_of_piece(samples: Samples) -> Array:
    if is_sparse(samples):
        totals = np.zeros(len(samples.data) + 1, np.uint64)
        np.cumsum(_entry_hashes(samples.data, samples.indices), out=totals[1:])
        return np.diff(totals[samples.indptr])
    return _entry_hashes(samples, np.arange(samples.shape[1])).sum(axis=1)


def row_hashes(samples: Samples) -> Array:
    """A number for each row, which only its copies share."""
    n = samples.shape[0]
    step = max(1, _ENTRIES_AT_ONCE * n // max(1, entries(samples).size))
    starts = range(0, max(1, n), step)
    return np.concatenate([_hashes_of_piece(samples[start : start + step]) for start in starts])


def first_equal_rows(samples: Samples) -> Array | None:
    """For each row the first that equals it, or None unless they are numbers and some repeat."""
    if not holds_numbers(samples) or np.diff(np.sort(hashes := row_hashes(samples))).all():
        return None
    _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
    leaders = firsts[groups]
    later = np.flatnonzero(leaders != np.arange(len(leaders)))
    collided = later[(samples[later] != samples[leaders[later]]).nonzero()[0]]
    leaders[collided] = collided
    return leaders


def without_unused_columns(samples: Samples) -> Samples:
    """Of sparse samples, which may have far too many columns to keep a number for each."""
    used, columns = np.unique(samples.indices, return_inverse=True)
    shape = samples.shape[0], max(1, len(used))
    return type(samples)((samples.data, columns, samples.indptr), shape=shape)


def varying_columns(samples: Samples) -> Samples:
    """The samples without their constant columns."""
    if is_sparse(samples):
        samples = without_unused_columns(samples)
    changes = abs(shifted(samples, samples[:1])).sum(axis=0)
    return samples[:, np.flatnonzero(changes)]


def _differs_from_earlier(samples: Samples) -> Array:
    """Whether each float64 sample lies further from all earlier ones than rounding explains."""
    n = samples.shape[0]
    differs = np.arange(n) == 0
    # A constant column adds no rounding error to a distance, however large it is.
    varying = varying_columns(samples)
    if varying.shape[1]:
        errors = _ROUNDING * np.sqrt(varying.shape[1]) * largest_in_rows(varying)
        starts = np.cumsum(np.arange(n - 1))  # Of each later sample's distances.
        nearest = np.minimum.reduceat(euclidean_distances(samples), starts)
        differs[1:] = nearest > errors[1:]
    return differs


def distinct_rows(samples: Samples, most: int, eligible: Array | None = None) -> Array:
    """At most `most` rows, in rising order, of which no two are equal, even up to rounding.

    They are drawn once the exact copies are gone, so repeating a sample does not change the draw.
    `eligible` may name the rows to draw from, in rising order.
    """
    rows = np.arange(samples.shape[0]) if eligible is None else eligible
    _, first_copies = np.unique(row_hashes(samples)[rows], return_index=True)
    rows = rows[np.sort(first_copies)]
    rows = np.sort(rows[draw_places(len(rows), most)])
    return rows[_differs_from_earlier(cast(merge_ties(as_floats(samples[rows])), FLOAT64))]


def without_strays(distinct: Samples) -> Samples:
    """Distinct float64 samples, less a few, such as sentinels, that would carry their median."""
    n = distinct.shape[0]
    if not 2 < n <= _FEW_ROWS:
        return distinct
    distances = np.zeros((n, n))
    distances[np.tri(n, k=-1, dtype=bool)] = euclidean_distances(distinct)
    distances += distances.T
    central = np.argmin(np.sort(distances, axis=1)[:, n // 2])
    radii = np.sort(distances[central])
    for kept in range(max(2, n - _MOST_STRAYS, -(-n // 2)), n):
        if radii[kept] > _STRAY_RATIO * radii[kept - 1]:
            return distinct[np.flatnonzero(distances[central] < radii[kept])]
    return distinct
