"""The small blocks of a matrix that each point's neighbours pick out.

``cpp/neighbours/neighbours.h`` defines what is computed from them.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ..._runtime.errors import NotDefinite
from ..._runtime.limits import allocate, require_memory
from ..._runtime.native import core
from ..._runtime.types import FLOAT64, Array
from ...formula._tree import Formula
from ._lowering import evaluate_diagonal, lower
from ._points import Points
from ._slots import Slots

NO_ROW = -1
ROW = np.dtype(np.int32)
_ADVICE = "Use fewer neighbors."
# A thread holds about this many triangles of eight blocks each.
_TRIANGLES_OF_THREAD = 6


@dataclass(frozen=True)
class Pattern:
    """Point ``rows[i]`` depends on the points in ``neighbours[i]``, of which any may be NO_ROW."""

    rows: Array
    neighbours: Array


@dataclass(frozen=True)
class Regressions:
    """For each row of the pattern: the coefficients of its neighbours, and the variance left."""

    pattern: Pattern
    coefficients: Array
    variances: Array
    is_definite: bool


@dataclass(frozen=True)
class Whitened:
    errors: Array  # Standardised, with a row for each of the pattern's and a column for each draw.
    log_determinant: float
    # The derivatives of the log likelihood of the draws. Each has a row for each run of consecutive
    # rows of the pattern.
    slopes: dict[str, Array]
    noise_slopes: Array  # In the logarithm of a factor on all the noise.


def new_table(rows: int, width: int) -> Array:
    return allocate(rows, width, ROW, "table of neighbors", _ADVICE)


class SmallBlocks:
    """Of float64 points under a native formula."""

    def __init__(self, formula: Formula, points: Points) -> None:
        # Blocks are read from floats, which each of the core's threads would otherwise make.
        self.formula, self.points, self.size = formula, points.as_floats(), points.shape[0]

    def _matrix(self) -> "core.Matrix":
        return lower(self.formula, self.points, self.points)

    def variances(self) -> Array:
        return evaluate_diagonal(self.formula, self.points)

    def most_correlated(self, rows: Array, candidates: Array, count: int) -> Array:
        """For each of these points, the best among its row of candidates."""
        chosen = new_table(len(rows), min(count, candidates.shape[1]))
        core.most_correlated(self._matrix(), self.variances(), rows, candidates, chosen)
        return chosen

    def regress(self, noise: Array, pattern: Pattern) -> Regressions:
        """Under the covariance ``K + diag(noise)``."""
        _require_blocks(pattern)
        rows, table = pattern.rows, pattern.neighbours
        width = table.shape[1]
        coefficients = allocate(len(rows), width, FLOAT64, "table of coefficients", _ADVICE)
        variances = np.empty(len(rows))
        is_definite = core.regress(self._matrix(), noise, rows, table, coefficients, variances)
        return Regressions(pattern, coefficients, variances, is_definite)

    def whiten(
        self,
        noise: Array,
        pattern: Pattern,
        values: Array,
        names: Collection[str] = (),
        columns: int = 0,
    ) -> Whitened:
        """The columns of `values`, as draws with that covariance.

        The derivatives are in the named parameters, and for so many of the first columns.
        """
        _require_blocks(pattern)
        slots = Slots(names)
        matrix = lower(self.formula, self.points, self.points, slots)
        errors = np.empty((len(pattern.rows), values.shape[1]))
        is_definite, log_determinant, sums = core.likelihood(
            matrix, noise, pattern.rows, pattern.neighbours, values, errors, slots.count, columns
        )
        if not is_definite:
            raise NotDefinite("A block of the covariance matrix is not positive definite.")
        sums = sums.reshape(-1, slots.count + 1)
        return Whitened(errors, log_determinant, slots.read(sums), sums[:, -1:])


def _require_blocks(pattern: Pattern) -> None:
    size = pattern.neighbours.shape[1] + 1
    count = core.max_threads() * _TRIANGLES_OF_THREAD * 8 * 8 * size**2 / 2
    require_memory(count, f"Working on blocks of {size:,} rows", _ADVICE)
