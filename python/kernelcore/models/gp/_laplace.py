"""Laplace's approximation for labels y of 0 and 1 under a logistic link.

The posterior of the latent values f is replaced by a Gaussian at its mode, where ``f = K a`` and
``a = y - π`` for the probabilities π. With ``S = diag √(π (1 - π))``, all that is needed comes from
the Cholesky factor of ``B = I + S K S``. Rasmussen and Williams derive this in sections 3.4 and
5.5.1 of *Gaussian Processes for Machine Learning*.

Plain Newton steps can overshoot under a large amplitude, and the approximate likelihood need not
rise on the way to the mode. So steps are halved until the posterior gains, and only a short step
ends the search.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from ..._input.samples import cast
from ..._runtime.limits import allocate, require_memory
from ..._runtime.native import core
from ..._runtime.types import FLOAT64, Array, Samples
from ...engines._protocol import Matrix
from ...engines.cpu._tiled import DifferentiableMatrix
from ...linalg._cholesky import Cholesky, factor_in_place
from ...matrices._dense import finite, inner
from ...matrices._kept import KeptPoints
from ...optimise._objective import Point
from ...optimise._space import Space
from ._evidence import Evidence, is_worth_informing, least_dense_gain
from ._prior import Prior

_ADVICE = "Fit on fewer rows, or use KernelLogisticRegression or SVC(probability=True)."
_SETTLED = 1e-9  # The mode has been found once a step changes f by less than this.
_SETTLED_IN_SEARCH = 1e-6  # The same while the kernel is being tuned, which needs fewer digits.
# Newton steps that are shorter than this shrink quickly. If one fails to halve, rounding is why.
_NEAR = 1e-3
_MOST_HALVINGS = 50
# A Cholesky factor is reused for further steps while each is below this share of the one before.
_SHARE_FOR_REUSE = 0.3
_LEAST_ROWS_FOR_REUSE = 600  # With fewer rows, a new factor is cheaper than the extra steps.


def _distance(a: Array, b: Array) -> float:
    return float(np.abs(a - b).max())


def _times_symmetric(lower: Array, vector: Array) -> Array:
    """Multiply by the symmetric matrix with this lower triangle, and zero its upper triangle."""
    core.zero_upper(lower)
    both = inner(vector[None], lower) + inner(vector[None], lower.T)
    return both[0] - lower.diagonal() * vector


@dataclass
class _Point:
    coef: Array
    latent: Array  # K coef
    height: float  # The logarithm of the posterior's density, but for a constant.


@dataclass
class Mode:
    coef: Array
    probabilities: Array
    roots: Array  # The diagonal of S.
    factor: Cholesky
    is_settled: bool


class Laplace(Evidence):
    """The approximate likelihood of a binary classifier. It works in two n x n matrices.

    Attributes:
        mode: The mode that was found most recently.
        is_searching: Whether the kernel is being tuned. Each mode is then found less precisely,
            starting from the mode that has had the highest likelihood so far.
    """

    mode: Mode

    def __init__(
        self, prior: Prior, space: Space, samples: Samples, labels: Array, most_steps: int
    ) -> None:
        super().__init__(prior, space, n := len(labels))
        self._samples, self._kept = cast(samples, FLOAT64), KeptPoints()
        self._labels, self._most_steps, self.is_searching = labels, most_steps, False
        self._likeliest, self._best_value = np.zeros(n), -math.inf
        self.least_gain = least_dense_gain(n)
        require_memory(16 * n * n, f"A classifier on {n:,} rows", _ADVICE)
        self._K, self._space = (allocate(n, n, FLOAT64, "Gram matrix", _ADVICE) for _ in range(2))

    def _times_kernel(self, vector: Array) -> Array:
        return inner(vector[None], self._K)[0]

    def _point(self, coef: Array, latent: Array) -> _Point:
        misfit = np.logaddexp(0, (1 - 2 * self._labels) * latent).sum()
        return _Point(coef, latent, -float((coef * latent).sum() / 2 + misfit))

    def _step(self, start: _Point, pull: Array, factor: Cholesky, roots: Array) -> _Point:
        """It adds ``(I + S² K)⁻¹ pull`` to the coefficients, or as much of that as gains."""
        solved = factor._solve_rows((roots * self._times_kernel(pull))[None])[0]
        coef = start.coef + pull - roots * solved
        end = self._point(coef, finite(self._times_kernel(coef)))
        for _ in range(_MOST_HALVINGS):
            if end.height >= start.height or _distance(end.latent, start.latent) < _NEAR:
                break
            end = self._point((start.coef + end.coef) / 2, (start.latent + end.latent) / 2)
        return end

    def _coast(self, point: _Point, length: float, factor: Cholesky, roots: Array) -> _Point:
        """Take further steps with the same factor, for as long as they shrink quickly.

        `length` is that of the step which the factor was made for.
        """
        while length > _SETTLED_IN_SEARCH / 10:
            end = self._step(point, self._labels - expit(point.latent) - point.coef, factor, roots)
            point, last, length = end, length, _distance(end.latent, point.latent)
            if length > _SHARE_FOR_REUSE * last:
                break
        return point

    def _find_mode(self) -> float:
        n, last_length = len(self._labels), math.inf
        point = self._point(np.zeros(n), np.zeros(n))
        # The curvature is taken at `guess`. Only at first may that differ from the point.
        guess = self._likeliest if self.is_searching else point.latent
        tolerance = _SETTLED_IN_SEARCH if self.is_searching else _SETTLED
        for _ in range(self._most_steps):
            probabilities = expit(guess)
            curvatures = probabilities * (1 - probabilities)
            core.scale_lower(1, roots := np.sqrt(curvatures), self._K, self._space)
            factor = factor_in_place(self._space, 1)
            pull = curvatures * (guess - point.latent) + self._labels - probabilities - point.coef
            point = self._step(point, pull, factor, roots)
            length = _distance(point.latent, guess)
            if is_settled := length < tolerance or last_length / 2 < length < _NEAR:
                # Predictions multiply y - π by K. The coefficients have the digits for that.
                probabilities = np.clip(self._labels - point.coef, 0, 1)
                break
            if self.is_searching and n >= _LEAST_ROWS_FOR_REUSE:
                point = self._coast(point, length, factor, roots)
            guess, last_length = point.latent, length
        self.mode = Mode(point.coef, probabilities, roots, factor, is_settled)
        if (value := point.height - factor.logdet() / 2) > self._best_value:
            self._likeliest, self._best_value = point.latent, value
        return value

    def matrix(self, prior: Prior) -> Matrix:
        return prior.source.matrix(self._samples, FLOAT64, self._kept)

    def condition(self, prior: Prior) -> float:
        self.matrix(prior).store(self._K)
        return self._find_mode()

    def value(self, theta: Array) -> float:
        return self.condition(self.at(theta))

    def _differentiable(self, prior: Prior) -> DifferentiableMatrix:
        return prior.source.differentiable(self._samples, self._kept, self.space.free)

    @cached_property
    def is_informed(self) -> bool:  # type: ignore[override]
        return self.prior.source.is_native and is_worth_informing(self._differentiable(self.prior))

    def _information(self, theta: Array, K: DifferentiableMatrix) -> Array:
        """The average information of a regression with the noise that the mode implies."""
        changes = self.space.slopes(theta, K.multiply_derivatives(self.mode.coef))
        rows = np.ascontiguousarray(changes.T * self.mode.roots)
        core.solve_triangular(self._space, False, rows)
        return finite(inner(rows, rows) / 2)

    def sloped(self, theta: Array) -> Point:
        return self._differentiate(theta, informs=False)

    def informed(self, theta: Array) -> Point:
        return self._differentiate(theta, informs=True)

    def _differentiate(self, theta: Array, informs: bool) -> Point:
        """Each derivative is the sum of ∂K against one matrix of weights, so one pass gives all."""
        K = self._differentiable(self.at(theta))
        K.store(self._K)
        value, weights = self._find_mode(), self._space
        if not self.space.free:
            return Point(theta, value, np.empty(0))
        mode, slopes = self.mode, self._labels - self.mode.probabilities
        information = self._information(theta, K) if informs else None
        core.invert(weights)
        # The parameters also move the mode, and with it the determinant. This is its slope in f.
        pull = -0.5 * (1 - weights.diagonal()) * (1 - 2 * mode.probabilities)
        core.scale_lower(-0.5, mode.roots, weights, weights)
        pull += 2 * _times_symmetric(weights, self._times_kernel(pull))
        left, right = np.c_[mode.coef, pull, slopes], np.c_[mode.coef, slopes, pull]
        core.multiply_add(0.5, left, right, weights, True)
        slope = finite(self.space.slopes(theta, K.gradient(weights)))
        return Point(theta, value, slope, information)
