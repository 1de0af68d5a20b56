"""The posterior under Vecchia's approximation, which forecasts from neighbours.

Amid the training samples, a new one is best predicted from its nearest among them alone, and its
variance is then exactly that of the prediction's error. In a gap it depends on earlier new samples
too, which carries what is known around the rim into the middle. Those two rules give the means and
the variances. The correlations come from letting every new sample depend on earlier ones. To
do that for the means too would make them a few per cent worse amid noisy data, and their standard
deviations up to 15% too small.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...._input.blocks import row_slices
from ...._runtime.native import core
from ...._runtime.types import Array, Samples
from ....engines.cpu._vecchia import Pattern
from ....matrices._dense import finite
from ....neighbours._index import NeighbourIndex
from ....neighbours._joint import Joint, join
from ._posterior import KernelSum, Posterior, standard_normals

# As a neighbour, a new sample counts as noisy, by this share of the variance that the training
# samples leave it. Otherwise nearly dependent ones get huge weights, which multiply the
# approximation's errors from link to link.
_NOISE_IN_GAPS = 1e-2
# That noise makes draws rough. So the correlations use the smallest of these shares under which no
# variance grows by more than a factor of `_MOST_EXCESS`.
_NOISES_FOR_CORRELATIONS = 1e-8, 1e-4, 1e-2
_MOST_EXCESS = 4
_ROUNDING = 1e-12  # The rounding error of a variance, as a share of the largest one.


class _Chain:
    """New samples, each a regression on its neighbours. Arrays follow the order of dependence."""

    def __init__(
        self, index: NeighbourIndex, pattern: Pattern, added: Array, known_noise: Array
    ) -> None:
        """The new samples have the `added` noise, but only as neighbours."""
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


def _rescaling(variances: Array, wanted: Array) -> Array:
    return np.sqrt(np.divide(wanted, variances, np.zeros_like(wanted), where=variances > 0))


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

    def _deviations(self, forecast: Any, loadings: Array, columns: int, rng: Any) -> Array:
        m, terms = loadings.shape
        draws = forecast.deviations(standard_normals(rng, m, columns))
        if terms:
            core.multiply_add(1, loadings, rng.standard_normal((columns, terms)), draws, False)
        return draws


class NeighbourForecast:
    width = 0

    def __init__(self, posterior: NeighbourPosterior, joint: Joint) -> None:
        self._joint, noise, values = joint, posterior.noise, posterior.values
        self._ranks, self._noise = joint.ranks, noise[joint.known]
        self._chain = _Chain(joint.index, joint.alone, np.zeros(len(joint.ranks)), self._noise)
        self._alone = self._chain.own
        if joint.in_gaps:
            self._chain = self._linked(joint.in_gaps, _NOISE_IN_GAPS)
        stacked = np.vstack([np.zeros((len(self._ranks), values.shape[1])), values[joint.known]])
        means = finite(self._chain.substitute(np.ascontiguousarray(stacked))[self._ranks])
        targets = len(posterior.scales)
        self.means, self._terms = means[:, :targets], means[:, targets:]

    def terms(self) -> Array:
        return self._terms

    def variances(self) -> Array:
        # Where links make it seem larger, the true error stays at about that without them.
        return np.minimum(self._chain.variances(), self._alone)[self._ranks]

    def _linked(self, pattern: Pattern, share: float) -> _Chain:
        return _Chain(self._joint.index, pattern, share * self._alone, self._noise)

    def _correlated(self) -> tuple[_Chain, Array]:
        """The chain of the correlations, and its own variances."""
        assert self._joint.everywhere is not None
        for share in _NOISES_FOR_CORRELATIONS:
            chain = self._linked(self._joint.everywhere, share)
            variances = chain.variances()
            limits = _MOST_EXCESS * self._alone + _ROUNDING * variances.max(initial=0)
            if np.all(variances <= limits):
                break
        return chain, variances[self._ranks]

    def covariance(self) -> Array:
        chain, m = self._correlated()[0], len(self._ranks)
        spare = np.zeros((m, m))  # `Posterior` has checked the memory.
        np.fill_diagonal(spare, chain.own)
        covariance = np.empty_like(spare)
        self._gather(chain.substitute(spare), np.ones(m), covariance)
        core.copy(covariance.T, spare, False)
        chain.substitute(spare)
        variances = self.variances()
        factors = _rescaling(spare[self._ranks, np.arange(m)], variances)
        self._gather(spare, factors / 2, covariance)
        for rows in row_slices(covariance):
            covariance[rows] *= factors
        core.copy(covariance.T, spare, False)
        for rows in row_slices(spare):
            spare[rows] += covariance[rows]
        np.fill_diagonal(spare, variances)
        return spare

    def deviations(self, normals: Array) -> Array:
        """Draws less the mean, each from a column of standard normals, which it overwrites."""
        chain, variances = self._correlated()
        roots, draws = np.sqrt(chain.own), np.empty_like(normals)
        for rows in row_slices(normals):
            normals[rows] *= roots[rows, None]
        self._gather(chain.substitute(normals), _rescaling(variances, self.variances()), draws)
        return draws

    def _gather(self, chained: Array, factors: Array, out: Array) -> None:
        """Put rows from the order of dependence into that of the samples, each times its factor."""
        for rows in row_slices(out):
            np.multiply(chained[self._ranks[rows]], factors[rows, None], out[rows])
