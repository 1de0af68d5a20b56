"""The marginal likelihood of a process, as a function of the coordinates of a search."""

import math
from abc import abstractmethod
from functools import cached_property

import numpy as np

from ..._runtime import costs
from ..._runtime.types import Array
from ...engines.cpu._likelihood import DenseLikelihood, ProcessData
from ...engines.cpu._tiled import DifferentiableMatrix
from ...linalg._cholesky import rounding_units
from ...matrices._dense import finite, inner
from ...optimise._objective import Objective, Point, Residuals
from ...optimise._space import Space
from ._dense import DenseSolver
from ._prior import NOISE, Noise, Prior
from ._vecchia import VecchiaSolver

_INFORMING_TARGETS = 4  # The information is estimated from at most this many targets.
_MOST_INFORMED_COORDINATES = 200  # With more, the curvature's eigenvectors take too long.
# The gain in log likelihood that is worth a step on so few rows that a step takes no time, and on
# more. For comparison, moving a parameter by its standard error loses 0.5.
_FEW_ROWS, _LEAST_GAIN_ON_FEW, _LEAST_GAIN = 300, 1e-6, 1e-3
# Under Vecchia's approximation it is this on so many values, and grows as their root, like the far
# larger change that another order of the rows makes.
_LEAST_APPROXIMATE_GAIN, _AT_VALUES = 0.1, 10_000
_LEAST_ROUGH_GAIN = 0.2
# The trend may lose this share of what a step changes the likelihood by, or so many least gains.
_LAG_OF_STEP, _LAG_OF_LEAST_GAIN = 0.3, 4
_STALE = 0.1  # Neighbours are chosen again once distances are distorted by this logarithm.


class Evidence(Objective):
    """The free parameters of `prior` are those of `space`."""

    def __init__(self, prior: Prior, space: Space, size: float) -> None:
        self.prior, self.space, self.size = prior, space, size

    def at(self, theta: Array) -> Prior:
        return self.prior.with_values(self.space.values(theta))


def least_dense_gain(rows: int) -> float:
    return _LEAST_GAIN_ON_FEW if rows <= _FEW_ROWS else _LEAST_GAIN


def is_worth_informing(K: DifferentiableMatrix) -> bool:
    """Whether the products with a native matrix's derivatives cost less than they save."""
    most_work = costs.INFORMED_WORK + costs.INFORMED_WORK_OF_ROW * K.shape[0]
    return K.derivative_count <= _MOST_INFORMED_COORDINATES and K.entry_work < most_work


class Regression(Evidence):
    """Of targets with Gaussian noise."""

    @abstractmethod
    def value_and_misfits(self, theta: Array) -> tuple[float, Array]:
        """The value, and the sum of each target's squared standardised errors."""

    def value(self, theta: Array) -> float:
        return self.value_and_misfits(theta)[0]

    def value_and_misfit(self, theta: Array) -> tuple[float, float]:
        value, misfits = self.value_and_misfits(theta)
        return value, float(misfits.sum()) / self.size


class DenseEvidence(Regression):
    """The exact likelihood. It works in the solver's matrix.

    With ``C = K + noise`` and ``a = C⁻¹ y``, its derivative along any parameter is ``½ Σ_ij (a aᵀ -
    C⁻¹)_ij ∂C_ij``. Its information is ``½ (∂ᵢC a)ᵀ C⁻¹ (∂ⱼC a)``, about the mean of the observed
    and the expected one. Unlike either of those, it needs no product of two matrices.
    """

    def __init__(self, solver: DenseSolver, prior: Prior, space: Space) -> None:
        super().__init__(prior, space, solver.observations.targets.size)
        self.solver, self._rows = solver, solver.observations.rows
        self._outputs = len(solver.observations.targets)
        self._floor_units = solver.refuses_rounding * rounding_units(self._rows)
        self._of_kernel = [name for name in space.free if name != NOISE]
        self._fixed_noise = None if NOISE in space.free else prior.noise.of_rows(self._rows)
        self.least_gain = least_dense_gain(self._rows)

    @cached_property
    def is_informed(self) -> bool:  # type: ignore[override]
        source, samples = self.prior.source, self.solver.observations.samples
        return source.traits.is_native and is_worth_informing(
            source.differentiable(samples, self.solver.kept, self._of_kernel)
        )

    @cached_property
    def _likelihood(self) -> DenseLikelihood:
        solver, observations = self.solver, self.solver.observations
        places = {name: self.space.places[name] for name in self._of_kernel}
        data = ProcessData(observations.values, self._outputs, self._floor_units, solver.space)
        return self.prior.source.dense_likelihood(observations.samples, solver.kept, places, data)

    def _noise(self, numbers: Array) -> Array:
        if self._fixed_noise is not None:
            return self._fixed_noise
        return Noise(numbers[-1], self.prior.noise.weights).of_rows(self._rows)

    def value_and_misfits(self, theta: Array) -> tuple[float, Array]:
        numbers = self.space.numbers(theta)
        return self._likelihood.value(numbers, self._noise(numbers))

    def _point(self, theta: Array, informing_targets: int) -> Point:
        numbers = self.space.numbers(theta)
        found = self._likelihood.derivatives(numbers, self._noise(numbers), informing_targets)
        chain = self.space.chain(numbers)
        if self._fixed_noise is None:
            chain[-1] = 1  # That derivative is in the logarithm already.
        point = Point(theta, found.value, finite(found.slopes[: len(theta)] * chain))
        if found.scores is not None:
            rows = (found.scores[..., : len(theta)] * chain).reshape(-1, len(theta))
            columns = np.ascontiguousarray(rows.T)
            share = self._outputs / informing_targets / 2
            point.information = finite(share * inner(columns, columns))
        return point

    def sloped(self, theta: Array) -> Point:
        return self._point(theta, informing_targets=0)

    def informed(self, theta: Array) -> Point:
        return self._point(theta, informing_targets=min(self._outputs, _INFORMING_TARGETS))

    def residuals(self, theta: Array) -> Residuals:
        self.solver.condition(self.at(theta))
        return Residuals(np.arange(self._rows), self.solver.solution.coef)


class VecchiaEvidence(Regression):
    """Vecchia's likelihood, which is a sum of conditionals whose slopes are uncorrelated.

    So their scatter estimates the Fisher information, and it comes free with the gradient.
    """

    def __init__(self, solver: VecchiaSolver, prior: Prior, space: Space, rough: bool) -> None:
        super().__init__(prior, space, solver.share(rough) * solver.targets.size)
        self._solver, self._is_rough, self._last_value = solver, rough, math.nan
        self.is_informed = len(space.start) <= _MOST_INFORMED_COORDINATES
        self.least_gain = _LEAST_APPROXIMATE_GAIN * math.sqrt(self.size / _AT_VALUES)
        if rough:
            self.least_gain = _LEAST_ROUGH_GAIN

    def adapt(self, theta: Array, *, if_stale: bool = True) -> int:
        self._solver.adapt(self.at(theta), _STALE if if_stale else math.inf, self._is_rough)
        return self._solver.patterns

    def value_and_misfits(self, theta: Array) -> tuple[float, Array]:
        return self._solver.condition(self.at(theta)), self._solver.misfits

    def _lag_allowed(self, value: float) -> float:
        """A trend that lags behind the parameters falsifies a step's slope by its own loss."""
        of_step = _LAG_OF_STEP * abs(value - self._last_value)
        return float(np.fmax(_LAG_OF_LEAST_GAIN * self.least_gain, of_step))

    def _by_runs(self, theta: Array) -> tuple[float, Array]:
        """The value, and the slope of each run of conditionals."""
        prior, names = self.at(theta), self.space.free
        self._last_value, derivatives = self._solver.differentiate(prior, names, self._lag_allowed)
        return self._last_value, finite(self.space.slopes(theta, derivatives))

    def sloped(self, theta: Array) -> Point:
        value, runs = self._by_runs(theta)
        return Point(theta, value, runs.sum(axis=0))

    def informed(self, theta: Array) -> Point:
        value, runs = self._by_runs(theta)
        # Adjacent runs share the pull of the parameters' errors, which their differences cancel.
        differences = np.diff(runs, axis=0)
        scatter = finite(differences.T @ differences / 2)
        doubt = min(1, len(theta) / len(runs)) ** 2  # Few runs tell little beyond the diagonal.
        information = (1 - doubt) * scatter
        np.fill_diagonal(information, scatter.diagonal())
        return Point(theta, value, runs.sum(axis=0), information)

    def residuals(self, theta: Array) -> Residuals:
        self.adapt(theta, if_stale=False)
        return Residuals(*self._solver.errors(self.at(theta)))
