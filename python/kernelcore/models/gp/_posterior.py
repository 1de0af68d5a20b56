"""The spread of a fitted process at new samples, with the uncertainty of its trend."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._input.blocks import row_slices
from ..._input.samples import cast
from ..._runtime.lapack import eigh
from ..._runtime.limits import require_memory
from ..._runtime.native import core
from ..._runtime.types import FLOAT64, Array
from ...matrices._dense import inner, row_dots
from ._kriging import NeighbourForecast
from ._solver import PREDICT_ADVICE, Forecast


def _normals(rng: Any, rows: int, columns: int) -> Array:
    """The numbers of one call to the generator, drawn in pieces so that Ctrl-C is heard."""
    normals = np.empty((rows, columns))
    for part in row_slices(normals):
        normals[part] = rng.standard_normal(normals[part].shape)
    return normals


def trend_loadings(unexplained: Array, factor: Array) -> Array:
    """Rows whose inner products are the covariance that the trend's estimate adds.

    `unexplained` is the design at the new samples, less its forecast from the training samples.
    """
    loadings = np.ascontiguousarray(unexplained)
    if loadings.size:
        core.solve_triangular(cast(factor, FLOAT64), False, loadings)
    return loadings


@dataclass
class Posterior:
    """The posterior covariance for a target of unit scale, and the scale of each target.

    A target's own covariance is the unit one times the square of its scale.
    """

    forecast: Forecast
    loadings: Array
    scales: Array

    def variances(self) -> Array:
        return self.forecast.variances() + row_dots(self.loadings, self.loadings)

    def covariance(self) -> Array:
        """The unit covariance. The memory check also covers a scaled copy for each target."""
        m = len(self.loadings)
        size = 8 * m * (self.forecast.width + (1 + len(self.scales)) * m)
        require_memory(size, f"A covariance matrix of {m:,} rows", PREDICT_ADVICE)
        covariance = self.forecast.covariance()
        if self.loadings.size:
            variances = covariance.diagonal() + row_dots(self.loadings, self.loadings)
            core.multiply_add(1, self.loadings, self.loadings, covariance, False)
            np.fill_diagonal(covariance, variances)
        return covariance

    def draws(self, mean: Array, count: int, rng: Any) -> Array:
        """With the shape of `mean`, and a last axis of this length."""
        draws = self._deviations(count, rng)
        by_target = draws.reshape(len(draws), len(self.scales), count)
        means = mean.reshape(len(draws), len(self.scales), 1)
        for rows in row_slices(draws):
            by_target[rows] *= self.scales[:, None]
            by_target[rows] += means[rows]
        return draws.reshape(*mean.shape, count)

    def _deviations(self, count: int, rng: Any) -> Array:
        """Of unit scale, with a row for each sample and `count` columns for each target."""
        (m, terms), columns = self.loadings.shape, len(self.scales) * count
        require_memory(16 * m * columns, f"Drawing {count:,} samples", "Draw fewer at once.")
        if not isinstance(self.forecast, NeighbourForecast):
            values, vectors = eigh(self.covariance, m, "Draw at fewer rows, or fit with neighbors.")
            vectors *= np.sqrt(np.maximum(values, 0))
            return inner(vectors, _normals(rng, columns, m))
        draws = self.forecast.deviations(_normals(rng, m, columns))
        if terms:
            core.multiply_add(1, self.loadings, rng.standard_normal((columns, terms)), draws, False)
        return draws
