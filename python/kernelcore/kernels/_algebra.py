"""Constants, sums, products, and kernels on some of the columns."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from .._types import FLOAT64, Array, DType, Points
from .._validation import as_number
from ._base import Kernel, plain
from ._gradient import Contract
from ._plan import Plan, both
from ._points import as_sparse, cast, is_numeric, is_sparse


@dataclass(eq=False, repr=False)
class Constant(Kernel):
    """Constant kernel, ``value``. A number in a sum or a product becomes one.

    Args:
        value: Not negative.
    """

    value: float = 1.0

    def _check(self) -> float:
        return as_number(self.value, "A constant's value", 0)

    def _plan(self, X: Points, Y: Points, dtype: DType) -> Plan:
        return "constant", self._check()

    def _gradient(self, name: str, X: Points, contract: Contract) -> Array:
        return contract(self._plan(X, X, FLOAT64))


def _part_points(part: Kernel, X: Points, Y: Points, dtype: DType) -> tuple[Points, Points]:
    """The points of a part, which may need numbers where the whole takes any objects."""
    leaf = not isinstance(part, Constant | _Combination | _On)
    if leaf and not (is_numeric(X) and is_numeric(Y)):
        X, Y = both(lambda points, name: cast(part._points(points, name), dtype), X, Y)
    return X, Y


def _part_plan(part: Kernel, X: Points, Y: Points, dtype: DType) -> Plan:
    return part._plan(*_part_points(part, X, Y, dtype), dtype)


def _part_gradient(part: Kernel, name: str, X: Points, contract: Contract) -> Array:
    """`name` is the part's own, two underscores, and its parameter's."""
    return part._gradient(name.partition("__")[2], _part_points(part, X, X, FLOAT64)[0], contract)


@dataclass(eq=False, repr=False)
class _Combination(Kernel):
    """Its parts are kept flat, so that a sum of thousands does not recurse."""

    parts: tuple[Kernel, ...]
    _operation: ClassVar[str]

    @classmethod
    def _of(cls, *operands: Any) -> Any:
        parts: list[Kernel] = []
        for operand in operands:
            if isinstance(operand, Real):
                operand = Constant(plain(operand))
            if not isinstance(operand, Kernel):
                return NotImplemented
            parts += operand.parts if isinstance(operand, cls) else [operand]
        return cls(tuple(parts))

    def _check(self) -> None:
        for part in self.parts:
            if not isinstance(part, Kernel):
                raise TypeError(f"Each part of a {self._operation} must be a kernel, not {part!r}.")

    def _arguments(self) -> dict[str, Any]:
        return {f"k{i}": part for i, part in enumerate(self.parts, 1)}

    def _with(self, arguments: dict[str, Any]) -> Kernel:
        return type(self)(tuple(arguments.values()))

    @property
    def _takes_objects(self) -> bool:
        return any(part._takes_objects for part in self.parts)

    def _plan(self, X: Points, Y: Points, dtype: DType) -> Plan:
        return self._operation, *[_part_plan(part, X, Y, dtype) for part in self.parts]


class _Sum(_Combination):
    _operation = "sum"

    def _gradient(self, name: str, X: Points, contract: Contract) -> Array:
        return _part_gradient(self._arguments()[name.partition("__")[0]], name, X, contract)

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.parts))


class _Product(_Combination):
    _operation = "product"

    def _gradient(self, name: str, X: Points, contract: Contract) -> Array:
        parts = self._arguments()
        part = parts.pop(name.partition("__")[0])
        others = [_part_plan(other, X, X, FLOAT64) for other in parts.values()]
        return _part_gradient(
            part, name, X, lambda plan, *probes: contract(("product", plan, *others), *probes)
        )

    def __repr__(self) -> str:
        return " * ".join(f"({p!r})" if isinstance(p, _Sum) else repr(p) for p in self.parts)


@dataclass(eq=False, repr=False)
class _On(Kernel):
    kernel: Kernel
    columns: Any

    def _check(self) -> slice | Array:
        if not isinstance(self.kernel, Kernel):
            raise TypeError(f"kernel must be a kernel such as RBF(), not {self.kernel!r}.")
        if isinstance(self.columns, slice):
            return self.columns
        columns = np.atleast_1d(self.columns)
        if columns.ndim > 1 or columns.dtype.kind not in "biu":
            raise TypeError(
                f"columns must be positions, a slice or a Boolean mask, not {self.columns!r}. "
                "For a data frame's names, pass frame.columns.get_indexer(names)."
            )
        return columns

    @property
    def _takes_objects(self) -> bool:
        return self.kernel._takes_objects

    def _select(self, points: Points, name: str) -> Points:
        if points.ndim != 2:
            raise ValueError(f"{name} must be a table, for a kernel on some of its columns.")
        columns, count = self._check(), points.shape[1]
        try:
            positions = np.arange(count)[columns]
        except (IndexError, TypeError):
            positions = np.empty(0, int)
        if positions.size == 0:
            raise ValueError(
                f"columns={self.columns!r} does not fit the {count} columns of {name}."
            )
        return (
            as_sparse(points[:, positions], name)
            if is_sparse(points)
            else points.take(positions, 1)
        )

    def _plan(self, X: Points, Y: Points, dtype: DType) -> Plan:
        return _part_plan(self.kernel, *both(self._select, X, Y), dtype)

    def _gradient(self, name: str, X: Points, contract: Contract) -> Array:
        return _part_gradient(self.kernel, name, self._select(X, "X"), contract)

    def __repr__(self) -> str:
        inner = f"({self.kernel!r})" if isinstance(self.kernel, _Combination) else repr(self.kernel)
        return f"{inner}.on({plain(self.columns)!r})"
