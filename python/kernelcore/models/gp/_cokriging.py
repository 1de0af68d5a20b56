"""What the argument `outputs` makes of a kernel and of its samples."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ..._input.frames import names_of
from ..._input.names import positions_of
from ..._input.samples import only_columns
from ..._input.validation import check_matrix_shape
from ..._runtime.types import Array, Samples
from ...kernels._algebra import Constant, _Product, _Sum
from ...kernels._base import Kernel, has_part
from ...kernels._columns import _On
from ...kernels._coregional import Coregional
from ...kernels._scaled import _Scaled
from ...kernels._stationary import Matern
from ...kernels.tables._reading import Uses, bound_to_frame, distinct_labels
from .prior._outputs import Outputs


@dataclass(frozen=True)
class OutputsColumn:
    """The column that `outputs` names in the table `X`."""

    X: Any
    keys: list[Any]  # Of all columns: their names if `outputs` is one, and else their positions.
    position: int

    @classmethod
    def of(cls, outputs: Any, X: Any) -> "OutputsColumn":
        names = names_of(X)
        if isinstance(outputs, str):
            if not names:
                raise ValueError(
                    f"outputs is {outputs!r}, and the columns of X have no names. Pass a data "
                    "frame, or the position of the column."
                )
            (position,) = positions_of([outputs], names, "X")
            are_text = all(isinstance(name, str) for name in names)
            return cls(X, list(names if are_text else range(len(names))), position)
        if isinstance(outputs, bool) or not isinstance(outputs, Integral):
            raise TypeError(f"outputs must be a column's name or position, not {outputs!r}.")
        if not names:
            check_matrix_shape(np.shape(X), "X")
        count = len(names) if names else np.shape(X)[1]
        if not -count <= int(outputs) < count:
            raise ValueError(f"outputs is {outputs}, and X has only {count} columns.")
        return cls(X, list(range(count)), int(outputs) % count)

    @property
    def _others(self) -> list[Any]:
        return self.keys[: self.position] + self.keys[self.position + 1 :]

    def _coregional(self) -> Kernel:
        return Coregional().on(self.keys[self.position])

    def off_column(self, kernel: Kernel) -> Kernel:
        """Each factor that has chosen no columns gets the others: labels are no coordinate."""
        if isinstance(kernel, _Sum | _Product):
            return kernel._with_parts(lambda _, part: self.off_column(part))
        has_chosen = has_part(kernel, _On) or kernel._reads_tables()
        if has_chosen or isinstance(kernel, Constant) or not self._others:
            return kernel
        return kernel.on(self._others)

    def coregionalised(self, kernel: Kernel) -> Kernel:
        """With a `Coregional` of this column as a factor of each term that has none."""
        if isinstance(kernel, _Sum):
            return kernel._with_parts(lambda _, term: self.coregionalised(term))
        readers = bound_to_frame(kernel, self.X)._readers(np.arange(len(self.keys)))
        if any(isinstance(part, Coregional) and self.position in own for part, own in readers):
            return kernel
        return kernel * self._coregional()

    def first_kernel(self) -> Kernel:
        """One that reads the table as any default kernel will."""
        return (
            Matern().on(self._others) * self._coregional() if self._others else self._coregional()
        )

    def default_kernel(
        self, samples: Samples, rows: Array, choose: Callable[[Samples], Kernel]
    ) -> Kernel:
        """With the terms that `choose` finds for the other columns of these rows."""
        if not self._others:
            return self._coregional()
        others = np.delete(np.arange(len(self.keys)), self.position)
        chosen = choose(only_columns(samples[rows], others))
        terms = chosen.parts if isinstance(chosen, _Sum) else [chosen]
        shapes = (term.unscaled if isinstance(term, _Scaled) else term for term in terms)
        first, *later = (shape.on(self._others) * self._coregional() for shape in shapes)
        return sum(later, first)

    def outputs(self, kernel: Any, samples: Samples, weights: Array) -> Outputs:
        """Those that have rows of positive weight, once the kernel has read the table."""
        if not (
            isinstance(kernel, Kernel) and Uses.of(kernel, len(self.keys)).as_labels[self.position]
        ):
            key = self.keys[self.position]
            raise ValueError(
                "outputs needs a kernel that reads its column as labels, such as "
                f"Matern().on({self._others}) * Coregional().on({key!r})."
            )
        found = Outputs(self.position, distinct_labels(kernel, self.X, samples, self.position))
        totals = found.groups(samples).sums(weights)
        return Outputs(self.position, [found.labels[group] for group in np.flatnonzero(totals)])
