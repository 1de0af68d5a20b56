"""Turns what users pass into what the core takes, or says why it cannot.

Some messages keep phrases that scikit-learn's estimator checks look for.
"""

import datetime
import math
import sys
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._runtime.native import core
from .._runtime.types import FLOAT32, FLOAT64, Array, DType
from . import frames
from .devices import refuse_gpu
from .forms import is_sparse, may_be_frame

_NOT_NUMBERS = {"U": "text", "S": "text", "T": "text"}
_DATES, _DURATIONS = (datetime.date, np.datetime64), (datetime.timedelta, np.timedelta64)
_LARGEST_COUNT = sys.maxsize  # The core counts in signed machine words.


def float_type(*dtypes: Any) -> DType:
    """float32 if all of these are, and float64 otherwise."""
    return FLOAT32 if all(d.kind == "f" and d.itemsize == 4 for d in dtypes) else FLOAT64


def refuse_times(kinds: set[type], name: str, column: str | None) -> None:
    """Given the types of some values. `column` is the code that takes them from a frame."""
    has_dates = any(issubclass(kind, _DATES) for kind in kinds)
    if not (has_dates or any(issubclass(kind, _DURATIONS) for kind in kinds)):
        return
    spans = f"({column or name} - start)" if has_dates else column or name
    days = f"{spans}.dt.total_seconds() / 86400" if column else f'{spans} / np.timedelta64(1, "D")'
    start = ", where start is one date for the training rows and for all later ones"
    raise ValueError(
        f"{name} holds {'dates' if has_dates else 'durations'}. Convert them to numbers, such as "
        f"days: {days}{start if has_dates else ''}."
    )


def _from_objects(array: Array, name: str, column: str | None) -> Array:
    kinds = set(map(type, array.flat))
    refuse_times(kinds, name, column)
    if any(issubclass(kind, str | bytes) for kind in kinds):
        example = next(item for item in array.flat if isinstance(item, str | bytes))
        hint = ", or give that column to Categorical() alone, with .on" if column else ""
        raise ValueError(
            f"{name} holds text, such as {example!r}. Encode it as numbers{hint}. A Gaussian "
            'process reads it as it is, if it tunes kernel="auto" under the default trend.'
        )
    if any(issubclass(kind, complex | np.complexfloating) for kind in kinds):
        return np.array([1j])
    try:
        return array.astype(FLOAT64)
    except (TypeError, ValueError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} holds something that is not a float: {error}.") from None


def column_terms(label: Any, name: str) -> tuple[str, str]:
    """How an error speaks of a frame's column, and the code that takes it from the frame."""
    return f"Column {label!r} of {name}", f"{name}[{label!r}]"


def _as_array(value: Any, name: str) -> Array:
    """Of anything that is not sparse. A frame's errors name the column."""
    if may_be_frame(value):
        refuse_gpu(value, name)
        if dtypes := frames.plain_dtypes(value):
            return value.to_numpy(float_type(*dtypes))
        if frames.is_series(value):
            return frames.series_values(value)
        if frames.is_frame(value):
            value = frames.collected(value)
            columns = [as_real(v, *column_terms(k, name)) for k, v in frames.columns(value)]
            dtype = float_type(*(column.dtype for column in columns))
            return np.array(columns, dtype).reshape(len(columns), len(value)).T
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is ragged: its rows must have one length.") from error


def as_real(value: Any, name: str, column: str | None = None) -> Array:
    """An array of real numbers of any shape, dtype and layout, not yet checked for NaN."""
    if is_sparse(value):
        raise TypeError(f"{name} is sparse, and dense data is required. Use {name}.toarray().")
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        _refuse(np.ma.getmaskarray(value), name, "masked value")
    array = _as_array(value, name)
    if array.dtype.kind == "O":
        array = _from_objects(array, name, column)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must be real.")
    if array.dtype.kind not in "biuf":
        refuse_times({array.dtype.type}, name, column)
        what = _NOT_NUMBERS.get(array.dtype.kind, "records")
        raise ValueError(f"{name} holds {what} ({array.dtype}). Encode it as numbers.")
    # On Windows and Apple silicon a long double equals float64, but the core and LAPACK refuse it.
    return array.view(FLOAT64) if array.dtype.char == "g" and array.dtype == FLOAT64 else array


def _refuse(bad: Array, name: str, what: str, given: Any = None) -> None:
    if count := np.count_nonzero(bad):
        first = np.unravel_index(np.argmax(bad), bad.shape or (1,))
        place = ", ".join(f"{axis} {i}" for axis, i in zip(("row", "column"), first, strict=False))
        if names := frames.names_of(given):
            place += f" ({names[first[-1]]!r})"
        plural, it = ("", "it") if count == 1 else ("s", "them")
        raise ValueError(
            f"{name} has {count:,} {what}{plural}, first at {place}. Drop or impute {it}."
        )


def refuse_non_finite(array: Array, name: str, given: Any = None) -> None:
    """`given` is what the user passed."""
    _refuse(np.isnan(array), name, "NaN", given)
    _refuse(np.isinf(array), name, "infinite value", given)


def contiguous(array: Array, dtype: Any) -> Array:
    """C-ordered, aligned and of this dtype, as the core needs it. It is copied only if need be."""
    array = np.asanyarray(array, dtype, order="C")
    return array if array.flags.aligned else array.copy()


def as_finite(array: Array, name: str, dtype: DType | None = None, given: Any = None) -> Array:
    """A 1-D or 2-D real array as finite, C-ordered floats. It is copied only if it must be."""
    with np.errstate(all="ignore"):
        array = contiguous(np.asarray(array), dtype or float_type(array.dtype))
    if not core.is_finite(array, False):
        refuse_non_finite(array, name, given)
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
    return as_finite(array, name, given=value)


def check_columns_shape(shape: tuple[int, ...], name: str, rows: int) -> None:
    if len(shape) not in (1, 2) or shape[0] != rows:
        raise ValueError(
            f"{name} must have shape ({rows},) or ({rows}, k), and its shape is {shape}."
        )


def as_columns(value: Any, name: str, rows: int) -> Array:
    """A vector of this length, or a matrix of such columns."""
    array = as_real(value, name)
    check_columns_shape(array.shape, name, rows)
    return as_finite(array, name, given=value)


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


def as_count(value: Any, name: str, low: int = 1, high: float = _LARGEST_COUNT) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < low:
        raise ValueError(f"{name} must be at least {low}, not {value}.")
    if int(value) > high:
        raise ValueError(f"{name} must be at most {high:,}, not {value}.")
    return int(value)


def as_generator(random_state: Any) -> np.random.Generator | np.random.RandomState:
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return random_state
    if random_state is None:
        return np.random.default_rng()
    return np.random.default_rng(as_count(random_state, "random_state", 0, math.inf))


def check_choice(value: Any, name: str, *choices: Any) -> None:
    if not (value is None or np.isscalar(value)) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
