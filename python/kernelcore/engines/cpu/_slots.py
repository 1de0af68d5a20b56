"""The slots of derivatives as the core takes them, and those of derivatives in the rows."""

from collections.abc import Callable, Collection

from ..._runtime.limits import allocate
from ..._runtime.native import core
from ..._runtime.types import FLOAT64, Array
from ...formula._tree import Profile, Ratio
from .._slots import ParameterSlots
from ._points import Points
from ._sides import Sides


def zero_slopes(rows: int, features: int) -> Array:
    slopes = allocate(rows, features, FLOAT64, "gradient", "Pass fewer rows at once.")
    slopes.fill(0)
    return slopes


class Slots(ParameterSlots):
    """The derivatives that are wanted of one matrix: in some parameters, or else in its rows.

    Attributes:
        row_slopes: For each leaf that `in_rows` has accepted, a matrix shaped like its points.
    """

    def __init__(
        self,
        names: Collection[str] = (),
        in_rows: Callable[[Profile | Ratio], bool] | None = None,
    ) -> None:
        super().__init__(names)
        self._in_rows = in_rows
        self.row_slopes: list[tuple[Array, Sides]] = []

    def of_leaf(self, leaf: Profile | Ratio, sides: Sides) -> "core.ProfileSlots | None":
        if self._in_rows and self._in_rows(leaf):
            slopes = zero_slopes(*sides.X.shape)
            self.row_slopes.append((slopes, sides))
            return core.ProfileSlots.of_rows(slopes)
        if not self.names or isinstance(leaf, Ratio):
            return None
        outer, circle = sides.unwound()
        slots, velocities = self.of_profile(leaf, sides.X.numeric("X").shape[1], circle), None
        if circle and slots.of_period is not None:
            samples = outer.X.numeric("X").samples
            velocities = Points(circle.velocities(samples), FLOAT64).dense_core()
        return core.ProfileSlots(*slots, velocities)
