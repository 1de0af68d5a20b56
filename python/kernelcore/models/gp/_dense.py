"""The exact solver, on one Cholesky factor of the whole covariance matrix."""

import math
from dataclasses import dataclass

from ..._runtime.limits import allocate
from ..._runtime.types import FLOAT64, Array
from ...engines._protocol import Matrix
from ...linalg._bordered import BorderedFactor
from ...linalg._cholesky import factor_in_place, rounding_floors
from ...matrices._dense import finite, row_dots
from ...matrices._kept import KeptPoints
from ...solvers._polynomial import Estimate, eliminate
from ._observations import Observations
from ._prior import Prior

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
        coef, estimate = eliminate(solved, values[outputs:])
        misfit = finite(row_dots(coef, estimate.residuals(values))).sum()
        volume = outputs * logdet + coef.size * math.log(2 * math.pi)
        return cls(estimate, coef, solved[outputs:], -0.5 * float(misfit + volume))


class DenseSolver:
    """The exact solver. Its `solution` is that under the last prior passed to `condition`."""

    solution: Solution

    def __init__(self, observations: Observations, refuses_rounding: bool = True) -> None:
        """If it `refuses_rounding`, a pivot that may be rounding error counts as zero."""
        self.observations, self.refuses_rounding = observations, refuses_rounding
        self.kept, n = KeptPoints(), observations.rows
        self.space = allocate(n, n, FLOAT64, "covariance matrix", _FIT_ADVICE)

    def matrix(self, prior: Prior) -> Matrix:
        return prior.source.matrix(self.observations.samples, FLOAT64, self.kept)

    def condition(self, prior: Prior) -> float:
        """The log likelihood at the trend's estimate."""
        variances = prior.noise.of_rows(len(self.space))
        self.matrix(prior).store(self.space, mirror=False)
        floors = rounding_floors(self.space, variances) if self.refuses_rounding else None
        self._factor = factor = factor_in_place(self.space, variances, floors)
        solved = factor._solve_rows(self.observations.values)
        self.solution = Solution.of(self.observations, solved, factor.logdet())
        return self.solution.likelihood

    def factor(self) -> BorderedFactor:
        """The Cholesky factor, which is valid until `space` is used again."""
        return BorderedFactor(self._factor.L)
