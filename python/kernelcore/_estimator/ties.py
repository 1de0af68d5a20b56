"""Makes values that are equal up to rounding exactly equal.

Size alone cannot tell rounding from signal. A float32 copy of 0.1 is off by 1e-8 of its value, and
timestamps a second apart differ by less than that. So each rule here looks for the pattern that one
kind of rounding leaves among the values of a column. Continuous data show none, and stay as given.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain

import numpy as np

from .._input.forms import is_sparse
from .._input.samples import is_numeric
from .._runtime.types import FLOAT32, FLOAT64, Array, Samples

# If a smaller share of the rows ties or nearly ties with another, that is put down to chance.
LEAST_TIED_SHARE = 0.05
_ENTRIES_AT_ONCE = 1 << 18
_MANTISSA_BITS = 53

# Values that differ by more than this share of their size never tie.
_WIDEST_TIE = 2.0**-18
# Arithmetic in float64 scatters a value over at most this share of its size.
_FLOAT64_SCATTER = 32 * np.finfo(FLOAT64).eps
# Arithmetic in float32, and a difference of large numbers, leave a few values on a coarse grid.
_MOST_GRID_STEPS, _MOST_GRID_VALUES = 16, 64
# On a longer step than this, values are scattered only as float32 arithmetic leaves them: over a
# few of that type's own steps. Any others may be exact, as are the ticks of a clock at 32 Hz.
_LONGEST_FINE_STEP, _MOST_FLOAT32_STEPS = 2.0**-20, 4
# Values on a grid of this step or a longer one, such as halves and whole numbers, are exact.
_EXACT_STEP = 1 / 16
# Scattered values lie at least this many times more densely than the values around them.
_LEAST_CONTRAST = 1000

# Centring and scaling hide the grid of earlier rounding. They leave clusters of a few values, each
# narrower than this share of the column's spread.
_WIDEST_CLUSTER, _MOST_CLUSTER_VALUES = 2.0**-21, 4

# What is left of a sum that should be zero lies in this range, and has few significant bits.
_LEAST_RESIDUE, _GREATEST_RESIDUE, _RESIDUE_BITS = 2.0**-80, 2.0**-20, 8
# The column's other values are this many times greater. If it has none, residues are below this.
_RESIDUE_CONTRAST, _GREATEST_LONE_RESIDUE = 2.0**16, 2.0**-40

# A float32 that needs more decimal digits than this was not written down by anyone.
_WRITTEN_DIGITS = 12
# Rounding errors vary, whereas the steps of a regular grid take fewer values than this.
_VARIED_ERRORS = 8


def _grid_steps(values: Array) -> Array:
    """The greatest power of two of which each value is a multiple. It is 0 for 0."""
    fractions, exponents = np.frexp(values)
    mantissas = np.ldexp(fractions, _MANTISSA_BITS).astype(np.int64)
    return np.ldexp((mantissas & -mantissas).astype(FLOAT64), exponents - _MANTISSA_BITS)


def _inexact_steps(values: Array) -> Array:
    """As `_grid_steps`, but 0 for a round number, whose step says nothing of its rounding."""
    steps = _grid_steps(values)
    return np.where((steps < _EXACT_STEP) & (steps <= _WIDEST_TIE * np.abs(values)), steps, 0)


def _digits(value: float) -> int:
    return len(Decimal(repr(value)).normalize().as_tuple().digits)


def show_float32_rounding(originals: Array) -> bool:
    """Whether the float32 roundings of these values, if they occur beside them, are copies.

    They are not if they are round numbers in their own right, as 1.7e9 is beside 1.7e9 + 1.
    """
    rounded = originals.astype(FLOAT32).astype(FLOAT64)
    errors, places = np.unique(originals - rounded, return_index=True)
    places = places[errors != 0]
    if len(places) >= _VARIED_ERRORS:
        return True
    pairs = zip(originals[places].tolist(), rounded[places].tolist(), strict=True)
    return any(_digits(copy) > min(_digits(value), _WRITTEN_DIGITS) for value, copy in pairs)


@dataclass(frozen=True)
class _Runs:
    """The distinct values of a column, cut wherever two neighbours are too far apart to tie."""

    values: Array  # They rise.
    counts: Array  # Of the rows that hold each.
    firsts: Array  # Where each run begins.
    lengths: Array

    @classmethod
    def of(cls, values: Array, counts: Array, widest_gaps: Array | float) -> "_Runs":
        is_cut = np.diff(values) > widest_gaps
        firsts = np.flatnonzero(np.r_[True, is_cut])
        return cls(values, counts, firsts, np.diff(firsts, append=len(values)))

    def ends(self) -> tuple[Array, Array]:
        return self.values[self.firsts], self.values[self.firsts + self.lengths - 1]

    def merged(self, is_narrow: Array) -> Array:
        """Each narrow run that stands out from its surroundings takes its commonest value."""
        lows, highs = self.ends()
        gaps = np.r_[np.inf, lows[1:] - highs[:-1], np.inf]
        clearances = np.minimum(gaps[:-1], gaps[1:])
        rows = np.add.reduceat(self.counts, self.firsts)
        # Where every value is repeated, repeats say nothing for one run in particular.
        heights = rows / np.quantile(self.counts, 0.5, method="lower")
        stands_out = heights * clearances >= _LEAST_CONTRAST * (highs - lows)
        is_tie = is_narrow & stands_out & (self.lengths > 1)
        if not is_tie.any():
            return self.values
        runs = np.repeat(np.arange(len(self.firsts)), self.lengths)
        commonest = self.values[np.lexsort((-self.counts, runs))[self.firsts]]
        return np.where(is_tie[runs], commonest[runs], self.values)


def _without_residues(values: Array, counts: Array) -> Array:
    """0.1 + 0.2 - 0.3 becomes 0."""
    sizes = np.abs(values)
    is_small = sizes < _GREATEST_RESIDUE
    residues = sizes[is_small & (sizes > 0)]
    if not len(residues):
        return values
    others = sizes[~is_small]
    limit = others.min() / _RESIDUE_CONTRAST if len(others) else _GREATEST_LONE_RESIDUE
    is_in_range = residues.min() >= _LEAST_RESIDUE and residues.max() < limit
    have_few_bits = np.all(residues < 2**_RESIDUE_BITS * _grid_steps(residues))
    return np.where(is_small, 0.0, values) if is_in_range and have_few_bits else values


def _without_float64_scatter(values: Array, counts: Array) -> Array:
    """0.1 + 0.2 and 0.3 become one value."""
    runs = _Runs.of(values, counts, _FLOAT64_SCATTER * np.abs(values[1:]))
    lows, highs = runs.ends()
    is_whole = (values == np.rint(values)) & (np.abs(values) <= 2.0**_MANTISSA_BITS)
    is_exact = np.logical_and.reduceat(is_whole, runs.firsts)
    return runs.merged((highs - lows <= _FLOAT64_SCATTER * np.abs(lows)) & ~is_exact)


def float32_pairs(exact: Array, rounded: Array) -> tuple[Array, Array]:
    """Which distinct items have their float32 copy among them, and which share it with no third.

    Each item is given by a key, and by the key of its rounding. Where more than two share one
    rounding, they may just be finer than float32.
    """
    _, cells, sizes = np.unique(rounded, return_inverse=True, return_counts=True)
    has_copy = (np.bincount(cells, rounded == exact) > 0)[cells]
    return has_copy, has_copy & (sizes[cells] == 2)


def _without_float32_copies(values: Array, counts: Array) -> Array:
    """0.1 and its float32 copy become the copy."""
    rounded = values.astype(FLOAT32).astype(FLOAT64)
    has_copy, is_paired = (mask & (rounded != 0) for mask in float32_pairs(values, rounded))
    is_common = counts[is_paired].sum() >= LEAST_TIED_SHARE * counts.sum()
    is_common = is_common or is_paired.mean() >= LEAST_TIED_SHARE
    if is_common and show_float32_rounding(values[is_paired]):
        return np.where(has_copy, rounded, values)
    return values


def _without_coarse_scatter(values: Array, counts: Array) -> Array:
    """Neighbouring float32 numbers become one value, and so do 1000.1 - 1000 and 100.1 - 100."""
    runs = _Runs.of(values, counts, _WIDEST_TIE * np.abs(values[1:]))
    lows, highs = runs.ends()
    # The greatest errors come from the coarsest operands, so the ends of a run show the grid.
    steps = np.maximum(_inexact_steps(lows), _inexact_steps(highs))
    float32_steps = np.spacing(np.abs(lows).astype(FLOAT32))
    of_float32 = np.where(steps >= float32_steps, _MOST_FLOAT32_STEPS * float32_steps, 0)
    widest = np.where(steps <= _LONGEST_FINE_STEP, _MOST_GRID_STEPS * steps, of_float32)
    widest = np.minimum(widest, _WIDEST_TIE * np.abs(lows))
    return runs.merged((highs - lows <= widest) & (runs.lengths <= _MOST_GRID_VALUES))


def _cluster_width(spread: Array | float, distinct: Array | int) -> Array:
    """Among many values, chance alone brings some as close as rounding does."""
    return spread * np.minimum(_WIDEST_CLUSTER, 1 / (_LEAST_CONTRAST * distinct))


def _without_clusters(values: Array, counts: Array) -> Array:
    """0.3 and its float32 copy become one value, even after the column has been standardised."""
    quartile = (len(values) - 1) // 4
    spread = min(values[-1 - quartile] - values[quartile], np.median(np.abs(values)))
    widest = _cluster_width(spread, len(values))
    runs = _Runs.of(values, counts, widest)
    lows, highs = runs.ends()
    is_exact = np.logical_and.reduceat(_grid_steps(values) >= _EXACT_STEP, runs.firsts)
    is_cluster = (highs - lows <= widest) & (runs.lengths <= _MOST_CLUSTER_VALUES) & ~is_exact
    rows = np.add.reduceat(counts, runs.firsts)[is_cluster & (runs.lengths > 1)].sum()
    return runs.merged(is_cluster) if rows >= LEAST_TIED_SHARE * counts.sum() else values


# Each takes the rising distinct values and their counts, and returns what each value becomes.
_RULES = (
    _without_residues,
    _without_float64_scatter,
    _without_float32_copies,
    _without_coarse_scatter,
)


def _merged_column(column: Array, clusters: bool) -> Array:
    values, places = np.unique(column.astype(FLOAT64), return_inverse=True)
    counts = np.bincount(places)
    for rule in (*_RULES, _without_clusters) if clusters else _RULES:
        merged = rule(values, counts)
        if merged is not values:
            values, moves = np.unique(merged, return_inverse=True)
            places = moves[places]
            counts = np.bincount(places)
    return values[places]


def _are_common(rising: Array, is_close: Array) -> Array:
    """For each row of rising values, whether enough of them tie, and some not exactly."""
    is_small = (np.abs(rising) < _GREATEST_RESIDUE) & (rising != 0)
    is_inexact = is_close & (rising[:, 1:] != rising[:, :-1])
    tied = 2 * is_close.sum(axis=1) + is_small.sum(axis=1)
    has_inexact = is_inexact.any(axis=1) | is_small.any(axis=1)
    return has_inexact & (tied >= LEAST_TIED_SHARE * rising.shape[1])


def _suspect_columns(block: Array) -> Array:
    """Those of a dense block that may hold ties. These two quick looks clear nearly all data."""
    rising = np.array(block.T, FLOAT64, order="C")
    rising.sort(axis=1)
    gaps = np.diff(rising, axis=1)
    tail = int(LEAST_TIED_SHARE / 2 * rising.shape[1])
    sizes = np.maximum(np.abs(rising[:, tail]), np.abs(rising[:, -1 - tail]))
    spreads = np.minimum(rising[:, -1] - rising[:, 0], sizes)
    is_clustered = gaps <= _cluster_width(spreads, 1 + np.count_nonzero(gaps, axis=1))[:, None]
    is_close = gaps <= _WIDEST_TIE * np.abs(rising[:, 1:])
    columns = np.flatnonzero(_are_common(rising, is_close | is_clustered))
    if not len(columns):
        return columns
    # Among many rows most are that close to another, but few are within some steps of their grid.
    rising = rising[columns]
    reaches = np.maximum(_MOST_GRID_STEPS * _grid_steps(rising), _FLOAT64_SCATTER * np.abs(rising))
    is_reached = gaps[columns] <= np.maximum(reaches[:, :-1], reaches[:, 1:])
    return columns[_are_common(rising, is_close[columns] & is_reached | is_clustered[columns])]


def _dense_blocks(samples: Samples) -> Iterator[tuple[Array, Array]]:
    """Groups of columns with their values. Sparse columns of nearly all zeros are left out."""
    n, features = samples.shape
    step = -(-_ENTRIES_AT_ONCE // n)
    if not is_sparse(samples):
        for start in range(0, features, step):
            yield np.arange(start, min(start + step, features)), samples[:, start : start + step]
        return
    used, places, counts = np.unique(samples.indices, return_inverse=True, return_counts=True)
    by_column = type(samples)((samples.data, places, samples.indptr), (n, max(1, len(used))))
    by_column = by_column.tocsc()
    filled = np.flatnonzero(counts >= LEAST_TIED_SHARE * n)
    for start in range(0, len(filled), step):
        group = filled[start : start + step]
        yield used[group], by_column[:, group].toarray()


def _changed_columns(samples: Samples, clusters: bool) -> Iterator[tuple[int, Array]]:
    for columns, block in _dense_blocks(samples):
        for place in _suspect_columns(block):
            merged = _merged_column(block[:, place], clusters)
            if not np.array_equal(merged, block[:, place]):
                yield columns[place], merged


def _with_sparse_columns(samples: Samples, columns: Iterator[tuple[int, Array]]) -> Samples:
    """The new columns are zero wherever the old ones are."""
    result = samples.copy()
    rows = np.repeat(np.arange(samples.shape[0]), np.diff(samples.indptr))
    by_column = np.argsort(samples.indices)
    rising = samples.indices[by_column].astype(np.intp)
    for column, values in columns:
        first, last = np.searchsorted(rising, [column, column + 1])
        stored = by_column[first:last]
        result.data[stored] = values[rows[stored]]
    result.eliminate_zeros()
    return result


def _with_merged_floats(table: Array, clusters: bool) -> Array:
    """Of a table of objects, in which some columns may hold nothing but finite floats."""
    result = table.copy()
    for column in result.T:
        if all(isinstance(value, float) for value in column):
            numbers = column.astype(FLOAT64)[:, None]
            if np.isfinite(numbers).all():
                column[:] = merge_ties(numbers, clusters=clusters)[:, 0]
    return result


def merge_ties(samples: Samples, *, clusters: bool = True) -> Samples:
    """Samples whose ties up to rounding are exact. Numeric ones with none are returned as given.

    Tight `clusters` may also be bursts of real readings, which a short length scale tells apart.
    """
    if not is_numeric(samples):
        is_table = samples.ndim == 2 and samples.dtype == object
        return _with_merged_floats(samples, clusters) if is_table else samples
    changed = _changed_columns(samples, clusters)
    first = next(changed, None)
    if first is None:
        return samples
    changed = chain([first], changed)
    if is_sparse(samples):
        return _with_sparse_columns(samples, changed)
    result = samples.copy()
    for column, values in changed:
        result[:, column] = values
    return result
