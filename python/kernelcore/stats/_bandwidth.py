"""Rules and a search for the bandwidth of a density estimate."""

import math

import numpy as np
from scipy.optimize import minimize_scalar

from .._estimator.distances import draw_places
from .._input.samples import entries
from .._runtime.types import Array
from ..engines.cpu._descent import WindowSum
from ..engines.cpu._distances import pair_distances
from ._bulk import Rows, bulk, is_all_bulk
from ._mixture import GREATEST_BANDWIDTH, LEAST_BANDWIDTH, Mixture
from ._rules_of_thumb import rule_of_thumb
from ._windows import WINDOWS

RULES = ("scott", "silverman", "loo")

# The error allowed in each density of a search. It is small because the likelihood's top is flat.
_RELATIVE_ERROR = 1e-8
# A likelihood that is this far below the best so far is computed only to `_ROUGH_ERROR`.
_CLEARLY_WORSE = 0.02
_ROUGH_ERROR = 0.01
_LOG_BANDWIDTH_TOLERANCE = 1e-4
# A bandwidth of this share of the smallest number in X is far below any distance between samples.
_VANISHING_SHARE = 1e-36
# Distances whose squares overflow in that unit are sought again, in a unit this many times longer.
_WIDENING = 1e130
# The fewest and the most grid points for each doubling of the bandwidth. A compact window needs
# more, because its likelihood has a kink or a jump at the distance of every pair.
_SMOOTH_STEPS, _COMPACT_STEPS = (1, 4), (2, 128)
# Within those limits, the grid is as fine as this many pairs of samples for each doubling allow.
_SMOOTH_PAIRS, _COMPACT_PAIRS = 1e7, 1e8
_PEAKS_CLIMBED = 3
# A row is lone if its nearest neighbour is this many times further than a short distance, which is
# one that this share of all pairs fall within.
_LONE_RATIO, _SHORT_SHARE = 4, 0.25
_MOST_LONE_SHARE = 0.1
_ROWS_FOR_DISTANCES = 300


def bandwidth_by_rule(rule: str, mixture: Mixture, window: str) -> float:
    rows = Rows(mixture.samples, mixture.weights)
    if rule != "loo" and is_all_bulk(rows.samples):
        count = rows.effective_count()
    else:
        rows, count = bulk(rows)
    if rows.samples.shape[0] < 2:
        raise ValueError(
            f'bandwidth="{rule}" needs at least 2 different rows of positive weight, and X has '
            "only 1 sample, or copies of it up to rounding. Give the bandwidth as a number."
        )
    if rule == "loo":
        return _LeaveOneOut(*_without_lone_rows(rows), window).maximise()
    bandwidth = rule_of_thumb(rule, rows, count)
    if not LEAST_BANDWIDTH <= bandwidth <= GREATEST_BANDWIDTH:
        raise ValueError(f'The rows of X are too close or too far for bandwidth="{rule}". Scale X.')
    return float(bandwidth)


def _nearest_distances(mixture: Mixture) -> Array:
    """From each sample to one that differs. Under a vanishing bandwidth only that one counts."""
    samples, sizes = mixture.samples, np.abs(entries(mixture.samples))
    least_size = float(sizes.min(where=sizes > 0, initial=GREATEST_BANDWIDTH))
    bandwidth = max(_VANISHING_SHARE * least_size, LEAST_BANDWIDTH)
    gaps = np.full(samples.shape[0], np.inf)
    while len(unknown := np.flatnonzero(np.isinf(gaps))) and bandwidth <= GREATEST_BANDWIDTH:
        task = WindowSum("exponential", bandwidth, without_copies=True)
        gaps[unknown] = -bandwidth * mixture.log_sums(samples[unknown], task)
        bandwidth *= _WIDENING
    return gaps


def _without_lone_rows(distinct: Rows) -> tuple[Mixture, Array]:
    """The mixture of the rows that have neighbours, and the distance from each to its nearest.

    The likelihood of a lone row falls so fast that it would choose the bandwidth for all others.
    """
    mixture = Mixture(distinct.samples, distinct.weights)
    gaps = _nearest_distances(mixture)
    usual_gap = float(np.quantile(gaps, 1 - _MOST_LONE_SHARE, method="lower"))
    some = distinct.samples[draw_places(len(gaps), _ROWS_FOR_DISTANCES)]
    short_distance = np.quantile(pair_distances(some, usual_gap), _SHORT_SHARE, method="lower")
    kept = np.flatnonzero(gaps <= max(_LONE_RATIO * short_distance, usual_gap))
    if len(kept) < len(gaps):
        rows = distinct.subset(kept)
        mixture = Mixture(rows.samples, rows.weights)
    return mixture, gaps[kept]


class _LeaveOneOut:
    """The weighted mean, over the samples, of the log-density that the other samples give each.

    The samples are distinct, since copies would reward a bandwidth of zero. `gaps` holds the
    distance from each to its nearest neighbour. Terms without the bandwidth are left out.
    """

    def __init__(self, mixture: Mixture, gaps: Array, window: str) -> None:
        self._mixture, self._gaps, self._window = mixture, gaps, window
        self._rows, self._features = mixture.samples.shape
        self._values: dict[float, float] = {}  # By the logarithm of the bandwidth.

    def _likelihood(self, log_bandwidth: float, error: float) -> float:
        mixture = self._mixture
        task = WindowSum(self._window, math.exp(log_bandwidth), error, without_copies=True)
        mean = float(np.sum(mixture.weights * mixture.log_sums(mixture.samples, task)))
        return mean - self._features * log_bandwidth

    def _at(self, log_bandwidth: float) -> float:
        """The likelihood of a candidate, which is recorded."""
        self._values[log_bandwidth] = self._likelihood(log_bandwidth, _RELATIVE_ERROR)
        return self._values[log_bandwidth]

    def _start(self) -> float:
        window = WINDOWS[self._window]
        least = window.least_bandwidth(self._gaps, self._mixture.weights, self._features)
        if not LEAST_BANDWIDTH < least < GREATEST_BANDWIDTH / 1e10:
            raise ValueError('The rows of X are too close or too far for bandwidth="loo". Scale X.')
        return math.log(least)

    def _step(self) -> float:
        is_compact = WINDOWS[self._window].is_compact
        least, most = _COMPACT_STEPS if is_compact else _SMOOTH_STEPS
        affordable = (_COMPACT_PAIRS if is_compact else _SMOOTH_PAIRS) / self._rows**2
        return math.log(2) / min(max(affordable, least), most)

    def _scan(self) -> tuple[list[float], list[float]]:
        """A grid of logarithms of bandwidths that holds the maximum, and the likelihood on it."""
        grid, step = [self._start()], self._step()
        values = [self._at(grid[0])]
        # No sum of windows exceeds 1, which bounds the likelihood of all wider bandwidths.
        while grid[-1] < min(-max(values) / self._features, math.log(GREATEST_BANDWIDTH / 4)):
            grid.append(grid[-1] + step)
            # Wide bandwidths cost the most, and a rough value can show that they have no chance.
            bar = max(values) - _CLEARLY_WORSE
            if values[-1] < bar and (rough := self._likelihood(grid[-1], _ROUGH_ERROR)) < bar:
                values.append(rough)
            else:
                values.append(self._at(grid[-1]))
        return grid, values

    def maximise(self) -> float:
        grid, values = self._scan()
        peaks = [i for i, value in enumerate(values) if value >= max(values[max(i - 1, 0) : i + 2])]
        for i in sorted(peaks, key=values.__getitem__)[-_PEAKS_CLIMBED:]:
            minimize_scalar(
                lambda log_bandwidth: -self._at(log_bandwidth),
                bounds=(grid[max(i - 1, 0)], grid[min(i + 1, len(grid) - 1)]),
                method="bounded",
                options={"xatol": _LOG_BANDWIDTH_TOLERANCE},
            )
        return math.exp(max(self._values, key=self._values.__getitem__))
