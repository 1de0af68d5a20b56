"""The solver of Vecchia's approximation, in time and memory linear in the rows."""

import math
from collections.abc import Collection
from functools import partial

import numpy as np

from ..._runtime.types import FLOAT64, Array
from ...matrices._dense import finite, inner
from ...matrices._kept import KeptPoints
from ...matrices._neighbours import NeighbourIndex, Pattern, Whitened, distortion
from ._observations import Observations
from ._prior import NOISE, Prior
from ._repeats import Merged, Repeats
from ._trend import Estimate

# The fewest rows whose conditionals stand for all in a rough likelihood.
_ROUGH_ROWS = 4096
# The maximin order begins with outliers. In more dimensions than this a random one may do better.
_FEW_DIMENSIONS = 4
_NO_PATTERN = Pattern(np.empty(0), np.empty(0))


class VecchiaSolver:
    """It chooses neighbours under one prior, and keeps them until it is asked to adapt.

    Attributes:
        samples: The distinct ones.
        merged: The observations of those, under the last prior.
    """

    merged: Merged

    def __init__(self, observations: Observations, neighbours: int, merges: bool = True) -> None:
        """It `merges` the rows of equal samples, which is right unless the kernel holds noise."""
        self.targets, self._count = observations.targets, neighbours
        self._values = np.ascontiguousarray(observations.values.T)
        self._repeats, self.samples = Repeats(observations.samples, merges), observations.samples
        if len(self._repeats.firsts) < len(self._values):
            self.samples = self.samples[self._repeats.firsts]
        terms = observations.terms
        self.estimate = Estimate(np.zeros((len(self.targets), terms)), np.eye(terms))
        self._kept, self._pattern = KeptPoints(), _NO_PATTERN
        self._outline, self._every = np.empty(0), 0

    def _index(self, prior: Prior) -> NeighbourIndex:
        index = prior.source.matrix(self.samples, FLOAT64, self._kept).neighbour_index()
        assert index is not None
        return index

    def adapt(self, prior: Prior, tolerance: float = 0, rough: bool = False) -> bool:
        index = self._index(prior)
        outline, every = index.outline(), max(1, rough * index.size // _ROUGH_ROWS)
        # Correlations may have changed in ways that no distance shows.
        may_stay = every == self._every and (tolerance > 0 or index.geometry().is_exact)
        if may_stay and distortion(self._outline, outline) <= tolerance:
            return False
        self._pattern, self._every = _NO_PATTERN, 0  # Its memory serves the next.
        self._pattern = index.predecessors(self._count, every)
        if every == 1 and index.geometry().spaces[0].shape[1] > _FEW_DIMENSIONS:
            patterns = self._pattern, index.predecessors(self._count, shuffled=True)
            self._pattern = min(patterns, key=partial(self._log_determinant, index, prior))
        self._outline, self._every = outline, every
        return True

    def _log_determinant(self, index: NeighbourIndex, prior: Prior, pattern: Pattern) -> float:
        """The lower it is, the less the approximation diverges from the process."""
        try:
            merged = self._merge(prior)
            return index.whiten(merged.noise, pattern, merged.values).log_determinant
        except ValueError:  # Indefinite, or overflowing.
            return math.inf

    def _merge(self, prior: Prior) -> Merged:
        return self._repeats.merge(prior.noise.of_rows(len(self._values)), self._values)

    @property
    def share(self) -> float:
        return len(self._pattern.rows) / self.samples.shape[0]

    def _scatter(self) -> float:
        """The design is the same in all rows of a sample, so the trend does not enter."""
        scatter = self.merged.scatter[:, : len(self.targets)]
        return float(np.einsum("ij,ij->", scatter, scatter))

    def _evaluate(self, prior: Prior, names: list[str], columns: int) -> tuple[float, Whitened]:
        """One pass, on the residuals from the last estimate of the trend, which it then corrects.

        So the likelihood is exact. Its slopes are those at the last estimate, and are exact too
        once the parameters have settled.
        """
        outputs, last = len(self.targets), self.estimate
        self.merged = self._merge(prior)
        values = self.merged.values
        if last.coef.any():
            values = np.hstack([last.residuals(values.T).T, values[:, outputs:]])
        index, values = self._index(prior), np.ascontiguousarray(values)
        whitened = index.whiten(self.merged.noise, self._pattern, values, names, columns)
        rows = whitened.errors.T
        correction = Estimate.of(inner(rows, rows[outputs:]))
        errors = correction.residuals(rows)

        of_pattern = np.einsum("ij,ij->", errors, errors) + outputs * whitened.log_determinant
        of_repeats = self._scatter() + outputs * self.merged.log_determinant
        constant = self.targets.size * math.log(2 * math.pi)
        total = finite(np.array([of_pattern + self.share * (of_repeats + constant)]))[0]
        self.estimate = Estimate(last.coef + correction.coef, correction.factor)
        return -0.5 * float(total), whitened

    def condition(self, prior: Prior) -> float:
        self.estimate = Estimate(np.zeros_like(self.estimate.coef), self.estimate.factor)
        return self._evaluate(prior, [], 0)[0]

    def differentiate(self, prior: Prior, names: Collection[str]) -> tuple[float, dict[str, Array]]:
        outputs = len(self.targets)
        value, whitened = self._evaluate(prior, [name for name in names if name != NOISE], outputs)
        slopes, runs = dict(whitened.slopes), whitened.noise_slopes
        if NOISE in names:
            of_repeats = self.share * (self._scatter() - outputs * self.merged.freedom) / 2
            slopes[NOISE] = (runs + of_repeats / len(runs)) / prior.noise.variance
        return value, slopes
