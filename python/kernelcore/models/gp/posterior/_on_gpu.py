"""The spreads of a dense posterior, on a GPU. Importing this imports CuPy."""

import numpy as np

from ...._runtime.types import FLOAT64, Array, GpuArray
from ....engines.cuda._arrays import copy, mirror_lower, squared_norms
from ....engines.cuda._blas import add_square, solve_triangular
from ....engines.cuda._matrix import GpuMatrix
from ....engines.cuda._memory import WORK_BETWEEN_WAITS, Pace, allocate, download, upload
from ....linalg._bordered import BorderedFactor
from ._posterior import PREDICT_ADVICE

_LEAST_ROWS_AT_ONCE, _ENTRIES_AT_ONCE = 256, 1 << 26
_ADVICE = "Pass NumPy arrays."


class GpuExplainer:
    """It finds how much of the prior covariance of new samples the centres remove."""

    def __init__(self, factor: BorderedFactor, scaling: Array | None) -> None:
        n, first = len(factor), len(factor.base)
        self._lower = allocate(n, n, FLOAT64, "Cholesky factor", _ADVICE)
        if factor.border is None:
            self._lower.set(np.ascontiguousarray(factor.base))
        else:
            step = max(1, _ENTRIES_AT_ONCE // n)
            for top in range(0, first, step):
                rows = upload(factor.base[top : top + step])
                copy(rows, self._lower[top : top + len(rows)])
            self._lower[first:].set(np.ascontiguousarray(factor.border))
        self._scaling = None if scaling is None else upload(scaling)

    def _rows_at_once(self) -> int:
        n = len(self._lower)
        return max(_LEAST_ROWS_AT_ONCE, min(_ENTRIES_AT_ONCE // n, int(WORK_BETWEEN_WAITS / n**2)))

    def _explain(self, cross: GpuArray) -> None:
        """In place, rows whose inner products are that covariance."""
        if self._scaling is not None:
            cross *= self._scaling
        solve_triangular(self._lower, cross)

    def variances(self, cross: GpuMatrix) -> Array:
        """Those that the centres remove."""
        (m, n), step = cross.shape, self._rows_at_once()
        variances = np.empty(m)
        for first in range(0, m, step):
            rows = np.arange(first, min(first + step, m))
            explained = allocate(len(rows), n, FLOAT64, "block", _ADVICE)
            cross.store_rows_on_gpu(rows, explained)
            self._explain(explained)
            variances[rows] = squared_norms(explained.T, FLOAT64).get()
        return variances

    def covariance(self, cross: GpuMatrix, prior: GpuMatrix) -> Array:
        """What remains of the prior."""
        explained, step, pace = cross.entries("block", PREDICT_ADVICE), self._rows_at_once(), Pace()
        covariance = prior.entries("covariance matrix", PREDICT_ADVICE, mirror=False)
        for first in range(0, len(explained), step):
            pace.before(WORK_BETWEEN_WAITS)
            self._explain(explained[first : first + step])
        add_square(-1, explained, covariance)
        mirror_lower(covariance)
        remaining = download(covariance)
        np.fill_diagonal(remaining, np.maximum(remaining.diagonal(), 0))
        return remaining
