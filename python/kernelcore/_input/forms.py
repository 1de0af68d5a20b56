"""Tells apart the kinds of object that hold samples, without importing their libraries."""

import sys
from typing import Any

import numpy as np


def is_sparse(value: Any) -> bool:
    if type(value) is np.ndarray or "scipy.sparse" not in sys.modules:
        return False
    import scipy.sparse

    return bool(scipy.sparse.issparse(value))


def is_dask(value: Any) -> bool:
    """Whether it is a Dask array. A Dask data frame counts as a frame."""
    if type(value) is np.ndarray or "dask.array" not in sys.modules:
        return False
    import dask.array

    return isinstance(value, dask.array.Array)


def may_be_frame(value: Any) -> bool:
    """False for the usual forms, which then need no import of narwhals."""
    plain = np.ndarray, list, tuple, int, float, np.generic
    return not (value is None or isinstance(value, plain) or is_sparse(value))
