"""Damped Newton steps up the evidence of some blocks, under a prior.

Sites move with each step, so no two values of the evidence compare. A coordinate is instead damped
more whenever it turns back.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ...._runtime.progress import Report
from ...._runtime.types import Array
from ._blocks import Slope, total
from ._prior import Prior

_LONGEST_MOVE = 1.5  # Of one logarithm in one step.
# A coordinate's stride falls by the first factor when it turns, and else rises to at most the last.
_SHRINKAGE, _RECOVERY, _LONGEST_STRIDE = 0.5, 1.3, 2.0
_RIDGE = 1e-6
_INFORMED_STEPS = 2  # After these, the information serves for two steps.


def climb(
    slopes_at: Callable[[Array, bool], Sequence[Slope]],
    prior: Prior,
    start: Array,
    *,
    most_steps: int,
    least_gain: float,
    report: Report,
) -> tuple[Array, int]:
    """The end and the number of steps. The least gain is that of one block.

    `slopes_at` is told whether the information is wanted.
    """
    theta, strides, last_move = start, np.ones(len(start)), np.zeros(len(start))
    information = np.zeros(prior.precision.shape)
    for step in range(most_steps):
        report(step / most_steps, "weighing the columns")
        slopes = slopes_at(theta, step < _INFORMED_STEPS or step % 2 == 0)
        gradient, fresh = total(slopes)
        information = information if fresh is None else fresh
        gradient -= prior.precision @ (theta - prior.mean)
        # On the way to zero, a weight's curvature in its logarithm equals its slope.
        curvature = information + prior.precision + np.diag(np.abs(gradient) / strides + _RIDGE)
        free = np.where(gradient < 0, theta > prior.low, theta < prior.high)
        move = np.zeros(len(theta))
        move[free] = np.linalg.solve(curvature[free][:, free], gradient[free])
        move = move.clip(-_LONGEST_MOVE, _LONGEST_MOVE)
        theta = np.clip(theta + move, prior.low, prior.high)
        if step and gradient @ move < least_gain * math.sqrt(len(slopes)):
            return theta, step + 1
        factors = np.where(move * last_move < 0, _SHRINKAGE, _RECOVERY)
        strides, last_move = np.minimum(strides * factors, _LONGEST_STRIDE), move
    return theta, most_steps
