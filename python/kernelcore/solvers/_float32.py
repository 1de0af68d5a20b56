"""Ridge fits of float32 input, which stay in float32 only where that spoils nothing.

Under a small penalty the coefficients are large and cancel. The rounding errors of a float32
factor, of the stored coefficients and of a prediction's own sum can then each exceed the signal.
Only the solve reveals the size of the coefficients, so float32 is tried and then judged. A factor
gives up at its first small pivot, so a hopeless try costs little.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from .._runtime.errors import NotDefinite
from .._runtime.progress import Report
from .._runtime.types import FLOAT32, FLOAT64, Array
from ..engines._protocol import Matrix, rows_of
from ..matrices._dense import lengths, norms, row_dots
from ._solve import solve
from ._system import RegularisedSystem, Solution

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
    rows = rows_of(system.K, np.arange(0, n, -(-n // _SAMPLED_ROWS)))
    entries = np.sqrt(np.square(rows, dtype=FLOAT64).mean(axis=0))
    return _UNITS_OF_TERM * _EPS * n**0.5 * norms(coef * entries) / lengths(system.targets)


def _will_do(system: RegularisedSystem, rounded: Solution, tol: float) -> bool:
    residual = rounded.residual
    if rounded.method == "cholesky":  # Its residual is itself a prediction in float32.
        return residual <= _UNITS_OF_TARGETS * _EPS or residual <= _allowed_errors(system).min()
    allowed = _allowed_errors(system)
    is_solved = residual <= max(tol, allowed.min())
    return is_solved and bool(np.all(_prediction_errors(system, rounded.coef) <= allowed))


def _rounded(system: RegularisedSystem, solution: Solution) -> Solution:
    coef = solution.coef.astype(FLOAT32, copy=False)
    residual = solution.rounded_residual
    if residual is None:
        residual = system.residual(coef, solution.trend)
    return replace(solution, coef=coef, trend=solution.trend.astype(FLOAT32), residual=residual)


def solve_float32(
    system: RegularisedSystem, computed: Matrix, solver: str, tol: float, report: Report
) -> Solution:
    """As `solve`. The coefficients are float32 if those will do, and otherwise float64.

    The system's matrix is `computed`, or else a copy in memory, whose entries have been rounded.
    """
    reachable = max(tol, _LEAST_TOL)
    with suppress(NotDefinite):  # Leaving the handler frees the failed factor.
        solution = solve(system, solver, reachable, report)
        rounded = _rounded(system, solution)
        if _will_do(system, rounded, tol):
            return rounded
        # Iteration has worked in float64, so its solution stands unless the entries were rounded.
        if solution.method == "cg" and system.K is computed:
            return solution
    wide = replace(system, K=computed.widened(), targets=system.targets.astype(FLOAT64))
    return solve(wide, solver, reachable, report)
