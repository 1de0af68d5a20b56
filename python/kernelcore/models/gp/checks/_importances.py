"""How much each column matters to a fitted model.

It is the mean square by which forecasts change when that column is taken from another row, which
counts the column's interactions too. The rows are a sample of the training set.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...._input.samples import is_numeric
from ...._runtime.types import Array, Samples
from ....kernels._base import Kernel
from ....kernels.tables._table import _Table
from .._order import shuffled_order
from ._summary import Line

_ROWS = 500
_UNUSED = "unused"


class Importances(NamedTuple):
    shares: Array  # They add up to 1, unless all are 0.
    errors: Array  # The standard errors that the sample of rows leaves.

    @classmethod
    def of(cls, forecast: Callable[[Array], Array], samples: Samples, kernel: Any) -> "Importances":
        """`forecast` gives a column for each output, in comparable units."""
        is_table = isinstance(samples, np.ndarray) and is_numeric(samples)
        if not (is_table and isinstance(kernel, Kernel)):
            raise AttributeError("feature_importances_ needs a kernel on a dense table.")
        some = samples[shuffled_order(samples, np.zeros(len(samples)))[:_ROWS]]
        usual, squares = forecast(some), np.zeros(some.shape[::-1])
        # The other values are spread evenly over each whole column, so as to meet its rare ones.
        ranks = (np.random.default_rng(1).permutation(len(some)) + 0.5) * len(samples) / len(some)
        for position, column in enumerate(samples.T):
            if np.ptp(column):
                changed = some.copy()
                changed[:, position] = np.sort(column)[ranks.astype(int)]
                squares[position] = ((forecast(changed) - usual) ** 2).sum(axis=1)
        squares /= squares.mean(axis=1).sum() or 1
        return cls(squares.mean(axis=1), squares.std(axis=1) / len(some) ** 0.5)

    def lines(self, names: Sequence[Any] | None, kernel: Any) -> list[Line]:
        """The most important first. Each says how a kernel for tables has read its column."""
        notes = [""] * len(self.shares)
        if isinstance(kernel, _Table):
            notes = [kind or _UNUSED for kind in kernel._kinds_in_use()]
        return [
            Line(
                f"importance[{names[i] if names else f'x{i}'}]",
                self.shares[i],
                self.errors[i],
                notes[i],
            )
            for i in np.argsort(-self.shares, kind="stable")
        ]
