"""Data frames and series of any library that narwhals reads."""

from collections.abc import Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_dask_dataframe, get_pandas, get_polars, get_pyarrow

from .._runtime.types import Array


def is_pandas_dataframe(value: Any) -> bool:
    pandas = get_pandas()
    return pandas is not None and isinstance(value, pandas.DataFrame)


def _is_usual_frame(value: Any) -> bool:
    """Whether it is a frame in memory of a common library, which is quicker than to wrap it."""
    polars, arrow = get_polars(), get_pyarrow()
    return (
        is_pandas_dataframe(value)
        or (polars is not None and isinstance(value, polars.DataFrame))
        or (arrow is not None and isinstance(value, arrow.Table))
    )


def _is_dask(value: Any) -> bool:
    """narwhals reads these only with a plugin, so they become pandas objects first."""
    dask = get_dask_dataframe()
    return dask is not None and isinstance(value, dask.DataFrame | dask.Series)


def _wrapped(value: Any) -> Any:
    """A narwhals frame or series, or None. That of a Dask object has no rows."""
    if _is_dask(value):
        value = get_dask_dataframe().utils.make_meta(value)
    if is_pandas_dataframe(value) and not value.columns.is_unique:  # narwhals refuses those.
        value = value.set_axis(range(value.shape[1]), axis="columns")
    wrapped = nw.from_native(value, pass_through=True, allow_series=True)
    return wrapped if isinstance(wrapped, nw.DataFrame | nw.LazyFrame | nw.Series) else None


def is_frame(value: Any) -> bool:
    return _is_usual_frame(value) or isinstance(_wrapped(value), nw.DataFrame | nw.LazyFrame)


def is_series(value: Any) -> bool:
    return not _is_usual_frame(value) and isinstance(_wrapped(value), nw.Series)


def collected(value: Any) -> Any:
    """A lazy frame's rows, in memory. Anything else is returned as it is."""
    if _is_usual_frame(value):
        return value
    if _is_dask(value):
        return value.compute()
    frame = _wrapped(value)
    return frame.collect().to_native() if isinstance(frame, nw.LazyFrame) else value


def column_names(frame: Any) -> list[Any]:
    if is_pandas_dataframe(frame):
        return frame.columns.tolist()
    return list(_wrapped(frame).columns)


def names_if_frame(value: Any) -> tuple[Any, ...] | None:
    """The names of the columns, or None if it is no frame. A lazy frame is not computed."""
    if is_pandas_dataframe(value):
        return tuple(value.columns.tolist())
    frame = _wrapped(value)
    if isinstance(frame, nw.LazyFrame):
        return tuple(frame.collect_schema().names())
    return tuple(frame.columns) if isinstance(frame, nw.DataFrame) else None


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
    renaming = dict(zip(column_names(frame), map(str, names), strict=True))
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
    return zip(column_names(frame), map(_values, _wrapped(frame).iter_columns()), strict=True)


def column_arrays(value: Any) -> list[Any]:
    """Arrays that share any memory which `value` has borrowed from NumPy."""
    frame = _wrapped(value)
    if isinstance(frame, nw.DataFrame):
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
