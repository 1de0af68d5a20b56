"""The one place where a formula and two sets of points become a matrix of the core."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._input.output import gram_output
from .._runtime.native import core
from .._runtime.types import Array, DType, Samples
from ._blocks import Blocks, ProcessBlocks, with_derivatives
from ._formula import (
    DOT_PRODUCT,
    Callback,
    Differenced,
    Formula,
    Lengths,
    Level,
    Mapped,
    Power,
    ProcessCallback,
    Product,
    Profile,
    Rate,
    Ratio,
    Sum,
    Value,
    White,
)
from ._points import PointMap, Points, paired
from ._scales import reciprocals

# The step of a central difference, in its parameter's unit or as a share of its value.
_DIFFERENCE_STEP = 1e-4


def lower(formula: Formula, X: Points, Y: Points) -> "core.Matrix":
    """The matrix of `X` against `Y`, which is symmetric if they are one object."""
    return _VALUES.lower(formula, X, Y)


def evaluate(formula: Formula, X: Samples, Y: Samples, dtype: DType, out: Any = None) -> Array:
    """Every entry, for validated samples of this dtype, in a new array or in the user's `out`."""
    result = gram_output(X, Y, dtype, out)
    if result.size:
        _VALUES.lower(formula, *paired(X, Y, dtype)).store(result, True)
    return result


@dataclass
class Slotted:
    """A symmetric matrix whose nodes add their derivatives to so many slots."""

    matrix: "core.Matrix"
    slots: int
    readers: dict[str, Callable[[Array], Array]]

    def read(self, sums: Array) -> dict[str, Array]:
        """The derivative in each parameter, from sums whose last axis has the slots."""
        return {name: reader(sums) for name, reader in self.readers.items()}


def lower_with_slots(formula: Formula, points: Points, names: Collection[str]) -> Slotted:
    lowering = Lowering(names)
    matrix = lowering.lower(formula, points, points)
    return Slotted(matrix, lowering.slots, {name: lowering.readers[name] for name in names})


@dataclass
class Factors:
    """The matrix ``scale A Bᵀ``."""

    A: Samples
    B: Samples
    scale: float


def linear_factors(formula: Formula, X: Points, Y: Points) -> Factors | None:
    """The points whose dot products the formula gives, if it does no more than scale those."""
    scale = 1.0
    while formula is not DOT_PRODUCT:
        if isinstance(formula, Mapped):
            X, Y = images(formula.map, X, Y)
            formula = formula.inner
        elif isinstance(formula, Product) and (factor := formula.only_factor()):
            for part in formula.parts:
                if isinstance(part, Level):
                    scale *= part.value.number
            formula = factor
        else:
            return None
    return Factors(X.numeric("X").samples, Y.numeric("Y").samples, scale)


def images(map: PointMap, X: Points, Y: Points) -> tuple[Points, Points]:
    map = map.anchored(Y, "X" if Y is X else "Y")
    image = X.mapped(map, "X")
    return image, image if Y is X else Y.mapped(map, "Y")


def numeric_cores(X: Points, Y: Points) -> tuple["core.Points", "core.Points", int]:
    """Both sides for the core, and their features. They are sparse if either is."""
    if not (X.is_numeric and Y.is_numeric):
        X, Y = X.numeric("X"), Y.numeric("X" if Y is X else "Y")
    features = X.samples.shape[1]
    if features != Y.samples.shape[1]:
        raise ValueError(
            f"As the kernel sees them, X has {features} features and Y has {Y.samples.shape[1]}."
        )
    if isinstance(X.samples, np.ndarray) and isinstance(Y.samples, np.ndarray):
        return X.dense_core(), Y.dense_core(), features
    return X.sparse_core("X"), Y.sparse_core("Y"), features


def scale_factors(scales: Lengths | Rate | None, features: int, dtype: DType) -> list[float]:
    """What multiplies the differences of features: one for all, or one for each."""
    if not isinstance(scales, Lengths):
        return [1.0 if scales is None else scales.number]
    factors = reciprocals(scales.number, scales.name, features // scales.span, dtype)
    return [factors] if isinstance(factors, float) else factors.repeat(scales.span).tolist()


class Lowering:
    """Walks a formula. For each wanted parameter it reserves slots in the core's gradient.

    Attributes:
        slots: How many have been reserved.
        readers: For each parameter, the function from that gradient to its derivative.
    """

    def __init__(self, wanted: Collection[str], first_slot: int = 0) -> None:
        self.wanted, self.slots = frozenset(wanted), first_slot
        self.readers: dict[str, Callable[[Array], Array]] = {}

    def lower(self, formula: Formula, X: Points, Y: Points) -> "core.Matrix":
        if isinstance(formula, Profile):
            return self._profile(formula, X, Y)
        if isinstance(formula, Mapped):
            if (name := formula.map.parameter) and name in self.wanted:
                return self._moving(formula, name, X)
            return self.lower(formula.inner, *images(formula.map, X, Y))
        if isinstance(formula, Sum):
            parts = [part for part in formula.parts if X is Y or not isinstance(part, White)]
            return X.engine.sum([self.lower(part, X, Y) for part in parts or formula.parts])
        if isinstance(formula, Product):
            return X.engine.product([self.lower(part, X, Y) for part in formula.parts])
        if isinstance(formula, Level):
            return self._constant(formula.value.number, self._slot(formula.value), X, Y)
        if isinstance(formula, Ratio):
            return self._ratio(formula, X, Y)
        if isinstance(formula, Differenced):
            return self._differenced(formula, X, Y)
        if isinstance(formula, White):
            return self._white(formula, X, Y)
        if isinstance(formula, Power):
            return X.engine.power(self.lower(formula.inner, X, Y), formula.exponent)
        if isinstance(formula, ProcessCallback) and formula.theta in self.wanted:
            return self._own_derivatives(formula, X)
        return self._callback(formula, X, Y)

    def _reserve(self, name: str, count: int, read: Callable[[Array], Array]) -> int:
        """The first of `count` new slots, whose sums `read` turns into the derivative."""
        first, end = self.slots, self.slots + count
        self.readers[name], self.slots = lambda sums: read(sums[..., first:end]), end
        return first

    def _slot(self, value: Value) -> int | None:
        if value.name not in self.wanted:
            return None
        return self._reserve(value.name, 1, value.chained)

    @staticmethod
    def _constant(value: float, slot: int | None, X: Points, Y: Points) -> "core.Matrix":
        return X.engine.constant(value, slot, X.samples.shape[0], Y.samples.shape[0], X is Y)

    def _probe(self, slot: int, matrix: "core.Matrix", X: Points) -> "core.Matrix":
        """The matrix times a coefficient of zero, whose derivative is the matrix's weighted sum."""
        return X.engine.product([self._constant(0, slot, X, X), matrix])

    def _white(self, white: White, X: Points, Y: Points) -> "core.Matrix":
        if X is not Y:
            return self._constant(0, None, X, Y)
        level = self._constant(white.value.number, self._slot(white.value), X, X)
        return X.engine.product([level, X.engine.identity(X.samples.shape[0])])

    def _ratio(self, ratio: Ratio, X: Points, Y: Points) -> "core.Matrix":
        x, y, features = numeric_cores(X, Y)
        return X.engine.ratio(x, y, ratio.kind, self._slots(ratio, features, None))

    def _profile(
        self, profile: Profile, X: Points, Y: Points, motion: tuple[int, Points] | None = None
    ) -> "core.Matrix":
        x, y, features = numeric_cores(X, Y)
        return X.engine.profile(
            x,
            y,
            profile.name,
            scale_factors(profile.scales, features, X.dtype),
            [value.number for value in profile.parameters] if profile.parameters else (),
            profile.settings,
            self._slots(profile, features, motion),
        )

    def _slots(
        self, leaf: Profile | Ratio, features: int, motion: tuple[int, Points] | None
    ) -> "core.ProfileSlots | None":
        if not self.wanted or isinstance(leaf, Ratio):
            return None
        scales, first, per_feature = leaf.scales, None, motion is not None
        if scales is not None and scales.name in self.wanted:
            # The core differentiates in the logarithm of each factor.
            slope = scales.chained((-1 if isinstance(scales, Lengths) else 1) / scales.number)
            count = slope.size if isinstance(slope, np.ndarray) else 1
            per_feature |= count > 1
            slots = features if per_feature else 1

            def read(sums: Array) -> Array:
                if slots > count:
                    sums = sums.reshape(*sums.shape[:-1], count, -1).sum(axis=-1)
                return slope * sums

            first = self._reserve(scales.name, slots, read)
        parameters = [self._slot(value) for value in leaf.parameters]
        moved, velocities = (motion[0], motion[1].dense_core()) if motion else (None, None)
        return core.ProfileSlots(first, per_feature, parameters, moved, velocities)

    def _moving(self, formula: Mapped, name: str, points: Points) -> "core.Matrix":
        """A profile of the distances between images that move with a parameter of their map."""
        assert isinstance(formula.inner, Profile)
        image = points.mapped(formula.map, "X")
        velocities = Points(formula.map.velocities(points.numeric("X").samples), points.dtype)
        first = self._reserve(name, image.samples.shape[1], formula.map.from_velocities)
        return self._profile(formula.inner, image, image, (first, velocities))

    def _differenced(self, formula: Differenced, X: Points, Y: Points) -> "core.Matrix":
        inner, value = self.lower(formula.inner, X, Y), formula.value
        if value.name not in self.wanted:
            return inner
        step, parts = _DIFFERENCE_STEP * (value.number if formula.is_relative else 1), [inner]
        first = self._reserve(value.name, 2, lambda sums: np.diff(sums) / (2 * step))
        for slot, side in enumerate((-1, 1), first):
            parts.append(self._probe(slot, lower(formula.at(value.number + side * step), X, Y), X))
        return X.engine.sum(parts)

    def _own_derivatives(self, formula: ProcessCallback, X: Points) -> "core.Matrix":
        matrices = with_derivatives(formula.function, X.anything("X").samples)
        values, *derivatives = (X.engine.stored(matrix, True) for matrix in matrices)
        first = self._reserve(formula.theta, len(derivatives), np.copy)
        probes = [self._probe(slot, matrix, X) for slot, matrix in enumerate(derivatives, first)]
        return X.engine.sum([values, *probes])

    def _callback(self, formula: Callback, X: Points, Y: Points) -> "core.Matrix":
        x, y = X.anything("X").samples, Y.anything("Y").samples
        kind = ProcessBlocks if X is Y and isinstance(formula, ProcessCallback) else Blocks
        blocks = kind(formula.function, x, y, X.dtype, symmetric=X is Y)
        return X.engine.supplied(blocks.block, blocks.diagonal, x.shape[0], y.shape[0], X is Y)


_VALUES = Lowering(wanted=())
