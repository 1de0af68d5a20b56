"""New samples that depend on each other as well as on known ones, which correlates them."""

import numpy as np

from ...._input.blocks import row_slices
from ...._runtime.native import core
from ...._runtime.types import Array
from ....engines.cpu._vecchia import Pattern
from ....matrices._dense import finite
from ....neighbours._index import NeighbourIndex
from ....neighbours._joint import Joint

# As a neighbour, a new sample counts as noisy, by a share of the variance that the known samples
# leave it. Otherwise nearly dependent ones get huge weights, which multiply the approximation's
# errors from link to link. That noise makes draws rough. So the correlations use the smallest of
# these shares under which no variance grows by more than a factor of `_MOST_EXCESS`.
_NOISES_FOR_CORRELATIONS = 1e-8, 1e-4, 1e-2
_MOST_EXCESS = 4
_ROUNDING = 1e-12  # The rounding error of a variance, as a share of the largest one.


class Chain:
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


def rescaling(variances: Array, wanted: Array) -> Array:
    return np.sqrt(np.divide(wanted, variances, np.zeros_like(wanted), where=variances > 0))


class Chains:
    """Those of one `Joint`. The arrays that it takes and gives follow the new samples.

    Attributes:
        alone: The chain in which new samples depend only on known ones.
    """

    def __init__(self, joint: Joint, noise: Array) -> None:
        """`noise` is that of all known samples."""
        self._joint, self._ranks, self._noise = joint, joint.ranks, noise[joint.known]
        self.alone = Chain(joint.index, joint.alone, np.zeros(len(joint.ranks)), self._noise)

    def linked(self, pattern: Pattern, share: float) -> Chain:
        return Chain(self._joint.index, pattern, share * self.alone.own, self._noise)

    def _correlated(self) -> tuple[Chain, Array]:
        """The chain of the correlations, and its own variances."""
        assert self._joint.everywhere is not None
        for share in _NOISES_FOR_CORRELATIONS:
            chain = self.linked(self._joint.everywhere, share)
            variances = chain.variances()
            limits = _MOST_EXCESS * self.alone.own + _ROUNDING * variances.max(initial=0)
            if np.all(variances <= limits):
                break
        return chain, variances[self._ranks]

    def covariance(self, variances: Array) -> Array:
        """With this diagonal."""
        chain, m = self._correlated()[0], len(self._ranks)
        spare = np.zeros((m, m))  # `Posterior` has checked the memory.
        np.fill_diagonal(spare, chain.own)
        covariance = np.empty_like(spare)
        self._gather(chain.substitute(spare), np.ones(m), covariance)
        core.copy(covariance.T, spare, False)
        chain.substitute(spare)
        factors = rescaling(spare[self._ranks, np.arange(m)], variances)
        self._gather(spare, factors / 2, covariance)
        for rows in row_slices(covariance):
            covariance[rows] *= factors
        core.copy(covariance.T, spare, False)
        for rows in row_slices(spare):
            spare[rows] += covariance[rows]
        np.fill_diagonal(spare, variances)
        return spare

    def deviations(self, normals: Array, wanted: Array) -> Array:
        """Draws of the wanted variances, from columns of standard normals, which it overwrites."""
        chain, variances = self._correlated()
        roots, draws = np.sqrt(chain.own), np.empty_like(normals)
        for rows in row_slices(normals):
            normals[rows] *= roots[rows, None]
        self._gather(chain.substitute(normals), rescaling(variances, wanted), draws)
        return draws

    def _gather(self, chained: Array, factors: Array, out: Array) -> None:
        """Put rows from the order of dependence into that of the samples, each times its factor."""
        for rows in row_slices(out):
            np.multiply(chained[self._ranks[rows]], factors[rows, None], out[rows])
