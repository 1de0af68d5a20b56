"""Vecchia's approximation, in time and memory linear in the rows.

The density of the observations is a product of conditionals, each given a few neighbours among the
earlier rows. It holds only near the parameters under which those neighbours were chosen.
"""

import math
from collections.abc import Callable, Collection
from functools import cached_property, partial

import numpy as np

from ...._estimator.ties import merge_ties
from ...._runtime.errors import Infeasible
from ...._runtime.types import FLOAT64, Array
from ....engines.cpu._vecchia import Pattern, Whitened
from ....matrices._computed import neighbour_index
from ....matrices._dense import finite, inner, row_dots
from ....matrices._kept import KeptPoints
from ....matrices._sources import Source
from ....neighbours._index import NeighbourIndex, distortion
from ....optimise._objective import Point, Residuals
from ....optimise._space import Space
from ....solvers._polynomial import Estimate
from .._observations import Observations
from .._process import Process
from ..likelihoods._gaussian import NOISE
from ..posterior._neighbours import NeighbourPosterior
from ._dense import DenseInference
from ._inference import MOST_INFORMED_COORDINATES, Evidence, Fit, Inference
from ._repeats import Merged, Repeats, sites_of

# The fewest rows whose conditionals stand for all in a rough likelihood.
_ROUGH_ROWS = 4096
# The maximin order begins with outliers. In more dimensions than this a random one may do better.
_FEW_DIMENSIONS = 4
# Data that were shuffled with a common seed would be put back in order by the same permutation.
_SEED = 7_390_851
_NO_PATTERN = Pattern(np.empty(0), np.empty(0))
# The gain in evidence that is worth a step is this on so many values. It grows as their root, like
# the far larger change that another order of the rows makes.
_LEAST_GAIN, _AT_VALUES = 0.1, 10_000
_LEAST_ROUGH_GAIN = 0.2
# The trend may lose this share of what a step changes the evidence by, or so many least gains.
_LAG_OF_STEP, _LAG_OF_LEAST_GAIN = 0.3, 4
_STALE = 0.1  # Neighbours are chosen again once distances are distorted by this logarithm.


def _trend_limits(observations: Observations) -> Array:
    """The lowest and the highest coefficients of the trend.

    Under a smooth kernel, neighbours predict a constant almost exactly. Its estimate then follows
    the errors of the approximation, and may put the forecasts of remote rows far off.
    """
    if observations.design.kind != "constant" or not len(observations.terms):
        return np.array([-np.inf, np.inf])
    coef = observations.targets / observations.values[-1, 0]
    return np.array([coef.min(axis=1), coef.max(axis=1)])[..., None]


class VecchiaInference(Inference):
    """It chooses neighbours under one process, and keeps them until it is asked to adapt.

    Attributes:
        misfits: For each target, its squared standardised errors under the last process.
        patterns: How many times it has chosen neighbours.
    """

    is_dense = False
    misfits: Array
    _merged: Merged  # The observations of the distinct sites, under the last process.
    _scatter: Array  # The part of the misfits that lies within the sites.

    def __init__(self, observations: Observations, neighbours: int, source: Source) -> None:
        """It merges the rows that kernels like the source's cannot tell apart."""
        self.observations, self._count, self._source = observations, neighbours, source
        self._values = np.ascontiguousarray(observations.values.T)
        self._sites = samples = observations.samples
        if source.traits.has_white:  # It tells a sample from its copies.
            self._repeats = Repeats(samples, merges=False)
        else:
            self._repeats = Repeats(merge_ties(sites_of(source.kernel, samples), clusters=False))
        if len(self._repeats.firsts) < observations.rows:
            self._sites = samples[self._repeats.firsts]
        self._outputs, terms = len(observations.targets), len(observations.terms)
        self._estimate = Estimate(np.zeros((self._outputs, terms)), np.eye(terms))
        self._trend_limits, self._trend_gain = _trend_limits(observations), 0.0
        self._kept, self._pattern, self.patterns = KeptPoints(), _NO_PATTERN, 0
        self._outline, self._is_rough = np.empty(0), False

    def evidences(self, process: Process, space: Space) -> list[Evidence]:
        kinds = [True, False] if self._sites.shape[0] >= 2 * _ROUGH_ROWS else [False]
        return [VecchiaEvidence(self, process, space, is_rough=is_rough) for is_rough in kinds]

    def on_rows(self, source: Source, rows: Array) -> Inference:
        return DenseInference(self.observations.subset(source, rows))

    def restated(self, observations: Observations) -> Inference:
        return VecchiaInference(observations, self._count, self._source)

    def condition(self, process: Process) -> Fit:
        self.adapt(process)  # So the result depends on the parameters, and not on the way to them.
        evidence, observations = self.evidence(process), self.observations
        stack = self._merged.values.T
        residuals = np.vstack([self._estimate.residuals(stack), stack[self._outputs :]])
        posterior = NeighbourPosterior(
            observations.scales,
            observations.fitted_trend(self._estimate),
            observations.own_centres if self._sites is observations.samples else self._sites,
            self._count,
            self._merged.noise,
            np.ascontiguousarray(residuals.T),
        )
        return Fit(process, evidence, posterior, coef=None)

    def share(self, is_rough: bool) -> float:
        """The share of the rows that an evidence covers."""
        return _ROUGH_ROWS / self._sites.shape[0] if is_rough else 1

    @cached_property
    def _rough_rows(self) -> Array:
        """A mask. They are always the same, so that rough evidences can be compared."""
        return np.random.default_rng(_SEED).permutation(self._sites.shape[0]) < _ROUGH_ROWS

    def _index(self, process: Process) -> NeighbourIndex:
        index = neighbour_index(process.source.matrix(self._sites, FLOAT64, self._kept))
        assert index is not None
        return index

    def _merge(self, process: Process) -> Merged:
        return self._repeats.merge(process.noise.variances(len(self._values)), self._values)

    def adapt(self, process: Process, tolerance: float = 0, *, is_rough: bool = False) -> None:
        """Choose the neighbours under this process, before its evidence is asked for.

        They are kept if the logarithm of the distortion of distances is at most `tolerance`.
        """
        may_stay = self._pattern is not _NO_PATTERN and is_rough == self._is_rough
        if may_stay and tolerance == math.inf:
            return
        index = self._index(process)
        outline = index.outline()
        # Correlations may have changed in ways that no distance shows.
        may_stay &= tolerance > 0 or index.geometry().is_exact
        if may_stay and distortion(self._outline, outline) <= tolerance:
            return
        self._pattern = _NO_PATTERN  # Its memory serves the next.
        among = self._rough_rows.copy() if is_rough else None
        if among is not None:  # Without the first row, nothing would speak against a huge variance.
            among[index.priorities()[0].argmax()] = True
        self._pattern = index.predecessors(self._count, among=among)
        if not is_rough and index.geometry().spaces[0].shape[1] > _FEW_DIMENSIONS:
            patterns = self._pattern, index.predecessors(self._count, shuffled=True)
            self._pattern = min(patterns, key=partial(self._log_determinant, index, process))
        self._outline, self._is_rough = outline, is_rough
        self.patterns += 1

    def _log_determinant(self, index: NeighbourIndex, process: Process, pattern: Pattern) -> float:
        """The lower it is, the less the approximation diverges from the process."""
        try:
            merged = self._merge(process)
            return index.whiten(merged.noise, pattern, merged.values).log_determinant
        except Infeasible:
            return math.inf

    def _evaluate(self, process: Process, names: list[str] | None = None) -> tuple[float, Whitened]:
        """One pass, on the residuals from the last estimate of the trend, which it then corrects.

        So the evidence is exact, but its slopes in the named parameters are those at that estimate.
        """
        outputs, last = self._outputs, self._estimate
        self._merged = merged = self._merge(process)
        values = merged.values
        if last.coef.any():
            values = values.copy()
            values[:, :outputs] = last.residuals(merged.values.T).T
        whitened = self._index(process).whiten(
            merged.noise,
            self._pattern,
            np.ascontiguousarray(values),
            names or [],
            columns=0 if names is None else outputs,
        )
        # The rows of one site may differ in their design, so their scatter tells of the trend too.
        share, scatter = self.share(self._is_rough), merged.scatter.T
        scatter = np.vstack([last.residuals(scatter), scatter[outputs:]]) * math.sqrt(share)
        rows = whitened.errors.T
        correction = Estimate.of(inner(rows, rows[outputs:]) + inner(scatter, scatter[outputs:]))
        lowest, highest = self._trend_limits
        correction.coef = np.clip(correction.coef, lowest - last.coef, highest - last.coef)
        self._trend_gain = float(np.sum((correction.coef @ correction.factor()) ** 2)) / 2

        errors, of_repeats = correction.residuals(rows), correction.residuals(scatter)
        self._scatter = row_dots(of_repeats, of_repeats)
        self.misfits = row_dots(errors, errors) + self._scatter
        constant = len(self._values) * math.log(2 * math.pi)
        volume = whitened.log_determinant + share * (merged.log_determinant + constant)
        total = finite(np.array([self.misfits.sum() + outputs * volume]))[0]
        self._estimate = Estimate(last.coef + correction.coef, correction.information)
        return -0.5 * float(total), whitened

    def evidence(self, process: Process) -> float:
        """At the trend's estimate, which it finds afresh."""
        self._estimate = Estimate(np.zeros_like(self._estimate.coef), self._estimate.information)
        return self._evaluate(process)[0]

    def residuals(self, process: Process) -> Residuals:
        """Each target's standardised errors, at the rows that the evidence covers."""
        errors = self._evaluate(process)[1].errors
        return Residuals(self._repeats.firsts[self._pattern.rows], errors.T[: self._outputs])

    def differentiate(
        self, process: Process, names: Collection[str], tolerance: Callable[[float], float]
    ) -> tuple[float, dict[str, Array]]:
        """The evidence, and its derivatives in the named parameters.

        Each derivative has a row for each run of the pattern's rows, and those add up to it. They
        are those at a trend that is less likely than the best by at most ``tolerance(evidence)``.
        """
        of_kernel = [name for name in names if name != NOISE]
        value, whitened = self._evaluate(process, of_kernel)
        if self._trend_gain > tolerance(value):
            value, whitened = self._evaluate(process, of_kernel)
        slopes, runs = dict(whitened.slopes), whitened.noise_slopes
        if NOISE in names:
            expected = self.share(self._is_rough) * self._outputs * self._merged.freedom
            of_repeats = (self._scatter.sum() - expected) / 2
            slopes[NOISE] = (runs + of_repeats / len(runs)) / process.noise.variance
        return value, slopes


class VecchiaEvidence(Evidence):
    """A sum of conditionals, over all rows or, if it `is_rough`, over a sample of them.

    Their slopes are uncorrelated, so their scatter estimates the information at no further cost.
    """

    def __init__(
        self, inference: VecchiaInference, process: Process, space: Space, *, is_rough: bool
    ) -> None:
        size = inference.share(is_rough) * inference.observations.targets.size
        super().__init__(process, space, size)
        self._inference, self._is_rough, self._last_value = inference, is_rough, math.nan
        self.is_informed = len(space.start) <= MOST_INFORMED_COORDINATES
        self.least_gain = (
            _LEAST_ROUGH_GAIN if is_rough else _LEAST_GAIN * (size / _AT_VALUES) ** 0.5
        )

    def adapt(self, theta: Array, *, if_stale: bool = True) -> int:
        tolerance = _STALE if if_stale else math.inf
        self._inference.adapt(self.at(theta), tolerance, is_rough=self._is_rough)
        return self._inference.patterns

    def value_and_misfits(self, theta: Array) -> tuple[float, Array]:
        return self._inference.evidence(self.at(theta)), self._inference.misfits

    def _lag_allowed(self, value: float) -> float:
        """A trend that lags behind the parameters falsifies a step's slope by its own loss."""
        of_step = _LAG_OF_STEP * abs(value - self._last_value)
        return float(np.fmax(_LAG_OF_LEAST_GAIN * self.least_gain, of_step))

    def _by_runs(self, theta: Array) -> tuple[float, Array]:
        """The value, and the slope of each run of conditionals."""
        process, names = self.at(theta), self.space.free
        value, derivatives = self._inference.differentiate(process, names, self._lag_allowed)
        self._last_value = value
        return value, finite(self.space.slopes(theta, derivatives))

    def sloped(self, theta: Array) -> Point:
        value, runs = self._by_runs(theta)
        return Point(theta, value, runs.sum(axis=0))

    def informed(self, theta: Array) -> Point:
        value, runs = self._by_runs(theta)
        # Adjacent runs share the effect of the parameters' errors, which their differences cancel.
        differences = np.diff(runs, axis=0)
        scatter = finite(differences.T @ differences / 2)
        shrinkage = min(1, len(theta) / len(runs)) ** 2  # Few runs tell little beyond the diagonal.
        information = (1 - shrinkage) * scatter
        np.fill_diagonal(information, scatter.diagonal())
        return Point(theta, value, runs.sum(axis=0), information)

    def residuals(self, theta: Array) -> Residuals:
        self.adapt(theta, if_stale=False)
        return self._inference.residuals(self.at(theta))
