"""Tables, for kernels that pick columns by name or read labels.

Such a kernel is first *bound* to the names of one frame's columns, and from then on means their
positions. Each table becomes a matrix of floats with those columns in that order, so no formula
or model meets a name or a label. Labels become their codes. A column that nothing reads becomes
zeros, if it is missing or does not hold numbers.

A kernel that uses no names is not bound. It only remembers those that it was fitted to, so that a
frame with the same columns in another order is put in that order first.

A label's code is a hash, so any two frames agree on labels of one type. Across types, a second
table takes the codes of the first, or of a model's samples, as `_labels.py` arranges.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..._input import frames
from ..._input.categories import Labels, read_labels, short_originals
from ..._input.devices import refuse_gpu
from ..._input.forms import as_dense, is_plain_numbers, may_be_frame
from ..._input.names import (
    Names,
    is_reordering,
    plain_names,
    positions_of,
    reordered,
    with_columns_of,
)
from ..._input.samples import as_anything, as_numeric, both, only_columns
from ..._input.validation import as_finite, as_real, check_matrix_shape, column_terms, float_type
from ..._runtime.types import FLOAT32, Array, Samples
from ._labels import (
    ByColumn,
    Reference,
    cannot_match,
    joined,
    kept_in,
    originals_of,
    reference_for,
    with_originals,
)

if TYPE_CHECKING:  # A kernel calls this module.
    from .._base import Kernel


def bound_to_frame(kernel: Kernel, *samples: Any) -> Kernel:
    """Bind the kernel to the column names of the first data frame among `samples`.

    The kernel is returned as it is if there is no frame, or if it uses no names.
    """
    names = (
        next(filter(None, map(frames.names_of, samples)), None) if kernel._uses_names() else None
    )
    if not names:
        return kernel
    fitted = kernel._fitted_names()  # Some part may read all the columns, in this order.
    return kernel._bound(fitted if is_reordering(names, fitted) else names)


class Uses(NamedTuple):
    """Which columns a kernel reads in each way."""

    as_numbers: Array
    as_labels: Array
    in_python: Array

    @classmethod
    def of(cls, kernel: Kernel, count: int) -> Uses:
        uses = cls(*np.zeros((3, count), bool))
        for reader, positions in kernel._readers(np.arange(count)):
            if reader._reads_labels:
                uses.as_labels[positions] = True
            else:
                (uses.in_python if reader._takes_objects else uses.as_numbers)[positions] = True
        return uses


def _columns_of(X: Any, names: Names, name: str) -> list[Array]:
    if names is not None:
        return [values for _, values in frames.columns(frames.collected(X))]
    refuse_gpu(X, name)
    table = np.asarray(X, None if hasattr(X, "__array__") else object)
    check_matrix_shape(table.shape, name)
    return list(table.T)


class Table(NamedTuple):
    """Validated samples, and what was read on the way to them."""

    samples: Samples
    labels: dict[int, Labels]  # By position, before any match. It is empty for plain numbers.

    matched: Collection[int] = ()  # The columns in which a match has changed some code.

    def originals(self) -> ByColumn:
        """Those of the labels that have kept their codes."""
        found = {i: column.originals for i, column in self.labels.items() if column.originals}
        changed = {i: found[i] for i in self.matched if i in found}
        return found | kept_in(self.samples, changed) if changed else found


def _as_numbers(values: Array, is_read: bool, terms: tuple[str, str | None]) -> Array | None:
    """A column as finite numbers, or None if it holds none and no native kernel reads it."""
    try:
        numbers = as_real(values, *terms)  # A trend may read it, even if the kernel does not.
    except (TypeError, ValueError):
        if is_read:
            raise
        return None
    return as_finite(numbers, terms[0])


def _as_labels(values: Array, is_number_too: bool, terms: tuple[str, str | None]) -> Labels:
    if is_number_too:
        numbers = as_real(values, *terms)
        return Labels(as_finite(numbers, terms[0]), short_originals(numbers))
    labels = read_labels(values, *terms)
    if not labels.is_text:  # Text has no missing values.
        as_finite(labels.codes, terms[0])
    return labels


def _converts_whole(kernel: Kernel, frame: Any, count: int) -> bool:
    """Whether the frame can be converted at once, instead of column by column.

    That is far quicker for a wide frame of numbers, and keeps a sparse frame sparse.
    """
    if frames.plain_dtypes(frame):  # But labels may have more digits than a float.
        return not Uses.of(kernel, count).as_labels.any()
    return frames.sparse_form(frame) is not None


def _of_numbers(samples: Samples, name: str, reference: Reference | None) -> Table:
    return Table(samples if reference is None else reference.matched(samples, name), {})


def read_table(kernel: Kernel, X: Any, name: str, reference: Reference | None = None) -> Table:
    """For a kernel that reads tables. The labels take the codes that they have in `reference`."""
    if schema := kernel._schema():
        return Table(schema.read(X, name), {})
    if is_plain_numbers(X):
        return _of_numbers(kernel._samples(X, name), name, reference)
    given, wanted = frames.names_of(X), kernel._known_names()
    if given and wanted in (None, given) and _converts_whole(kernel, X, len(given)):
        return _of_numbers(as_numeric(X, name), name, reference)
    if isinstance(X, np.ma.MaskedArray):
        as_real(np.ma.masked_array(np.zeros(X.shape), X.mask), name)  # Refuses masked entries.
    columns = _columns_of(X, given, name)
    check_matrix_shape((len(columns[0]) if columns else 0, len(columns)), name)
    if wanted and not given and len(wanted) != len(columns):
        return Table(as_numeric(X, name), {})  # The formula will name the columns that it needs.
    keys: Sequence[Any] = (wanted or given) if given else range(len(columns))
    uses, blank = Uses.of(kernel, len(keys)), np.zeros(len(columns[0]), FLOAT32)
    if given and keys != given:
        is_read, present = np.any(uses, axis=0), set(given)
        taken = [key for key, read in zip(keys, is_read, strict=True) if read or key in present]
        places = dict(zip(taken, positions_of(taken, given, name), strict=True))
        columns = [columns[places[key]] if key in places else blank for key in keys]
    if reference is not None and reference.count != len(keys):
        reference = None  # The caller refuses the number of columns.

    numbers: list[Array] = []
    labels: dict[int, Labels] = {}
    matched: list[int] = []
    for i, (key, values) in enumerate(zip(keys, columns, strict=True)):
        spoken, code = column_terms(key, name)
        terms = spoken, code if given else None
        if not uses.as_labels[i]:
            found = _as_numbers(values, uses.as_numbers[i], terms)
            numbers.append(blank if found is None else found)
            continue
        labels[i] = _as_labels(values, uses.as_numbers[i], terms)
        codes = labels[i].codes
        if reference is not None:
            codes = reference.known(i).matched(labels[i], spoken)
            if codes is not labels[i].codes:
                if uses.in_python[i]:
                    raise cannot_match(spoken, reference.name)
                matched.append(i)
        numbers.append(codes)
    if not any(uses.in_python):
        dtype = float_type(*(column.dtype for column in numbers))
        return Table(np.stack(numbers, axis=1, dtype=dtype), labels, matched)
    table = np.empty((len(blank), len(keys)), object)
    for i, is_raw in enumerate(uses.in_python):
        table[:, i] = columns[i] if is_raw else numbers[i]
    return Table(as_anything(table, name), labels, matched)


def _has_columns_for(kernel: Kernel, samples: Samples) -> bool:
    """If not, the formula or the caller will say what is wrong with their shape."""
    names = kernel._known_names()
    return samples.ndim == 2 and (names is None or len(names) == samples.shape[1])


def read_first(kernel: Kernel, X: Any, name: str) -> tuple[Kernel, Samples]:
    """The kernel with the originals of the labels in `X`, and the samples."""
    table = read_table(kernel, X, name)
    if originals := table.originals():
        kernel = with_originals(kernel, originals, table.samples.shape[1])
    return kernel, table.samples


def read_more(kernel: Kernel, X: Any, name: str, reference: Reference) -> tuple[Kernel, Samples]:
    """As `read_first`, for samples that join those of the reference."""
    table = read_table(kernel, X, name, reference)
    if table.samples.shape[1] != reference.count:
        return kernel, table.samples
    return with_more_originals(kernel, reference, table.originals()), table.samples


def with_more_originals(kernel: Kernel, reference: Reference, originals: ByColumn) -> Kernel:
    """The kernel of the reference, with these originals beside its own."""
    if not originals:
        return kernel
    return with_originals(kernel, joined(reference.originals, originals), reference.count)


def _reference_of(kernel: Kernel, table: Table, name: str) -> Reference | None:
    if table.labels:
        originals = {i: column.originals for i, column in table.labels.items()}
        return Reference(table.samples, name, originals, table.labels)
    fits = _has_columns_for(kernel, table.samples)
    return reference_for(kernel, table.samples, name) if fits else None


def _read_with_labels(kernel: Kernel, X: Any, Y: Any, name: str) -> tuple[Kernel, Samples, Samples]:
    """As `read_first`, with the labels of `Y` matched to those of `X`."""
    first = read_table(kernel, X, name)
    reference = _reference_of(kernel, first, name)
    if reference is None:
        return kernel, first.samples, read_table(kernel, Y, "Y").samples
    if is_plain_numbers(Y):  # They may be a model's codes, whose originals the kernel has.
        own = originals_of(kernel, reference.count)
        second = Table(reference.matched(kernel._samples(Y, "Y"), "Y", own), {})
    else:
        second = read_table(kernel, Y, "Y", reference)
    originals = joined(reference.originals, second.originals())
    if originals:
        kernel = with_originals(kernel, originals, reference.count)
    return kernel, first.samples, second.samples


def _with_paired_columns(kernel: Kernel, X: Any, Y: Any, name: str) -> tuple[Any, Any]:
    """For a kernel that reads by position: both tables, with their columns in one order."""
    fitted = kernel._fitted_names()
    if fitted is not None:
        X, Y = both(lambda table, _: reordered(table, fitted), X, Y)
    return X, X if Y is X else with_columns_of(plain_names(X), Y, ("Y", name))


def read_pair(kernel: Kernel, X: Any, Y: Any, name: str) -> tuple[Kernel, Samples, Samples]:
    """Of tables that may have names or labels. Those of `Y` are matched with those of `X`."""
    if (may_be_frame(X) or may_be_frame(Y)) and not kernel._uses_names():
        X, Y = _with_paired_columns(kernel, X, Y, name)
    if not kernel._reads_tables():
        validate = kernel._samples if kernel._takes_objects else as_numeric
        first = validate(X, name)
        return kernel, first, first if Y is X else validate(Y, "Y")
    if Y is not X:
        return _read_with_labels(kernel, X, Y, name)
    kernel, first = read_first(kernel, X, name)
    return kernel, first, first


def in_order_of(X: Any, kernel: Kernel, by_column: Array) -> Array:
    """Given values for the columns that the kernel knows, those for the columns of `X`."""
    if not may_be_frame(X):
        return by_column
    bound = kernel._known_names()
    given, known = (
        (frames.names_of(X), bound) if bound else (plain_names(X), kernel._fitted_columns)
    )
    if not (given and known) or given == known:
        return by_column
    if not (bound or set(known) <= set(given)):  # They were paired by position.
        return by_column
    places = [known.index(label) if label in known else len(known) for label in given]
    return np.pad(by_column, [(0, 0), (0, 1)])[:, places]


def require_numbers(kernel: Kernel, X: Any, samples: Samples, fitted: Samples) -> None:
    """Refuse a column that became zeros for want of numbers, if it had some in the fit.

    The kernel does not read such a column, but a trend does. `X` has the fitted columns.
    """
    if is_plain_numbers(X) or not isinstance(samples, np.ndarray) or samples.ndim != 2:
        return
    is_blank = ~samples.any(axis=0)
    if not (is_blank.any() and kernel._reads_tables()):
        return
    is_blank &= ~np.any(Uses.of(kernel, samples.shape[1]), axis=0)
    lost = [i for i in np.flatnonzero(is_blank).tolist() if (fitted[:, [i]] != 0).sum()]
    given = frames.names_of(X)
    columns = _columns_of(X, given, "X") if lost else []
    for i in lost:
        spoken, _ = column_terms(given[i] if given else i, "X")
        as_real(columns[i], f"{spoken}, which the trend reads,")


def label_columns(kernel: Kernel, count: int) -> Array:
    """Which of so many columns it reads as labels alone."""
    uses = Uses.of(kernel, count)
    return uses.as_labels & ~uses.as_numbers


def _in_sorted_order(label: Any) -> tuple[bool, Any]:
    is_number = isinstance(label, int | float)
    return not is_number, label if is_number else str(label)


def distinct_labels(kernel: Kernel, X: Any, samples: Samples, position: int) -> list[Any]:
    """Those in one column of a table that the kernel has read as these samples, sorted."""
    if is_plain_numbers(X):
        values = codes = as_dense(only_columns(samples, np.array([position])))[:, 0]
    else:
        given, wanted = frames.names_of(X), kernel._known_names()
        place = given.index(wanted[position]) if given and wanted else position
        values = _columns_of(X, given, "X")[place]
        codes = read_labels(values, "X").codes
    labels = values[np.unique(codes, return_index=True)[1]].tolist()
    plain = (own.item() if isinstance(own, np.generic) else own for own in labels)
    return sorted(plain, key=_in_sorted_order)


def length_scales(kernel: Kernel, columns: Sequence[Any] | None) -> dict[Any, list[float]]:
    known = kernel._known_names() or kernel._fitted_names()
    names = known if columns is None else tuple(columns)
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
