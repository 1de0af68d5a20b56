"""Laplace's approximation, which turns any log-concave likelihood into Gaussian noise.

The posterior of the latent values f is replaced by a Gaussian at its mode. There ``f = K a``, where
a is the slope of the log density, and the noise has the curvatures W as its precisions. Rasmussen
and Williams derive this in sections 3.4 and 5.5.1 of *Gaussian Processes for Machine Learning*.

Plain Newton steps can overshoot under a large amplitude, and the approximate evidence need not
rise on the way to the mode. So steps are halved until the posterior gains, and only a short step
ends the search.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol, TypeAlias

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ...._runtime.types import Array, Samples
from ...._runtime.warn import warn
from ....matrices._dense import finite
from ....matrices._sources import Source
from ....optimise._objective import Point
from ....optimise._space import Space
from .._observations import Observations
from .._process import Process
from ..likelihoods._likelihood import Likelihood
from ..posterior._posterior import Posterior
from ._dense import least_dense_gain
from ._inference import Evidence, Fit, Inference

_SETTLED = 1e-9  # The mode has been found once a step changes f by less than this.
_SETTLED_IN_SEARCH = 1e-6  # The same while the kernel is being tuned, which needs fewer digits.
# Newton steps that are shorter than this shrink quickly. If one fails to halve, rounding is why.
_NEAR = 1e-3
_MOST_HALVINGS = 50
# A factor is reused for further steps while each is below this share of the one before.
_SHARE_FOR_REUSE = 0.3
_LEAST_ROWS_FOR_REUSE = 600  # With fewer rows, a new factor is cheaper than the extra steps.

# From derivatives by the name of their parameter, to those in the coordinates of a search.
ToCoordinates: TypeAlias = Callable[[dict[str, Array]], Array]


class Latent(Protocol):
    """Gaussian inference on the latent values, under noise of the precisions W, which may be 0."""

    is_dense: bool

    def load(self, source: Source, names: Collection[str] | None = None) -> None:
        """Take K from this source. With `names`, it is ready for derivatives in those."""

    def multiply(self, vector: Array) -> Array:
        """By K."""

    def factor(self, precisions: Array) -> None:
        """Take these as W."""

    def solve(self, vector: Array) -> Array:
        """Multiply by ``(I + W K)⁻¹``."""

    def log_determinant(self) -> float:
        """Of ``I + W K``."""

    def is_worth_informing(self, source: Source, names: Collection[str]) -> bool: ...

    def information(self, coef: Array, to_coordinates: ToCoordinates) -> Array:
        """The average information of a regression with these dual coefficients."""

    def leverages(self) -> Array:
        """Each posterior variance times its precision. Only `solve` and `gradient` may follow."""

    def gradient(self, left: Array, right: Array) -> dict[str, Array]:
        """The derivatives of ``(trace(leftᵀ K right) - log det(I + W K)) / 2``."""

    def posterior(self) -> Posterior: ...


def _distance(a: Array, b: Array) -> float:
    return float(np.abs(a - b).max())


@dataclass
class _State:
    coef: Array
    latent: Array  # K coef
    height: float  # The logarithm of the posterior's density, but for a constant.


@dataclass
class _Mode:
    state: _State
    slope: Array
    curvature_growth: Array
    evidence: float
    is_settled: bool


@dataclass
class _Newton:
    """The search for the mode, under the K that `prior` has loaded."""

    prior: Latent
    likelihood: Likelihood
    y: Array

    def _state(self, coef: Array, latent: Array) -> _State:
        log_density = self.likelihood.log_density(self.y, latent).sum()
        return _State(coef, latent, float(log_density - (coef * latent).sum() / 2))

    def _step(self, start: _State, gradient: Array) -> _State:
        """It adds ``(I + W K)⁻¹ gradient`` to the coefficients, or as much of that as gains."""
        coef = start.coef + self.prior.solve(gradient)
        end = self._state(coef, finite(self.prior.multiply(coef)))
        for _ in range(_MOST_HALVINGS):
            if end.height >= start.height or _distance(end.latent, start.latent) < _NEAR:
                break
            end = self._state((start.coef + end.coef) / 2, (start.latent + end.latent) / 2)
        return end

    def _with_same_factor(self, state: _State, length: float) -> _State:
        """Take further steps for as long as they shrink quickly, after one of this length."""
        while length > _SETTLED_IN_SEARCH / 10:
            slope = self.likelihood.derivatives(self.y, state.latent).slope
            end = self._step(state, slope - state.coef)
            last_length, length = length, _distance(end.latent, state.latent)
            state = end
            if length > _SHARE_FOR_REUSE * last_length:
                break
        return state

    def mode(self, most_steps: int, guess: Array | None = None) -> _Mode:
        """A search passes a `guess` of the latent values, and gets fewer digits."""
        n, last_length = len(self.y), math.inf
        tolerance = _SETTLED if guess is None else _SETTLED_IN_SEARCH
        reuses_factor = guess is not None and n >= _LEAST_ROWS_FOR_REUSE
        state = self._state(np.zeros(n), np.zeros(n))
        # The derivatives are taken at `centre`. Only at first may that differ from the state.
        centre = state.latent if guess is None else guess
        for _ in range(most_steps):
            slope, curvature, growth = self.likelihood.derivatives(self.y, centre)
            self.prior.factor(curvature)
            state = self._step(state, curvature * (centre - state.latent) + slope - state.coef)
            length = _distance(state.latent, centre)
            is_settled = length < tolerance or last_length / 2 < length < _NEAR
            if is_settled:
                # Predictions multiply the slope by K, and these have the digits for that.
                slope = state.coef
                break
            if reuses_factor:
                state = self._with_same_factor(state, length)
            centre, last_length = state.latent, length
        evidence = state.height - self.prior.log_determinant() / 2
        return _Mode(state, slope, growth, evidence, is_settled)


class Laplace(Inference):
    """For one target without a trend. `make_latent` gives the inference that it is a layer over."""

    def __init__(
        self, observations: Observations, make_latent: Callable[[Samples], Latent], most_steps: int
    ) -> None:
        self.observations, self._make_latent = observations, make_latent
        self.latent, self._most_steps = make_latent(observations.samples), most_steps
        self.is_dense = self.latent.is_dense

    def evidences(self, process: Process, space: Space) -> list[Evidence]:
        return [LaplaceEvidence(self, process, space, is_searching=True)]

    def on_rows(self, source: Source, rows: Array) -> Inference:
        return Laplace(self.observations.subset(source, rows), self._make_latent, self._most_steps)

    def restated(self, observations: Observations) -> Inference:
        del self.latent  # Its memory serves the next.
        return Laplace(observations, self._make_latent, self._most_steps)

    def mode(self, likelihood: Likelihood, guess: Array | None = None) -> _Mode:
        (y,) = self.observations.values
        return _Newton(self.latent, likelihood, y).mode(self._most_steps, guess)

    def condition(self, process: Process) -> Fit:
        self.latent.load(process.source)
        mode = self.mode(process.likelihood)
        if not mode.is_settled:
            message = "The posterior's mode was not reached. Raise max_iter_predict."
            warn(message, ConvergenceWarning)
        return Fit(process, mode.evidence, self.latent.posterior(), mode.slope[None])


class LaplaceEvidence(Evidence):
    """If it `is_searching`, each mode is sought from the likeliest one so far."""

    def __init__(
        self, inference: Laplace, process: Process, space: Space, *, is_searching: bool
    ) -> None:
        n = inference.observations.rows
        super().__init__(process, space, n)
        self._inference, self.least_gain = inference, least_dense_gain(n)
        self._guess = np.zeros(n) if is_searching else None
        self._best_evidence = -math.inf

    @cached_property
    def is_informed(self) -> bool:  # type: ignore[override]
        return self._inference.latent.is_worth_informing(self.process.source, self.space.free)

    def _mode(self, theta: Array, names: Collection[str] | None) -> _Mode:
        process = self.at(theta)
        self._inference.latent.load(process.source, names)
        mode = self._inference.mode(process.likelihood, self._guess)
        if self._guess is not None and mode.evidence > self._best_evidence:
            self._guess, self._best_evidence = mode.state.latent, mode.evidence
        return mode

    def value_and_misfits(self, theta: Array) -> tuple[float, Array]:
        return self._mode(theta, names=None).evidence, np.array([self.size])

    def _point(self, theta: Array, *, informs: bool) -> Point:
        mode, latent = self._mode(theta, self.space.free), self._inference.latent
        if not self.space.free:
            return Point(theta, mode.evidence, np.empty(0))
        coef, to_coordinates = mode.state.coef, partial(self.space.slopes, theta)
        information = latent.information(coef, to_coordinates) if informs else None
        # The parameters also move the mode, and with it the determinant. That adds a term of rank
        # two to the weights of ∂K, so one pass over the matrix still gives every derivative.
        of_determinant = latent.solve(-latent.leverages() * mode.curvature_growth / 2)
        left = np.column_stack([coef, of_determinant, mode.slope])
        right = np.column_stack([coef, mode.slope, of_determinant])
        slope = finite(to_coordinates(latent.gradient(left, right)))
        return Point(theta, mode.evidence, slope, information)

    def sloped(self, theta: Array) -> Point:
        return self._point(theta, informs=False)

    def informed(self, theta: Array) -> Point:
        return self._point(theta, informs=True)
