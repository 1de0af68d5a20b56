"""What a Gaussian process is conditioned on, in the units in which it is modelled."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._input.samples import cast, entries, is_numeric
from ..._runtime.types import FLOAT64, Array, Samples
from ...matrices._dense import inner, lengths, norms
from ._trend import Design

_ROUNDING = 1e-14  # A residual of the trend below this share of the target is rounding error.
# Bounds that were derived from a size outside this range could underflow or overflow.
_SMALLEST_SIZE, _LARGEST_SIZE = 1e-200, 1e200


class Sizes(NamedTuple):
    """The scales of the data, from which the default bounds of a search follow."""

    span: float  # The widest range of a feature, in the unit of the length scales.
    mean_square: float  # Of the targets.
    variance: float  # Of the targets.


def widest_range(samples: Samples) -> float:
    """The largest range of any feature, or 1 if the samples are not numbers."""
    numbers = entries(samples) if is_numeric(samples) else np.zeros(0)
    return float(np.ptp(numbers, axis=0).max()) if numbers.size else 1.0


@dataclass
class Observations:
    """A target is ``mean + scale (values + start · design)``, with its own row of each."""

    samples: Samples
    values: Array  # A row for each target, and then one for each column of the design.
    means: Array
    scales: Array
    design: Design
    start: Array  # The trend by ordinary least squares, which is taken out beforehand.

    @classmethod
    def of(
        cls,
        samples: Samples,
        y: Array,
        weights: Array,
        normalize: bool,
        trend: Any,
        labels: Any = False,
    ) -> "Observations":
        """`labels` marks the columns that hold the codes of categories."""
        samples, targets = cast(samples, FLOAT64), np.array(y.T, float, order="C", ndmin=2)
        means, scales = np.zeros(len(targets)), np.ones(len(targets))
        if normalize:
            varies, shares = np.ptp(targets, axis=1) > 0, weights / weights.max()
            means = np.where(varies, np.average(targets, axis=1, weights=shares), targets[:, 0])
            spreads = lengths((targets - means[:, None]) * np.sqrt(shares)) / shares.sum() ** 0.5
            scales = np.where(varies, spreads, 1)
            targets = (targets - means[:, None]) / scales[:, None]
        design = Design.fitted(trend, samples, labels)
        columns, start = design.columns(samples), np.empty((len(targets), 0))
        if columns.size:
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
    def terms(self) -> int:
        return self.start.shape[1]

    def sizes(self, stretch: float) -> Sizes:
        """The scales of the data. A scale that is zero or extreme is replaced by 1.

        `stretch` converts distances between samples to the unit of the length scales.
        """
        span, targets = widest_range(self.samples), self.targets
        # The variance of a constant may be a rounding error.
        varies = np.ptp(targets, axis=1).any()
        sizes = stretch * span, np.mean(targets**2), varies * targets.var(axis=1).mean()
        return Sizes(*(s if _SMALLEST_SIZE < s < _LARGEST_SIZE else 1.0 for s in map(float, sizes)))
