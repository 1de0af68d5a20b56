"""What the tests do with the names of columns, and with a single column."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._input.forms import may_be_frame
from ..kernels._base import Kernel, Names
from ..kernels._tables import names_of


def _unique_names(X: Any) -> Names:
    names = names_of(X)
    return names if names and len(set(names)) == len(names) else None


def _uses_names(kernel: str | Kernel) -> bool:
    return isinstance(kernel, Kernel) and kernel._uses_names()


def with_matched_columns(X: Any, Y: Any, kernel: str | Kernel) -> Any:
    """`Y`, with the columns in the order of those of `X` if they are frames of the same names."""
    wanted, given = _unique_names(X), _unique_names(Y)
    if not (wanted and given) or _uses_names(kernel):
        return Y
    places = {name: place for place, name in enumerate(given)}
    if all(places.get(name, place) == place for place, name in enumerate(wanted)):
        return Y
    if set(wanted) != set(given):
        raise ValueError(
            f"X has the columns {list(wanted)} and Y has {list(given)}. Select the same ones from "
            "both, or pass arrays to match them by position."
        )
    from .._input import frames

    return frames.with_columns(Y, [places[name] for name in wanted])


def remembering_names(kernel: Kernel, *samples: Any) -> Kernel:
    """Bind a witness's kernel to the frames' column names, if the frames agree on them."""
    found = [names for X in samples if (names := _unique_names(X))]
    if not found or kernel._uses_names() or set(found[0]) != set(found[-1]):
        return kernel
    names = found[0]
    has_order = len(names) > 1 and all(isinstance(name, str) for name in names)
    return kernel.on(list(names))._bound(names) if has_order else kernel


def as_column(Y: Any, kernel: str | Kernel) -> Any:
    """A target or a label may be 1-D. A kernel in Python takes any sequence as it is."""
    takes_objects = isinstance(kernel, Kernel) and kernel._runs_python()
    if may_be_frame(Y):
        from .._input import frames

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
