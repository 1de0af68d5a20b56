"""Turns what users pass into what the core takes, or says why it cannot.

Some messages keep phrases that scikit-learn's estimator checks look for.
"""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._runtime.native import core
from .._runtime.types import FLOAT32, FLOAT64, Array, DType

_NOT_NUMBERS = {"U": "text", "S": "text", "T": "text", "M": "dates", "m": "durations"}


def float_type(*dtypes: Any) -> DType:
    """float32 if all of these are, and float64 otherwise."""
    return FLOAT32 if all(d.kind == "f" and d.itemsize == 4 for d in dtypes) else FLOAT64


def _from_objects(array: Array, name: str) -> Array:
    for item in array.flat:
        if isinstance(item, str | bytes):
            raise ValueError(f"{name} holds text, such as {item!r}. Encode it as numbers.")
        if isinstance(item, complex | np.complexfloating):
            return np.array([item])
    try:
        return array.astype(FLOAT64)
    except (TypeError, ValueError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} holds something that is not a float: {error}.") from None


def _from_pandas(table: Any) -> Array:
    dtypes = list(table.dtypes) if table.ndim == 2 else [table.dtype]
    if all(dtype.kind in "biuf" for dtype in dtypes):
        return table.to_numpy(float_type(*dtypes), na_value=np.nan)
    return np.where(table.isna(), np.nan, table.to_numpy(object))


def as_real(value: Any, name: str) -> Array:
    """An array of real numbers of any shape, dtype and layout, not yet checked for NaN."""
    if hasattr(value, "tocsr"):
        raise TypeError(f"{name} is sparse, and dense data is required. Use {name}.toarray().")
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        _refuse(np.ma.getmaskarray(value), name, "masked value")
    try:
        array = _from_pandas(value) if hasattr(value, "iloc") else np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is ragged: its rows must have one length.") from error
    if array.dtype.kind == "O":
        array = _from_objects(array, name)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must be real.")
    if array.dtype.kind not in "biuf":
        what = _NOT_NUMBERS.get(array.dtype.kind, "records")
        raise ValueError(f"{name} holds {what} ({array.dtype}). Encode it as numbers.")
    return array


def _refuse(bad: Array, name: str, what: str) -> None:
    if count := np.count_nonzero(bad):
        first = np.unravel_index(np.argmax(bad), bad.shape or (1,))
        place = ", ".join(f"{axis} {i}" for axis, i in zip(("row", "column"), first, strict=False))
        plural, it = ("", "it") if count == 1 else ("s", "them")
        raise ValueError(
            f"{name} has {count:,} {what}{plural}, first at {place}. Drop or impute {it}."
        )


def refuse_non_finite(array: Array, name: str) -> None:
    _refuse(np.isnan(array), name, "NaN")
    _refuse(np.isinf(array), name, "infinite value")


def contiguous(array: Array, dtype: Any) -> Array:
    """C-ordered, aligned and of this dtype, as the core needs it. It is copied only if need be."""
    array = np.asanyarray(array, dtype, order="C")
    return array if array.flags.aligned else array.copy()


def as_finite(array: Array, name: str, dtype: DType | None = None) -> Array:
    """A 1-D or 2-D real array as finite, C-ordered floats. It is copied only if it must be."""
    with np.errstate(over="ignore"):
        array = contiguous(np.asarray(array), dtype or float_type(array.dtype))
    if not core.is_finite(array, False):
        refuse_non_finite(array, name)
    return array


def check_matrix_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        hint = f": {name}.reshape(-1, 1) for one feature, or (1, -1) for one sample"
        raise ValueError(
            f"{name} must be 2-D, samples by features, and its shape is {shape}. "
            f"Reshape your data{hint if len(shape) == 1 else ''}."
        )
    if shape[1] == 0:
        raise ValueError(
            f"{name} has 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )


def as_matrix(value: Any, name: str) -> Array:
    """Samples by features, as `as_finite` gives them."""
    array = as_real(value, name)
    check_matrix_shape(array.shape, name)
    return as_finite(array, name)


def as_columns(value: Any, name: str, rows: int) -> Array:
    """A vector of this length, or a matrix of such columns."""
    array = as_real(value, name)
    if array.ndim not in (1, 2) or len(array) != rows:
        raise ValueError(
            f"{name} must have shape ({rows},) or ({rows}, k), and its shape is {array.shape}."
        )
    return as_finite(array, name)


def as_number(value: Any, name: str, low: float = -math.inf, *, strict: bool = False) -> float:
    """A finite float that is at least `low`, or above it if `strict`."""
    if type(value) is not float:
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value.item()
        if not isinstance(value, Real):
            raise TypeError(f"{name} must be a number, not {value!r}.")
        value = float(value)
    if low < value < math.inf or (value == low > -math.inf and not strict):
        return value
    bound = "" if low == -math.inf else f" and {'above' if strict else 'at least'} {low:g}"
    raise ValueError(f"{name} must be finite{bound}, not {value!r}.")


def as_count(value: Any, name: str, low: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < low:
        raise ValueError(f"{name} must be at least {low}, not {value}.")
    return int(value)


def as_generator(random_state: Any) -> np.random.Generator | np.random.RandomState:
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return random_state
    seed = None if random_state is None else as_count(random_state, "random_state", 0)
    return np.random.default_rng(seed)


def check_choice(value: Any, name: str, *choices: Any) -> None:
    if not (value is None or np.isscalar(value)) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
