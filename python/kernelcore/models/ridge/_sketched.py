"""Ridge regression on m centres in time n m, by conjugate gradients on its normal equations.

Summing those equations takes n m² / 2 steps. A sum over a sample of the rows is near enough to
precondition them, if each row is drawn in proportion to its leverage: the share of the fit that
rests on it alone. The leverages are estimated from a first, uniform sample, along a few random
directions (Cohen, Lee, Musco, Musco, Peng and Sidford, 2015). Each step then computes every entry
of the rows against the centres once.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._runtime import costs
from ..._runtime.native import core
from ..._runtime.progress import Report, share_of_digits
from ..._runtime.types import FLOAT64, Array, Samples
from ...engines._protocol import Matrix
from ...engines.cpu._tiled import multiply_twice
from ...linalg._cg import Measured, conjugate_gradients
from ...linalg._cholesky import factor_in_place
from ...matrices._dense import lengths, row_dots, row_exponents
from ...matrices._kept import KeptPoints
from ._normal_equations import NormalEquations

# The rows of the two samples, for each centre. With these, a step gains about 0.6 digits.
_FIRST_SAMPLE, _SECOND_SAMPLE = 4, 16
_DIRECTIONS = 12
# The error of the fitted values, as a share of their length.
_TOLERANCE = 1e-8
# The passes over the rows that this usually takes, with those for the leverages and the check.
_USUAL_PASSES = 16
# After its first steps, an iteration is given up if the error has not halved with each.
_STEPS_OF_GRACE = 3
_ROWS_AT_ONCE = 1 << 16
# Each task of a step has sums for every target. With more, those could outweigh the equations.
_MOST_TARGETS = 16


class _Sample(NamedTuple):
    factor: Array  # Cholesky's, of the sample's equations.
    fit: Array  # Their solution times the factor's transpose, with a row for each target.


class SketchedEquations:
    """The unknowns are the weights of the whitened features, and then the intercept, if any."""

    def __init__(
        self, equations: NormalEquations, X: Samples, weights: Array, alpha: float, intercept: bool
    ) -> None:
        self._equations, self._X, self._weights = equations, X, weights
        self._m, self._kept = len(equations.L), KeptPoints()
        self._penalties = np.append(np.full(self._m, alpha), [0.0] * intercept)

    def pays(self, targets: int) -> bool:
        """Whether it should be quicker than summing the equations."""
        n, m = len(self._weights), self._m
        sampled = (_FIRST_SAMPLE + _SECOND_SAMPLE) * m
        if not 0 < sampled < n or targets > _MOST_TARGETS:
            return False
        entry = self._matrix(slice(m)).entry_cost
        passes = _USUAL_PASSES * costs.normal_product(n, m, entry, targets)
        return costs.normal_equations(sampled, m, entry) + passes < costs.normal_equations(
            n, m, entry
        )

    def solve(self, targets: Array, report: Report) -> tuple[Array, Array] | None:
        """As `NormalEquations.solve`, for a row of each target. None if it does not converge."""
        rng, exponents = np.random.default_rng(0), row_exponents(targets)
        targets = np.ldexp(targets, -exponents)  # No residual then underflows.
        try:
            report(0, "sampling rows")
            sample = self._sample(self._weights, _FIRST_SAMPLE, targets, rng)
            sample = self._sample(self._leverages(sample.factor, rng), _SECOND_SAMPLE, targets, rng)
            unknowns = self._iterate(sample, targets, report)
        except np.linalg.LinAlgError:  # The penalty is lost in rounding.
            return None
        if unknowns is None:
            return None
        coef, intercepts = self._coefficients(unknowns)
        return np.ldexp(coef, exponents), np.ldexp(intercepts, exponents[:, 0])

    def _matrix(self, rows: slice) -> Matrix:
        source, centres = self._equations.source, self._equations.centres
        return source.cross(self._X[rows], centres, FLOAT64, self._kept)

    def _blocks(self) -> Iterator[tuple[slice, Matrix]]:
        for start in range(0, len(self._weights), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            yield rows, self._matrix(rows)

    def _coefficients(self, unknowns: Array) -> tuple[Array, Array]:
        """Of the centres, and the intercepts."""
        coef = _solved(self._equations.L, unknowns[:, : self._m], transposed=True)
        return coef, unknowns[:, self._m :].sum(axis=1)

    def _sample(
        self, importance: Array, rows_per_centre: int, targets: Array, rng: np.random.Generator
    ) -> _Sample:
        """The equations, estimated from rows that are drawn by their importance."""
        wanted, size = rows_per_centre * self._m, len(self._penalties)
        chances = importance / importance.sum() * wanted
        # A row is drawn at most once, so what the most important ones cannot use goes to the rest.
        certain = chances >= 1
        rest = chances[~certain].sum()
        if rest > 0:
            chances *= (wanted - np.count_nonzero(certain)) / rest
        drawn = np.flatnonzero(rng.random(len(chances)) < chances)
        weights = self._weights[drawn] / np.minimum(chances[drawn], 1)
        sums = self._equations.sums(self._X[drawn], targets.T[drawn], weights)
        sums = self._equations.whitened(sums)
        factor = sums[:size, :size]
        factor_in_place(factor, self._penalties)
        return _Sample(factor, _solved(factor, sums[self._m + 1 :, :size], transposed=False))

    def _leverages(self, factor: Array, rng: np.random.Generator) -> Array:
        """Up to a common factor."""
        directions = rng.normal(size=(_DIRECTIONS, len(factor)))
        coef, intercepts = self._coefficients(_solved(factor, directions, transposed=True))
        squares = np.empty(len(self._weights))
        for rows, K in self._blocks():
            values = K.multiply(coef)
            values += intercepts[:, None]
            squares[rows] = row_dots(values.T, values.T)
        return squares * self._weights

    def _gradients(self, unknowns: Array, targets: Array | None = None) -> Array:
        """Of half the penalised squared error. Without targets, this is the equations' product."""
        coef, intercepts = self._coefficients(unknowns)
        by_centre, by_intercept = np.zeros_like(coef), np.zeros(len(coef))
        for rows, K in self._blocks():
            errors = np.repeat(intercepts[:, None], K.shape[0], axis=1)
            if targets is not None:
                errors -= targets[:, rows]
            by_centre += multiply_twice(K, coef, self._weights[rows], errors)
            by_intercept += errors.sum(axis=1)
        by_feature = _solved(self._equations.L, by_centre, transposed=False)
        gradients = np.column_stack([by_feature, by_intercept])[:, : len(self._penalties)]
        return gradients + self._penalties * unknowns

    def _iterate(self, sample: _Sample, targets: Array, report: Report) -> Array | None:
        """Correct the sample's fit.

        The equations stand between the two halves of its factor, so that the length of a residual
        is about that of the error in the fitted values.
        """
        factor, fit = sample

        def multiply(rows: Array) -> Array:
            gradients = self._gradients(_solved(factor, rows, transposed=True))
            return _solved(factor, gradients, transposed=False)

        def proceed(step: int, residual: float) -> bool:
            report(share_of_digits(residual, _TOLERANCE), f"residual {residual:.1e}")
            return residual < 0.5 ** (step - _STEPS_OF_GRACE)

        slopes = self._gradients(_solved(factor, fit, transposed=True), targets)
        sides = _solved(factor, -slopes, transposed=False)
        sizes = lengths(np.hstack([fit, sides]))[:, None]
        correction, _, converged = conjugate_gradients(
            multiply,
            np.copy,
            sides / sizes,
            _TOLERANCE,
            measure=lambda rows: Measured(multiply(rows), np.zeros(len(rows))),
            proceed=proceed,
        )
        return _solved(factor, fit + correction * sizes, transposed=True) if converged else None


def _solved(lower: Array, rows: Array, *, transposed: bool) -> Array:
    rows = np.array(rows, order="C")
    core.solve_triangular(lower, transposed, rows)
    return rows
