"""The posterior of neighbour models that were stored in format 10 or before.

It forecasts from the noisy observations of the nearest samples. A new sample in a gap depends on
earlier new samples too, which carries what is known around the rim into the middle. A dense
posterior also turns to it for draws at very many rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...._runtime.types import Array, Samples
from ....matrices._dense import finite
from ....neighbours._joint import Joint, join
from ._chains import Chains
from ._posterior import KernelSum, Posterior, of_covariance

_NOISE_IN_GAPS = 1e-2  # Of a new sample as a neighbour, as `_chains.py` explains.


@dataclass(eq=False)
class NeighbourPosterior(Posterior):
    count: int  # Of each sample's neighbours.
    noise: Array  # The variance of each centre's observation.
    values: Array  # A row for each centre, with each target's residual and then the trend's terms.

    def forecast(
        self, known: KernelSum, samples: Samples, *, is_joint: bool
    ) -> "NeighbourForecast":
        index = known.source.fitted_index(*self._centres(known))
        return NeighbourForecast(self, join(index, samples, self.count, is_joint))


class NeighbourForecast:
    width = 0

    def __init__(self, posterior: NeighbourPosterior, joint: Joint) -> None:
        self._ranks, values = joint.ranks, posterior.values
        self._chains = Chains(joint, posterior.noise)
        self._chain = self._chains.alone
        if joint.in_gaps:
            self._chain = self._chains.linked(joint.in_gaps, _NOISE_IN_GAPS)
        stacked = np.vstack([np.zeros((len(self._ranks), values.shape[1])), values[joint.known]])
        means = finite(self._chain.substitute(np.ascontiguousarray(stacked))[self._ranks])
        targets = len(posterior.scales)
        self.means, self._terms = means[:, :targets], means[:, targets:]

    def terms(self) -> Array:
        return self._terms

    def variances(self) -> Array:
        # Where links make it seem larger, the true error stays at about that without them.
        return np.minimum(self._chain.variances(), self._chains.alone.own)[self._ranks]

    def covariance(self) -> Array:
        return self._chains.covariance(self._chains.correlated()[0], self.variances())

    def variances_of_sums(self, weights: Array) -> Array:
        return of_covariance(weights, self.covariance())

    def deviations(self, columns: int, rng: Any) -> Array:
        chain, variances = self._chains.correlated()
        parts = chain.own_deviations(columns, rng)
        return self._chains.deviations(chain, parts, variances, self.variances())
