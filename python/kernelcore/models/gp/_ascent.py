"""A climb on an estimate of the likelihood's curvature.

Each step starts from an estimate of the Fisher information, corrects it by what the last steps have
shown (BFGS), and stays within a trusted radius.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._runtime.types import Array
from ._search_space import Space

# The trusted radius limits how far one step moves any coordinate, counted in `Space.strides`.
_FIRST_RADIUS, _LARGEST_RADIUS, _LEAST_RADIUS = 1.0, 2.0, 1e-7
_REMEMBERED_STEPS = 8
# A step tries these dampings, from almost none up to one that is sure to stay within the radius.
_DAMPING_SHARES = np.geomspace(1e-12, 1, 120)
_LEAST_EIGENVALUE_SHARE = 1e-14  # Keeps the square root of a matrix invertible.


@dataclass
class Point:
    theta: Array
    value: float
    slope: Array
    information: Array

    @classmethod
    def of(cls, theta: Array, value: float, slope: Array, estimate: Array) -> "Point":
        """Given a positive semi-definite estimate of the information."""
        # On the way to 0 or infinity, a parameter's curvature in its logarithm equals its slope.
        information, diagonal = estimate.copy(), np.maximum(estimate.diagonal(), np.abs(slope))
        np.fill_diagonal(information, diagonal + 1e-12 * diagonal.max() + 1e-9)
        return cls(theta, value, slope, information)


def _root(matrix: Array) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.sqrt(np.maximum(values, _LEAST_EIGENVALUE_SHARE * values[-1])) @ vectors.T


class _Curvature:
    """The information, corrected by the last steps.

    Those are kept in the coordinates in which the information was the identity at the time. The
    correction then stays valid while the information changes by orders of magnitude.
    """

    def __init__(self) -> None:
        self._scale = 1.0
        self._secants: deque[tuple[Array, Array]] = deque(maxlen=_REMEMBERED_STEPS)

    def learn(self, start: Point, end: Point) -> None:
        root = _root((start.information + end.information) / 2)
        move = root @ (end.theta - start.theta)
        fall = np.linalg.solve(root, start.slope - end.slope)
        if move @ fall > 0:
            self._scale = (move @ fall) / (move @ move)
            self._secants.append((move, fall))
        else:  # The likelihood bends upwards, so longer steps will do.
            self._scale /= 4
            self._secants.clear()

    def at(self, point: Point) -> Array:
        matrix = self._scale * np.eye(len(point.theta))
        for move, fall in self._secants:
            image = matrix @ move
            matrix += np.outer(fall, fall) / (move @ fall) - np.outer(image, image) / (move @ image)
        root = _root(point.information)
        return root @ matrix @ root


def _step(point: Point, curvature: Array, space: Space, radius: float) -> Array:
    """A Newton step in the coordinates that are not held at a bound, damped to fit the radius."""
    free = np.where(point.slope < 0, point.theta > space.low, point.theta < space.high)
    move, strides = np.zeros(len(free)), space.strides(point.theta)[free]
    slope = strides * point.slope[free]
    if not slope.any():
        return move
    values, vectors = np.linalg.eigh(curvature[np.ix_(free, free)] * np.outer(strides, strides))
    dampings = np.linalg.norm(slope) / radius * _DAMPING_SHARES
    trials = (slope @ vectors / (np.maximum(values, 0) + dampings[:, None])) @ vectors.T
    move[free] = strides * trials[np.argmax(np.abs(trials).max(axis=1) <= radius * (1 + 1e-9))]
    return move


class Ascent:
    def __init__(
        self, evaluate: Callable[[Array], Point | None], space: Space, most_steps: int
    ) -> None:
        """`evaluate` gives None where the likelihood does not exist."""
        self.evaluate, self.space, self.most_steps = evaluate, space, most_steps
        self.curvature, self.steps = _Curvature(), 0

    def climb(
        self, point: Point, least_gain: float, show: Callable[[Point, float], None] | None = None
    ) -> tuple[Point, bool]:
        """Climb from `point`, and return the last point and whether the climb converged.

        It has converged once the gain that it still expects is below `least_gain`. Before each
        step, `show` is called with the current point and that expected gain.
        """
        space, radius = self.space, _FIRST_RADIUS
        last_gain = math.inf if self.steps == 0 else 0
        while self.steps < self.most_steps and radius > _LEAST_RADIUS:
            curvature = self.curvature.at(point)
            promise = float(point.slope @ _step(point, curvature, space, _FIRST_RADIUS)) / 2
            # The curvature may be too large, so a step that gained much is not the last.
            remaining = max(promise, last_gain / 10)
            if show:
                show(point, remaining)
            if remaining < least_gain or promise <= 0:
                return point, True
            theta = point.theta + _step(point, curvature, space, radius)
            theta = np.clip(theta, space.low, space.high)
            length = np.abs((theta - point.theta) / space.strides(point.theta)).max()
            if trial := self.evaluate(theta):
                self.curvature.learn(point, trial)
            if trial and trial.value > point.value:
                last_gain, point, self.steps = trial.value - point.value, trial, self.steps + 1
                radius = min(max(radius, 2 * length), _LARGEST_RADIUS)
            else:
                radius, last_gain = length / 3, min(last_gain, promise)
        return point, False
