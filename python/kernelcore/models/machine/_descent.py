"""Minimises ``F(K a + b) + R(aᵀ K a)`` by L-BFGS in the kernel's Hilbert space.

Gradient steps on a are as badly conditioned as K², and in the Hilbert space as K. Here L-BFGS also
starts from the inverse of the Hessian on the span of a pivoted factor, which leaves only the part
of the spectrum that the factor misses. A function is held as both its coefficients and its values,
so inner products and line searches cost O(n), and a step needs one product with K.
"""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._runtime import costs
from ..._runtime.progress import Report, share_of_digits
from ..._runtime.types import Array
from ...engines._protocol import Matrix
from ...linalg._line_search import line_search
from ...matrices._dense import finite
from ...matrices._keeping import for_many_products
from ._class_hessian import ClassHessian, Multinomial
from ._hessian import Hessian
from ._point import Point, dot

# Each returns its value and its gradient. A loss takes a row of values for each output.
Loss: TypeAlias = Callable[[Array], tuple[float, Array]]
Penalty: TypeAlias = Callable[[float], tuple[float, float]]

_MEMORY = 20  # The steps that L-BFGS remembers.
# A multinomial descent that is not done after this many steps switches to `ClassHessian`, which
# costs more to build than `Hessian` but gives each class its own curvature.
_SHARED_STEPS = 12
# The approximate Hessian is built again once the curvatures or the ridge have moved by this share.
_STALE_SHARE = 0.2

# The loss's curvature is estimated by differences of its gradient, along a few random directions.
_PROBES = 4
_FIRST_REACH = 1e-3  # The first step of a difference, as a share of the spread of f.
_CLEAR_CHANGE = 1e-7  # The step grows until the gradient changes by this share of itself.
_REACH_GROWTH = 100
_MOST_GROWTHS = 80
_CURVATURE_FLOOR = 1e-3  # This share of the mean curvature is added to each, so that none is zero.

_INTERCEPT_SEARCHES = 3  # The line searches for the best constant, before the descent begins.
_BALANCED = 1e-10  # A constant is the best if the slopes cancel to this share of their sizes.
_FIRST_STEP = 1e-12  # The descent starts this share of a safe gradient step away from zero.
_ROUNDING = 1e-12  # The rounding error of the loss, as a share of its value.

# On convergence, the values are computed again from the coefficients. The descent goes on if they
# had drifted by more than this multiple of the tolerance.
_MOST_DRIFT = 10
_DRIFT_CHECKS = 2


class _Secant(NamedTuple):
    """What L-BFGS remembers of one step."""

    moved: Point
    change: Point  # In the gradient.
    product: float  # The inner product of the two.


class Descent:
    def __init__(
        self, K: Matrix, loss: Loss, penalty: Penalty, outputs: int, fit_intercept: bool
    ) -> None:
        self.K = for_many_products(K, costs.ITERATION, vectors=outputs)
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
        slopes, reach = self.loss(f)[1], _FIRST_REACH * (f.std() or 1)
        signs = self.rng.choice([-1.0, 1.0], (_PROBES, *f.shape))
        for _ in range(_MOST_GROWTHS):
            change = np.abs(self.loss(f + reach * signs[0])[1] - slopes).sum()
            if change >= _CLEAR_CHANGE * np.abs(slopes).sum():
                break
            reach *= _REACH_GROWTH
        changes = np.mean([z * (self.loss(f + reach * z)[1] - slopes) for z in signs], axis=(0, 1))
        curvatures = np.maximum(np.nan_to_num(changes / reach, posinf=0), 0)
        # A loss that is straight here has no curvature, so its slope has to give the scale.
        floor = _CURVATURE_FLOOR * curvatures.mean() or np.abs(slopes).mean() / (1 + f.std()) or 1
        return curvatures + floor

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
        """Move to the best constant, and then slightly away from f = 0.

        A penalty may have no slope at zero, so the descent cannot start exactly there.
        """
        for _ in range(_INTERCEPT_SEARCHES * self.fit_intercept):
            slopes = self.loss(self.x.values + self.x.intercept)[1]
            pull = slopes.sum(axis=1, keepdims=True)
            if np.abs(pull).sum() > _BALANCED * np.abs(slopes).sum():
                shift = -pull / self._curvatures().sum()
                self._move(Point(self.zero.coef, self.zero.values, shift), penalised=False)
        slopes = self.loss(self.x.values + self.x.intercept)[1]
        size = self._curvatures().mean() * self.hessian.factor.diagonal.sum() or 1
        self.x = self._function(-_FIRST_STEP / size * slopes, self.x.intercept)

    def _drift(self) -> float:
        """Recompute the values from the coefficients, and return how far they had drifted.

        The two are updated separately, so large steps that cancel can make them disagree.
        """
        before, self.x = self.x, self._function(self.x.coef, self.x.intercept)
        return float(np.abs(before.values - self.x.values).max() / (before.values.std() or 1))

    def run(self, tol: float, most_steps: int, report: Report) -> tuple[int, float]:
        """Descend until the error is at most `tol`, and return the steps taken and the error.

        The error is the square root of the share of the total gain that is still to come.
        """
        self._start()
        history: deque[_Secant] = deque(maxlen=_MEMORY)
        # A start that is already optimal leaves only rounding error to gain.
        gained = _ROUNDING * abs(self.loss(self.x.values + self.x.intercept)[0])
        last = None  # The last move and the gradient before it, if L-BFGS can learn from them.
        known = np.zeros(self.K.shape[0] + 1)  # The curvatures and the ridge that the guide has.
        due = 0  # The step at which to compare those with the present ones.
        checks = _DRIFT_CHECKS
        for steps in range(most_steps + 1):
            slopes = self.loss(self.x.values + self.x.intercept)[1]
            ridge = 2 * self.penalty(self.x.square())[1]
            pull = slopes.sum(axis=1, keepdims=True) * self.fit_intercept
            gradient = self._function(slopes + ridge * self.x.coef, pull)
            if last:
                moved, last_gradient = last
                change = gradient.plus(-1, last_gradient)
                if (product := moved.inner(change)) > 0:
                    history.append(_Secant(moved, change, product))
            if steps >= due:
                now = np.r_[self._curvatures(), ridge]
                shift = np.abs(now - known)
                curvatures_moved = shift[:-1].sum() > _STALE_SHARE * now[:-1].sum()
                stale = curvatures_moved or shift[-1] > _STALE_SHARE * ridge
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
                if self._drift() <= _MOST_DRIFT * tol:
                    break
                continue
            step, last = self._move(direction), None
            if step:
                gained += step * abs(gain)
                last = self.zero.plus(step, direction), gradient
            elif history:
                history.clear()
            else:
                break
        return steps, error

    def _direction(self, gradient: Point, history: deque[_Secant]) -> Point:
        """The L-BFGS direction, by the two-loop recursion around the guide's inverse Hessian."""
        factors, rest = [], self.zero.plus(-1, gradient)
        for moved, change, product in reversed(history):
            factors.append(moved.inner(rest) / product)
            rest = rest.plus(-factors[-1], change)
        direction = self.guide.solve(rest)
        for moved, change, product in history:
            direction = direction.plus(factors.pop() - change.inner(direction) / product, moved)
        return direction
