"""What every posterior predicts: means, spreads, draws and gradients, with the trend's share.

Results are in the units of y, and have an axis for the targets after those for the samples.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ...._input.blocks import row_slices
from ...._input.samples import cast, is_numeric
from ...._runtime.limits import require_memory
from ...._runtime.native import core
from ...._runtime.types import FLOAT64, Array, Samples
from ....engines.cpu._row_gradients import expansion_gradient
from ....formula._tree import Formula
from ....matrices._approximation import predict
from ....matrices._dense import finite, inner, row_dots
from ....matrices._kept import KeepsPoints, KeptPoints
from ....matrices._sources import Source
from ..prior._fitted_trend import FittedTrend

PREDICT_ADVICE = "Predict fewer rows at once, or ask for return_std."
NO_GRADIENT = (
    "A forecast from neighbors jumps where they change, and has no gradient. Fit with "
    "neighbors=None, or with exact_mean=True for the gradient of the mean."
)
# A variance below this share of the prior's is rounding error, and its root has no slope.
_ROUNDING = 1e-15


@dataclass
class KernelSum:
    """The mean without its trend, from attributes that users may edit between two calls."""

    source: Source
    centres: Samples  # All the training samples.
    kept: KeptPoints
    coef: Array | None  # A row for each target. Without it, the posterior gives the mean.
    intercept: Array | float = 0.0

    @property
    def formula(self) -> Formula:
        self.source.require_kernel("A precomputed X has no features to differentiate in.")
        return self.source.formula

    def at(self, samples: Samples) -> Array:
        assert self.coef is not None
        K = self.source.cross(samples, self.centres, FLOAT64, self.kept)
        return finite(predict(K, self.coef)).T + self.intercept

    def gradient(self, samples: Samples) -> Array:
        """By sample, feature and target."""
        if self.coef is None:
            raise ValueError(NO_GRADIENT)
        formula = self.formula
        if is_numeric(samples):
            size = 16 * samples.shape[0] * samples.shape[1] * len(self.coef)
            require_memory(size, "The gradient", "Pass fewer rows at once.")
        slopes = [expansion_gradient(formula, samples, self.centres, row) for row in self.coef]
        return np.stack([finite(slope) for slope in slopes], axis=-1)


class Forecast(Protocol):
    """The posterior at some new samples, for targets of unit scale and a known trend."""

    @property
    def width(self) -> int:
        """The numbers that `covariance` needs for each sample, beside two copies of its result."""

    @property
    def means(self) -> Array | None:
        """A column for each target, if it has them at hand."""

    def terms(self) -> Array:
        """The means that it would give if each of the trend's terms were a target."""

    def variances(self) -> Array: ...

    def covariance(self) -> Array: ...

    def variances_of_sums(self, weights: Array) -> Array:
        """One for each row of weights on its samples."""


def of_covariance(weights: Array, covariance: Array) -> Array:
    """The variance of the sum under each row of weights."""
    return row_dots(inner(weights, covariance), weights)


def standard_normals(rng: Any, rows: int, columns: int) -> Array:
    """The numbers of one call to the generator, drawn in pieces so that Ctrl-C is heard."""
    normals = np.empty((rows, columns))
    for part in row_slices(normals):
        normals[part] = rng.standard_normal(normals[part].shape)
    return normals


@dataclass(eq=False)
class Posterior(KeepsPoints, ABC):
    """A target's covariance is that of the forecast, times the square of its scale."""

    scales: Array
    trend: FittedTrend | None
    centres: Samples  # Those that it is conditioned on, or None for all the training samples.

    @abstractmethod
    def forecast(self, known: KernelSum, samples: Samples, *, is_joint: bool) -> Forecast:
        """Only one that `is_joint` needs to have a covariance."""

    def _deviations(self, forecast: Any, loadings: Array, columns: int, rng: Any) -> Array:
        """So many draws of unit scale less their mean: the forecast's own, and the trend's."""
        deviations: Array = forecast.deviations(columns, rng)
        if terms := loadings.shape[1]:
            core.multiply_add(1, loadings, rng.standard_normal((columns, terms)), deviations, False)
        return deviations

    def _centres(self, known: KernelSum) -> tuple[Samples, KeptPoints]:
        return (known.centres, known.kept) if self.centres is None else (self.centres, self._kept)

    def _kernel_mean(self, known: KernelSum, samples: Samples, forecast: Any) -> Array:
        """Without the trend. It may be given the forecast at these samples."""
        if known.coef is not None:
            return known.at(samples)
        forecast = forecast or self.forecast(known, samples, is_joint=False)
        return forecast.means * self.scales + known.intercept

    def mean(self, known: KernelSum, samples: Samples, forecast: Forecast | None = None) -> Array:
        mean = self._kernel_mean(known, samples, forecast)
        if self.trend is not None:
            mean += self.trend.at(samples) * self.scales
        return mean

    def _spread(
        self, known: KernelSum, samples: Samples, *, is_joint: bool
    ) -> tuple[Array, Forecast, Array]:
        """The mean, a forecast, and rows whose inner products are the trend's covariance."""
        known.source.require_kernel("A precomputed kernel gives no variance: X lacks k(x, x).")
        forecast = self.forecast(known, samples, is_joint=is_joint)
        loadings = np.empty((samples.shape[0], 0))
        if self.trend is not None:
            loadings = self.trend.loadings(samples, forecast.terms())
        return self.mean(known, samples, forecast), forecast, loadings

    def _covariance(self, forecast: Forecast, loadings: Array) -> Array:
        """Of unit scale. The memory check also covers a scaled copy for each target."""
        m = len(loadings)
        size = 8 * m * (forecast.width + (1 + len(self.scales)) * m)
        require_memory(size, f"A covariance matrix of {m:,} rows", PREDICT_ADVICE)
        covariance = forecast.covariance()
        if loadings.size:
            variances = covariance.diagonal() + row_dots(loadings, loadings)
            core.multiply_add(1, loadings, loadings, covariance, False)
            np.fill_diagonal(covariance, variances)
        return covariance

    def mean_and_std(
        self, known: KernelSum, samples: Samples, noise: Array | float = 0
    ) -> tuple[Array, Array]:
        """`noise` is a variance to add, for a target of unit scale."""
        mean, forecast, loadings = self._spread(known, samples, is_joint=False)
        variances = forecast.variances() + row_dots(loadings, loadings) + noise
        return mean, np.multiply.outer(np.sqrt(variances), self.scales)

    def mean_and_covariance(
        self, known: KernelSum, samples: Samples, noise: Array | float = 0
    ) -> tuple[Array, Array]:
        mean, forecast, loadings = self._spread(known, samples, is_joint=True)
        covariance = self._covariance(forecast, loadings)
        np.einsum("ii->i", covariance)[:] += noise
        return mean, np.multiply.outer(covariance, self.scales**2)

    def variances_of_sums(self, known: KernelSum, samples: Samples, weights: Array) -> Array:
        """Of unit scale, with one for each row of weights on the samples."""
        _, forecast, loadings = self._spread(known, samples, is_joint=True)
        of_trend = np.einsum("gi,ik->gk", weights, loadings)
        return forecast.variances_of_sums(weights) + np.einsum("gk,gk->g", of_trend, of_trend)

    def draws(self, known: KernelSum, samples: Samples, count: int, rng: Any) -> Array:
        """With a last axis of this length."""
        mean, forecast, loadings = self._spread(known, samples, is_joint=True)
        require_memory(16 * mean.size * count, f"Drawing {count:,} samples", "Draw fewer at once.")
        deviations = self._deviations(forecast, loadings, len(self.scales) * count, rng)
        draws = deviations.reshape(*mean.shape, count)
        for rows in row_slices(deviations):
            draws[rows] *= self.scales[:, None]
            draws[rows] += mean[rows, :, None]
        return draws

    def _kernel_gradient(self, known: KernelSum, samples: Samples) -> Array:
        return known.gradient(samples)

    def mean_gradient(self, known: KernelSum, samples: Samples) -> Array:
        """By sample, feature and target."""
        slopes = self._kernel_gradient(known, samples)
        if self.trend is not None:
            wide = cast(samples, FLOAT64)
            for target, coef in enumerate(self.trend.coef * self.scales[:, None]):
                slopes[..., target] += self.trend.design.gradient(wide, coef[None])
        return slopes

    @staticmethod
    def _over_std(variances: Array, priors: Array) -> Array:
        """A column that turns the slopes of half the variances into those of their roots."""
        return np.where(variances > _ROUNDING * priors, variances**-0.5, 0)[:, None]

    def std_gradient(self, known: KernelSum, samples: Samples) -> Array:
        """As `mean_gradient`. It is 0 where the standard deviation is."""
        raise ValueError(NO_GRADIENT)
