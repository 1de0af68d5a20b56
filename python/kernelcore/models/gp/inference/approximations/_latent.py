"""Vecchia's approximation of the kernel alone, to which the noise is added afterwards.

A small share of each site's noise stays in the factor as a nugget, which keeps the regressions of a
smooth kernel tame. Coarse sites get less of it, since their errors reach further. If the incomplete
factor breaks down all the same, the share grows. With all of the noise there, it cannot.
"""

from typing import NamedTuple

import numpy as np

from ....._runtime.native import core
from ....._runtime.types import Array, Samples
from .....engines.cpu._vecchia import Slopes, Whitened
from .....matrices._kept import KeptPoints
from .....matrices._sources import Source
from .....neighbours._bands import BandedPattern, banded_order, bands_of
from .....neighbours._index import NeighbourIndex
from .....neighbours._latent import Breakdown, LatentFactor
from ...posterior._gaps import corrects_gaps
from ...posterior._latent import LatentPosterior, LatentValues
from ._approximation import Conditioned, Predicting, Wanted, columns_read, index_of
from ._widths import refined_widths

_FIRST_SHARE = 1e-2  # Of the noise at the finest site. It falls in proportion to the site's rank.
_GROWTH_OF_SHARE, _MOST_SHARE = 10, 0.9
_LEAST_NUGGET = 1e-11  # Of the prior's variance, so that rounding does not hide it.
_LEAST_NOISE = 1e-14  # Likewise, beyond the nugget.
_PLANE = 2  # In more dimensions, the sums that correct the means in gaps would take too long.


class _Solved(NamedTuple):
    """What a posterior needs of the last values."""

    nugget: Array
    means: Array
    coef: Array  # The values times the inverse of their covariance.
    precisions: Array | None = None
    factor: LatentFactor | None = None


class Latent(Predicting):
    """Its errors are those of the latent means under the prior, and then of the observations."""

    def __init__(
        self,
        source: Source,
        index: NeighbourIndex,
        noise: Array,
        count: int,
        *,
        is_final: bool,
        is_noisy: bool = True,
    ) -> None:
        """One that `is_final` may take more neighbours. Unless it `is_noisy`, all is nugget."""
        self._order, self._count, self._kept = banded_order(index), count, KeptPoints()
        self._sites: Samples = index.points.samples[self._order]
        index, noise = index_of(source, self._sites, self._kept), noise[self._order]
        self._first = source, index  # With the trees that the search for neighbours builds.
        variances = index.variances()
        self._least_noise = _LEAST_NOISE * variances + np.finfo(float).tiny
        self._shares: Array | None = None
        if is_noisy:
            by_rank = _FIRST_SHARE * np.arange(1, index.size + 1) / index.size
            least = _LEAST_NUGGET * variances / np.maximum(noise, self._least_noise)
            self._shares = np.minimum(np.maximum(by_rank, least), _MOST_SHARE)
        self._counts = [count] * len(bands_of(index.size))
        if is_final:
            nugget = self._nugget(noise)
            typical = float(np.median(noise - nugget))
            self._counts, self.is_short = refined_widths(index, count, nugget, typical)
        self._pattern = BandedPattern(index, self._counts)
        self._last: _Solved | None = None

    def _nugget(self, noise: Array) -> Array:
        return noise if self._shares is None else self._shares * noise

    def whiten(
        self, source: Source, noise: Array, values: Array, wanted: Wanted | None = None
    ) -> Whitened:
        index, self._last = index_of(source, self._sites, self._kept), None
        noise, values = noise[self._order], values.take(self._order, axis=0)
        while self._shares is not None:
            try:
                return self._through_factor(index, noise, values, wanted)
            except Breakdown:
                grown = np.minimum(_GROWTH_OF_SHARE * self._shares, _MOST_SHARE)
                self._shares = grown if self._shares[-1] < _MOST_SHARE else None
        return self._as_nugget(index, noise, values, wanted)

    def _as_nugget(
        self, index: NeighbourIndex, noise: Array, values: Array, wanted: Wanted | None
    ) -> Whitened:
        patterns = self._pattern.patterns
        errors, coef, log_determinant = values.copy(), np.zeros_like(values), 0.0
        parts = self._pattern.parts(errors), self._pattern.parts(coef)
        for pattern, own_errors, own_coef in zip(patterns, *parts, strict=True):
            fit = index.regress(noise, pattern).definite()
            core.gather_links(-1, pattern.neighbours, fit.coefficients, values, own_errors)
            own_coef[:] = own_errors / fit.variances[:, None]
            core.scatter_links(-1, pattern.neighbours, fit.coefficients, own_coef.copy(), coef)
            own_errors /= np.sqrt(fit.variances)[:, None]
            log_determinant += float(np.log(fit.variances).sum())
        if wanted is None:
            self._last = _Solved(noise, values, coef)
            return Whitened(errors, log_determinant)
        residuals = np.ascontiguousarray(wanted.trend(errors).residuals(values.T).T)
        arguments = residuals, wanted.names, wanted.targets
        slopes = [index.whiten(noise, pattern, *arguments).slopes for pattern in patterns]
        return Whitened(errors, log_determinant, Slopes.joined(slopes))

    def _through_factor(
        self, index: NeighbourIndex, noise: Array, values: Array, wanted: Wanted | None
    ) -> Whitened:
        nugget = self._nugget(noise)
        precisions = 1 / np.maximum(noise - nugget, self._least_noise)
        factor = LatentFactor(index, self._pattern, nugget)
        factor.absorb(precisions)
        means, prior_errors = factor.means(values)
        errors = np.vstack([prior_errors, np.sqrt(precisions)[:, None] * (values - means)])
        log_determinant = factor.log_determinant - float(np.log(precisions).sum())
        if wanted is None:
            coef = precisions[:, None] * (values - means)
            self._last = _Solved(nugget, means, coef, precisions, factor)
            return Whitened(errors, log_determinant)

        trend = wanted.trend(errors)
        means, rests = (np.ascontiguousarray(trend.residuals(own.T).T) for own in (means, errors))
        prior_errors, misses = np.split(rests, 2)
        slopes, variances = factor.differentiate(means, prior_errors, wanted.names)
        of_rest = (
            1 - precisions * variances - np.einsum("ij,ij->i", misses, misses) / wanted.targets
        )
        by_runs = [
            np.add.reduceat(part, np.arange(0, len(part), core.rows_of_run(len(part))))
            for part in self._pattern.parts(of_rest)
        ]
        slopes.of_noise[:, 0] += np.concatenate(by_runs)
        return Whitened(errors, log_determinant, slopes.times(-wanted.targets / 2))

    def posterior(self, source: Source, conditioned: Conditioned) -> LatentPosterior:
        assert self._last is not None
        nugget, means, coef, precisions, factor = self._last
        gap_coef = None
        if columns_read(source, self._sites) <= _PLANE and corrects_gaps(source, self._sites):
            gap_coef = np.ascontiguousarray(conditioned.estimate.residuals(coef.T))
        posterior = LatentPosterior(
            *conditioned.shared_fields,
            count=self._count,
            nearest=max(self._count, self._counts[-1]),
            rows=conditioned.rows[self._order],
            noise=nugget,
            values=conditioned.less_trend(means),
            counts=np.array(self._counts),
            precisions=precisions,
            gap_coef=gap_coef,
        )
        if source is self._first[0]:
            made = LatentValues(posterior, source, self._first[1], factor)
            posterior.keep(source, conditioned.samples, made)
        return posterior
