"""What a Gaussian process is conditioned on, in the units in which it is modelled."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._input.samples import cast
from ..._runtime.types import FLOAT64, Array, Samples
from ...matrices._dense import inner, lengths, norms
from ...matrices._sources import Source
from ...solvers._polynomial import Estimate
from .likelihoods._likelihood import of_rows
from .prior._by_output import AnyDesign, DesignByOutput
from .prior._fitted_trend import FittedTrend
from .prior._outputs import Outputs
from .prior._trend import Design

_ROUNDING = 1e-14  # A residual of the trend below this share of the target is rounding error.
_MISS_OF_CONSTANT = 1e-9
# A subset of the rows keeps the trend if it has so many rows for each term. It keeps those
# combinations of the terms whose squared length is above this share of the largest.
_ROWS_FOR_TERM, _LEAST_KEPT_SHARE = 4, 1e-6


@dataclass
class Observations:
    """A target is ``mean + scale (values + start · design)``, with its own row of each."""

    samples: Samples
    values: Array  # A row for each target, and then one for each term of the design.
    means: Array
    scales: Array
    design: AnyDesign
    start: Array  # The trend by ordinary least squares, which is taken out beforehand.
    has_all_rows: bool = True  # Whether the samples are all those that the model keeps.
    # Where a link lies between f and y, nothing can be taken out of the targets. What is known of
    # f is then here, with `start` in it.
    offsets: Array | float = 0.0
    # Unless it is 0, a search maximises the restricted likelihood of `inference/_restricted.py`.
    vagueness: float = 0.0

    @classmethod
    def of(
        cls,
        samples: Samples,
        y: Array,
        *,
        weights: Array | None = None,
        normalize: bool = False,
        trend: Any = None,
        kernel: Any = None,
        outputs: Outputs | None = None,
        shares_scale: bool = False,
        detrends: bool = True,
    ) -> "Observations":
        """If it `shares_scale`, all targets are divided by the largest of their spreads."""
        samples = cast(samples, FLOAT64)
        targets = np.array(y.T, float, order="C", ndmin=2)
        means, scales = np.zeros(len(targets)), np.ones(len(targets))
        if normalize:
            varies = np.ptp(targets, axis=1) > 0
            shares = np.ones(len(y)) if weights is None else weights / weights.max()
            means = np.where(varies, np.average(targets, axis=1, weights=shares), targets[:, 0])
            spreads = lengths((targets - means[:, None]) * np.sqrt(shares)) / shares.sum() ** 0.5
            scales = np.where(varies, spreads, 1)
            if shares_scale and varies.any():
                scales[:] = spreads.max()
            targets = (targets - means[:, None]) / scales[:, None]
        design: AnyDesign
        if outputs is None or trend is None:
            design = Design.fitted(trend, samples, kernel)
        else:
            design = DesignByOutput.fitted(trend, samples, kernel, outputs)
        columns, start = design.columns(samples), np.empty((len(targets), 0))
        if columns.size and not detrends:
            start = np.zeros((len(targets), columns.shape[1]))
            targets = np.vstack([targets, columns.T])
        elif columns.size:
            start = inner(targets, columns.T)
            rest = targets - inner(start, columns)
            rest[norms(rest) < _ROUNDING * norms(targets)] = 0  # The trend fits those exactly.
            targets = np.vstack([rest, columns.T])
        return cls(samples, np.ascontiguousarray(targets), means, scales, design, start)

    @property
    def targets(self) -> Array:
        return self.values[: len(self.means)]

    @property
    def rows(self) -> int:
        return self.values.shape[1]

    @property
    def terms(self) -> Array:
        return self.values[len(self.means) :]

    @property
    def lost_rows(self) -> int:
        """How many fewer values of each target the evidence covers than there are rows."""
        return len(self.terms) if self.vagueness else 0

    @property
    def size(self) -> int:
        """The number of values that the evidence covers."""
        return len(self.means) * (self.rows - self.lost_rows)

    @property
    def own_centres(self) -> Samples:
        """The samples, if a posterior has to keep them itself."""
        return None if self.has_all_rows else self.samples

    def fitted_trend(self, estimate: Estimate) -> FittedTrend | None:
        """Given the estimate for `values`."""
        if not len(self.terms):
            return None
        return FittedTrend(self.design, self.start + estimate.coef, estimate.factor())

    def constant(self) -> Array | None:
        """The coefficients under which the design gives 1 at every row, if there are any."""
        coef = self.terms.sum(axis=1)
        misses = 1 - np.einsum("i,ij->j", coef, self.terms)
        return coef if np.abs(misses).max() < _MISS_OF_CONSTANT else None

    def subset(self, source: Source, rows: Array) -> "Observations":
        """Some rows, in rising order. They serve for a likelihood, and not for a forecast."""
        targets, columns = self.targets[:, rows], self.terms[:, rows]
        if _ROWS_FOR_TERM * len(columns) > len(rows):
            columns = columns[:0]  # The trend by least squares has been taken out already.
        elif len(columns) > 1:
            squares, vectors = np.linalg.eigh(columns @ columns.T)
            columns = vectors[:, squares > _LEAST_KEPT_SHARE * squares[-1]].T @ columns
        values = np.ascontiguousarray(np.vstack([targets, columns[columns.any(axis=1)]]))
        samples, offsets = source.training_subset(self.samples, rows), of_rows(self.offsets, rows)
        return replace(self, samples=samples, values=values, offsets=offsets)

    def for_forecasts(self, source: Source, rows: Array) -> "Observations":
        """Some rows, in rising order, under the same design."""
        samples, offsets = source.training_subset(self.samples, rows), of_rows(self.offsets, rows)
        values = self.values.take(rows, axis=1)
        return replace(self, samples=samples, values=values, offsets=offsets, has_all_rows=True)

    def reordered(self, order: Array) -> "Observations":
        """Of a native source."""
        values, offsets = self.values.take(order, axis=1), of_rows(self.offsets, order)
        return replace(self, samples=self.samples[order], values=values, offsets=offsets)

    def rescaled(self, factors: Array) -> "Observations":
        """With each target's scale multiplied by its factor."""
        values = self.values.copy()
        values[: len(factors)] /= factors[:, None]
        start = self.start / factors[:, None]
        return replace(self, values=values, scales=self.scales * factors, start=start)
