"""The restricted likelihood (REML), which is that of what the trend leaves free.

The plain likelihood takes the estimate of the trend for the truth. The residuals are then smaller
and less correlated than the process, and so are the variances and the length scales that it finds.
For the terms P, the restricted one has the further factor ``det(Pᵀ C⁻¹ P) ** -1/2``.

That makes it blind to any variance that the trend can take up, so an amplitude and a length scale
may grow together without end. A vague prior on the trend stops them, by adding its precision to
that matrix. Its variance is the observations' `vagueness` times that of their residuals.
"""

import math
from typing import NamedTuple

import numpy as np

from ...._runtime.types import Array
from ....engines._groups import Groups
from ....linalg._bordered import BorderedFactor
from ....linalg._cholesky import factor_in_place
from ....matrices._dense import inner
from ....solvers._polynomial import Estimate
from .._observations import Observations
from ..prior._by_output import DesignByOutput

USUAL_VAGUENESS = 300.0  # It moves an ordinary optimum by a few parts in a thousand.
_LEAST_SQUARES = 1e-200  # Smaller residuals leave the prior flat, since it could overflow.


def trend_prior(observations: Observations) -> Array | None:
    """The precision of the coefficients, or None unless the evidence is restricted."""
    if not observations.lost_rows:
        return None
    groups, terms = Groups.single(observations.rows), observations.terms
    if isinstance(observations.design, DesignByOutput):
        groups = observations.design.outputs.groups(observations.samples)
    squares = groups.sums(np.mean(observations.targets**2, axis=0))
    precisions = 1 / np.where(squares > _LEAST_SQUARES, observations.vagueness * squares, np.inf)
    return inner(terms * precisions[groups.of_rows], terms)


class StandIns(NamedTuple):
    """Targets without a trend. `share` times the slopes of their plain evidence are the wanted."""

    targets: Array
    share: float


class Restriction(NamedTuple):
    """Of the evidence at some parameters."""

    estimate: Estimate
    factor: Array  # Of the matrix in the further determinant. It is empty if there is none.

    @classmethod
    def of(cls, estimate: Estimate, prior: Array | None) -> "Restriction":
        if prior is None:
            return cls(estimate, np.empty((0, 0)))
        return cls(estimate, factor_in_place(estimate.information + prior, shift=0).L)

    @property
    def value(self) -> float:
        """What it adds to the plain evidence."""
        volume = 2 * np.log(self.factor.diagonal()).sum() - len(self.factor) * math.log(2 * math.pi)
        return -len(self.estimate.coef) * float(volume) / 2

    def stand_ins(self, stack: Array) -> StandIns:
        """For a stack of targets and terms.

        The further determinant has the slopes of the misfits of the terms over its factor. So they
        join the residuals. The share takes back what they add to the slopes of det C.
        """
        count = len(self.estimate.coef)
        loadings = BorderedFactor(self.factor).forward(stack[count:].T.copy())
        share = count / len(stack)
        targets = np.vstack([self.estimate.residuals(stack), math.sqrt(count) * loadings.T])
        return StandIns(np.ascontiguousarray(targets / math.sqrt(share)), share)
