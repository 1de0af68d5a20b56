"""Origins amid the samples, about which arithmetic keeps the digits that tell them apart."""

import numpy as np

from .._runtime.types import FLOAT64, Array, Samples
from .forms import as_dense, is_sparse
from .samples import as_sparse, cast, only_columns

FAR = 8  # If the data lie this many spreads away from zero, their dot products lose two digits.
_BULK = 0.8  # A spread is the distance from the median within which this share of the rows lie.
_SPACED_ROWS = 31


def typical_row(rows: Array) -> Array:
    """Each column's median, which is one of its values. As an origin it is safe from outliers."""
    return np.sort(rows, axis=0)[len(rows) // 2]


def spaced_rows(samples: Samples) -> Samples:
    """A few evenly spaced rows of the samples."""
    return samples[:: -(-samples.shape[0] // _SPACED_ROWS)]


def _spreads(columns: Array, middles: Array) -> Array:
    """A column that mostly has one value takes the mean distance of its other values from that.

    A constant column can only drown the others, so it takes the least of their spreads.
    """
    distances = np.abs(columns - middles)
    place = int(_BULK * (len(columns) - 1) + 0.5)
    spreads = np.partition(distances, place, axis=0)[place]
    if spreads.all():
        return spreads
    of_others = distances.sum(axis=0) / np.maximum(np.count_nonzero(distances, axis=0), 1)
    spreads = np.where(spreads > 0, spreads, of_others)
    return np.where(spreads > 0, spreads, spreads[spreads > 0].min()) if spreads.any() else spreads


def far_origin(rows: Samples, least_spreads: float = FAR) -> Samples | None:
    """The columns' medians as one row, or None unless one is this many spreads away from zero.

    Of sparse rows it has only such columns, which are nearly full, so subtracting it adds few
    values. It reads every row that it is given.
    """
    rows = cast(rows, FLOAT64)
    if not is_sparse(rows):
        middles = typical_row(rows)
        is_far = np.abs(middles) > least_spreads * _spreads(rows, middles)
        return middles[None].copy() if is_far.any() else None
    used, counts = np.unique(rows.indices, return_counts=True)
    full = used[counts >= _BULK * rows.shape[0]]
    if not full.size:
        return None
    columns = only_columns(rows, full).toarray()
    middles = typical_row(columns)
    is_far = np.abs(middles) > least_spreads * _spreads(columns, middles)
    if not is_far.any():
        return None
    return type(rows)((middles[is_far], full[is_far], [0, is_far.sum()]), (1, rows.shape[1]))


def shifted(samples: Samples, origin: Samples) -> Samples:
    """Each sample less `origin`, which is one row. Either may be sparse."""
    if not is_sparse(samples):
        return samples - as_dense(origin)
    repeated = as_sparse(origin, "The origin")[np.zeros(samples.shape[0], np.intp)]
    return samples - repeated
