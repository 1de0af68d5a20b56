"""The polynomial part P c of ``C a + P c = y``, under the condition ``Pᵀ a = 0``.

P may be an intercept, a trend or any other terms that are not penalised. Their coefficients are
those of generalised least squares, ``c = (Pᵀ C⁻¹ P)⁻¹ Pᵀ C⁻¹ y``, and then ``a = C⁻¹ (y - P c)``.
So a solver needs only to apply C⁻¹, or an approximation of it, to the targets and to the terms.

Vectors are rows. A stack has a row for each target, and then one for each term.
"""

from dataclasses import dataclass

import numpy as np

from .._input.validation import contiguous
from .._runtime.types import FLOAT64, Array
from ..linalg._cholesky import factor_in_place
from ..matrices._dense import inner, row_dots


@dataclass
class Estimate:
    """The coefficients c, and the inverse of their covariance."""

    coef: Array  # A row for each target.
    information: Array  # Pᵀ C⁻¹ P

    @classmethod
    def of(cls, moments: Array) -> "Estimate":
        """Given ``v C⁻¹ P`` for each row v of a stack."""
        terms = moments.shape[1]
        targets = len(moments) - terms
        of_targets, information = moments[:targets], moments[targets:]
        if terms > 1:
            factor = factor_in_place(information.copy(), shift=0)
            return cls(factor._solve_rows(of_targets), information)
        # A division also serves an indefinite matrix, which leave-one-out has to take.
        return cls(of_targets / information.diagonal(), information)

    def factor(self) -> Array:
        """The lower Cholesky factor of the information."""
        if not self.information.size:
            return self.information
        return factor_in_place(self.information.copy(), shift=0).L

    def residuals(self, stack: Array) -> Array:
        """The targets less P c. A stack that has passed through a linear map gives their image."""
        targets, terms = stack[: len(self.coef)], stack[len(self.coef) :]
        return targets - inner(self.coef, terms.T) if len(terms) else targets


def eliminate(solved: Array, terms: Array) -> tuple[Array, Estimate]:
    """The coefficients a and the estimate of c, given C⁻¹ times each row of a stack."""
    if not len(terms):
        return solved, Estimate(np.empty((len(solved), 0)), np.empty((0, 0)))
    solved = contiguous(solved, FLOAT64)
    estimate = Estimate.of(inner(solved, terms))
    return estimate.residuals(solved), estimate


def intercept_terms(n: int, fit_intercept: bool) -> Array:
    """One row of ones, or no row."""
    return np.ones((int(fit_intercept), n))


def detrend(values: Array, terms: Array, weights: Array | float = 1.0) -> tuple[Array, Array]:
    """What least squares on some orthogonal terms leaves of each row, and its coefficients.

    Solvers begin with this, so that a large level takes none of their digits. The weights count
    only for a single term, since several would not be orthogonal under them.
    """
    if not len(terms):
        return values, np.empty((len(values), 0))
    values = contiguous(values, FLOAT64)
    weighted = terms * weights if len(terms) == 1 else terms
    coef = inner(values, weighted) / row_dots(weighted, terms)
    return values - inner(coef, terms.T), coef
