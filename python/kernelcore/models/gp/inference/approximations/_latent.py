"""Vecchia's approximation of the kernel alone, to which the noise is added afterwards.

A small share of the noise stays in the factor as a nugget, which keeps the regressions of a smooth
kernel tame. Coarse sites get less of it, since their errors reach further. If the incomplete factor
breaks down all the same, the share grows. With all of the noise there, it cannot.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ....._runtime.native import core
from ....._runtime.types import Array, Samples
from .....engines._groups import Groups
from .....engines.cpu._vecchia import Slopes, Whitened
from .....matrices._kept import KeptPoints
from .....matrices._sources import Source
from .....neighbours._bands import BandedPattern, banded_order, bands_of
from .....neighbours._index import NeighbourIndex
from .....neighbours._latent import Breakdown, LatentFactor
from ...posterior._gaps import corrects_gaps
from ...posterior._latent import LatentPosterior, LatentValues
from ._approximation import Conditioned, Predicting, Wanted, columns_read, index_of
from ._white import Split
from ._widths import refined_widths

# The nugget at the finest site, as a share of the noise. It falls in proportion to a site's rank.
# Each further share is tried if the one before breaks down.
_SHARES = 1e-2, 1e-1, 1.0, 10.0
_PRECISE_QUANTILE = 0.1  # That noise is a precise site's, which the others' nuggets must not blur.
_MOST_OF_OWN_NOISE = 0.9
_LEAST_NUGGET = 1e-11  # Of the prior's variance, so that rounding does not hide it.
_LEAST_NOISE = 1e-14  # Likewise, beyond the nugget.
# Where the others leave less than this share of a site's own precision, it is lost in rounding.
_LEAST_REST = 1e-6
_PLANE = 2  # In more dimensions, the sums that correct the means in gaps would take too long.


class Gaps(NamedTuple):
    """How the means in gaps are found. In the plane, the exact mean is quick."""

    are_corrected: bool
    need_exact_mean: bool


def gaps_of(source: Source, sites: Samples) -> Gaps:
    is_plane = columns_read(source, sites) <= _PLANE
    are_corrected = is_plane and corrects_gaps(source, sites)
    return Gaps(are_corrected, need_exact_mean=is_plane and not are_corrected)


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
        split = Split.of(source, self._sites)
        index = index_of(split.smooth, self._sites, self._kept)
        self._first = source, index  # With the trees that the search for neighbours builds.
        self._noise, self._variances = noise[self._order] + split.white, index.variances()
        place = int(_PRECISE_QUANTILE * index.size)
        # Labels may stand for variables in any units.
        units = np.ones(index.size)
        if index.geometry().labels is not None:
            units = np.maximum(self._variances, np.finfo(float).tiny)
        self._precise_site = np.argpartition(self._noise / units, place)[place]
        self._units = units / units[self._precise_site]
        self._shares = list(_SHARES) if is_noisy else []
        self._counts = [count] * len(bands_of(index.size))
        if is_final:
            nugget = self._nugget(self._noise)
            rest = float((self._noise - nugget)[self._precise_site])
            self._counts, self.is_short = refined_widths(index, count, nugget, rest * self._units)
        self._pattern = BandedPattern(index, self._counts)
        self._last: _Solved | None = None

    def _level(self, noise: Array) -> float:
        """What the nugget is in proportion to, as the noise changes."""
        least = _LEAST_NUGGET * self._variances[self._precise_site] + np.finfo(float).tiny
        return float(noise[self._precise_site] + least)

    def _nugget(self, noise: Array) -> Array:
        if not self._shares:
            return noise
        level, size = self._level(self._noise), len(noise)
        by_rank = self._shares[0] * level * np.arange(1, size + 1) / size * self._units
        at_first = np.maximum(by_rank, _LEAST_NUGGET * self._variances)
        return np.minimum(at_first, _MOST_OF_OWN_NOISE * self._noise) * (self._level(noise) / level)

    def whiten(
        self, source: Source, noise: Array, values: Array, wanted: Wanted | None = None
    ) -> Whitened:
        split, self._last = Split.of(source, self._sites), None
        noise, values = noise[self._order], values.take(self._order, axis=0)
        if wanted and wanted.noise_groups:
            wanted = replace(wanted, noise_groups=wanted.noise_groups.taken(self._order))
        while self._shares:
            try:
                return self._through_factor(split, noise, values, wanted)
            except Breakdown:
                del self._shares[0]
        return self._as_nugget(index_of(source, self._sites, self._kept), noise, values, wanted)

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
        arguments = residuals, wanted.names, wanted.targets, wanted.noise_groups
        slopes = [index.whiten(noise, pattern, *arguments).slopes for pattern in patterns]
        return Whitened(errors, log_determinant, Slopes.joined(slopes))

    def _through_factor(
        self, split: Split, noise: Array, values: Array, wanted: Wanted | None
    ) -> Whitened:
        index, total = index_of(split.smooth, self._sites, self._kept), noise + split.white
        nugget, least = self._nugget(total), _LEAST_NOISE * self._variances + np.finfo(float).tiny
        precisions = 1 / np.maximum(total - nugget, least)
        factor = LatentFactor(index, self._pattern, nugget)
        factor.absorb(precisions)
        means, prior_errors = factor.means(values)
        errors = np.vstack([prior_errors, np.sqrt(precisions)[:, None] * (values - means)])
        log_determinant = factor.log_determinant - float(np.log(precisions).sum())
        if wanted is None:
            coef = precisions[:, None] * (values - means)
            # A posterior has the whole kernel, whose white part its nugget takes back.
            self._last = _Solved(nugget - split.white, means, coef, precisions, factor)
            return Whitened(errors, log_determinant)

        trend = wanted.trend(errors)
        means, rests = (np.ascontiguousarray(trend.residuals(own.T).T) for own in (means, errors))
        prior_errors, misses = np.split(rests, 2)
        backward = factor.backward(keeps_factor=False)
        weights, names = (
            np.full(wanted.targets, 1 / wanted.targets),
            split.smooth_names(wanted.names),
        )
        slopes = factor.slopes(backward, means, prior_errors, weights, names)
        squares = np.einsum("ij,ij->i", misses, misses) / wanted.targets
        of_rest = precisions * (1 - precisions * backward.posterior_variances - squares)
        # A change of the level moves noise between the nugget and the rest.
        of_level = (slopes.of_noise - self._by_runs(of_rest * nugget)) / self._level(total)
        groups = wanted.noise_groups or Groups.single(len(noise))
        of_noise = np.hstack(
            [self._by_runs(of_rest * noise * (groups.of_rows == own)) for own in range(groups.size)]
        )
        of_noise[:, groups.of_rows[self._precise_site]] += (
            of_level[:, 0] * noise[self._precise_site]
        )
        of_kernel, of_white = slopes.of_kernel, of_level + self._by_runs(of_rest)
        for name, slope in split.white_slopes(wanted.names).items():
            of_kernel[name] = of_kernel.get(name, 0) + of_white * slope
        return Whitened(
            errors, log_determinant, Slopes(of_kernel, of_noise).times(-wanted.targets / 2)
        )

    def _by_runs(self, of_sites: Array) -> Array:
        """A column of sums over the runs in which the core adds up slopes."""
        parts = self._pattern.parts(of_sites)
        starts = (np.arange(0, len(part), core.rows_of_run(len(part))) for part in parts)
        return np.concatenate([*map(np.add.reduceat, parts, starts)])[:, None]

    def inverse(self, source: Source, noise: Array, values: Array) -> tuple[Array, Array]:
        """From the posterior's variances. Sites with next to no noise are regressed on others."""
        assert self._last is not None
        _, _, coef, precisions, factor = self._last
        diagonal, solved, is_quiet = np.empty(len(coef)), coef.copy(), np.ones(len(coef), bool)
        if factor is not None and precisions is not None:
            leverages = precisions * factor.backward(keeps_factor=True).posterior_variances
            diagonal = precisions * (1 - leverages)
            is_quiet = (leverages > 1 - _LEAST_REST) | (leverages <= 0)
        index = index_of(source, self._sites, self._kept)
        noise, values = noise[self._order], values.take(self._order, axis=0)
        for pattern in index.all_around(2 * max(self._count, self._counts[-1]), is_quiet):
            regressions = index.regress(noise, pattern)
            diagonal[pattern.rows] = 1 / regressions.variances
            roots = np.sqrt(regressions.variances)[:, None]
            solved[pattern.rows] = regressions.whitened(values) / roots
        ranks = np.argsort(self._order)
        return diagonal[ranks], solved[ranks]

    def posterior(self, source: Source, conditioned: Conditioned) -> LatentPosterior:
        assert self._last is not None
        nugget, means, coef, precisions, factor = self._last
        gaps, gap_coef = gaps_of(source, self._sites), None
        if gaps.are_corrected:
            gap_coef = np.ascontiguousarray(conditioned.estimate.residuals(coef.T))
        self.is_short |= gaps.need_exact_mean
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
        if source is self._first[0] and not source.traits.has_white:
            made = LatentValues(posterior, source, self._first[1], factor)
            posterior.keep(source, conditioned.samples, made)
        return posterior
