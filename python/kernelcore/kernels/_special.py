"""The two meanings of `kernel` that only estimators have."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Array, DType, Points
from .._validation import as_real
from ._base import Kernel
from ._custom import CustomKernel
from ._plan import Plan
from ._points import is_sparse


class Precomputed(Kernel):
    """A sample is its row of kernel values against the training samples. A centre is an index."""

    def _centres(self, points: Points, rows: Array) -> Points:
        return rows

    def _columns(self, points: Points, rows: Array) -> Points:
        if np.array_equal(rows, np.arange(points.shape[1])):
            return points
        return points[:, rows] if is_sparse(points) else points.take(rows, 1)

    def _plan(self, X: Points, Y: Points, dtype: DType) -> Plan:
        if X.ndim == 1:
            X = self._points(self._columns(Y, X).T, "X")
        elif Y.ndim == 1:
            X = self._columns(X, Y)
        if not is_sparse(X):
            return "stored", X
        diagonal = X.diagonal()
        return "callback", lambda rows, cols: X[rows][:, cols].toarray(), diagonal.__getitem__


def check_precomputed(K: Points) -> None:
    n = K.shape[0]
    if K.shape[1] != n:
        raise ValueError(f"A precomputed X must be a square matrix, and its shape is {K.shape}.")
    # One random vector shows an asymmetry without a transposed copy.
    probe = np.random.default_rng(0).uniform(-1, 1, n).astype(K.dtype) / n
    right, left = K @ probe, probe @ K
    if np.abs(right - left).max() > 1e-3 * max(np.abs(right).max(), abs(K[0, 0]) / n):
        raise ValueError("A precomputed X must be symmetric: the Gram matrix of the samples.")


def _samples(points: Points) -> list[Any]:
    return [points[[i]] for i in range(points.shape[0])] if is_sparse(points) else list(points)


@dataclass(eq=False, repr=False)
class _Pairwise(Kernel):
    """A Python function of two samples."""

    function: Callable[..., Any]
    params: dict[str, Any]

    @property
    def _takes_objects(self) -> bool:
        return True

    def _block(self, X: Points, Y: Points) -> Array:
        ys = _samples(Y)
        results = [self.function(x, y, **self.params) for x in _samples(X) for y in ys]
        values = as_real(
            [v.toarray() if is_sparse(v) else v for v in results], "The kernel's result"
        )
        if values.size != len(results):
            raise ValueError("The kernel's result must be one number for a pair of samples.")
        return values.reshape(-1, len(ys))

    def _plan(self, X: Points, Y: Points, dtype: DType) -> Plan:
        return CustomKernel(self._block)._plan(X, Y, dtype)
