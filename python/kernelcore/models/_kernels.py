"""The two meanings of `kernel` that only estimators have."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Array, DType, Points
from .._validation import as_finite, as_real
from ..kernels._base import Kernel
from ..kernels._plan import Plan


class Precomputed(Kernel):
    """A sample is its row of kernel values against the training samples."""

    def _plan(self, X: Points, Y: Points, dtype: DType) -> Plan:
        return "stored", X


def check_precomputed(K: Array) -> None:
    if K.shape[0] != K.shape[1]:
        raise ValueError(f"A precomputed X must be a square matrix, and its shape is {K.shape}.")
    # One random vector shows an asymmetry without a transposed copy.
    probe = np.random.default_rng(0).uniform(-1, 1, len(K)).astype(K.dtype) / len(K)
    right, left = K @ probe, probe @ K
    if np.abs(right - left).max() > 1e-3 * max(np.abs(right).max(), abs(K[0, 0]) / len(K)):
        raise ValueError("A precomputed X must be symmetric: the Gram matrix of the samples.")


@dataclass(eq=False, repr=False)
class Pairwise(Kernel):
    """A Python function of two samples."""

    function: Callable[..., Any]
    params: dict[str, Any]

    def _plan(self, X: Points, Y: Points, dtype: DType) -> Plan:
        def evaluate(xs: Any, ys: Any) -> Array:
            name = "The kernel's result"
            results = [self.function(x, y, **self.params) for x, y in zip(xs, ys, strict=True)]
            values = as_real(results, name)
            if values.size != len(results):
                raise ValueError(f"{name} must be one number for a pair of samples.")
            return values.ravel()

        def block(rows: Array, cols: slice) -> Array:
            ys = Y[cols]
            values = np.array([evaluate([x] * ys.shape[0], ys) for x in X[rows]])
            return as_finite(values, "A block of the kernel's results", dtype)

        def diagonal(cols: slice) -> Array:
            return as_finite(evaluate(X[cols], X[cols]), "The kernel's diagonal", dtype)

        X, Y = X.view(), Y.view()
        X.flags.writeable = Y.flags.writeable = False
        return "callback", block, diagonal
