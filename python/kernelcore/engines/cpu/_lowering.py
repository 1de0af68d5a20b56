"""The one place where a formula and two sets of points become the core's tree of nodes.

In that tree a kernel is a metric followed by a profile. The core computes a tile of the metric,
applies the profile while the tile is in cache, and stores it, multiplies it by vectors, or sums it
against weights. In that last pass each node adds its derivatives to the slots that it was given
here, so one pass gives them all.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..._input.forms import is_sparse
from ..._input.output import gram_output
from ..._runtime.native import core
from ..._runtime.types import Array, DType, Samples
from ...formula._tree import (
    Callback,
    Differenced,
    Formula,
    Leaf,
    Level,
    Lookup,
    Power,
    Precomputed,
    ProcessCallback,
    Product,
    Profile,
    Ratio,
    Sum,
    White,
)
from ...formula._values import Value, scale_factors
from ._callbacks import Blocks, ProcessBlocks, with_derivatives
from ._points import ENGINES, Cores, Points, numeric_cores
from ._sides import FoldOnPoints, Sides
from ._slots import Slots

_NO_SLOTS = Slots()

# Makes the nodes from the numbers that the formula has at the time of the call.
Builder: TypeAlias = Callable[[], "core.Matrix"]


def lower(formula: Formula, X: Points, Y: Points, slots: Slots = _NO_SLOTS) -> "core.Matrix":
    """The matrix of `X` against `Y`, which is symmetric if they are one object."""
    if slots is _NO_SLOTS:  # A profile, scaled or not, skips the fold, which slows a small call.
        bare = formula.inner if isinstance(formula, Differenced) else formula
        if isinstance(bare, Profile):
            return _profile_node(bare, X, numeric_cores(X, Y), slots=None)
        if isinstance(bare, Product) and len(bare.parts) == 2 and isinstance(bare.parts[0], Level):
            rows, columns = X.shape[0], Y.shape[0]
            level = X.engine.constant(bare.parts[0].value.number, None, rows, columns, X is Y)
            return X.engine.product([level, lower(bare.parts[1], X, Y)])
    return _Lowering(Sides(X, Y), slots).of(formula)()


def builder_of(formula: Formula, points: Points, slots: Slots = _NO_SLOTS) -> Builder:
    """For the symmetric matrix. It calls nothing but the constructors of the nodes."""
    return _Lowering(Sides(points, points), slots).of(formula)


def evaluate(formula: Formula, X: Samples, Y: Samples, dtype: DType, out: Any = None) -> Array:
    """Every entry, for validated samples of this dtype, in a new array or in the user's `out`."""
    result = gram_output(X, Y, dtype, out)
    if result.size:
        rows = Points(X, dtype)
        lower(formula, rows, rows if Y is X else Points(Y, dtype)).store(result, True)
    return result


def evaluate_diagonal(formula: Formula, points: Points) -> Array:
    diagonal = np.empty(points.shape[0], points.dtype)
    if diagonal.size:
        lower(formula, points, points).store_diagonal(diagonal)
    return diagonal


def stored_node(values: Samples, dtype: DType | None = None, *, symmetric: bool) -> "core.Matrix":
    """It refers to `values`: a float array with contiguous rows, or a CSR array of floats.

    The entries of an array may be given in a wider `dtype` than its own.
    """
    engine = ENGINES[(dtype or values.dtype).itemsize]
    if not is_sparse(values):
        return engine.stored(values, symmetric)

    def block(rows: Array, columns: Array) -> Array:
        return values[rows][:, columns].toarray()

    n, m = values.shape
    return engine.supplied(block, values.diagonal().take, n, m, symmetric)


def _profile_node(
    profile: Profile, X: Points, cores: Cores, slots: "core.ProfileSlots | None"
) -> "core.Matrix":
    x, y, features = cores
    factors = scale_factors(profile.scales, features, X.dtype)
    parameters = [value.number for value in profile.parameters] if profile.parameters else ()
    return X.engine.profile(x, y, profile.traits.name, factors, parameters, profile.settings, slots)


def _lookup_node(lookup: Lookup, X: Points, Y: Points, slot: int | None) -> "core.Matrix":
    known = lookup.covariance().matrix
    table = np.zeros((len(known) + 1,) * 2)
    table[:-1, :-1], table[-1, -1] = known, known.diagonal().mean() if known.size else 1
    return X.engine.lookup(X.dense_core(), Y.dense_core(), table, slot)


def _joined(join: Callable[[list["core.Matrix"]], "core.Matrix"], parts: list[Builder]) -> Builder:
    return lambda: join([part() for part in parts])


class _Lowering(FoldOnPoints[Builder]):
    def __init__(self, sides: Sides, slots: Slots) -> None:
        X, Y = sides.X, sides.Y
        self.sides, self._slots, self._engine = sides, slots, X.engine
        self._shape = X.shape[0], Y.shape[0], X is Y  # No map changes it.

    def leaf(self, node: Leaf) -> Builder:
        X, Y = self.sides.X, self.sides.Y
        if isinstance(node, Profile):
            cores = numeric_cores(X, Y)
            return partial(_profile_node, node, X, cores, self._slots.of_leaf(node, self.sides))
        if isinstance(node, Level):
            return self._level(node.value)
        if isinstance(node, White):
            if X is not Y:
                return self._constant(0)
            identity = partial(self._engine.identity, X.shape[0])
            return _joined(self._engine.product, [self._level(node.value), identity])
        if isinstance(node, Ratio):
            x, y, _ = numeric_cores(X, Y)
            kind = getattr(core.Ratio, node.name)
            return partial(self._engine.ratio, x, y, kind, self._slots.of_leaf(node, self.sides))
        if isinstance(node, Lookup):
            return partial(_lookup_node, node, X, Y, self._slots.of_lookup(node))
        if isinstance(node, Precomputed):
            return partial(stored_node, X.samples, symmetric=X is Y)
        return self._callback(node)

    def sum(self, node: Sum, parts: list[Builder]) -> Builder:
        if self.sides.X is not self.sides.Y:  # White noise would only add zeros.
            terms = zip(node.parts, parts, strict=True)
            parts = [part for term, part in terms if not isinstance(term, White)] or parts
        return _joined(self._engine.sum, parts)

    def product(self, node: Product, parts: list[Builder]) -> Builder:
        return _joined(self._engine.product, parts)

    def power(self, node: Power, inner: Builder) -> Builder:
        return lambda: self._engine.power(inner(), node.exponent)

    def differenced(self, node: Differenced, inner: Builder) -> Builder:
        if not (pair := self._slots.of_difference(node)):
            return inner
        below, above = (builder_of(own, self.sides.X) for own in (pair.below, pair.above))
        less_below = _joined(self._engine.product, [self._constant(-1), below])
        difference = _joined(self._engine.sum, [above, less_below])
        return _joined(self._engine.sum, [inner, self._probe(pair.slot, difference)])

    def _constant(self, number: float, slot: int | None = None) -> Builder:
        return partial(self._engine.constant, number, slot, *self._shape)

    def _level(self, value: Value) -> Builder:
        slot, constant = self._slots.of_value(value), self._engine.constant
        rows, columns, is_symmetric = self._shape
        return lambda: constant(value.number, slot, rows, columns, is_symmetric)

    def _probe(self, slot: int, derivative: Builder) -> Builder:
        """A matrix times a coefficient of zero. It adds nothing, and its slot gets the matrix."""
        return _joined(self._engine.product, [self._constant(0, slot), derivative])

    def _callback(self, node: Callback) -> Builder:
        X, Y = self.sides.X, self.sides.Y
        x, y = X.anything("X").stored, Y.anything("Y").stored
        if isinstance(node, ProcessCallback) and node.theta in self._slots.names:
            matrices = with_derivatives(node.function, x)
            values, *derivatives = (partial(stored_node, own, symmetric=True) for own in matrices)
            first = self._slots.reserve(node.theta, factor=None, entries=len(derivatives))
            probes = [self._probe(slot, matrix) for slot, matrix in enumerate(derivatives, first)]
            return _joined(self._engine.sum, [values, *probes])
        kind = ProcessBlocks if X is Y and isinstance(node, ProcessCallback) else Blocks
        blocks = kind(node.function, x, y, X.dtype, symmetric=X is Y)
        return partial(self._engine.supplied, blocks.block, blocks.diagonal, *self._shape)
