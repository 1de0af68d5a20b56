"""The exact solver, on one Cholesky factor of the whole covariance matrix.

With ``C = K + noise`` and ``a = C⁻¹ y``, the derivative of the log likelihood along any parameter
is ``½ Σ_ij (a aᵀ - C⁻¹)_ij ∂C_ij``. K, its factor and those weights take turns in one matrix.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass

from ..._runtime.limits import allocate
from ..._runtime.native import core
from ..._runtime.types import FLOAT64, Array
from ...linalg._bordered import BorderedFactor
from ...linalg._cholesky import factor_in_place, rounding_floors
from ...matrices._dense import finite, inner, row_dots
from ...matrices._kept import KeptPoints
from ...matrices._protocol import Matrix
from ._observations import Observations
from ._prior import NOISE, Prior
from ._trend import Estimate

_FIT_ADVICE = (
    "Pass neighbors=30 to GaussianProcess to approximate the process in linear time and memory, "
    "and exact_mean=True as well for the exact mean, which KernelRidge also gives."
)


@dataclass
class Solution:
    estimate: Estimate
    coef: Array  # Those of the mean, with a row for each target.
    design_coef: Array  # The same for each column of the design, as if it were a target.
    likelihood: float

    @classmethod
    def of(cls, observations: Observations, solved: Array, logdet: float) -> "Solution":
        """Given C⁻¹ times each row of the observations' values, and the logarithm of det C."""
        values, outputs = observations.values, len(observations.means)
        estimate = Estimate.of(inner(solved, values[outputs:]))
        coef = estimate.residuals(solved)
        misfit = finite(row_dots(coef, estimate.residuals(values))).sum()
        volume = outputs * logdet + coef.size * math.log(2 * math.pi)
        return cls(estimate, coef, solved[outputs:], -0.5 * float(misfit + volume))


class DenseSolver:
    """The exact solver. Its `solution` is that under the last prior passed to `condition`."""

    share = 1.0
    solution: Solution
    estimate: Estimate

    def __init__(self, observations: Observations, refuses_rounding: bool = True) -> None:
        """If it `refuses_rounding`, a pivot that may be rounding error counts as zero."""
        self.observations, self.refuses_rounding = observations, refuses_rounding
        self.targets, self.kept, n = observations.targets, KeptPoints(), observations.rows
        self._space = allocate(n, n, FLOAT64, "covariance matrix", _FIT_ADVICE)

    def adapt(self, prior: Prior, tolerance: float = 0, rough: bool = False) -> bool:
        return False

    def matrix(self, prior: Prior) -> Matrix:
        return prior.source.matrix(self.observations.samples, FLOAT64, self.kept)

    def _solve(self, K: Matrix, prior: Prior) -> float:
        variances = prior.noise.of_rows(len(self._space))
        K.store(self._space, mirror=False)
        floors = rounding_floors(self._space, variances) if self.refuses_rounding else None
        self._factor = factor = factor_in_place(self._space, variances, floors)
        solved = factor._solve_rows(self.observations.values)
        self.solution = Solution.of(self.observations, solved, factor.logdet())
        self.estimate = self.solution.estimate
        return self.solution.likelihood

    def condition(self, prior: Prior) -> float:
        return self._solve(self.matrix(prior), prior)

    def differentiate(
        self, prior: Prior, names: Collection[str], meanwhile: Callable[[], None] | None = None
    ) -> tuple[float, dict[str, Array]]:
        """As in `Solver`. It calls `meanwhile` just before the factor is overwritten."""
        of_kernel = [name for name in names if name != NOISE]
        K = prior.source.differentiable(self.observations.samples, self.kept, of_kernel)
        value, weights, outputs = self._solve(K, prior), self._space, len(self.targets)
        if meanwhile:
            meanwhile()
        core.invert(weights)
        core.multiply_add(-1 / outputs, self.solution.coef.T, self.solution.coef.T, weights, True)
        sums = K.gradient(weights, of_kernel)
        if NOISE in names:
            sums[NOISE] = prior.noise.gradient(weights.diagonal())
        return value, {name: -0.5 * outputs * sums[name][None] for name in names}

    def factor(self) -> BorderedFactor:
        """The Cholesky factor. It is valid after `condition`, but `differentiate` overwrites it."""
        return BorderedFactor(self._factor.L)
