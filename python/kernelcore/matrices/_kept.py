"""The points that a fitted model keeps between calls."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._input.forms import is_sparse
from .._input.samples import as_sparse
from .._runtime.derived import Derives
from .._runtime.native import core
from .._runtime.types import FLOAT64, DType, Samples
from ..engines.cpu._points import Points, as_points
from ..formula._tree import Formula
from ..neighbours._index import NeighbourIndex


@dataclass(frozen=True)
class _Entry:
    samples: Samples
    fingerprint: tuple[Any, ...]
    points: Points


def fingerprint(samples: Samples) -> tuple[Any, ...]:
    arrays = (samples.indptr, samples.indices, samples.data) if is_sparse(samples) else (samples,)
    return samples.shape, *(core.fingerprint(np.ascontiguousarray(array)) for array in arrays)


def fitted_points(samples: Samples, dtype: DType) -> Points:
    """Of a fitted attribute. A user may have put a sparse matrix of any form there."""
    clean = as_sparse(samples, "The fitted samples") if is_sparse(samples) else samples
    return as_points(clean, dtype)


class KeptPoints:
    """The points of one public attribute, such as `X_fit_`, in each dtype that calls have needed.

    A user may replace the attribute, or edit it in place. So the points are used again only for the
    same object with the same checksum, and it takes one pass over the samples to know that.
    """

    def __init__(self) -> None:
        self._entries: dict[DType, _Entry] = {}
        self._index: tuple[str, NeighbourIndex] | None = None

    def of(self, samples: Samples, dtype: DType, rows: int) -> Points:
        """For a matrix with this many rows on its other side."""
        entry = self._entries.get(dtype)
        if entry is not None and entry.samples is samples:
            # A few rows read dense samples where they lie. New points cost less than the checksum.
            in_place = rows <= core.FEW_ROWS and entry.points.is_bare and not entry.points.is_narrow
            if in_place and entry.points.stored is samples:
                return Points(samples, dtype)
            if entry.fingerprint == fingerprint(samples):
                return entry.points
        points = fitted_points(samples, dtype)
        self._entries[dtype] = _Entry(samples, fingerprint(samples), points)
        return points

    def index(self, samples: Samples, formula: Formula, description: str) -> NeighbourIndex:
        """With its trees. It is made again if the samples or the formula's description change."""
        points, known = self.of(samples, FLOAT64, core.FEW_ROWS + 1), self._index
        if known is None or known[0] != description or known[1].points is not points:
            known = self._index = description, NeighbourIndex(formula, points)
        return known[1]


class KeepsPoints(Derives):
    @property
    def _kept(self) -> KeptPoints:
        return self._derive("points", KeptPoints)
