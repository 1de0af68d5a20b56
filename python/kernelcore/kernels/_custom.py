"""Kernels written in Python."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Array, DType, Points
from .._validation import as_finite, as_real
from ._base import Kernel, check_features
from ._plan import Plan, both, formula
from ._points import as_numeric, cast, is_sparse, protected

_DIAGONAL_STEP = 16  # A block gives a diagonal at the price of its whole square.


def _check_callable(value: Any, name: str) -> None:
    if not callable(value):
        raise TypeError(f"{name} must be callable, not {value!r}.")


@dataclass(eq=False, repr=False)
class FeatureMapKernel(Kernel):
    """The inner product of features, ``⟨phi(x), phi(y)⟩``.

    Args:
        phi: Maps n samples, as `CustomKernel` gets them, to a dense or sparse (n, D) array.
    """

    phi: Callable[[Any], Any]

    def _check(self) -> None:
        _check_callable(self.phi, "phi")

    @property
    def _takes_objects(self) -> bool:
        return True

    def _plan(self, X: Points, Y: Points, dtype: DType) -> Plan:
        def features(points: Points, name: str) -> Points:
            mapped = as_numeric(self.phi(protected(points)), f"phi({name})")
            if mapped.shape[0] != points.shape[0]:
                raise ValueError(
                    f"phi({name}) has {mapped.shape[0]} rows for {points.shape[0]} samples."
                )
            return cast(mapped, dtype).copy()  # phi may reuse its output.

        X, Y = both(features, X, Y)
        check_features(X, Y, ("phi(X)", "phi(Y)"))
        return formula("linear", X, Y)


@dataclass(eq=False, repr=False)
class CustomKernel(Kernel):
    """Any symmetric function of two samples: strings, graphs or other objects.

    Args:
        function: ``function(X, Y)`` returns the ``len(X)`` by ``len(Y)`` block of values. It is
            called on one thread, with at most a few hundred samples a side. A table of numbers
            arrives as a float matrix, another array as it is, and a list as an array of objects.
    """

    function: Callable[[Any, Any], Any]

    def _check(self) -> None:
        _check_callable(self.function, "function")

    @property
    def _takes_objects(self) -> bool:
        return True

    def _block(self, X: Points, Y: Points, dtype: DType) -> Array:
        name, shape = "The kernel's block", (X.shape[0], Y.shape[0])
        result = self.function(protected(X), protected(Y))
        block = as_real(result.toarray() if is_sparse(result) else result, name)
        if block.shape != shape:
            raise ValueError(
                f"{name} has shape {block.shape}, and function(X, Y) must return one value for "
                f"each pair of samples: here {shape}."
            )
        return as_finite(block, name, dtype)

    def _plan(self, X: Points, Y: Points, dtype: DType) -> Plan:
        def block(rows: Array, cols: slice) -> Array:
            values = self._block(X[rows], Y[cols], dtype)
            # Only half of a symmetric matrix is computed, which would hide this mistake.
            if X is Y and np.array_equal(rows, range(cols.start, cols.stop)):
                check_symmetric(values, 1e-4)
            return values

        def diagonal(cols: slice) -> Array:
            starts = range(0, cols.stop - cols.start, _DIAGONAL_STEP)
            groups = (X[cols][start : start + _DIAGONAL_STEP] for start in starts)
            return np.concatenate([self._block(part, part, dtype).diagonal() for part in groups])

        return "callback", block, diagonal


def check_symmetric(K: Array, tolerance: float) -> None:
    gaps = np.abs(K - K.T)
    if gaps.max() > tolerance * np.abs(K).max():
        i, j = np.unravel_index(gaps.argmax(), K.shape)
        raise ValueError(
            f"The kernel is not symmetric: k(x, y) is {K[i, j]:g} where k(y, x) is {K[j, i]:g}."
        )
