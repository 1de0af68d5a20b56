"""The choice between a direct solve and iteration, and the warnings when one falls short."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._runtime import costs
from .._runtime.progress import Report, silent
from .._runtime.types import FLOAT32
from .._runtime.warn import warn
from ..engines._protocol import Matrix
from ..matrices._approximation import promises_linear_time
from ..matrices._computed import ComputedMatrix
from ..matrices._keeping import keep, worth_keeping
from ._direct import solve_directly
from ._factored import solve_by_factor
from ._iteration import iterate
from ._planner import Plan, Planner, direct_cost
from ._system import RegularisedSystem, Solution

TOLERANCE = 1e-10  # Of the relative residual, for models that have no `tol` of their own.
_ADVICE = 'Use solver="auto", which needs no such matrix, or NystroemRidge.'


def kept_for_solves(K: Matrix, solver: str, count: int = 1) -> Matrix:
    """Store K now if `count` direct solves would store it, so that the planner can read it too.

    It is left as it is for conjugate gradients, and where hierarchical products may serve instead.
    """
    if solver == "cg" or K.is_on_gpu or not worth_keeping(K, costs.direct_solves(count)):
        return K
    if solver == "auto" and promises_linear_time(K, costs.iteration_by_tree(vectors=1)):
        return K
    kept = keep(K)
    if isinstance(K, ComputedMatrix):
        K.release_panels()
    return kept


def _is_large(K: Matrix) -> bool:
    """Whether iteration is worth considering. On a GPU it is only if the matrix does not fit."""
    if not K.is_on_gpu:
        return K.shape[0] > costs.DIRECT_SOLVE_ROWS
    from . import _on_gpu

    return not _on_gpu.has_room_for(K)


def _plans(
    system: RegularisedSystem, tol: float, rival_cost: float, report: Report
) -> Iterator[Plan]:
    if not system.K.is_on_gpu:
        return Planner(system, tol, rival_cost, report).plans()
    from . import _on_gpu

    return _on_gpu.plans(system, tol, report)


def _by_iteration(
    system: RegularisedSystem, tol: float, report: Report, *, is_demanded: bool
) -> Solution | None:
    """None if a direct solve should take over."""
    rival_cost = math.inf if is_demanded or system.K.is_on_gpu else direct_cost(system)
    has_rival = rival_cost < math.inf
    if has_rival and system.alpha == 0:  # It may be singular, which only a direct solve finds out.
        return None
    solution = iterate(system, _plans(system, tol, rival_cost, report), tol, report)
    if solution is None and is_demanded:
        raise np.linalg.LinAlgError(
            f"The kernel matrix with alpha={system.alpha:g} is not positive definite, as "
            'solver="cg" needs. Raise alpha, or use solver="cholesky".'
        )
    if solution is None or (has_rival and not solution.converged):
        return None
    if solution.residual > tol and (is_demanded or not solution.converged):
        warn(
            f"Conjugate gradients reached a relative residual of {solution.residual:.1e}, "
            f"above tol={tol:g}. Raise alpha or tol.",
            ConvergenceWarning,
        )
    return solution


def solve(
    system: RegularisedSystem,
    solver: str = "auto",
    tol: float = TOLERANCE,
    report: Report = silent,
) -> Solution:
    """By "cholesky", "cg" or whichever is cheaper. Models pass float32 to `solve_float32`."""
    is_large = _is_large(system.K)
    if solver != "cholesky" and is_large and (solution := solve_by_factor(system, tol)):
        return solution
    # A float32 matrix is kept by the caller, which has to know whether the entries were rounded.
    if system.K.dtype != FLOAT32:
        system = replace(system, K=kept_for_solves(system.K, solver))
    if solver == "cg" or (solver == "auto" and is_large):
        solution = _by_iteration(system, tol, report, is_demanded=solver == "cg")
        if solution is not None:
            return solution
    report(0, "Cholesky factor")
    solution = solve_directly(system, _ADVICE)
    solution.residual = solution.rounded_residual = system.residual(solution.coef, solution.trend)
    return solution


def solve_within(
    system: RegularisedSystem, tol: float, most_cost: float, most_bytes: float, report: Report
) -> Solution | None:
    """By iteration, or None if that does not reach `tol` at about this cost and in this memory."""
    planner = Planner(system, tol, most_cost, report, most_bytes)
    solution = iterate(system, planner.plans(), tol, report)
    return solution if solution and solution.converged else None
