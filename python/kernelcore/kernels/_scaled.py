"""The amplitude that a Gaussian process gives to a kernel that has none."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar

from .._input.validation import as_number
from ..formula._traits import traits_of
from ..formula._tree import Formula, Level, Product, Sum, White
from ..formula._values import Value
from ._algebra import _Sum
from ._base import Forwarding, Kernel, brief, plain
from ._parameters import Parameter, Role

AMPLITUDE = "amplitude"


def _terms(formula: Formula) -> Iterator[Formula]:
    if isinstance(formula, Sum):
        for part in formula.parts:
            yield from _terms(part)
    else:
        yield formula


@dataclass(eq=False, repr=False)
class _Scaled(Forwarding):
    """``amplitude * unscaled``, with the attributes and the parameter names of `unscaled`.

    A term that is white noise keeps its own level.
    """

    unscaled: Kernel
    amplitude: float = 1.0
    _parameters: ClassVar = {AMPLITUDE: Parameter(Role.AMPLITUDE)}
    _is_operation = True
    _forwarded = "unscaled"

    def _check(self) -> float:
        return as_number(self.amplitude, AMPLITUDE, 0)

    def _formula(self, prefix: str = "") -> Formula:
        level = Level(Value(prefix + AMPLITUDE, self._check()))
        terms = [*_terms(inner := self.unscaled._formula(prefix))]
        if not (noise := [term for term in terms if isinstance(term, White)]):
            return Product([level, inner])
        signal = [term for term in terms if not isinstance(term, White)]
        return Sum([Product([level, Sum(signal) if len(signal) > 1 else signal[0]]), *noise])

    def _parts(self) -> dict[str, Kernel]:
        return {"unscaled": self.unscaled}

    def _prefix_of(self, part: str) -> str:
        return ""

    @property
    def _takes_objects(self) -> bool:
        return self.unscaled._takes_objects

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {AMPLITUDE: self.amplitude} | self.unscaled.get_params(deep)

    def set_params(self, **params: Any) -> Kernel:
        amplitude = params.pop(AMPLITUDE, self.amplitude)
        vars(self).update(vars(_Scaled(copy(self.unscaled).set_params(**params), amplitude)))
        return self

    def _description(self) -> str:
        return f"{self.amplitude!r} * {self.unscaled._description()}"

    def __repr__(self) -> str:
        return f"{plain(self.amplitude)!r} * {self.unscaled._after_amplitude(repr)}"

    def __str__(self) -> str:
        return f"{brief(self.amplitude)} * {self.unscaled._after_amplitude(str)}"


def with_amplitudes(kernel: Kernel) -> Kernel:
    """The kernel with an amplitude of 1 on each of its terms that has none."""
    if isinstance(kernel, _Sum):
        return kernel._with_parts(lambda _, term: with_amplitudes(term))
    return kernel if traits_of(kernel._formula()).has_amplitude else _Scaled(kernel)
