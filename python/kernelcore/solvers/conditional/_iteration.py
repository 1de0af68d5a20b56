"""Solves a conditional system in linear time, by rounds of conjugate gradients.

The steps multiply by a rough hierarchy, whose errors make the running residual drift from the true
one. So a round ends once that drift would show, and the next starts from a product that is as
accurate as the tolerance. Exact rows have the last word.

As in the direct solve, the steps see nuggets on the diagonal, and later rounds undo their effect.
"""

import math

import numpy as np

from ..._runtime.native import core
from ..._runtime.progress import Report, part_of, share_of_digits
from ..._runtime.types import Array
from ...engines.cpu._splines import Anchors
from ...linalg._cg import descend
from ...matrices._checked import CheckedProducts, least_entry_error, sampled_rows
from ...matrices._dense import row_norms
from ._flat import flat_noise, flat_preconditioner
from ._preconditioner import Preconditioner, neighbour_preconditioner
from ._rough import RoughProducts
from ._system import ConditionalSolution, ConditionalSystem, root_mean_squares

_MOST_STEPS = 1000  # For one group of targets.
_MOST_STEPS_OF_DIGIT = 100  # A round that gains no digit in so many ends the iteration.
_ENTRIES_OF_GROUP = 1 << 23
_NUGGET_GROWTH = 100  # Where even the sharpest products make the matrix indefinite.
# The shares of the tolerance that the running residual, and the error of a product, may have.
_RUNNING_SHARE, _PRODUCT_SHARE = 0.7, 0.3
_LEAST_DESCENT = 30  # A round lowers its running residual by at least this factor.
_LEAST_GAIN = 2  # It has stalled if the true one falls by less.
_ROUNDINGS_OF_PRODUCT = 4
# The direct solve gets its turn if iteration ends above this misfit, and above so many times the
# rounding error of a product.
_POOR_MISFIT, _ROUNDINGS_OF_POOR_MISFIT = 1e-6, 10


class GivenUp(Exception):
    """The direct solve is the better way."""


def _precondition(
    system: ConditionalSystem, anchors: Anchors, nuggets: Array
) -> tuple[Preconditioner, Array]:
    """The preconditioner, and the nuggets that it needs, which are at least those given."""
    raised = np.maximum(nuggets, flat_noise(system) - system.shift)
    if flat := flat_preconditioner(system, anchors, system.shift + raised):
        return flat, raised
    return neighbour_preconditioner(system, anchors, system.shift + nuggets), nuggets


class _Iteration:
    """Its targets, coefficients and misfits are in units of the targets' spreads."""

    def __init__(
        self, system: ConditionalSystem, anchors: Anchors, tol: float, funds: float, vectors: int
    ) -> None:
        self._system, self._anchors, self._tol, self._funds = system, anchors, tol, funds
        self._has_rival, self._steps_left = funds < math.inf, _MOST_STEPS
        self._K = system.matrix()
        self._rows = np.union1d(sampled_rows(len(system.shift)), anchors.rows())
        self._preconditioner, self._nuggets = _precondition(system, anchors, anchors.nuggets())
        resolution = self._preconditioner.resolution
        self._rough = RoughProducts(self._K, system.peak, resolution, tol, vectors)
        self._accurate = CheckedProducts(self._K, system.peak)

    def _retreat(self) -> None:
        """Make the matrix of the steps definite, after they have found that it is not."""
        self._steps_left -= _MOST_STEPS_OF_DIGIT
        if self._rough.sharpen():
            return
        if self._has_rival:
            raise GivenUp
        del self._preconditioner
        nuggets = _NUGGET_GROWTH * self._nuggets
        self._preconditioner, self._nuggets = _precondition(self._system, self._anchors, nuggets)

    def _multiply(self, vectors: Array) -> Array:
        self._funds -= self._rough.K.product_cost(len(vectors))
        if self._funds < 0:
            raise GivenUp
        coef = vectors.copy()
        self._anchors.expand(coef)
        images = self._rough.K.multiply(coef)
        images += self._system.shift * coef
        self._anchors.reduce(images)
        images += self._nuggets * vectors
        return images

    def _descend(self, misfits: Array, report: Report) -> tuple[Array, Array]:
        """A change of the coefficients, and the misfits that it seems to leave."""
        change, running, root = np.zeros(misfits.shape), misfits.copy(), misfits.shape[1] ** 0.5
        highest_floors = root_mean_squares(misfits) / _LEAST_DESCENT
        history: list[float] = []

        def are_unmet(active: Array, lengths: Array) -> Array:
            sizes, own = lengths / root, change[active]
            history.append(sizes.max())
            report(share_of_digits(history[-1], self._tol), f"misfit {history[-1]:.1e}")
            earlier = min(history[:-_MOST_STEPS_OF_DIGIT], default=math.inf)
            self._steps_left = self._steps_left - 1 if 10 * min(history) < earlier else 0
            blurs = self._rough.drift * row_norms(own) + root_mean_squares(self._nuggets * own)
            floors = np.minimum(blurs, highest_floors[active])
            return (sizes > np.maximum(_RUNNING_SHARE * self._tol, floors)) & (self._steps_left > 0)

        descend(self._multiply, self._preconditioner.apply, change, running, are_unmet)
        running += self._nuggets * change
        self._anchors.expand(change)  # To expand the sum of all changes would round it anew.
        return change, running

    def exact_misfits(self, targets: Array, coef: Array) -> tuple[Array, Array]:
        """At the checked rows, and the trend that goes with them."""
        rows, rest = self._rows, np.zeros(targets.shape)
        fitted = self._K.of_rows(rows).multiply(coef) + self._system.shift[rows] * coef[:, rows]
        rest[:, rows] = targets[:, rows] - fitted
        trend = self._anchors.reduce(rest)
        return rest[:, rows], trend

    def _measure(self, targets: Array, coef: Array, running: Array) -> tuple[Array, Array]:
        """The misfits, and their sizes. The running ones serve if the exact rows bear them out."""
        sizes = root_mean_squares(running)
        if sizes.max() <= self._tol:
            drifts = self.exact_misfits(targets, coef)[0] - running[:, self._rows]
            sizes = np.hypot(sizes, root_mean_squares(drifts))
            if sizes.max() <= self._tol:
                return running, sizes
        allowed = np.full(len(coef), _PRODUCT_SHARE * self._tol)
        images, doubts = self._accurate.multiply(coef, allowed)
        misfits = targets - images - self._system.shift * coef
        self._anchors.reduce(misfits)
        return misfits, np.hypot(root_mean_squares(misfits), doubts)

    def _roundings(self, coef: Array) -> Array:
        """Of each product, at a typical point."""
        return _ROUNDINGS_OF_PRODUCT * least_entry_error(self._system.peak) * row_norms(coef)

    def refine(self, targets: Array, report: Report) -> tuple[Array, Array]:
        """The best coefficients that the rounds reach, and the sizes of their misfits."""
        coef, misfits, self._steps_left = np.zeros(targets.shape), targets.copy(), _MOST_STEPS
        self._anchors.reduce(misfits)
        sizes = root_mean_squares(misfits)
        todo = np.flatnonzero(sizes > self._tol)
        while todo.size and self._steps_left > 0:
            try:
                change, running = self._descend(misfits[todo], report)
            except np.linalg.LinAlgError:
                self._retreat()
                continue
            trial = coef[todo] + change
            left, reached = self._measure(targets[todo], trial, running)

            # A target that has stalled goes on only if the rough products were to blame.
            goes_on, drifts = _LEAST_GAIN * reached < sizes[todo], root_mean_squares(left - running)
            is_blurred = drifts > np.maximum(self._roundings(trial), reached / _LEAST_GAIN)
            if (is_blurred & ~goes_on).any() and self._rough.sharpen():
                goes_on |= is_blurred
            elif left is not running:
                self._rough.drift = float(np.max(drifts / row_norms(change)))

            is_better = reached < sizes[todo]
            better = todo[is_better]
            coef[better], misfits[better] = trial[is_better], left[is_better]
            sizes[better] = reached[is_better]
            todo = todo[goes_on & (sizes[todo] > self._tol)]
        floors = _ROUNDINGS_OF_POOR_MISFIT * self._roundings(coef)
        if self._has_rival and np.any(sizes > np.maximum(max(self._tol, _POOR_MISFIT), floors)):
            raise GivenUp
        return coef, sizes


def iterate(
    system: ConditionalSystem,
    anchors: Anchors,
    targets: Array,
    tol: float,
    rival_cost: float,
    report: Report,
) -> ConditionalSolution:
    """The targets go in groups, which keeps the memory of many near that of the result.

    Raises:
        GivenUp: `rival_cost` is finite, and iteration has spent it or has run into trouble.
    """
    count, n = targets.shape
    groups = np.array_split(np.arange(count), min(count, math.ceil(count * n / _ENTRIES_OF_GROUP)))
    iteration = _Iteration(system, anchors, tol, rival_cost, vectors=len(groups[0]))
    coef, trend = np.empty((count, n)), np.empty((count, len(system.monomials.powers)))
    spreads, misfits = core.spreads(targets)[:, None], np.empty(count)
    for number, group in enumerate(groups):
        scaled = targets[group] / spreads[group]
        own_report = part_of(report, number / len(groups), (number + 1) / len(groups))
        coef[group], misfits[group] = iteration.refine(scaled, own_report)
        trend[group] = iteration.exact_misfits(scaled, coef[group])[1]
    coef *= spreads
    return ConditionalSolution(coef, trend * spreads, float(misfits.max()))
