"""Data frames and series of any library that narwhals reads."""

import sys
from collections.abc import Iterator
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from .._runtime.types import Array
from .forms import is_instance, may_be_frame

# The names of some columns, or None if they have no names.
Names: TypeAlias = tuple[Any, ...] | None


@cache
def _narwhals() -> Any:
    import narwhals.stable.v2  # Not at the top, since plain arrays need none of it.

    return narwhals.stable.v2


def is_pandas_dataframe(value: Any) -> bool:
    return is_instance(value, "pandas", "DataFrame")


def _is_usual_frame(value: Any) -> bool:
    """Whether it is a frame in memory of a common library, which is quicker than to wrap it."""
    return (
        is_pandas_dataframe(value)
        or is_instance(value, "polars", "DataFrame")
        or is_instance(value, "pyarrow", "Table")
    )


def _is_dask(value: Any) -> bool:
    """narwhals reads these only with a plugin, so they become pandas objects first."""
    module = "dask.dataframe"
    return is_instance(value, module, "DataFrame") or is_instance(value, module, "Series")


def _wrapped(value: Any) -> Any:
    """A narwhals frame or series, or None. That of a Dask object has no rows."""
    if _is_dask(value):
        value = sys.modules["dask.dataframe"].utils.make_meta(value)
    if is_pandas_dataframe(value) and not value.columns.is_unique:  # narwhals refuses those.
        value = value.set_axis(range(value.shape[1]), axis="columns")
    nw = _narwhals()
    wrapped = nw.from_native(value, pass_through=True, allow_series=True)
    return wrapped if isinstance(wrapped, nw.DataFrame | nw.LazyFrame | nw.Series) else None


def is_frame(value: Any) -> bool:
    return _is_usual_frame(value) or names_of(value) is not None


def is_series(value: Any) -> bool:
    return not _is_usual_frame(value) and isinstance(_wrapped(value), _narwhals().Series)


def collected(value: Any) -> Any:
    """A lazy frame's rows, in memory. Anything else is returned as it is."""
    if not may_be_frame(value) or _is_usual_frame(value):
        return value
    if _is_dask(value):
        return value.compute()
    frame = _wrapped(value)
    return frame.collect().to_native() if isinstance(frame, _narwhals().LazyFrame) else value


def names_of(value: Any) -> Names:
    """The names of the columns, or None if it is no frame. A lazy frame is not computed."""
    if not may_be_frame(value):
        return None
    if is_pandas_dataframe(value):
        return tuple(value.columns.tolist())
    frame = _wrapped(value)
    if isinstance(frame, _narwhals().LazyFrame):
        return tuple(frame.collect_schema().names())
    return tuple(frame.columns) if isinstance(frame, _narwhals().DataFrame) else None


def with_columns(frame: Any, positions: list[int]) -> Any:
    frame = collected(frame)
    if is_pandas_dataframe(frame):
        return frame.iloc[:, positions]
    return _wrapped(frame)[:, positions].to_native()


def with_names(frame: Any, names: tuple[Any, ...]) -> Any:
    """The same columns under these names, none of which it has in another place."""
    frame = collected(frame)
    if is_pandas_dataframe(frame):
        return frame.set_axis(list(names), axis="columns")
    renaming = dict(zip(names_of(frame) or (), map(str, names), strict=True))
    return _wrapped(frame).rename(renaming).to_native()


def _values(column: Any) -> Array:
    values = column.to_numpy()
    if values.dtype.kind == "O" and column.null_count():
        return np.where(column.is_null().to_numpy(), np.nan, values)
    return values


def series_values(series: Any) -> Array:
    """Missing values are NaN."""
    return _values(_wrapped(collected(series)))


def columns(frame: Any) -> Iterator[tuple[Any, Array]]:
    """The name and the values of each column of a frame in memory. Missing values are NaN."""
    return zip(names_of(frame) or (), map(_values, _wrapped(frame).iter_columns()), strict=True)


def raw_values(frame: Any) -> Iterator[Array]:
    """As `columns`, but a missing value may be any that its library uses.

    That saves most of the time that a pandas frame of a few rows would take.
    """
    if not is_pandas_dataframe(frame):
        return (values for _, values in columns(frame))
    return (
        series_values(column) if column.dtype.kind in "Mm" else np.asarray(column.array)
        for _, column in frame.items()
    )


def column_arrays(value: Any) -> list[Any]:
    """Arrays that share any memory which `value` has borrowed from NumPy."""
    frame = _wrapped(value)
    if isinstance(frame, _narwhals().DataFrame):
        return [column.to_numpy() for column in frame.iter_columns()]
    return [np.asarray(value)] if frame is None else []


def plain_dtypes(frame: Any) -> set[np.dtype[Any]] | None:
    """The dtypes of a pandas frame if all are NumPy's real types, and otherwise None.

    Such a frame can be converted at once, which is far quicker than by column if it is wide.
    """
    if not is_pandas_dataframe(frame):
        return None
    dtypes = set(frame.dtypes)
    return dtypes if all(isinstance(d, np.dtype) and d.kind in "biuf" for d in dtypes) else None


def sparse_form(value: Any) -> Any:
    """A pandas frame whose columns all leave out their zeros, as a sparse matrix. Else None."""
    if not (is_pandas_dataframe(value) and all(value.shape)):
        return None
    _, first = next(value.items())
    if isinstance(first.dtype, np.dtype):  # That settles it for most frames, and sooner.
        return None
    from pandas import NA, SparseDtype

    def omits_zeros(dtype: Any) -> bool:
        numbers = isinstance(dtype, SparseDtype) and dtype.kind in "biuf"
        return numbers and dtype.fill_value is not NA and dtype.fill_value == 0

    return value.sparse.to_coo() if all(map(omits_zeros, value.dtypes)) else None


def categories(frame: Any) -> dict[int, Array | None]:
    """By position, the columns that are declared to hold categories, with any order of those."""
    if is_pandas_dataframe(frame):
        declared = ((i, own) for i, own in enumerate(frame.dtypes) if own.name == "category")
        return {i: own.categories.to_numpy() if own.ordered else None for i, own in declared}
    nw, found = _narwhals(), dict[int, Array | None]()
    for position, column in enumerate(_wrapped(frame).iter_columns()):
        if column.dtype in (nw.Categorical, nw.Enum):
            is_ordered = nw.is_ordered_categorical(column)
            found[position] = column.cat.get_categories().to_numpy() if is_ordered else None
    return found
