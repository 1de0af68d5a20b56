"""Formulas: what a kernel computes, as a tree with no data in it.

`_lowering.py` joins one to two sets of points for the core.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from .._runtime.native import core
from ._points import PointMap


@dataclass(slots=True)
class Value:
    """A parameter's value, under its name in the whole kernel's `get_params`."""

    name: str
    number: Any  # A float, or an array with one for each feature.


@dataclass(slots=True)
class Lengths(Value):
    """Scales that divide the differences of features."""

    span: int = 1  # How many consecutive features of the points stand for one of the samples.


@dataclass(slots=True)
class Rate(Value):
    """A scale that multiplies them."""


@dataclass(slots=True)
class Profile:
    """A profile of ``cpp/kernels/profiles.h``, on its metric."""

    name: str
    scales: Lengths | Rate | None = None
    parameters: Sequence[Value] = ()
    settings: Sequence[float] = ()


@dataclass(slots=True)
class Ratio:
    """Dot products over a function of the two norms."""

    kind: core.Ratio


@dataclass(slots=True)
class Level:
    """The same value at every pair."""

    value: Value


@dataclass(slots=True)
class Callback:
    """A Python function from two sets of samples to their block of values."""

    function: Callable[[Any, Any], Any]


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
class Mapped:
    """A formula on the images of the points."""

    map: PointMap
    inner: "Formula"


@dataclass(slots=True)
class Differenced:
    """`inner`, which is ``at(value.number)``, with a central difference as its derivative there.

    It is for a positive parameter that shapes a table, through which no derivative can be carried.
    """

    inner: "Formula"
    value: Value
    at: Callable[[float], "Formula"]


Formula: TypeAlias = Profile | Ratio | Level | Callback | Sum | Product | Mapped | Differenced

DOT_PRODUCT = Profile("linear")


def decays(formula: Formula) -> bool:
    """Whether it falls to a constant between samples that are far apart."""
    if isinstance(formula, Profile):
        return formula.scales is not None
    if isinstance(formula, Sum):
        varying = [part for part in formula.parts if not isinstance(part, Level)]
        return bool(varying) and all(map(decays, varying))
    if isinstance(formula, Product):
        return any(map(decays, formula.parts))
    return isinstance(formula, Mapped | Differenced) and decays(formula.inner)
