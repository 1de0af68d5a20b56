"""The kernel of a test, and its samples."""

from typing import Any

import numpy as np

from .._estimator.distances import draw_places, euclidean_distances, positive_median
from .._input.forms import is_sparse
from .._input.origins import shifted
from .._input.samples import as_sparse, cast, is_numeric, largest_in_rows
from .._runtime.types import FLOAT64, Array, DType, Samples
from ..formula._values import LONGEST
from ..kernels._base import Kernel
from ..kernels._names import as_kernel, require_definite
from ..kernels._stationary import RBF

_ROWS_FOR_MEDIAN = 1000


def given_or_numeric(kernel: Any, name: str) -> str | Kernel:
    """The kernel argument in a form that `select` takes.

    None becomes a plain `RBF`, which validates the samples until their median distance is known.
    """
    if kernel is None:
        return RBF()
    require_definite(kernel)
    return kernel if isinstance(kernel, str) else as_kernel(kernel, name)


def _precision(given: Any) -> DType:
    dtype = getattr(given, "dtype", None)
    return dtype if isinstance(dtype, np.dtype) and dtype.kind == "f" else FLOAT64


def _rounded_if_tied(fine: Array, coarse: Array, dtype: DType) -> Array:
    """Values whose rounding occurs among the coarse values become it, if that is most of them."""
    rounded = fine.astype(dtype).astype(fine.dtype)
    is_tied = np.isin(rounded, coarse)
    return np.where(is_tied, rounded, fine) if 2 * is_tied.sum() > len(fine) else fine


def _rounded_like(fine: Samples, coarse: Samples, dtype: DType) -> Samples:
    if not (is_sparse(fine) or is_sparse(coarse)):
        pairs = zip(fine.T, coarse.T, strict=True)
        return np.stack([_rounded_if_tied(*columns, dtype) for columns in pairs], axis=1)
    result = as_sparse(fine, "X").copy()
    result.data = _rounded_if_tied(result.data, as_sparse(coarse, "X").data, dtype)
    return result


def in_one_precision(
    first: Samples, second: Samples, given: tuple[Any, Any]
) -> tuple[Samples, Samples]:
    """Two validated samples, without the digits by which only their dtypes tell them apart."""
    of_first, of_second = map(_precision, given)
    if of_first.itemsize == of_second.itemsize or not (is_numeric(first) and is_numeric(second)):
        return first, second
    if of_first.itemsize < of_second.itemsize:
        return first, _rounded_like(second, first, of_first)
    return _rounded_like(first, second, of_second), second


def median_kernel(samples: Samples) -> Kernel:
    """The RBF kernel whose length scale is the median distance between the numeric samples."""
    samples = cast(samples, FLOAT64)
    some = samples[draw_places(samples.shape[0], _ROWS_FOR_MEDIAN)]
    median = positive_median(euclidean_distances(some))
    if median == 0:  # The few rows that differ, if any do, were not among those chosen.
        median = positive_median(largest_in_rows(shifted(samples, some[:1])))
    if median and not 1 / LONGEST[8] <= median <= LONGEST[8]:
        raise ValueError(
            f"The median distance between the samples is {median:g}, which is out of the range of "
            "a length scale. Scale the features."
        )
    return RBF(median or 1.0)
