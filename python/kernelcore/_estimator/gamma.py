"""The rules by which `gamma` follows from the training samples."""

from typing import Any, NamedTuple

import numpy as np

from .._input.blocks import row_slices
from .._input.forms import is_dask, is_sparse
from .._input.samples import as_bytes, is_narrow
from .._input.validation import check_choice, contiguous, float_type
from .._runtime.native import core
from .._runtime.types import Array, Samples

_SMALLEST_VARIANCE = 1e-300
# If the variance of all entries is over this many times that within the columns, it shows only how
# far their origins lie apart. All rows would look alike under the gamma that follows from it.
_MOST_POOLED_RATIO = 100
_ROUNDING = 1e-13  # Columns that vary by about this share of their levels are constant.
_COLUMNS_PER_VALUE = 10  # With more columns for each stored value, only those in use get a sum.


class _Variances(NamedTuple):
    within: float  # The mean of the columns' own variances.
    between: float  # The variance of their means.


def _moments(block: Array) -> tuple[int, Array, float]:
    """The rows, the columns' means, and the sum of the squared deviations from those."""
    values = as_bytes(block) if is_narrow(block) else contiguous(block, float_type(block.dtype))
    means = np.empty(values.shape[1])
    return len(values), means, core.column_moments(values, means)


def _of_dense(samples: Array) -> _Variances:
    """They are read in blocks, since they may be a memmap."""
    (count, means, squares), *later = (_moments(samples[rows]) for rows in row_slices(samples))
    for rows, own_means, own_squares in later:
        steps, share = own_means - means, rows / (count + rows)
        squares += own_squares + count * share * np.einsum("i,i->", steps, steps)
        count, means = count + rows, means + share * steps
    levels = means - means.sum() / len(means)
    return _Variances(squares / samples.size, np.einsum("i,i->", levels, levels) / len(levels))


def _of_sparse(samples: Samples) -> _Variances:
    (n, features), columns = samples.shape, samples.indices
    if features > _COLUMNS_PER_VALUE * samples.nnz:
        columns = np.unique(columns, return_inverse=True)[1]
    values = samples.data.astype(float, copy=False)
    means = np.bincount(columns, values / n)
    of_values, of_means = np.einsum("i,i->", values, values) / n, np.einsum("i,i->", means, means)
    within, between = of_values - of_means, of_means - means.sum() ** 2 / features
    if within < of_means:  # Those differences may have lost their digits.
        zeros, mean = n - np.bincount(columns), means.sum() / features
        within = (np.sum((values - means[columns]) ** 2) + np.sum(zeros * means**2)) / n
        between = np.sum((means - mean) ** 2) + (features - len(means)) * mean**2
    return _Variances(within / features, between / features)


def _of_dask(samples: Any) -> _Variances:
    import dask

    within, means = samples.var(axis=0, dtype=float).mean(), samples.mean(axis=0, dtype=float)
    return _Variances(*dask.compute(within, means.var()))


def _variance(samples: Samples) -> float:
    """Of all entries, as in scikit-learn, unless the columns' origins would decide that."""
    measure = _of_dask if is_dask(samples) else _of_sparse if is_sparse(samples) else _of_dense
    within, between = measure(samples)
    is_of_origins = between > _MOST_POOLED_RATIO * within > _ROUNDING**2 * between
    return float(within if is_of_origins else within + between)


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
