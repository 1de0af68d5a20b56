"""The solver of Vecchia's approximation, in time and memory linear in the rows."""

import math
from collections.abc import Callable, Collection
from functools import cached_property, partial

import numpy as np

from ..._runtime.errors import Infeasible
from ..._runtime.types import FLOAT64, Array
from ...engines.cpu._vecchia import Pattern, Whitened
from ...matrices._computed import neighbour_index
from ...matrices._dense import finite, inner, row_dots
from ...matrices._kept import KeptPoints
from ...neighbours._index import NeighbourIndex, distortion
from ...solvers._polynomial import Estimate
from ._observations import Observations
from ._prior import NOISE, Prior
from ._repeats import Merged, Repeats

# The fewest rows whose conditionals stand for all in a rough likelihood.
_ROUGH_ROWS = 4096
# The maximin order begins with outliers. In more dimensions than this a random one may do better.
_FEW_DIMENSIONS = 4
# Data that were shuffled with a common seed would be put back in order by the same permutation.
_SEED = 7_390_851
_NO_PATTERN = Pattern(np.empty(0), np.empty(0))


def _trend_limits(observations: Observations) -> Array:
    """The lowest and the highest coefficients of the trend.

    Under a smooth kernel, neighbours predict a constant almost exactly. Its estimate then follows
    the errors of the approximation, and may put the forecasts of remote rows far off.
    """
    if not observations.confines_trend:
        return np.array([-np.inf, np.inf])
    coef = observations.targets / observations.values[-1, 0]
    return np.array([coef.min(axis=1), coef.max(axis=1)])[..., None]


class VecchiaSolver:
    """It chooses neighbours under one prior, and keeps them until it is asked to adapt.

    Attributes:
        samples: The distinct ones.
        estimate: Of the trend, under the last prior.
        misfits: For each target, its squared standardised errors under the last prior.
        patterns: How many times it has chosen neighbours.
        merged: The observations of those, under the last prior.
    """

    merged: Merged
    misfits: Array
    _scatter: Array  # The part of the misfits that lies within the sites.

    def __init__(
        self, observations: Observations, neighbours: int, repeats: Repeats | None = None
    ) -> None:
        """It merges the `repeats`, which by default are the rows of equal samples."""
        self.targets, self._count = observations.targets, neighbours
        self._values = np.ascontiguousarray(observations.values.T)
        self.samples = observations.samples
        self._repeats = repeats or Repeats(self.samples)
        if len(self._repeats.firsts) < len(self._values):
            self.samples = self.samples[self._repeats.firsts]
        terms = observations.terms
        self.estimate = Estimate(np.zeros((len(self.targets), terms)), np.eye(terms))
        self._kept, self._pattern = KeptPoints(), _NO_PATTERN
        self._outline, self._is_rough, self.patterns = np.empty(0), False, 0
        self._trend_limits, self._trend_gain = _trend_limits(observations), 0.0

    @property
    def has_rough(self) -> bool:
        """Whether a rough likelihood covers fewer rows than the whole one."""
        return self.samples.shape[0] >= 2 * _ROUGH_ROWS

    @cached_property
    def _rough_rows(self) -> Array:
        """A mask. They are always the same, so that rough likelihoods can be compared."""
        return np.random.default_rng(_SEED).permutation(self.samples.shape[0]) < _ROUGH_ROWS

    def _index(self, prior: Prior) -> NeighbourIndex:
        index = neighbour_index(prior.source.matrix(self.samples, FLOAT64, self._kept))
        assert index is not None
        return index

    def adapt(self, prior: Prior, tolerance: float = 0, rough: bool = False) -> None:
        """Choose the neighbours under this prior. It must come before any other method.

        They are kept if the logarithm of the distortion of distances is at most `tolerance`. A
        `rough` likelihood covers only a sample of the rows.
        """
        may_stay = self._pattern is not _NO_PATTERN and rough == self._is_rough
        if may_stay and tolerance == math.inf:
            return
        index = self._index(prior)
        outline = index.outline()
        # Correlations may have changed in ways that no distance shows.
        may_stay &= tolerance > 0 or index.geometry().is_exact
        if may_stay and distortion(self._outline, outline) <= tolerance:
            return
        self._pattern = _NO_PATTERN  # Its memory serves the next.
        among = self._rough_rows.copy() if rough else None
        if among is not None:  # Without the first row, nothing would speak against a huge variance.
            among[index.priorities()[0].argmax()] = True
        self._pattern = index.predecessors(self._count, among=among)
        if not rough and index.geometry().spaces[0].shape[1] > _FEW_DIMENSIONS:
            patterns = self._pattern, index.predecessors(self._count, shuffled=True)
            self._pattern = min(patterns, key=partial(self._log_determinant, index, prior))
        self._outline, self._is_rough = outline, rough
        self.patterns += 1

    def _log_determinant(self, index: NeighbourIndex, prior: Prior, pattern: Pattern) -> float:
        """The lower it is, the less the approximation diverges from the process."""
        try:
            merged = self._merge(prior)
            return index.whiten(merged.noise, pattern, merged.values).log_determinant
        except Infeasible:
            return math.inf

    def _merge(self, prior: Prior) -> Merged:
        return self._repeats.merge(prior.noise.of_rows(len(self._values)), self._values)

    def share(self, rough: bool) -> float:
        """The share of the rows that a likelihood covers."""
        return _ROUGH_ROWS / self.samples.shape[0] if rough else 1

    def _evaluate(self, prior: Prior, names: list[str], columns: int) -> tuple[float, Whitened]:
        """One pass, on the residuals from the last estimate of the trend, which it then corrects.

        So the likelihood is exact, but its slopes are those at the last estimate.
        """
        outputs, last = len(self.targets), self.estimate
        self.merged = self._merge(prior)
        values = self.merged.values
        if last.coef.any():
            values = np.hstack([last.residuals(values.T).T, values[:, outputs:]])
        index, values = self._index(prior), np.ascontiguousarray(values)
        whitened = index.whiten(self.merged.noise, self._pattern, values, names, columns)
        # The rows of one site may differ in their design, so their scatter tells of the trend too.
        share, scatter = self.share(self._is_rough), self.merged.scatter.T
        scatter = np.vstack([last.residuals(scatter), scatter[outputs:]]) * math.sqrt(share)
        rows = whitened.errors.T
        correction = Estimate.of(inner(rows, rows[outputs:]) + inner(scatter, scatter[outputs:]))
        correction.coef = np.clip(correction.coef, *(own - last.coef for own in self._trend_limits))
        errors, of_repeats = correction.residuals(rows), correction.residuals(scatter)
        self._trend_gain = float(np.sum((correction.coef @ correction.factor()) ** 2)) / 2

        self._scatter = row_dots(of_repeats, of_repeats)
        self.misfits = row_dots(errors, errors) + self._scatter
        constant = len(self._values) * math.log(2 * math.pi)
        volume = whitened.log_determinant + share * (self.merged.log_determinant + constant)
        total = finite(np.array([self.misfits.sum() + outputs * volume]))[0]
        self.estimate = Estimate(last.coef + correction.coef, correction.information)
        return -0.5 * float(total), whitened

    def condition(self, prior: Prior) -> float:
        """The log likelihood at the trend's estimate."""
        self.estimate = Estimate(np.zeros_like(self.estimate.coef), self.estimate.information)
        return self._evaluate(prior, [], 0)[0]

    def errors(self, prior: Prior) -> tuple[Array, Array]:
        """The rows that the likelihood covers, and each target's standardised errors at those."""
        errors = self._evaluate(prior, [], 0)[1].errors
        return self._repeats.firsts[self._pattern.rows], errors.T[: len(self.targets)]

    def differentiate(
        self,
        prior: Prior,
        names: Collection[str],
        tolerance: Callable[[float], float] = lambda value: 0,
    ) -> tuple[float, dict[str, Array]]:
        """The log likelihood, and its derivatives in the named parameters.

        Each derivative has a row for each run of the pattern's rows, and those add up to it. They
        are those at a trend that is less likely than the best by at most ``tolerance(value)``.
        """
        outputs, of_kernel = len(self.targets), [name for name in names if name != NOISE]
        value, whitened = self._evaluate(prior, of_kernel, outputs)
        if self._trend_gain > tolerance(value):
            value, whitened = self._evaluate(prior, of_kernel, outputs)
        slopes, runs = dict(whitened.slopes), whitened.noise_slopes
        if NOISE in names:
            expected = self.share(self._is_rough) * outputs * self.merged.freedom
            of_repeats = (self._scatter.sum() - expected) / 2
            slopes[NOISE] = (runs + of_repeats / len(runs)) / prior.noise.variance
        return value, slopes
