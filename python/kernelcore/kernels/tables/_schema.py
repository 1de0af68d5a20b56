"""How the kernel for tables reads a raw table.

Its samples have a float for each cell: a number as it is, a date in days, a label as its code, and
`MISSING` for a hole. To read such samples again leaves them as they are.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._input import frames
from ..._input.categories import Originals, read_labels
from ..._input.forms import as_dense, is_plain_numbers, is_sparse
from ..._input.kinds import (
    DATES,
    GRADES,
    LABELS,
    NOTHING,
    NUMBERS,
    Column,
    as_amounts,
    as_days,
    kind_of,
    raw_columns,
)
from ..._input.matching import KnownLabels
from ..._input.names import Names, plain_names, with_columns_of
from ..._input.validation import as_finite, check_matrix_shape, column_terms
from ..._runtime.counts import MOST_TABLE_COLUMNS
from ..._runtime.derived import Derives
from ..._runtime.types import FLOAT64, Array

MISSING = -(2.0**127)  # Samples must be finite. A float32 holds this number too.


def _is_clean_array(X: Any) -> bool:
    """Whether NumPy gives it as numbers without holes, or as something that is no table."""
    if frames.plain_dtypes(X):
        return not X.isna().to_numpy().any()
    if isinstance(X, np.ndarray) and X.dtype.kind in "biufc" and not np.ma.is_masked(X):
        return X.ndim != 2 or not (X.dtype.kind == "f" and np.isnan(X).any())
    if frames.is_frame(X):
        return frames.sparse_form(X) is not None
    return is_sparse(X) or not isinstance(X, np.ndarray | list | tuple)


def _is_plain(column: Column, kind: str) -> bool:
    values = column.values
    if kind != NUMBERS or column.is_present is not None or values.dtype.kind in "mTU":
        return False
    return values.dtype.kind != "O" or all(hasattr(own, "real") for own in set(map(type, values)))


@dataclass(eq=False)
class Schema(Derives):
    """What each column holds.

    Attributes:
        codes: Of the known labels of each column that has any. Ordered ones are in their order.
        originals: Of those labels.
    """

    names: Names
    kinds: tuple[str, ...]
    codes: dict[int, Array]
    originals: dict[int, Originals]

    @classmethod
    def of_numbers(cls, X: Any, count: int) -> "Schema":
        return cls(plain_names(X), (NUMBERS,) * count, {}, {})

    @classmethod
    def of_raw(cls, X: Any) -> "Schema | None":
        """None if every cell holds a number. A frame has to be in memory."""
        if _is_clean_array(X) or (isinstance(X, list | tuple) and np.array(X, object).ndim != 2):
            return None
        columns = list(raw_columns(X, "X"))
        declared = frames.categories(X) if frames.is_frame(X) else {}
        kinds = [kind_of(column.values) for column in columns]
        for position, order in declared.items():
            if columns[position].values.dtype.kind not in "Mm":
                kinds[position] = LABELS if order is None else GRADES
        if not len(X) or all(map(_is_plain, columns, kinds)):
            return None
        if len(kinds) > MOST_TABLE_COLUMNS:
            raise ValueError(
                f"X has {len(kinds):,} columns, and a table with text, dates or missing values may "
                f"have {MOST_TABLE_COLUMNS:,}. Select some, or encode and impute them all."
            )
        schema = cls(plain_names(X), tuple(kinds), {}, {})
        for position, kind in enumerate(kinds):
            if kind in (LABELS, GRADES):
                values = declared[position] if kind == GRADES else columns[position].values
                assert values is not None
                labels = read_labels(values, schema._spoken(position, "X"))
                schema.codes[position] = labels.codes if kind == GRADES else np.unique(labels.codes)
                schema.originals[position] = labels.originals
        return schema

    def _spoken(self, position: int, name: str) -> str:
        return column_terms(self.names[position] if self.names else position, name)[0]

    def _known(self, position: int) -> KnownLabels:
        def make() -> KnownLabels:
            codes = self.codes[position].tolist()
            return KnownLabels(codes, self.originals[position], "the training data")

        return self._derive(position, make)

    def _numbers(self, values: Array, position: int, name: str) -> Array:
        kind, spoken = self.kinds[position], self._spoken(position, name)
        if kind == NUMBERS:
            return as_amounts(values, spoken)
        if kind == DATES:
            return as_days(values, spoken)
        return self._known(position).matched(read_labels(values, spoken), spoken)

    def _check_count(self, count: int, name: str) -> None:
        if count != len(self.kinds):  # In the words that scikit-learn's checks look for.
            raise ValueError(
                f"{name} has {count} features, but the kernel is expecting {len(self.kinds)} "
                "features as input."
            )

    def _of_floats(self, X: Array, name: str) -> Array:
        """They may be samples already, so a date may be a number."""
        check_matrix_shape(X.shape, name)
        self._check_count(X.shape[1], name)
        samples = np.array(X, FLOAT64)
        for position in self.codes:
            rows = np.flatnonzero(samples[:, position] > MISSING)
            if not self._known(position).has_all(samples[rows, position]):
                samples[rows, position] = self._numbers(X[rows, position], position, name)
        return samples

    def read(self, X: Any, name: str) -> Array:
        """The samples of a table with these columns."""
        if is_plain_numbers(X) and not np.ma.is_masked(X):
            samples = self._of_floats(np.asarray(as_dense(X)), name)
        else:
            X = with_columns_of(self.names, frames.collected(X), (name, "The fitted table"))
            columns = list(raw_columns(X, name))
            self._check_count(len(columns), name)
            samples = np.full((len(X), len(columns)), np.nan)
            for position, (values, is_present) in enumerate(columns):
                if len(values) and self.kinds[position] != NOTHING:
                    rows = slice(None) if is_present is None else is_present
                    samples[rows, position] = self._numbers(values, position, name)
        samples[np.isnan(samples)] = MISSING
        return as_finite(samples, name, given=X)
