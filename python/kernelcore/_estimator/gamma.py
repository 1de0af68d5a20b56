"""The rules by which `gamma` follows from the training samples."""

from typing import Any

import numpy as np

from .._input.blocks import row_slices
from .._input.forms import is_dask, is_sparse
from .._input.validation import check_choice
from .._runtime.types import Array, Samples

_SMALLEST_VARIANCE = 1e-300


def _moments(block: Array) -> tuple[int, float, float]:
    """The count, the mean and the variance."""
    values = np.asarray(block, float)
    return values.size, values.mean(), values.var()


def _variance(samples: Samples) -> float:
    """Of all entries. Dense samples are read in blocks, since they may be a memmap."""
    if is_dask(samples):
        return float(samples.var(dtype=float).compute())
    if is_sparse(samples):
        zeros = samples.shape[0] * samples.shape[1] - samples.nnz
        parts = [(zeros, 0.0, 0.0), _moments(samples.data) if samples.nnz else (0, 0.0, 0.0)]
    else:
        parts = [_moments(samples[rows]) for rows in row_slices(samples)]
    counts, means, variances = np.array(parts, float).T
    shares = counts / counts.sum()
    return float((shares * (variances + (means - (shares * means).sum()) ** 2)).sum())


def gamma_by_rule(rule: Any, samples: Samples) -> float:
    """``"auto"`` is 1 / the number of features, and ``"scale"`` divides that by X's variance."""
    check_choice(rule, "gamma", "scale", "auto")
    features = int(samples.shape[1])
    if rule == "auto":
        return 1 / features
    variance = _variance(samples)
    if _SMALLEST_VARIANCE <= variance < np.inf:
        return 1 / (features * variance)
    if samples.min() == samples.max():
        return 1.0
    raise ValueError('gamma="scale" needs the variance of X, which is beyond float64. Scale X.')
