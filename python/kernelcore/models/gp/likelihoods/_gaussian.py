"""Observations that are the latent function plus Gaussian noise."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from ...._input.validation import as_columns, as_number
from ...._runtime.types import Array
from ....engines._groups import Groups
from ....kernels._parameters import Declared, Parameter, Role
from ._distribution import Distribution
from ._likelihood import NOISE, Derivatives, Likelihood, Signal, of_rows
from ._links import IDENTITY

_LARGEST_VARIANCE = 1e300  # A row whose variance would overflow tells nothing, and so does this.
_SMALLEST_SIZE, _LARGEST_SIZE = 1e-200, 1e200  # Bounds around any other size could overflow.


@dataclass(frozen=True)
class Gaussian(Likelihood, Distribution):
    """With a variance that is divided by the row's weight.

    That is one for all rows, one for each of the `groups` of rows, or a fixed one for each row.
    """

    variance: float | Array
    weights: float | Array = 1.0
    groups: Groups | None = None

    name = "gaussian"
    link = IDENTITY

    @classmethod
    def validated(cls, noise: Any, n: int, name: str = NOISE) -> "Gaussian":
        if np.ndim(noise) == 0:
            return cls(as_number(noise, name, 0))
        variances = as_columns(noise, name, n).astype(float)
        if variances.ndim != 1 or variances.min() < 0:
            raise ValueError(f"{name} must be a variance of at least 0, or one for each row.")
        return cls(variances)

    def variances(self, n: int) -> Array:
        """Of each of its n rows."""
        variance = self.variance
        if self.groups:
            variance = np.take(variance, self.groups.of_rows)
        return np.minimum(variance / self.weights, _LARGEST_VARIANCE, out=np.empty(n))

    def varying_log_density(self, y: Array, latent: Array) -> Array:
        variances = self.variances(len(y))
        return -((y - latent) ** 2 / variances + np.log(2 * math.pi * variances)) / 2

    def derivatives(self, y: Array, latent: Array) -> Derivatives:
        precisions = 1 / self.variances(len(y))
        return Derivatives((y - latent) * precisions, np.broadcast_to(precisions, latent.shape))

    def scatter(self, means: Array, variances: Array) -> Array:
        return self.variances(len(means))

    def log_predictive(self, y: Array, means: Array, variances: Array) -> Array:
        totals = np.maximum(variances + self.variances(len(y)), np.finfo(float).tiny)
        return Gaussian(totals).log_density(y, means)

    def quantiles(self, level: float, means: Array, variances: Array) -> Array:
        return means + ndtri(level) * np.sqrt(variances + self.variances(len(means)))

    def draws(self, latent: Array, rng: Any) -> Array:
        deviations = np.sqrt(self.variances(latent.shape[-1]))
        return latent + deviations * rng.standard_normal(latent.shape)

    def signal(self, targets: Array, trend: Array | float = 0.0) -> Signal:
        """Its targets come without their trend. A size that is zero or extreme is replaced by 1."""
        mean_square = float(np.mean(targets**2))
        variance, flat = 0.0, -math.inf
        if np.ptp(targets, axis=1).any():  # The variance of a constant may be a rounding error.
            variance = float(targets.var(axis=1).mean())
        if variance:
            weights = np.broadcast_to(self.weights, targets.shape[1]) / np.max(self.weights)
            means = (targets * weights).sum(axis=1, keepdims=True) / weights.sum()
            squares = weights * (targets - means) ** 2
            noise = np.mean(squares)
            if self.groups:
                own = self.groups.means(squares.mean(axis=0))
                noise = np.exp(np.log(np.where(own > 0, own, noise))[self.groups.of_rows].mean())
            flat = float(np.log(weights).mean() - 1 - np.log(2 * math.pi * noise)) / 2
        if not _SMALLEST_SIZE < mean_square < _LARGEST_SIZE:
            variance = mean_square = 1.0
        elif not variance > _SMALLEST_SIZE:
            variance = mean_square
        return Signal(targets, variance, mean_square, flat, math.exp(np.log(self.weights).mean()))

    def parameters(self) -> dict[str, Declared]:
        value = np.atleast_1d(self.variance)
        return {
            NOISE: Declared(Parameter(Role.NOISE), value, frozen=value.size > 1 and not self.groups)
        }

    def with_values(self, values: dict[str, Any]) -> "Gaussian":
        return Gaussian(values.get(NOISE, self.variance), self.weights, self.groups)

    def subset(self, rows: Array) -> "Gaussian":
        if self.groups:
            return Gaussian(self.variance, of_rows(self.weights, rows), self.groups.taken(rows))
        return Gaussian(of_rows(self.variance, rows), of_rows(self.weights, rows))

    def with_jitter(self, jitter: float) -> "Gaussian":
        return Gaussian(self.variance + jitter, self.weights, self.groups)
