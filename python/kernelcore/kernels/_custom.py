"""Kernels written in Python."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._input.forms import as_dense, is_sparse
from .._input.samples import as_numeric, cast, protected
from .._input.validation import as_real
from .._runtime.types import Array, Samples
from ..engines.cpu._row_gradients import no_gradient_in_x
from ..formula._maps import PointMap, PointSet
from ..formula._tree import DOT_PRODUCT, Callback, Formula, Mapped
from ._base import Kernel


def _check_callable(value: Any, name: str) -> None:
    if not callable(value):
        raise TypeError(f"{name} must be callable, not {value!r}.")


class _Features(PointMap):
    def __init__(self, phi: Callable[[Any], Any]) -> None:
        self.phi, self.key = phi, (_Features, id(phi))  # Points keep the map, and so phi, alive.

    def apply(self, points: PointSet, name: str) -> Samples:
        samples = points.anything(name).samples
        features = as_numeric(self.phi(protected(samples)), f"phi({name})")
        if features.shape[0] != samples.shape[0]:
            raise ValueError(
                f"phi({name}) has {features.shape[0]} rows for {samples.shape[0]} samples."
            )
        return cast(features, points.dtype).copy()  # phi may reuse its output.

    def pull_back(self, samples: Array, slopes: Array) -> Array:
        raise no_gradient_in_x(self.phi)


@dataclass(eq=False, repr=False)
class FeatureMapKernel(Kernel):
    """The kernel ``phi(x) · phi(y)``, for a feature map that you write in Python.

    Args:
        phi: A function that maps n samples to a dense or sparse array with n rows of features. It
            receives the samples in the form that `CustomKernel` describes.
    """

    phi: Callable[[Any], Any]
    _calls_python = True

    def _check(self) -> None:
        _check_callable(self.phi, "phi")

    def _formula(self, prefix: str = "") -> Formula:
        return Mapped(_Features(self.phi), DOT_PRODUCT)


@dataclass(eq=False, repr=False)
class CustomKernel(Kernel):
    """A kernel that you write in Python, for samples such as strings, graphs or other objects.

    The function must be symmetric. Use `check_psd` to test whether it is positive semi-definite.

    Args:
        function: A function ``function(X, Y)`` that returns the matrix of kernel values, with a row
            for each sample of X and a column for each sample of Y. It is called on one thread, with
            at most a few hundred samples in each argument. A table of numbers arrives as a matrix
            of floats, any other array as it is, and any other list as an array of objects.
    """

    function: Callable[[Any, Any], Any]
    _calls_python = True

    def _check(self) -> None:
        _check_callable(self.function, "function")

    def _formula(self, prefix: str = "") -> Formula:
        return Callback(self.function)


def _one_by_one(X: Samples) -> list[Any]:
    return [X[[i]] for i in range(X.shape[0])] if is_sparse(X) else list(X)


@dataclass(eq=False, repr=False)
class _Pairwise(Kernel):
    """A Python function of two samples."""

    function: Callable[..., Any]
    params: dict[str, Any]
    _calls_python = True

    def _block(self, X: Samples, Y: Samples) -> Array:
        ys = _one_by_one(Y)
        results = [self.function(x, y, **self.params) for x in _one_by_one(X) for y in ys]
        values = as_real([as_dense(v) for v in results], "The kernel's result")
        if values.size != len(results):
            raise ValueError("The kernel's result must be one number for a pair of samples.")
        return values.reshape(-1, len(ys))

    def _formula(self, prefix: str = "") -> Formula:
        return Callback(self._block)
