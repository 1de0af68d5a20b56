"""What the search needs of a model: its log likelihood, and what its data say of its parameters."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from .._runtime.types import Array
from ._space import Space

_Found = TypeVar("_Found")


@dataclass
class Point:
    """The log likelihood at the coordinates `theta`, with its gradient.

    Attributes:
        information: A positive semi-definite estimate of the Fisher information, if there is one.
    """

    theta: Array
    value: float
    slope: Array
    information: Array | None = None


@dataclass
class Residuals:
    """What a model leaves unexplained of some rows, with a row of `values` for each target."""

    rows: Array
    values: Array


class Objective(ABC):
    """A log likelihood over a space. Its methods raise `Infeasible` where it does not exist.

    Attributes:
        size: The number of observed values that it covers.
        least_gain: The smallest gain that is worth a further step.
        is_informed: Whether `informed` is quick enough to be used at every step.
    """

    space: Space
    size: float
    least_gain: float
    is_informed: bool

    @abstractmethod
    def value(self, theta: Array) -> float: ...

    @abstractmethod
    def sloped(self, theta: Array) -> Point:
        """The value and the gradient."""

    @abstractmethod
    def informed(self, theta: Array) -> Point:
        """The value, the gradient and the information."""

    def from_each(self, search: Callable[[Array], _Found], starts: Sequence[Array]) -> list[_Found]:
        """What a search finds from each start. The searches may run side by side."""
        return [search(start) for start in starts]

    def value_and_misfit(self, theta: Array) -> tuple[float, float]:
        """The value, and the likeliest factor on the whole covariance, or 1 if that is unknown."""
        return self.value(theta), 1.0

    def residuals(self, theta: Array) -> Residuals | None:
        """Each row's error when others predict it, up to a factor, if the model has any."""
        return None

    def adapt(self, theta: Array, *, if_stale: bool = True) -> int:
        """Suit an approximate likelihood to these coordinates. It comes before any evaluation.

        Without `if_stale`, any approximation that there already is will do. It returns a number
        that changes whenever the approximation does.
        """
        return 0


class Guide(Protocol):
    """What the data say of the parameters.

    Attributes:
        scaling: The move in the coordinates that multiplies the covariance by e, as far as any can.
        scales_wholly: Whether that move leaves no part of the covariance behind.
        flat: The log likelihood, for each observed value, of a model that finds no signal.
        has_noise: Whether the noise is free, so that an optimum may take detail for noise.
        has_leads: Whether residuals could suggest any start.
    """

    scaling: Array
    scales_wholly: bool
    flat: float
    has_noise: bool
    has_leads: bool

    def starts(self, likeliest: Callable[[], Array]) -> Iterator[Array]:
        """Starts to screen. Later ones may build on the `likeliest` of the earlier ones."""

    def finer(self, theta: Array) -> Iterator[Array]:
        """Starts that look for detail which an optimum takes for noise."""

    def leads(self, theta: Array, residuals: Residuals) -> Iterator[list[Array]]:
        """For each pattern that an optimum leaves in its residuals, starts that may explain it."""

    def distance(self, a: Array, b: Array) -> float:
        """How far apart two points are in the coordinates that tell one hill from another."""
