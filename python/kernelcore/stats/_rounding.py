"""How far rounding can move a test's statistic, and so which permutations tie with the data.

On discrete data many permutations have exactly the observed statistic. Too small a tolerance would
let rounding decide whether they count, and too large a one would hide a faint signal. So the
tolerance follows the size of the terms that were in fact added up.
"""

from dataclasses import dataclass

import numpy as np

from .._runtime.types import Array
from ..engines._protocol import all_entries
from ..engines.cpu._tiled import TiledMatrix
from ..matrices._dense import finite
from ._matrices import spaced

_SAMPLED_ROWS = 48
# Statistics that differ by less than this share of their terms are equal but for rounding.
_TIE = 2.0**-44


@dataclass(frozen=True)
class Statistics:
    values: Array  # The first is that of the samples as they were given.
    terms: float  # About the sum of the sizes of the terms of one.

    def p_value(self) -> float:
        """The share of the values that reach the first."""
        tolerance = _TIE * np.abs(finite(np.append(self.values, self.terms))).max()
        return float(np.mean(self.values >= self.values[0] - tolerance))


@dataclass(frozen=True)
class Magnitude:
    """The typical size of the off-diagonal entries of a matrix."""

    size: float  # Their mean size.
    spread: float  # Their mean distance from their mean.
    peak: float = 0  # The largest diagonal entry that sums include, and then take away again.

    @classmethod
    def sampled(cls, K: TiledMatrix) -> "Magnitude":
        block = all_entries(K.subset(spaced(K.shape[0], _SAMPLED_ROWS)))
        return cls._of_values(block[np.tri(len(block), k=-1, dtype=bool)])

    @classmethod
    def _of_values(cls, values: Array) -> "Magnitude":
        return cls(float(np.abs(values).mean()), float(np.abs(values - values.mean()).mean()))

    def with_row_sums(self, sums: Array) -> "Magnitude":
        """Raise the estimate by the sums of all rows, which show rare rows that a sample misses."""
        of_rows = self._of_values(sums / len(sums))
        return Magnitude(max(self.size, of_rows.size), max(self.spread, of_rows.spread), self.peak)

    def with_diagonal(self, diagonal: Array) -> "Magnitude":
        """Raise the estimate for sums that include the diagonal and then subtract it.

        No entry exceeds the square root of the product of its two diagonal entries.
        """
        level = float(np.sqrt(diagonal).mean() ** 2 + diagonal.mean() / len(diagonal))
        return Magnitude(max(self.size, level), max(self.spread, level), float(diagonal.max()))

    def as_summed_by(self, form: TiledMatrix) -> "Magnitude":
        return self.with_diagonal(np.abs(form.diagonal())) if form.subtracts_diagonal else self

    def of_products(self, other: "Magnitude", rows: int) -> float:
        """Of the terms of a mean of entries times those of `other`, with either side centred."""
        return (
            self.size * other.spread + self.spread * other.size + self.peak * other.peak / rows**2
        )
