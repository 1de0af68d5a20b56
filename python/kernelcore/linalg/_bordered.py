"""A Cholesky factor that gains rows."""

from dataclasses import dataclass

import numpy as np

from .._input.samples import cast
from .._runtime.limits import allocate
from .._runtime.native import core
from .._runtime.types import FLOAT64, Array
from ._cholesky import factor_in_place

# Each extension copies the border, and joining it to the base copies everything. The two costs
# balance at a border of this many times the root of the rows.
_WIDEST_BORDER = 1.5
_ADVICE = "Fit on fewer rows."


@dataclass(frozen=True)
class BorderedFactor:
    """A lower-triangular float64 matrix L: the square `base`, and below it the rows of `border`.

    Copying a factor into a larger array takes several times longer than computing a new row. So
    new rows are kept apart for a while. Neither array is ever written to, so models can share it.
    """

    base: Array
    border: Array | None = None

    def __len__(self) -> int:
        return len(self.base) if self.border is None else self.border.shape[1]

    def logdet(self) -> float:
        """Of ``L Lᵀ``."""
        added = np.ones(0) if self.border is None else self.border.diagonal(len(self.base))
        return 2 * float(np.log(self.base.diagonal()).sum() + np.log(added).sum())

    def forward(self, rows: Array) -> Array:
        """Replace each row b by the x with ``L x = b``."""
        n = len(self.base)
        core.solve_triangular(cast(self.base, FLOAT64), False, rows[:, :n])
        if self.border is not None:
            border = cast(self.border, FLOAT64)
            core.multiply_add(-1, rows[:, :n], border[:, :n], rows[:, n:], False)
            core.solve_triangular(border[:, n:], False, rows[:, n:])
        return rows

    def backward(self, rows: Array) -> Array:
        """Replace each row b by the x with ``Lᵀ x = b``."""
        n = len(self.base)
        if self.border is not None:
            border = cast(self.border, FLOAT64)
            core.solve_triangular(border[:, n:], True, rows[:, n:])
            core.multiply_add(-1, rows[:, n:], border[:, :n].T, rows[:, :n], False)
        core.solve_triangular(cast(self.base, FLOAT64), True, rows[:, :n])
        return rows

    def extended(
        self, cross: Array, corner: Array, floors: Array, sides: Array
    ) -> tuple["BorderedFactor", Array]:
        """The factor with more rows, and its `forward` of `sides`, from one pass over this one.

        The matrix gains the rows ``[cross, corner]``. It is a LinAlgError unless their pivots
        exceed the floors.
        """
        n = len(self)
        rows, solved = np.split(self.forward(np.vstack([cross, sides[:, :n]])), [len(cross)])
        rest, tails = corner.copy(), sides[:, n:].copy()
        core.multiply_add(-1, rows, rows, rest, True)
        triangle = factor_in_place(rest, 0, floors).L
        core.multiply_add(-1, solved, rows, tails, False)
        core.solve_triangular(triangle, False, tails)
        return self._with_rows(np.hstack([rows, triangle])), np.hstack([solved, tails])

    def _with_rows(self, rows: Array) -> "BorderedFactor":
        size = rows.shape[1]
        joins = size - len(self.base) > _WIDEST_BORDER * size**0.5
        blocks = [
            part for part in (self.base if joins else None, self.border, rows) if part is not None
        ]
        stacked = allocate(sum(map(len, blocks)), size, FLOAT64, "Cholesky factor", _ADVICE)
        top = 0
        for block in blocks:
            part, top = stacked[top : top + len(block)], top + len(block)
            core.copy(cast(block, FLOAT64), part[:, : block.shape[1]], False)
            part[:, block.shape[1] :] = 0
        return BorderedFactor(stacked) if joins else BorderedFactor(self.base, stacked)
