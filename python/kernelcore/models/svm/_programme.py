"""An SVM's quadratic programme, in the terms in which each machine states it."""

from dataclasses import dataclass

import numpy as np

from ..._runtime.native import core
from ..._runtime.types import Array
from ...matrices._protocol import Matrix, QuadraticProgramme

_FAILURES = {core.Ending.out_of_steps: "reached max_iter", core.Ending.stalled: "stalled"}


@dataclass
class Programme:
    """Minimise ``bᵀ K b / 2 + linear · b``, keeping the sum of b in each group as it is at `start`.

    Each b lies between 0 and its entry of `limits`, which may be negative. Variable i belongs to
    row i modulo the number of rows. The other fields are arrays like `limits`, or one number.
    """

    limits: Array
    linear: Array | float = 0
    start: Array | float = 0
    groups: Array | int = 0

    def on(self, rows: int) -> QuadraticProgramme:
        count = len(self.limits)
        return QuadraticProgramme(
            rows=np.arange(count, dtype=np.intp) % rows,
            groups=np.full(count, self.groups, np.intp),
            lower=np.minimum(self.limits, 0, dtype=float),
            upper=np.maximum(self.limits, 0, dtype=float),
            start=np.full(count, self.start, float),
            linear=np.full(count, self.linear, float),
        )


@dataclass
class Optimum:
    coef: Array  # For each row, the sum of its variables.
    levels: Array  # For each group, the gradient of its free variables.
    steps: int
    gap: float
    failure: str | None


def filled(total: float, limits: Array) -> Array:
    """Values that add up to `total`, each at its limit until that is reached."""
    return np.clip(total - np.cumsum(limits) + limits, 0, limits)


def _level(gradients: Array, rises: Array, falls: Array) -> float:
    """Given which variables of one group can still rise, and which can fall."""
    if np.any(free := rises & falls):
        return float(gradients[free].mean())
    ends = [
        extreme(gradients[side])
        for extreme, side in ((np.min, rises), (np.max, falls))
        if side.any()
    ]
    return float(np.mean(ends or 0))


def solve_programme(K: Matrix, programme: Programme, options: "core.QuadraticOptions") -> Optimum:
    problem = programme.on(K.shape[0])
    outcome = K.minimise(problem, options)
    values, gradients = outcome.values, outcome.gradients
    rises, falls = values < problem.upper, values > problem.lower
    members = (problem.groups == group for group in range(problem.groups.max() + 1))
    levels = np.array([_level(gradients, rises & own, falls & own) for own in members])
    coef = np.bincount(problem.rows, values)
    return Optimum(coef, levels, outcome.steps, outcome.gap, _FAILURES.get(outcome.ending))
