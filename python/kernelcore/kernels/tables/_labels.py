"""The labels of a table's columns, and how those of a second table are matched with them.

A model keeps its labels as codes. What a code does not tell, such as that "007" spells a number, is
kept by each `Categorical` of its kernel, so that a part of a fitted kernel knows it too.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import repeat
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ..._input.categories import Labels, Originals, read_labels
from ..._input.forms import is_sparse
from ..._input.matching import KnownLabels
from ..._input.samples import entries
from ..._input.validation import column_terms
from ..._runtime.types import FLOAT32, FLOAT64, Array, Samples

if TYPE_CHECKING:  # A kernel calls `_reading.py`, which calls this module.
    from .._base import Kernel

# The originals of each column that has any, by its position.
ByColumn: TypeAlias = dict[int, Originals]

_LARGEST_WHOLE = 2**24  # Below this, a float32 holds every whole number.


def _categoricals(kernel: Kernel, count: int) -> Iterator[tuple[Any, list[int]]]:
    """Each part that reads labels, and which of so many columns it reads."""
    for reader, positions in kernel._readers(np.arange(count)):
        if reader._reads_labels:
            yield reader, positions.tolist()


def _label_columns(kernel: Kernel, count: int) -> ByColumn:
    """Each of so many columns that the kernel reads as labels, with the originals that it keeps."""
    found: ByColumn = {}
    for reader, positions in _categoricals(kernel, count):
        kept = reader._originals if len(reader._originals) == len(positions) else repeat({})
        for position, originals in zip(positions, kept, strict=False):
            found[position] = found[position] | originals if found.get(position) else originals
    return found


def originals_of(kernel: Kernel, count: int) -> ByColumn:
    """Those that the kernel keeps for a table of so many columns."""
    return {i: originals for i, originals in _label_columns(kernel, count).items() if originals}


def _copied(kernel: Kernel) -> Kernel:
    return kernel._with_parts(lambda _, part: _copied(part))


def with_originals(kernel: Kernel, found: ByColumn, count: int) -> Kernel:
    """A copy of the kernel that keeps these for a table of so many columns, and no others."""
    twin = _copied(kernel)
    for reader, positions in _categoricals(twin, count):
        reader._originals = tuple(found.get(position, {}) for position in positions)
    return twin


def joined(first: ByColumn, second: ByColumn) -> ByColumn:
    return {i: second.get(i, {}) | first.get(i, {}) for i in first.keys() | second.keys()}


def _column(samples: Samples, position: int) -> Array:
    if isinstance(samples, np.ndarray):
        return samples[:, position]
    if is_sparse(samples):
        return samples[:, [position]].toarray().ravel()
    return np.asarray(np.unique(samples[:, position]))  # A Dask array is only ever a reference.


def cannot_match(name: str, reference: str) -> ValueError:
    """For samples in which a code cannot take a label's place."""
    return ValueError(
        f"{name} has labels of another type than in {reference}. Give the column the type that it "
        "has there."
    )


class Reference:
    """The samples with whose labels those of other tables are matched.

    Attributes:
        name: What an error calls them.
        count: The number of their columns.
        originals: Those of their labels.
    """

    def __init__(
        self,
        samples: Samples,
        name: str,
        originals: ByColumn,
        columns: dict[int, Labels] | None = None,
    ) -> None:
        """`originals` has a key for each column of labels. `columns` saves reading them again."""
        self.name, self.count = name, samples.shape[1]
        self.originals = {i: found for i, found in originals.items() if found}
        self._samples, self._positions = samples, list(originals)
        self._columns = columns or {}
        self._known: dict[int, KnownLabels] = {}
        self._is_whole: bool | None = None

    def known(self, position: int) -> KnownLabels:
        if position not in self._known:
            labels = self._columns.get(position)
            if labels is None:
                labels = read_labels(_column(self._samples, position), self.name)
            codes = labels.codes.tolist() if labels.distinct is None else labels.distinct
            originals = self.originals.get(position, {})
            if labels.originals and labels.originals is not originals:
                originals = labels.originals | originals
            self._known[position] = KnownLabels(codes, originals, self.name)
        return self._known[position]

    def _has_whole_numbers_only(self) -> bool:
        """Any float holds these as they are, so no other number can be the same label."""
        if self.originals or self._samples.dtype.kind != "f":
            return False
        values = entries(self._samples[:, self._positions])
        return bool(((values == np.trunc(values)) & (abs(values) < _LARGEST_WHOLE)).all())

    def matched(self, samples: Samples, name: str, originals: ByColumn | None = None) -> Samples:
        """Validated samples, with the codes that their labels have here.

        `originals` are their own, if they hold the codes of labels that were read before.
        """
        if self._is_whole is None:
            self._is_whole = self._has_whole_numbers_only()
        if (self._is_whole and not originals) or samples.shape[1:] != (self.count,):
            return samples
        is_alike = samples.dtype == self._samples.dtype and not (originals or self.originals)
        if is_alike and (samples.dtype == FLOAT32 or is_sparse(self._samples)):
            return samples
        result = samples
        for position in self._positions:
            values = _column(samples, position)
            if values.dtype == FLOAT64 and not originals and self.known(position).has_all(values):
                continue
            spoken, _ = column_terms(position, name)
            labels = read_labels(values, spoken)
            if originals and position in originals:
                labels = labels._replace(originals=originals[position])
            codes = self.known(position).matched(labels, spoken)
            if codes is labels.codes:
                continue
            if is_sparse(samples) or samples.dtype.kind != "f":
                raise cannot_match(spoken, self.name)
            if result is samples:
                result = samples.astype(FLOAT64)
            result[:, position] = codes
        return result


def kept_in(samples: Samples, originals: ByColumn) -> ByColumn:
    """Those originals whose codes are in the samples, since a match has not replaced them."""
    kept: ByColumn = {}
    for position, found in originals.items():
        codes = set(read_labels(_column(samples, position), "X").codes.tolist())
        kept[position] = {code: label for code, label in found.items() if code in codes}
    return kept


def reference_for(kernel: Kernel, samples: Samples, name: str) -> Reference | None:
    """None if the kernel reads no labels."""
    if samples.ndim != 2 or not kernel._reads_tables():
        return None
    originals = _label_columns(kernel, samples.shape[1])
    return Reference(samples, name, originals) if originals else None
