"""Forecasts from neighbours.

Amid the training samples, a new one is best predicted from its nearest among them alone, and its
variance is then exactly that of the prediction's error. In a gap it depends on earlier new samples
too, which carries what is known around the rim into the middle. Those two rules give the means and
the variances. The correlations come from letting every new sample depend on earlier ones.
"""

import numpy as np

from ..._runtime.limits import allocate
from ..._runtime.native import core
from ..._runtime.types import FLOAT64, Array, Samples
from ...matrices._dense import finite
from ...matrices._joint import join
from ...matrices._neighbours import NeighbourIndex, Pattern
from ._solver import PREDICT_ADVICE

# As a neighbour, a new sample counts as having this share of its variance as noise. Under a smooth
# kernel, close ones would otherwise get huge weights, which multiply the approximation's errors.
_NOISE_OF_NEW_SAMPLES = 1e-10


class _Chain:
    """New samples, each a regression on its neighbours. Arrays follow the order of dependence."""

    def __init__(self, index: NeighbourIndex, pattern: Pattern, known_noise: Array) -> None:
        added = _NOISE_OF_NEW_SAMPLES * np.abs(index.variances()[: len(pattern.rows)])
        fit = index.regress(np.concatenate([added, known_noise]), pattern)
        self._rows = pattern.rows
        self._regressions = pattern.rows, pattern.neighbours, fit.coefficients
        self.own = np.empty(len(added))  # Each one's variance, given its neighbours.
        self.own[self._rows] = np.maximum(fit.variances - added[self._rows], 0)

    def substitute(self, values: Array) -> Array:
        core.substitute(*self._regressions, values)
        return values

    def variances(self) -> Array:
        variances = np.empty(len(self.own))
        variances[self._rows] = core.accumulate_variances(*self._regressions, self.own[self._rows])
        return finite(variances)


class NeighbourForecast:
    """Only one that is `correlated` has a covariance matrix and draws.

    Attributes:
        means: Of each column of the training samples' values.
    """

    width = 0

    def __init__(
        self,
        index: NeighbourIndex,
        samples: Samples,
        correlated: bool,
        count: int,
        noise: Array,
        values: Array,
    ) -> None:
        """The training samples have this noise, and a row of `values` each."""
        self._joint = joint = join(index, samples, count, correlated)
        self._ranks, self._noise = joint.ranks, noise[joint.known]
        self._chain = _Chain(joint.index, joint.in_gaps, self._noise)
        stacked = np.vstack([np.zeros((len(self._ranks), values.shape[1])), values[joint.known]])
        self.means = finite(self._chain.substitute(stacked)[self._ranks])

    def variances(self) -> Array:
        return self._chain.variances()[self._ranks]

    def _correlated(self, variances: Array) -> tuple[_Chain, Array]:
        """The chain of the correlations, and the factors that give it these variances."""
        assert self._joint.everywhere is not None
        chain = _Chain(self._joint.index, self._joint.everywhere, self._noise)
        own = chain.variances()[self._ranks]
        return chain, np.sqrt(np.divide(variances, own, np.zeros_like(own), where=own > 0))

    def covariance(self) -> Array:
        (chain, factors), m = self._correlated(variances := self.variances()), len(self._ranks)
        spare = allocate(m, m, FLOAT64, "covariance matrix", PREDICT_ADVICE)
        spare.fill(0)
        np.fill_diagonal(spare, chain.own)
        covariance = chain.substitute(spare)[self._ranks]
        covariance *= factors[:, None]
        core.copy(covariance.T, spare, False)
        np.take(chain.substitute(spare), self._ranks, axis=0, out=covariance, mode="clip")
        covariance *= factors[:, None] / 2
        np.add(covariance, covariance.T, out=spare)
        np.fill_diagonal(spare, variances)
        return spare

    def deviations(self, normals: Array) -> Array:
        """Draws less the mean, each from a column of standard normals, which it overwrites."""
        chain, factors = self._correlated(self.variances())
        normals *= np.sqrt(chain.own)[:, None]
        draws = chain.substitute(normals)[self._ranks]
        draws *= factors[:, None]
        return draws
