"""The kernel of a test, and its samples."""

from typing import Any

import numpy as np

from .._input.forms import is_sparse
from .._input.samples import cast, largest_in_rows
from .._runtime.types import FLOAT64, Array, Samples
from ..kernels._base import Kernel
from ..kernels._names import as_kernel
from ..kernels._points import typical_row
from ..kernels._scales import LONGEST
from ..kernels._shift import shifted
from ..kernels._stationary import RBF
from ..matrices._distances import pair_distances

_ROWS_FOR_MEDIAN = 1000


def given_or_numeric(kernel: Any, name: str) -> str | Kernel:
    """The kernel argument in a form that `select` takes.

    None becomes a plain `RBF`, which validates the samples until their median distance is known.
    """
    if kernel is None:
        return RBF()
    return kernel if isinstance(kernel, str) else as_kernel(kernel, name)


def _positive_median(values: Array) -> float:
    """If that of all values is 0, the median of the others. It is 0 only if there are none."""
    median = float(np.median(values))
    return median if median > 0 or not values.any() else float(np.median(values[values > 0]))


def median_kernel(samples: Samples) -> Kernel:
    """The RBF kernel whose length scale is the median distance between the numeric samples."""
    samples, n = cast(samples, FLOAT64), samples.shape[0]
    some = samples
    if n > _ROWS_FOR_MEDIAN:
        some = samples[np.random.default_rng(0).choice(n, _ROWS_FOR_MEDIAN, replace=False)]
    spread = largest_in_rows(some if is_sparse(some) else some - typical_row(some))
    median = _positive_median(pair_distances(some, _positive_median(spread)))
    if median == 0:  # The few rows that differ, if any do, were not among those chosen.
        median = _positive_median(largest_in_rows(shifted(samples, some[:1])))
    if median and not 1 / LONGEST[8] <= median <= LONGEST[8]:
        raise ValueError(
            f"The median distance between the samples is {median:g}, which is out of the range of "
            "a length scale. Scale the features."
        )
    return RBF(median or 1.0)
