"""What inference and the search need to know of the observations y of a latent function f.

Latent values have a column for each observation. They have a row for each latent function, or are
a vector where there is only one.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from ...._runtime.types import Array
from ....kernels._parameters import Declared

NOISE = "noise"  # The name of the parameter that says how far observations scatter about f.
RARE_SHARE = 0.2  # Outcomes that are rarer make up this share of a sample of the rows.

# Multiplies a change of the latent values by the negative Hessian of the log density.
Hessian: TypeAlias = Callable[[Array], Array]


class Derivatives(NamedTuple):
    """Of each observation's log density, in its latent value."""

    slope: Array
    # The negative second derivative, or where that will not do, a stand-in that is not negative.
    curvature: Array


class Sensitivities(NamedTuple):
    """The derivatives in one of a likelihood's own parameters, for each observation."""

    of_log_density: Array
    of_slope: Array
    of_log_curvature: Array


class Rare(NamedTuple):
    """The few rows that tell nearly all, such as the cases of a rare disease."""

    rows: Array  # A mask.
    direction: int  # 1 if they call for a higher f than the others do, and otherwise -1.


@dataclass(frozen=True)
class Signal:
    """What a process is to explain, from which a search takes its starts.

    Attributes:
        values: A row for each target, in which to look for periods.
        variance: A plausible variance of f.
        mean_square: The same about zero.
        flat: The mean log density of an observation if f is no more than its trend.
        weight: That of a typical row, by which its noise is divided.
        rare: The rows that a sample must not miss, if there are any.
        most_variance: Of f, for the default bounds.
    """

    values: Array
    variance: float
    mean_square: float
    flat: float
    weight: float = 1.0
    rare: Rare | None = None
    most_variance: float = math.inf


def of_rows(numbers: float | Array, rows: Array | slice) -> float | Array:
    """Some of the numbers for each observation, or the one that stands for all."""
    return numbers[..., rows] if isinstance(numbers, np.ndarray) else numbers


class Likelihood(ABC):
    """The observations are independent, given f. A likelihood never changes.

    Attributes:
        is_discrete: Whether equal observations are to be expected.
        is_concave: Whether the log density is, in f.
    """

    is_discrete: ClassVar[bool] = False
    is_concave: ClassVar[bool] = True

    @property
    def functions(self) -> int:
        """How many latent functions an observation depends on."""
        return 1

    @property
    def unit(self) -> float:
        """About how far a latent value has to move for its curvature to change by a factor of e."""
        return 1.0

    @property
    def determinant_share(self) -> float:
        """The weight of each latent function's log determinant in the evidence."""
        return 1.0

    @abstractmethod
    def varying_log_density(self, y: Array, latent: Array) -> Array:
        """Of each observation, without the terms that do not depend on f."""

    def log_normaliser(self, y: Array) -> Array | float:
        """Those terms."""
        return 0.0

    def log_density(self, y: Array, latent: Array) -> Array:
        return self.varying_log_density(y, latent) + self.log_normaliser(y)

    @abstractmethod
    def derivatives(self, y: Array, latent: Array) -> Derivatives: ...

    def hessian(self, y: Array, latent: Array, derivatives: Derivatives) -> Hessian | None:
        """The true one, or None if that is just the diagonal matrix of the curvatures."""
        return None

    def through_curvature(self, y: Array, latent: Array, weights: Array) -> Array:
        """The gradient in f of the sum of the curvatures' logarithms, with these weights."""
        return np.zeros_like(weights)

    def sensitivities(self, y: Array, latent: Array) -> dict[str, Sensitivities]:
        """For each of its parameters."""
        return {}

    def guess(self, y: Array) -> Array | None:
        """The latent value that each observation suggests by itself, if that can be trusted."""
        return None

    def start(self, y: Array, trend: Array | float) -> Array | None:
        """Latent values at which to take the first derivatives, unless the trend serves best."""
        return self.guess(y)

    def parameters(self) -> dict[str, Declared]:
        """Those that a search may tune."""
        return {}

    def with_values(self, values: dict[str, Any]) -> "Likelihood":
        """With new values for some of the parameters."""
        return self

    def subset(self, rows: Array) -> "Likelihood":
        """For some of the rows."""
        return self

    def with_jitter(self, jitter: float) -> "Likelihood":
        """With so much more noise, if that is Gaussian, to make a singular matrix definite."""
        return self

    @abstractmethod
    def signal(self, targets: Array, trend: Array | float = 0.0) -> Signal:
        """Given a row of observations for each target, and the latent values that are known."""
