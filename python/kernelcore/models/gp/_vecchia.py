"""The solver of Vecchia's approximation, in time and memory linear in the rows."""

import math
from collections.abc import Collection

import numpy as np

from ..._runtime.types import FLOAT64, Array
from ...matrices._dense import finite, inner
from ...matrices._kept import KeptPoints
from ...matrices._neighbours import NeighbourIndex, Pattern, Whitened, distortion
from ._observations import Observations
from ._prior import NOISE, Prior
from ._repeats import Merged, Repeats
from ._trend import Estimate


class VecchiaSolver:
    """Attributes:
    samples: The distinct ones.
    merged: The observations of those, under the last prior.
    """

    estimate: Estimate
    merged: Merged

    def __init__(self, observations: Observations, neighbours: int) -> None:
        self.targets, self._terms = observations.targets, observations.terms
        self._values, self._count = np.ascontiguousarray(observations.values.T), neighbours
        self._repeats, self.samples = Repeats(observations.samples), observations.samples
        if len(self._repeats.firsts) < len(self._values):
            self.samples = self.samples[self._repeats.firsts]
        self._kept, self._outline = KeptPoints(), np.empty(0)
        self._pattern: Pattern | None = None

    def _index(self, prior: Prior) -> NeighbourIndex:
        index = prior.source.matrix(self.samples, FLOAT64, self._kept).neighbour_index()
        assert index is not None
        return index

    def adapt(self, prior: Prior, tolerance: float) -> bool:
        index = self._index(prior)
        outline = index.outline()
        # Correlations may have changed in ways that no distance shows.
        may_stay = tolerance > 0 or index.geometry().is_exact
        if self._pattern and may_stay and distortion(self._outline, outline) <= tolerance:
            return False
        self._pattern = None  # Its memory serves the next.
        self._pattern, self._outline = index.predecessors(self._count), outline
        return True

    def _whiten(self, prior: Prior, values: Array, names: list[str] | None = None) -> Whitened:
        if self._pattern is None:
            self.adapt(prior, 0)
        assert self._pattern is not None
        return self._index(prior).whiten(self.merged.noise, self._pattern, values, names)

    def _merge(self, prior: Prior) -> None:
        self.merged = self._repeats.merge(prior.noise.of_rows(len(self._values)), self._values)

    def _likelihood(self, whitened: Whitened, errors: Array) -> float:
        """`errors` has those of the residuals, whether by column or by row."""
        misfit = np.einsum("ij,ij->", errors, errors) + self._scatter()
        volume = len(self.targets) * (whitened.log_determinant + self.merged.log_determinant)
        total = misfit + volume + self.targets.size * math.log(2 * math.pi)
        return -0.5 * float(finite(np.array([total]))[0])

    def _scatter(self) -> float:
        """The design's columns are the same in all rows of a sample, so the trend adds nothing."""
        scatter = self.merged.scatter[:, : len(self.targets)]
        return float(np.einsum("ij,ij->", scatter, scatter))

    def condition(self, prior: Prior) -> float:
        self._merge(prior)
        whitened = self._whiten(prior, self.merged.values)
        rows = whitened.errors.T
        self.estimate = Estimate.of(inner(rows, rows[len(self.targets) :]))
        return self._likelihood(whitened, self.estimate.residuals(rows))

    def residuals(self) -> Array:
        """Of the distinct samples from the trend, with a column for each target."""
        return np.ascontiguousarray(self.estimate.residuals(self.merged.values.T).T)

    def differentiate(self, prior: Prior, names: Collection[str]) -> tuple[float, dict[str, Array]]:
        if self._terms:  # At its estimate, the likelihood has no slope along the trend.
            self.condition(prior)
        else:
            self._merge(prior)
        residuals = self.residuals() if self._terms else self.merged.values
        whitened = self._whiten(prior, residuals, [name for name in names if name != NOISE])
        slopes = dict(whitened.slopes)
        if NOISE in names:
            of_repeats = (self._scatter() - len(self.targets) * self.merged.freedom) / 2
            runs = whitened.noise_slopes
            slopes[NOISE] = (runs + of_repeats / len(runs)) / prior.noise.variance
        return self._likelihood(whitened, whitened.errors), slopes
