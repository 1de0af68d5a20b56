"""Minimises ``F(K a + b) + R(aᵀ K a)`` by L-BFGS in the kernel's Hilbert space.

Gradient steps on a are as badly conditioned as K², and in the Hilbert space as K. Here L-BFGS also
starts from the inverse of the Hessian on the span of a pivoted factor, which leaves only the part
of the spectrum that the factor misses. A function is held as both its coefficients and its values,
so inner products and line searches cost O(n), and a step needs one product with K.
"""

import math
from collections import deque
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..._runtime import costs
from ..._runtime.progress import Report, share_of_digits
from ..._runtime.types import Array
from ...linalg._line_search import line_search
from ...matrices._dense import finite
from ...matrices._protocol import Matrix
from ...matrices._stored import kept_if_cheaper
from ._class_hessian import ClassHessian, Multinomial
from ._hessian import Hessian
from ._point import Point, dot

# Each returns its value and its gradient. A loss takes a row of values for each output.
Loss: TypeAlias = Callable[[Array], tuple[float, Array]]
Penalty: TypeAlias = Callable[[float], tuple[float, float]]

_MEMORY = 20
# A multinomial descent that is not done after this many steps gets a dearer guide.
_SHARED_STEPS = 12


class Descent:
    def __init__(
        self, K: Matrix, loss: Loss, penalty: Penalty, outputs: int, fit_intercept: bool
    ) -> None:
        self.K = kept_if_cheaper(K, costs.ITERATION)
        self.loss, self.penalty, self.fit_intercept = loss, penalty, fit_intercept
        self.hessian, self.rng = Hessian(self.K, fit_intercept), np.random.default_rng(0)
        self.guide: Hessian | ClassHessian = self.hessian
        self.next_try = _SHARED_STEPS if isinstance(loss, Multinomial) else math.inf
        zeros = np.zeros((outputs, K.shape[0]))
        self.zero = self.x = Point(zeros, zeros, zeros[:, :1])

    def _function(self, coef: Array, intercept: Array) -> Point:
        return Point(coef, finite(self.K.multiply(coef)), intercept)

    def _curvatures(self) -> Array:
        """The loss's second derivative at each sample, by differences along random signs."""
        f = self.x.values + self.x.intercept
        slopes, reach = self.loss(f)[1], 1e-3 * (f.std() or 1)
        signs = self.rng.choice([-1.0, 1.0], (4, *f.shape))
        for _ in range(80):  # Until the change stands clear of rounding.
            if (
                np.abs(self.loss(f + reach * signs[0])[1] - slopes).sum()
                >= 1e-7 * np.abs(slopes).sum()
            ):
                break
            reach *= 100
        changes = np.mean([z * (self.loss(f + reach * z)[1] - slopes) for z in signs], axis=(0, 1))
        curvatures = np.maximum(np.nan_to_num(changes / reach, posinf=0), 0)
        return curvatures + (1e-3 * curvatures.mean() or np.abs(slopes).mean() / (1 + f.std()) or 1)

    def _update_guide(self, steps: int, curvatures: Array, ridge: float) -> None:
        """Once a multinomial descent has shown itself slow, each class gets its own curvature."""
        self.guide = self.hessian
        if isinstance(self.loss, Multinomial) and steps >= self.next_try:
            f = self.x.values + self.x.intercept
            if guide := ClassHessian.at(self.K, self.loss, f, ridge, self.fit_intercept):
                self.guide = guide
                return
            self.next_try = 2 * steps
        self.hessian.update(curvatures, ridge)

    def _move(self, direction: Point, penalised: bool = True) -> float | None:
        """Go to a minimum along the direction. Returns the step, or None if none was found."""
        f, along = self.x.values + self.x.intercept, direction.values + direction.intercept
        square, cross = self.x.square(), dot(self.x.coef, direction.values)
        own = direction.square()

        def objective(step: float) -> tuple[float, float]:
            value, slopes = self.loss(f + step * along)
            cost, rate = (
                self.penalty(max(square + step * (2 * cross + step * own), 0))
                if penalised
                else (0, 0)
            )
            return value + cost, dot(slopes, along) + 2 * rate * (cross + step * own)

        if step := line_search(objective):
            self.x = self.x.plus(step, direction)
        return step

    def _start(self) -> None:
        """From the best constant, and just off it, since a penalty may have no slope at zero."""
        for _ in range(3 * self.fit_intercept):
            slopes = self.loss(self.x.values + self.x.intercept)[1]
            pull = slopes.sum(axis=1, keepdims=True)
            if np.abs(pull).sum() > 1e-10 * np.abs(slopes).sum():
                shift = -pull / self._curvatures().sum()
                self._move(Point(self.zero.coef, self.zero.values, shift), penalised=False)
        slopes = self.loss(self.x.values + self.x.intercept)[1]
        size = self._curvatures().mean() * self.hessian.factor.diagonal.sum() or 1
        self.x = self._function(-1e-12 / size * slopes, self.x.intercept)

    def _drift(self) -> float:
        """Recompute the values, which large steps that cancel can part from the coefficients."""
        before, self.x = self.x, self._function(self.x.coef, self.x.intercept)
        return float(np.abs(before.values - self.x.values).max() / (before.values.std() or 1))

    def run(self, tol: float, most_steps: int, report: Report) -> tuple[int, float]:
        """Returns the steps taken, and the root of the share of the gain that is still to come."""
        self._start()
        history: deque[tuple[Point, Point, float]] = deque(maxlen=_MEMORY)
        # A start that is already optimal leaves only rounding error to gain.
        gained = 1e-12 * abs(self.loss(self.x.values + self.x.intercept)[0])
        last, known, due = None, np.zeros(self.K.shape[0] + 1), 0
        checks = 2
        for steps in range(most_steps + 1):
            slopes = self.loss(self.x.values + self.x.intercept)[1]
            ridge = 2 * self.penalty(self.x.square())[1]
            pull = slopes.sum(axis=1, keepdims=True) * self.fit_intercept
            gradient = self._function(slopes + ridge * self.x.coef, pull)
            if last:
                moved, change = last[0], gradient.plus(-1, last[1])
                if (product := moved.inner(change)) > 0:
                    history.append((moved, change, product))
            if steps >= due:
                now = np.r_[self._curvatures(), ridge]
                shift = np.abs(now - known)
                stale = shift[:-1].sum() > 0.2 * now[:-1].sum() or shift[-1] > 0.2 * ridge
                if stale or (self.guide is self.hessian and steps >= self.next_try):
                    self._update_guide(steps, now[:-1], ridge)
                    known = now
                    history.clear()
                due = steps + 1 + steps // 4

            direction = self._direction(gradient, history)
            gain = -gradient.inner(direction)
            error = math.sqrt(abs(gain) / (gained + abs(gain))) if gain else 0
            report(share_of_digits(error, tol), f"error {error:.1e}")
            if steps == most_steps or (error <= tol and checks == 0):
                break
            if error <= tol:
                checks, last = checks - 1, None
                if self._drift() <= 10 * tol:
                    break
                continue
            step, last = self._move(direction), None
            if step:
                gained, last = (
                    gained + step * abs(gain),
                    (self.zero.plus(step, direction), gradient),
                )
            elif history:
                history.clear()
            else:
                break
        return steps, error

    def _direction(self, gradient: Point, history: deque[tuple[Point, Point, float]]) -> Point:
        factors, rest = [], self.zero.plus(-1, gradient)
        for moved, change, product in reversed(history):
            factors.append(moved.inner(rest) / product)
            rest = rest.plus(-factors[-1], change)
        direction = self.guide.solve(rest)
        for moved, change, product in history:
            direction = direction.plus(factors.pop() - change.inner(direction) / product, moved)
        return direction
