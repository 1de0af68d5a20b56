"""What the columns of a raw table hold, and their values as numbers."""

import re
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta, timezone
from typing import Any, NamedTuple

import numpy as np

from .._runtime.types import FLOAT64, Array
from . import frames
from .categories import NUMERAL
from .devices import refuse_gpu
from .forms import as_dense
from .validation import as_real, check_matrix_shape

NUMBERS, DATES, LABELS, GRADES = "numbers", "dates", "labels", "ordered labels"

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?")
_EPOCH, _DAY = datetime(1970, 1, 1, tzinfo=timezone.utc), timedelta(days=1)
_MOST_NUMERIC_LABELS = 100  # Text that spells more whole numbers than these is taken for amounts.


class Column(NamedTuple):
    """The values that are there, and a mask of their rows unless none is missing."""

    values: Array
    is_present: Array | None


def _is_missing(item: Any) -> bool:
    return item is None or type(item).__name__ == "NAType" or (item != item) is True


def _without_holes(values: Array) -> Column:
    if values.dtype.kind == "O":
        items = values.tolist()
        if set(map(type, items)) == {str}:
            return Column(values, None)
        holes = np.array([_is_missing(item) for item in items], bool)
    else:
        holes = values != values
    return Column(values[~holes], ~holes) if holes.any() else Column(values, None)


def raw_columns(X: Any, name: str) -> Iterator[Column]:
    """Those of a frame in memory, or of anything that NumPy reads as a matrix."""
    if frames.is_frame(X):
        check_matrix_shape(X.shape, name)
        return map(_without_holes, frames.raw_values(X))
    refuse_gpu(X, name)
    if np.ma.is_masked(X):
        X = X.astype(object).filled(np.nan)
    table = np.asarray(as_dense(X), None if hasattr(X, "shape") else object)
    check_matrix_shape(table.shape, name)
    return map(_without_holes, table.T)


def _kind_of_text(texts: set[str]) -> str:
    texts = {text for text in texts if text.strip()}
    if texts and all(map(_ISO_DATE.fullmatch, texts)):
        return DATES
    if not all(map(NUMERAL.fullmatch, texts)):
        return LABELS
    numerals = [NUMERAL.fullmatch(text) for text in texts]
    groups = {numeral.lastgroup for numeral in numerals if numeral}
    are_amounts = "fraction" in groups or len(texts) > _MOST_NUMERIC_LABELS
    return NUMBERS if are_amounts and groups <= {"whole", "fraction"} else LABELS


def kind_of(values: Array) -> str:
    """Of a column that is not declared to hold categories."""
    if values.dtype.kind not in "OSTU":
        return DATES if values.dtype.kind == "M" else NUMBERS
    items = values.tolist()
    types = set(map(type, items))
    if types and all(issubclass(own, str) for own in types):
        return _kind_of_text(set(items))
    if any(issubclass(own, date | np.datetime64) for own in types):
        return DATES
    is_text = any(issubclass(own, str | bytes) for own in types)
    return LABELS if is_text else NUMBERS


def _days_of_date(item: Any) -> float:
    if isinstance(item, np.datetime64):
        return float(_days(np.array(item)))
    if isinstance(item, str):
        if not item.strip():
            return np.nan
        item = datetime.fromisoformat(item.replace("Z", "+00:00"))
    if not isinstance(item, datetime):
        item = datetime.combine(item, time())
    return float(((item if item.tzinfo else item.replace(tzinfo=timezone.utc)) - _EPOCH) / _DAY)


def _days(dates: Array) -> Array:
    return (dates.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def _number(item: Any) -> float:
    if isinstance(item, time):
        return _days_of_date(datetime.combine(_EPOCH, item))
    if isinstance(item, timedelta | np.timedelta64):
        return float(np.timedelta64(item) / np.timedelta64(1, "D"))
    return np.nan if isinstance(item, str) and not item.strip() else float(item)


def _each(convert: Callable[[Any], float], values: Array, name: str, kind: str) -> Array:
    numbers = np.empty(len(values))
    for row, item in enumerate(values.tolist()):
        try:
            numbers[row] = convert(item)
        except (TypeError, ValueError, OverflowError) as error:
            fault = TypeError if isinstance(error, TypeError) else ValueError
            raise fault(f"{name} must hold {kind}, and it has {item!r}: {error}.") from None
    return numbers


def as_days(values: Array, name: str) -> Array:
    """Since 1970 in UTC, which is also the zone of dates that have none. Blank text gives NaN."""
    if values.dtype.kind == "M":
        return _days(values)
    return _each(_days_of_date, values, name, DATES)


def as_amounts(values: Array, name: str) -> Array:
    """Durations and times of day are counted in days. Blank text gives NaN."""
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, "D")
    if values.dtype.kind in "OTU":
        return _each(_number, values, name, NUMBERS)
    return as_real(values, name).astype(FLOAT64, copy=False)
