"""The exact marginal likelihood of a Gaussian process, in one call to the core."""

from collections.abc import Mapping

from ..._runtime.native import core
from ..._runtime.types import Array
from ...formula._tree import Formula
from .._likelihood import ExactLikelihood, ProcessData
from ._lowering import Builder, builder_of
from ._points import Points
from ._slots import Slots


class DenseLikelihood(ExactLikelihood["core.Matrix"]):
    def __init__(
        self, formula: Formula, points: Points, places: Mapping[str, slice], data: ProcessData
    ) -> None:
        """The points are in float64."""
        super().__init__(formula, places, data)
        self._points = points
        self._lowered: dict[bool, tuple[Builder, Slots]] = {}

    def _matrix(self, with_slots: bool) -> tuple["core.Matrix", Slots]:
        if with_slots not in self._lowered or not self._template.keeps_nodes:
            slots = Slots(self._names if with_slots else ())
            builder = builder_of(self._template.formula, self._points, slots)
            self._lowered[with_slots] = builder, slots
        builder, slots = self._lowered[with_slots]
        return builder(), slots

    def _log_determinant(
        self, matrix: "core.Matrix", noise: Array, misfits: Array, slopes: Array, scores: Array
    ) -> float | None:
        values, _, floor_units, space, trend_prior, groups = self._data
        return core.process_likelihood(
            matrix,
            noise,
            groups,
            floor_units,
            trend_prior,
            values,
            space,
            misfits,
            slopes,
            scores,
        )
