"""The posterior of a basis from some inducing samples, with neighbours on what that leaves."""

from dataclasses import dataclass
from typing import Any

from ...._runtime.native import core
from ...._runtime.types import FLOAT64, Array, Samples
from ....engines.cpu._points import as_points
from ....engines.cpu._vecchia import Inducing
from ....linalg._bordered import BorderedFactor
from ....matrices._dense import inner, row_dots
from ....matrices._sources import Source
from ....neighbours._index import NeighbourIndex
from ....neighbours._surroundings import Reliance, Surroundings
from ._chains import Chain
from ._local import LocalPosterior, Shared
from ._posterior import standard_normals


@dataclass(eq=False)
class LowRankPosterior(LocalPosterior):
    pivots: Array  # The inducing samples, among its rows.
    jitter: float  # On the diagonal of their matrix.
    basis_coef: Array  # The means of the basis's coefficients, with a row for each of the values.
    basis_factor: Array  # The Cholesky factor of the inverse of their covariance.

    def _make(self, source: Source, centres: Samples) -> Shared:
        sites = centres[self.rows]
        inducing = Inducing.of(source.formula, sites[self.pivots], self.jitter)
        return _Coefficients(
            self, NeighbourIndex(source.formula, as_points(sites, FLOAT64), inducing)
        )


class _Coefficients(Shared):
    def __init__(self, posterior: LowRankPosterior, index: NeighbourIndex) -> None:
        self.surroundings = Surroundings(index, posterior.nearest, thins=False)
        self._coef, self._factor = posterior.basis_coef, BorderedFactor(posterior.basis_factor)

    def _loadings(self, reliance: Reliance) -> Array:
        assert reliance.basis is not None
        return self._factor.forward(reliance.basis.copy())

    def means(self, reliance: Reliance) -> Array:
        assert reliance.basis is not None
        return inner(reliance.basis, self._coef)

    def variances(self, reliance: Reliance) -> Array:
        loadings = self._loadings(reliance)
        return row_dots(loadings, loadings)

    def chained_variances(self, chain: Chain, reliance: Reliance) -> Array:
        loadings = chain.substitute(self._loadings(reliance))
        return row_dots(loadings, loadings)

    def covariance(self, reliance: Reliance) -> Array:
        loadings = self._loadings(reliance)
        return inner(loadings, loadings)

    def add_deviations(self, reliance: Reliance, draws: Array, rng: Any) -> None:
        loadings = self._loadings(reliance)
        normals = standard_normals(rng, draws.shape[1], loadings.shape[1])
        core.multiply_add(1, loadings, normals, draws, False)
