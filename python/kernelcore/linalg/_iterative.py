"""Kernel ridge by iteration, and the judgement of when that pays.

Costs are counted in multiply-adds of the micro-kernel. They do not depend on the thread count, so
neither does the choice.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._limits import available_memory
from .._progress import Report, share_of_digits
from .._types import Array
from ..kernels._matrix import KernelMatrix
from ._cg import Operator, conjugate_gradients
from ._dense import lengths, row_norms
from ._pivoted import PivotedFactor
from ._preconditioners import low_rank, narrow, narrow_noise
from ._ridge import RidgeSystem

_READ, _WRITE = 20, 40  # A float64 from memory, and to fresh memory.
_PROBE = 0.05  # The share of a direct solve that finding out about the spectrum may cost.
_MOST_STEPS = 10_000
_EPS = np.finfo(float).eps


@dataclass
class Solution:
    coef: Array
    intercept: Array
    residual: float
    converged: bool  # To the tolerance, or to the rounding error that a direct solve has too.


def entry_cost(system: RidgeSystem) -> float:
    return 1.3 * system.K.native.work() + 8


def direct_cost(system: RidgeSystem) -> float:
    """Of a Cholesky solve and its residual, or infinity if it does not fit in memory."""
    n, size = system.K.shape[0], system.K.dtype.itemsize
    if n * n * size > 0.9 * available_memory():
        return math.inf
    return size / 8 * (n**3 / 5 + n * n * (entry_cost(system) + _WRITE))


class Iteration:
    def __init__(self, system: RidgeSystem, tol: float, rival: float, report: Report) -> None:
        """It gives up rather than cost more than `rival`."""
        self.system, self.tol, self.rival, self.report = system, tol, rival, report
        self.K, self.n = system.K.widened(), system.K.shape[0]
        self.room, self.columns = available_memory(), len(system.targets)
        self.entry = entry_cost(system)
        self.keep = self.K.worth_keeping()
        self.keeping = self.n**2 / 2 * (self.entry + 2 * _WRITE) if self.keep else 0
        self.product = self.n**2 / 2 * ((2 * _READ if self.keep else self.entry) + 4 * self.columns)
        self.room -= 8 * self.n**2 * self.keep
        self.shift, self.diagonal = system.shift, self.K.diagonal()
        self.typical_shift = 1 / np.mean(1 / np.maximum(self.shift, 1e-300))

    def _steps(self, error: float) -> float:
        """Expected, if the preconditioner is off by about this much in norm."""
        digits = math.log10(1 / self.tol)
        return 2 + digits * (0.2 + 1.2 * math.sqrt(min(error / self.typical_shift, 1e12)))

    def _step_cost(self, rank: int) -> float:
        return self.product + 2 * self.n * rank * (_READ + self.columns)

    def _grow(self, factor: PivotedFactor, rival: float) -> float:
        """Grow while that saves more than it costs. Returns the cost still to come."""
        cost = math.inf
        while not factor.finished:
            self.report(0, f"preconditioner of rank {factor.rank}")
            error = factor.grow()
            spent = self.n * factor.rank * (factor.rank / 1.5 + 2 * (self.entry + _WRITE))
            iterating = self._steps(error) * self._step_cost(factor.rank)
            cost = self.keeping + self.n * factor.rank**2 / 1.8 + iterating
            if iterating < 2 * spent or (cost > rival and spent > _PROBE * rival):
                break
        return math.inf if factor.indefinite else cost

    def _low_rank(self, factor: PivotedFactor) -> Operator:
        # Below this shift, Woodbury's identity cancels.
        least = 100 * _EPS * self.diagonal.sum() + 1e-300
        return low_rank(factor.rows, np.maximum(self.shift, least))

    def _attempts(self) -> Iterator[tuple[Operator, float, float]]:
        """Preconditioners, each with its cost for a step and the cost of the next best way."""
        n, narrow_step = self.n, self.product + self.n**2 * (_READ / 2 + self.columns)
        narrow_cost = self.keeping + n**3 / 10 + n * n / 2 * (self.entry + _WRITE)
        narrow_cost += self._steps(narrow_noise(self.diagonal)) * narrow_step
        if 4 * n * n > 0.8 * self.room or not self.diagonal.max() > 0:
            narrow_cost = math.inf
        rival = min(self.rival, narrow_cost)
        capacity = int(max(16, min(20 * n**0.5, 0.4 * self.room / (8 * n))))
        factor = PivotedFactor(self.K, capacity, np.random.default_rng(0))
        cost = self._grow(factor, rival)
        if cost < rival or rival == math.inf:
            yield self._low_rank(factor), self._step_cost(factor.rank), rival
        if factor.indefinite and self.rival < math.inf:
            return
        del factor
        if narrow_cost < self.rival:
            self.report(0, "float32 factor")
            yield narrow(self._kept(), self.diagonal, self.shift), narrow_step, self.rival

    def _kept(self) -> KernelMatrix:
        if self.keep:
            self.K, self.keep = self.K.stored("Fit on fewer rows."), False
        return self.K

    def _iterate(self, precondition: Operator, step_cost: float, rival: float) -> Solution:
        system, K, history = self.system, self._kept(), [0.0]

        def proceed(step: int, residual: float) -> bool:
            self.report(share_of_digits(residual, self.tol), f"residual {residual:.1e}")
            history.append(max(history[-1], share_of_digits(residual, self.tol)))
            rate = (history[-1] - history[step // 2]) / (step - step // 2)
            slow = step * step_cost > 0.1 * rival and (1 - history[-1]) * step_cost > rate * rival
            return step < min(_MOST_STEPS, 100 + 10 * self.n) and not slow

        def centre(rows: Array) -> Array:
            return rows - rows.mean(axis=1, keepdims=True) if system.fit_intercept else rows

        targets = system.targets.astype(float)
        means = targets.mean(axis=1) * system.fit_intercept
        targets -= means[:, None]
        sizes = lengths(targets)
        coef, rest, converged = conjugate_gradients(
            lambda rows: K.multiply(rows) + self.shift * rows,
            _summing_to_zero(precondition, self.n) if system.fit_intercept else precondition,
            targets / sizes[:, None],
            self.tol,
            project=centre,
            noise=_EPS * float(np.hypot.reduce(self.diagonal)),
            proceed=proceed,
        )
        intercept = means + sizes * rest.mean(axis=1) * system.fit_intercept
        residual = np.max(row_norms(centre(rest)) * sizes / lengths(system.targets))
        return Solution(coef * sizes[:, None], intercept, float(residual), converged)

    def solve(self) -> Solution | None:
        """The best that was reached, or None if it did not pay or the matrix is indefinite."""
        best = None
        try:
            for attempt in self._attempts():
                solution = self._iterate(*attempt)
                del attempt  # Frees one preconditioner before the next is made.
                if solution.converged:
                    return solution
                best = solution if best is None or solution.residual < best.residual else best
        except np.linalg.LinAlgError:
            pass
        return best


def _summing_to_zero(precondition: Operator, n: int) -> Operator:
    """The same preconditioner for the system with an intercept, whose solutions sum to zero."""
    ones = precondition(np.ones((1, n)))

    def constrained(residuals: Array) -> Array:
        free = precondition(residuals)
        return free - free.sum(axis=1, keepdims=True) / ones.sum() * ones

    return constrained
