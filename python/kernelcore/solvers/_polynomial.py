"""The polynomial part P c of ``C a + P c = y``, under the condition ``Pᵀ a = 0``.

P may be an intercept, a trend or any other terms that are not penalised. Their coefficients are
those of generalised least squares, ``c = (Pᵀ C⁻¹ P)⁻¹ Pᵀ C⁻¹ y``, and then ``a = C⁻¹ (y - P c)``.
So a solver needs only to apply C⁻¹, or an approximation of it, to the targets and to the terms.

Vectors are rows. A stack has a row for each target, and then one for each term.
"""

from dataclasses import dataclass

import numpy as np

from .._input.validation import contiguous
from .._runtime.native import core
from .._runtime.types import FLOAT64, Array
from ..linalg._cholesky import factor_in_place
from ..matrices._dense import inner


def less_terms(values: Array, coef: Array, terms: Array) -> Array:
    """``values - coef @ terms`` in float64, or `values` itself if there are no terms."""
    if not len(terms):
        return values
    rest = np.array(values, FLOAT64, order="C")
    core.multiply_add(-1, contiguous(coef, FLOAT64), terms.T, rest, False)
    return rest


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
        return less_terms(targets, self.coef, terms)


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
    """What least squares on the terms leaves of each row, and its coefficients.

    Solvers begin with this, so that a large level takes none of their digits. The weights count
    only for a single term, since a few heavy rows would make several terms look dependent.
    """
    if not len(terms):
        return values, np.empty((len(values), 0))
    weighted = terms * weights if len(terms) == 1 else terms
    moments = np.vstack([inner(contiguous(values, FLOAT64), weighted), inner(terms, weighted)])
    coef = Estimate.of(moments).coef
    return less_terms(values, coef, terms), coef
