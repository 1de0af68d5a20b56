"""Sums of windows by the descent of a tree, as ``cpp/stats/descent.h`` explains it."""

import math
from dataclasses import dataclass

import numpy as np

from ..._runtime import costs
from ..._runtime.native import core
from ..._runtime.types import FLOAT64, Array, Samples
from ._points import Points, numeric_cores


@dataclass(frozen=True)
class WindowSum:
    """What to add up. Each sum may be off by `relative` times itself, plus an absolute error."""

    window: str
    bandwidth: float
    relative: float = 0.0
    log_absolute: float = -math.inf
    without_copies: bool = False  # Whether to leave out the samples that equal the query.

    def allowed_error(self, sums: Array | float) -> Array:
        return np.exp(self.log_absolute) + self.relative * sums


class SampleTree:
    """Of float64 samples and their weights. Only sparse samples take sparse queries."""

    def __init__(self, samples: Samples, weights: Array) -> None:
        self.points = Points(samples, FLOAT64)
        self._native = core.Mixture(numeric_cores(self.points, self.points)[0], weights)

    def descend(self, queries: Samples, task: WindowSum) -> tuple[Array, float]:
        """The logarithm of each query's sum, and what they cost."""
        options = core.SumOptions(**{**vars(task), "window": getattr(core.Window, task.window)})
        native_queries, _, _ = numeric_cores(Points(queries, FLOAT64), self.points)
        logs = np.empty(queries.shape[0])
        return logs, costs.of_work(self._native.log_sums(native_queries, options, logs))
