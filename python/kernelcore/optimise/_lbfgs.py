"""Steps of SciPy's L-BFGS-B, which needs nothing but the gradient."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from .._runtime.errors import Infeasible
from .._runtime.types import Array
from ._ascent import Proceed
from ._objective import Objective, Point

_REMEMBERED_STEPS = 30
# What is left to gain is taken to be this many times the gain of the last step.
_GAINS_TO_COME = 10


def lbfgs(
    cost: Any,
    start: Array,
    bounds: Array,
    proceed: Callable[[Array, float, float], bool] | None = None,
    **options: Any,
) -> Any:
    """SciPy's result. After each step, ``proceed(theta, cost, fall in cost)`` may end it."""
    last_cost = math.inf

    def after_step(intermediate_result: Any) -> None:
        nonlocal last_cost
        fall, last_cost = last_cost - intermediate_result.fun, intermediate_result.fun
        if proceed and not proceed(intermediate_result.x, last_cost, fall):
            raise StopIteration

    return minimize(
        cost,
        start,
        method="L-BFGS-B",
        jac=True,
        bounds=np.asarray(bounds).tolist(),
        callback=after_step if proceed else None,
        options=options,
    )


def trouble_of(end: Any) -> str:
    """The warning that SciPy's result deserves, which begins as scikit-learn's does."""
    if not end.status:
        return ""
    return f"lbfgs failed to converge after {end.nit} steps: {end.message} Add more noise."


class QuasiNewton:
    """As `Ascent`, for a likelihood whose information would take too long."""

    def __init__(self, objective: Objective) -> None:
        self._objective, self.steps = objective, 0

    def climb(
        self, point: Point, least_gain: float, most_steps: int, proceed: Proceed
    ) -> tuple[Point, bool]:
        if self.steps >= most_steps:
            return point, False
        space, size, best = self._objective.space, self._objective.size, point
        # SciPy's first step is the gradient itself. In these units it takes at most one stride.
        strides = space.strides(point.theta)
        units = strides * max(1, np.abs(strides * point.slope).max() / size) ** -0.5
        refusal = -point.value / size + 1 + abs(point.value / size)  # A line search retreats.
        has_converged = False

        def cost(moves: Array) -> tuple[float, Array]:
            nonlocal best
            try:
                theta = space.clipped(point.theta + units * moves)
                found = self._objective.sloped(theta) if moves.any() else point
            except Infeasible:
                return refusal, 0 * moves
            best = max(best, found, key=lambda own: own.value)
            return -found.value / size, -units * found.slope / size

        def after_step(moves: Array, reached: float, fall: float) -> bool:
            nonlocal has_converged
            remaining = _GAINS_TO_COME * fall * size
            has_converged = remaining < least_gain
            return proceed(best, remaining) and not has_converged

        box = np.c_[space.low - point.theta, space.high - point.theta] / units[:, None]
        options = {"maxiter": most_steps - self.steps, "maxcor": _REMEMBERED_STEPS}
        end = lbfgs(cost, 0 * units, box, after_step, ftol=0, gtol=1e-7 / size, **options)
        self.steps += end.nit
        return best, has_converged or end.success
