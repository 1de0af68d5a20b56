"""Tells apart the kinds of object that users pass, without importing their libraries."""

import sys
from typing import Any

import numpy as np

_NEVER_FRAMES = np.ndarray, list, tuple, int, float, np.generic


def is_instance(value: Any, module: str, name: str) -> bool:
    """Of that module's class. Until somebody has imported the module, nothing is."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_sparse(value: Any) -> bool:
    if type(value) is np.ndarray or "scipy.sparse" not in sys.modules:
        return False
    import scipy.sparse

    return bool(scipy.sparse.issparse(value))


def as_dense(values: Any) -> Any:
    """A sparse matrix as an array, and anything else as it is."""
    return values.toarray() if is_sparse(values) else values


def is_dask(value: Any) -> bool:
    """Whether it is a Dask array. A Dask data frame counts as a frame."""
    if type(value) is np.ndarray or "dask.array" not in sys.modules:  # Every small call asks.
        return False
    return is_instance(value, "dask.array", "Array")


def is_plain_numbers(value: Any) -> bool:
    """Whether it is an array of floats or a sparse matrix, which holds no names and no labels.

    An array of float16 does not count, since validation would hide how it has rounded its labels.
    """
    return value.dtype.char in "dfg" if isinstance(value, np.ndarray) else is_sparse(value)


def is_process_kernel(value: Any) -> bool:
    """Whether it is one of the kernels of scikit-learn's Gaussian processes."""
    return is_instance(value, "sklearn.gaussian_process.kernels", "Kernel")


def may_be_frame(value: Any) -> bool:
    """False for the usual forms, which then need no import of narwhals."""
    return not (value is None or isinstance(value, _NEVER_FRAMES) or is_sparse(value))
