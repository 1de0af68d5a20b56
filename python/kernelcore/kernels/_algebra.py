"""Constants, sums, products and powers."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

from .._input.forms import is_process_kernel
from .._input.validation import as_number
from .._runtime.types import Array
from ..formula._tree import Formula, Level, Power, Product, Sum
from ..formula._values import Value
from ._base import Kernel, brief, plain
from ._parameters import Parameter, Role
from ._translated import _Translated


@dataclass(eq=False, repr=False)
class Constant(Kernel):
    """The constant kernel, ``k(x, y) = value``.

    A number in a sum or a product of kernels becomes a `Constant`. As a factor it sets the variance
    of a Gaussian process, and as a term it adds an unknown offset.

    Args:
        value: The constant, which must not be negative.
    """

    value: float = 1.0
    _parameters: ClassVar = {"value": Parameter(Role.AMPLITUDE)}

    def _check(self) -> float:
        return as_number(self.value, "A constant's value", 0)

    def _formula(self, prefix: str = "") -> Formula:
        return Level(Value(prefix + "value", self._check()))

    def _readers(self, positions: Array) -> Iterator[tuple[Kernel, Array]]:
        yield from ()

    def __str__(self) -> str:
        return brief(self.value)


@dataclass(eq=False, repr=False)
class _Combination(Kernel):
    """Its parts are kept flat, so that a sum of thousands does not recurse."""

    parts: tuple[Kernel, ...]
    _operation: ClassVar[type[Sum | Product]]
    _is_operation = True

    @classmethod
    def _of(cls, *operands: Any) -> Any:
        parts: list[Kernel] = []
        for operand in operands:
            if isinstance(operand, Real):
                operand = Constant(plain(operand))
            elif is_process_kernel(operand):
                operand = _Translated(operand)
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

    _parts = _arguments

    def __getattr__(self, name: str) -> Kernel:
        if name[:1] == "k" and name in (parts := self._parts()):
            return parts[name]
        raise AttributeError(f"This {self._operation.__name__.lower()} has no attribute {name!r}.")

    def __setattr__(self, name: str, value: Any) -> None:
        if name[:1] == "k" and name[1:].isdigit():
            self.set_params(**{name: value})
        else:
            super().__setattr__(name, value)

    def _with_parts(self, change: Callable[[str, Kernel], Kernel]) -> Kernel:
        twin = object.__new__(type(self))
        vars(twin).update(
            vars(self), parts=tuple([change(*part) for part in self._parts().items()])
        )
        return twin

    def _with(self, arguments: dict[str, Any]) -> Kernel:
        return type(self)(tuple(arguments.values()))

    @property
    def _takes_objects(self) -> bool:
        return any(part._takes_objects for part in self.parts)

    def _formula(self, prefix: str = "") -> Formula:
        parts = self._arguments().items()
        return self._operation([part._formula(f"{prefix}{name}__") for name, part in parts])

    @abstractmethod
    def _shown(self, show: Callable[[Any], str]) -> str: ...

    def __repr__(self) -> str:
        return self._shown(repr)

    def __str__(self) -> str:
        return self._shown(str)


class _Sum(_Combination, made_by="+"):
    _operation = Sum

    def _shown(self, show: Callable[[Any], str]) -> str:
        return " + ".join(map(show, self.parts))


class _Product(_Combination, made_by="*"):
    _operation = Product

    def _shown(self, show: Callable[[Any], str]) -> str:
        return " * ".join(f"({show(p)})" if isinstance(p, _Sum) else show(p) for p in self.parts)


@dataclass(eq=False, repr=False)
class Wrapper(Kernel):
    """A kernel made from another. A subclass adds the one argument of the method that makes it."""

    kernel: Kernel

    def _check(self) -> Any:
        if not isinstance(self.kernel, Kernel):
            raise TypeError(f"kernel must be a kernel such as RBF(), not {self.kernel!r}.")

    @property
    def _takes_objects(self) -> bool:
        return self.kernel._takes_objects

    def _parts(self) -> dict[str, Kernel]:
        return {"kernel": self.kernel}

    def _applied(self, argument: str) -> str:
        return f".{self._made_by}({argument})"

    def _shown(self, kernel: str, show: Callable[[Any], str]) -> str:
        _, argument = self._arguments().values()
        operand = f"({kernel})" if self.kernel._is_operation else kernel
        return operand + self._applied(show(plain(argument)))

    def __repr__(self) -> str:
        return self._shown(repr(self.kernel), repr)

    def __str__(self) -> str:
        return self._shown(str(self.kernel), brief)


@dataclass(eq=False, repr=False)
class _Power(Wrapper, made_by="**"):
    exponent: int
    _is_operation = True

    def _check(self) -> float:
        super()._check()
        if (exponent := as_number(self.exponent, "A kernel's exponent", 0)) % 1:
            raise ValueError(
                f"A kernel's exponent must be a whole number, not {exponent!r}: other powers "
                "need not be positive semi-definite."
            )
        return exponent

    def _applied(self, argument: str) -> str:
        return f" ** {argument}"

    def _formula(self, prefix: str = "") -> Formula:
        return Power(self.kernel._formula(f"{prefix}kernel__"), self._check())
