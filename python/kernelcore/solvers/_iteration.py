"""Kernel ridge by conjugate gradients, under the plans that the planner gives."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from .._runtime.progress import Report, share_of_digits
from .._runtime.types import FLOAT32, Array
from ..linalg._cg import Measured, Operator, conjugate_gradients
from ..matrices._dense import lengths, norms, row_norms
from ..matrices._hierarchical import HierarchicalMatrix
from ._planner import Plan
from ._products import Products
from ._system import RegularisedSystem

_MOST_STEPS = 10_000
# A small system gets fewer: the first number of steps, plus the second for each row.
_BASE_STEPS, _STEPS_PER_ROW = 100, 10


@dataclass
class Solution:
    coef: Array
    intercept: Array
    residual: float
    converged: bool  # To the tolerance, or to the rounding error that a direct solve has too.
    # Of a float32 system's coefficients once they are rounded, if the solver has measured it.
    rounded_residual: float | None = None


def iterate(
    system: RegularisedSystem, plans: Iterator[Plan], tol: float, report: Report
) -> Solution | None:
    """The best that the plans reach, or None if there are none or the matrix is indefinite."""
    best = None
    with suppress(np.linalg.LinAlgError):
        for plan in plans:
            solution = _follow(plan, system, tol, report)
            del plan  # Frees one preconditioner before the next is made.
            if solution.converged:
                return solution
            best = solution if best is None or solution.residual < best.residual else best
    return best


def _follow(plan: Plan, system: RegularisedSystem, tol: float, report: Report) -> Solution:
    n, shift, shares_done = plan.K.shape[0], system.shift, [0.0]
    noise = float(np.finfo(float).eps * norms(plan.diagonal[None])[0])
    products = Products(plan.K, tol, noise)

    def proceed(step: int, residual: float) -> bool:
        report(share_of_digits(residual, tol), f"residual {residual:.1e}")
        shares_done.append(max(shares_done[-1], share_of_digits(residual, tol)))
        most_steps = min(_MOST_STEPS, _BASE_STEPS + _STEPS_PER_ROW * n)
        return step < most_steps and not plan.is_losing(shares_done)

    def centre(rows: Array) -> Array:
        return rows - rows.mean(axis=1, keepdims=True) if system.fit_intercept else rows

    def measure(coef: Array) -> Measured:
        images, doubts = products.measure(coef)
        return Measured(images + shift * coef, doubts)

    targets = system.targets.astype(float)
    means = targets.mean(axis=1) * system.fit_intercept
    targets -= means[:, None]
    sizes = lengths(targets)
    coef, (rest, doubts), converged = conjugate_gradients(
        lambda rows: products.K.multiply(rows) + shift * rows,
        _summing_to_zero(plan.precondition, n) if system.fit_intercept else plan.precondition,
        targets / sizes[:, None],
        tol,
        project=centre,
        noise=noise,
        measure=measure,
        proceed=proceed,
    )
    intercept = means + sizes * rest.mean(axis=1) * system.fit_intercept

    def worst(misses: Array) -> float:
        return float(np.max(misses * sizes / lengths(system.targets)))

    coef *= sizes[:, None]
    solution = Solution(coef, intercept, worst(row_norms(centre(rest)) + doubts), converged)
    if system.K.dtype == FLOAT32 and isinstance(products.K, HierarchicalMatrix):
        images, doubts = measure(coef.astype(FLOAT32) / sizes[:, None])
        levels = intercept.astype(FLOAT32).astype(float)
        wanted = (system.targets - levels[:, None]) / sizes[:, None]
        solution.rounded_residual = worst(row_norms(wanted - images) + doubts)
    return solution


def _summing_to_zero(precondition: Operator, n: int) -> Operator:
    """The same preconditioner for the system with an intercept, whose solutions sum to zero."""
    ones = precondition(np.ones((1, n)))

    def constrained(residuals: Array) -> Array:
        free = precondition(residuals)
        return free - free.sum(axis=1, keepdims=True) / ones.sum() * ones

    return constrained
