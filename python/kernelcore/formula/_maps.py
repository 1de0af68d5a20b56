"""Maps: the functions of samples, row by row, that a formula applies before its metric."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Protocol

import numpy as np

from .._input.forms import is_sparse
from .._input.names import Names
from .._input.samples import as_sparse
from .._runtime.types import Array, DType, Samples


class PointSet(Protocol):
    """What a map may ask of an engine's points. Each `name` is what an error calls them."""

    stored: Samples  # They may be narrow.
    shape: tuple[int, ...]
    dtype: DType
    is_narrow: bool
    is_numeric: bool

    @property
    def samples(self) -> Samples: ...

    def numeric(self, name: str) -> "PointSet": ...

    def anything(self, name: str) -> "PointSet": ...

    def squared_norms(self, name: str) -> Array: ...


class PointMap(ABC):
    key: Hashable  # Points keep one image under each key.
    keeps_shifts = False  # Whether shifting all samples keeps the distances between their images.
    # A map to a space in which to look for neighbours, in place of those of the formula below.
    neighbours: "PointMap | None" = None

    def setting(self) -> Hashable:
        """An image is made again if this has changed."""
        return None

    def anchored(self, points: PointSet, name: str) -> "PointMap":
        """The map for both sides of a matrix whose columns are these points."""
        return self

    @abstractmethod
    def apply(self, points: PointSet, name: str) -> Samples:
        """The image. A map that only checks the samples returns them as they are stored."""

    def pull_back(self, samples: Array, slopes: Array) -> Array:
        """The gradient of a function at each dense sample, given that at the sample's image."""
        return slopes


class Columns(PointMap):
    keeps_shifts = True

    def __init__(self, columns: slice | Array, names: Names) -> None:
        """The columns were looked up among `names`, if there are any."""
        self.columns, self.names = columns, names
        self._shown = repr(columns if isinstance(columns, slice) else columns.tolist())
        self.key = Columns, self._shown

    def positions(self, count: int, name: str = "X") -> Array:
        """Those that it picks among so many columns."""
        try:
            positions = np.arange(count)[self.columns]
        except (IndexError, TypeError):
            positions = np.empty(0, int)
        if positions.size == 0:
            raise ValueError(f"columns={self._shown} does not fit the {count} columns of {name}.")
        return positions

    def apply(self, points: PointSet, name: str) -> Samples:
        return self.pick(points.stored, name)

    def pick(self, samples: Samples, name: str) -> Samples:
        if samples.ndim != 2:
            raise ValueError(f"{name} must be a table, for a kernel on some of its columns.")
        if self.names and len(self.names) != samples.shape[1]:
            raise ValueError(
                f"{name} has {samples.shape[1]} columns without names, and the kernel was fitted "
                f"to {len(self.names)}: {list(self.names)}. Pass those, or a data frame."
            )
        positions = self.positions(samples.shape[1], name)
        if is_sparse(samples):
            return as_sparse(samples[:, positions], name)
        return samples.take(positions, axis=1)

    def pull_back(self, samples: Array, slopes: Array) -> Array:
        whole = np.zeros(samples.shape)
        np.add.at(whole.T, self.positions(samples.shape[1]), slopes.T)
        return whole
