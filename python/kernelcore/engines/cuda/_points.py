"""Points on the GPU, with their images under a kernel's maps.

The maps are those of the CPU. One that picks or checks columns reads `stored`, which stays on the
GPU. One that does arithmetic reads `samples`, which is a copy on the CPU, and its image comes back.
"""

from collections.abc import Hashable

import numpy as np

from ..._runtime.types import FLOAT64, Array, DType, GpuArray
from ...formula._maps import PointMap
from ._arrays import Flag, as_floats, copied, copy, squared_norms
from ._memory import allocate, download, upload

LONGEST_RUN = 8  # Of any tile. Every row that a pass reads is padded to a multiple of it.
_MOST_POINTS = 2**31 - 2**16  # Threads number them in 32 bits, and count a little beyond the end.


def padded(count: int) -> int:
    return -(-count // LONGEST_RUN) * LONGEST_RUN


class Panel:
    """Some points as passes read them: a row for each feature, padded with the last point."""

    def __init__(
        self,
        features: GpuArray,
        dtype: DType,
        picked: Array | None = None,
        flag: Flag | None = None,
    ) -> None:
        """It copies all columns of `features`, or the `picked` ones."""
        self.count = features.shape[1] if picked is None else len(picked)
        shape = len(features), padded(self.count)
        self.values = allocate(*shape, dtype, "copy of the samples", "Pass fewer rows.")
        copy(features, self.values, picked, repeats_last=True, flag=flag)


class GpuPoints:
    """Samples in a panel of their own, so that later changes to the caller's array do no harm."""

    is_narrow, is_numeric = False, True

    def __init__(self, rows: Array | GpuArray, dtype: DType, flag: Flag | None = None) -> None:
        """Of a matrix on either device."""
        if len(rows) > _MOST_POINTS:
            raise ValueError(f"A GPU takes at most {_MOST_POINTS:,} rows, not {len(rows):,}.")
        self._samples = rows.astype(dtype, copy=False) if isinstance(rows, np.ndarray) else None
        rows = as_floats(rows) if self._samples is None else upload(self._samples)
        self.panel, self.dtype = Panel(rows.T, dtype, flag=flag), dtype
        self.shape: tuple[int, ...] = rows.shape
        self.stored = self.panel.values[:, : len(rows)].T
        self._images: dict[Hashable, tuple[Hashable, GpuPoints | None]] = {}

    @property
    def samples(self) -> Array:
        if self._samples is None:
            self._samples = download(copied(self.stored))
        return self._samples

    def numeric(self, name: str) -> "GpuPoints":
        return self

    anything = numeric

    def squared_norms(self, name: str) -> Array:
        return squared_norms(self.stored.T, FLOAT64).get()

    def mapped(self, map: PointMap, name: str) -> "GpuPoints":
        known, setting = self._images.get(map.key), map.setting()
        if known is None or known[0] != setting:
            with np.errstate(all="ignore"):
                rows = map.apply(self, name)
            image = None if rows is self.stored else GpuPoints(rows, self.dtype)
            known = self._images[map.key] = setting, image
        return known[1] or self
