"""Forecasts from a dense factor, and their gradients in the new samples."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._input.samples import cast, is_numeric
from ..._runtime.limits import require_memory
from ..._runtime.native import core
from ..._runtime.types import FLOAT64, Array, Samples
from ...engines._protocol import all_entries
from ...engines.cpu._row_gradients import diagonal_gradient, expansion_gradient
from ...formula._tree import Formula
from ...linalg._bordered import BorderedFactor
from ...matrices._dense import finite, inner, row_dots
from ...matrices._kept import KeptPoints
from ...matrices._sources import KernelSource, Source
from ._solver import PREDICT_ADVICE
from ._trend import Design

_ROWS_AT_ONCE = 1536
# A variance below this share of the prior's is rounding error, and its root has no slope.
_ROUNDING = 1e-15


@dataclass
class DenseForecast:
    """The factor is that of ``S C S``, for the covariance C of the centres and a diagonal S."""

    source: Source
    centres: Samples  # The training samples.
    kept: KeptPoints
    factor: BorderedFactor
    samples: Samples
    scaling: Array | None = None  # The diagonal of S, unless that is all ones.

    @property
    def width(self) -> int:
        return len(self.factor)

    def parts(self) -> Iterator[slice]:
        starts = range(0, self.samples.shape[0], _ROWS_AT_ONCE)
        return (slice(start, start + _ROWS_AT_ONCE) for start in starts)

    def cross(self, samples: Samples) -> Array:
        return all_entries(
            self.source.cross(samples, self.centres, FLOAT64, self.kept), PREDICT_ADVICE
        )

    def prior_variances(self) -> Array:
        return self.source.matrix(self.samples, FLOAT64).diagonal()

    def moments(self, coef: Array) -> tuple[Array, Array]:
        """`expansions` and `variances`, from one evaluation of the kernel."""
        variances = self.prior_variances()
        means = np.empty((len(variances), len(coef)))
        for part in self.parts():
            rows = self.cross(self.samples[part])
            means[part] = inner(coef, rows).T
            rows = self.explained(rows)
            variances[part] -= row_dots(rows, rows)
        return means, np.maximum(variances, 0)

    def variances(self) -> Array:
        return self.moments(np.empty((0, self.width)))[1]

    def covariance(self) -> Array:
        prior = self.source.matrix(self.samples, FLOAT64)
        rows, covariance = (
            self.explained(self.cross(self.samples)),
            all_entries(prior, PREDICT_ADVICE),
        )
        variances = np.maximum(covariance.diagonal() - row_dots(rows, rows), 0)
        core.multiply_add(-1, rows, rows, covariance, False)
        np.fill_diagonal(covariance, variances)
        return covariance

    def expansions(self, coef: Array) -> Array:
        """A column of values for each row of dual coefficients."""
        return self.source.cross(self.samples, self.centres, FLOAT64, self.kept).multiply(coef).T

    def explained(self, cross: Array) -> Array:
        """In place, rows whose inner products are the covariance that the centres remove."""
        if self.scaling is not None:
            cross *= self.scaling
        return self.factor.forward(cross)


@dataclass
class FittedTrend:
    """What the uncertainty of a trend needs, for its design F at the centres."""

    design: Design
    solved: Array  # C⁻¹ F, as rows.
    factor: BorderedFactor  # Of Fᵀ C⁻¹ F.


def _formula_of(source: Source) -> Formula:
    source.require_kernel("A precomputed X has no features to differentiate in.")
    assert isinstance(source, KernelSource)
    return source.formula


def mean_gradients(source: Source, centres: Samples, samples: Samples, coef: Array) -> Array:
    """By sample, feature, and row of dual coefficients."""
    formula = _formula_of(source)
    if is_numeric(samples):
        size = 16 * samples.shape[0] * samples.shape[1] * len(coef)
        require_memory(size, "The gradient", "Pass fewer rows at once.")
    slopes = [finite(expansion_gradient(formula, samples, centres, row)) for row in coef]
    return np.stack(slopes, axis=-1)


def std_gradients(forecast: DenseForecast, trend: FittedTrend | None = None) -> Array:
    """Of the standard deviation of f, for a target of unit scale. It is 0 where that is.

    With the kriging weights w of a sample x, half the variance's gradient is that of
    ``k(x, x) / 2 - w · k(x, centres) + m · design(x)``, with w and the multipliers m held fixed.
    """
    formula, priors = _formula_of(forecast.source), forecast.prior_variances()
    slopes = diagonal_gradient(formula, forecast.samples) / 2
    for part in forecast.parts():
        samples = cast(forecast.samples[part], FLOAT64)
        rows = forecast.cross(samples)
        if trend:
            loadings = trend.design.columns(samples) - inner(rows, trend.solved)
        rows = forecast.explained(rows)
        variances = priors[part] - row_dots(rows, rows)
        weights = forecast.factor.backward(rows)
        if trend:
            variances += row_dots(trend.factor.forward(loadings), loadings)
            multipliers = trend.factor.backward(loadings)
            core.multiply_add(1, multipliers, trend.solved.T, weights, False)
            slopes[part] += trend.design.gradient(samples, multipliers)
        slopes[part] -= expansion_gradient(formula, samples, forecast.centres, weights)
        slopes[part] *= np.where(variances > _ROUNDING * priors[part], variances**-0.5, 0)[:, None]
    return finite(slopes)
