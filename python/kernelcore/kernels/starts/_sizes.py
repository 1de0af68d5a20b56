"""The sizes that the samples suggest for a formula's parameters, other than its amplitudes.

Each leaf is measured on the points that it sees, which are the images under the maps above it.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from ..._input.forms import as_dense, is_sparse
from ..._input.origins import spaced_rows, typical_row
from ..._input.samples import entries
from ..._runtime.types import FLOAT64, Array, Samples
from ...engines.cpu._distances import squared_distances
from ...engines.cpu._lowering import evaluate
from ...engines.cpu._points import Points
from ...engines.cpu._sides import PlacedLeaves, Sides
from ...formula._profiles import ADDITIVE_CHI2, Metric
from ...formula._tree import Formula, ProcessCallback, Profile
from ...formula._values import Lengths, Rate, Value

_PROBES = 48  # Distances are measured from so many rows.
_TAIL = 0.1  # This share of a column's distinct values at each end does not count in its spread.
_ROUNDING = 1e-14  # A column that varies by less than this share of its values is constant.
_SAME_PLACE = 1e-7  # Rows are copies if they are closer than this share of a typical distance.
_FINEST_ON_CIRCLE = 0.3  # The shortest length scale on the unit circle that is worth a start.
_MOST_PERIODIC_COLUMNS = 16
_MOST_SORTED_SPARSE_COLUMNS = 1000  # With more, the spread of each is its whole range.


@dataclass
class Width:
    """A parameter that sets how far the kernel reaches, or the entries of one from `first` on.

    Attributes:
        coordinates: Those at which a typical pair of rows is one length scale apart. An entry for a
            constant column is NaN.
        power: The parameter is proportional to this power of the reach.
        finest: The distance between neighbouring rows, as a share of that of a typical pair.
        columns: The samples that it reads, if it has an entry for each of their columns.
    """

    name: str
    coordinates: Array
    finest: float
    power: float = 1
    first: int = 0
    columns: Samples = None


@dataclass
class Cycle:
    """The columns along which a period repeats, and the name of its kernel's length scale."""

    columns: Array
    length: str


@dataclass
class Sizes:
    """Widths, the cycle of each period, and the values of other parameters."""

    widths: list[Width] = field(default_factory=list)
    cycles: dict[str, Cycle] = field(default_factory=dict)
    others: dict[str, float] = field(default_factory=dict)


def _ranges(samples: Samples) -> Array:
    return as_dense(samples.max(axis=0) - samples.min(axis=0)).ravel()


def column_spreads(samples: Samples, rows: Array, reach: float = 0) -> Array:
    """The range of each column's distinct values in these rows, without its tails.

    So neither a sentinel nor a value that most rows share has a say. A constant column gets NaN.
    The tails count as far as they lie within `reach` times that range of it. For evenly spread
    values that gives their extent, which varies far less from sample to sample.
    """
    if is_sparse(samples) and samples.shape[1] > _MOST_SORTED_SPARSE_COLUMNS:
        spreads = _ranges(samples)
        return np.where(spreads > 0, spreads, np.nan)
    ordered = np.sort(as_dense(samples[rows]), axis=0)
    ranks = np.zeros(ordered.shape, np.intp)
    np.cumsum(ordered[1:] > ordered[:-1], axis=0, out=ranks[1:])
    tails, columns = (_TAIL * ranks[-1] + 0.5).astype(np.intp), np.arange(ordered.shape[1])
    low = ordered[np.argmax(ranks >= tails, axis=0), columns]
    high = ordered[np.argmax(ranks >= ranks[-1] - tails, axis=0), columns]
    margins = reach * (high - low)
    low, high = np.maximum(low - margins, ordered[0]), np.minimum(high + margins, ordered[-1])
    spreads, floors = high - low, _ROUNDING * np.abs(high)
    if (is_level := spreads <= floors).any():  # The few rows that differ may have been left out.
        spreads[is_level] = _ranges(samples)[is_level]
    return np.where(spreads > floors, spreads, np.nan)


def over_units(samples: Samples, units: Array) -> Samples:
    """Each column over its unit, about an origin that keeps the digits of the differences."""
    if not is_sparse(samples):
        return (samples - typical_row(spaced_rows(samples))) / units
    scaled = samples.copy()
    scaled.data /= units[scaled.indices]
    return scaled


def _median(values: Array) -> float:
    """It reorders the values."""
    values.partition(len(values) // 2)
    return float(values[len(values) // 2])


class _Survey:
    """Measures the distances that leaves see among some distinct rows."""

    def __init__(self, names: Collection[str], rows: Array, distinct: int) -> None:
        self._names, self._rows, self._distinct = names, rows, distinct
        self.sizes = Sizes()

    def _periodic(self, length: Value, period: Value, points: Points) -> None:
        if length.name in self._names:
            coordinates = np.zeros(np.size(length.number))
            self.sizes.widths.append(Width(length.name, coordinates, _FINEST_ON_CIRCLE))
        if period.name in self._names:
            columns = points.samples[:, :_MOST_PERIODIC_COLUMNS]
            self.sizes.cycles[period.name] = Cycle(as_dense(columns), length.name)

    def of_profile(self, profile: Profile, sides: Sides) -> None:
        sides, circle = sides.unwound()
        points, scales, metric = sides.X.numeric("X"), profile.scales, profile.traits.metric
        if circle and scales:
            self._periodic(scales, circle.period, points)
        elif profile.traits.is_periodic:
            length, period = profile.parameters
            self._periodic(length, period, points)
        elif metric is Metric.DOT_PRODUCT:
            for value in profile.parameters:
                if isinstance(value, Rate) and value.name in self._names:
                    self._rate_of_dot_product(value.name, points)
        elif isinstance(scales, Rate) and scales.name in self._names:
            self._rate_of_chi2(scales.name, points)
        elif isinstance(scales, Lengths) and scales.name in self._names:
            width = self._lengths(scales.name, np.size(scales.number), points)
            if width and metric is Metric.MANHATTAN:  # Its distance adds up the columns.
                width.coordinates += math.log(points.shape[1]) / 2
            if width and scales.law:
                width.power = 1 / scales.law.power
                width.coordinates *= width.power

    def of_callback(self, leaf: ProcessCallback, points: Points) -> None:
        """By scikit-learn's convention, `theta` has the logarithms of the free hyperparameters."""
        first = 0
        for own in (own for own in leaf.function.hyperparameters if not own.fixed):
            is_length = own.name.endswith("length_scale") and points.is_numeric
            if is_length and (width := self._lengths(leaf.theta, own.n_elements, points)):
                width.first = first
            first += own.n_elements

    def _spacings(self, squares: Array, features: int) -> tuple[float, float] | None:
        """From squared distances: a typical distance, and the share of it between neighbours."""
        apart = squares[(squares > 0) & (squares < math.inf)]
        if not apart.size:
            return None
        typical = _median(apart)
        nearest = squares.min(axis=1, where=squares > _SAME_PLACE**2 * typical, initial=typical)
        thinning = (len(self._rows) / self._distinct) ** (1 / features)
        return math.sqrt(typical), thinning * math.sqrt(_median(nearest) / typical)

    def _lengths(self, name: str, count: int, points: Points) -> Width | None:
        some, features = points.samples[self._rows], points.shape[1]
        if count == 1:
            some = some if is_sparse(some) else some - typical_row(spaced_rows(some))
            units = np.abs(entries(some)).max(initial=0)
            if not 0 < units < math.inf:
                return None
            some = some / units
        elif count == features:
            units = column_spreads(points.samples, self._rows)
            some = over_units(some, np.where(np.isnan(units), math.inf, units))
        else:
            return None
        squares = squared_distances(some[:_PROBES], some)
        if not (found := self._spacings(squares, features)):
            return None
        typical, finest = found
        width = Width(name, np.log(np.atleast_1d(typical * units)), finest)
        width.columns = points.samples if count > 1 else None
        self.sizes.widths.append(width)
        return width

    def _rate_of_dot_product(self, name: str, points: Points) -> None:
        mean_square = points.squared_norms("X")[self._rows].mean()
        if 0 < mean_square < math.inf:
            self.sizes.others[name] = 1 / mean_square

    def _rate_of_chi2(self, name: str, points: Points) -> None:
        some = points.samples[self._rows]
        negatives = evaluate(Profile(ADDITIVE_CHI2), some[:_PROBES], some, FLOAT64)
        if found := self._spacings(-negatives, points.shape[1]):
            typical, finest = found
            self.sizes.widths.append(Width(name, -2 * np.log([typical]), finest, power=-2))


def sizes_of(
    formula: Formula, points: Points, names: Collection[str], rows: Array, distinct: int
) -> Sizes:
    """For the named parameters. `rows` are some of so many `distinct` rows, in a random order."""
    survey = _Survey(names, rows, distinct)
    for leaf, sides in PlacedLeaves(Sides(points, points)).of(formula):
        if isinstance(leaf, Profile):
            survey.of_profile(leaf, sides)
        elif isinstance(leaf, ProcessCallback) and leaf.theta in names:
            survey.of_callback(leaf, sides.X.anything("X"))
    return survey.sizes
