"""Points: validated samples, with everything that has been derived from them.

Their images under a kernel's maps are kept here, and their panels, norms and sparse index in a
native object. Each is made when first needed. So whoever holds one `Points` shares all of that: the
parts of a composite, the steps of a search, and the calls of a fitted model.

Nothing takes a lock, since a fork would copy one that another thread holds. Threads that race each
make the same thing, and one of the copies is dropped.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from .._input.forms import is_sparse
from .._input.samples import as_anything, as_numeric, as_sparse, cast
from .._input.validation import contiguous
from .._runtime.native import ENGINES, core
from .._runtime.types import Array, DType, Samples

_SPACED_ROWS = 31


class PointMap(ABC):
    """A function of samples, row by row, that a formula applies before its metric.

    Attributes:
        key: Points keep one image under each key.
        setting: An image is made again if this has changed.
        parameter: The name of the kernel's parameter that moves the image, if there is one.
        keeps_shifts: Whether shifting all samples keeps the distances between their images.
    """

    key: Hashable
    setting: Hashable = None
    parameter: str | None = None
    keeps_shifts = False

    def anchored(self, points: "Points", name: str) -> "PointMap":
        """The map for both sides of a matrix whose columns are these points."""
        return self

    @abstractmethod
    def apply(self, points: "Points", name: str) -> Samples:
        """The image. A map that only checks the samples returns them. `name` is for errors."""

    def pull_back(self, samples: Array, slopes: Array) -> Array:
        """The gradient of a function at each dense sample, given that at the sample's image."""
        return slopes

    def velocities(self, samples: Samples) -> Array:
        """The derivative of the image in the logarithm of `parameter`.

        That of a sparse image is one column, with a row for each of its stored values.
        """
        raise NotImplementedError

    def from_velocities(self, sums: Array) -> Array:
        """The derivative in `parameter`, given one along each feature of those velocities."""
        raise NotImplementedError


class Points:
    """Samples that are cast to `dtype`, and do not change while this object is in use."""

    __slots__ = ("_dense", "_images", "_sparse", "dtype", "engine", "is_numeric", "samples")

    def __init__(self, samples: Samples, dtype: DType) -> None:
        self.samples, self.dtype, self.engine = samples, dtype, ENGINES[dtype.itemsize]
        self.is_numeric = samples.ndim == 2 and samples.dtype.kind == "f"
        # The map and its image. None stands for these same points, which would make a cycle.
        self._images: dict[Hashable, tuple[PointMap, Points | None]] = {}
        self._dense: core.Points | None = None
        self._sparse: core.Points | None = None

    @property
    def is_bare(self) -> bool:
        """Whether all that is derived is in the native object of dense points."""
        return not self._images and self._sparse is None

    def mapped(self, map: PointMap, name: str) -> "Points":
        known = self._images.get(map.key)
        if known is None or known[0].setting != map.setting:
            with np.errstate(all="ignore"):
                samples = map.apply(self, name)
            image = None if samples is self.samples else Points(samples, self.dtype)
            known = self._images[map.key] = map, image
        return known[1] or self

    def numeric(self, name: str) -> "Points":
        """As numbers, which a part may need where the whole kernel takes any objects."""
        return self if self.is_numeric else self.mapped(_AS_NUMBERS, name)

    def anything(self, name: str) -> "Points":
        """As a kernel in Python takes them: some columns of a table of objects may be numbers."""
        return (
            self
            if self.is_numeric or self.samples.dtype.kind in "iu"
            else self.mapped(_AS_ANYTHING, name)
        )

    def dense_core(self) -> "core.Points":
        if self._dense is None:
            self._dense = self.engine.DensePoints(self.samples)
        return self._dense

    def sparse_core(self, name: str) -> "core.Points":
        if self._sparse is None:
            rows = self.samples if is_sparse(self.samples) else as_sparse(self.samples, name)
            self._sparse = self.engine.SparsePoints(
                starts=contiguous(rows.indptr, np.intp),
                features=contiguous(rows.indices, np.intp),
                values=contiguous(rows.data, self.dtype),
                cols=rows.shape[1],
            )
        return self._sparse

    def _own_core(self, name: str) -> "core.Points":
        return self.sparse_core(name) if is_sparse(self.samples) else self.dense_core()

    def squared_norms(self, name: str) -> Array:
        """Of numeric points, in float64."""
        return self._own_core(name).squared_norms()

    def store_fourier_features(
        self, frequencies: Array, origin: Array, phase: float, out: Array
    ) -> None:
        """Of numeric points, as ``cpp/models/fourier.h`` defines them."""
        if out.size:
            core.fourier_features(self._own_core("X"), frequencies, origin, phase, out)


def as_points(samples: Samples, dtype: DType) -> Points:
    """Of validated samples in any dtype."""
    return Points(cast(samples, dtype), dtype)


def typical_row(rows: Array) -> Array:
    """Each column's median, which is one of its values. As an origin it is safe from outliers."""
    return np.sort(rows, axis=0)[len(rows) // 2]


def spaced_rows(samples: Samples) -> Samples:
    """A few evenly spaced rows of the samples."""
    return samples[:: -(-samples.shape[0] // _SPACED_ROWS)]


def paired(X: Samples, Y: Samples, dtype: DType) -> tuple[Points, Points]:
    """The points of two sides, which are one object if the samples are."""
    points = Points(X, dtype)
    return points, points if Y is X else Points(Y, dtype)


class _Validated(PointMap):
    def __init__(self, validate: Callable[[Any, str], Samples]) -> None:
        self.key = self.validate = validate

    def apply(self, points: Points, name: str) -> Samples:
        return cast(self.validate(points.samples, name), points.dtype)


_AS_NUMBERS, _AS_ANYTHING = _Validated(as_numeric), _Validated(as_anything)
