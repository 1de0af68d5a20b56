"""What the data say of the parameters: their default bounds, and starts for a search.

Each leaf of the formula is measured on the distinct rows that it sees. The starts are a ladder of
length scales, two shares of noise, and periods from the spectrum.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...._input.forms import as_dense
from ...._runtime.types import FLOAT64, Array, Samples
from ....engines.cpu._labels import label_groups
from ....engines.cpu._points import as_points
from ....kernels._parameters import IDENTITY, Role
from ....kernels.starts._sizes import Cycle, Width, column_spreads
from ....matrices._sources import KernelSource, Source
from ....optimise._detail import Detail, details
from ....optimise._objective import Residuals
from ....optimise._space import Space
from ....optimise._spectrum import HARMONICS, likely_periods
from .._process import Process
from ..likelihoods._likelihood import NOISE, Signal
from ._sample import Sampler

# Default bounds, as the logarithms of multiples of a parameter's size.
_LOG_MOST = math.log(1e5)
_LOG_LEAST_VARIANCE = math.log(1e-8)
_LOG_LEAST_LENGTH = math.log(1e-3)  # Of the distance between neighbours.
_LOG_LEAST_PERIOD = math.log(1e-8)  # Of the samples' span.

# Length scales are screened on a ladder, from the distance between neighbours up to this multiple
# of a typical distance. Its rungs are a factor of e apart, unless that would make too many.
_LOG_LONGEST_START, _LOG_LEAST_RANGE, _MOST_RUNGS = math.log(2.5), math.log(8), 8
_LOG_NOISE_SHARES = np.log([0.3, 0.01])  # Of the targets' variance.
# One column at a time is given these short scales, beside long ones for the others.
_LOG_SHORT_COLUMN, _MOST_TRIED_COLUMNS = np.log([0.15, 0.03]), 24
_RANDOM_STARTS = 8
_LOG_FINER_LENGTHS, _LOG_FINER_NOISE = np.log([0.25, 0.05]), math.log(0.1)

# Beyond these multiples of their sizes, parameters no longer tell one hill from another.
_LOG_LONG, _LOG_FAINT = math.log(10), math.log(1e-3)
_WEIGHT_OF_VARIANCES = 0.25  # In the distance between two points, beside that of length scales.

_ROWS_FOR_AMPLITUDES = 128
_LEAST_SHARE_OF_LABEL = 1e-100  # A label with less is taken to be constant.
_MOST_SPECTRA = 4  # Periods and detail are sought in at most this many targets.
_UNREPEATED = 3  # A period of so many spans leaves a kernel that does not repeat.
_LENGTHS_IN_CELLS = 1, 2.5  # Of the grid on which the residuals show detail.
_LOG_REVIVED_SHARE = math.log(0.2)  # A term that has faded gets this share of the noise.


@dataclass(frozen=True)
class _Ladder:
    """The coordinates of one width, and the logarithms of the multiples of it that are tried."""

    places: Array
    power: float
    shortest: float
    samples: Samples  # As `Width.columns`.
    columns: Array  # The one of those that each place belongs to.

    def height(self, share: float | Array) -> float | Array:
        """So far from the foot of the ladder to its top."""
        return self.shortest + share * (_LOG_LONGEST_START - self.shortest)

    @property
    def rungs(self) -> Array:
        return np.linspace(0, 1, min(_MOST_RUNGS, 1 + round(_LOG_LONGEST_START - self.shortest)))

    def details(self, residuals: Residuals) -> Iterator[Detail]:
        """Those in the residuals, with the coordinates of their columns in place of the columns."""
        if self.samples is None:
            return
        columns = as_dense(self.samples[residuals.rows][:, self.columns])
        spreads = column_spreads(columns, np.arange(len(columns)))
        varying, errors = spreads > 0, residuals.values[:_MOST_SPECTRA]
        for detail in details(columns.T[varying], spreads[varying], errors):
            yield detail._replace(columns=self.places[varying][detail.columns])


@dataclass(eq=False)
class _Period:
    """The coordinate of one period, with its columns and the coordinates of its length scale."""

    place: int
    columns: Array
    lengths: slice

    def candidates(self, rows: Array | slice, values: Array) -> Array:
        """As coordinates. The last is so long that the kernel does not repeat in the span."""
        found = [likely_periods(x, y) for x in self.columns[rows].T for y in values[:_MOST_SPECTRA]]
        return np.log(np.hstack([*found, _UNREPEATED * np.ptp(self.columns, axis=0).max()]))

    def each(self, theta: Array, candidates: Array) -> list[Array]:
        return [np.where(np.arange(len(theta)) == self.place, own, theta) for own in candidates]

    def multiples(self, theta: Array) -> list[Array]:
        """Longer periods with the same detail, of which this one may be a mere harmonic."""
        move = (np.arange(len(theta)) == self.place).astype(float)
        move[self.lengths] = -1
        return [theta + math.log(multiple) * move for multiple in HARMONICS]


def _log_shares_of_labels(process: Process, samples: Samples, signal: Signal) -> dict[str, Array]:
    """For each parameter that has a variance for each label, their rows' share of the signal.

    So each label may stand for a variable in a unit of its own.
    """
    if not (process.is_gaussian and isinstance(process.source, KernelSource)):
        return {}
    tables = label_groups(process.source.formula, as_points(samples, FLOAT64))
    groups = {leaf.variances.name: own for leaf, own in tables}
    if process.noise.groups:
        groups[NOISE] = process.noise.groups
    shares = {}
    for name, own in groups.items():
        squares = np.mean(signal.values**2, axis=0) / signal.mean_square
        means = own.means(squares)[: own.size]
        shares[name] = np.log(np.where(means > _LEAST_SHARE_OF_LABEL, means, 1))
    return shares


class Starts:
    """The `Guide` of a Gaussian process.

    Attributes:
        space: The given one, with default bounds that follow from the data.
        typical: The coordinates at which a typical pair of rows is one length scale apart, and at
            which the kernel and the noise each have the variance of the targets.
    """

    def __init__(
        self, process: Process, space: Space, samples: Samples, sampler: Sampler, signal: Signal
    ) -> None:
        self.space, self.flat, count = space, signal.flat, len(space.start)
        self.typical, self.scaling = space.start.copy(), np.zeros(count)
        self._low, self._high, spans = np.full((3, count), np.nan)
        self._weights, self._ladders = np.ones(count), list[_Ladder]()
        self._periods: dict[_Period, Array] = {}  # With the candidates in the targets' spectra.
        self._floors, self._ceilings = np.full(count, -np.inf), np.full(count, np.inf)

        sizes = process.source.sizes(samples, space.free, sampler.surveyed, len(sampler.distinct))
        for width in sizes.widths:
            self._add_width(width)
        for name, cycle in sizes.cycles.items():
            spans[space.places[name]] = self._add_periods(name, cycle, signal.values)
        for name, value in sizes.others.items():
            size = math.log(value)
            self._set(space.places[name], size, size - _LOG_MOST, size + _LOG_MOST)
        if sizes.others:  # They have a say in the kernel's diagonal.
            process = process.with_values(sizes.others)
        some = np.sort(sampler.surveyed[:_ROWS_FOR_AMPLITUDES])
        shares = _log_shares_of_labels(process, samples, signal)
        self._add_variances(process, process.source.training_subset(samples, some), signal, shares)
        self.space = space.sized(self._low, self._high, spans)
        self.has_noise = bool(space.have(Role.NOISE).any())
        self.has_leads = any([*self._periods, *(own.samples is not None for own in self._ladders)])

    def _set(self, place: slice | Array, size: Any, one_bound: Any, other_bound: Any) -> None:
        self.typical[place] = size
        self._low[place] = np.minimum(one_bound, other_bound)
        self._high[place] = np.maximum(one_bound, other_bound)

    def _add_width(self, width: Width) -> None:
        known = np.flatnonzero(np.isfinite(width.coordinates))
        places = self.space.places[width.name].start + width.first + known
        sizes, power = width.coordinates[known], width.power
        shortest = min(math.log(width.finest), _LOG_LONGEST_START - _LOG_LEAST_RANGE)
        least = sizes + power * (shortest + _LOG_LEAST_LENGTH)
        self._set(places, sizes, least, sizes + power * _LOG_MOST)
        self._ladders.append(_Ladder(places, power, shortest, width.columns, known))
        self._weights[places] = 1 / abs(power)
        (self._ceilings if power > 0 else self._floors)[places] = sizes + power * _LOG_LONG

    def _add_periods(self, name: str, cycle: Cycle, targets: Array) -> Array:
        """It returns the span of the samples along each entry of the period."""
        place, spans = self.space.places[name], np.full(self.space.free[name].value.size, np.nan)
        for entry, index in enumerate(range(place.start, place.stop)):
            own = cycle.columns if len(spans) == 1 else cycle.columns[:, entry : entry + 1]
            if not own.size or not 0 < (span := np.ptp(own, axis=0).max()) < math.inf:
                continue
            spans[entry], size = span, math.log(span)
            period = _Period(index, own, self.space.places.get(cycle.length, slice(0)))
            self._periods[period] = period.candidates(slice(None), targets)
            self._low[index], self._high[index] = size + _LOG_LEAST_PERIOD, size + _LOG_MOST
        return spans

    def _add_variances(
        self, process: Process, samples: Samples, signal: Signal, log_shares: dict[str, Array]
    ) -> None:
        space = self.space
        found = process.source.amplitudes(samples, space.free, signal.variance, signal.mean_square)
        self.scales_wholly = found.scale_wholly
        if NOISE in space.free:
            found.values[NOISE], found.powers[NOISE] = signal.variance * signal.weight, 1
        elif any(fixed.value.any() for fixed in process.likelihood.parameters().values()):
            self.scales_wholly = False
        excess = math.log(signal.mean_square / signal.variance)
        headroom = min(_LOG_MOST, math.log(max(signal.most_variance / signal.mean_square, 1)))
        for name, value in found.values.items():
            if not 0 < value < math.inf:
                continue
            place, size = space.places[name], math.log(value) + log_shares.get(name, 0.0)
            is_noise = space.free[name].parameter.role is Role.NOISE
            least, most = (size, size + excess) if is_noise else (size - excess, size)
            self._set(place, size, least + _LOG_LEAST_VARIANCE, most + headroom)
            self.scaling[place], self._weights[place] = found.powers[name], _WEIGHT_OF_VARIANCES
            self._floors[place], self._ceilings[place] = least + _LOG_FAINT, most + _LOG_LONG

    def typical_source(self, process: Process) -> Source:
        return process.with_values(self.space.values(self.space.clipped(self.typical))).source

    def _on(self, theta: Array, ladder: _Ladder, heights: float | Array) -> Array:
        moved = theta.copy()
        moved[ladder.places] = self.typical[ladder.places] + ladder.power * heights
        return moved

    def _with_noise(self, theta: Array, log_share: float) -> Array:
        """With typical amplitudes, and this share of the variance as the noise."""
        variances = self.space.have(Role.NOISE) | (self.scaling != 0)
        return np.where(variances, self.typical + log_share * self.space.have(Role.NOISE), theta)

    def _by_period(self, likeliest: Callable[[], Array]) -> Iterator[Array]:
        for period, candidates in self._periods.items():
            yield from period.each(likeliest(), candidates)

    def _all_widths_together(self, base: Array) -> Iterator[Array]:
        longest = min(self._ladders, key=lambda ladder: ladder.shortest, default=None)
        for rung in longest.rungs if longest else [0]:
            for ladder in self._ladders:
                base = self._on(base, ladder, ladder.height(rung))
            for log_share in _LOG_NOISE_SHARES:
                yield self._with_noise(base, log_share)

    def _by_column(self, base: Array, ladder: _Ladder) -> Iterator[Array]:
        count = len(ladder.places)
        base = self._with_noise(base, _LOG_NOISE_SHARES[0])
        for is_short in np.eye(count, dtype=bool) if 1 < count <= _MOST_TRIED_COLUMNS else ():
            # A typical distance grows as the root of the number of columns.
            for short in _LOG_SHORT_COLUMN - math.log(count) / 2 + 1:
                yield self._on(base, ladder, np.where(is_short, short, _LOG_LONGEST_START))

    def _at_random(self, base: Array) -> Iterator[Array]:
        rng, space = np.random.default_rng(0), self.space
        angles = [
            space.places[name]
            for name, own in space.free.items()
            if own.parameter.transform is IDENTITY and own.limits is None
        ]
        if not angles and sum(len(ladder.places) for ladder in self._ladders) < 2:
            return
        for _ in range(_RANDOM_STARTS):
            theta = self._with_noise(base, rng.uniform(*np.sort(_LOG_NOISE_SHARES)))
            for ladder in self._ladders:
                theta = self._on(theta, ladder, ladder.height(rng.random(len(ladder.places))))
            for place in angles:
                theta[place] += rng.uniform(-math.pi / 2, math.pi / 2)
            yield theta

    def starts(self, likeliest: Callable[[], Array]) -> Iterator[Array]:
        if self._periods:
            yield self._with_noise(self.typical, _LOG_NOISE_SHARES[0])
            yield from self._by_period(likeliest)
        yield from self._all_widths_together(likeliest() if self._periods else self.typical)
        for ladder in self._ladders if len(self._ladders) > 1 else ():
            base = likeliest()
            yield from (self._on(base, ladder, ladder.height(rung)) for rung in ladder.rungs)
        for ladder in self._ladders:
            yield from self._by_column(likeliest(), ladder)
        yield from self._at_random(likeliest())
        yield from self._by_period(likeliest)

    def finer(self, theta: Array) -> Iterator[Array]:
        less_noisy = theta + _LOG_FINER_NOISE * self.space.have(Role.NOISE)
        for shrinkage in _LOG_FINER_LENGTHS if self._ladders else ():
            finer = less_noisy.copy()
            for ladder in self._ladders:
                finer[ladder.places] += ladder.power * shrinkage
            yield finer

    def _for_detail(self, theta: Array, residuals: Residuals) -> Iterator[Array]:
        """Starts with short length scales for the columns along which the residuals agree most."""
        found = [(own, ladder) for ladder in self._ladders for own in ladder.details(residuals)]
        if not found:
            return
        detail, ladder = max(found, key=lambda pair: pair[0].score)
        heights = (theta - self.typical)[ladder.places] / ladder.power
        alone = self._on(theta, ladder, np.maximum(heights, _LOG_LONG))
        bases = [self._with_noise(alone, log_share) for log_share in _LOG_NOISE_SHARES]
        for base in (*bases, self._with_noise(theta, _LOG_NOISE_SHARES[1])):
            for cells in _LENGTHS_IN_CELLS:
                start = base.copy()
                start[detail.columns] = ladder.power * np.log(cells * detail.widths)
                yield start

    def leads(self, theta: Array, residuals: Residuals) -> Iterator[list[Array]]:
        yield [*self._for_detail(theta, residuals)]
        offsets, is_noise = theta - self.typical, self.space.have(Role.NOISE)
        revived = self.typical + offsets[is_noise].max(initial=_LOG_FAINT) + _LOG_REVIVED_SHARE
        for period in self._periods:
            base = np.where((self.scaling > 0) & ~is_noise, np.maximum(theta, revived), theta)
            base[period.lengths] = self.typical[period.lengths]
            yield period.each(base, period.candidates(residuals.rows, residuals.values))
            yield from ([start] for start in period.multiples(theta))

    def distance(self, a: Array, b: Array) -> float:
        a, b = (np.minimum(np.maximum(own, self._floors), self._ceilings) for own in (a, b))
        gaps = self._weights * np.abs(a - b)
        return float((gaps / self.space.strides(a) if self._periods else gaps).max())
