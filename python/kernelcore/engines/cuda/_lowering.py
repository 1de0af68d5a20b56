"""Turns a formula and two sets of points into one C++ type, and the arguments that it reads.

The type nests the templates of `source/nodes.cuh`. It holds the places of the formula's numbers and
not their values, so a search compiles it once. Nothing that a user has written enters its text.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..._runtime.types import Array, DType, GpuArray
from ...formula import _tree as tree
from ...formula._fold import Fold
from ...formula._maps import PointMap
from ...formula._profiles import Metric
from ...formula._values import scale_factors
from .._slots import ParameterSlots
from ._memory import upload
from ._points import GpuPoints, Panel
from ._support import check_formula

_MOST_UNROLLED_FEATURES = 16
# Between this and its reciprocal, a scale may multiply a finished sum, which then cannot overflow
# or underflow where the true one does not. It is by the bytes of the dtype.
_MODERATE_SCALE = {4: 2.0**24, 8: 2.0**200}
_PROFILE_WORK = 16  # About the operations of an exponential.


class _Kind(NamedTuple):
    name: str  # In `source/metrics.cuh`.
    power: int  # Of the scale in a term.
    work: int  # The operations of a term.


_KINDS = {
    Metric.DOT_PRODUCT: _Kind("DotProduct", power=0, work=1),
    Metric.EUCLIDEAN: _Kind("SquaredDistance", power=2, work=2),
}


@dataclass
class Leaf:
    """A metric between two sets of points."""

    metric: Metric
    rows: Panel
    columns: Panel
    scales: Array  # The factor on each feature's difference.
    summed: str  # The type that sums it feature by feature.
    scales_on_gpu: GpuArray = None  # Unless one number stands for them.

    @property
    def features(self) -> int:
        return len(self.scales)

    @property
    def is_unrolled(self) -> bool:
        return self.features <= _MOST_UNROLLED_FEATURES

    @property
    def work(self) -> int:
        return _KINDS[self.metric].work * self.features + _PROFILE_WORK


@dataclass
class Lowered:
    """A matrix, none of whose entries has been computed. `Metric0` and so on are its leaves'."""

    shape: tuple[int, int]
    dtype: DType
    symmetric: bool
    type: str = ""
    numbers: list[float] = field(default_factory=list)
    leaves: list[Leaf] = field(default_factory=list)

    @property
    def work(self) -> int:
        """About the operations of one entry."""
        return 1 + sum(leaf.work for leaf in self.leaves)

    def of_rows(self, indices: Array, *, same_columns: bool = False) -> "Lowered":
        """The images are gathered, so no map runs again."""
        panels = {id(leaf.rows): leaf.rows for leaf in self.leaves}
        picked = {key: Panel(panel.values, self.dtype, indices) for key, panel in panels.items()}
        parts = [replace(leaf, rows=picked[id(leaf.rows)]) for leaf in self.leaves]
        if same_columns:
            parts = [replace(leaf, columns=leaf.rows) for leaf in parts]
        shape = len(indices), len(indices) if same_columns else self.shape[1]
        return replace(self, shape=shape, symmetric=same_columns, leaves=parts)


def lower(
    formula: tree.Formula, X: GpuPoints, Y: GpuPoints, slots: ParameterSlots | None = None
) -> Lowered:
    """The matrix of `X` against `Y`, which is symmetric if they are one object."""
    check_formula(formula)
    lowered = Lowered((X.shape[0], Y.shape[0]), X.dtype, X is Y)
    lowered.type = _Lowering(lowered, _Sides(X, Y), slots or ParameterSlots()).of(formula)
    return lowered


def _slot(slot: int | None) -> str:
    return "kNone" if slot is None else str(slot)


def _joined(node: str, parts: Sequence[str]) -> str:
    """In halves, since a compiler limits how deeply templates nest."""
    if len(parts) == 1:
        return parts[0]
    half = len(parts) // 2
    return f"{node}<{_joined(node, parts[:half])}, {_joined(node, parts[half:])}>"


class _Sides(NamedTuple):
    X: GpuPoints
    Y: GpuPoints


class _Lowering(Fold[str]):
    def __init__(self, lowered: Lowered, sides: _Sides, slots: ParameterSlots) -> None:
        self._lowered, self._sides, self._slots = lowered, [sides], slots

    def enter(self, map: PointMap) -> None:
        X, Y = self._sides[-1]
        anchored = map.anchored(Y, "X" if Y is X else "Y")
        rows = X.mapped(anchored, "X")
        self._sides.append(_Sides(rows, rows if Y is X else Y.mapped(anchored, "Y")))

    def leave(self) -> None:
        self._sides.pop()

    def leaf(self, node: tree.Leaf) -> str:
        if isinstance(node, tree.Level):
            return self._number(node.value.number, self._slots.of_value(node.value))
        assert isinstance(node, tree.Profile)
        return self._profile(node, *self._sides[-1])

    def sum(self, node: tree.Sum, parts: list[str]) -> str:
        return _joined("Sum", parts)

    def product(self, node: tree.Product, parts: list[str]) -> str:
        return _joined("Product", parts)

    def differenced(self, node: tree.Differenced, inner: str) -> str:
        """A matrix times a coefficient of zero adds nothing, and its slot gets the matrix."""
        if not (difference := self._slots.of_difference(node)):
            return inner
        check_formula(difference.above)
        check_formula(difference.below)
        plain = _Lowering(self._lowered, self._sides[-1], ParameterSlots())
        less_below = f"Product<{self._number(-1)}, {plain.of(difference.below)}>"
        matrix = f"Sum<{plain.of(difference.above)}, {less_below}>"
        return f"Sum<{inner}, Product<{self._number(0, difference.slot)}, {matrix}>>"

    def _place(self, *numbers: float) -> int:
        """That of the first."""
        self._lowered.numbers += numbers
        return len(self._lowered.numbers) - len(numbers)

    def _number(self, number: float, slot: int | None = None) -> str:
        return f"Number<{self._place(number)}, {_slot(slot)}>"

    def _metric(self, metric: Metric, factors: list[float], X: GpuPoints, Y: GpuPoints) -> str:
        """The name of a new leaf's metric. One factor may serve all features."""
        dtype, kind, index = self._lowered.dtype, _KINDS[metric], len(self._lowered.leaves)
        leaf = Leaf(metric, X.panel, Y.panel, np.broadcast_to(factors, X.shape[1]), summed="")
        limit, common = _MODERATE_SCALE[dtype.itemsize], None
        if len(factors) == 1 and 1 / limit < factors[0] < limit:
            common = self._place(factors[0] ** kind.power)
        else:
            leaf.scales_on_gpu = upload(leaf.scales, dtype)
        unrolled = leaf.features if leaf.is_unrolled else 0
        leaf.summed = f"Summed<{kind.name}, {index}, {unrolled}, {_slot(common)}>"
        self._lowered.leaves.append(leaf)
        return f"Metric{index}"

    def _profile(self, node: tree.Profile, X: GpuPoints, Y: GpuPoints) -> str:
        metric = self._metric(
            node.traits.metric, scale_factors(node.scales, X.shape[1], X.dtype), X, Y
        )
        slots = self._slots.of_profile(node, X.shape[1], circle=None)
        of_metric = f"MetricSlots<{_slot(slots.of_scales)}, {str(slots.per_feature).lower()}>"
        return f"Profile<profiles::{node.traits.name}, {metric}, {of_metric}>"
