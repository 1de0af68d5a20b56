"""Vecchia's factor of a kernel alone, and its posterior under observations of any precisions W.

``cpp/neighbours/latent.h`` has the method. The points are in the banded order, and arrays have a
row for each.
"""

from collections.abc import Collection, Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._runtime.errors import NotDefinite
from .._runtime.limits import require_memory
from .._runtime.native import core
from .._runtime.types import Array
from ..engines.cpu._vecchia import FEWER_NEIGHBOURS, NO_ROW, Slopes
from ._bands import BandedPattern
from ._index import NeighbourIndex

# The factorisation has broken down if it has to raise the logarithm of a pivot by more than this.
_MOST_RAISED = 1e-2
_MISFIT_TOLERANCE = 1e-9
_ARRAYS_OF_LINKS = 3  # The coefficients, the pulls, and the covariances behind a gradient.
_ARRAYS_OF_SOLVE = 10
# Dense columns pass through the factor in blocks of about so many entries, within these widths.
_ENTRIES_AT_ONCE, _FEWEST_COLUMNS, _MOST_COLUMNS = 1 << 23, 8, 64


class Breakdown(NotDefinite):
    """The incomplete factor is too far from the true one. A larger nugget mends that."""


@dataclass(frozen=True)
class Sums:
    """Weighted sums of the points, one in each row. Any of the points may be NO_ROW."""

    points: Array
    weights: Array

    def of(self, values: Array) -> Array:
        sums = np.zeros((len(self.points), values.shape[1]))
        core.gather_links(1, self.points, self.weights, values, sums)
        return sums

    def as_matrix(self, points: int) -> Any:
        """A sparse one, with a column for each of so many points."""
        from scipy.sparse import csr_array

        is_link = self.points != NO_ROW
        starts = np.r_[0, np.cumsum(is_link.sum(axis=1))].astype(self.points.dtype)
        links = self.weights[is_link], self.points[is_link], starts
        return csr_array(links, (len(self.points), points))


@dataclass(frozen=True)
class Backward:
    """The derivatives of a factor's log determinant."""

    of_coefficients: Array
    of_variances: Array
    posterior_variances: Array  # These are those in W.


class LatentFactor:
    """For the covariance ``K + diag(nugget)``.

    Attributes:
        log_determinant: That of ``I + K W``, for the precisions that it has last absorbed.
    """

    log_determinant: float

    def __init__(self, index: NeighbourIndex, pattern: BandedPattern, nugget: Array) -> None:
        what = f"A factor of {index.size:,} rows"
        require_memory(8 * _ARRAYS_OF_LINKS * pattern.links, what, FEWER_NEIGHBOURS)
        self._index, self._pattern, self._nugget = index, pattern, nugget
        self._graph, self._pulls = pattern.graph, np.empty(pattern.links)
        coefficients, variances = np.empty(pattern.links), []
        for own, table in zip(pattern.patterns, pattern.tables(coefficients), strict=True):
            regressions = index.regress(nugget, own, out=table)
            if not regressions.is_definite:
                raise Breakdown("A block of the covariance matrix is not positive definite.")
            variances.append(regressions.variances)
        self._variances = np.concatenate(variances)
        self._arrays = coefficients, self._variances, self._pulls

    def twin(self) -> "LatentFactor":
        """One with the same prior, for other precisions."""
        require_memory(16 * self._pattern.links, "A further factor", FEWER_NEIGHBOURS)
        twin = copy(self)
        twin._pulls = np.empty(self._pattern.links)
        twin._arrays = *self._arrays[:2], twin._pulls
        return twin

    def absorb(self, precisions: Array) -> None:
        """Take these as W. They may be zero."""
        self._precisions, self._informations = precisions, np.empty(len(precisions))
        coefficients, variances, pulls = self._arrays
        raised = self._graph.absorb(coefficients, variances, precisions, pulls, self._informations)
        gains = variances * self._informations
        self.log_determinant = float(np.log1p(gains).sum())
        if not (raised < _MOST_RAISED and np.isfinite(self.log_determinant)):
            raise Breakdown("The incomplete factor of the posterior has broken down.")
        self._own_variances = variances / (1 + gains)

    def means(self, observed: Array, tolerance: float = _MISFIT_TOLERANCE) -> tuple[Array, Array]:
        """The posterior means of some columns, and their standardised errors under the prior."""
        what = f"Solving for {observed.shape[1]:,} columns"
        require_memory(_ARRAYS_OF_SOLVE * observed.nbytes, what, "Fit fewer targets at once.")
        means, errors = np.empty((2, *observed.shape))
        absorbed = *self._arrays, self._informations, self._precisions
        if not self._graph.posterior_mean(*absorbed, observed, tolerance, means, errors):
            raise Breakdown("The incomplete factor of the posterior is a poor preconditioner.")
        return means, errors

    def step(self, forces: Array, errors: Array) -> tuple[Array, Array]:
        """As `posterior_step`, with the step's own errors. It overwrites the forces."""
        own_errors = np.empty(len(forces))
        self._graph.posterior_step(*self._arrays, self._informations, errors, forces, own_errors)
        return forces, own_errors

    def dual_coefficients(self, errors: Array) -> Array:
        """K⁻¹ times the column that has these standardised errors under the prior."""
        pattern, solved = self._pattern, (errors / np.sqrt(self._variances))[:, None]
        coef, tables = solved.copy(), pattern.tables(self._arrays[0])
        for own, table, part in zip(pattern.patterns, tables, pattern.parts(solved), strict=True):
            core.scatter_links(-1, own.neighbours, table, part, coef)
        return coef[:, 0]

    def backward(self, *, keeps_factor: bool) -> Backward:
        """Unless it `keeps_factor`, that has to absorb its precisions again before further use."""
        pulls = self._pulls.copy() if keeps_factor else self._pulls
        slopes = np.empty((2, self._index.size))
        self._graph.differentiate(*self._arrays[:2], pulls, self._informations, slopes)
        return Backward(pulls, *slopes)

    def slopes(
        self,
        backward: Backward,
        means: Array,
        errors: Array,
        weights: Array,
        names: Collection[str],
    ) -> Slopes:
        """Of the log determinant plus a weighted sum of some columns' squared errors.

        It overwrites the derivatives in the prior that `backward` holds.
        """
        pattern, solved = self._pattern, errors / np.sqrt(self._variances)[:, None]
        of_variances = backward.of_variances - np.einsum("ij,ij,j->i", solved, solved, weights)
        solved *= -2 * weights
        by_band, tables = [], pattern.tables(backward.of_coefficients)
        parts = tables, pattern.parts(of_variances), pattern.parts(solved)
        for own, of_links, of_rows, factors in zip(pattern.patterns, *parts, strict=True):
            core.add_link_dots(own.neighbours, factors, means, of_links)
            by_band.append(self._index.differentiate(self._nugget, own, of_links, of_rows, names))
        return Slopes.joined(by_band)

    def variances(self, sums: Sums, order: Array | None = None) -> Array:
        """Under the posterior. Sums that follow each other in `order` should lie together.

        Here, a point beyond the factor's own stands for an earlier sum, counted from there.
        """
        order = np.arange(len(sums.points)) if order is None else order.astype(np.intp)
        variances = np.empty(len(order))
        variances[order] = self._graph.variances_of_sums(
            *self._arrays, self._own_variances, sums.points, sums.weights, order
        )
        return variances

    def _ancestors(self, sums: Sums) -> Array:
        is_ancestor = np.zeros(self._index.size, bool)
        is_ancestor[sums.points[sums.points != NO_ROW]] = True
        self._graph.mark_ancestors(is_ancestor)
        return is_ancestor

    def _blocks(self, columns: int) -> Iterator[tuple[slice, Array]]:
        """Some of so many columns at a time, and zeros for them at each point."""
        size = self._index.size
        step = min(max(_ENTRIES_AT_ONCE // size, _FEWEST_COLUMNS), _MOST_COLUMNS)
        for start in range(0, columns, step):
            yield slice(start, start + step), np.zeros((size, min(step, columns - start)))

    def covariance(self, sums: Sums) -> Array:
        """Of the sums under the posterior. It is symmetric only up to rounding."""
        count, is_wanted = len(sums.points), self._ancestors(sums)
        wanted, covariance = np.flatnonzero(is_wanted), np.zeros((count, count))
        for some, values in self._blocks(count):
            units = np.eye(values.shape[1])
            core.scatter_links(1, sums.points[some], sums.weights[some], units, values)
            self._graph.collect(*self._arrays, values, is_wanted)
            values[wanted] *= self._own_variances[wanted, None]
            self._graph.spread(*self._arrays, values, is_wanted)
            core.gather_links(1, sums.points, sums.weights, values, covariance[:, some])
        return covariance

    def add_deviations(self, sums: Sums, draws: Array, rng: np.random.Generator) -> None:
        """Add to each column a draw of the sums, less their mean."""
        is_wanted = self._ancestors(sums)
        wanted = np.flatnonzero(is_wanted)
        roots = np.sqrt(self._own_variances[wanted, None])
        for some, values in self._blocks(draws.shape[1]):
            values[wanted] = roots * rng.standard_normal((len(wanted), values.shape[1]))
            self._graph.spread(*self._arrays, values, is_wanted)
            core.gather_links(1, sums.points, sums.weights, values, draws[:, some])
