"""The periods that stand out in the spectrum of unevenly spaced values."""

import numpy as np

from .._runtime.types import Array

_PEAKS = 4  # So many are taken by their power, and as many by their power over a red background.
HARMONICS = 2, 3  # The highest peak may be this harmonic of the period.
_BINS_IN_SHORTEST_PERIOD = 8
_MOST_BINS = 1 << 18
_PADDING = 8  # The phase then errs by at most 1/16 of a cycle across the span.
_LEAST_CYCLES = 1.2  # A period has to repeat at least this often in the span.
_LEAST_PLACES = 6


def likely_periods(places: Array, values: Array) -> Array:
    """Candidates for the period of `values`, which are observed at these places on one axis."""
    distinct = np.unique(places)
    if len(distinct) < _LEAST_PLACES:
        return np.empty(0)
    span = distinct[-1] - distinct[0]
    shares = (places - distinct[0]) / span
    centred = shares - shares.mean()
    residuals = values - values.mean() - centred * (centred @ values) / (centred @ centred)

    most_cycles = (
        span / np.median(np.diff(distinct)) / 2
    )  # Beyond that, a regular grid has aliases.
    bins = 1 << int(np.log2(min(_BINS_IN_SHORTEST_PERIOD * most_cycles, _MOST_BINS - 1)) + 1)
    sums = np.bincount(np.rint(shares * (bins - 1)).astype(np.intp), residuals, bins)
    power = np.abs(np.fft.rfft(sums, _PADDING * bins)) ** 2
    cycles = np.arange(len(power)) * (bins - 1) / (_PADDING * bins)

    peaks = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
    peaks = peaks[(cycles[peaks] >= _LEAST_CYCLES) & (cycles[peaks] <= most_cycles)]
    highest = peaks[np.argsort(-power[peaks])[:_PEAKS]]
    most_salient = peaks[np.argsort(-power[peaks] * cycles[peaks])[:_PEAKS]]
    periods = span / cycles[np.concatenate([highest, most_salient])]
    fundamentals = np.outer(HARMONICS, periods[:: max(1, len(highest))]).ravel()
    return np.unique(np.concatenate([periods, fundamentals[fundamentals < span]]))
