"""Formulas: what a kernel computes, as a tree with no data in it.

`_lowering.py` joins one to two sets of points for the core.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from .._runtime.native import core
from .._runtime.types import Array
from ._points import PointMap


@dataclass(slots=True)
class Value:
    """A parameter's value, under its name in the whole kernel's `get_params`."""

    name: str
    number: Any  # A float, or an array with one for each feature.
    # Where the number is a function of the parameter, its derivative in that.
    slope: float | None = field(default=None, kw_only=True)

    def chained(self, derivative: Any) -> Any:
        """The derivative in the parameter, given that in the number."""
        return derivative if self.slope is None else self.slope * derivative


@dataclass(slots=True)
class Lengths(Value):
    """Scales that divide the differences of features."""

    span: int = 1  # How many consecutive features of the points stand for one of the samples.


@dataclass(slots=True)
class Rate(Value):
    """A scale that multiplies the differences of features."""


@dataclass(slots=True)
class Profile:
    """A profile of ``cpp/kernels/profiles.h``, on its metric."""

    name: str
    scales: Lengths | Rate | None = None
    parameters: Sequence[Value] = ()
    settings: Sequence[float] | Array = ()


@dataclass(slots=True)
class Ratio:
    """Dot products over a function of the two norms."""

    kind: core.Ratio


@dataclass(slots=True)
class Level:
    """The same value at every pair."""

    value: Value


@dataclass(slots=True)
class White:
    """Independent noise: a value on the diagonal of a symmetric matrix, and 0 in any other."""

    value: Value


@dataclass(slots=True)
class Callback:
    """A Python function from two sets of samples to their block of values."""

    function: Callable[[Any, Any], Any]


@dataclass(slots=True)
class ProcessCallback(Callback):
    """The function is one of scikit-learn's kernels, and is called as its processes call it.

    So it gives its own symmetric matrix, which may hold noise, and its own derivatives in `theta`.
    """

    function: Any
    theta: str  # The name of that parameter.


@dataclass(slots=True)
class Sum:
    parts: Sequence["Formula"]


@dataclass(slots=True)
class Product:
    parts: Sequence["Formula"]

    def only_factor(self) -> "Formula | None":
        """The one part that is not a level, if there is just one."""
        factors = [part for part in self.parts if not isinstance(part, Level)]
        return factors[0] if len(factors) == 1 else None


@dataclass(slots=True)
class Power:
    inner: "Formula"
    exponent: float  # Not negative.


@dataclass(slots=True)
class Mapped:
    """A formula on the images of the points."""

    map: PointMap
    inner: "Formula"


@dataclass(slots=True)
class Differenced:
    """`inner`, which is ``at(value.number)``, with a central difference as its derivative there.

    It is for a parameter through which no derivative can be carried: one that shapes a table, or
    that moves the points of any formula.
    """

    inner: "Formula"
    value: Value
    at: Callable[[float], "Formula"]
    is_relative: bool = True  # Whether the step is a share of the value, which is then positive.


Formula: TypeAlias = (
    Profile | Ratio | Level | White | Callback | Sum | Product | Power | Mapped | Differenced
)

DOT_PRODUCT = Profile("linear")


def leaves(formula: Formula) -> Iterator[Formula]:
    if isinstance(formula, Sum | Product):
        for part in formula.parts:
            yield from leaves(part)
    elif isinstance(formula, Power | Mapped | Differenced):
        yield from leaves(formula.inner)
    else:
        yield formula


def has_white(formula: Formula) -> bool:
    return any(isinstance(leaf, White) for leaf in leaves(formula))


def is_stationary(formula: Formula) -> bool:
    """Whether it is known to depend on x - y alone."""
    if isinstance(formula, Sum | Product):
        return all(map(is_stationary, formula.parts))
    if isinstance(formula, Mapped):
        return formula.map.keeps_shifts and is_stationary(formula.inner)
    if isinstance(formula, Power | Differenced):
        return is_stationary(formula.inner)
    return (
        isinstance(formula.scales, Lengths)
        if isinstance(formula, Profile)
        else isinstance(formula, Level | White)
    )


def decays(formula: Formula) -> bool:
    """Whether it falls to a constant between samples that are far apart."""
    if isinstance(formula, Profile):
        return formula.scales is not None
    if isinstance(formula, Sum):
        varying = [part for part in formula.parts if not isinstance(part, Level | White)]
        return bool(varying) and all(map(decays, varying))
    if isinstance(formula, Product):
        return any(map(decays, formula.parts))
    return isinstance(formula, Power | Mapped | Differenced) and decays(formula.inner)
