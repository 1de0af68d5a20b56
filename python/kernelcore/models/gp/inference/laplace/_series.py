"""The state space beneath Laplace's approximation, which is exact on one column in linear time.

A vector u with the duals ``a = K⁻¹ u`` is the posterior mean of the observations ``u + a / W``
under noise of the variances ``1 / W``. So the filter of a regression serves for all.
"""

from collections.abc import Collection

import numpy as np

from ....._runtime.errors import NotDefinite
from ....._runtime.native import core
from ....._runtime.types import Array, Samples
from .....matrices._dense import finite
from .....matrices._sources import Source
from ...posterior._series import SeriesPosterior, Smoothed, times_of
from .._inference import information_of_runs
from .._series import form_in_search, slopes_by_runs
from ._latent import Conditioned, Factor, Gradient, Prior, ToCoordinates, Vectors

# A mean is an observation less its error, unless observations are this many times as large.
_MOST_CANCELLATION = 1e5


class SeriesPrior(Prior):
    def __init__(self, samples: Samples, source: Source) -> None:
        self.samples, self.rows = samples, samples.shape[0]
        times = times_of(form_in_search(source, samples), samples)
        self.order = np.argsort(times, kind="stable")
        self.times, self.ranks = times[self.order], np.argsort(self.order)

    def load(self, source: Source, names: Collection[str] | None, attempt: int) -> None:
        self.names = list(names or ())
        self.form = form_in_search(source, self.samples)

    def new_factor(self) -> Factor:
        return _SeriesFactor(self)


class _SeriesFactor(Factor):
    """Its own arrays follow the times."""

    def __init__(self, prior: SeriesPrior) -> None:
        self._prior = prior

    def absorb(self, precisions: Array) -> None:
        self.precisions, self._noise = precisions, 1 / precisions[self._prior.order]

    def _series(self, observed: Array) -> "core.Series":
        form = self._prior.form
        return core.Series(form.fields, self._prior.times, self._noise + form.white, observed)

    def _sorted(self, rows: Array) -> Array:
        return rows.take(self._prior.order, axis=1)

    def log_determinant(self) -> float:
        zeros = np.zeros((1, self._prior.rows))
        of_covariance = self._series(zeros).whiten(np.empty_like(zeros))
        if of_covariance is None:
            raise NotDefinite("The covariance matrix is not positive definite.")
        return of_covariance - float(np.log(self._noise).sum())

    def _moments(self, smoothed: Smoothed, columns: int) -> Array:
        """A row of means for each of the observed, and one of variances, without white noise."""
        times, moments = self._prior.times, np.empty((self._prior.rows, columns + 1))
        smoothed.smoother.forecast(times, np.arange(1, len(times) + 1), moments, None)
        return finite(moments).T

    def regress(self, observed: Array, tolerance: float) -> Vectors:
        prior, observed = self._prior, self._sorted(observed)
        smoothed, duals = Smoothed.of(prior.form, prior.times, self._noise, observed)
        values = observed - self._noise * duals
        if not np.abs(observed).max() <= _MOST_CANCELLATION * np.abs(values).max():
            values = self._moments(smoothed, len(observed))[:-1] + prior.form.white * duals
        return Vectors(values.take(prior.ranks, axis=1), duals.take(prior.ranks, axis=1))

    def variances(self) -> Array:
        prior, zeros = self._prior, np.zeros((1, self._prior.rows))
        smoothed = Smoothed.of(prior.form, prior.times, self._noise, zeros)[0]
        of_smooth_part = np.maximum(self._moments(smoothed, 1)[-1], 0)
        shares = self._noise / (self._noise + prior.form.white)
        return (shares * (shares * of_smooth_part + prior.form.white))[prior.ranks]

    def _observed(self, vector: Vectors) -> Array:
        return self._sorted((vector.values + vector.duals / self.precisions)[None])

    def gradient(
        self, mode: Vectors, shift: Vectors, to_coordinates: ToCoordinates, *, informs: bool
    ) -> Gradient:
        """It is that of the regressions on u + t and on zero, less that of the one on t."""
        names, of_shift = self._prior.names, self._observed(shift)
        directions = self._prior.form.directions(names)
        both = np.vstack([self._observed(mode) + of_shift, np.zeros_like(of_shift)])
        added, taken = (
            slopes_by_runs(self._series(own), directions, own.shape)[2] for own in (both, of_shift)
        )
        runs = to_coordinates(dict(zip(names, (added - taken).T[..., None], strict=True)))
        return Gradient(runs.sum(axis=0), information_of_runs(runs))

    def posterior(self, conditioned: Conditioned) -> SeriesPosterior:
        values = np.vstack([self._observed(conditioned.mean), self._sorted(conditioned.terms)])
        return SeriesPosterior(*conditioned.shared_fields, self._prior.order, self._noise, values)
