"""A climb that knows the likelihood's curvature from its first step on.

Vecchia's likelihood is a sum of conditionals, whose slopes are uncorrelated. So their scatter
estimates the Fisher information, and it comes free with the gradient.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._runtime.lapack import serial_blas
from ..._runtime.progress import Report, share_of_digits
from ..._runtime.types import Array
from ...matrices._dense import finite
from ._ascent import Ascent, Point
from ._search_space import End, Space
from ._solver import Solver


@dataclass(frozen=True)
class _Stage:
    """One stage of the climb. It begins by choosing neighbours under the parameters so far."""

    rough: bool  # Whether a sample of the rows will do.
    least_gain: float  # It ends when a step promises less than this for each value.


# Another ordering of the rows changes the likelihood by far more than the last of these gains.
_STAGES = (
    *(_Stage(True, gain) for gain in (1e-2, 1e-3, 3e-4)),
    *(_Stage(False, gain) for gain in (2e-6, 2e-6)),
)
# No stage seeks a smaller gain in the whole log likelihood than this. For comparison, moving a
# parameter by its standard error changes the log likelihood by 0.5.
_LEAST_GAIN = 1e-3
_STALE = 0.1  # Neighbours are chosen again once distances are distorted by this logarithm.


def _evaluate(solver: Solver, space: Space, theta: Array) -> Point | None:
    try:
        value, derivatives = solver.differentiate(space.at(theta), space.free)
        runs = space.slopes(theta, derivatives)
        # Adjacent runs share the pull of the parameters' errors, which their differences cancel.
        differences, slope = np.diff(runs, axis=0), runs.sum(axis=0)
        scatter = finite(differences.T @ differences / 2)
    except ValueError:  # Indefinite, or overflowing.
        return None
    doubt = min(1, len(theta) / len(runs)) ** 2  # Few runs tell little beyond the diagonal.
    information = (1 - doubt) * scatter
    np.fill_diagonal(information, scatter.diagonal())
    return Point.of(theta, value, slope, information)


def _evaluate_with_enough_noise(solver: Solver, space: Space, theta: Array) -> Point | None:
    """Raise the noise until the likelihood exists. New neighbours may need more than the old."""
    while (point := _evaluate(solver, space, theta)) is None:
        if np.array_equal(theta, theta := space.louder(theta)):
            break
    return point


@serial_blas()
def climb_by_scoring(
    solver: Solver, space: Space, start: Array, most: int, report: Report
) -> End | None:
    """Maximise Vecchia's likelihood in stages. Return None if it does not exist at the start."""

    def show(point: Point, remaining: float) -> None:
        of_value = remaining / (solver.share * solver.targets.size)
        share = share_of_digits(of_value, _STAGES[-1].least_gain)
        report(share, f"log likelihood {point.value / solver.share:.6g}")

    ascent, point, theta = Ascent(partial(_evaluate, solver, space), space, most), None, start
    for stage in _STAGES:
        if solver.adapt(space.at(theta), _STALE, stage.rough) or point is None:
            point = _evaluate_with_enough_noise(solver, space, theta)
        if point is not None:
            least_gain = max(_LEAST_GAIN, stage.least_gain * (solver.share * solver.targets.size))
            point, converged = ascent.climb(point, least_gain, show)
            theta = point.theta
        elif not stage.rough:  # A sample may fail alone, if it misses a term of the trend.
            return None
    assert point is not None
    return End(theta, point.value, point.slope, ascent.steps, converged)
