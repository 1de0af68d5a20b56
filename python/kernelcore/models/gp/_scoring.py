"""A climb that knows the likelihood's curvature from its first step on.

Vecchia's likelihood is a sum of conditionals, whose slopes are uncorrelated. So their scatter
estimates the Fisher information, and it comes free with the gradient. Each step starts from that
matrix, corrects it by what the last steps have shown (BFGS), and stays within a trusted radius.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from ..._runtime.lapack import serial_blas
from ..._runtime.progress import Report, share_of_digits
from ..._runtime.types import Array
from ...matrices._dense import finite
from ._search_space import End, Space
from ._solver import Solver


@dataclass(frozen=True)
class _Stage:
    """It begins by suiting the neighbours to the parameters so far."""

    rough: bool  # Whether a sample of the rows will do.
    least_gain: float  # It ends when a step promises less than this for each value.


# Another ordering of the rows changes the likelihood by far more than the last of these gains.
_STAGES = (
    *(_Stage(True, gain) for gain in (1e-2, 1e-3, 3e-4)),
    *(_Stage(False, gain) for gain in (2e-6, 2e-6)),
)
_LEAST_GAIN = 1e-3  # In the whole likelihood, where a parameter's standard error is worth 0.5.
_STALE = 0.1  # Neighbours are chosen again once distances are distorted by this logarithm.
# On the change of any one coordinate in a step, in its strides.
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
        # Adjacent runs share the pull of the parameters' errors, which their differences cancel.
        differences, slope = np.diff(runs, axis=0), runs.sum(axis=0)
        scatter = finite(differences.T @ differences / 2)
    except ValueError:  # Indefinite, or overflowing.
        return None
    doubt = min(1, len(theta) / len(runs)) ** 2  # Few runs tell little beyond the diagonal.
    information = (1 - doubt) * scatter
    # On the way to 0 or infinity, a parameter's curvature in its logarithm equals its slope.
    diagonal = np.maximum(scatter.diagonal(), np.abs(slope))
    np.fill_diagonal(information, diagonal + 1e-12 * diagonal.max() + 1e-9)
    return _Point(theta, value, slope, information)


def _evaluate_with_enough_noise(solver: Solver, space: Space, theta: Array) -> _Point | None:
    """New neighbours may need more than the last ones did."""
    while (point := _evaluate(solver, space, theta)) is None:
        if np.array_equal(theta, theta := space.louder(theta)):
            break
    return point


def _root(matrix: Array) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.sqrt(np.maximum(values, 1e-14 * values[-1])) @ vectors.T


class _Curvature:
    """The information, corrected by the last steps.

    Those are kept in the coordinates in which the information was the identity at the time. The
    correction then stays valid while the information changes by orders of magnitude.
    """

    def __init__(self) -> None:
        self._scale = 1.0
        self._secants: deque[tuple[Array, Array]] = deque(maxlen=_REMEMBERED_STEPS)

    def learn(self, start: _Point, end: _Point) -> None:
        root = _root((start.information + end.information) / 2)
        move = root @ (end.theta - start.theta)
        fall = np.linalg.solve(root, start.slope - end.slope)
        if move @ fall > 0:
            self._scale = (move @ fall) / (move @ move)
            self._secants.append((move, fall))
        else:  # The likelihood bends upwards, so longer steps will do.
            self._scale /= 4
            self._secants.clear()

    def at(self, point: _Point) -> Array:
        matrix = self._scale * np.eye(len(point.theta))
        for move, fall in self._secants:
            image = matrix @ move
            matrix += np.outer(fall, fall) / (move @ fall) - np.outer(image, image) / (move @ image)
        root = _root(point.information)
        return root @ matrix @ root


def _step(point: _Point, curvature: Array, space: Space, radius: float) -> Array:
    """Newton's, in the coordinates that no bound holds, and damped to within the radius."""
    free = np.where(point.slope < 0, point.theta > space.low, point.theta < space.high)
    move, strides = np.zeros(len(free)), space.strides(point.theta)[free]
    slope = strides * point.slope[free]
    if not slope.any():
        return move
    values, vectors = np.linalg.eigh(curvature[np.ix_(free, free)] * np.outer(strides, strides))
    dampings = np.linalg.norm(slope) / radius * np.geomspace(1e-12, 1, 120)
    trials = (slope @ vectors / (np.maximum(values, 0) + dampings[:, None])) @ vectors.T
    move[free] = strides * trials[np.argmax(np.abs(trials).max(axis=1) <= radius * (1 + 1e-9))]
    return move


class _Climb:
    def __init__(self, solver: Solver, space: Space, most_steps: int, report: Report) -> None:
        self.solver, self.space, self.most_steps, self.report = solver, space, most_steps, report
        self.curvature, self.steps = _Curvature(), 0

    def ascend(self, point: _Point, stage: _Stage) -> tuple[_Point, bool]:
        """Where it ends, and whether that is for lack of gain."""
        size, space = self.solver.share * self.solver.targets.size, self.space
        least_gain, radius = max(_LEAST_GAIN, stage.least_gain * size), _FIRST_RADIUS
        last_gain = math.inf if self.steps == 0 else 0
        while self.steps < self.most_steps and radius > _LEAST_RADIUS:
            curvature = self.curvature.at(point)
            promise = float(point.slope @ _step(point, curvature, space, _FIRST_RADIUS)) / 2
            # The curvature may be too large, so a step that gained much is not the last.
            remaining = max(promise, last_gain / 10)
            share = share_of_digits(remaining / size, _STAGES[-1].least_gain)
            self.report(share, f"log likelihood {point.value / self.solver.share:.6g}")
            if remaining < least_gain or promise <= 0:
                return point, True
            theta = point.theta + _step(point, curvature, space, radius)
            theta = np.clip(theta, space.low, space.high)
            length = np.abs((theta - point.theta) / space.strides(point.theta)).max()
            if trial := _evaluate(self.solver, space, theta):
                self.curvature.learn(point, trial)
            if trial and trial.value > point.value:
                last_gain, point, self.steps = trial.value - point.value, trial, self.steps + 1
                radius = min(max(radius, 2 * length), _LARGEST_RADIUS)
            else:
                radius, last_gain = length / 3, min(last_gain, promise)
        return point, False


@serial_blas()
def climb_by_scoring(
    solver: Solver, space: Space, start: Array, most: int, report: Report
) -> End | None:
    """None if the likelihood does not exist at the start."""
    climb, point, theta = _Climb(solver, space, most, report), None, start
    for stage in _STAGES:
        if solver.adapt(space.at(theta), _STALE, stage.rough) or point is None:
            point = _evaluate_with_enough_noise(solver, space, theta)
        if point is not None:
            point, converged = climb.ascend(point, stage)
            theta = point.theta
        elif not stage.rough:  # A sample may fail alone, if it misses a term of the trend.
            return None
    assert point is not None
    return End(theta, point.value, point.slope, climb.steps, converged)
