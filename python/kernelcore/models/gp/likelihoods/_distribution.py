"""What a forecast needs to know of an observation whose latent value is uncertain and Gaussian."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from ...._runtime.types import Array
from ._links import Link


class Distribution(ABC):
    """Each method takes vectors with an entry for each new observation.

    Attributes:
        name: As users give it.
        support: The values that an observation can take, as an error message ends.
    """

    name: ClassVar[str]
    support: ClassVar[str] = "finite"
    link: ClassVar[Link]

    @property
    def lift(self) -> float | Array:
        """What is added to a latent value before the link turns it into a mean."""
        return 0.0

    @staticmethod
    def is_outside(y: Array) -> Array | bool:
        """Whether each finite value lies outside the support."""
        return False

    def mean_at(self, latent: Array) -> Array:
        return self.link.mean(latent + self.lift)

    def mean(self, means: Array, variances: Array) -> Array:
        return self.link.moments(means + self.lift, variances)[0]

    def variance_of_mean(self, means: Array, variances: Array) -> Array:
        return self.link.moments(means + self.lift, variances)[1]

    def covariance_of_means(self, means: Array, covariance: Array) -> Array:
        """It may overwrite the latent values' covariance."""
        return self.link.covariance(means + self.lift, covariance)

    @abstractmethod
    def scatter(self, means: Array, variances: Array) -> Array | float:
        """The expected variance of an observation about its own mean."""

    @abstractmethod
    def log_predictive(self, y: Array, means: Array, variances: Array) -> Array: ...

    @abstractmethod
    def quantiles(self, level: float, means: Array, variances: Array) -> Array:
        """The least values that an observation stays at or below with this probability."""

    @abstractmethod
    def draws(self, latent: Array, rng: Any) -> Array:
        """An observation for each latent value."""
