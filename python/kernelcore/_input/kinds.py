"""What the columns of a raw table hold, and their values as numbers."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from itertools import repeat
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from .._runtime.types import FLOAT64, Array
from . import frames
from .categories import NUMERAL
from .devices import refuse_gpu
from .forms import as_dense
from .validation import as_real, check_matrix_shape, column_terms

NUMBERS, DATES, LABELS, GRADES = "numbers", "dates", "labels", "ordered labels"
NOTHING = "nothing"  # The kind of a column that has only holes.

_ISO_DATE = re.compile(
    r"(?P<month>\d{4}-(?:0[1-9]|1[0-2]))(?:(?P<day>-\d\d)(?:(?P<time>[T ]\d\d:\d\d(?::\d\d)?)"
    r"(?:\.(?P<decimals>\d+))?(?:Z|(?P<hours>[+-]\d\d)(?::?(?P<minutes>\d\d))?)?)?)?"
)
_WORDS_FOR_MISSING = frozenset({"", "?", "-", ".", "na", "n/a", "nan", "nat", "null", "none"})
_FEWEST_FRACTIONS, _MOST_STRAY_WORDS = 20, 3  # Distinct ones, in a column of amounts.
_EPOCH, _DAY = datetime(1970, 1, 1, tzinfo=timezone.utc), timedelta(days=1)
_MOST_NUMERIC_LABELS = 100  # Text that spells more whole numbers than these is taken for amounts.


class Column(NamedTuple):
    """The values that are there, and a mask of their rows unless none is missing."""

    values: Array
    is_present: Array | None


def _is_missing(item: Any) -> bool:
    if isinstance(item, float | np.generic | Decimal | datetime):  # The last covers pandas' NaT.
        return bool(item != item)
    return item is None or type(item).__name__ == "NAType"


def _without_holes(values: Array) -> Column:
    if values.dtype.kind == "O":
        items = values.tolist()
        if set(map(type, items)) == {str}:
            return Column(values, None)
        holes = np.array([_is_missing(item) for item in items], bool)
    else:
        holes = values != values
    return Column(values[~holes], ~holes) if holes.any() else Column(values, None)


def _of_frame(values: Array, label: Any, name: str) -> Column:
    if values.ndim != 1:
        spoken, _ = column_terms(label, name)
        raise ValueError(f"{spoken} is nested. Give each of its parts a column.")
    return _without_holes(values)


def raw_columns(X: Any, name: str) -> Iterator[Column]:
    """Those of a frame in memory, or of anything that NumPy reads as a matrix."""
    if frames.is_frame(X):
        check_matrix_shape(X.shape, name)
        return map(_of_frame, frames.raw_values(X), frames.names_of(X) or (), repeat(name))
    refuse_gpu(X, name)
    if np.ma.is_masked(X):
        X = X.astype(object).filled(np.nan)
    table = np.asarray(as_dense(X), None if hasattr(X, "shape") else object)
    check_matrix_shape(table.shape, name)
    return map(_without_holes, table.T)


def _says_missing(item: Any) -> bool:
    """Among labels, such a word is a label like any other."""
    return isinstance(item, str) and item.strip().lower() in _WORDS_FOR_MISSING


def _spelling(text: str) -> str | None:
    """The group of `NUMERAL` that it matches, if any."""
    numeral = NUMERAL.fullmatch(text)
    return numeral.lastgroup if numeral else None


def _kind_of_text(texts: set[str]) -> str:
    if all(map(_ISO_DATE.fullmatch, texts)):
        return DATES
    groups = set(map(_spelling, texts))
    are_amounts = "fraction" in groups or len(texts) > _MOST_NUMERIC_LABELS
    return NUMBERS if are_amounts and groups <= {"whole", "fraction"} else LABELS


def _kind_of_type(kind: type) -> str:
    """What cannot be a label counts as a number, and is then refused as one."""
    if issubclass(kind, date | np.datetime64) or hasattr(kind, "to_timestamp"):
        return DATES
    is_amount = issubclass(kind, Number | np.bool_ | timedelta | time)
    return NUMBERS if is_amount or not issubclass(kind, Hashable) else LABELS


def _are_spoilt_amounts(items: list[Any]) -> bool:
    """Whether they are fractions but for a few stray words, which reading will then refuse."""
    counts = Counter(_spelling(text) for text in set(map(str, items)) if not _says_missing(text))
    return counts["fraction"] >= _FEWEST_FRACTIONS and 0 < counts[None] <= _MOST_STRAY_WORDS


def kind_of(values: Array) -> str:
    """Of a column that is not declared to hold categories."""
    if not len(values):
        return NOTHING
    if values.dtype.kind not in "OSTU":
        return DATES if values.dtype.kind == "M" else NUMBERS
    items = values.tolist()
    kinds = {_kind_of_type(own) for own in set(map(type, items)) if not issubclass(own, str)}
    texts = {item for item in items if isinstance(item, str)}
    if texts := {text for text in texts if not _says_missing(text)}:
        kinds.add(_kind_of_text(texts))
    if len(kinds) == 1 and LABELS not in kinds:
        return kinds.pop()
    return NUMBERS if _are_spoilt_amounts(items) else LABELS


def _parsed(text: str) -> datetime:
    """Python 3.10 takes only a whole date, six decimals, and an offset with a colon."""
    if not (parts := _ISO_DATE.fullmatch(text)):
        raise ValueError("it is not in the form of ISO 8601")
    decimals = f".{parts['decimals']:0<6.6}" if parts["decimals"] else ""
    offset = f"{parts['hours']}:{parts['minutes'] or '00'}" if parts["hours"] else ""
    day = f"{parts['month']}{parts['day'] or '-01'}"
    return datetime.fromisoformat(f"{day}{parts['time'] or ''}{decimals}{offset}")


def _days_of_date(item: Any) -> float:
    if isinstance(item, np.datetime64):
        return float(_days(np.array(item)))
    if isinstance(item, str):
        item = _parsed(item)
    elif hasattr(item, "to_timestamp"):  # One of pandas' periods.
        item = item.to_timestamp()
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
    return float(item)


def _each(convert: Callable[[Any], float], values: Array, name: str, kind: str) -> Array:
    numbers = np.empty(len(values))
    for row, item in enumerate(values.tolist()):
        try:
            numbers[row] = np.nan if _says_missing(item) else convert(item)
        except (TypeError, ValueError, OverflowError) as error:
            fault = TypeError if isinstance(error, TypeError) else ValueError
            raise fault(f"{name} must hold {kind}, and it has {item!r}: {error}.") from None
    return numbers


def as_days(values: Array, name: str) -> Array:
    """Since 1970 in UTC, which is also the zone of dates that have none."""
    if values.dtype.kind == "M":
        return _days(values)
    return _each(_days_of_date, values, name, DATES)


def as_amounts(values: Array, name: str) -> Array:
    """Durations and times of day are counted in days."""
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, "D")
    if values.dtype.kind == "M":
        raise ValueError(f"{name} holds dates, and held numbers in the fit.")
    if values.dtype.kind in "OTU":
        return _each(_number, values, name, NUMBERS)
    return as_real(values, name).astype(FLOAT64, copy=False)
