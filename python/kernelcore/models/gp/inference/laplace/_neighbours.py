"""Vecchia's factor of the kernel beneath Laplace's approximation.

The approximate prior does not depend on W, so it has one mode and an evidence with exact gradients.
Rows at one site share a latent value, and their precisions add up. The duals of u are its
standardised errors under the prior's regressions, with an entry for each site.
"""

import math
from collections.abc import Callable, Collection

import numpy as np

from ....._runtime.types import Array, Samples
from .....engines.cpu._vecchia import ROW
from .....matrices._kept import KeptPoints
from .....matrices._sources import Source
from .....neighbours._bands import BandedPattern, banded_order, bands_of
from .....neighbours._index import NeighbourIndex, distortion
from .....neighbours._latent import LatentFactor, Sums
from ...posterior._latent import LatentPosterior, LatentValues
from .._inference import information_of_runs
from .._repeats import Repeats
from .._vecchia import least_gain_from_neighbours
from ..approximations._approximation import index_of
from ..approximations._choice import is_spatial
from ..approximations._latent import gaps_of
from ..approximations._widths import refined_widths
from ._latent import Conditioned, Factor, Gradient, Prior, Suiting, ToCoordinates, Vectors
from ._neighbour_choice import Nuggets, informed_first, widened

_LEAST_CHANGE = 0.2  # The sites are ordered again once this share of the informed ones is not.
_MOST_REORDERINGS = 6  # After so many attempts, the nugget grows even if the order has changed.


class NeighbourPrior(Prior):
    """Its sites are in the banded order of the kernel that it was last adapted to.

    Attributes:
        firsts: The row that stands for each site.
        places: The site of each row.
        counts: The neighbours in each band.
    """

    is_exact = False
    reuses_factors = True

    def __init__(self, samples: Samples, source: Source, count: int) -> None:
        self.samples, self.rows, self.count = samples, samples.shape[0], count
        self._repeats = Repeats.of_sites(source, samples)
        self._distinct, self._kept = samples[self._repeats.firsts], KeptPoints()
        self._outline, self._adaptations = np.empty(0), 0
        self._is_informed: Array | None = None  # Of the distinct sites, since the last breakdown.

    @property
    def least_gain(self) -> float:
        return least_gain_from_neighbours(self.rows)

    def at_sites(self, of_rows: Array) -> Array:
        """The sums over each site's rows."""
        return np.bincount(self.places, of_rows, len(self.firsts))

    def adapt(self, source: Source, suiting: Callable[[], Suiting], tolerance: float) -> int:
        if self._outline.size and tolerance == math.inf:
            return self._adaptations
        index, (precisions, unit) = index_of(source, self._distinct, self._kept), suiting()
        of_sites = Suiting(np.bincount(self._repeats.sites, precisions), unit)
        nuggets, outline = Nuggets(index.variances(), of_sites), index.outline()
        if not (self._outline.size and distortion(self._outline, outline) <= tolerance):
            self.counts, self._outline = [self.count] * len(bands_of(index.size)), outline
            self._arrange(source, index)
        elif nuggets.is_near(self._nuggets):
            return self._adaptations
        self._nuggets: Nuggets = nuggets
        self._adaptations += 1
        return self._adaptations

    def _arrange(self, source: Source, index: NeighbourIndex) -> None:
        by_rank = None
        if self._is_informed is not None:
            by_rank = informed_first(index, self._is_informed)
            self.counts = widened(self.counts, self.count, index.size)
        self._order = banded_order(index, by_rank)
        self.firsts, self.sites = self._repeats.firsts[self._order], self._distinct[self._order]
        self.places = np.argsort(self._order)[self._repeats.sites]
        self._kept_in_order, self.source = KeptPoints(), source
        self.index = index_of(source, self.sites, self._kept_in_order)
        self._pattern: BandedPattern | None = None

    def refine(self, source: Source, suiting: Callable[[], Suiting]) -> None:
        self._outline, self._is_informed = np.empty(0), None
        self.adapt(source, suiting, tolerance=0)
        nugget = self._nuggets.of(self._order, attempt=0)
        self.counts, is_short = refined_widths(self.index, self.count, nugget, self._nuggets.noise)
        self.gaps = gaps_of(source, self.sites)
        self.is_short = is_short or self.gaps.need_exact_mean or not is_spatial(source, self.index)

    def _reorder(self) -> bool:
        """Under the precisions that broke the last factor. Returns whether they called for it."""
        if self.last_precisions is None:
            return False
        before, now = self._is_informed, np.empty(len(self.firsts), bool)
        now[self._order] = self._nuggets.informed(self.last_precisions)
        if before is not None and np.sum(before != now) <= _LEAST_CHANGE * now.sum():
            return False
        self._is_informed, self._adaptations = now, self._adaptations + 1
        self._arrange(self.source, index_of(self.source, self._distinct, self._kept))
        return True

    def load(self, source: Source, names: Collection[str] | None, attempt: int) -> None:
        self.unabsorbed: LatentFactor | None = None  # Its memory serves the next.
        if source is not self.source:
            self.source, self.index = source, index_of(source, self.sites, self._kept_in_order)
        self._rung: int = self._rung + 1 if attempt else 0
        if attempt and self._reorder() and attempt <= _MOST_REORDERINGS:
            self._rung -= 1
        self.last_precisions: Array | None = None
        self._pattern = self._pattern or BandedPattern(self.index, self.counts)
        self.names, self.nugget = list(names or ()), self._nuggets.of(self._order, self._rung)
        self.unabsorbed = LatentFactor(self.index, self._pattern, self.nugget)

    def new_factor(self) -> Factor:
        return _NeighbourFactor(self)

    def zeros(self, count: int) -> Vectors:
        return Vectors(np.zeros((count, self.rows)), np.zeros((count, len(self.firsts))))

    def paired(self, vectors: Vectors) -> Array:
        return vectors.duals


class _NeighbourFactor(Factor):
    def __init__(self, prior: NeighbourPrior) -> None:
        assert prior.unabsorbed is not None
        self._prior, self._factor = prior, prior.unabsorbed.twin()

    def absorb(self, precisions: Array) -> None:
        self.precisions, self._of_sites = precisions, self._prior.at_sites(precisions)
        self._prior.last_precisions = self._of_sites
        self._factor.absorb(self._of_sites)

    def log_determinant(self) -> float:
        return self._factor.log_determinant

    def step(self, forces: Array, duals: Array) -> Vectors:
        values, errors = self._factor.step(self._prior.at_sites(forces), duals)
        return Vectors(values.take(self._prior.places), errors)

    def regress(self, observed: Array, tolerance: float) -> Vectors:
        merged = [self._prior.at_sites(self.precisions * row) / self._of_sites for row in observed]
        means, errors = self._factor.means(np.column_stack(merged), tolerance)
        return Vectors(means.T.take(self._prior.places, axis=1), np.ascontiguousarray(errors.T))

    def variances(self) -> Array:
        """Where dropped links have spoilt those that cost nothing, they are added up in full."""
        variances = self._factor.backward(keeps_factor=True).posterior_variances
        if not variances.min() > 0:
            sites = np.arange(len(variances), dtype=ROW)[:, None]
            variances = self._factor.variances(Sums(sites, np.ones(sites.shape)))
        return variances[self._prior.places]

    def leverages(self) -> Array:
        self._backward = self._factor.backward(keeps_factor=True)
        return self._backward.posterior_variances[self._prior.places] * self.precisions

    def gradient(
        self, mode: Vectors, shift: Vectors, to_coordinates: ToCoordinates, *, informs: bool
    ) -> Gradient:
        """The misfit is that of u + t, less that of t."""
        firsts = self._prior.firsts
        means = np.column_stack([(mode.values + shift.values)[firsts], shift.values[firsts]])
        errors = np.column_stack([mode.duals + shift.duals, shift.duals])
        slopes = self._factor.slopes(
            self._backward, means, errors, np.array([1.0, -1.0]), self._prior.names
        )
        del self._backward
        runs = to_coordinates(slopes.times(-0.5).of_kernel)
        return Gradient(runs.sum(axis=0), information_of_runs(runs))

    def posterior(self, conditioned: Conditioned) -> LatentPosterior:
        prior, source = self._prior, self._prior.source
        means = np.vstack([conditioned.mean.values, conditioned.of_terms.values])
        gap_coef = None
        if prior.gaps.are_corrected:
            gap_coef = self._factor.dual_coefficients(conditioned.mean.duals)[None]
        posterior = LatentPosterior(
            *conditioned.shared_fields,
            count=prior.count,
            nearest=max(prior.count, prior.counts[-1]),
            rows=prior.firsts,
            noise=prior.nugget,
            values=np.ascontiguousarray(means.T[prior.firsts]),
            counts=np.array(prior.counts),
            precisions=self._of_sites,
            gap_coef=gap_coef,
        )
        made = LatentValues(posterior, source, prior.index, self._factor)
        posterior.keep(source, prior.samples, made)
        return posterior
