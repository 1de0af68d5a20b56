"""The labels by which a user puts rows into groups."""

from typing import Any

import numpy as np

from .._runtime.types import Array
from .devices import refuse_gpu
from .forms import is_instance


def _in_sorting_form(groups: Any) -> Array:
    """An array that sorts as the labels do in their own library, with NaN where one is missing."""
    if is_instance(getattr(groups, "dtype", None), "pandas", "CategoricalDtype"):
        codes = np.asarray(getattr(groups, "cat", getattr(groups, "array", groups)).codes)
        return np.where(codes < 0, np.nan, codes)
    if is_instance(getattr(groups, "dtype", None), "polars", "Enum"):
        return np.asarray(groups.to_physical())
    if np.ma.is_masked(groups):
        return np.asarray(groups.astype(object).filled(np.nan))
    labels = np.asarray(groups)
    # NumPy turns the NaN in a list of text into a word.
    return (
        np.asarray(groups, object) if labels.dtype.kind == "U" and labels is not groups else labels
    )


def as_group_numbers(groups: Any, rows: int) -> Array:
    """Each row's place among the sorted labels. A label may also be a row of several numbers."""
    refuse_gpu(groups, "groups")
    labels = _in_sorting_form(groups)
    if labels.ndim not in (1, 2) or len(labels) != rows:
        raise ValueError(
            f"groups must have a label for each of {rows} rows, and has shape {labels.shape}."
        )
    try:
        columns = labels.T if labels.ndim == 2 else labels[None]
        is_missing = (columns != columns).any(axis=0)
        places = [np.unique(column, return_inverse=True)[1] for column in columns]
    except TypeError:
        raise TypeError(
            "groups has missing labels, or labels of types that cannot be sorted."
        ) from None
    if is_missing.any():
        raise ValueError(f"groups has no label at row {is_missing.argmax()}. Give each row one.")
    numbers = np.zeros(rows, np.intp)
    for own in places:
        numbers = np.unique(numbers * rows + own, return_inverse=True)[1]
    return numbers


def rows_by_group(numbers: Array) -> list[Array]:
    """The rows of each group, in rising order."""
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.cumsum(np.bincount(numbers))[:-1]) if len(order) else []


def in_batches(groups: list[Array], most_rows: int) -> list[list[Array]]:
    """Consecutive groups that have at most so many rows together. A larger one stands alone."""
    batches: list[list[Array]] = []
    rows = most_rows
    for group in groups:
        if rows + len(group) > most_rows:
            batches.append([])
            rows = 0
        batches[-1].append(group)
        rows += len(group)
    return batches
