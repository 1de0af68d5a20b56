"""Sums of windows over weighted samples, as logarithms, each within a tolerance of its own.

The core descends a tree of the samples for each query, as ``cpp/stats/descent.h`` explains. That
takes time in proportion to the samples within reach. A hierarchical product does not, but its error
is absolute. So it serves the queries whose sums are large enough. Far from the samples a sum's
logarithm is smooth, and is interpolated where there are many queries. The descent serves the rest.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from .._input.forms import is_sparse
from .._runtime import costs
from .._runtime.native import core
from .._runtime.types import FLOAT64, Array, Samples
from ..engines.cpu._descent import SampleTree, WindowSum
from ..engines.cpu._points import Points
from ..formula._profiles import EXPONENTIAL, GAUSSIAN
from ..formula._tree import Profile
from ..formula._values import LONGEST, Lengths
from ..matrices._approximation import LEAST_ENTRY_ERROR, within_entry_error
from ..matrices._computed import formula_matrix
from ._interpolation import Box, Function, interpolate, least_points

LEAST_BANDWIDTH, GREATEST_BANDWIDTH = 1e-300, 1e300

# The windows that a hierarchy can take, as profiles.
_PROFILES = {"gaussian": GAUSSIAN, "exponential": EXPONENTIAL}
# A hierarchy's error is measured and not proved, so it is asked for this many times less.
_ERROR_MARGIN = 4
_PILOT_QUERIES = 48
# A descent is quick where a sum is below the mean weight of this many samples.
_FEW_SAMPLES = 100
_DENSE_ENTRIES_AT_ONCE = 1 << 22
# The cost of a descent is taken from about so many queries, and from at most one in so many.
_PRICED_QUERIES, _LEAST_PRICING_STEP = 128, 32
# Below the first error, rounding defeats it. Above the second, small coefficients prove too little.
_LEAST_INTERPOLATION_ERROR, _GREATEST_INTERPOLATION_ERROR = 1e-11, 1e-3
# A box is small if its longest side is at most this many bandwidths.
_SMALL_BOX = 4
# A sample is near a box if it is at most this many times as far from the centre as a corner is.
_CLEARANCE = 1.2


class Mixture:
    """Float64 samples with positive weights that add up to 1. The samples must not change."""

    def __init__(self, samples: Samples, weights: Array) -> None:
        self.samples, self.weights = samples, weights
        self._tree = SampleTree(samples, weights)
        self._known_copies: Array | None = None

    def log_sums(self, queries: Samples, task: WindowSum) -> Array:
        """For each float64 query, the logarithm of ``Σ weights[i] window(query - samples[i])``."""
        if is_sparse(queries) and not is_sparse(self.samples):
            step = -(-_DENSE_ENTRIES_AT_ONCE // queries.shape[1])
            starts = range(0, max(1, queries.shape[0]), step)
            blocks = (queries[start : start + step].toarray() for start in starts)
            return np.concatenate([self.log_sums(block, task) for block in blocks])
        logs = self.by_hierarchy(queries, task)
        if logs is None:
            return self._interpolate_or_descend(queries, task, share=1)
        rest = np.flatnonzero(np.isnan(logs))
        logs[rest] = self._interpolate_or_descend(queries[rest], task, len(rest) / len(logs))
        return logs

    def _interpolate_or_descend(self, queries: Samples, task: WindowSum, share: float) -> Array:
        logs = self.by_interpolation(queries, task, share)
        if logs is None:
            return self._tree.descend(queries, task)[0]
        rest = np.flatnonzero(np.isnan(logs))
        logs[rest] = self._tree.descend(queries[rest], task)[0]
        return logs

    def by_interpolation(self, queries: Samples, task: WindowSum, share: float) -> Array | None:
        """As `by_hierarchy`, for this share of a call's queries. None if they add little to it."""
        may_suit = self._may_suit_interpolation(queries, task)
        if not (may_suit and self._are_costly(queries, task, share)):
            return None
        error = math.log1p(min(task.relative, _GREATEST_INTERPOLATION_ERROR))
        return interpolate(self._as_function(task), queries, error)

    def _may_suit_interpolation(self, queries: Samples, task: WindowSum) -> bool:
        return (
            task.window in _PROFILES
            and task.relative >= _LEAST_INTERPOLATION_ERROR
            and not (task.without_copies or is_sparse(self.samples))
            and queries.shape[1] <= core.MOST_GRID_AXES
            and len(queries) >= least_points(queries.shape[1])
        )

    def _as_function(self, task: WindowSum) -> Function:
        """The logarithm of the sum."""

        def values(points: Array, error: float) -> Array:
            strict = replace(task, relative=error, log_absolute=-math.inf)
            return self._tree.descend(np.ascontiguousarray(points), strict)[0]

        def is_smooth_in(box: Box) -> bool:
            # A sample's bump could hide between the nodes, if it is narrow or has a cusp.
            is_small = box.longest_side <= _SMALL_BOX * task.bandwidth
            is_smooth = _PROFILES[task.window].smoothness == math.inf
            return (is_smooth and is_small) or not self._has_samples_near(box)

        return Function(values, is_smooth_in, partial(self._are_costly, task=task, share=1))

    def _are_costly(self, queries: Array, task: WindowSum, share: float) -> bool:
        step = max(len(queries) // _PRICED_QUERIES, _LEAST_PRICING_STEP)
        some = queries[::step].copy()
        _, cost = self._tree.descend(some, task)
        return share * cost / len(some) > costs.COSTLY_QUERY[queries.shape[1]]

    def _has_samples_near(self, box: Box) -> bool:
        half_sides = (box.high - box.low) / 2
        radius = _CLEARANCE * math.hypot(*half_sides)
        if not radius < GREATEST_BANDWIDTH:
            return True
        ball = WindowSum("tophat", max(radius, LEAST_BANDWIDTH), relative=1)
        logs, _ = self._tree.descend((box.low + half_sides)[None], ball)
        return bool(logs[0] > -math.inf)

    def _weights_of_copies(self) -> Array:
        """For each sample, the total weight of the samples that equal it. It is computed once."""
        if self._known_copies is None:
            logs, _ = self._tree.descend(self.samples, WindowSum("tophat", LEAST_BANDWIDTH))
            self._known_copies = np.exp(logs)
        return self._known_copies

    def _may_suit_hierarchy(self, queries: Samples, task: WindowSum) -> bool:
        return (
            task.window in _PROFILES
            and (task.relative > 0 or task.log_absolute > -math.inf)
            and 1 / LONGEST[8] <= task.bandwidth <= LONGEST[8]
            and not is_sparse(self.samples)
            and (queries is self.samples or not task.without_copies)
            and queries.shape[1] <= core.MOST_GRID_AXES
            and min(len(queries), len(self.samples)) >= costs.HIERARCHY_LEAST_SIDE
        )

    def _pilot(self, queries: Array, task: WindowSum) -> tuple[float, float]:
        """From a few queries: the error to allow a product, and the cost that it would save."""
        pilots = queries[np.random.default_rng(0).integers(len(queries), size=_PILOT_QUERIES)]
        sums = np.exp(self._tree.descend(pilots, task)[0])
        least_sum = min(sums.min(), _FEW_SAMPLES / len(self.samples))
        error = max(float(task.allowed_error(least_sum)), _ERROR_MARGIN * LEAST_ENTRY_ERROR)
        _, cost = self._tree.descend(pilots[task.allowed_error(sums) >= error], task)
        return min(error, 1), cost * len(queries) / _PILOT_QUERIES

    def by_hierarchy(self, queries: Samples, task: WindowSum) -> Array | None:
        """The logarithms, with NaN for those that it cannot give. None if a descent is cheaper."""
        if not self._may_suit_hierarchy(queries, task):
            return None
        error, saving = self._pilot(queries, task)
        rows = self._tree.points if queries is self.samples else Points(queries, FLOAT64)
        profile = Profile(_PROFILES[task.window], Lengths("bandwidth", task.bandwidth))
        exact = formula_matrix(profile, rows, self._tree.points)
        use = costs.Use(passes=saving / exact.product_cost(1), by_products=True, vectors=1)
        try:
            K = within_entry_error(exact, error / _ERROR_MARGIN, use)
            if K is exact or K.product_cost(1) > saving:
                return None
            sums = K.multiply(self.weights[None])[0]
        except MemoryError:  # A descent needs next to no memory.
            return None
        if task.without_copies:
            sums -= self._weights_of_copies()
        is_close = (sums > 0) & (error <= task.allowed_error(np.maximum(sums - error, 0)))
        return np.log(sums, where=is_close, out=np.full(len(sums), np.nan))
