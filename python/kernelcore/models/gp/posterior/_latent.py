"""The posterior in a few dimensions, which forecasts from the known samples' latent values."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...._runtime.types import FLOAT64, Array, Samples
from ....engines.cpu._points import as_points
from ....matrices._sources import Source
from ....neighbours._bands import BandedPattern
from ....neighbours._index import NeighbourIndex
from ....neighbours._latent import LatentFactor
from ....neighbours._surroundings import Reliance, Surroundings
from ._chains import Chain
from ._gaps import GapCorrection
from ._local import LocalPosterior, Shared


@dataclass(eq=False)
class LatentPosterior(LocalPosterior):
    """Its rows are in the banded order. Its noise is the nugget, and its values are means."""

    counts: Array  # Of the neighbours in each band.
    precisions: Array | None  # Of the rest of the noise. Without them, the values are known.
    gap_coef: Array | None  # The targets' approximate dual coefficients, if those serve in gaps.

    def _make(self, source: Source, centres: Samples) -> Shared:
        index = NeighbourIndex(source.formula, as_points(centres[self.rows], FLOAT64))
        return LatentValues(self, source, index)


class LatentValues(Shared):
    def __init__(
        self,
        posterior: LatentPosterior,
        source: Source,
        index: NeighbourIndex,
        factor: LatentFactor | None = None,
    ) -> None:
        """A mean needs no factor, so that is made on first use unless it is given."""
        self.surroundings = Surroundings(index, posterior.nearest, thins=True)
        self._counts, self._nugget = posterior.counts.tolist(), posterior.noise
        self._precisions, self._factor = posterior.precisions, factor
        if posterior.gap_coef is not None:
            self.gaps = GapCorrection(
                source, index.points.samples, self._nugget, posterior.gap_coef
            )

    def _factored(self) -> LatentFactor | None:
        if self._factor is None and self._precisions is not None:
            index = self.surroundings.known
            factor = LatentFactor(index, BandedPattern(index, self._counts), self._nugget)
            factor.absorb(self._precisions)
            self._factor = factor
        return self._factor

    def variances(self, reliance: Reliance) -> Array:
        factor = self._factored()
        return factor.variances(reliance.sums) if factor else np.zeros(len(reliance.sums.points))

    def chained_variances(self, chain: Chain, reliance: Reliance) -> Array:
        factor, count = self._factored(), len(chain.rows)
        if factor is None:
            return np.zeros(count)
        return factor.variances(
            chain.sums(self.surroundings.known.size + np.arange(count)), chain.rows
        )

    def covariance(self, reliance: Reliance) -> Array:
        factor, count = self._factored(), len(reliance.sums.points)
        return factor.covariance(reliance.sums) if factor else np.zeros((count, count))

    def add_deviations(self, reliance: Reliance, draws: Array, rng: Any) -> None:
        if factor := self._factored():
            factor.add_deviations(reliance.sums, draws, rng)
