"""The exact posterior of a process on one column, in time that does not grow with its rows."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...._input.blocks import row_slices
from ...._input.samples import cast, one_column
from ...._runtime.errors import NotDefinite
from ...._runtime.native import core
from ...._runtime.types import FLOAT64, Array, Samples
from ....formula._series import SeriesForm
from ....matrices._dense import finite, row_dots
from ....matrices._sources import Source
from ._posterior import KernelSum, of_covariance, standard_normals
from ._remade import RemadePosterior

_MOST_JOINT_ROWS = 2048  # The sums of more new samples are found without their covariance matrix.


def times_of(form: SeriesForm, samples: Samples) -> Array:
    return one_column(samples, form.column)


class Smoothed(NamedTuple):
    form: SeriesForm
    times: Array
    smoother: "core.Smoother"

    @classmethod
    def of(
        cls,
        form: SeriesForm,
        times: Array,
        noise: Array,
        values: Array,
        diagonal: Array | None = None,
    ) -> tuple["Smoothed", Array]:
        """It comes with C⁻¹ times each row of the values, and fills any `diagonal` of C⁻¹."""
        solved = np.empty(values.shape)
        series = core.Series(form.fields, times, noise + form.white, values)
        smoother = core.Smoother(series, solved, diagonal)
        if not smoother.is_definite():
            raise NotDefinite("The covariance matrix is not positive definite.")
        return cls(form, times, smoother), finite(solved)


@dataclass(eq=False)
class SeriesPosterior(RemadePosterior[Smoothed]):
    rows: Array  # The centres in the order of their times, which the next two follow.
    noise: Array
    values: Array  # A row for each target's residuals, and then for each of the trend's terms.
    # Of the model's dual coefficients. While those are unchanged, the state gives the same mean.
    fingerprint: int = 0

    def _make(self, source: Source, centres: Samples) -> Smoothed:
        form = SeriesForm.of(source.formula, centres.shape[1])
        if form is None:
            raise ValueError("kernel_ has been changed to another kind of kernel. Fit again.")
        times = times_of(form, centres)[self.rows]
        order = np.argsort(times, kind="stable")  # An edit may have changed it.
        return Smoothed.of(form, times[order], self.noise[order], self.values.take(order, 1))[0]

    def note_coefficients(self, coef: Array) -> None:
        self.fingerprint = core.fingerprint(np.ascontiguousarray(coef))

    def _has_own_coefficients(self, known: KernelSum) -> bool:
        coef = known.coef
        return coef is None or core.fingerprint(np.ascontiguousarray(coef)) == self.fingerprint

    def forecast(
        self, known: KernelSum, samples: Samples, *, is_joint: bool = False
    ) -> "SeriesForecast":
        return SeriesForecast(self._made(known), samples, len(self.scales), len(self.values))

    def variances_of_sums(self, known: KernelSum, samples: Samples, weights: Array) -> Array:
        if samples.shape[0] <= _MOST_JOINT_ROWS:
            return super().variances_of_sums(known, samples, weights)
        source, centres, smoothed = known.source, self._centres(known)[0], self._made(known)
        order = self.rows[np.argsort(times_of(smoothed.form, centres)[self.rows], kind="stable")]
        cross = source.cross_transposed(centres[order], samples, FLOAT64).multiply(weights)
        noise = self.noise[np.argsort(self.rows)[order]]
        solved = Smoothed.of(smoothed.form, smoothed.times, noise, cross)[1]
        priors = row_dots(source.matrix(samples, FLOAT64).multiply(weights), weights)
        of_trend = np.einsum("gi,ik->gk", weights, self._spread(known, samples, is_joint=False)[2])
        return np.maximum(priors - row_dots(solved, cross), 0) + (of_trend**2).sum(axis=1)

    def _kernel_mean(self, known: KernelSum, samples: Samples, forecast: Any) -> Array:
        if self._has_own_coefficients(known):
            known = replace(known, coef=None)
        return super()._kernel_mean(known, samples, forecast)

    def _kernel_gradient(self, known: KernelSum, samples: Samples) -> Array:
        if not self._has_own_coefficients(known):
            return known.gradient(samples)
        forecast = self.forecast(known, samples)
        slopes = np.zeros((*samples.shape, len(self.scales)))
        slopes[:, forecast.column] = forecast.slopes()[:, : len(self.scales)] * self.scales
        return slopes

    def std_gradient(self, known: KernelSum, samples: Samples) -> Array:
        forecast, targets = self.forecast(known, samples), len(self.scales)
        of_moments, variances = forecast.slopes(), forecast.variances()
        slopes = np.zeros(samples.shape)  # Of half the variance.
        slopes[:, forecast.column] = of_moments[:, -1] / 2
        if self.trend is not None:
            loadings = self.trend.loadings(samples, forecast.terms())
            variances = variances + row_dots(loadings, loadings)
            multipliers = self.trend.multipliers(loadings)
            slopes += self.trend.design.gradient(cast(samples, FLOAT64), multipliers)
            slopes[:, forecast.column] -= row_dots(multipliers, of_moments[:, targets:-1])
        priors = known.source.matrix(samples, FLOAT64).diagonal()
        return np.multiply.outer(finite(slopes * self._over_std(variances, priors)), self.scales)


class SeriesForecast:
    width = 0

    def __init__(self, smoothed: Smoothed, samples: Samples, targets: int, columns: int) -> None:
        self._smoothed, self.column = smoothed, smoothed.form.column
        times = times_of(smoothed.form, samples)
        self._order = np.argsort(times, kind="stable")
        self._ranks = np.empty_like(self._order)
        self._ranks[self._order] = np.arange(len(times))
        times = times[self._order]
        self._at = times, np.searchsorted(smoothed.times, times, side="right")
        moments = np.empty((len(times), columns + 1))
        smoothed.smoother.forecast(*self._at, moments, None)
        self._moments = finite(moments)[self._ranks]
        self.means, self._terms = self._moments[:, :targets], self._moments[:, targets:-1]

    def terms(self) -> Array:
        return self._terms

    def variances(self) -> Array:
        return np.maximum(self._moments[:, -1], 0) + self._smoothed.form.white

    def slopes(self) -> Array:
        """Of each column's mean, and then of the variance. At a kink, the mean of both sides."""
        times, after = self._at
        before = np.searchsorted(self._smoothed.times, times, side="left")
        moments, left, right = np.empty((3, *self._moments.shape))
        self._smoothed.smoother.forecast(times, before, moments, left)
        self._smoothed.smoother.forecast(times, after, moments, right)
        return finite((left + right) / 2)[self._ranks]

    def covariance(self) -> Array:
        count = len(self._ranks)
        lower, covariance = np.zeros((count, count)), np.empty((count, count))
        self._smoothed.smoother.covariance(*self._at, lower)
        core.copy(lower.T, covariance, False)
        for rows in row_slices(lower):
            lower[rows] += covariance[rows]
        for rows in row_slices(lower):
            covariance[rows] = lower[self._ranks[rows]][:, self._ranks]
        np.fill_diagonal(covariance, self.variances())
        return covariance

    def variances_of_sums(self, weights: Array) -> Array:
        return of_covariance(weights, self.covariance())

    def deviations(self, columns: int, rng: Any) -> Array:
        """So many draws less the mean."""
        count, white = len(self._ranks), self._smoothed.form.white
        draws = standard_normals(rng, count, columns)
        self._smoothed.smoother.deviations(*self._at, draws)
        if white:
            draws += white**0.5 * standard_normals(rng, count, columns)
        return draws[self._ranks]
