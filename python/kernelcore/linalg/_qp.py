"""The quadratic programme of ``cpp/qp/qp.h``."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native import core
from .._types import Array
from ..kernels._matrix import KernelMatrix

ENDINGS = (None, "reached max_iter", "stalled")


@dataclass
class Programme:
    """Minimise ``bᵀ K b / 2 + linear · b``, keeping the sum of b in each group as it is at `start`.

    Each b lies between 0 and its entry of `limits`, which may be negative. Variable i belongs to
    row i modulo the number of rows.
    """

    limits: Array
    linear: Any = 0
    start: Any = 0
    groups: Any = 0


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


def _level(lower: Array, upper: Array, values: Array, gradient: Array) -> float:
    rises, falls = values < upper, values > lower
    if np.any(free := rises & falls):
        return float(gradient[free].mean())
    ends = [
        extreme(gradient[side])
        for extreme, side in ((np.min, rises), (np.max, falls))
        if side.any()
    ]
    return float(np.mean(ends or 0))


def solve_programme(
    K: KernelMatrix,
    programme: Programme,
    tol: float,
    cache_bytes: float,
    most_steps: int,
    shrinking: bool,
    report: Callable[[float], None],
) -> Optimum:
    n, limits = K.shape[0], programme.limits
    bounds = np.minimum(limits, 0), np.maximum(limits, 0)
    rows = np.arange(len(limits)) % n
    parts = rows, programme.groups, *bounds, programme.start, programme.linear
    table = np.array(np.broadcast_arrays(*parts), float)
    ending, steps, gap = core.solve_qp(
        table,
        n,
        lambda rows: K.subset(rows).native,
        tol,
        cache_bytes,
        most_steps,
        shrinking,
        report,
    )
    levels = [_level(*table[2:, table[1] == group]) for group in np.unique(table[1])]
    return Optimum(np.bincount(rows, table[4]), np.array(levels), steps, gap, ENDINGS[ending])
