"""The choice among the solvers of a ridge system, and the warnings when one falls short."""

import math
import warnings

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

from .._progress import Report
from .._types import FLOAT32, Array
from ._iterative import Iteration, Solution, direct_cost
from ._ridge import RidgeSystem

_FEW_ROWS = 2000  # A direct solve then takes less time than choosing would.


def solve_directly(system: RidgeSystem) -> tuple[str, Array, Array]:
    """The method's name, the coefficients and the intercepts."""
    try:
        return "cholesky", *system.solve_cholesky()
    except np.linalg.LinAlgError:
        pass  # Leaving the handler frees the failed factor.
    warnings.warn(
        f"The kernel matrix with alpha={system.alpha:g} is singular or indefinite in "
        f"{system.K.dtype}. Using the minimum-norm least-squares solution, which is slower. "
        "A larger alpha avoids this.",
        LinAlgWarning,
        stacklevel=4,
    )
    return "lstsq", *system.solve_least_squares()


def solve(system: RidgeSystem, solver: str, tol: float, report: Report) -> tuple[str, Solution]:
    single = system.K.dtype == FLOAT32
    tol = max(tol, 1e-7) if single else tol
    if solver == "cg" or (solver == "auto" and system.K.shape[0] > _FEW_ROWS):
        rival = direct_cost(system) if solver == "auto" else math.inf
        # Without a penalty the system may be singular, which only a direct solve finds out.
        worth_trying = system.alpha > 0 or rival == math.inf
        solution = Iteration(system, tol, rival, report).solve() if worth_trying else None
        if solution is None and solver == "cg":
            raise np.linalg.LinAlgError(
                f"The kernel matrix with alpha={system.alpha:g} is not positive definite, as "
                'solver="cg" needs. Raise alpha, or use solver="cholesky".'
            )
        if solution and (solution.converged or rival == math.inf):
            if solution.residual > tol and (solver == "cg" or not solution.converged):
                warnings.warn(
                    f"Conjugate gradients reached a relative residual of {solution.residual:.1e}, "
                    f"above tol={tol:g}. Raise alpha or tol.",
                    ConvergenceWarning,
                    stacklevel=3,
                )
            if single:  # Rounding the coefficients leaves a larger residual than iteration did.
                solution.residual = system.residual(solution.coef, solution.intercept)
            return "cg", solution
    report(0, "Cholesky factor")
    if system.K.calls_python:  # Too slow to evaluate again for the residual.
        system.K = system.K.stored("Fit on fewer rows.")
    method, coef, intercept = solve_directly(system)
    return method, Solution(coef, intercept, system.residual(coef, intercept), True)
