"""The terms of a formula that are multiples of dot products of some columns, and their origin."""

from .._input.forms import is_sparse
from .._input.origins import shifted
from .._input.samples import cast
from .._runtime.types import Samples
from ._fold import Fold
from ._maps import Columns, PointMap, PointSet
from ._tree import (
    DOT_PRODUCT,
    Differenced,
    Formula,
    Leaf,
    Level,
    Mapped,
    Power,
    Product,
    Profile,
    Sum,
)


class _Shift(PointMap):
    key = "shift"

    def __init__(self, origin: Samples) -> None:
        self.origin = origin

    def setting(self) -> tuple[bytes, ...]:
        origin = self.origin
        arrays = (origin.indices, origin.data) if is_sparse(origin) else (origin,)
        return tuple(array.tobytes() for array in arrays)

    def apply(self, points: PointSet, name: str) -> Samples:
        return cast(shifted(points.samples, self.origin), points.dtype)


class _LinearTerms(Fold[Formula | None]):
    """The result is the sum of a node's linear terms, or None if it has none."""

    def leaf(self, node: Leaf) -> Formula | None:
        if not (isinstance(node, Profile) and node.traits.is_linear):
            return None
        return Product([Level(node.parameters[0]), DOT_PRODUCT]) if node.parameters else node

    def sum(self, node: Sum, parts: list[Formula | None]) -> Formula | None:
        terms = [part for part in parts if part]
        return Sum(terms) if len(terms) > 1 else next(iter(terms), None)

    def product(self, node: Product, parts: list[Formula | None]) -> Formula | None:
        return Product(_in_place_of(node, parts)) if any(parts) and node.only_factor() else None

    def power(self, node: Power, inner: Formula | None) -> None:
        return None

    def differenced(self, node: Differenced, inner: Formula | None) -> None:
        return None

    def mapped(self, node: Mapped, inner: Formula | None) -> Formula | None:
        return Mapped(node.map, inner) if inner and isinstance(node.map, Columns) else None


class _MovedOrigin(_LinearTerms):
    """The result is the whole node with its linear terms moved, or None if it has none."""

    def __init__(self, origin: Samples) -> None:
        self._origins = [origin]  # As seen under each map. Under most there is none.

    def enter(self, map: PointMap) -> None:
        origin = self._origins[-1]
        if origin is not None:
            origin = map.pick(origin, "X") if isinstance(map, Columns) else None
        self._origins.append(origin)

    def leave(self) -> None:
        self._origins.pop()

    def leaf(self, node: Leaf) -> Formula | None:
        return super().leaf(node) and Mapped(_Shift(self._origins[-1]), node)

    def sum(self, node: Sum, parts: list[Formula | None]) -> Formula | None:
        return Sum(_in_place_of(node, parts)) if any(parts) else None


def _in_place_of(node: Sum | Product, parts: list[Formula | None]) -> list[Formula]:
    return [new or old for new, old in zip(parts, node.parts, strict=True)]


linear_terms = _LinearTerms().of


def about(formula: Formula, origin: Samples) -> Formula:
    """With ``(x - origin) · (y - origin)`` for ``x · y`` in its linear terms."""
    return _MovedOrigin(origin).of(formula) or formula
