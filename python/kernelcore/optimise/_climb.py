"""One climb up one hill, which can be taken further at any time."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from .._runtime.errors import Infeasible
from .._runtime.types import Array
from ._ascent import Ascent, Proceed
from ._lbfgs import QuasiNewton
from ._objective import Objective, Point
from ._space import Space

COULD_NOT_MOVE = "The search could not move from its start, so the parameters are not tuned."

_MOST_ADAPTATIONS = 6  # Of an approximate likelihood, in one call.
# Its value jumps when it is adapted. A stretch of a climb, and a step, are worth taking only if
# they gain these shares of that jump.
_LEAST_SHARE_OF_JUMP, _LEAST_STEP_OF_JUMP = 0.25, 0.05
_STEEP_SLOPE_OF_VALUE = 0.01  # For each observed value.


@dataclass
class End:
    """Where a climb stands.

    Attributes:
        trouble: What an optimiser that has not converged says of that.
    """

    point: Point
    steps: int = 0
    has_converged: bool = True
    trouble: str = ""

    def is_steep(self, space: Space, size: float) -> bool:
        """Whether it is far below its top, in a likelihood of so many observed values."""
        slope = self.point.slope[~space.holds(self.point.theta, self.point.slope)]
        return bool(np.abs(slope).max(initial=0) > _STEEP_SLOPE_OF_VALUE * size)


class Climb:
    """A climb has no `end` for as long as it has found no point at which the likelihood exists."""

    def __init__(self, objective: Objective, start: Array, steps: int = 0) -> None:
        """`steps` have already been taken on the way to this start."""
        self._objective, self._start = objective, start
        self._method = Ascent(objective) if objective.is_informed else QuasiNewton(objective)
        self._method.steps = steps
        self._approximation: int | None = None  # Under which the end was evaluated.
        self.end: End | None = None

    @property
    def least_gain(self) -> float:
        return self._objective.least_gain

    def onto(self, objective: Objective) -> "Climb":
        """Go on under the same kind of likelihood on more rows, with the curvature so far."""
        start = self.end.point.theta if self.end else self._start
        climb = Climb(objective, start, self._method.steps)
        if isinstance(climb._method, Ascent) and isinstance(self._method, Ascent):
            climb._method.curvature = self._method.curvature
        return climb

    def _feasible(self, theta: Array) -> Point | None:
        """The point at `theta`, with as much more noise as the likelihood needs to exist."""
        objective = self._objective
        self._approximation = objective.adapt(theta)
        while True:
            with suppress(Infeasible):
                return (objective.informed if objective.is_informed else objective.sloped)(theta)
            noisier = objective.space.with_more_noise(theta)
            if np.array_equal(noisier, theta):
                return None
            theta = noisier

    def _is_current(self, point: Point) -> bool:
        return self._objective.adapt(point.theta) == self._approximation

    def advance(
        self, least_gain: float, most_steps: int, proceed: Proceed = lambda *_: True
    ) -> "Climb":
        """Climb until less than `least_gain` is left, or until `proceed` says no.

        An approximate likelihood holds only near where it was adapted, and may rise far from there
        while the true one falls. So a stretch of the climb counts only if it has gained once the
        approximation has been adapted to its end.
        """
        if self.end and self._is_current(self.end.point):
            base: Point | None = self.end.point
        else:
            base = self._feasible(self.end.point.theta if self.end else self._start)
        for _ in range(_MOST_ADAPTATIONS):
            if base is None:
                break
            reached, has_converged = self._method.climb(base, least_gain, most_steps, proceed)
            self.end = End(reached, self._method.steps, has_converged)
            if self._is_current(reached):
                break
            checked = self._feasible(reached.theta)
            jump = abs(checked.value - reached.value) if checked else 0
            if not (checked and checked.value > base.value):
                checked = self._feasible((base.theta + reached.theta) / 2)
            if not (checked and checked.value > base.value):
                self.end.point, self._approximation = base, None
                break
            gain, self.end.point, base = checked.value - base.value, checked, checked
            if gain < _LEAST_SHARE_OF_JUMP * jump:
                break
            least_gain = max(least_gain, _LEAST_STEP_OF_JUMP * jump)
        return self
