"""A climb that knows the likelihood's curvature from its first step on.

Vecchia's likelihood is a sum of conditionals, whose slopes are uncorrelated. So their scatter
estimates the Fisher information, and it comes free with the gradient. Each step starts from that
matrix, corrects it by what the last steps have shown (BFGS), and stays within a trusted radius.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from ..._runtime.lapack import serial_blas
from ..._runtime.progress import Report, share_of_digits
from ..._runtime.types import Array
from ._search_space import End, Space
from ._solver import Solver

# The climb ends when a step promises less than this gain in the whole likelihood, or the second
# figure for each value if that is more. A standard error in one parameter is worth 0.5.
_LEAST_GAIN, _LEAST_GAIN_OF_VALUE = 1e-3, 1e-7
# Neighbours are reconsidered when the promised gain for each value falls below each of these, and at
# the end. They are chosen again if distances have changed against each other by this logarithm.
_GAINS_AT_REVIEWS, _REVIEWS_AT_END, _STALE = (1e-2, 1e-3), 2, 0.1
# On the change of any one coordinate in a step.
_FIRST_RADIUS, _LARGEST_RADIUS, _LEAST_RADIUS = 1.0, 2.0, 1e-7
_REMEMBERED_STEPS = 8


@dataclass
class _Point:
    theta: Array
    value: float
    slope: Array
    information: Array


def _evaluate(solver: Solver, space: Space, theta: Array) -> _Point | None:
    try:
        value, derivatives = solver.differentiate(space.at(theta), space.free)
        runs = space.slopes(theta, derivatives)
    except ValueError:  # Indefinite, or overflowing.
        return None
    # Neighbouring runs share the pull of the parameters' errors, which their differences cancel.
    differences = np.diff(runs, axis=0)
    scatter = differences.T @ differences / 2
    doubt = min(1, len(theta) / len(runs)) ** 2  # Few runs tell little beyond the diagonal.
    information = (1 - doubt) * scatter + doubt * np.diag(scatter.diagonal())
    information += (1e-12 * information.max() + 1e-9) * np.eye(len(theta))
    return (
        _Point(theta, value, runs.sum(axis=0), information) if np.isfinite(scatter).all() else None
    )


def _curvature(point: _Point, secants: deque[tuple[Array, Array]]) -> Array:
    matrix = point.information.copy()
    if secants:
        move, fall = secants[-1]
        matrix *= (move @ fall) / (move @ matrix @ move)
    for move, fall in secants:
        image = matrix @ move
        matrix += np.outer(fall, fall) / (move @ fall) - np.outer(image, image) / (move @ image)
    return matrix


def _step(point: _Point, curvature: Array, space: Space, radius: float) -> Array:
    """Newton's, in the coordinates that no bound holds, and damped until it is within the radius."""
    free = np.where(point.slope < 0, point.theta > space.low, point.theta < space.high)
    move, slope = np.zeros(len(free)), point.slope[free]
    if not slope.any():
        return move
    values, vectors = np.linalg.eigh(curvature[np.ix_(free, free)])
    dampings = np.linalg.norm(slope) / radius * np.geomspace(1e-12, 1, 120)
    trials = (slope @ vectors / (np.maximum(values, 0) + dampings[:, None])) @ vectors.T
    move[free] = trials[np.argmax(np.abs(trials).max(axis=1) <= radius * (1 + 1e-9))]
    return move


@serial_blas()
def climb_by_scoring(
    solver: Solver, space: Space, start: Array, most: int, report: Report
) -> End | None:
    """None if the likelihood does not exist at the start."""
    size = solver.targets.size
    least_gain = max(_LEAST_GAIN, _LEAST_GAIN_OF_VALUE * size)
    reviews = [max(gain * size, least_gain) for gain in _GAINS_AT_REVIEWS]
    reviews += [least_gain] * _REVIEWS_AT_END
    solver.adapt(space.at(start), _STALE)
    if (point := _evaluate(solver, space, start)) is None:
        return None
    secants: deque[tuple[Array, Array]] = deque(maxlen=_REMEMBERED_STEPS)
    radius, steps, last_gain = _FIRST_RADIUS, 0, np.inf
    while steps < most and radius > _LEAST_RADIUS:
        curvature = _curvature(point, secants)
        promise = float(point.slope @ _step(point, curvature, space, _FIRST_RADIUS)) / 2
        remaining = max(promise, last_gain / 10) if promise else 0
        share = share_of_digits(remaining / size, least_gain / size)
        report(share, f"log likelihood {point.value:.6g}")
        if reviews and remaining < reviews[0]:
            del reviews[0]
            if solver.adapt(space.at(point.theta), _STALE):
                point = _evaluate(solver, space, point.theta) or point
            continue
        if remaining < least_gain:
            return End(point.theta, point.value, point.slope, steps, converged=True)

        theta = np.clip(point.theta + _step(point, curvature, space, radius), space.low, space.high)
        move, trial = theta - point.theta, _evaluate(solver, space, theta)
        length = np.abs(move).max()
        if trial and move @ (fall := point.slope - trial.slope) > 0:
            secants.append((move, fall))
        if trial and trial.value > point.value:
            last_gain, point, steps = trial.value - point.value, trial, steps + 1
            radius = min(max(radius, 2 * length), _LARGEST_RADIUS)
        else:
            radius, last_gain = length / 3, min(last_gain, promise)
    return End(point.theta, point.value, point.slope, steps, converged=False)
