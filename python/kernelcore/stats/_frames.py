"""What the tests do with the names of columns, and with a single column."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._input import frames
from .._input.forms import may_be_frame
from .._input.names import Names, has_moved_name
from ..kernels._base import Kernel


def _unique_names(X: Any) -> Names:
    names = frames.names_of(X)
    return names if names and len(set(names)) == len(names) else None


def _uses_names(kernel: str | Kernel) -> bool:
    return isinstance(kernel, Kernel) and kernel._uses_names()


def with_matched_columns(X: Any, Y: Any, kernel: str | Kernel) -> Any:
    """`Y`, under the names of `X` if some names differ and no shared one has moved.

    Two samples of one variable often differ in a name, as "before" does from "after". In any other
    case, their columns are paired as those of `gram` are.
    """
    wanted, given = _unique_names(X), _unique_names(Y)
    if not (wanted and given) or given == wanted or _uses_names(kernel):
        return Y
    if len(given) != len(wanted) or has_moved_name(given, wanted):
        return Y
    return frames.with_names(Y, wanted)


def remembering_names(kernel: Kernel, *samples: Any) -> Kernel:
    """A witness's kernel, which remembers the frames' column names if the frames agree on them."""
    named = [X for X in samples if _unique_names(X)]
    found = [names for X in named if (names := kernel._names_for(X))]
    if not found:
        return kernel
    has_order = len(found[0]) > 1 and set(found[0]) == set(found[-1])
    return kernel._fitted_to(found[0] if has_order else None)


def as_column(Y: Any, kernel: str | Kernel) -> Any:
    """A target or a label may be 1-D. A kernel in Python takes any sequence as it is."""
    takes_objects = isinstance(kernel, Kernel) and kernel._runs_python()
    if may_be_frame(Y):
        if frames.is_series(Y) and _uses_names(kernel):
            return Y.to_frame()
        if frames.is_series(Y) and not takes_objects:
            Y = frames.series_values(Y)
    if takes_objects:
        return Y
    if isinstance(Y, Sequence) and not isinstance(Y, str):
        has_rows = any(isinstance(row, list | tuple) or getattr(row, "ndim", 0) for row in Y)
        return Y if has_rows else [[value] for value in Y]
    is_vector = getattr(Y, "ndim", None) == 1 and hasattr(Y, "__array__")
    return np.asanyarray(Y)[:, None] if is_vector else Y
