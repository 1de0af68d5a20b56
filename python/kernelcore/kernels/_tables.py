"""Tables, for kernels that pick columns by name or read labels.

Such a kernel is first *bound* to the names of one frame's columns, and from then on means their
positions. Each table becomes a matrix of floats with those columns in that order, so no formula
or model meets a name or a label. Labels become their codes. A column that nothing reads becomes
zeros, if it is missing or does not hold numbers.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._input.categories import category_codes
from .._input.forms import may_be_frame
from .._input.samples import as_anything, as_numeric
from .._input.validation import as_finite, as_real, check_matrix_shape, column_terms, float_type
from .._runtime.types import FLOAT32, Array, Samples
from ._base import Kernel, Names
from ._categorical import Categorical
from ._columns import positions_of


def names_of(X: Any) -> Names:
    if not may_be_frame(X):
        return None
    from .._input import frames

    return tuple(frames.column_names(frames.header(X))) if frames.is_frame(X) else None


def bound_to_frame(kernel: Kernel, *samples: Any) -> Kernel:
    """Bind the kernel to the column names of the first data frame among `samples`.

    The kernel is returned as it is if there is no frame, or if it uses no names.
    """
    names = next(filter(None, map(names_of, samples)), None) if kernel._uses_names() else None
    return kernel._bound(names) if names else kernel


class Uses(NamedTuple):
    """Which columns a kernel reads in each way."""

    as_numbers: Array
    as_labels: Array
    in_python: Array

    @classmethod
    def of(cls, kernel: Kernel, count: int) -> "Uses":
        uses = cls(*np.zeros((3, count), bool))
        for reader, positions in kernel._readers(np.arange(count)):
            if isinstance(reader, Categorical):
                uses.as_labels[positions] = True
            else:
                (uses.in_python if reader._takes_objects else uses.as_numbers)[positions] = True
        return uses


def _columns_of(X: Any, names: Names, name: str) -> list[Array]:
    if names is not None:
        from .._input import frames

        return [values for _, values in frames.columns(frames.collected(X))]
    table = np.asarray(X, None if hasattr(X, "__array__") else object)
    check_matrix_shape(table.shape, name)
    return list(table.T)


def _as_numbers(values: Array, uses: Uses, i: int, terms: tuple[str, str | None]) -> Array | None:
    """Column i as numbers, or None if it holds none and no native kernel reads it."""
    if uses.as_numbers[i]:
        return as_real(values, *terms)
    if uses.as_labels[i]:
        return category_codes(values, *terms)
    try:
        return as_real(values, *terms)  # A trend may read it.
    except (TypeError, ValueError):
        return None


def _converts_whole(kernel: Kernel, frame: Any, count: int) -> bool:
    """Whether the frame can be converted at once, instead of column by column.

    That is far quicker for a wide frame of numbers, and keeps a sparse frame sparse.
    """
    from .._input import frames

    if frames.plain_dtypes(frame):  # But labels may have more digits than a float.
        return not Uses.of(kernel, count).as_labels.any()
    return frames.sparse_form(frame) is not None


def read_table(kernel: Kernel, X: Any, name: str) -> Samples:
    """The samples in `X`, which is neither an array of floats nor sparse."""
    given, wanted = names_of(X), kernel._known_names()
    if given and wanted in (None, given) and _converts_whole(kernel, X, len(given)):
        return as_numeric(X, name)
    if isinstance(X, np.ma.MaskedArray):
        as_real(np.ma.masked_array(np.zeros(X.shape), X.mask), name)  # Refuses masked entries.
    columns = _columns_of(X, given, name)
    check_matrix_shape((len(columns[0]) if columns else 0, len(columns)), name)
    if wanted and not given and len(wanted) != len(columns):
        return as_numeric(X, name)  # The formula will name the columns that it needs.
    labels: Sequence[Any] = (wanted or given) if given else range(len(columns))
    uses, blank = Uses.of(kernel, len(labels)), np.zeros(len(columns[0]), FLOAT32)
    if given and labels != given:
        is_read, present = np.any(uses, axis=0), set(given)
        taken = [key for key, read in zip(labels, is_read, strict=True) if read or key in present]
        places = dict(zip(taken, positions_of(taken, given, name), strict=True))
        columns = [columns[places[label]] if label in places else blank for label in labels]

    numbers = []
    for i, (label, values) in enumerate(zip(labels, columns, strict=True)):
        spoken, code = column_terms(label, name)
        found = _as_numbers(values, uses, i, (spoken, code if given else None))
        numbers.append(blank if found is None else as_finite(found, spoken))
    if not uses.in_python.any():
        return np.stack(numbers, axis=1, dtype=float_type(*(column.dtype for column in numbers)))
    table = np.empty((len(blank), len(labels)), object)
    for i, is_raw in enumerate(uses.in_python):
        table[:, i] = columns[i] if is_raw else numbers[i]
    return as_anything(table, name)


def in_order_of(X: Any, kernel: Kernel, by_column: Array) -> Array:
    """Given values for the columns that the kernel is bound to, those for the columns of `X`."""
    given, known = names_of(X), kernel._known_names()
    if not (given and known) or given == known:
        return by_column
    places = [known.index(label) if label in known else len(known) for label in given]
    return np.pad(by_column, [(0, 0), (0, 1)])[:, places]


def label_columns(kernel: Kernel, count: int) -> Array:
    """Which of so many columns it reads as labels alone."""
    uses = Uses.of(kernel, count)
    return uses.as_labels & ~uses.as_numbers


def length_scales(kernel: Kernel, columns: Sequence[Any] | None) -> dict[Any, list[float]]:
    names = kernel._known_names() if columns is None else tuple(columns)
    if names is None:
        raise ValueError(
            "This kernel does not know the names of its columns. Pass them, as in "
            "model.kernel_.length_scales(model.feature_names_in_)."
        )
    found: dict[Any, list[float]] = {}
    for reader, positions in kernel._bound(names)._readers(np.arange(len(names))):
        for scales in reader._length_scales():
            if np.size(scales) not in (1, len(positions)):
                raise ValueError(f"{reader} has no scale for each of {len(positions)} columns.")
            for position, scale in np.broadcast(positions, scales):
                found.setdefault(names[position], []).append(float(scale))
    return found
