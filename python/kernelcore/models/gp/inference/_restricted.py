"""The restricted likelihood (REML), which is that of what the trend leaves free.

The plain likelihood takes the estimate of the trend for the truth. The residuals are then smaller
and less correlated than the process, and so are the variances and the length scales that it finds.
For the terms P, the restricted one has the further factor ``det(Pᵀ C⁻¹ P) ** -1/2``.
"""

import math
from typing import NamedTuple

import numpy as np

from ...._runtime.types import Array
from ....linalg._bordered import BorderedFactor
from ....solvers._polynomial import Estimate
from .._observations import Observations


def restriction(observations: Observations, factor: Array) -> float:
    """What their evidence has beyond the plain one, given the Cholesky factor of ``Pᵀ C⁻¹ P``."""
    if not observations.is_restricted:
        return 0.0
    volume = 2 * float(np.log(factor.diagonal()).sum()) - len(factor) * math.log(2 * math.pi)
    return -len(observations.targets) * volume / 2


class StandIns(NamedTuple):
    """Targets without a trend. `share` times the slopes of their plain evidence are the wanted."""

    targets: Array
    share: float

    @classmethod
    def of(cls, stack: Array, estimate: Estimate) -> "StandIns":
        """For the restricted evidence of a stack of targets and terms.

        The further factor has the slopes of the misfits of the terms, once those are made
        orthonormal under C⁻¹. So they join the residuals. The share takes back what they add to the
        slopes of the determinant of C.
        """
        count = len(estimate.coef)
        loadings = BorderedFactor(estimate.factor()).forward(stack[count:].T.copy())
        share = count / len(stack)
        targets = np.vstack([estimate.residuals(stack), math.sqrt(count) * loadings.T])
        return cls(targets / math.sqrt(share), share)
