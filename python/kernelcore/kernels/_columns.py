"""Kernels on some of the columns."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._input.forms import is_sparse
from .._input.names import Names
from .._input.samples import as_sparse
from .._runtime.types import Array, Samples
from ._algebra import Wrapper
from ._base import Kernel, plain
from ._formula import Formula, Mapped
from ._points import PointMap, Points


def _positions(columns: slice | Array, count: int, name: str) -> Array:
    try:
        positions = np.arange(count)[columns]
    except (IndexError, TypeError):
        positions = np.empty(0, int)
    if positions.size == 0:
        raise ValueError(f"columns={plain(columns)!r} does not fit the {count} columns of {name}.")
    return positions


def positions_of(labels: Collection[Any], names: tuple[Any, ...], name: str) -> list[int]:
    """Of each label, which must be among the names exactly once."""
    counts, places = Counter(names), {label: place for place, label in enumerate(names)}
    for label in labels:
        if (count := counts[label]) != 1:
            found = f"{count} columns" if count else "no column"
            raise ValueError(f"{name} has {found} named {label!r}. Its columns are {list(names)}.")
    return [places[label] for label in labels]


class Columns(PointMap):
    keeps_shifts = True

    def __init__(self, columns: slice | Array, names: Names) -> None:
        """The columns were looked up among `names`, if there are any."""
        self.columns, self.names, self.key = columns, names, (Columns, repr(plain(columns)))

    def apply(self, points: Points, name: str) -> Samples:
        samples = points.samples
        if samples.ndim != 2:
            raise ValueError(f"{name} must be a table, for a kernel on some of its columns.")
        if self.names and len(self.names) != samples.shape[1]:
            raise ValueError(
                f"{name} has {samples.shape[1]} columns without names, and the kernel was fitted "
                f"to {len(self.names)}: {list(self.names)}. Pass those, or a data frame."
            )
        positions = _positions(self.columns, samples.shape[1], name)
        if is_sparse(samples):
            return as_sparse(samples[:, positions], name)
        return samples.take(positions, 1)

    def pull_back(self, samples: Array, slopes: Array) -> Array:
        whole = np.zeros(samples.shape)
        np.add.at(whole.T, _positions(self.columns, samples.shape[1], "X"), slopes.T)
        return whole


@dataclass(eq=False, repr=False)
class _On(Wrapper):
    columns: Any
    _method = "on"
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

    def _chosen(self, names: Names) -> slice | Array:
        """With positions for names."""
        if isinstance(columns := self._check(), slice) or columns.dtype != object:
            return columns
        if names is None:
            raise ValueError(
                f"The kernel picks {columns.tolist()} by name, and the columns that it gets have "
                'no names. Pass a data frame: in a pipeline, use set_output(transform="pandas").'
            )
        return np.array(positions_of(columns, names, "X"))

    def _uses_names(self) -> bool:
        return self._names is not None or self._has_names() or self.kernel._uses_names()

    def _reads_tables(self) -> bool:
        return self._names is not None or self._has_names() or self.kernel._reads_tables()

    def _bound(self, names: Names) -> Kernel:
        seen = names and tuple(names[i] for i in _positions(self._chosen(names), len(names), "X"))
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

    def _readers(self, positions: Array) -> Iterator[tuple[Kernel, Array]]:
        chosen = _positions(self._chosen(self._names), len(positions), "X")
        return self.kernel._readers(positions[chosen])

    def _formula(self, prefix: str = "") -> Formula:
        columns = Columns(self._chosen(self._names), self._names)
        return Mapped(columns, self.kernel._formula(f"{prefix}kernel__"))
