"""The quadratic programmes of support vector machines, solved on a float64 matrix's tiles."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._runtime.native import core
from ..._runtime.types import Array
from .._protocol import Matrix
from ._tiled import native_of


@dataclass
class QuadraticProgramme:
    """Minimise ``bᵀ K b / 2 + linear · b``, keeping the sum of b in each group as it is at `start`.

    Each array has an entry for each variable, and a single number serves them all. Variable i
    belongs to row i modulo the number of rows. ``cpp/qp/qp.h`` states the problem in full.
    """

    limits: Array  # Each b lies between 0 and its limit, which may be negative.
    linear: Array | float = 0
    start: Array | float = 0
    groups: Array | int = 0  # 0 or 1.
    relative_to_margin: bool = False  # Whether the tolerance is a share of the solution's margin.

    def __post_init__(self) -> None:
        count = len(self.limits)
        self.linear = np.full(count, self.linear, float)
        self.start = np.full(count, self.start, float)
        self.groups = np.full(count, self.groups, np.intp)

    def solve(
        self, K: Matrix, options: "core.QuadraticOptions", report: Callable[[float], None] | None
    ) -> "core.Outcome":
        """`report` hears the gap."""
        return core.solve_quadratic(native_of(K), options, report, **vars(self))


@dataclass
class PairProgrammes:
    """A classifier's programme for each pair of classes, as ``cpp/models/pairs.h`` states them."""

    labels: Array  # The class of each row, counted from 0.
    limits: Array  # On the size of each row's coefficients.
    weights: Array  # Of each row in the calibration of probabilities.
    nu: float | None
    shuffle: Array  # A permutation of the rows if probabilities are wanted, and else empty.
    are_counts: bool  # Whether the weights count cases of samples that recur in several classes.
    coef: Array  # For the result: a row for each sample, and a column for each other class.

    def solve(
        self,
        K: Matrix,
        options: "core.QuadraticOptions",
        report: Callable[[int, float], None] | None,
    ) -> "core.PairFits":
        """`report` hears how many pairs are done, and the gap of another."""
        return core.fit_pairs(native_of(K), options, report, **vars(self))
