"""The evidence under Laplace's approximation, with its exact gradient.

A parameter changes the evidence directly, and also by moving the mode, and with it the determinant.
One further solve covers that for all parameters: let the shift t be the inverse Hessian times the
gradient of the determinant's part in f. Then a parameter adds t times what it changes of the slope
of the log posterior.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from ....._runtime.types import Array
from .....matrices._dense import finite, inner
from .....optimise._objective import Point, Residuals
from .....optimise._space import Space
from ..._observations import Observations
from ..._process import Process
from .._inference import MOST_INFORMED_COORDINATES, Evidence
from .._vecchia import STALE
from ._latent import Prior, Vectors
from ._newton import Mode, Newton
from ._system import Position

# In a search, a mode is settled once a step is below this share of the least gain, within limits.
_TOLERANCE_OF_GAIN, _LEAST_TOLERANCE, _MOST_TOLERANCE = 0.1, 1e-6, 1e-2
_SHARE_OF_SHIFT, _SHARE_IN_SEARCH = 1e-14, 1e-5  # Of its squared error, as in `System.solve`.


@dataclass
class Settled:
    newton: Newton
    mode: Mode
    evidence: float

    @classmethod
    def of(cls, newton: Newton, mode: Mode) -> "Settled":
        likelihood, state = newton.likelihood, mode.state
        height = (state.densities + likelihood.log_normaliser(newton.y)).sum() - state.penalty
        volume = likelihood.determinant_share * newton.system.log_determinant()
        return cls(newton, mode, float(finite(np.array([height - volume / 2]))[0]))


class Settling(Protocol):
    """What this file needs of `Laplace`."""

    observations: Observations
    prior: Prior
    guess: tuple[Array, float] | None

    def adapt(self, process: Process, tolerance: float) -> int: ...

    def settle(
        self, process: Process, names: Collection[str] | None, tolerance: float | None
    ) -> Settled: ...


class LaplaceEvidence(Evidence):
    """If it `is_searching`, each mode is sought from the likeliest so far, and to fewer digits."""

    def __init__(
        self, inference: Settling, process: Process, space: Space, *, is_searching: bool
    ) -> None:
        super().__init__(process, space, inference.observations.rows)
        self._inference, self.least_gain = inference, inference.prior.least_gain
        tolerance = min(
            max(_TOLERANCE_OF_GAIN * self.least_gain, _LEAST_TOLERANCE), _MOST_TOLERANCE
        )
        self._tolerance = tolerance if is_searching else None
        self._of_kernel = [
            name for name in space.free if name not in process.likelihood.parameters()
        ]

    @cached_property
    def is_informed(self) -> bool:  # type: ignore[override]
        is_few = len(self.space.start) <= MOST_INFORMED_COORDINATES
        source = self.process.source
        return is_few and self._inference.prior.is_worth_informing(source, self._of_kernel)

    def adapt(self, theta: Array, *, if_stale: bool = True) -> int:
        return self._inference.adapt(self.at(theta), STALE if if_stale else math.inf)

    def _settled(self, theta: Array, names: Collection[str] | None = None) -> Settled:
        inference = self._inference
        settled = inference.settle(self.at(theta), names, self._tolerance)
        if self._tolerance and not (inference.guess and inference.guess[1] >= settled.evidence):
            inference.guess = settled.mode.state.latent, settled.evidence
        return settled

    def value_and_misfits(self, theta: Array) -> tuple[float, Array]:
        return self._settled(theta).evidence, np.array([self.size])

    def residuals(self, theta: Array) -> Residuals:
        slope, curvature = self._settled(theta).mode.derivatives
        errors = slope / np.sqrt(curvature + curvature.mean() + np.finfo(float).tiny)
        return Residuals(np.arange(errors.shape[1]), errors)

    def _to_coordinates(self, theta: Array, derivatives: dict[str, Array]) -> Array:
        """Those of the other parameters are zero."""
        zeros = np.zeros((*next(iter(derivatives.values())).shape[:-1], 1))
        return self.space.slopes(theta, dict.fromkeys(self.space.free, zeros) | derivatives)

    def _shift(self, settled: Settled, leverages: Array) -> Position:
        newton, latent = settled.newton, settled.mode.state.latent
        likelihood, system = newton.likelihood, newton.system
        weights = -likelihood.determinant_share / 2 * leverages
        forces = likelihood.through_curvature(newton.y, latent, weights)
        hessian = newton.hessian(latent, settled.mode.derivatives, is_fresh=not len(system.terms))
        share = _SHARE_IN_SEARCH if self._tolerance else _SHARE_OF_SHIFT
        return system.solve(forces, system.origin(), hessian, share)

    def _add_kernel(self, point: Point, settled: Settled, shift: Position) -> None:
        share, mode = settled.newton.likelihood.determinant_share, settled.mode.state.position
        for row, factor in enumerate(settled.newton.system.factors):
            # The whole is that share of a function whose determinant has the usual weight.
            scaled_mode, scaled_shift = (
                Vectors(own.values[row] / share**0.5, own.duals[row] / share**0.5)
                for own in (mode, shift)
            )
            slope, information = factor.gradient(
                scaled_mode,
                scaled_shift,
                lambda derivatives: self._to_coordinates(point.theta, derivatives),
                informs=point.information is not None,
            )
            point.slope += share * slope
            if point.information is not None and information is not None:
                point.information += share * information

    def _add_likelihood(
        self, point: Point, settled: Settled, shift: Position, leverages: Array
    ) -> None:
        """The scatter of the rows' slopes gives the information."""
        newton, places = settled.newton, self.space.places
        sensitivities = newton.likelihood.sensitivities(newton.y, settled.mode.state.latent[0])
        names = [name for name in sensitivities if name in places]
        change = newton.system.change(shift)[0]
        scores = np.array(
            [
                own.of_log_density + change * own.of_slope - leverages[0] * own.of_log_curvature / 2
                for own in map(sensitivities.__getitem__, names)
            ]
        )
        coordinates = [places[name].start for name in names]
        scores *= self.space.chain(self.space.numbers(point.theta))[coordinates, None]
        point.slope[coordinates] += scores.sum(axis=1)
        if point.information is not None:
            scores -= scores.mean(axis=1, keepdims=True)
            point.information[np.ix_(coordinates, coordinates)] += inner(scores, scores)

    def _point(self, theta: Array, *, informs: bool) -> Point:
        settled, count = self._settled(theta, self._of_kernel), len(theta)
        information = np.zeros((count, count)) if informs else None
        point = Point(theta, settled.evidence, np.zeros(count), information)
        if not count:
            return point
        leverages = np.array([factor.leverages() for factor in settled.newton.system.factors])
        shift = self._shift(settled, leverages)
        if self._of_kernel:
            self._add_kernel(point, settled, shift)
        if len(self._of_kernel) < len(self.space.free):
            self._add_likelihood(point, settled, shift, leverages)
        finite(point.slope if information is None else information + point.slope)
        return point

    def sloped(self, theta: Array) -> Point:
        return self._point(theta, informs=False)

    def informed(self, theta: Array) -> Point:
        return self._point(theta, informs=True)
