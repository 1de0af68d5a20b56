"""The kernel of a test, and its samples."""

from typing import Any

from .._estimator.distances import draw_places, euclidean_distances, positive_median
from .._input.samples import cast, largest_in_rows
from .._runtime.types import FLOAT64, Samples
from ..kernels._base import Kernel
from ..kernels._names import as_kernel
from ..kernels._scales import LONGEST
from ..kernels._shift import shifted
from ..kernels._stationary import RBF

_ROWS_FOR_MEDIAN = 1000


def given_or_numeric(kernel: Any, name: str) -> str | Kernel:
    """The kernel argument in a form that `select` takes.

    None becomes a plain `RBF`, which validates the samples until their median distance is known.
    """
    if kernel is None:
        return RBF()
    return kernel if isinstance(kernel, str) else as_kernel(kernel, name)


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
