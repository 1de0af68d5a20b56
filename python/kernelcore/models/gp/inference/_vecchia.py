"""Inference from neighbours, in time and memory linear in the rows.

Under Vecchia's approximation, a density is a product of conditionals, each given a few neighbours
among the earlier rows. It holds only near the parameters under which those were chosen. This file
merges repeated sites and estimates the trend. Each kind of approximation has a file of its own.
"""

import math
from collections.abc import Callable, Collection
from enum import Enum, auto
from functools import cached_property

import numpy as np

from ...._runtime.errors import Infeasible
from ...._runtime.types import Array
from ....engines._groups import Groups
from ....engines.cpu._vecchia import Slopes, Whitened
from ....matrices._dense import finite, inner, row_dots
from ....matrices._kept import KeptPoints
from ....matrices._sources import Source
from ....neighbours._index import NeighbourIndex, distortion
from ....optimise._objective import Point, Residuals
from ....optimise._space import Space
from ....solvers._polynomial import Estimate
from .._labels import in_turns
from .._observations import Observations
from .._process import Process
from ..likelihoods._likelihood import NOISE
from ._dense import DenseInference
from ._inference import (
    MOST_INFORMED_COORDINATES,
    Evidence,
    Fit,
    Inference,
    Inverse,
    information_of_runs,
)
from ._repeats import Merged, Repeats
from ._restricted import Restriction, trend_prior
from .approximations._approximation import Approximation, Conditioned, Predicting, Wanted, index_of
from .approximations._choice import for_forecasts, for_search, is_spatial
from .approximations._plain import Plain, closest_pattern

USUAL_NEIGHBOURS = 30
# The fewest rows whose conditionals stand for all in a rough likelihood.
_ROUGH_ROWS = 4096
# On so many sites, most steps of a polish are taken on one row in so many.
_MANY_SITES, _THINNING = 200_000, 8
# Data that were shuffled with a common seed would be put back in order by the same permutation.
_SEED = 7_390_851
# The gain in evidence that is worth a step is this on so many values. It grows as their root, like
# the far larger change that another order of the rows makes.
_LEAST_GAIN, _AT_VALUES = 0.1, 10_000
_LEAST_ROUGH_GAIN = 0.2
_LEAST_GAIN_OF_VALUE = 1e-5  # Nor is a step worth a hundredth of the approximation's own error.
# The trend may lose this share of what a step changes the evidence by, or so many least gains.
_LAG_OF_STEP, _LAG_OF_LEAST_GAIN = 0.3, 4
STALE = 0.1  # Neighbours are chosen again once distances are distorted by this logarithm.


def least_gain_from_neighbours(values: float) -> float:
    return max(_LEAST_GAIN * math.sqrt(values / _AT_VALUES), _LEAST_GAIN_OF_VALUE * values)


class Grade(Enum):
    """How close an evidence is."""

    ROUGH = auto()  # The plain conditionals of a sample of the rows.
    PLAIN = auto()  # Those of all rows.
    CLOSE = auto()  # Of all rows, under the approximation that suits the process.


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
    _scatter: Array  # The errors that lie within the sites, with a row for each target.

    def __init__(
        self,
        observations: Observations,
        neighbours: int,
        source: Source,
        may_polish_exactly: bool = False,
    ) -> None:
        """It merges the rows that kernels like the source's cannot tell apart."""
        self.observations, self._count, self._source = observations, neighbours, source
        self._may_polish_exactly = may_polish_exactly
        self._values = np.ascontiguousarray(observations.values.T)
        self._repeats = Repeats.of_sites(source, observations.samples)
        self._sites = observations.samples[self._repeats.firsts]
        self._outputs, terms = len(observations.targets), len(observations.terms)
        self._estimate = Estimate(np.zeros((self._outputs, terms)), np.eye(terms))
        self._trend_limits, self._trend_gain = _trend_limits(observations), 0.0
        self._trend_prior = trend_prior(observations)
        self._kept, self.patterns = KeptPoints(), 0
        self._approximation: Approximation | None = None
        self._outline, self._grade = np.empty(0), Grade.PLAIN

    def evidences(self, process: Process, space: Space) -> list[Evidence]:
        first = Grade.ROUGH if self._sites.shape[0] >= 2 * _ROUGH_ROWS else Grade.PLAIN
        rough, close = (VecchiaEvidence(self, process, space, own) for own in (first, Grade.CLOSE))
        if self._may_polish_exactly and not is_spatial(process.source, self._index(process)):
            return [rough, *self._dense.evidences(process, space)]
        if self._sites.shape[0] < _MANY_SITES:
            return [rough, close]
        rows = np.random.default_rng(_SEED).permutation(self.observations.rows)
        rows = np.sort(rows[: len(rows) // _THINNING])
        part = self.restated(self.observations.subset(process.source, rows))
        return [rough, VecchiaEvidence(part, process.subset(rows), space, Grade.CLOSE), close]

    @cached_property
    def _dense(self) -> DenseInference:
        return DenseInference(self.observations)

    def on_rows(self, source: Source, rows: Array) -> Inference:
        return DenseInference(self.observations.subset(source, rows))

    def restated(self, observations: Observations) -> "VecchiaInference":
        return VecchiaInference(observations, self._count, self._source, self._may_polish_exactly)

    def _final(self, process: Process) -> tuple[Predicting, float]:
        """With the plain evidence. They depend on the parameters, and not on the way to them."""
        self._approximation, self._grade, self._outline = None, Grade.CLOSE, np.empty(0)
        noise = self._merge(process).noise
        self._approximation = final = for_forecasts(
            process.source, self._index(process), noise, self._count
        )
        self._forget_trend()
        return final, self._evaluate(process)[0]

    def inverse(self, process: Process) -> Inverse:
        final = self._final(process)[0]
        of_sites = final.inverse(process.source, self._merged.noise, self._merged.values)
        noise = process.noise.variances(len(self._values))
        diagonal, solved = self._repeats.unmerged(noise, self._values, *of_sites)
        return Inverse(diagonal, np.ascontiguousarray(solved.T), self._estimate)

    def condition(self, process: Process) -> Fit:
        source, observations = process.source, self.observations
        final, evidence = self._final(process)
        trend = observations.fitted_trend(self._estimate)
        fields = observations.scales, trend, observations.own_centres
        conditioned = Conditioned(
            self._estimate, self._repeats.firsts, observations.samples, fields
        )
        posterior = final.posterior(source, conditioned)
        return Fit(process, evidence, posterior, None, final.is_short)

    def share(self, grade: Grade) -> float:
        """The share of the rows that an evidence covers."""
        return _ROUGH_ROWS / self._sites.shape[0] if grade is Grade.ROUGH else 1

    @cached_property
    def _rough_rows(self) -> Array:
        """A mask. They are always the same, so that rough evidences can be compared."""
        ranks = np.random.default_rng(_SEED).permutation(self._sites.shape[0])
        mask = np.zeros(len(ranks), bool)
        mask[in_turns(self._source, self._sites, np.argsort(ranks))[:_ROUGH_ROWS]] = True
        return mask

    def _index(self, process: Process) -> NeighbourIndex:
        return index_of(process.source, self._sites, self._kept)

    def _merge(self, process: Process) -> Merged:
        return self._repeats.merge(process.noise.variances(len(self._values)), self._values)

    def adapt(self, process: Process, tolerance: float, grade: Grade) -> None:
        """Choose the neighbours under this process, before its evidence is asked for.

        They are kept if the logarithm of the distortion of distances is at most `tolerance`.
        """
        may_stay = self._outline.size > 0 and grade is self._grade
        if may_stay and tolerance == math.inf:
            return
        index = self._index(process)
        outline = index.outline()
        if may_stay and distortion(self._outline, outline) <= tolerance:
            return
        self._approximation, self._outline = None, np.empty(0)  # Its memory serves the next.
        self._approximation = self._approximated(process, index, grade)
        self._outline, self._grade = outline, grade
        self.patterns += 1

    def _approximated(self, process: Process, index: NeighbourIndex, grade: Grade) -> Approximation:
        if grade is Grade.ROUGH:
            among = self._rough_rows.copy()
            # Without the first row, nothing would speak against a huge variance.
            among[index.precedence().argmax()] = True
            return Plain(self._sites, self._kept, index.predecessors(self._count, among=among))
        try:
            noise = self._merge(process).noise
            if grade is Grade.CLOSE and (
                closer := for_search(process.source, index, noise, self._count)
            ):
                return closer
            pattern = closest_pattern(index, self._count, noise)
        except Infeasible:  # The evidence will say so too, and a search then moves on.
            pattern = index.predecessors(self._count)
        return Plain(self._sites, self._kept, pattern)

    def _evaluate(self, process: Process, names: list[str] | None = None) -> tuple[float, Whitened]:
        """One pass, on the residuals from the last estimate of the trend, which it then corrects.

        So the evidence is exact. If the approximation lags, its slopes in the named parameters are
        those at the last estimate.
        """
        assert self._approximation is not None
        outputs, last = self._outputs, self._estimate
        self._merged = merged = self._merge(process)
        values = merged.values
        if last.coef.any():
            values = values.copy()
            values[:, :outputs] = last.residuals(merged.values.T).T
        # The rows of one site may differ in their design, so their scatter tells of the trend too.
        share, scatter = self.share(self._grade), merged.scatter.T
        scatter = np.vstack([last.residuals(scatter), scatter[outputs:]]) * math.sqrt(share)

        def corrected(errors: Array) -> Estimate:
            moments = inner(errors.T, errors.T[outputs:]) + inner(scatter, scatter[outputs:])
            correction, (lowest, highest) = Estimate.of(moments), self._trend_limits
            correction.coef = np.clip(correction.coef, lowest - last.coef, highest - last.coef)
            return correction

        wanted = (
            None if names is None else Wanted(names, outputs, corrected, self._site_groups(process))
        )
        whitened = self._approximation.whiten(
            process.source, merged.noise, np.ascontiguousarray(values), wanted
        )
        correction = corrected(whitened.errors)
        gain = float(np.sum((correction.coef @ correction.factor()) ** 2)) / 2
        self._trend_gain = gain if self._approximation.lags else 0

        errors = correction.residuals(whitened.errors.T)
        self._scatter = correction.residuals(scatter)
        self.misfits = row_dots(errors, errors) + row_dots(self._scatter, self._scatter)
        constant = len(self._values) * math.log(2 * math.pi)
        volume = whitened.log_determinant + share * (merged.log_determinant + constant)
        total = finite(np.array([self.misfits.sum() + outputs * volume]))[0]
        self._estimate = Estimate(last.coef + correction.coef, correction.information)
        return -0.5 * float(total), whitened

    def _site_groups(self, process: Process) -> Groups | None:
        groups = process.noise.groups
        return groups.taken(self._repeats.firsts) if groups else None

    def _forget_trend(self) -> None:
        self._estimate = Estimate(np.zeros_like(self._estimate.coef), self._estimate.information)

    def evidence(self, process: Process) -> float:
        """At the trend's estimate, which it finds afresh."""
        self._forget_trend()
        value = self._evaluate(process)[0]
        return value + Restriction.of(self._estimate, self._trend_prior).value

    def _restricted_slopes(self, process: Process, names: list[str]) -> tuple[Slopes, Array]:
        """They follow `evidence`, and come with the errors within the sites that belong to them."""
        assert self._approximation is not None
        merged, restriction = self._merged, Restriction.of(self._estimate, self._trend_prior)
        targets, share = restriction.stand_ins(merged.values.T)
        no_trend = Estimate(np.empty((len(targets), 0)), np.empty((0, 0)))
        wanted = Wanted(names, len(targets), lambda _: no_trend, self._site_groups(process))
        values = np.ascontiguousarray(targets.T)
        whitened = self._approximation.whiten(process.source, merged.noise, values, wanted)
        scatter = restriction.stand_ins(merged.scatter.T).targets
        return whitened.slopes.times(share), scatter * math.sqrt(share * self.share(self._grade))

    def residuals(self, process: Process) -> Residuals | None:
        """Each target's standardised errors at the rows of a plain approximation."""
        if not isinstance(self._approximation, Plain):
            return None
        rows = self._repeats.firsts[self._approximation.pattern.rows]
        return Residuals(rows, self._evaluate(process)[1].errors.T[: self._outputs])

    def differentiate(
        self, process: Process, names: Collection[str], tolerance: Callable[[float], float]
    ) -> tuple[float, dict[str, Array]]:
        """The evidence, and its derivatives in the named parameters.

        Each derivative has a row for each run of the pattern's rows, and those add up to it. They
        are those at a trend that is less likely than the best by at most ``tolerance(evidence)``.
        """
        of_kernel = [name for name in names if name != NOISE]
        if self._trend_prior is not None:
            value = self.evidence(process)
            found, scatter = self._restricted_slopes(process, of_kernel)
        else:
            value, whitened = self._evaluate(process, of_kernel)
            if self._trend_gain > tolerance(value):
                value, whitened = self._evaluate(process, of_kernel)
            found, scatter = whitened.slopes, self._scatter
        slopes, runs = dict(found.of_kernel), found.of_noise
        if NOISE in names:
            squares, draws = (scatter**2).sum(axis=0), self.share(self._grade) * self._outputs
            of_repeats = self._repeats.noise_slopes(squares, draws, process.noise.groups)
            slopes[NOISE] = (runs + of_repeats / len(runs)) / process.noise.variance
        return value, slopes


class VecchiaEvidence(Evidence):
    """The slopes of its runs of rows estimate the information at no further cost."""

    def __init__(
        self, inference: VecchiaInference, process: Process, space: Space, grade: Grade
    ) -> None:
        observations = inference.observations
        rows = inference.share(grade) * observations.rows - observations.lost_rows
        size = len(observations.targets) * rows
        super().__init__(process, space, size)
        self._inference, self._grade, self._last_value = inference, grade, math.nan
        self.is_informed = len(space.start) <= MOST_INFORMED_COORDINATES
        self.least_gain = least_gain_from_neighbours(size)
        if grade is Grade.ROUGH:
            self.least_gain = _LEAST_ROUGH_GAIN

    def adapt(self, theta: Array, *, if_stale: bool = True) -> int:
        self._inference.adapt(self.at(theta), STALE if if_stale else math.inf, self._grade)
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
        return Point(theta, value, runs.sum(axis=0), information_of_runs(runs))

    def residuals(self, theta: Array) -> Residuals | None:
        self.adapt(theta, if_stale=False)
        return self._inference.residuals(self.at(theta))
