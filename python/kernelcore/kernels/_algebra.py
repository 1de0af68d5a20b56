"""Constants, sums, products, and kernels on some of the columns."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from .._input.forms import is_sparse
from .._input.samples import as_sparse
from .._input.validation import as_number
from .._runtime.types import Array, Samples
from ._base import Kernel, plain
from ._formula import Formula, Level, Mapped, Product, Sum, Value
from ._parameters import Parameter, Role
from ._points import PointMap, Points


@dataclass(eq=False, repr=False)
class Constant(Kernel):
    """Constant kernel, ``value``. A number in a sum or a product becomes one.

    Args:
        value: Not negative.
    """

    value: float = 1.0
    _parameters: ClassVar = {"value": Parameter(Role.AMPLITUDE)}

    def _check(self) -> float:
        return as_number(self.value, "A constant's value", 0)

    def _formula(self, prefix: str = "") -> Formula:
        return Level(Value(prefix + "value", self._check()))


@dataclass(eq=False, repr=False)
class _Combination(Kernel):
    """Its parts are kept flat, so that a sum of thousands does not recurse."""

    parts: tuple[Kernel, ...]
    _operation: ClassVar[type[Sum | Product]]
    _is_composite = True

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
                whole = self._operation.__name__.lower()
                raise TypeError(f"Each part of a {whole} must be a kernel, not {part!r}.")

    def _arguments(self) -> dict[str, Any]:
        return {f"k{i}": part for i, part in enumerate(self.parts, 1)}

    def _with(self, arguments: dict[str, Any]) -> Kernel:
        return type(self)(tuple(arguments.values()))

    @property
    def _takes_objects(self) -> bool:
        return any(part._takes_objects for part in self.parts)

    def _formula(self, prefix: str = "") -> Formula:
        parts = self._arguments().items()
        return self._operation([part._formula(f"{prefix}{name}__") for name, part in parts])


class _Sum(_Combination):
    _operation = Sum

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.parts))


class _Product(_Combination):
    _operation = Product

    def __repr__(self) -> str:
        return " * ".join(f"({p!r})" if isinstance(p, _Sum) else repr(p) for p in self.parts)


class _Columns(PointMap):
    keeps_shifts = True

    def __init__(self, columns: slice | Array) -> None:
        self.columns, self.key = columns, (_Columns, repr(plain(columns)))

    def apply(self, points: Points, name: str) -> Samples:
        samples = points.samples
        if samples.ndim != 2:
            raise ValueError(f"{name} must be a table, for a kernel on some of its columns.")
        count = samples.shape[1]
        try:
            positions = np.arange(count)[self.columns]
        except (IndexError, TypeError):
            positions = np.empty(0, int)
        if positions.size == 0:
            raise ValueError(
                f"columns={plain(self.columns)!r} does not fit the {count} columns of {name}."
            )
        if is_sparse(samples):
            return as_sparse(samples[:, positions], name)
        return samples.take(positions, 1)


@dataclass(eq=False, repr=False)
class Wrapper(Kernel):
    """A kernel on a map of the samples. A subclass adds the one argument of its `_method`."""

    kernel: Kernel
    _method: ClassVar[str]
    _is_composite = True

    def _check(self) -> Any:
        if not isinstance(self.kernel, Kernel):
            raise TypeError(f"kernel must be a kernel such as RBF(), not {self.kernel!r}.")

    @property
    def _takes_objects(self) -> bool:
        return self.kernel._takes_objects

    def __repr__(self) -> str:
        kernel, argument = self._arguments().values()
        inner = f"({kernel!r})" if isinstance(kernel, _Combination) else repr(kernel)
        return f"{inner}.{self._method}({plain(argument)!r})"


@dataclass(eq=False, repr=False)
class _On(Wrapper):
    columns: Any
    _method = "on"

    def _check(self) -> slice | Array:
        super()._check()
        if isinstance(self.columns, slice):
            return self.columns
        columns = np.atleast_1d(self.columns)
        if columns.ndim > 1 or columns.dtype.kind not in "biu":
            raise TypeError(
                f"columns must be positions, a slice or a Boolean mask, not {self.columns!r}. "
                "For a data frame's names, pass frame.columns.get_indexer(names)."
            )
        return columns

    def _formula(self, prefix: str = "") -> Formula:
        return Mapped(_Columns(self._check()), self.kernel._formula(f"{prefix}kernel__"))
