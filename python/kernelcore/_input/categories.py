"""Labels as numbers that are equal where the labels are.

A label's code depends on nothing else, so frames with different categories agree. Fitted models
hold these codes: the rule must never change.

The code does depend on the label's type, since 1 and "1" may be two labels of one column. So the
labels that another type could stand for are kept beside their codes, for `matching.py`.
"""

import math
import re
from collections.abc import Collection
from decimal import Decimal
from hashlib import blake2b
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._runtime.types import FLOAT64, Array
from .validation import as_real, refuse_times

_BITS = 53  # Those of a float64, which holds every whole number of so many.
LARGEST_EXACT = 2**_BITS
_NO_TEXT = blake2b(digest_size=8)  # A copy of it is quicker to make than a new hash.
_FEW_LABELS = 20  # So many are quicker to code one by one.
SHORT_FLOATS = np.float32, np.float16

# The text that a reader of CSV files takes for a number or a Boolean.
NUMERAL = re.compile(
    r"\s*(?:(?P<whole>[+-]?\d{1,300})"
    r"|(?P<fraction>[+-]?(?:\d{1,300}(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?)"
    r"|(?P<true>true)|false)\s*",
    re.ASCII | re.IGNORECASE,
)

# By their codes: text that spells a number, bytes, and numbers that their codes do not describe.
Originals: TypeAlias = dict[float, Any]


class Labels(NamedTuple):
    """A column of labels."""

    codes: Array  # In float64, with NaN for a missing label.
    originals: Originals
    distinct: Collection[float] | None = None  # The distinct codes, if they are at hand.
    is_text: bool = False


def _hashed(text: bytes) -> float:
    state = _NO_TEXT.copy()
    state.update(text)
    digest = int.from_bytes(state.digest(), "big")
    return (digest >> (64 - _BITS)) / LARGEST_EXACT


def code_of(label: Any) -> float:
    """A number stands for itself. Anything else gets a hash of its text, between 0 and 1."""
    if type(label) is not str:
        if label is None or type(label).__name__ == "NAType":  # The second is pandas' own.
            return math.nan
        if isinstance(label, Integral) and abs(int(label)) > LARGEST_EXACT:
            return _hashed(b"#%d" % int(label))
        if isinstance(label, Real | np.bool_):
            return float(label)
    return _hashed(b"'" + str(label).encode(errors="backslashreplace"))


def places_among(known: Array, codes: Array) -> Array:
    """Where each code stands among some distinct ones, or their number if it is not there."""
    order = np.r_[np.argsort(known), len(known)]
    places = order[np.searchsorted(known[order[:-1]], codes)]
    return np.where(np.r_[known, np.nan][places] == codes, places, len(known))


def _codes_of_text(labels: Collection[str]) -> list[float]:
    """As `code_of`, with the arithmetic done for all of them at once."""
    digests = bytearray()
    for label in labels:
        state = _NO_TEXT.copy()
        state.update(b"'" + label.encode("utf-8", "backslashreplace"))
        digests += state.digest()
    return ((np.frombuffer(digests, ">u8") >> (64 - _BITS)) / LARGEST_EXACT).tolist()


def _original(label: Any) -> Any:
    """The label as a plain value, or None if no label of another type can be the same."""
    if isinstance(label, str):
        return str(label) if NUMERAL.fullmatch(str(label)) else None
    if isinstance(label, bytes):
        return bytes(label)
    if isinstance(label, SHORT_FLOATS):
        return label
    if not isinstance(label, Real | Decimal | np.bool_) or not abs(code_of(label)) < math.inf:
        return None
    if isinstance(label, Integral):
        return int(label)
    if isinstance(label, Decimal) and not (label.is_finite() and math.isfinite(label)):
        return None
    return int(label) if isinstance(label, Decimal) and label == int(label) else float(label)


def _originals(codes: dict[Any, float], kinds: set[type]) -> Originals:
    if kinds == {str}:
        pairs = codes.items()
        return {code: text for text, code in pairs if text.isdigit() or NUMERAL.fullmatch(text)}
    if kinds <= {int, float, bool}:
        return {code: label for label, code in codes.items() if abs(label) > LARGEST_EXACT}
    found = ((code, _original(label)) for label, code in codes.items())
    return {code: original for code, original in found if original is not None}


def short_originals(numbers: Array) -> Originals:
    """Those of a column of float32 or float16 that may be longer numbers, rounded."""
    if numbers.dtype.type not in SHORT_FLOATS:
        return {}
    largest_whole = 2 ** (np.finfo(numbers.dtype).nmant + 1)
    is_exact = (numbers == np.trunc(numbers)) & (np.abs(numbers) < largest_whole)
    return {float(number): number for number in np.unique(numbers[~is_exact])}


def _are_small_integers(values: Array) -> bool:
    if values.dtype.kind not in "iu":
        return False
    return bool(np.abs(values, dtype=FLOAT64).max(initial=0) < LARGEST_EXACT)


def read_labels(values: Array, name: str, column: str | None = None) -> Labels:
    """`column` is the code that takes the values from a frame, for errors."""
    if _are_small_integers(values):
        return Labels(values.astype(FLOAT64), {})
    if values.dtype.kind not in "iuOSTU":
        numbers = as_real(values, name, column)
        return Labels(numbers.astype(FLOAT64), short_originals(numbers))
    items = values.ravel().tolist()
    try:
        distinct = dict.fromkeys(items)
    except TypeError as error:
        raise TypeError(f"{name} holds something that is no label: {error}.") from None
    kinds = set(map(type, distinct))
    is_text = kinds <= {str, bytes, np.str_, np.bytes_}
    if not is_text:
        refuse_times(kinds, name, column)
    if kinds == {str} and len(distinct) > _FEW_LABELS:
        codes = dict(zip(distinct, _codes_of_text(distinct), strict=True))
    else:
        codes = {label: code_of(label) for label in distinct}
    in_order = np.fromiter(map(codes.__getitem__, items), FLOAT64, len(items))
    return Labels(in_order.reshape(values.shape), _originals(codes, kinds), codes.values(), is_text)
