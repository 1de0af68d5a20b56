"""The exact marginal likelihood of a Gaussian process, in one call to the core."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..._runtime.errors import Infeasible, NotDefinite
from ..._runtime.native import core
from ..._runtime.types import Array
from ...formula._template import Template
from ...formula._tree import Formula
from ._lowering import Builder, builder_of
from ._points import Points
from ._slots import Slots


class ProcessData(NamedTuple):
    """What stays the same in a search. ``cpp/models/likelihood.h`` has the details."""

    values: Array  # A row for each target, and then one for each term of the trend.
    outputs: int  # The number of targets.
    floor_units: float  # A pivot must exceed so many rounding units, where the noise does not.
    space: Array  # An n x n matrix that each evaluation overwrites.


class Derivatives(NamedTuple):
    """Each last axis has the free parameters, and then the logarithm of a factor on the noise."""

    value: float
    slopes: Array
    # By target and sample, if any target is scored. For one target, half the inner products of the
    # columns are its average information.
    scores: Array | None


class DenseLikelihood:
    """The log likelihood under the covariance ``K + diag(noise)``. It may raise `Infeasible`."""

    def __init__(
        self, formula: Formula, points: Points, places: Mapping[str, slice], data: ProcessData
    ) -> None:
        """The first and the third argument are as for a `Template`. The points are in float64."""
        self._template = Template(formula, places)
        self._points, self._names, self._data = points, places.keys(), data
        self._lowered: dict[bool, tuple[Builder, Slots]] = {}

    def _matrix(self, numbers: Array, with_slots: bool) -> tuple["core.Matrix", Slots]:
        self._template.follow(numbers)
        if with_slots not in self._lowered or not self._template.keeps_nodes:
            slots = Slots(self._names if with_slots else ())
            builder = builder_of(self._template.formula, self._points, slots)
            self._lowered[with_slots] = builder, slots
        builder, slots = self._lowered[with_slots]
        return builder(), slots

    def value(self, numbers: Array, noise: Array) -> tuple[float, Array]:
        """The value at these parameters, and each target's sum of squared standardised errors."""
        matrix, _ = self._matrix(numbers, with_slots=False)
        return self._evaluate(matrix, noise, slopes=np.empty(0), scores=np.empty((0, len(noise))))

    def derivatives(self, numbers: Array, noise: Array, scored_targets: int = 0) -> Derivatives:
        matrix, slots = self._matrix(numbers, with_slots=True)
        slopes = np.empty(slots.count + 1)
        scores = np.empty((scored_targets * len(slopes), len(noise)))
        value, _ = self._evaluate(matrix, noise, slopes, scores)

        def in_parameters(sums: Array) -> Array:
            return np.concatenate([*slots.read(sums).values(), sums[..., -1:]], axis=-1)

        if not scored_targets:
            return Derivatives(value, in_parameters(slopes), None)
        by_sample = scores.reshape(scored_targets, len(slopes), -1).transpose(0, 2, 1)
        return Derivatives(value, in_parameters(slopes), in_parameters(by_sample))

    def _evaluate(
        self, matrix: "core.Matrix", noise: Array, slopes: Array, scores: Array
    ) -> tuple[float, Array]:
        values, outputs, floor_units, space = self._data
        misfits = np.empty(outputs)
        log_determinant = core.process_likelihood(
            matrix, noise, floor_units, values, space, misfits, slopes, scores
        )
        if log_determinant is None:
            raise NotDefinite("The covariance matrix is not positive definite.")
        volume = outputs * log_determinant + outputs * len(noise) * math.log(2 * math.pi)
        value = -0.5 * (sum(misfits.tolist()) + volume)
        if not math.isfinite(value):
            raise Infeasible("The likelihood overflows float64. Scale the target.")
        return value, misfits
