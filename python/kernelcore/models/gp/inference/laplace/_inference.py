"""Laplace's approximation, which turns any likelihood into Gaussian noise.

The posterior of the latent values f is replaced by a Gaussian at its mode, under noise that has the
curvatures W as its precisions. Rasmussen and Williams derive this in sections 3.4 and 5.5.1 of
*Gaussian Processes for Machine Learning*. The trend's coefficients are part of the mode, and as
under Gaussian noise, the evidence is that at their estimate.
"""

import itertools
import math
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import logit
from sklearn.exceptions import ConvergenceWarning

from ....._runtime.types import Array, Samples
from ....._runtime.warn import warn
from .....matrices._sources import Source
from .....neighbours._latent import Breakdown
from .....optimise._space import Space
from ..._observations import Observations
from ..._process import Process
from ...likelihoods._gaussian import Gaussian
from ...likelihoods._likelihood import Likelihood, Signal
from .._inference import Evidence, Fit, Inference
from ._dense import DensePrior
from ._evidence import LaplaceEvidence, Settled
from ._fixed_effects import trend_penalty
from ._latent import Conditioned, Prior, Suiting, Vectors
from ._newton import Mode, Newton
from ._system import System
from ._variational import closest_gaussian

MakePrior: TypeAlias = Callable[[Samples], Prior]

# The mode has been found once a step changes f by less than these, under an exact prior and not.
_SETTLED, _SETTLED_IF_INEXACT = 1e-9, 1e-4
_LEAST_PRECISION_OF_MEAN = 1e-6  # Of the mean one, in the solve for an exact mean.
# Separable classes raise the amplitude without end. This is ample for a step, and an incomplete
# factor can still take it.
_MOST_INEXACT_VARIANCE = 1000.0
_MOST_DENSE_ROWS = 600  # Of a sample. A larger one has the prior of the whole.
_JUDGING_ROWS = 4096  # From twice as many rows on, so many judge the starts.
# On so many rows, most steps of a polish are taken on one row in so many, or on this multiple of
# the root of their number if that is fewer.
_MANY_ROWS, _THINNING, _ROWS_BY_ROOT = 80_000, 8, 40


def first_curvatures(observations: Observations, likelihood: Likelihood) -> Array:
    """About those that the mode will have, with a row for each latent function."""
    y = observations.targets[0]
    guess = likelihood.guess(y)
    latent = np.zeros((likelihood.functions, len(y))) + (
        observations.offsets if guess is None else guess
    )
    return likelihood.derivatives(y, latent).curvature


class Options(NamedTuple):
    most_steps: int = 200  # Of Newton's method.
    corrects: bool = False  # Whether a posterior is the closest Gaussian.
    advice: str = "Look for extreme targets, weights or offsets."  # If those steps are too few.


USUAL_OPTIONS = Options()


class Laplace(Inference):
    """For one target. `make_prior` gives the inference that it is a layer over.

    Attributes:
        guess: The mode that has had the highest evidence in a search, with that evidence.
    """

    def __init__(
        self,
        observations: Observations,
        likelihood: Likelihood,
        make_prior: MakePrior,
        options: Options = USUAL_OPTIONS,
    ) -> None:
        """Every process has a likelihood of this one's kind, with its weights."""
        self.observations, self._likelihood = observations, likelihood
        self._make_prior, self._options = make_prior, options
        self.prior = make_prior(observations.samples)
        self.is_dense = self.prior.is_dense
        self._penalty = trend_penalty(observations, likelihood)
        self._system: System | None = None
        self.guess: tuple[Array, float] | None = None

    def signal(self, likelihood: Likelihood) -> Signal:
        return self._signal

    @cached_property
    def _signal(self) -> Signal:
        signal = self._likelihood.signal(self.observations.targets, self.observations.offsets)
        if self.prior.is_exact or not self._likelihood.is_discrete:
            return signal
        return replace(signal, most_variance=_MOST_INEXACT_VARIANCE)

    def part_sizes(self) -> list[int]:
        rows = self.observations.rows
        if self.is_dense or rows < 2 * _JUDGING_ROWS:
            return []
        if rows < _MANY_ROWS:
            return [_JUDGING_ROWS]
        return [_JUDGING_ROWS, min(rows // _THINNING, _ROWS_BY_ROOT * math.isqrt(rows))]

    def evidences(self, process: Process, space: Space) -> list[Evidence]:
        return [LaplaceEvidence(self, process, space, is_searching=True)]

    def on_rows(self, source: Source, rows: Array) -> Inference:
        """A sample that favours rare events has their odds raised, as a case-control study has."""
        some, likelihood = self.observations.subset(source, rows), self._likelihood.subset(rows)
        if (rare := self._signal.rare) and 0 < (share := rare.rows[rows].mean()) < 1:
            rise = rare.direction * (logit(share) - logit(rare.rows.mean()))
            some = replace(some, offsets=some.offsets + rise)
        if len(rows) > _MOST_DENSE_ROWS:
            return Laplace(some, likelihood, self._make_prior, self._options)
        return Laplace(some, likelihood, DensePrior, self._options)

    def restated(self, observations: Observations) -> Inference:
        del self.prior, self._system  # Their memory serves the next.
        return Laplace(observations, self._likelihood, self._make_prior, self._options)

    def _start(self, likelihood: Likelihood) -> Array | None:
        start = likelihood.start(self.observations.targets[0], self.observations.offsets)
        return None if start is None else start[None]

    def _suiting(self, likelihood: Likelihood) -> Suiting:
        curvatures = first_curvatures(self.observations, likelihood)
        return Suiting(curvatures.max(axis=0), likelihood.unit)

    def adapt(self, process: Process, tolerance: float) -> int:
        return self.prior.adapt(
            process.source, lambda: self._suiting(process.likelihood), tolerance
        )

    def _loaded(self, process: Process, names: Collection[str] | None, attempt: int) -> Newton:
        observations, likelihood = self.observations, process.likelihood
        if not self.prior.is_exact:  # Only the others' factors outlast a kernel.
            self._system = None
        self.prior.load(process.source, names, attempt)
        if self._system is None:
            self._system = System(
                self.prior, likelihood.functions, observations.terms, self._penalty
            )
        return Newton(self._system, likelihood, observations.targets[0], observations.offsets)

    def settle(
        self,
        process: Process,
        names: Collection[str] | None = None,
        tolerance: float | None = None,
        *,
        corrects: bool = False,
    ) -> Settled:
        """Find the mode. With a `tolerance`, as a search passes, it begins at the best so far."""
        likelihood = process.likelihood
        guess = self.guess[0] if tolerance and self.guess else self._start(likelihood)
        tolerance = tolerance or (_SETTLED if self.prior.is_exact else _SETTLED_IF_INEXACT)
        self.adapt(process, math.inf)
        attempts = itertools.count()
        while True:  # The prior raises another error once it has no way left to give.
            with suppress(Breakdown):
                newton = self._loaded(process, names, next(attempts))
                mode = newton.mode(self._options.most_steps, tolerance, guess=guess)
                settled = Settled.of(newton, mode)
                if corrects:
                    closest = closest_gaussian(newton, mode)
                    settled.mode = replace(closest, is_settled=mode.is_settled)
                return settled

    def refine(self, process: Process) -> None:
        self.prior.refine(process.source, lambda: self._suiting(process.likelihood))

    def _as_regression(self, process: Process, mode: Mode) -> tuple[Observations, Process]:
        """The Gaussian problem whose mean is one more Newton step. It has no prior on the trend."""
        observations, position = self.observations, mode.state.position
        (slope,), (curvature,) = mode.derivatives
        precisions = np.maximum(curvature, _LEAST_PRECISION_OF_MEAN * curvature.mean())
        terms = observations.terms[: 0 if self._penalty.any() else None]
        values = np.vstack([position.values[0] + slope / precisions, terms])
        start = observations.start + position.coef
        linearised = replace(observations, values=values, start=start, offsets=0.0)
        return linearised, Process(process.source, Gaussian(1 / precisions))

    def _settled_for_forecasts(self, process: Process) -> Settled:
        self.refine(process)
        corrects = self._options.corrects and process.likelihood.is_concave
        return self.settle(process, corrects=corrects)

    def linearised(self, process: Process) -> tuple[Observations, Process]:
        """The Gaussian problem that has the same posterior."""
        return self._as_regression(process, self._settled_for_forecasts(process).mode)

    def condition(self, process: Process) -> Fit:
        observations, settled = self.observations, self._settled_for_forecasts(process)
        system, mode, position = settled.newton.system, settled.mode, settled.mode.state.position
        if not mode.is_settled:
            warn(
                f"The posterior's mode was not reached. {self._options.advice}", ConvergenceWarning
            )
        trend = observations.fitted_trend(system.estimate(position))
        fields = observations.scales, trend, observations.own_centres
        first, *others = (
            factor.posterior(Conditioned(Vectors(*mean), system.of_terms, system.terms, fields))
            for factor, *mean in zip(system.factors, *position.vectors, strict=True)
        )
        fit = Fit(process, settled.evidence, first, None, self.prior.is_short, others)
        if self.prior.is_exact:
            # At the mode both are the same, but only the duals have the digits that K needs.
            fit.coef = position.duals if mode.is_settled else mode.derivatives.slope
        elif not others:
            fit.as_regression = self._as_regression(process, mode)
        return fit
