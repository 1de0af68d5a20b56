"""The base of all kernels."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .._native import core
from .._stored import Stored
from .._types import FLOAT32, FLOAT64, Array, DType, Points
from .._validation import as_matrix
from ._output import output
from ._plan import Plan


def common_type(X: Points, Y: Points) -> DType:
    return FLOAT32 if X.dtype == FLOAT32 and Y.dtype == FLOAT32 else FLOAT64


@dataclass(eq=False, repr=False)
class Kernel(Stored, ABC):
    """The type of every kernel: a function k(x, y) of two samples. Not for subclassing."""

    def __post_init__(self) -> None:
        self._check()

    def _check(self) -> Any:
        """Validate the parameters, which may have been set since, and return them for `_plan`."""

    @abstractmethod
    def _plan(self, X: Points, Y: Points, dtype: DType) -> Plan:
        """The matrix of `X` against `Y`, which is the same object in the symmetric case."""

    def _points(self, X: Any, name: str) -> Points:
        return as_matrix(X, name)

    def _pair(self, X: Any, Y: Any) -> tuple[Points, Points, DType]:
        """Validated points and the dtype to compute in. Without `Y`, both are one object."""
        if Y is None or Y is X:
            X = self._points(X, "X")
            return X, X, X.dtype
        X, Y = self._points(X, "X"), self._points(Y, "Y")
        if X.shape[1] != Y.shape[1]:
            raise ValueError(f"X has {X.shape[1]} features and Y has {Y.shape[1]}.")
        if X.dtype is Y.dtype:
            return X, Y, X.dtype
        dtype = common_type(X, Y)
        return X.astype(dtype, copy=False), Y.astype(dtype, copy=False), dtype

    def _native(self, X: Points, Y: Points, dtype: DType) -> "core.Matrix64":
        matrix = core.Matrix64 if dtype.itemsize == 8 else core.Matrix32
        return matrix(self._plan(X, Y, dtype), X.shape[0], Y.shape[0], X is Y)

    def _gram(self, X: Points, Y: Points, dtype: DType, out: Array | None = None) -> Array:
        result = output(X, Y, dtype, out)
        self._native(X, Y, dtype).store(result, True)
        return result

    def __call__(self, X: Any, Y: Any = None) -> Array:
        """The matrix of k(X[i], Y[j]). Without `Y`, that of `X` against itself."""
        return self._gram(*self._pair(X, Y))

    def diag(self, X: Any) -> Array:
        """The vector of k(X[i], X[i])."""
        X, _, dtype = self._pair(X, None)
        out = np.empty(X.shape[0], dtype)
        self._native(X, X, dtype).store_diagonal(out)
        return out

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, as scikit-learn's `clone` and searches read them."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> "Kernel":
        """Change parameters in place. If one is refused, none changes."""
        known = self.get_params()
        if unknown := sorted(params.keys() - known.keys()):
            raise ValueError(
                f"{type(self).__name__} has no parameter {unknown[0]!r}. "
                f"It has: {', '.join(known) or 'none'}."
            )
        vars(self).update(vars(type(self)(**known | params)))
        return self

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Kernel) or type(other) is not type(self):
            return NotImplemented
        theirs = other.get_params(deep=False)
        return all(np.array_equal(v, theirs[k]) for k, v in self.get_params(deep=False).items())

    def __repr__(self) -> str:
        params = {
            name: value.tolist() if isinstance(value, np.ndarray | np.generic) else value
            for name, value in self.get_params(deep=False).items()
        }
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in params.items())})"
