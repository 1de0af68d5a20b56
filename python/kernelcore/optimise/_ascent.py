"""Steps on an estimate of the likelihood's curvature.

Each step starts from an estimate of the Fisher information, corrects it by what the last steps have
shown (BFGS), and stays within a trusted radius. That takes about a third of the steps of L-BFGS-B.
"""

import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

import numpy as np

from .._runtime.errors import Infeasible
from .._runtime.types import Array
from .._runtime.warn import quiet
from ..kernels._parameters import Role
from ._objective import Objective, Point

# Given a point and the gain that is still expected there, it says whether the climb should go on.
Proceed: TypeAlias = Callable[[Point, float], bool]

# The trusted radius limits how far one step moves any coordinate, counted in `Space.strides`.
_FIRST_RADIUS, _LARGEST_RADIUS, _LEAST_RADIUS = 1.0, 2.0, 1e-5
_FAR_RADIUS = 8.0  # What a whole climb may still gain is judged within this one.
_REMEMBERED_STEPS = 8
_BITS_OF_STEP = 12
# A step tries these dampings, from almost none up to one that is sure to stay within the radius.
_DAMPING_SHARES = np.geomspace(1e-12, 1, 120)
_LEAST_EIGENVALUE_SHARE = 1e-14  # Keeps the square root of a matrix invertible.

# On the way to a plateau, the covariance is linear in this power of a parameter with each role.
_FADING_POWERS = {Role.LENGTH: -2, Role.AMPLITUDE: 1, Role.NOISE: 1}
_LEAST_REVIVED_GAIN = 0.3  # A faded parameter is brought back if that promises so much.
_LEAST_REVIVED_MOVE = 1.0  # A shorter move is within the reach of an ordinary step.


def _rounded(move: Array) -> Array:
    """Without its last digits, whose errors would grow from step to step and choose the hill."""
    unit = math.ldexp(1, math.frexp(np.abs(move).max(initial=0))[1] - _BITS_OF_STEP)
    return np.rint(move / unit) * unit if unit else move


def _root(matrix: Array) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.sqrt(np.maximum(values, _LEAST_EIGENVALUE_SHARE * values[-1])) @ vectors.T


def _guarded_information(point: Point) -> Array:
    """On the way to 0 or infinity, a parameter's curvature in its logarithm equals its slope."""
    assert point.information is not None
    information = point.information.copy()
    diagonal = np.maximum(information.diagonal(), np.abs(point.slope))
    np.fill_diagonal(information, diagonal + 1e-12 * diagonal.max() + 1e-9)
    return information


class _Curvature:
    """The information, corrected by the last steps.

    Those are kept in the coordinates in which the information was the identity at the time. The
    correction then stays valid while the information changes by orders of magnitude.
    """

    def __init__(self) -> None:
        self._scale = 1.0
        self._secants: deque[tuple[Array, Array]] = deque(maxlen=_REMEMBERED_STEPS)

    def learn(self, start: Point, end: Point) -> None:
        root = _root((_guarded_information(start) + _guarded_information(end)) / 2)
        move = root @ (end.theta - start.theta)
        fall = np.linalg.solve(root, start.slope - end.slope)
        if move @ fall > 0:
            self._scale = (move @ fall) / (move @ move)
            self._secants.append((move, fall))
        else:  # The likelihood bends upwards, so longer steps will do.
            self._scale /= 4
            self._secants.clear()

    def at(self, point: Point) -> Array:
        if not self._secants:
            return self._scale * _guarded_information(point)
        matrix = self._scale * np.eye(len(point.theta))
        for move, fall in self._secants:
            image = matrix @ move
            matrix += fall[:, None] * (fall / (move @ fall))
            matrix -= image[:, None] * (image / (move @ image))
        root = _root(_guarded_information(point))
        return root @ matrix @ root


class _Steps:
    """Newton steps in the coordinates that no bound holds, under a range of dampings."""

    def __init__(self, point: Point, curvature: Array, objective: Objective) -> None:
        space = objective.space
        self._free = np.where(point.slope < 0, point.theta > space.low, point.theta < space.high)
        self.strides = space.strides(point.theta)
        strides = self.strides[self._free]
        self._slope = strides * point.slope[self._free]
        block = curvature[self._free][:, self._free]
        values, self._vectors = np.linalg.eigh(block * strides * strides[:, None])
        self._values = np.maximum(values, 0)

    def within(self, radius: float) -> Array:
        """The least damped step that fits the radius."""
        move = np.zeros(len(self._free))
        if self._slope.any():
            dampings = math.hypot(*self._slope) / radius * _DAMPING_SHARES
            along = self._slope @ self._vectors / (self._values + dampings[:, None])
            trials = along @ self._vectors.T
            move[self._free] = trials[np.argmax(np.abs(trials).max(axis=1) <= radius * (1 + 1e-9))]
        return self.strides * _rounded(move)


def newton_step(objective: Objective, point: Point) -> Array:
    """The coordinates after one cautious step from an informed point."""
    move = _Steps(point, _guarded_information(point), objective).within(_FIRST_RADIUS)
    return objective.space.clipped(point.theta + move)


class Ascent:
    """It remembers the curvature from one call to the next, and counts its `steps`."""

    def __init__(self, objective: Objective) -> None:
        self._objective, self.curvature, self.steps = objective, _Curvature(), 0

    def _point(self, theta: Array) -> Point | None:
        with suppress(Infeasible):
            return self._objective.informed(self._objective.space.clipped(theta))
        return None

    @quiet
    def _revived(self, point: Point) -> Point | None:
        """A likelier point at which a parameter that had faded from the model matters again.

        Such a parameter, like a huge length scale, has next to no slope. But the slope over the
        root of the information does not fade, and tells how far back a gain lies.
        """
        assert point.information is not None
        space, information = self._objective.space, point.information.diagonal()
        powers = sum(power * space.have(role) for role, power in _FADING_POWERS.items())
        growths = powers * point.slope / information
        moves = space.clipped(point.theta + np.log1p(growths) / powers) - point.theta
        is_promising = (growths > 0) & (np.abs(moves) > _LEAST_REVIVED_MOVE)
        gains = np.where(is_promising, point.slope**2 / (2 * information), 0)
        if not gains.max() > _LEAST_REVIVED_GAIN:
            return None
        trial = self._point(point.theta + np.where(gains == gains.max(), moves, 0))
        return trial if trial and trial.value > point.value else None

    def climb(
        self, point: Point, least_gain: float, most_steps: int, proceed: Proceed
    ) -> tuple[Point, bool]:
        """Return the last point, and whether the gain still expected there is below the least."""
        radius, last_gain = _FIRST_RADIUS, 0.0
        while True:
            steps = _Steps(point, self.curvature.at(point), self._objective)
            first = steps.within(_FIRST_RADIUS)
            promise = float(point.slope @ first) / 2
            # The curvature may be too large, so a step that gained much is not the last.
            remaining = max(promise, last_gain / 10)
            has_converged = remaining < least_gain or promise <= 0
            prospect = max(remaining, float(point.slope @ steps.within(_FAR_RADIUS)) / 2)
            if self.steps >= most_steps or not proceed(point, prospect):
                return point, has_converged
            if has_converged:
                if not (revived := self._revived(point)):
                    return point, True
                point, self.curvature, self.steps = revived, _Curvature(), self.steps + 1
                continue
            move = first if radius == _FIRST_RADIUS else steps.within(radius)
            if radius < _LEAST_RADIUS or (radius < 1 and point.slope @ move < least_gain / 10):
                return point, False  # Rounding or a wall leaves no step that is worth taking.
            if trial := self._point(point.theta + move):
                self.curvature.learn(point, trial)
            length = np.abs(move / steps.strides).max()
            if trial and trial.value > point.value:
                last_gain, point, self.steps = trial.value - point.value, trial, self.steps + 1
                radius = min(max(radius, 2 * length), _LARGEST_RADIUS)
            else:
                radius, last_gain = length / 3, min(last_gain, promise)
