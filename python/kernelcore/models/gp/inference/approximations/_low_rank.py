"""A basis from some inducing samples, with Vecchia's approximation of what that leaves.

Neighbours miss what is spread over many rows: an additive term, a category's level, a slope, or the
broad shape of a function of many features. A basis carries those. The covariance is ``B Bᵀ + R``,
where ``B = K(sites, inducing) L⁻ᵀ`` for the inducing samples' Cholesky factor L, and R has the rest
of the kernel and the noise. The columns of B are whitened under R like targets, and their
coefficients are then found by Woodbury's identity.
"""

from typing import NamedTuple

import numpy as np

from ....._input.samples import concatenate
from ....._runtime.limits import require_memory
from ....._runtime.native import core
from ....._runtime.types import FLOAT64, Array, Samples
from .....engines.cpu._vecchia import (
    FEWER_NEIGHBOURS,
    Inducing,
    Pattern,
    Regressions,
    Slopes,
    Whitened,
)
from .....linalg._cholesky import factor_in_place
from .....linalg._pivoted import PivotedFactor
from .....matrices._dense import finite, inner, row_dots
from .....matrices._kept import KeptPoints
from .....matrices._sources import Source
from .....neighbours._index import NeighbourIndex
from ...posterior._low_rank import LowRankPosterior
from ._approximation import Conditioned, Predicting, Wanted, index_of
from ._plain import closest_pattern
from ._white import Split

_MOST_RANK = 256
_MOST_ENTRIES, _LEAST_RANK = 1 << 26, 32  # Of the basis, which bounds the rank on very many rows.
_COPIES_OF_BASIS = 4
_CANDIDATES = 8192  # The inducing samples are chosen among so many sites.
_JITTER = 1e-9  # Of the typical variance of an observation.
_NEGLIGIBLE = 0.1  # The basis is complete once all that it leaves adds up to this share of a noise.
_PROBED_ROWS = 192
# These multiples of the neighbours are tried, up to a limit unless more were asked for.
_MULTIPLES, _MOST_NEIGHBOURS = np.array([0.5, 1, 2, 4, 8]), 240
# A site gets the fewest under which its variance is within this share of that under the most. It
# gets no more than a multiple, and more than usual only up to so many pairs of neighbours in all.
_EXCESS_OF_SITE, _MOST_MULTIPLE, _MOST_PAIRS = 0.03, 4, 1e8
_EXCESS_OF_NEW = 0.03  # The same for a new sample, whose variance is without the noise.
# If half the neighbours leave so much, a mean may be off by a tenth of its standard deviation.
_SHORT_EXCESS = 0.01


def _pivots(source: Source, sites: Samples, noise: float) -> tuple[Array, float]:
    """In rising order, and the jitter for their matrix."""
    size, rng = sites.shape[0], np.random.default_rng(0)
    some = np.sort(rng.permutation(size)[:_CANDIDATES])
    rank = min(_MOST_RANK, max(_MOST_ENTRIES // size, _LEAST_RANK))
    factor = PivotedFactor(source.matrix(sites[some], FLOAT64), rank, rng)
    while not factor.finished and size * factor.rest.mean() > _NEGLIGIBLE * noise:
        factor.grow()
    pivots = some[np.sort(factor.pivots)] if factor.rank else some[:1]
    return pivots, _JITTER * (float(np.median(np.abs(factor.diagonal))) + noise)


class _Counts(NamedTuple):
    of_sites: int
    of_new_samples: int
    is_short: bool


def _probed_counts(
    index: NeighbourIndex, noise: Array, count: int, white: float, jitter: float
) -> _Counts:
    """From what further neighbours would tell of some sites, beside the basis."""
    assert index.inducing is not None
    ladder = np.clip(count * _MULTIPLES, 1, max(count, _MOST_NEIGHBOURS)).astype(int)
    probe = index.predecessors(int(ladder[-1]), max(1, index.size // _PROBED_ROWS), shuffled=True)
    patterns = (Pattern(probe.rows, probe.neighbours[:, :width]) for width in ladder)
    own_noise = noise[probe.rows] + white
    rests = np.maximum([index.regress(noise, own).variances - own_noise for own in patterns], 0)

    def excesses(added: Array) -> Array:
        levels = np.log(rests + added + jitter).mean(axis=1)
        return levels - levels[-1]

    # At the least, the coefficients of the basis leave so much of the noise in a forecast.
    of_new = excesses(own_noise * len(index.inducing.factor) / index.size)
    of_sites, ladder = excesses(own_noise)[1:], ladder[1:]
    most = min(_MOST_MULTIPLE * count, (_MOST_PAIRS / index.size) ** 0.5)
    wanted = ladder[np.argmax(of_sites <= _EXCESS_OF_SITE)]
    return _Counts(
        of_sites=int(max(count, min(wanted, most))),
        of_new_samples=int(ladder[np.argmax(of_new[1:] <= _EXCESS_OF_NEW)]),
        is_short=bool(of_new[0] > _SHORT_EXCESS),
    )


def _whitened(regressions: Regressions, values: Array) -> Array:
    return finite(regressions.whitened(values))


class LowRank(Predicting):
    """Its errors are those of the rows of its pattern, and then the basis's coefficients."""

    def __init__(self, source: Source, index: NeighbourIndex, noise: Array, count: int) -> None:
        self._sites, self._kept, self._count = index.points.samples, KeptPoints(), count
        self._pivots, self._jitter = _pivots(source, self._sites, float(np.median(noise)))
        size = 8 * _COPIES_OF_BASIS * index.size * len(self._pivots)
        require_memory(size, f"A basis on {index.size:,} rows", FEWER_NEIGHBOURS)
        index = index.less(self._inducing(source))
        counts = _probed_counts(
            index, noise, count, Split.of(source, self._sites).white, self._jitter
        )
        of_sites, self._nearest, self.is_short = counts
        self._pattern = closest_pattern(index, of_sites, noise)
        self._last: tuple[Array, Array, Array, Array] | None = None

    def _inducing(self, source: Source) -> Inducing:
        return Inducing.of(source.formula, self._sites[self._pivots], self._jitter)

    def whiten(
        self, source: Source, noise: Array, values: Array, wanted: Wanted | None = None
    ) -> Whitened:
        whole = index_of(source, self._sites, self._kept)
        index = whole.less(self._inducing(source))
        regressions = index.regress(noise, self._pattern).definite()
        assert index.basis is not None
        basis, errors = _whitened(regressions, index.basis), _whitened(regressions, values)
        information = np.zeros((basis.shape[1],) * 2)
        core.multiply_add(1, basis.T, basis.T, information, True)
        factor = factor_in_place(information, shift=1)
        coef = factor._solve_rows(inner(errors.T, basis.T))
        core.multiply_add(-1, basis, coef, errors, False)
        errors = np.vstack([errors, coef.T])
        log_determinant = float(np.log(regressions.variances).sum()) + factor.logdet()
        if wanted is None:
            self._last = noise, values, coef, factor.L
            return Whitened(errors, log_determinant)

        trend = wanted.trend(errors)
        residuals, rests = (
            np.ascontiguousarray(trend.residuals(own.T).T) for own in (values, errors)
        )
        of_basis = basis.copy()
        core.solve_cholesky(factor.L, of_basis)
        arrays = basis, of_basis, residuals, rests
        slopes = self._slopes(source, index, regressions, noise, *arrays, wanted)
        # Its parts cancel each other, so their scatter says nothing of the information. That of the
        # plain approximation stands in for it.
        usual = Pattern(self._pattern.rows, self._pattern.neighbours[:, : self._count])
        plain = whole.whiten(
            noise, usual, residuals, wanted.names, wanted.targets, wanted.noise_groups
        ).slopes
        return Whitened(
            errors, log_determinant, plain.adding_up_to(slopes.times(-wanted.targets / 2))
        )

    def _slopes(
        self,
        source: Source,
        index: NeighbourIndex,
        regressions: Regressions,
        noise: Array,
        basis: Array,
        of_basis: Array,
        values: Array,
        rests: Array,
        wanted: Wanted,
    ) -> Slopes:
        """Of the log determinant plus the mean misfit, from the last step back to the first.

        `basis` is whitened, and `of_basis` is that over the information. Both are overwritten.
        """
        assert index.basis is not None
        assert index.inducing is not None
        table, targets, names = self._pattern.neighbours, values.shape[1], wanted.names
        variances, roots = regressions.variances, np.sqrt(regressions.variances)[:, None]
        errors, coef = np.split(rests, [len(basis)])

        # In the whitened basis and values, and through those in the regressions.
        core.multiply_add(-1 / targets, errors, coef, of_basis, False)
        of_whitened = row_dots(of_basis, basis)
        of_whitened += row_dots(errors, _whitened(regressions, values)) / targets
        of_variances = (1 - of_whitened) / variances
        of_basis *= -2 / roots
        of_links = np.zeros(table.shape)
        core.add_link_dots(table, of_basis, index.basis, of_links)
        core.add_link_dots(table, errors * (-2 / targets / roots), values, of_links)
        slopes = index.differentiate(
            noise, self._pattern, of_links, of_variances, names, wanted.noise_groups
        )

        # The basis is whitened, and its products are taken from each block.
        basis *= roots
        of_links_basis = of_basis
        of_links_basis += (2 * of_variances)[:, None] * basis
        core.gather_links(1, table, of_links, index.basis, of_links_basis)
        rank = len(self._pivots)
        weights = np.empty((rank + len(basis), rank))
        of_inducing, of_cross = weights[:rank], weights[rank:]
        of_cross[self._pattern.rows] = of_links_basis
        core.scatter_links(-1, table, regressions.coefficients, of_links_basis, of_cross)
        core.scatter_links(1, table, of_links, basis, of_cross)

        # That is the negative derivative in the basis. It goes on to the kernel's entries.
        moments = inner(index.basis.T, of_cross.T)
        core.solve_triangular(index.inducing.factor, True, moments)
        of_inducing[:] = -moments.T
        core.solve_triangular(index.inducing.factor, True, weights)
        stacked = concatenate([index.inducing.samples, self._sites])
        through_basis = source.differentiable(stacked, None, names).gradient(weights)
        for name in names:
            slopes.of_kernel[name][0] -= through_basis[name] / 2
        return slopes

    def inverse(self, source: Source, noise: Array, values: Array) -> tuple[Array, Array]:
        """Each site is regressed on those all around it, as a new sample is."""
        assert self._last is not None
        _, _, coef, factor = self._last
        index = index_of(source, self._sites, self._kept).less(self._inducing(source))
        assert index.basis is not None
        diagonal, solved = np.empty(index.size), np.empty(values.shape)
        for pattern in index.all_around(self._nearest):
            regressions = index.regress(noise, pattern)
            basis, errors = _whitened(regressions, index.basis), _whitened(regressions, values)
            core.multiply_add(-1, basis, coef, errors, False)
            least = 1 / (1 + row_dots(basis, basis))  # Were no other site to tell of the basis.
            core.solve_triangular(factor, False, basis)
            rests = np.maximum(1 - row_dots(basis, basis), least)
            diagonal[pattern.rows] = rests / regressions.variances
            solved[pattern.rows] = errors / np.sqrt(regressions.variances)[:, None]
        return diagonal, solved

    def posterior(self, source: Source, conditioned: Conditioned) -> LowRankPosterior:
        assert self._last is not None
        noise, values, coef, factor = self._last
        return LowRankPosterior(
            *conditioned.shared_fields,
            count=self._count,
            nearest=self._nearest,
            rows=conditioned.rows,
            noise=noise,
            values=conditioned.less_trend(values),
            pivots=self._pivots,
            jitter=self._jitter,
            basis_coef=np.ascontiguousarray(conditioned.less_trend(coef.T).T),
            basis_factor=factor,
        )
