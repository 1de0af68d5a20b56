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
        """Of the rows that the likelihood covers."""

    def adapt(self, prior: Prior, tolerance: float = 0, rough: bool = False) -> bool:
        """Suit any approximation to this prior, and say whether that has changed it.

        It stays if distances have changed against each other by no more than this logarithm. A
        rough likelihood may cover only a sample of the rows. This comes before all other calls.
        """

    def condition(self, prior: Prior) -> float:
        """The log likelihood at the trend's estimate, or a LinAlgError if there is none."""

    def differentiate(self, prior: Prior, names: Collection[str]) -> tuple[float, dict[str, Array]]:
        """That, and its derivatives in the named parameters.

        Each is the sum of some rows, which come from uncorrelated parts of the likelihood.
        """


class Forecast(Protocol):
    """The spread of f at some new samples, for a target of unit scale and a known trend."""

    @property
    def width(self) -> int:
        """The numbers that `covariance` needs for each sample, beside two copies of its result."""

    def variances(self) -> Array: ...

    def covariance(self) -> Array: ...
