"""New samples that depend on each other as well as on known ones, which correlates them."""

from typing import Any

import numpy as np
from scipy.sparse import eye_array
from scipy.sparse.linalg import spsolve_triangular

from ...._input.blocks import row_slices
from ...._runtime.native import core
from ...._runtime.types import Array
from ....engines.cpu._vecchia import NO_ROW, ROW, Pattern
from ....matrices._dense import finite
from ....neighbours._joint import Joint
from ....neighbours._latent import Sums
from ....neighbours._surroundings import Reliance
from ._posterior import standard_normals

# As a neighbour, a new sample counts as noisy, by a share of the variance that the known samples
# leave it. Otherwise nearly dependent ones get huge weights, which multiply the approximation's
# errors from link to link. That noise makes draws rough. So the correlations use the smallest of
# these shares under which no variance grows by more than a factor of `_MOST_EXCESS`.
_NOISES_FOR_CORRELATIONS = 1e-8, 1e-4, 1e-2
_MOST_EXCESS = 4
_ROUNDING = 1e-12  # The rounding error of a variance, as a share of the largest one.


class Chain:
    """New samples, each a regression on its neighbours. Arrays follow the order of dependence."""

    def __init__(self, joint: Joint, pattern: Pattern, added: Array, known_noise: Array) -> None:
        """The new samples have the `added` noise, but only as neighbours."""
        fit = joint.index.regress(np.concatenate([added, known_noise]), pattern)
        self._joint, self.rows = joint, pattern.rows  # In `rows`, near samples come together.
        self._regressions = pattern.rows, pattern.neighbours, fit.coefficients
        self.own = np.empty(len(added))  # Each one's variance, given its neighbours.
        self.own[self.rows] = np.maximum(fit.variances - added[self.rows], 0)

    def sums(self, of_new: Array) -> Sums:
        """Its regressions, with the known samples' own numbers, and these for the new ones."""
        _, neighbours, coefficients = self._regressions
        places, numbers = np.argsort(self.rows), np.r_[of_new, self._joint.known, NO_ROW]
        return Sums(numbers.astype(ROW)[neighbours[places]], coefficients[places])

    def reliance(self) -> Reliance:
        """That of each regression itself, before `substitute` hands it on to later ones."""
        count, basis = len(self.own), self._joint.index.basis
        if basis is not None:
            _, neighbours, coefficients = self._regressions
            basis = basis[:count] - Sums(neighbours, coefficients).of(basis)[np.argsort(self.rows)]
        return Reliance(self.sums(np.full(count, NO_ROW)), basis)

    def own_deviations(self, columns: int, rng: Any) -> Array:
        draws, roots = standard_normals(rng, len(self.own), columns), np.sqrt(self.own)
        for rows in row_slices(draws):
            draws[rows] *= roots[rows, None]
        return draws

    def substitute(self, values: Array) -> Array:
        core.substitute(*self._regressions, values)
        return values

    def shares_in(self, weights: Array) -> Array:
        """What each regression's own part counts for in some sums, given a row of weights each."""
        rows, neighbours, coefficients = self._regressions
        count = len(self.own)
        links = Sums(np.where(neighbours < count, neighbours, NO_ROW), coefficients).as_matrix(
            count
        )
        system = eye_array(count, format="csr") - links[np.argsort(rows)].T.tocsr()
        return np.ascontiguousarray(spsolve_triangular(system, weights.T, lower=False).T)

    def variances(self) -> Array:
        variances = np.empty(len(self.own))
        variances[self.rows] = core.accumulate_variances(*self._regressions, self.own[self.rows])
        return finite(variances)


def _rescaling(variances: Array, wanted: Array) -> Array:
    return np.sqrt(np.divide(wanted, variances, np.zeros_like(wanted), where=variances > 0))


class Chains:
    """Those of one `Joint`. Its results, and the variances wanted of them, follow the new samples.

    Attributes:
        alone: The chain in which new samples depend only on known ones.
    """

    def __init__(self, joint: Joint, noise: Array) -> None:
        """`noise` is that of all known samples."""
        self._joint, self._ranks, self._noise = joint, joint.ranks, noise[joint.known]
        self.alone = Chain(joint, joint.alone, np.zeros(len(joint.ranks)), self._noise)

    def linked(self, pattern: Pattern, share: float) -> Chain:
        return Chain(self._joint, pattern, share * self.alone.own, self._noise)

    def correlated(self) -> tuple[Chain, Array]:
        """The chain of the correlations, and its variances in the order of dependence."""
        assert self._joint.everywhere is not None
        for share in _NOISES_FOR_CORRELATIONS:
            chain = self.linked(self._joint.everywhere, share)
            variances = chain.variances()
            limits = _MOST_EXCESS * self.alone.own + _ROUNDING * variances.max(initial=0)
            if np.all(variances <= limits):
                break
        return chain, variances

    def covariance(self, chain: Chain, variances: Array, taken: Array | None = None) -> Array:
        """With this diagonal. It overwrites the covariance of what the regressions have `taken`."""
        m = len(self._ranks)
        spare = np.zeros((m, m)) if taken is None else taken  # `Posterior` has checked the memory.
        np.einsum("ii->i", spare)[:] += chain.own
        covariance = np.empty_like(spare)
        self._gather(chain.substitute(spare), np.ones(m), covariance)
        core.copy(covariance.T, spare, False)
        chain.substitute(spare)
        factors = _rescaling(spare[self._ranks, np.arange(m)], variances)
        self._gather(spare, factors / 2, covariance)
        for rows in row_slices(covariance):
            covariance[rows] *= factors
        core.copy(covariance.T, spare, False)
        for rows in row_slices(spare):
            spare[rows] += covariance[rows]
        np.fill_diagonal(spare, variances)
        return spare

    def deviations(self, chain: Chain, parts: Array, variances: Array, wanted: Array) -> Array:
        """Overwrites the `parts` that go into the chain. They give draws of those `variances`."""
        draws = np.empty_like(parts)
        self._gather(chain.substitute(parts), _rescaling(variances[self._ranks], wanted), draws)
        return draws

    def chained(self, weights: Array, variances: Array, wanted: Array) -> Array:
        """Rows of weights on the samples, as weights on a chain of these `variances`."""
        chained = np.empty_like(weights)
        chained[:, self._ranks] = weights * _rescaling(variances[self._ranks], wanted)
        return chained

    def _gather(self, chained: Array, factors: Array, out: Array) -> None:
        """Put rows from the order of dependence into that of the samples, each times its factor."""
        for rows in row_slices(out):
            np.multiply(chained[self._ranks[rows]], factors[rows, None], out[rows])
