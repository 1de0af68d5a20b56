"""The base of the likelihoods that need Laplace's approximation, and quadrature to forecast."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import minimize_scalar

from ...._runtime.types import Array
from ....kernels._parameters import Declared, Parameter
from . import _quadrature
from ._distribution import Distribution
from ._likelihood import NOISE, RARE_SHARE, Likelihood, Rare, Signal, of_rows

_ROWS_FOR_NOISE = 4096  # On about so many rows, the noise of a model without signal is sought.
_LOG_REACH_OF_NOISE = math.log(1e6)
_SMALLEST_VARIANCE = 1e-24  # Of f. One that is less is rounding error.
_ROWS_AT_ONCE = 4096  # Of a forecast, whose nodes then stay in the cache.


def rare_among(is_event: Array, direction: int) -> Rare | None:
    return Rare(is_event, direction) if 0 < is_event.mean() < RARE_SHARE else None


@dataclass(frozen=True)
class Family(Likelihood, Distribution):
    """Of one latent function.

    Attributes:
        noise: Its meaning is the family's own. Those without that parameter leave it at 0.
        weights: Of the observations.
        tuned: The fields that a search may tune.
    """

    noise: float = 0.0
    weights: float | Array = 1.0

    tuned: ClassVar[dict[str, Parameter]] = {}

    def parameters(self) -> dict[str, Declared]:
        return {
            name: Declared(parameter, np.array([getattr(self, name)]))
            for name, parameter in self.tuned.items()
        }

    def with_values(self, values: dict[str, Any]) -> "Family":
        return replace(self, **{name: values[name] for name in self.tuned if name in values})

    def subset(self, rows: Array | slice) -> "Family":
        return replace(self, weights=of_rows(self.weights, rows))

    # What a fit starts from.

    @abstractmethod
    def level(self, y: Array, offsets: Array | float) -> float:
        """A finite constant that suits all the observations, when it is added to the offsets."""

    def start(self, y: Array, trend: Array | float) -> Array | None:
        is_vague = self.is_discrete and np.mean(self.width(y)) > self.unit
        return None if is_vague else self.guess(y)

    def suited_to(self, y: Array) -> "Family":
        """With parameters under which a trend can be fitted, whatever the units of y."""
        return self.with_values({NOISE: 1.0})

    def latent_variance(self, y: Array, trend: Array | float) -> float:
        """A plausible one, about the trend."""
        guess = self.guess(y)
        assert guess is not None
        return float(np.var(guess - trend))

    def rare(self, y: Array) -> Rare | None:
        return None

    def _with_likeliest_noise(self, y: Array, latent: Array, typical: float) -> "Family":
        if NOISE not in self.tuned:
            return self
        rows = slice(None, None, math.ceil(len(y) / _ROWS_FOR_NOISE))
        some = self.subset(rows)

        def cost(log_ratio: float) -> float:
            noisy = replace(some, noise=typical * math.exp(log_ratio))
            return -float(noisy.log_density(y[rows], latent[rows]).sum())

        best = minimize_scalar(cost, bounds=(-_LOG_REACH_OF_NOISE, _LOG_REACH_OF_NOISE))
        return replace(self, noise=typical * math.exp(best.x))

    def signal(self, targets: Array, trend: Array | float = 0.0) -> Signal:
        (y,) = targets
        variance = self.latent_variance(y, trend)
        variance = variance if variance > _SMALLEST_VARIANCE else 1.0
        lack = self.level(y, trend)
        # Without a trend, the best constant stands in for one.
        latent = trend if isinstance(trend, np.ndarray) else np.full(len(y), trend + lack)
        weight = 1.0 if self.is_discrete else math.exp(np.log(self.weights).mean())
        flat = self._with_likeliest_noise(y, latent, variance * weight)
        slopes = flat.derivatives(y, latent).slope
        return Signal(
            (slopes - slopes.mean())[None],
            variance,
            mean_square=variance + lack**2,
            flat=float(flat.log_density(y, latent).mean()),
            weight=weight,
            rare=self.rare(y),
        )

    # What forecasts are made from.

    def for_forecasts(self) -> "Family":
        """Without weights that only count an observation several times."""
        return self

    @abstractmethod
    def cdf(self, y: Array, latent: Array) -> Array:
        """The probability of at most y."""

    @abstractmethod
    def threshold(self, y: Array, probability: Array) -> Array:
        """The latent value at which that has this probability."""

    @abstractmethod
    def width(self, y: Array) -> Array | float:
        """About the standard deviation that one observation leaves of its latent value."""

    def from_steps(self, steps: Array) -> Array:
        """The observation at a place on the axis on which quantiles are sought.

        That is the count if the family is discrete, and otherwise the latent value.
        """
        return steps if self.is_discrete else self.link.mean(steps)

    def to_steps(self, latent: Array) -> Array:
        """The place on that axis of the mean at a latent value."""
        return self.link.mean(latent) if self.is_discrete else latent

    def _in_parts(self, compute: Callable[..., Array], *vectors: Array) -> Array:
        """``compute(family, *vectors)``, for some of the rows at a time."""
        results, family = np.empty(len(vectors[0])), self.for_forecasts()
        for start in range(0, len(results), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            results[rows] = compute(family.subset(rows), *(vector[rows] for vector in vectors))
        return results

    def _log_predictive(self, y: Array, means: Array, variances: Array) -> Array:
        return _quadrature.log_predictive(self, y, means, variances)

    def log_predictive(self, y: Array, means: Array, variances: Array) -> Array:
        return self._in_parts(type(self)._log_predictive, y, means, variances)

    def quantiles(self, level: float, means: Array, variances: Array) -> Array:
        levels = np.full(len(means), level)
        return self._in_parts(_quadrature.quantiles, levels, means, np.sqrt(variances))
