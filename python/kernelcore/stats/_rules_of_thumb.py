"""Scott's and Silverman's bandwidths, which are multiples of the data's standard deviation."""

import math

import numpy as np

from .._estimator.distances import varying_columns
from .._input.forms import is_sparse
from .._input.origins import far_origin, shifted
from .._runtime.types import Array, Samples
from ._bulk import Rows

_ENTRIES_AT_ONCE = 1 << 15  # The temporaries of so many stay in cache.


def _dense_spread(samples: Array, weights: Array) -> float:
    """The root of the weighted mean of the squared distances from the mean, in any unit."""
    # The heaviest row lies near the mean, so the sums about it hardly cancel.
    origin = samples[np.argmax(weights)][:, None]
    step = -(-_ENTRIES_AT_ONCE // samples.shape[1])
    unit = np.finfo(float).tiny  # The greatest offset so far. The sums are in this unit.
    means = np.zeros(samples.shape[1])
    squares = 0.0
    for start in range(0, len(samples), step):
        rows = slice(start, start + step)
        offsets = np.subtract(samples[rows].T, origin, order="C")
        longer = max(unit, offsets.max(), -offsets.min())
        offsets *= 1 / longer
        weighted = offsets * weights[rows]
        means = means * (unit / longer) + weighted.sum(axis=1)
        squares = squares * (unit / longer) ** 2 + np.einsum("ij,ij->", weighted, offsets)
        unit = longer
    return float(unit * np.sqrt(squares - np.sum(means**2)))


def _sparse_spread(samples: Samples, weights: Array) -> float:
    """As `_dense_spread`. The zeros of each column are counted together."""
    samples = varying_columns(samples)
    origin = far_origin(samples)
    offsets = samples if origin is None else shifted(samples, origin)
    unit = np.abs(offsets.data).max()
    values = offsets.data / unit
    of_values = np.repeat(weights, np.diff(offsets.indptr))
    means = np.bincount(offsets.indices, of_values * values)
    of_zeros = np.maximum(1 - np.bincount(offsets.indices, of_values), 0)
    stored = np.sum(of_values * (values - means[offsets.indices]) ** 2)
    return float(unit * np.sqrt(stored + np.sum(of_zeros * means**2)))


def rule_of_thumb(rule: str, rows: Rows, count: float) -> float:
    """The bandwidth for `count` independent rows that are spread as these are."""
    features = rows.samples.shape[1]
    spread = _sparse_spread(*rows) if is_sparse(rows.samples) else _dense_spread(*rows)
    # The count rounds to 1 where one weight dwarfs the others.
    bessel = math.sqrt(count / max(count - 1, np.finfo(float).eps))
    deviation = bessel * spread / math.sqrt(features)
    if rule == "silverman":
        count *= (features + 2) / 4
    return deviation * count ** (-1 / (features + 4))
