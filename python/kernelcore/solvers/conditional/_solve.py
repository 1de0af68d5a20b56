"""The choice between a direct solve and iteration, and systems with too few monomials."""

import math
from contextlib import suppress

import numpy as np

from ..._runtime import costs
from ..._runtime.limits import require_memory, room_for
from ..._runtime.native import core
from ..._runtime.progress import Report, part_of
from ..._runtime.types import Array
from ..._runtime.warn import quiet
from ...engines._protocol import rows_of
from ...engines.cpu._splines import Anchors
from ...matrices._checked import CheckedProducts
from ...matrices._dense import inner
from ._iteration import GivenUp, iterate
from ._preconditioner import neighbour_count
from ._system import ConditionalSolution, ConditionalSystem, root_mean_squares

_BYTES_OF_POINT = 400  # In an iteration, beside those of its neighbours and its coefficients.
_ADVICE = "Use fewer points, or neighbors."
_MOST_BORDERED_ROUNDS = 3
# Adding up the solutions of a border loses digits, so they get this share of the tolerance.
_BORDER_SHARE = 0.1


@quiet
def _by_iteration(
    system: ConditionalSystem, anchors: Anchors, targets: Array, tol: float, report: Report
) -> ConditionalSolution | None:
    """None if the direct solve should take over."""
    (n, features), entry, count = system.points.shape, system.matrix().entry_cost, len(targets)
    direct_cost, direct_bytes = costs.spline_factorisation(n, entry, count), 8 * n * (n + 4 * count)
    is_far_slower = features <= core.MOST_GRID_AXES and n > costs.MOST_SPLINE_ROWS_OF_RIVAL
    if is_far_slower or direct_bytes > room_for(direct_bytes):
        direct_cost = math.inf
    neighbours = neighbour_count(system)
    if costs.spline_iteration(n, neighbours, features, entry, count) < direct_cost:
        size = n * (_BYTES_OF_POINT + 16 * neighbours + 8 * count)
        require_memory(size, f"A spline through {n:,} points", _ADVICE)
        report(0, "preconditioner")
        with suppress(GivenUp):
            return iterate(system, anchors, targets, tol, direct_cost, report)
    return None


def _with_all_monomials(
    system: ConditionalSystem, anchors: Anchors, targets: Array, tol: float, report: Report
) -> ConditionalSolution:
    is_large = targets.shape[1] > costs.DIRECT_SOLVE_ROWS
    if is_large and (solution := _by_iteration(system, anchors, targets, tol, report)):
        return solution
    report(0, "Cholesky factor")
    return ConditionalSolution(*anchors.solve(targets))


@quiet
def _with_few_monomials(
    system: ConditionalSystem, anchors: Anchors, targets: Array, tol: float, report: Report
) -> ConditionalSolution:
    """The matrix is then indefinite, but only in as many directions as there are anchors.

    So the coefficients are a solution with all monomials, plus a free number at each anchor. Those
    numbers must meet the conditions that remain, and must cancel the unwanted monomials.
    """
    K, rows, terms, count = system.matrix(), anchors.rows(), system.terms, len(targets)
    border = rows_of(K, rows)
    border[np.arange(len(rows)), rows] += system.shift[rows]
    moments = system.monomials.at(system.points.stored[rows])[:terms]
    unwanted, spreads = anchors.terms()[terms:], core.spreads(targets)
    accurate, share = CheckedProducts(K, system.peak), _BORDER_SHARE * tol
    best = ConditionalSolution(np.zeros(targets.shape), np.zeros((count, terms)), math.inf)
    misfits = targets
    for number in range(_MOST_BORDERED_ROUNDS):
        own_report = part_of(report, 1 - 0.5**number, 1 - 0.5 ** (number + 1))
        both = _with_all_monomials(system, anchors, np.vstack([misfits, border]), share, own_report)
        conditions = np.vstack([moments, both.trend[count:, unwanted].T])
        wanted = np.vstack([np.zeros((terms, count)), both.trend[:count, unwanted].T])
        free = np.ascontiguousarray(np.linalg.solve(conditions, wanted).T)
        coef = best.coef + both.coef[:count] - inner(free, both.coef[count:].T)
        coef[:, rows] += free
        trend = best.trend + (both.trend[:count] - inner(free, both.trend[count:].T))[:, :terms]
        fitted = accurate.multiply(coef, share * spreads)[0] + system.shift * coef
        system.monomials.first(terms).add(trend, system.points.stored, fitted)
        misfits = targets - fitted
        misfit = float(root_mean_squares(misfits / spreads[:, None]).max())
        has_stalled = not 2 * misfit < best.misfit
        if misfit < best.misfit:
            best = ConditionalSolution(coef, trend, misfit, both.is_singular)
        if has_stalled or misfit <= tol:
            break
    return best


def solve_conditional(
    system: ConditionalSystem, anchors: Anchors, targets: Array, tol: float, report: Report
) -> ConditionalSolution:
    """Iteration ends at a misfit of `tol`, or where rounding errors allow no better.

    The points determine the monomials of P, which the caller has seen from the system's `anchors`.

    Raises:
        numpy.linalg.LinAlgError: Without the monomials that the profile needs, it is singular.
    """
    if system.terms == len(system.monomials.powers):
        return _with_all_monomials(system, anchors, targets, tol, report)
    return _with_few_monomials(system, anchors, targets, tol, report)
