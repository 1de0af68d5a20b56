"""The exact posterior, from a dense Cholesky factor."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...._input.samples import cast
from ...._runtime.lapack import eigh
from ...._runtime.native import core
from ...._runtime.types import FLOAT64, Array, Samples
from ....engines._caller import present_caller
from ....engines._protocol import Matrix, all_entries
from ....engines.cpu._row_gradients import diagonal_gradient, expansion_gradient
from ....linalg._bordered import BorderedFactor
from ....matrices._dense import finite, inner, row_dots
from ....matrices._kept import KeptPoints
from ....matrices._placing import on_gpu, placed
from ....matrices._sources import Source
from ._posterior import PREDICT_ADVICE, KernelSum, Posterior, standard_normals

_MOST_EXACT_DRAWS = 2000  # At more rows, draws come from the approximation if there is one.
_ROWS_AT_ONCE = 1536


@dataclass(eq=False)
class DensePosterior(Posterior):
    """The factor is that of ``S C S``, for the covariance C of the centres and a diagonal S."""

    factor: Array
    border: Array | None = None  # The rows that updates have put below the factor.
    solved_terms: Array | None = None  # C⁻¹ times each of the trend's terms, as rows.
    scaling: Array | None = None  # The diagonal of S, unless that is all ones.
    # The posterior from neighbours, in a model that asked for more of those than it has rows.
    approximation: Posterior | None = None

    @property
    def whole_factor(self) -> BorderedFactor:
        return BorderedFactor(self.factor, self.border)

    def forecast(
        self, known: KernelSum, samples: Samples, *, is_joint: bool = True
    ) -> "DenseForecast":
        return DenseForecast(self, known.source, *self._centres(known), samples)

    def explainer(self, device: int) -> Any:
        """A `GpuExplainer`. It keeps the factor on that device for as long as the model lives."""
        from ._on_gpu import GpuExplainer

        return self._derive(("GPU", device), lambda: GpuExplainer(self.whole_factor, self.scaling))

    def draws(self, known: KernelSum, samples: Samples, count: int, rng: Any) -> Array:
        if self.approximation is not None and samples.shape[0] > _MOST_EXACT_DRAWS:
            return self.approximation.draws(known, samples, count, rng)
        return super().draws(known, samples, count, rng)

    def _deviations(self, forecast: Any, loadings: Array, columns: int, rng: Any) -> Array:
        m, covariance = len(loadings), partial(self._covariance, forecast, loadings)
        values, vectors = eigh(covariance, m, "Draw at fewer rows, or fit with neighbors.")
        vectors *= np.sqrt(np.maximum(values, 0))
        return inner(vectors, standard_normals(rng, columns, m))

    def std_gradient(self, known: KernelSum, samples: Samples) -> Array:
        """From the kriging weights w of each sample x, and the multipliers m of the trend.

        With both held fixed, the gradient of half the variance is that of
        ``k(x, x) / 2 - w · k(x, centres) + m · terms(x)``.
        """
        formula, forecast = known.formula, self.forecast(known, samples)
        priors = forecast.prior_variances()
        slopes = diagonal_gradient(formula, samples) / 2
        for part in forecast.parts():
            some = cast(samples[part], FLOAT64)
            cross = forecast.cross(some)
            if self.trend is not None:
                solved_terms = cast(self.solved_terms, FLOAT64)
                loadings = self.trend.loadings(some, inner(cross, solved_terms))
            explained = forecast.explained(cross)
            variances = priors[part] - row_dots(explained, explained)
            weights = self.whole_factor.backward(explained)
            if self.scaling is not None:
                weights *= self.scaling
            if self.trend is not None:
                variances += row_dots(loadings, loadings)
                multipliers = self.trend.multipliers(loadings)
                core.multiply_add(1, multipliers, solved_terms.T, weights, False)
                slopes[part] += self.trend.design.gradient(some, multipliers)
            slopes[part] -= expansion_gradient(formula, some, forecast.centres, weights)
            slopes[part] *= self._over_std(variances, priors[part])
        return np.multiply.outer(finite(slopes), self.scales)


@dataclass
class DenseForecast:
    posterior: DensePosterior
    source: Source
    centres: Samples
    kept: KeptPoints
    samples: Samples
    means = None

    @property
    def width(self) -> int:
        return self.centres.shape[0]

    def parts(self) -> Iterator[slice]:
        starts = range(0, self.samples.shape[0], _ROWS_AT_ONCE)
        return (slice(start, start + _ROWS_AT_ONCE) for start in starts)

    def cross(self, samples: Samples) -> Array:
        K = self.source.cross(samples, self.centres, FLOAT64, self.kept)
        return all_entries(K, PREDICT_ADVICE)

    def prior_variances(self) -> Array:
        return self.source.matrix(self.samples, FLOAT64).diagonal()

    def explained(self, cross: Array) -> Array:
        """In place, rows whose inner products are the covariance that the centres remove."""
        if self.posterior.scaling is not None:
            cross *= self.posterior.scaling
        return self.posterior.whole_factor.forward(cross)

    def moments(self, coef: Array | None) -> tuple[Array, Array]:
        """A column of means for each row of dual coefficients, and the variances, in one pass."""
        coef = np.empty((0, self.width)) if coef is None else coef
        variances = self.prior_variances()
        means = np.empty((len(variances), len(coef)))
        for part in self.parts():
            cross = self.cross(self.samples[part])
            means[part] = inner(coef, cross).T
            explained = self.explained(cross)
            variances[part] -= row_dots(explained, explained)
        return means, np.maximum(variances, 0)

    def terms(self) -> Array:
        assert self.posterior.solved_terms is not None
        K = self.source.cross(self.samples, self.centres, FLOAT64, self.kept)
        return placed(K).multiply(self.posterior.solved_terms).T

    def _on_gpu(self) -> tuple[Any, Matrix] | None:
        """In a call on a GPU: the posterior there, and the samples' matrix with the centres."""
        if not (self.samples.shape[0] and (caller := present_caller())):
            return None
        K = on_gpu(self.source.cross(self.samples, self.centres, FLOAT64, self.kept))
        return self.posterior.explainer(caller.device), K

    def variances(self) -> Array:
        if found := self._on_gpu():
            explainer, cross = found
            return np.maximum(self.prior_variances() - explainer.variances(cross), 0)
        return self.moments(coef=None)[1]

    def variances_of_sums(self, weights: Array) -> Array:
        cross = self.source.cross_transposed(self.centres, self.samples, FLOAT64)
        explained = self.explained(cross.multiply(weights))
        priors = row_dots(self.source.matrix(self.samples, FLOAT64).multiply(weights), weights)
        return np.maximum(priors - row_dots(explained, explained), 0)

    def covariance(self) -> Array:
        if found := self._on_gpu():
            explainer, cross = found
            return explainer.covariance(cross, on_gpu(self.source.matrix(self.samples, FLOAT64)))
        explained = self.explained(self.cross(self.samples))
        covariance = all_entries(self.source.matrix(self.samples, FLOAT64), PREDICT_ADVICE)
        variances = np.maximum(covariance.diagonal() - row_dots(explained, explained), 0)
        core.multiply_add(-1, explained, explained, covariance, False)
        np.fill_diagonal(covariance, variances)
        return covariance
