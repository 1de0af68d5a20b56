"""The search for the mode of the latent values and the trend.

Plain Newton steps can overshoot under a large amplitude, and the approximate evidence need not rise
on the way to the mode. So a step is halved until the posterior gains, which keeps the method from
diverging, and only a short step ends the search. Lengths are the largest changes of any latent
value, in the likelihood's unit.
"""

import math
from dataclasses import dataclass

from ....._runtime.types import Array
from .....matrices._dense import finite
from ...likelihoods._likelihood import Derivatives, Hessian, Likelihood
from ._system import Position, System, largest

# Steps that are shorter than this shrink quickly. If one fails to halve, rounding is why.
_NEAR = 1e-3
_MOST_HALVINGS = 60
_REACH_OF_FACTOR = 1.5  # A factor serves for as long as the latent values stay this near its own.
_REACH_OF_DIRECTIONS = 3.0  # The same for the trend's directions, where those need iterations.
_REACH_OF_HESSIAN = 1.0  # One that may be indefinite is trusted only after so short a step.
# The share of its squared error that a step leaves is the last length squared, within these limits.
_LEAST_SHARE, _MOST_SHARE = 1e-6, 1e-3
_NEGLIGIBLE_SHARE = 0.2  # Of the tolerance, as the error of a step.
_SHARE_AFTER_GUESS = 1e-6  # That step has the whole way to go.


@dataclass
class State:
    position: Position
    latent: Array
    densities: Array  # The varying part of each observation's log density.
    penalty: float  # Half the squared length of the position under the prior's precision.

    def gain_over(self, other: "State") -> float:
        return float((self.densities - other.densities).sum()) - (self.penalty - other.penalty)


@dataclass
class Mode:
    """The system holds the factors of its curvatures."""

    state: State
    derivatives: Derivatives
    is_settled: bool


@dataclass
class Newton:
    system: System
    likelihood: Likelihood
    y: Array
    offsets: Array | float

    def state(self, position: Position) -> State:
        latent = self.offsets + self.system.change(position)
        densities = self.likelihood.varying_log_density(self.y, latent)
        return State(position, latent, densities, self.system.product(position, position) / 2)

    def _length(self, change: Array) -> float:
        return largest(change) / self.likelihood.unit

    def _ascended(self, start: State, step: Position) -> State:
        """After as much of the step as gains."""
        length, share = self._length(finite(self.system.change(step))), 1.0
        for _ in range(_MOST_HALVINGS):
            end = self.state(start.position.plus(step, share))
            if share * length < _NEAR or end.gain_over(start) >= 0:
                return end
            share /= 2
        return start

    def hessian(
        self, latent: Array, derivatives: Derivatives, *, is_fresh: bool, is_trusted: bool = True
    ) -> Hessian | None:
        """As `System.solve` takes it. If it `is_fresh`, the factors are of these derivatives.

        Unless the true one `is_trusted`, the curvatures stand in for it.
        """
        if is_trusted and (hessian := self.likelihood.hessian(self.y, latent, derivatives)):
            return hessian
        if is_fresh and self.system.prior.is_exact:
            return None
        return lambda change: derivatives.curvature * change

    def mode(
        self,
        most_steps: int,
        tolerance: float,
        *,
        guess: Array | None = None,
        start: Position | None = None,
    ) -> Mode:
        """The first derivatives are taken at the latent values of any `guess`.

        With a `start`, the system still holds the factors of a like problem's mode there.
        """
        system, state = self.system, self.state(start or self.system.origin())
        centre = state.latent if guess is None else guess
        factored, last_length, is_settled = centre if start else None, math.inf, False
        negligible = _NEGLIGIBLE_SHARE * tolerance * self.likelihood.unit
        for _ in range(most_steps):
            derivatives = self.likelihood.derivatives(self.y, centre)
            drift = math.inf if factored is None else self._length(centre - factored)
            is_fresh = drift > _REACH_OF_FACTOR or not system.prior.reuses_factors
            if is_fresh:
                keeps_directions = drift < _REACH_OF_DIRECTIONS and not system.prior.is_exact
                system.absorb(derivatives.curvature, keeps_directions=keeps_directions)
                factored = centre
            is_trusted = self.likelihood.is_concave or last_length < _REACH_OF_HESSIAN
            hessian = self.hessian(centre, derivatives, is_fresh=is_fresh, is_trusted=is_trusted)
            forces, share = derivatives.slope, min(max(last_length**2, _LEAST_SHARE), _MOST_SHARE)
            if centre is not state.latent:
                way, share = centre - state.latent, _SHARE_AFTER_GUESS
                forces = forces + (hessian(way) if hessian else derivatives.curvature * way)
            step = system.solve(forces, state.position, hessian, share, negligible)
            state = self._ascended(state, step)
            length = self._length(state.latent - centre)
            is_settled = length < tolerance or last_length * 0.9 < length < _NEAR
            centre, last_length = state.latent, length
            if is_settled:
                break
        assert factored is not None
        drift = self._length(state.latent - factored)
        if (start and not is_fresh) or (is_settled and drift > max(tolerance, last_length)):
            derivatives = self.likelihood.derivatives(self.y, state.latent)
            system.absorb(derivatives.curvature, keeps_directions=True)
        return Mode(state, derivatives, is_settled)
