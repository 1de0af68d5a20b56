"""What a Gaussian process needs of a solver. The search sees no more than this."""

from collections.abc import Collection
from typing import Protocol

from ..._runtime.types import Array
from ._prior import Prior
from ._trend import Estimate

PREDICT_ADVICE = "Predict fewer rows at once, or ask for return_std."


class Solver(Protocol):
    """Conditions one set of observations on one prior after another.

    Attributes:
        targets: A row for each independent output.
        estimate: Of the trend, under the prior that `condition` last had.
    """

    targets: Array
    estimate: Estimate

    @property
    def share(self) -> float:
        """The share of the rows that the likelihood covers. It is below 1 in a rough one."""

    def adapt(self, prior: Prior, tolerance: float = 0, rough: bool = False) -> bool:
        """Fit the solver's approximation to this prior, and return whether it has changed.

        The approximation is kept if the logarithm of the distortion of distances is at most
        `tolerance`. If `rough` is set, the likelihood may cover only a sample of the rows. This
        must be called before any other method.
        """

    def condition(self, prior: Prior) -> float:
        """The log likelihood at the trend's estimate, or a LinAlgError if there is none."""

    def differentiate(self, prior: Prior, names: Collection[str]) -> tuple[float, dict[str, Array]]:
        """The log likelihood, and its derivatives in the named parameters.

        Each derivative is given as several rows that add up to it. The rows come from uncorrelated
        parts of the likelihood, so their scatter estimates its curvature.
        """


class Forecast(Protocol):
    """The spread of f at some new samples, for a target of unit scale and a known trend."""

    @property
    def width(self) -> int:
        """The numbers that `covariance` needs for each sample, beside two copies of its result."""

    def variances(self) -> Array: ...

    def covariance(self) -> Array: ...
