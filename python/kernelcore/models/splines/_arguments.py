"""The arguments of `RBFInterpolator`. Where SciPy has an error, ours begins with its words."""

import itertools
import math
from functools import lru_cache
from typing import Any

import numpy as np

from ..._input.validation import as_finite, as_number, as_real
from ..._runtime.counts import MOST_NEIGHBOURS, MOST_TREND_TERMS
from ..._runtime.native import core
from ..._runtime.types import FLOAT64, Array
from ..._runtime.warn import warn
from ...kernels._splines import RADIAL_FUNCTIONS

_SCALE_INVARIANT = [name for name, function in RADIAL_FUNCTIONS.items() if function.power]
# The default tolerance is fine on as many points as a dense solver could take.
_FINE_TOLERANCE, _FINE_POINTS, _TOLERANCE = 1e-10, 20_000, 1e-8


def _finite_copy(array: Array, name: str, given: Any) -> Array:
    copy = np.array(array, FLOAT64, order="C")
    return copy if core.is_finite(copy, False) else as_finite(copy, name, given=given)


def as_points(value: Any, name: str, *, copy: bool) -> Array:
    array = value if type(value) is np.ndarray and value.dtype is FLOAT64 else as_real(value, name)
    if array.ndim != 2:
        hint = f" For points on a line, use {name}.reshape(-1, 1)." if array.ndim == 1 else ""
        raise ValueError(
            f"`{name}` must be a 2-dimensional array. It needs a row for each point, and its shape "
            f"is {array.shape}.{hint}"
        )
    if copy or not (array.dtype is FLOAT64 and array.flags.c_contiguous and array.flags.aligned):
        return _finite_copy(array, name, value)
    return array if core.is_finite(array, False) else as_finite(array, name, given=value)


def as_values(d: Any, count: int) -> tuple[Array, tuple[int, ...], type]:
    """A new table of floats with a row for each point, the shape of one value, and its type."""
    is_plain = type(d) is np.ndarray and d.dtype is FLOAT64
    is_complex = not is_plain and np.iscomplexobj(d)
    if is_complex:
        array = np.stack([as_real(np.real(d), "d"), as_real(np.imag(d), "d")], axis=-1)
    else:
        array = d if is_plain else as_real(d, "d")
    shape = array.shape[:-1] if is_complex else array.shape
    if shape[:1] != (count,):
        raise ValueError(
            f"Expected the first axis of `d` to have length {count}. Its shape is {shape}."
        )
    values = _finite_copy(array.reshape(count, array.size // count), "d", d)
    return values, shape[1:], np.complex128 if is_complex else np.float64


def as_smoothing(smoothing: Any, count: int) -> Array | None:
    """A number for each point, or None if it is to be chosen."""
    if type(smoothing) is float and smoothing == 0:
        return np.zeros(count)
    if isinstance(smoothing, str):
        if smoothing != "auto":
            raise ValueError(f'Expected `smoothing` to be numbers or "auto", not {smoothing!r}.')
        return None
    if type(smoothing) is float or (array := as_real(smoothing, "smoothing")).ndim == 0:
        return np.full(count, as_number(float(smoothing), "smoothing", 0))
    if array.shape != (count,):
        raise ValueError(
            f"Expected `smoothing` to be a scalar or have shape ({count},). Its shape is "
            f"{array.shape}."
        )
    array = _finite_copy(array, "smoothing", smoothing)
    if array.min() < 0:
        raise ValueError(f"smoothing must be at least 0, and is negative at row {array.argmin()}.")
    return array


def as_kernel_name(kernel: Any) -> str:
    if not (isinstance(kernel, str) and kernel.lower() in RADIAL_FUNCTIONS):
        raise ValueError(
            f"`kernel` must be one of {', '.join(map(repr, RADIAL_FUNCTIONS))}, not {kernel!r}. "
            "GaussianProcess and KernelRidge take kernel objects."
        )
    return kernel.lower()


def as_epsilon(epsilon: Any, kernel: str) -> float:
    if epsilon is None:
        if kernel not in _SCALE_INVARIANT:
            raise ValueError(
                "`epsilon` must be specified if `kernel` is not one of "
                f"{', '.join(map(repr, _SCALE_INVARIANT))}. Try 1 over the spacing of the points."
            )
        return 1.0
    if not (number := as_number(epsilon, "epsilon")):
        raise ValueError("epsilon must not be 0. Try 1 over the spacing of the points.")
    return number


def _as_whole(value: Any, name: str) -> int:
    """SciPy rounds a float towards zero."""
    return value if type(value) is int else int(as_number(value, name))


def as_degree(degree: Any, kernel: str) -> int:
    least = RADIAL_FUNCTIONS[kernel].traits.least_degree
    if degree is None:
        return max(least, 0)
    whole = _as_whole(degree, "degree")
    if whole < -1:
        raise ValueError(f"`degree` must be at least -1. It is {degree}.")
    if -1 < whole < least:
        warn(
            f"`degree` should not be below {least} except -1 when `kernel` is {kernel!r}. The "
            "spline may not be unique, and smoothing may not smooth it."
        )
    return whole


def as_neighbours(neighbors: Any, count: int) -> int | None:
    if neighbors is None:
        return None
    whole = count if np.ndim(neighbors) == 0 and neighbors == math.inf else neighbors
    whole = min(_as_whole(whole, "neighbors"), count)
    if whole < 1:
        raise ValueError(f"neighbors must be at least 1, not {neighbors}.")
    if MOST_NEIGHBOURS < whole < count:
        raise ValueError(
            f"neighbors must be at most {MOST_NEIGHBOURS:,}, not {whole:,}. Use neighbors=None, "
            "which is quicker than so many."
        )
    return whole


def as_tolerance(tol: Any, count: int) -> float:
    if tol is None:
        return _FINE_TOLERANCE if count <= _FINE_POINTS else _TOLERANCE
    if not 0 < (number := as_number(tol, "tol")) < 1:
        raise ValueError(f"tol must lie above 0 and below 1, not {number}.")
    return number


def require_points(count: int, neighbours: int | None, features: int, degree: int) -> None:
    """As many as the polynomial has terms."""
    terms = math.comb(features + degree, features) if degree >= 0 else 0
    if terms > (neighbours or count):
        way_out = "Add points" if terms > count else "Raise neighbors"
        raise ValueError(
            f"At least {terms} data points are required when `degree` is {degree} and the number "
            f'of dimensions is {features}. {way_out}, or use a lower degree or kernel="linear".'
        )


@lru_cache(maxsize=16)
def monomial_powers(features: int, degree: int) -> Array:
    """A row of exponents for each monomial up to this degree, in SciPy's order. It is read-only."""
    if degree >= 0 and (terms := math.comb(features + degree, features)) > MOST_TREND_TERMS:
        raise ValueError(
            f"A polynomial of degree {degree} in {features:,} dimensions has {terms:,} terms, and "
            f'the most is {MOST_TREND_TERMS:,}. Use a lower degree, or kernel="linear".'
        )
    rows = [
        np.bincount(np.array(axes, np.intp), minlength=features)
        for total in range(degree + 1)
        for axes in itertools.combinations_with_replacement(range(features), total)
    ]
    powers = np.array(rows, np.intp).reshape(len(rows), features)
    powers.flags.writeable = False
    return powers
