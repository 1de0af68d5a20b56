"""Exact inference on one column, in linear time, by the filter of ``cpp/series``."""

import math
from collections.abc import Collection

import numpy as np

from ...._input.samples import is_numeric
from ...._runtime.errors import Infeasible, NotDefinite
from ...._runtime.native import core
from ...._runtime.types import Array, Samples
from ....formula._series import SeriesForm
from ....matrices._dense import finite, inner, row_dots
from ....matrices._sources import KernelSource, Source
from ....optimise._objective import Point, Residuals
from ....optimise._space import Space
from ....solvers._polynomial import Estimate
from .._observations import Observations
from .._process import Process
from ..likelihoods._likelihood import NOISE
from ..posterior._series import SeriesPosterior, Smoothed, times_of
from ._dense import DenseInference, least_dense_gain
from ._inference import Evidence, Fit, Inference, Inverse, information_of_runs
from ._restricted import Restriction, trend_prior

# A row's work grows as the square of the state. A process is taken on if its state has at most the
# first of these sizes, and a search may stray as far as the second.
_LARGEST_STATE, _LARGEST_STATE_IN_SEARCH = 160, 240
_JUDGING_ROWS, _STRETCHES = 3000, 3
_MOST_RUNS = 1024  # Of rows, whose slopes are added up.


def series_form(observations: Observations, process: Process) -> SeriesForm | None:
    """That of the kernel, if a state space can take the process."""
    source, samples = process.source, observations.samples
    if not isinstance(source, KernelSource):
        return None
    form = SeriesForm.of(source.formula, samples.shape[1]) if is_numeric(samples) else None
    return form if form and form.size <= _LARGEST_STATE else None


def form_in_search(source: Source, samples: Samples) -> SeriesForm:
    form = SeriesForm.of(source.formula, samples.shape[1])
    if form is None or form.size > _LARGEST_STATE_IN_SEARCH:
        raise Infeasible("A periodic kernel has too many harmonics.")
    return form


def slopes_by_runs(
    series: "core.Series", directions: Array, shape: tuple[int, ...]
) -> tuple[float, Array, Array]:
    """For values of this shape: the log determinant, the misfits, and the slopes of each run."""
    outputs, times = shape
    step = -(-times // _MOST_RUNS)
    runs, misfits = np.empty((-(-times // step), len(directions))), np.empty(outputs)
    log_determinant = series.differentiate(directions, step, runs, misfits)
    if log_determinant is None:
        raise NotDefinite("The covariance matrix is not positive definite.")
    return log_determinant, misfits, runs


class SeriesInference(Inference):
    """For kernels like that of the source.

    Attributes:
        order: The rows by their times, which its arrays follow.
    """

    is_dense = False

    def __init__(self, observations: Observations, source: Source) -> None:
        self.observations, self._source = observations, source
        times = times_of(self._form(source), observations.samples)
        self._is_sorted = bool(np.all(times[:-1] <= times[1:]))
        self.order = np.arange(len(times)) if self._is_sorted else np.argsort(times, kind="stable")
        self._times, self._values = self._sorted(times), self._sorted(observations.values)
        self._outputs, self.trend_prior = len(observations.targets), trend_prior(observations)

    def _sorted(self, values: Array) -> Array:
        return values if self._is_sorted else values.take(self.order, axis=-1)

    def _form(self, source: Source) -> SeriesForm:
        return form_in_search(source, self.observations.samples)

    def evidences(self, process: Process, space: Space) -> list[Evidence]:
        """With harmonics the filter is slow, so a part of the rows judges the starts."""
        whole = SeriesEvidence(self, process, space)
        if not self._form(self._source).is_periodic or len(self.order) < 2 * _JUDGING_ROWS:
            return [whole]
        rows = self._judging_rows()
        part = SeriesInference(self.observations.subset(process.source, rows), self._source)
        return [SeriesEvidence(part, process.subset(rows), space, rows), whole]

    def _judging_rows(self) -> Array:
        """Scattered ones show long periods, and unbroken stretches show short ones."""
        count, length = len(self.order), _JUDGING_ROWS * 2 // 3 // _STRETCHES
        starts = np.linspace(0, count - length, _STRETCHES + 2).astype(int)[1:-1]
        scattered = np.random.default_rng(0).permutation(count)[: _JUDGING_ROWS // 3]
        return np.unique(
            self.order[np.r_[scattered, (starts[:, None] + np.arange(length)).ravel()]]
        )

    def on_rows(self, source: Source, rows: Array) -> Inference:
        return DenseInference(self.observations.subset(source, rows))

    def restated(self, observations: Observations) -> Inference:
        return SeriesInference(observations, self._source)

    def _noise(self, process: Process) -> Array:
        return self._sorted(process.noise.variances(len(self._times)))

    def _series(self, form: SeriesForm, noise: Array, values: Array) -> "core.Series":
        return core.Series(
            form.fields, self._times, noise + form.white if form.white else noise, values
        )

    def _value(self, log_determinant: float, misfits: Array) -> float:
        volume = log_determinant + len(self._times) * math.log(2 * math.pi)
        return -0.5 * float(finite(misfits).sum() + self._outputs * volume)

    def whitened(self, process: Process) -> tuple[float, Array, Estimate]:
        """The evidence at the trend's estimate, the targets' standardised errors, and that."""
        series = self._series(self._form(process.source), self._noise(process), self._values)
        errors = np.empty(self._values.shape)
        log_determinant = series.whiten(errors)
        if log_determinant is None:
            raise NotDefinite("The covariance matrix is not positive definite.")
        estimate = Estimate.of(finite(inner(errors, errors[self._outputs :])))
        errors = estimate.residuals(errors)
        return self._value(log_determinant, row_dots(errors, errors)), errors, estimate

    def differentiate(self, process: Process, names: Collection[str]) -> tuple[float, Array]:
        """The evidence, and for each run of rows its derivative in each named parameter."""
        form, residuals = self._form(process.source), self._values
        value, share = None, 1.0
        if len(self.observations.terms):
            value, _, estimate = self.whitened(process)
            residuals = estimate.residuals(self._values)
            if self.trend_prior is not None:
                restriction = Restriction.of(estimate, self.trend_prior)
                value += restriction.value
                residuals, share = restriction.stand_ins(self._values)
        directions = form.directions(names)
        if NOISE in names:
            # The filter's noise has the white part of the kernel in it, which stays as it is.
            directions[list(names).index(NOISE), -2:] = np.array([1, -form.white])
            directions[list(names).index(NOISE)] /= process.noise.variance
        series = self._series(form, self._noise(process), residuals)
        log_determinant, misfits, runs = slopes_by_runs(series, directions, residuals.shape)
        return self._value(log_determinant, misfits) if value is None else value, share * runs

    def inverse(self, process: Process) -> Inverse:
        form, diagonal = self._form(process.source), np.empty(len(self._times))
        solved = Smoothed.of(form, self._times, self._noise(process), self._values, diagonal)[1]
        ranks = np.argsort(self.order)
        return Inverse(diagonal[ranks], solved[:, ranks], self.whitened(process)[2])

    def condition(self, process: Process) -> Fit:
        observations, noise = self.observations, self._noise(process)
        evidence, _, estimate = self.whitened(process)
        values = np.vstack([estimate.residuals(self._values), self._values[self._outputs :]])
        smoothed, solved = Smoothed.of(self._form(process.source), self._times, noise, values)
        trend, centres = observations.fitted_trend(estimate), observations.own_centres
        posterior = SeriesPosterior(observations.scales, trend, centres, self.order, noise, values)
        posterior.keep(process.source, observations.samples, smoothed)
        coef = np.empty((self._outputs, observations.rows))
        coef[:, self.order] = solved[: self._outputs]
        return Fit(process, evidence, posterior, coef)


class SeriesEvidence(Evidence):
    is_informed = True

    def __init__(
        self, inference: SeriesInference, process: Process, space: Space, rows: Array | None = None
    ) -> None:
        """The inference may have only these `rows` of those that a search knows."""
        observations = inference.observations
        self._rows = inference.order if rows is None else rows[inference.order]
        super().__init__(process, space, observations.size)
        self._inference, self.least_gain = inference, least_dense_gain(observations.rows)

    def value_and_misfits(self, theta: Array) -> tuple[float, Array]:
        value, errors, estimate = self._inference.whitened(self.at(theta))
        value += Restriction.of(estimate, self._inference.trend_prior).value
        return value, row_dots(errors, errors)

    def informed(self, theta: Array) -> Point:
        value, runs = self._inference.differentiate(self.at(theta), self.space.free)
        runs = finite(runs * self.space.chain(self.space.numbers(theta)))
        return Point(theta, value, runs.sum(axis=0), information_of_runs(runs))

    sloped = informed

    def residuals(self, theta: Array) -> Residuals:
        return Residuals(self._rows, self._inference.whitened(self.at(theta))[1])
