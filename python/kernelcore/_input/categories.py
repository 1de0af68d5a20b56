"""Labels as numbers that are equal where the labels are.

A label's code depends on nothing else, so no list of categories is fitted or stored, and frames
with different categories agree. Fitted models hold these codes: the rule must never change.
"""

import math
from hashlib import blake2b
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._runtime.types import FLOAT64, Array
from .validation import as_real, refuse_times

_BITS = 53  # Those of a float64, which holds every whole number of so many.


def _code(label: Any) -> float:
    """A number stands for itself. Anything else gets a hash of its text, between 0 and 1."""
    if label is None or type(label).__name__ == "NAType":  # The second is pandas' own.
        return math.nan
    if isinstance(label, Integral) and abs(int(label)) > 2**_BITS:
        text = b"#%d" % int(label)
    elif isinstance(label, Real | np.bool_):
        return float(label)
    else:
        text = b"'" + str(label).encode(errors="backslashreplace")
    digest = int.from_bytes(blake2b(text, digest_size=8).digest(), "big")
    return (digest >> (64 - _BITS)) / 2**_BITS


def category_codes(labels: Array, name: str, column: str | None = None) -> Array:
    """In float64, with NaN for a missing label."""
    if labels.dtype.kind not in "iuOSTU":
        return as_real(labels, name, column).astype(FLOAT64)
    items = labels.ravel().tolist()
    try:
        distinct = set(items)
    except TypeError as error:
        raise TypeError(f"{name} holds something that is no label: {error}.") from None
    refuse_times(set(map(type, distinct)), name, column)
    codes = {label: _code(label) for label in distinct}
    return np.fromiter(map(codes.__getitem__, items), FLOAT64, len(items)).reshape(labels.shape)
