"""Kernels on some of the columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._input.names import Names, positions_of
from .._runtime.types import Array
from ..formula._maps import Columns
from ..formula._tree import Formula, Mapped
from ._algebra import Wrapper
from ._base import Kernel


@dataclass(eq=False, repr=False)
class _On(Wrapper, made_by="on"):
    columns: Any
    _names = None  # Once it is bound, those of the columns that it chooses from.

    def _check(self) -> slice | Array:
        """Positions, a mask, or an array of names as objects."""
        super()._check()
        if isinstance(self.columns, slice):
            ends = self.columns.start, self.columns.stop
            if not any(isinstance(end, str) for end in ends):
                return self.columns
        elif (columns := np.array(self.columns, ndmin=1)).ndim == 1:
            if columns.dtype.kind in "biu":
                return columns
            labels = np.array(self.columns, object, ndmin=1)
            if labels.size and all(isinstance(label, str) for label in labels):
                return labels
        raise TypeError(
            "columns must be positions, names, a slice of positions or a Boolean mask, "
            f"not {self.columns!r}."
        )

    def _has_names(self) -> bool:
        return not isinstance(columns := self._check(), slice) and columns.dtype == object

    def _chosen(self, names: Names) -> Columns:
        """Among columns with these names."""
        if isinstance(columns := self._check(), slice) or columns.dtype != object:
            return Columns(columns, names)
        if names is None:
            raise ValueError(
                f"The kernel picks {columns.tolist()} by name, and the columns that it gets have "
                'no names. Pass a data frame: in a pipeline, use set_output(transform="pandas").'
            )
        return Columns(np.array(positions_of(columns, names, "X")), names)

    def _uses_names(self) -> bool:
        return self._names is not None or self._has_names() or self.kernel._uses_names()

    def _reads_tables(self) -> bool:
        return self._names is not None or self._has_names() or self.kernel._reads_tables()

    def _schema(self) -> None:
        return None

    def _bound(self, names: Names) -> Kernel:
        seen = names and tuple(names[i] for i in self._chosen(names).positions(len(names)))
        twin = super()._bound(seen)
        vars(twin)["_names"] = names
        return twin

    def _bindings(self) -> set[Names]:
        return {self._names}

    def _fitted_to(self, names: Names) -> Kernel:
        twin = self._with_parts(lambda _, part: part._fitted_to(None))
        vars(twin)["_fitted_columns"] = names
        return twin

    def _fitted_names(self) -> Names:
        return self._fitted_columns

    def _picked(self, positions: Array) -> Array:
        return positions[self._chosen(self._names).positions(len(positions))]

    def _readers(self, positions: Array) -> Iterator[tuple[Kernel, Array]]:
        return self.kernel._readers(self._picked(positions))

    def _formula(self, prefix: str = "") -> Formula:
        return Mapped(self._chosen(self._names), self.kernel._formula(f"{prefix}kernel__"))
