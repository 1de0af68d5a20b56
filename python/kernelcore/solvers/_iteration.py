"""Solves a system by conjugate gradients, under the plans that the planner gives.

The products stay in float64. Under a small penalty a float32 product is good for only two digits,
which one or two steps gain, so correcting it would cost what it saves.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from .._runtime.progress import Report, share_of_digits
from .._runtime.types import FLOAT32, FLOAT64, Array
from ..linalg._cg import Measured, conjugate_gradients
from ..matrices._dense import lengths, norms, row_norms
from ..matrices._hierarchical import HierarchicalMatrix
from ._planner import Plan
from ._polynomial import detrend, eliminate, less_terms
from ._products import Products
from ._system import RegularisedSystem, Solution

_MOST_STEPS = 10_000
# A small system gets fewer: the first number of steps, plus the second for each row.
_BASE_STEPS, _STEPS_PER_ROW = 100, 10
# Under very unequal weights several terms are nearly dependent, and one elimination leaves a rest.
_MOST_ELIMINATIONS = 2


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
    """Each target is scaled to a length of 1, and every step keeps ``Pᵀ a = 0``."""
    shift, terms = system.shift, system.terms
    most_steps = min(_MOST_STEPS, _BASE_STEPS + _STEPS_PER_ROW * len(shift))
    noise = float(np.finfo(float).eps * norms(plan.diagonal[None])[0])
    products = Products(plan.K, tol, noise)
    solved_terms = plan.precondition(terms) if len(terms) else terms
    shares_done = [0.0]

    def precondition(residuals: Array) -> Array:
        steps = plan.precondition(residuals)
        for _ in range(min(len(terms), _MOST_ELIMINATIONS)):
            steps = eliminate(np.vstack([steps, solved_terms]), terms)[0]
        return steps

    def measure(coef: Array) -> Measured:
        images, doubts = products.measure(coef)
        return Measured(images + shift * coef, doubts)

    def proceed(step: int, residual: float) -> bool:
        share = share_of_digits(residual, tol)
        report(share, f"residual {residual:.1e}")
        shares_done.append(max(shares_done[-1], share))
        return step < most_steps and not plan.is_losing(shares_done)

    targets, start = detrend(system.targets.astype(FLOAT64), terms)
    sizes = lengths(targets)[:, None]

    def worst(misses: Array, doubts: Array) -> float:
        return float(np.max((row_norms(misses) + doubts) * sizes[:, 0] / lengths(system.targets)))

    coef, (rest, doubts), converged = conjugate_gradients(
        lambda rows: products.K.multiply(rows) + shift * rows,
        precondition,
        targets / sizes,
        tol,
        project=lambda rows: detrend(rows, terms)[0],
        noise=noise,
        measure=measure,
        proceed=proceed,
    )
    rest, correction = detrend(rest, terms)
    trend = start + sizes * correction
    solution = Solution("cg", coef * sizes, trend, worst(rest, doubts), converged)
    if system.K.dtype == FLOAT32 and isinstance(products.K, HierarchicalMatrix):
        images, doubts = measure(solution.coef.astype(FLOAT32) / sizes)
        wanted = less_terms(system.targets, trend.astype(FLOAT32), terms) / sizes
        solution.rounded_residual = worst(wanted - images, doubts)
    return solution
