"""Points: validated samples, with everything that has been derived from them.

Their images under a kernel's maps are kept here, and their panels, norms and sparse index in a
native object. Each is made when first needed. So whoever holds one `Points` shares all of that: the
parts of a composite, the steps of a search, and the calls of a fitted model. Length scales never
enter the panels, which is why those can be shared.

Nothing takes a lock, since a fork would copy one that another thread holds. Threads that race each
make the same thing, and one of the copies is dropped.
"""

from collections.abc import Callable, Hashable
from typing import Any, TypeAlias

import numpy as np

from ..._input.forms import is_sparse
from ..._input.samples import as_anything, as_bytes, as_numeric, as_sparse, cast, is_narrow
from ..._input.validation import contiguous
from ..._runtime.native import core
from ..._runtime.types import Array, DType, Samples
from ...formula._maps import PointMap, PointSet

# The parts of the core that make points and matrices, by the bytes of their float type.
ENGINES = {4: core.float32, 8: core.float64}
# The two sides of a matrix as the core holds them, and the number of their features.
Cores: TypeAlias = tuple["core.Points", "core.Points", int]


class Points:
    """Samples that are narrow or cast to `dtype`, and do not change while this object is in use.

    Attributes:
        stored: The samples as they were given, which serve wherever no arithmetic is done on them.
    """

    __slots__ = (
        "_dense",
        "_images",
        "_samples",
        "_sparse",
        "dtype",
        "engine",
        "is_narrow",
        "is_numeric",
        "shape",
        "stored",
    )

    def __init__(self, samples: Samples, dtype: DType) -> None:
        self.stored, self.dtype, self.engine = samples, dtype, ENGINES[dtype.itemsize]
        self.shape: tuple[int, ...] = samples.shape
        has_floats = samples.ndim == 2 and samples.dtype.kind == "f"
        self.is_narrow = not has_floats and is_narrow(samples)
        self.is_numeric = has_floats or self.is_narrow
        self._samples = None if self.is_narrow else samples
        # A map, its setting and its image. None stands for these points, which would make a cycle.
        self._images: dict[Hashable, tuple[PointMap, Hashable, Points | None]] = {}
        self._dense: core.Points | None = None
        self._sparse: core.Points | None = None

    @property
    def samples(self) -> Samples:
        """Narrow ones are widened to `dtype` when this is first read."""
        if self._samples is None:
            self._samples = contiguous(self.stored, self.dtype)
        return self._samples

    def as_floats(self) -> "Points":
        return Points(self.samples, self.dtype) if self.is_narrow else self

    @property
    def is_bare(self) -> bool:
        """Whether all that is derived is in the native object of dense points."""
        return not self._images and self._sparse is None

    def mapped(self, map: PointMap, name: str) -> "Points":
        known, setting = self._images.get(map.key), map.setting()
        if known is None or known[1] != setting:
            with np.errstate(all="ignore"):
                samples = map.apply(self, name)
            image = None if samples is self.stored else Points(samples, self.dtype)
            known = self._images[map.key] = map, setting, image
        return known[2] or self

    def numeric(self, name: str) -> "Points":
        """As numbers, which a part may need where the whole kernel takes any objects."""
        return self if self.is_numeric else self.mapped(_AS_NUMBERS, name)

    def anything(self, name: str) -> "Points":
        """As a kernel in Python takes them: some columns of a table of objects may be numbers."""
        is_ready = self.is_numeric or self.stored.dtype.kind in "iu"
        return self if is_ready else self.mapped(_AS_ANYTHING, name)

    def dense_core(self) -> "core.Points":
        if self._dense is None:
            rows = as_bytes(self.stored) if self.is_narrow else self.stored
            self._dense = self.engine.DensePoints(rows)
        return self._dense

    def sparse_core(self, name: str) -> "core.Points":
        if self._sparse is None:
            rows = self.stored if is_sparse(self.stored) else as_sparse(self.stored, name)
            self._sparse = self.engine.SparsePoints(
                starts=contiguous(rows.indptr, np.intp),
                features=contiguous(rows.indices, np.intp),
                values=contiguous(rows.data, self.dtype),
                cols=rows.shape[1],
            )
        return self._sparse

    def release_cores(self) -> None:
        """Matrices that were made before keep theirs."""
        self._dense = self._sparse = None
        for _, _, image in self._images.values():
            if image:
                image.release_cores()

    def _own_core(self, name: str) -> "core.Points":
        return self.sparse_core(name) if is_sparse(self.stored) else self.dense_core()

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


def numeric_cores(X: Points, Y: Points) -> Cores:
    """Both are sparse if either is."""
    if not (X.is_numeric and Y.is_numeric):
        X, Y = X.numeric("X"), Y.numeric("X" if Y is X else "Y")
    features = X.shape[1]
    if features != Y.shape[1]:
        raise ValueError(
            f"As the kernel sees them, X has {features} features and Y has {Y.shape[1]}."
        )
    if isinstance(X.stored, np.ndarray) and isinstance(Y.stored, np.ndarray):
        return X.dense_core(), Y.dense_core(), features
    return X.sparse_core("X"), Y.sparse_core("Y"), features


class _Validated(PointMap):
    def __init__(self, validate: Callable[[Any, str], Samples]) -> None:
        self.key = self.validate = validate

    def apply(self, points: PointSet, name: str) -> Samples:
        return cast(self.validate(points.samples, name), points.dtype)


_AS_NUMBERS, _AS_ANYTHING = _Validated(as_numeric), _Validated(as_anything)
