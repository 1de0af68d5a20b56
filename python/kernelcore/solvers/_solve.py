"""The choice among the solvers of a ridge system, and the warnings when one falls short."""

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

from .._runtime import costs
from .._runtime.progress import Report
from .._runtime.types import FLOAT32, Array
from .._runtime.warn import warn
from ..matrices._approximation import promises_linear_time
from ..matrices._protocol import Matrix
from ..matrices._stored import keep, worth_keeping
from ._iteration import Solution, iterate
from ._planner import Planner, direct_cost
from ._system import RegularisedSystem

_ADVICE = 'Use solver="auto", which needs no such matrix, or NystroemRidge.'


def solve_directly(system: RegularisedSystem) -> tuple[str, Array, Array]:
    """The method's name, the coefficients and the intercepts.

    A float32 system that has no accurate factor raises `NotDefinite`, since float64 may have one.
    """
    if system.K.dtype == FLOAT32:
        return "cholesky", *system.solve_cholesky()
    try:
        return "cholesky", *system.solve_cholesky()
    except np.linalg.LinAlgError:
        pass  # Leaving the handler frees the failed factor.
    warn(
        f"The kernel matrix with alpha={system.alpha:g} is singular or indefinite. Using the "
        "minimum-norm least-squares solution, which is slower. A larger alpha avoids this.",
        LinAlgWarning,
    )
    return "lstsq", *system.solve_least_squares()


def kept_for_solves(K: Matrix, solver: str, count: int = 1) -> Matrix:
    """Store K now if `count` direct solves would store it, so that the planner can read it too.

    It is left as it is for conjugate gradients, and where hierarchical products may serve instead.
    """
    if solver == "cg" or not worth_keeping(K, costs.direct_solves(count)):
        return K
    if solver == "auto" and promises_linear_time(K, costs.iteration_by_tree(1)):
        return K
    return keep(K)


def solve_ridge(
    system: RegularisedSystem, solver: str, tol: float, report: Report
) -> tuple[str, Solution]:
    """The method's name and the solution. A float32 system goes through `solve_single`."""
    # A float32 matrix is kept by the caller, which has to know whether the entries were rounded.
    K = system.K if system.K.dtype == FLOAT32 else kept_for_solves(system.K, solver)
    system = replace(system, K=K, advice=_ADVICE)
    if solver == "cg" or (solver == "auto" and system.K.shape[0] > costs.DIRECT_SOLVE_ROWS):
        rival = direct_cost(system) if solver == "auto" else math.inf
        # Without a penalty the system may be singular, which only a direct solve finds out.
        worth_trying = system.alpha > 0 or rival == math.inf
        solution = None
        if worth_trying:
            solution = iterate(system, Planner(system, tol, rival, report).plans(), tol, report)
        if solution is None and solver == "cg":
            raise np.linalg.LinAlgError(
                f"The kernel matrix with alpha={system.alpha:g} is not positive definite, as "
                'solver="cg" needs. Raise alpha, or use solver="cholesky".'
            )
        if solution and (solution.converged or rival == math.inf):
            if solution.residual > tol and (solver == "cg" or not solution.converged):
                warn(
                    f"Conjugate gradients reached a relative residual of {solution.residual:.1e}, "
                    f"above tol={tol:g}. Raise alpha or tol.",
                    ConvergenceWarning,
                )
            return "cg", solution
    report(0, "Cholesky factor")
    method, coef, intercept = solve_directly(system)
    residual = system.residual(coef, intercept)
    return method, Solution(coef, intercept, residual, converged=True, rounded_residual=residual)
