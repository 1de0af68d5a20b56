"""Solves a tall system under a linear kernel in one step, by Woodbury's identity.

That is the first step of conjugate gradients under the matrix's own factor. With few features,
planning and iterating would take longer than it does, so it is tried before them.
"""

from dataclasses import replace

import numpy as np

from .._input.validation import contiguous
from .._runtime.errors import NotDefinite
from .._runtime.types import FLOAT64, Array
from ..linalg._cholesky import factor_in_place
from ..matrices._computed import FactoredMatrix, has_factor
from ..matrices._dense import inner
from ._polynomial import detrend, eliminate
from ._system import RegularisedSystem, Solution

_MOST_FEATURES = 64
# The residual is about the rounding unit times the trace of K D⁻¹. Up to this multiple of the
# tolerance, the step has a fair chance.
_MOST_EXPECTED_EXCESS = 10


def _solved(K: FactoredMatrix, shift: Array, stack: Array, tol: float) -> Array | None:
    """``(K + D)⁻¹`` times each row, unless that would cancel too much."""
    A, scale = K.unscaled_factor()
    if np.ptp(shift) > 0:
        weighted, unit = A / shift[:, None], scale
    else:
        weighted, unit = A, scale / shift[0]
    square = unit * inner(A.T, weighted.T)
    if not np.finfo(FLOAT64).eps * square.trace() <= _MOST_EXPECTED_EXCESS * tol:
        return None
    primal = factor_in_place(square, 1.0)._solve_rows(unit * inner(stack, weighted.T))
    rest = inner(primal, A)
    np.subtract(stack, rest, out=rest)
    return np.divide(rest, shift, out=rest)


def solve_by_factor(system: RegularisedSystem, tol: float) -> Solution | None:
    """None unless the matrix has a factor of few columns, and one step reaches `tol`."""
    if not (has_factor(system.K) and system.K.rank <= _MOST_FEATURES and system.alpha > 0):
        return None
    K, terms = system.K.widened(), system.terms
    assert has_factor(K)
    stack, start = detrend(contiguous(system.targets, FLOAT64), terms)
    try:
        solved = _solved(K, system.shift, np.vstack([stack, terms]) if len(terms) else stack, tol)
        if solved is None:
            return None
        coef, estimate = eliminate(solved, terms)
    except NotDefinite:
        return None
    solution = Solution("cg", coef, start + estimate.coef)
    wide = system if K is system.K else replace(system, K=K)
    solution.residual = wide.residual(coef, solution.trend)
    return solution if solution.residual <= tol else None
