"""The parameters that a small survey leaves plausible, and what they add to an interval.

On a few dozen rows, many sets of parameters are about as likely as the fitted one, and they differ
in their forecasts and in their error bars. So those are averaged over the parameters' posterior,
under the restricted likelihood and a weak prior that keeps to the scales of the data.

The common scale of the amplitudes and the noise has a closed form, which turns a Gaussian into
Student's t. The other parameters are drawn by adaptive importance sampling, about the posterior's
mode. The average is then taken as the t distribution that has its second and its fourth moment.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import chdtri, ndtri, stdtrit

from ..._runtime.errors import Infeasible
from ..._runtime.threads import serial_blas
from ..._runtime.types import Array, Samples
from ...kernels._parameters import Role
from ...optimise._space import Space
from ._observations import Observations
from ._process import Process
from .inference._dense import DenseInference
from .inference._inference import Evidence, Fit
from .prior._fitted_trend import FittedTrend
from .search._problem import Problem
from .search._starts import Starts

MOST_ROWS = 300  # With more, the parameters' errors add about one per cent to an interval.
# The prior of each coordinate is Student's t, of these scales and degrees of freedom. It lies
# about the search's typical start, with length scales and noises lowered by these logarithms.
_PRIOR_SCALE, _PRIOR_SCALE_OF_NOISE, _PRIOR_FREEDOM = 1.5, 3.0, 2
_LOG_SHORTER, _LOG_QUIETER = 0.7, 2.0
_ROUNDS, _DRAWS_OF_ROUND, _PROPOSAL_FREEDOM = 3, 128, 5
_MOST_STEPS_TO_MODE = 50
_MEMBERS = 32
_LEAST_PLAUSIBLE = 1e-4  # A draw beyond this tail of a Gaussian posterior counts for nothing.


class _Posterior:
    """Of all coordinates but any that the common scale takes the place of."""

    def __init__(self, evidence: Evidence, starts: Starts) -> None:
        self._evidence, self._space = evidence, starts.space
        # A user's bound on a variance is a bound on the common scale too.
        is_open = starts.space.asked.isdisjoint(starts.space.names[starts.scaling != 0].tolist())
        self._scaling = starts.scaling * (starts.scales_wholly and is_open)
        self.is_kept = np.ones(len(self._scaling), bool)
        self.is_kept[self._scaling.argmax()] = not self._scaling.any()
        self._centre = starts.typical - _LOG_QUIETER * self._space.have(Role.NOISE)
        self._centre -= _LOG_SHORTER * self._space.have(Role.LENGTH)
        is_noise = self._space.have(Role.NOISE)
        self._scales = np.where(is_noise, _PRIOR_SCALE_OF_NOISE, _PRIOR_SCALE)
        # Its product with some coordinates is the logarithm of their common scale.
        self._level = self._scaling * (is_noise.all() | ~is_noise)
        self._level /= self._level @ self._scaling or 1

    def _whole(self, point: Array) -> Array:
        theta = self._space.start.copy()
        theta[self.is_kept] = point
        return theta

    def _offsets(self, theta: Array) -> Array:
        """From the prior's centre, at any common scale."""
        offsets = theta - self._centre
        return offsets - self._scaling * (offsets @ self._level)

    def scaled(self, point: Array) -> tuple[float, Array]:
        """The log density, and all coordinates at the likeliest common scale."""
        theta = self._whole(point)
        value, factor = self._evidence.value_and_misfit(theta)
        if self._scaling.any():
            if not factor > 0:
                raise Infeasible("The trend fits the targets exactly.")
            value += self._evidence.size / 2 * (factor - 1 - math.log(factor))
            theta = theta + math.log(factor) * self._scaling
        squares = self._offsets(theta) ** 2 / (_PRIOR_FREEDOM * self._scales**2)
        return value - (_PRIOR_FREEDOM + 1) / 2 * float(np.log1p(squares).sum()), theta

    def bounds(self) -> Array:
        """Those of the kept coordinates."""
        return np.column_stack([self._space.low, self._space.high])[self.is_kept]

    def density(self, point: Array) -> float:
        low, high = self.bounds().T
        with suppress(Infeasible):
            if np.all((low <= point) & (point <= high)):
                return self.scaled(point)[0]
        return -math.inf

    def _cost(self, point: Array) -> tuple[float, Array]:
        try:
            value, theta = self.scaled(point)
            slope = self._evidence.sloped(theta).slope
        except Infeasible:
            return math.inf, np.zeros_like(point)
        offsets = self._offsets(theta)
        pulls = (_PRIOR_FREEDOM + 1) * offsets / (_PRIOR_FREEDOM * self._scales**2 + offsets**2)
        return -value, (pulls - self._level * (pulls @ self._scaling) - slope)[self.is_kept]

    def mode(self) -> Array:
        """A fit may have ended far out on a plateau, so a second climb begins at the centre."""
        start, options = self._space.start, {"maxiter": _MOST_STEPS_TO_MODE}
        shift = start - self._centre - self._offsets(start)
        points = (self._space.clipped(own)[self.is_kept] for own in (start, self._centre + shift))
        ends = (
            minimize(
                self._cost, own, method="L-BFGS-B", jac=True, bounds=self.bounds(), options=options
            )
            for own in points
        )
        return min(ends, key=lambda end: end.fun).x

    def covariance(self, point: Array) -> Array:
        """As the curvature there suggests, and no wider than the bounds."""
        information = self._evidence.informed(self.scaled(point)[1]).information
        assert information is not None
        if (along := information @ self._scaling) @ self._scaling > 0:
            information = information - np.outer(along, along) / (along @ self._scaling)
        values, vectors = np.linalg.eigh(information[np.ix_(self.is_kept, self.is_kept)])
        widths = np.clip(
            np.ptp(self.bounds(), axis=1) / 2, np.finfo(float).eps, self._scales[self.is_kept]
        )
        return np.linalg.inv(vectors * np.maximum(values, 0) @ vectors.T + np.diag(widths**-2))


class _Proposal(NamedTuple):
    """A multivariate t distribution."""

    centre: Array
    shape: Array

    def draws(self, rng: np.random.Generator) -> Array:
        """They come in pairs that lie opposite each other."""
        pairs, root = _DRAWS_OF_ROUND // 2, np.linalg.cholesky(self.shape)
        steps = rng.standard_normal((pairs, len(root))) @ root.T
        steps /= np.sqrt(rng.chisquare(_PROPOSAL_FREEDOM, (pairs, 1)) / _PROPOSAL_FREEDOM)
        return self.centre + np.vstack([steps, -steps])

    def log_densities(self, points: Array) -> Array:
        """Up to a constant that all proposals share."""
        root = np.linalg.cholesky(self.shape)
        squares = np.sum(np.linalg.solve(root, (points - self.centre).T) ** 2, axis=0)
        power = (_PROPOSAL_FREEDOM + len(root)) / 2
        return -power * np.log1p(squares / _PROPOSAL_FREEDOM) - np.log(root.diagonal()).sum()

    def moved_towards(self, points: Array, weights: Array) -> "_Proposal":
        """To their moments, as far as the effective number of the points makes those reliable."""
        trust = 1 / (1 + 2 * len(self.centre) * (weights @ weights))
        centre = self.centre + trust * (weights @ points - self.centre)
        offsets = points - centre
        return _Proposal(centre, (1 - trust) * self.shape + trust * (offsets.T * weights) @ offsets)


def _weighted_draws(posterior: _Posterior) -> tuple[Array, Array]:
    """Each round learns from those before. If no draw is plausible, the mode stands alone."""
    mode, rng = posterior.mode(), np.random.default_rng(0)
    least = posterior.density(mode) - chdtri(len(mode) + _PROPOSAL_FREEDOM, _LEAST_PLAUSIBLE) / 2
    proposal, used = _Proposal(mode, posterior.covariance(mode)), []
    points, densities, found = np.empty((0, len(mode))), np.empty(0), (mode[None], np.ones(1))
    for _ in range(_ROUNDS):
        used.append(proposal)
        drawn = proposal.draws(rng)
        points = np.vstack([points, drawn])
        densities = np.r_[densities, [posterior.density(own) for own in drawn]]
        of_mixture = np.logaddexp.reduce([own.log_densities(points) for own in used])
        logs = np.where(densities > least, densities - of_mixture, -np.inf)
        if np.isfinite(logs.max()):
            found = points, np.exp(logs - np.logaddexp.reduce(logs))
            proposal = proposal.moved_towards(*found)
        else:
            proposal = proposal._replace(shape=proposal.shape / 4)
    return found


class _Member(NamedTuple):
    fit: Fit
    weight: int


@dataclass
class Plausible:
    """Some processes that stand for the posterior, each at its likeliest common scale.

    Attributes:
        freedom: That of the estimate of that scale, which is infinite if it was not estimated.
    """

    observations: Observations
    members: list[_Member]
    freedom: float

    @classmethod
    @serial_blas()
    def of(cls, observations: Observations, process: Process, space: Space) -> "Plausible | None":
        """None if the observations say nothing of the parameters."""
        observations = replace(observations, vagueness=math.inf)
        if not (space.free and observations.size and observations.targets.any()):
            return None
        inference = DenseInference(observations)
        starts = Problem(inference, process).starts(process, space)
        evidence = inference.evidences(process, starts.space)[-1]
        posterior = _Posterior(evidence, starts)
        points, weights = starts.space.start[None, posterior.is_kept], np.ones(1)
        members = []
        with suppress(Infeasible, np.linalg.LinAlgError):  # The fit is then at float64's limit.
            if points.size and process.source.is_native:  # A kernel in Python would take too long.
                points, weights = _weighted_draws(posterior)
            order = np.argsort(points.sum(axis=1))
            picks = np.searchsorted(
                np.cumsum(weights[order]), (np.arange(_MEMBERS) + 0.5) / _MEMBERS
            )
            for row, count in zip(*np.unique(order[picks], return_counts=True), strict=True):
                member = evidence.at(posterior.scaled(points[row])[1])
                members.append(_Member(DenseInference(observations).condition(member), count))
        freedom = (
            math.inf if posterior.is_kept.all() else observations.rows - observations.lost_rows
        )
        return cls(observations, members, freedom) if members else None

    def trends(self) -> list[FittedTrend]:
        """Those of the members, each as often as it was drawn."""
        trends = ((fit.posterior.trend, count) for fit, count in self.members)
        return [trend for trend, count in trends for _ in range(count) if trend]

    def _variances(
        self, fit: Fit, samples: Samples, means: Array, groups: Array | int, weights: Array | float
    ) -> Array:
        """Of new observations about the given means."""
        own, deviations = fit.mean_and_std(self.observations, samples)
        noise = np.take(fit.process.noise.variance, groups) / weights
        return (
            (own - means) ** 2
            + deviations**2
            + np.multiply.outer(noise, self.observations.scales**2)
        )

    def widened(
        self,
        samples: Samples,
        means: Array,
        totals: Array,
        groups: Array | int,
        weights: Array | float,
        level: float,
    ) -> Array:
        """The variances of the Gaussians that have the average's quantile at this level.

        The fit forecasts new observations with these `means`, and variances that are `totals`. They
        have these weights, and the noises of these groups.
        """
        first, second = np.zeros((2, *means.shape))
        units, count = totals + np.finfo(float).tiny, sum(member.weight for member in self.members)
        for fit, weight in self.members:
            ratios = self._variances(fit, samples, means, groups, weights) / units
            first += weight / count * ratios
            second += weight / count * ratios**2
        # An inverse gamma variance of n degrees of freedom has a squared variation of 2 / (n - 4).
        variation = np.nan_to_num(np.maximum(second / first**2 - 1, 0))
        lack = variation / (2 + 4 * variation)
        freedom = 1 / np.maximum(lack + 1 / self.freedom, np.finfo(float).eps)
        stretch = first * (1 - 2 * lack) * (stdtrit(freedom, level) / ndtri(level)) ** 2
        return totals * np.fmax(stretch, 1)
