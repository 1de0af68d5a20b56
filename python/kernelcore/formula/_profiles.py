"""What is known of a profile, which is the scalar function that turns a metric into a kernel."""

import math
from enum import Enum, auto
from typing import NamedTuple


class Metric(Enum):
    """What a profile is a function of."""

    DOT_PRODUCT = auto()
    EUCLIDEAN = auto()
    MANHATTAN = auto()
    CAPPED = auto()  # As the Manhattan distance, but no feature counts for more than 1.
    CHI_SQUARED = auto()
    MISMATCH = auto()  # Whether two samples differ at all, as labels do.


class Traits(NamedTuple):
    """What a profile promises. A default promises nothing, which costs speed but never accuracy.

    Attributes:
        name: The profile's name in ``cpp/kernels/profiles.h``.
        is_decreasing: Whether it never rises as the metric grows, under any of its parameters.
        at_zero: Its value where the metric is zero, or NaN if that is not fixed.
        at_infinity: Its limit as the metric grows, or NaN if it has none.
        smoothness: The ``nu`` of a Matérn kernel that is as smooth at zero.
        is_linear: Whether it is a constant plus the metric, times its first parameter if any.
        is_periodic: Whether its two parameters are a length scale on the unit circle and a period.
        markov_order: On one feature, 1, 2 or 3 if it is the Matérn kernel of 1/2, 3/2 or 5/2.
        least_degree: From 0 on, it grows with the distance and is only conditionally definite: on
            the vectors that are orthogonal to the polynomials of this degree.
    """

    name: str
    metric: Metric
    is_decreasing: bool = False
    at_zero: float = math.nan
    at_infinity: float = math.nan
    smoothness: float = 0
    is_linear: bool = False
    is_periodic: bool = False
    markov_order: int = 0
    least_degree: int = -1

    @property
    def grows(self) -> bool:
        return self.least_degree >= 0

    @property
    def is_stationary(self) -> bool:
        """Whether it depends on x - y alone."""
        return self.metric in (Metric.EUCLIDEAN, Metric.MANHATTAN)


def correlation(
    name: str, metric: Metric = Metric.EUCLIDEAN, *, smoothness: float = 0, markov_order: int = 0
) -> Traits:
    """The traits of a profile that falls from 1 to 0 and never rises, as most do."""
    traits = Traits(name, metric, is_decreasing=True, at_zero=1, at_infinity=0)
    return traits._replace(smoothness=smoothness, markov_order=markov_order)


# These serve several modules. Any other profile is declared beside its kernel.
GAUSSIAN = correlation("gaussian", smoothness=math.inf)
EXPONENTIAL = correlation("matern12", smoothness=0.5, markov_order=1)
EQUAL = correlation("equal", Metric.MISMATCH)
LINEAR = Traits("linear", Metric.DOT_PRODUCT, at_zero=0, is_linear=True)
ADDITIVE_CHI2 = Traits("additive_chi2", Metric.CHI_SQUARED, is_decreasing=True, at_zero=0)
