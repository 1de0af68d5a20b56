"""Solves a conditional system in linear time, by rounds of conjugate gradients.

The steps multiply by a rough hierarchy, which need only resolve the closest points. Its errors make
the running residual drift from the true one. So a round ends once that drift would show, and the
next starts from a product that is as accurate as the tolerance. Exact rows have the last word.

As in the direct solve, the steps see nuggets on the diagonal, and later rounds undo their effect.
"""

import math

import numpy as np

from ..._runtime import costs
from ..._runtime.native import core
from ..._runtime.progress import Report, part_of, share_of_digits
from ..._runtime.types import Array
from ...engines.cpu._splines import Anchors
from ...linalg._cg import descend
from ...matrices._approximation import within_entry_error
from ...matrices._checked import ERROR_PER_ENTRY_ERROR, CheckedProducts, sampled_rows
from ...matrices._dense import row_norms
from ._flat import flat_noise, flat_preconditioner
from ._preconditioner import neighbour_preconditioner
from ._system import ConditionalSolution, ConditionalSystem, root_mean_squares

_EPSILON = float(np.finfo(float).eps)
# One group of targets gets so many steps, and the second number to gain a digit.
_MOST_STEPS, _MOST_STEPS_OF_DIGIT = 1000, 80
_ENTRIES_OF_GROUP = 1 << 23
# The error of the rough entries, as a share of the preconditioner's resolution.
_ROUGH_SHARE = 1e-4
# Where the steps fail, that error shrinks by this factor. At its least, the nuggets grow by it.
_RETREAT = 100
# The shares of the tolerance that the running residual, and the error of a product, may have.
_RUNNING_SHARE, _PRODUCT_SHARE = 0.7, 0.3
# A round lowers its running residual by at least the first factor. It has stalled if the true one
# falls by less than the second.
_LEAST_DESCENT, _LEAST_GAIN = 30, 2
_ROUNDINGS_OF_PRODUCT = 4


class GivenUp(Exception):
    """The direct solve is the better way."""


class Iteration:
    """Its vectors are in units of the targets' spreads."""

    def __init__(
        self, system: ConditionalSystem, anchors: Anchors, tol: float, rival_cost: float
    ) -> None:
        """With a finite `rival_cost` it raises `GivenUp` on spending that, or on any trouble."""
        self._system, self._anchors, self._tol, self._funds = system, anchors, tol, rival_cost
        self._K, self._steps = system.matrix(), 0
        self._accurate = CheckedProducts(self._K, system.peak)
        self._rows = np.union1d(sampled_rows(len(system.shift)), anchors.rows())
        self._precondition(anchors.nuggets())

    def solve(self, targets: Array, report: Report) -> ConditionalSolution:
        """The targets go in groups, which keeps the memory of many near that of the result."""
        count, n = targets.shape
        groups = np.array_split(
            np.arange(count), min(count, math.ceil(count * n / _ENTRIES_OF_GROUP))
        )
        self._vectors = len(groups[0])
        self._plan_steps(_ROUGH_SHARE * self._preconditioner.resolution)
        spreads = core.spreads(targets)[:, None]
        coef, trend = np.empty((count, n)), np.empty((count, len(self._system.monomials.powers)))
        misfit = 0.0
        for number, group in enumerate(groups):
            self._report = part_of(report, number / len(groups), (number + 1) / len(groups))
            scaled = targets[group] / spreads[group]
            coef[group], misfits = self._refine(scaled)
            trend[group] = self._exact_misfits(scaled, coef[group])[1]
            misfit = max(misfit, float(misfits.max()))
        coef *= spreads
        return ConditionalSolution(coef, trend * spreads, misfit)

    def _precondition(self, nuggets: Array) -> None:
        system, anchors = self._system, self._anchors
        self._nuggets = np.maximum(nuggets, flat_noise(system) - system.shift)
        flat = flat_preconditioner(system, anchors, system.shift + self._nuggets)
        if flat and self._funds < math.inf and (self._nuggets > nuggets).any():
            raise GivenUp
        if not flat:
            self._nuggets = nuggets
        noise = system.shift + self._nuggets
        self._preconditioner = flat or neighbour_preconditioner(system, anchors, noise)

    def _plan_steps(self, entry_error: float) -> None:
        self._entry_error = max(entry_error, self._accurate.least_entry_error)
        use = costs.spline_steps(self._vectors)
        self._rough = within_entry_error(self._K, self._entry_error, use)
        # What a product is off by at each point, if the coefficients have a length of 1.
        self._drift = 0.0 if self._rough is self._K else ERROR_PER_ENTRY_ERROR * self._entry_error

    def _can_sharpen(self) -> bool:
        return self._rough is not self._K and self._entry_error > self._accurate.least_entry_error

    def _retreat(self) -> None:
        """From steps that have found the matrix indefinite."""
        if self._can_sharpen():
            return self._plan_steps(self._entry_error / _RETREAT)
        if self._funds < math.inf:
            raise GivenUp
        del self._preconditioner
        self._precondition(_RETREAT * self._nuggets)

    def _multiply(self, vectors: Array) -> Array:
        coef = vectors.copy()
        self._anchors.expand(coef)
        images = self._rough.multiply(coef)
        images += self._system.shift * coef
        self._anchors.reduce(images)
        images += self._nuggets * vectors
        return images

    def _descend(self, misfits: Array) -> tuple[Array, Array]:
        """A change of the coefficients, and the misfits that it seems to leave."""
        change, running, root = np.zeros(misfits.shape), misfits.copy(), misfits.shape[1] ** 0.5
        starts, worst = root_mean_squares(misfits), []

        def are_unmet(active: Array, lengths: Array) -> Array:
            sizes, own = lengths / root, change[active]
            worst.append(sizes.max())
            earlier = min(worst[:-_MOST_STEPS_OF_DIGIT], default=math.inf)
            self._steps = self._steps + 1 if 10 * min(worst) < earlier else _MOST_STEPS
            self._funds -= self._rough.product_cost(len(active))
            if self._funds < 0:
                raise GivenUp
            self._report(share_of_digits(sizes.max(), self._tol), f"misfit {sizes.max():.1e}")
            blur = self._drift * row_norms(own) + root_mean_squares(self._nuggets * own)
            floors = np.minimum(blur, starts[active] / _LEAST_DESCENT)
            goals = np.maximum(_RUNNING_SHARE * self._tol, floors)
            return (sizes > goals) & (self._steps < _MOST_STEPS)

        descend(self._multiply, self._preconditioner.apply, change, running, are_unmet)
        running += self._nuggets * change
        return change, running

    def _exact_misfits(self, targets: Array, coef: Array) -> tuple[Array, Array]:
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
            drifts = self._exact_misfits(targets, coef)[0] - running[:, self._rows]
            sizes = np.hypot(sizes, root_mean_squares(drifts))
            if sizes.max() <= self._tol:
                return running, sizes
        allowed = np.full(len(coef), _PRODUCT_SHARE * self._tol)
        images, doubts = self._accurate.multiply(coef, allowed)
        misfits = targets - images - self._system.shift * coef
        self._anchors.reduce(misfits)
        return misfits, np.hypot(root_mean_squares(misfits), doubts)

    def _refine(self, targets: Array) -> tuple[Array, Array]:
        """The best coefficients that the rounds reach, and the sizes of their misfits."""
        coef, misfits, self._steps = np.zeros(targets.shape), targets.copy(), 0
        self._anchors.reduce(misfits)
        sizes = root_mean_squares(misfits)
        todo = np.flatnonzero(sizes > self._tol)
        while todo.size and self._steps < _MOST_STEPS:
            try:
                change, running = self._descend(misfits[todo])
            except np.linalg.LinAlgError:
                self._steps += 1
                self._retreat()
                continue
            trial = coef[todo] + change
            self._anchors.expand(trial)
            left, reached = self._measure(targets[todo], trial, running)
            drifts = root_mean_squares(left - running)
            goes_on = _LEAST_GAIN * reached < sizes[todo]
            rounding = _ROUNDINGS_OF_PRODUCT * _EPSILON * self._system.peak * row_norms(trial)
            is_blurred = ~goes_on & (drifts > np.maximum(rounding, reached / _LEAST_GAIN))
            if is_blurred.any() and self._can_sharpen():
                self._plan_steps(self._entry_error / _RETREAT)
                goes_on |= is_blurred
            elif left is not running:
                self._drift = float(np.max(drifts / row_norms(change)))
            is_better = reached < sizes[todo]
            better = todo[is_better]
            coef[better], misfits[better] = trial[is_better], left[is_better]
            sizes[better] = reached[is_better]
            todo = todo[goes_on & (sizes[todo] > self._tol)]
        if self._steps >= _MOST_STEPS and self._funds < math.inf:
            raise GivenUp
        return coef, sizes
