"""Ridge fits of float32 input, which stay in float32 only where that spoils nothing.

Under a small penalty the coefficients are large and cancel. The rounding errors of a float32
factor, of the stored coefficients and of a prediction's own sum can then each exceed the signal.
"""

from dataclasses import replace

import numpy as np

from .._runtime.errors import NotDefinite
from .._runtime.progress import Report
from .._runtime.types import FLOAT32, FLOAT64, Array
from ..matrices._dense import lengths, norms, row_dots
from ..matrices._protocol import Matrix
from ._iteration import Solution
from ._solve import solve_ridge
from ._system import RegularisedSystem

_EPS = float(np.finfo(FLOAT32).eps)
_LEAST_TOL = 1e-7  # Iteration goes no further for float32 input.
# Rounding may move the fitted values by this share of the targets' spread, or else by so many
# rounding units of the targets themselves.
_SHARE_OF_SPREAD, _UNITS_OF_TARGETS = 1e-4, 8
_UNITS_OF_TERM = 2  # The typical error of one term of a prediction, in rounding units.
_SAMPLED_ROWS = 8  # The sizes of those terms are taken from this many rows.


def _allowed_errors(system: RegularisedSystem) -> Array:
    """For each target, as a share of its length."""
    targets = system.targets.astype(FLOAT64)
    squares, sums = row_dots(targets, targets), targets.sum(axis=1)
    shares = np.sqrt(1 - sums**2 / (targets.shape[1] * squares))  # A constant may give NaN.
    return np.fmax(_SHARE_OF_SPREAD * shares, _UNITS_OF_TARGETS * _EPS)


def _prediction_errors(system: RegularisedSystem, coef: Array) -> Array:
    """Of sums in float32, as a share of each target's length. Their terms err independently."""
    n = system.K.shape[0]
    rows = system.K.rows(np.arange(0, n, -(-n // _SAMPLED_ROWS)))
    entries = np.sqrt(np.square(rows, dtype=FLOAT64).mean(axis=0))
    return _UNITS_OF_TERM * _EPS * n**0.5 * norms(coef * entries) / lengths(system.targets)


def _will_do(
    system: RegularisedSystem, method: str, coef: Array, residual: float, tol: float
) -> bool:
    if method == "cholesky":  # Its residual is itself a prediction in float32, with such errors.
        return residual <= _UNITS_OF_TARGETS * _EPS or residual <= _allowed_errors(system).min()
    allowed = _allowed_errors(system)
    is_solved = residual <= max(tol, allowed.min())
    return is_solved and bool(np.all(_prediction_errors(system, coef) <= allowed))


def solve_single(
    system: RegularisedSystem, computed: Matrix, solver: str, tol: float, report: Report
) -> tuple[str, Solution]:
    """As `solve_ridge`. The coefficients are float32 if those will do, and otherwise float64.

    The system's matrix is `computed`, or else a copy in memory, whose entries have been rounded.
    """

    def in_float64() -> tuple[str, Solution]:
        wide = replace(system, K=computed.widened(), targets=system.targets.astype(FLOAT64))
        return solve_ridge(wide, solver, max(tol, _LEAST_TOL), report)

    try:
        method, solution = solve_ridge(system, solver, max(tol, _LEAST_TOL), report)
    except NotDefinite:
        method = None  # Leaving the handler frees the failed factor.
    if method is None:
        return in_float64()

    narrow = solution.coef.astype(FLOAT32, copy=False)
    residual = solution.rounded_residual
    if residual is None:
        residual = system.residual(narrow, solution.intercept)
    if _will_do(system, method, narrow, residual, tol):
        intercept = solution.intercept.astype(FLOAT32)
        return method, Solution(narrow, intercept, residual, solution.converged)
    # Iteration has worked in float64, so its solution stands unless the entries were rounded.
    return (method, solution) if method == "cg" and system.K is computed else in_float64()
