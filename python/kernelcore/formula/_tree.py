"""The nodes of a formula. An engine joins them to two sets of points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from .._runtime.types import Array
from ._label_covariance import LabelCovariance
from ._maps import PointMap
from ._profiles import LINEAR, Traits
from ._values import Lengths, Rate, Value


@dataclass(slots=True)
class Profile:
    """A scalar function of a metric. It has derivatives in its scales and its parameters."""

    traits: Traits
    scales: Lengths | Rate | None = None
    parameters: Sequence[Value] = ()
    settings: Sequence[float] | Array = ()


@dataclass(slots=True)
class Ratio:
    """Dot products over a function of the two norms."""

    name: str  # As in ``cpp/kernels/formula.h``.
    ignores_norms: bool = False  # Whether it depends on the directions alone.


@dataclass(slots=True)
class Level:
    """The same value at every pair."""

    value: Value


@dataclass(slots=True)
class White:
    """Independent noise: a value on the diagonal of a symmetric matrix, and 0 in any other."""

    value: Value


@dataclass(slots=True)
class Lookup:
    """A covariance between labels, on the points that ``cpp/kernels/lookup.h`` describes."""

    variances: Value
    loadings: Value
    rank: int | None

    def covariance(self) -> LabelCovariance:
        return LabelCovariance(self.variances.number, self.loadings.number, self.rank)


class Precomputed:
    """The samples are the rows of the matrix itself."""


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

    def follow(self, parameter: float) -> None:
        self.value.follow(parameter)
        self.inner = self.at(parameter)


Leaf: TypeAlias = Profile | Level | Ratio | White | Lookup | Precomputed | Callback
Formula: TypeAlias = Leaf | Sum | Product | Power | Mapped | Differenced

DOT_PRODUCT = Profile(LINEAR)


def is_growing(formula: Formula) -> bool:
    """Whether it is the bare profile of a spline, which no user can combine with another."""
    return isinstance(formula, Profile) and formula.traits.grows
