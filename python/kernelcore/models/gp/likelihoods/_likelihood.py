"""What inference and the search need to know of the observations y of a latent function f."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...._runtime.types import Array
from ....kernels._parameters import Declared


class Derivatives(NamedTuple):
    """Of each observation's log density, in its latent value."""

    slope: Array
    curvature: Array  # The negative second derivative. It must not be below zero.
    curvature_growth: Array  # The derivative of the curvature's logarithm.


@dataclass(frozen=True)
class Signal:
    """What a process is to explain, from which a search takes its starts.

    Attributes:
        values: A row for each target, in which to look for periods.
        variance: A plausible variance of f.
        mean_square: The same about zero.
        flat: The mean log density of an observation under the best constant f.
        weight: That of a typical row, by which its noise is divided.
    """

    values: Array
    variance: float
    mean_square: float
    flat: float
    weight: float = 1.0


class Likelihood(ABC):
    """The observations are independent, given f. A likelihood never changes."""

    @abstractmethod
    def log_density(self, y: Array, latent: Array) -> Array:
        """Of each observation."""

    @abstractmethod
    def derivatives(self, y: Array, latent: Array) -> Derivatives: ...

    @abstractmethod
    def predict(self, means: Array, variances: Array) -> Array:
        """The mean of an observation whose latent value is Gaussian with these moments."""

    @abstractmethod
    def signal(self, targets: Array) -> Signal:
        """Given a row of observations for each target."""

    def parameters(self) -> dict[str, Declared]:
        """Those that a search may tune. Laplace's approximation needs them to be fixed."""
        return {}

    def with_values(self, values: dict[str, Any]) -> "Likelihood":
        """With new values for some of the parameters."""
        return self

    def subset(self, rows: Array) -> "Likelihood":
        """For some of the rows."""
        return self

    def with_jitter(self, jitter: float) -> "Likelihood":
        """With so much more noise, if it has any, to make a singular matrix definite."""
        return self
