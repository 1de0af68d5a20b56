"""The small blocks of a matrix that each point's neighbours pick out.

``cpp/neighbours/neighbours.h`` defines what is computed from them.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..._runtime.errors import NotDefinite
from ..._runtime.limits import allocate, require_memory
from ..._runtime.native import core
from ..._runtime.types import FLOAT64, Array, Samples
from ...formula._tree import Formula
from .._groups import Groups, count_of
from ._lowering import evaluate, evaluate_diagonal, lower
from ._points import Points, as_points
from ._slots import Slots

NO_ROW = -1
ROW = np.dtype(np.int32)
FEWER_NEIGHBOURS = "Use fewer neighbors."
_NOT_DEFINITE = "A block of the covariance matrix is not positive definite."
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

    def whitened(self, values: Array) -> Array:
        """The standardised errors of some columns, with a row for each of the pattern's."""
        errors = values.take(self.pattern.rows, axis=0)
        core.gather_links(-1, self.pattern.neighbours, self.coefficients, values, errors)
        errors /= np.sqrt(self.variances)[:, None]
        return errors

    def definite(self) -> "Regressions":
        if not self.is_definite:
            raise NotDefinite(_NOT_DEFINITE)
        return self


@dataclass(frozen=True)
class Slopes:
    """Derivatives, each with a row for each run of consecutive rows of a pattern."""

    of_kernel: dict[str, Array] = field(default_factory=dict)
    # In the logarithm of a factor on the noise, with a column for each group of points.
    of_noise: Array = field(default_factory=lambda: np.empty((0, 1)))

    @classmethod
    def read(cls, slots: Slots, sums: Array, noise_groups: Groups | None) -> "Slopes":
        sums = sums.reshape(-1, slots.count + count_of(noise_groups))
        return cls(slots.read(sums), sums[:, slots.count :])

    @classmethod
    def joined(cls, parts: Sequence["Slopes"]) -> "Slopes":
        names = parts[0].of_kernel
        of_kernel = {name: np.vstack([part.of_kernel[name] for part in parts]) for name in names}
        return cls(of_kernel, np.vstack([part.of_noise for part in parts]))

    def times(self, factor: float) -> "Slopes":
        of_kernel = {name: factor * runs for name, runs in self.of_kernel.items()}
        return Slopes(of_kernel, factor * self.of_noise)

    def adding_up_to(self, other: "Slopes") -> "Slopes":
        """With the differences between its own runs, and the totals of the other's."""

        def moved(own: Array, wanted: Array) -> Array:
            return own - own.mean(axis=0) + wanted.sum(axis=0) / len(own)

        of_kernel = {
            name: moved(own, other.of_kernel[name]) for name, own in self.of_kernel.items()
        }
        return Slopes(of_kernel, moved(self.of_noise, other.of_noise))


@dataclass(frozen=True)
class Whitened:
    errors: Array  # Standardised, with a row for each of the pattern's and a column for each draw.
    log_determinant: float
    slopes: Slopes = field(default_factory=Slopes)  # Of the log likelihood of the draws.


@dataclass(frozen=True)
class Inducing:
    """Some samples, and the Cholesky factor of their matrix."""

    samples: Samples
    factor: Array

    @classmethod
    def of(cls, formula: Formula, samples: Samples, jitter: float) -> "Inducing":
        """With so much more on the diagonal, as if their values were a little noisy."""
        factor = evaluate(formula, samples, samples, FLOAT64)
        np.einsum("ii->i", factor)[:] += jitter
        if core.cholesky(factor, np.zeros(len(factor))) >= 0:
            raise NotDefinite(_NOT_DEFINITE)
        core.zero_upper(factor)
        return cls(samples, factor)


def new_table(rows: int, width: int) -> Array:
    return allocate(rows, width, ROW, "table of neighbors", FEWER_NEIGHBOURS)


class SmallBlocks:
    """Of float64 points under a native formula, less what any inducing samples explain of it."""

    def __init__(self, formula: Formula, points: Points, inducing: Inducing | None = None) -> None:
        # Blocks are read from floats, which each of the core's threads would otherwise make.
        self.formula, self.points, self.size = formula, points.as_floats(), points.shape[0]
        self.inducing, self._basis = inducing, np.empty(0)

    @property
    def basis(self) -> Array | None:
        """A row for each point. Their products are what the inducing samples explain."""
        if self.inducing and not self._basis.size:
            basis = allocate(
                self.size, len(self.inducing.factor), FLOAT64, "basis", FEWER_NEIGHBOURS
            )
            inducing = as_points(self.inducing.samples, FLOAT64)
            lower(self.formula, self.points, inducing).store(basis, True)
            core.solve_triangular(self.inducing.factor, False, basis)
            self._basis = basis
        return self._basis if self.inducing else None

    def _matrix(self) -> "core.Matrix":
        return lower(self.formula, self.points, self.points)

    def variances(self) -> Array:
        variances, basis = evaluate_diagonal(self.formula, self.points), self.basis
        return variances if basis is None else variances - np.einsum("ij,ij->i", basis, basis)

    def most_correlated(self, rows: Array, candidates: Array, count: int) -> Array:
        """For each of these points, the best among its row of candidates."""
        chosen = new_table(len(rows), min(count, candidates.shape[1]))
        core.most_correlated(self._matrix(), self.basis, self.variances(), rows, candidates, chosen)
        return chosen

    def regress(self, noise: Array, pattern: Pattern, out: Array | None = None) -> Regressions:
        """Under the covariance ``K + diag(noise)``. The coefficients may go to `out`."""
        _require_blocks(pattern)
        rows, table = pattern.rows, pattern.neighbours
        if out is None:
            out = allocate(
                len(rows), table.shape[1], FLOAT64, "table of coefficients", FEWER_NEIGHBOURS
            )
        variances = np.empty(len(rows))
        is_definite = core.regress(self._matrix(), self.basis, noise, rows, table, out, variances)
        return Regressions(pattern, out, variances, is_definite)

    def differentiate(
        self,
        noise: Array,
        pattern: Pattern,
        of_coefficients: Array,
        of_variances: Array,
        names: Collection[str],
        noise_groups: Groups | None = None,
    ) -> Slopes:
        """Carry derivatives in those regressions on, as `differentiate_regressions` does."""
        slots = Slots(names)
        matrix = lower(self.formula, self.points, self.points, slots)
        given = pattern.rows, pattern.neighbours, of_coefficients, of_variances
        sums = core.differentiate_regressions(
            matrix, self.basis, noise, *given, slots.count, noise_groups
        )
        return Slopes.read(slots, sums, noise_groups)

    def whiten(
        self,
        noise: Array,
        pattern: Pattern,
        values: Array,
        names: Collection[str] = (),
        columns: int = 0,
        noise_groups: Groups | None = None,
    ) -> Whitened:
        """The columns of `values`, as draws with that covariance.

        The derivatives are in the named parameters, and for so many of the first columns.
        """
        _require_blocks(pattern)
        slots = Slots(names)
        matrix = lower(self.formula, self.points, self.points, slots)
        errors = np.empty((len(pattern.rows), values.shape[1]))
        given = noise, pattern.rows, pattern.neighbours, values
        is_definite, log_determinant, sums = core.likelihood(
            matrix, self.basis, *given, errors, slots.count, noise_groups, columns
        )
        if not is_definite:
            raise NotDefinite(_NOT_DEFINITE)
        return Whitened(errors, log_determinant, Slopes.read(slots, sums, noise_groups))


def _require_blocks(pattern: Pattern) -> None:
    size = pattern.neighbours.shape[1] + 1
    count = core.max_threads() * _TRIANGLES_OF_THREAD * 8 * 8 * size**2 / 2
    require_memory(count, f"Working on blocks of {size:,} rows", FEWER_NEIGHBOURS)
