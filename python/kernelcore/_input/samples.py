"""Samples as kernels take them.

Numeric samples are a finite, C-ordered float matrix, or a canonical CSR array of floats. For
kernels written in Python they may instead be any array whose first axis counts the samples. They
may share memory with what the user passed, so they are never written to, and a model copies them.

Narrow samples are a C-ordered matrix of bytes or bools, which stands for the same numbers in
float64. Arithmetic on bytes wraps around, so only callers that ask for them get them, and these
pass them through `as_floats` before any arithmetic in NumPy.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from .._runtime.native import core
from .._runtime.types import FLOAT32, FLOAT64, Array, DType, Samples
from .devices import refuse_gpu
from .forms import as_dense, is_sparse, may_be_frame
from .frames import collected, sparse_form
from .validation import as_matrix, as_real, check_matrix_shape, contiguous, float_type


def is_numeric(samples: Samples) -> bool:
    return samples.ndim == 2 and samples.dtype in (FLOAT64, FLOAT32)


def is_narrow(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.char in "?bB" and value.ndim == 2


def holds_numbers(samples: Samples) -> bool:
    return is_numeric(samples) or is_narrow(samples)


def as_floats(samples: Samples) -> Samples:
    """Narrow samples in float64, and any others as they are."""
    return samples.astype(FLOAT64) if is_narrow(samples) else samples


def as_bytes(narrow: Array) -> Array:
    """As the core reads them: C-ordered, and with 0 and 1 for bools."""
    rows = np.ascontiguousarray(narrow)
    if rows.dtype != bool:
        return rows
    values = rows.view(np.uint8)
    # A true value may be any byte but 0. In Pillow's images it is 255.
    return values if values.max(initial=0) <= 1 else np.minimum(values, 1)


def as_sparse(value: Any, name: str) -> Samples:
    from scipy.sparse import csr_array

    check_matrix_shape(value.shape, name)
    if getattr(value, "format", None) == "csr" and core.is_clean_sparse(
        value.indptr, value.indices, value.data, *value.shape
    ):
        return value if type(value) is csr_array else csr_array(value)
    matrix = csr_array(value, copy=True)
    matrix.check_format()
    matrix.sum_duplicates()
    with np.errstate(all="ignore"):
        matrix.data = as_real(matrix.data, name).astype(float_type(matrix.dtype), copy=False)
    if not core.is_finite(matrix.data, False):
        first = np.argmin(np.isfinite(matrix.data))
        row = np.searchsorted(matrix.indptr, first, "right") - 1
        what = "NaN" if np.isnan(matrix.data[first]) else "an infinite value"
        raise ValueError(
            f"{name} has {what} at row {row}, column {matrix.indices[first]}. Drop or impute it."
        )
    matrix.eliminate_zeros()
    return matrix


def as_numeric(value: Any, name: str) -> Samples:
    if core.is_clean(value):
        return value
    if may_be_frame(value) and (matrix := sparse_form(value)) is not None:
        return as_sparse(matrix, name)
    return as_sparse(value, name) if is_sparse(value) else as_matrix(value, name)


def as_narrow_or_numeric(value: Any, name: str) -> Samples:
    if not is_narrow(value):
        return as_numeric(value, name)
    check_matrix_shape(value.shape, name)
    return np.ascontiguousarray(as_real(value, name))


def _objects(items: Iterable[Any]) -> Array:
    return np.fromiter(items, object)


def _all_real(objects: Array) -> bool:
    return all(issubclass(kind, Real | np.bool_) for kind in set(map(type, objects.flat)))


def as_anything(value: Any, name: str) -> Samples:
    """Numeric samples if `value` is a table of numbers, and otherwise its samples as they are."""
    if is_sparse(value):
        return as_sparse(value, name)
    refuse_gpu(value, name)
    value = collected(value)
    if hasattr(value, "__array__"):
        array = np.asarray(value)
    elif isinstance(value, str | bytes | Mapping) or not hasattr(value, "__getitem__"):
        array = np.empty(())
    else:
        array = _objects(value)
        rows = all(isinstance(row, list | tuple) or getattr(row, "ndim", 0) == 1 for row in array)
        if rows and len({len(row) for row in array}) == 1 and len(array[0]):
            cells = _objects(cell for row in array for cell in row)
            if _all_real(cells):
                return as_matrix(value, name)
    if array.ndim == 0:
        raise TypeError(f"{name} must be a sequence of samples, not a {type(value).__name__}.")
    if array.ndim == 2 and (array.dtype.kind in "biuf" or _all_real(array)):
        return as_matrix(value, name)
    return array


def check_features(X: Samples, Y: Samples, names: tuple[str, str] = ("X", "Y")) -> None:
    if X.ndim == Y.ndim == 2 and X.shape[1] != Y.shape[1]:
        raise ValueError(f"{names[0]} has {X.shape[1]} features and {names[1]} has {Y.shape[1]}.")


def both(transform: Callable[[Any, str], Any], X: Any, Y: Any) -> tuple[Any, Any]:
    """Apply ``transform(samples, name)`` to each, and only once if they are one object."""
    first = transform(X, "X")
    return first, first if Y is X else transform(Y, "Y")


def common_type(*samples: Samples) -> DType:
    return FLOAT32 if all(part.dtype == FLOAT32 for part in samples) else FLOAT64


def cast(samples: Samples, dtype: DType) -> Samples:
    """Numeric samples in this dtype, aligned as the core needs them even if they were unpickled."""
    if is_sparse(samples):
        return samples.astype(dtype, copy=False)
    return contiguous(samples, dtype) if samples.dtype.kind == "f" else samples


def protected(samples: Samples) -> Samples:
    """The same samples, safe to hand to a user's function."""
    if is_sparse(samples):
        return samples.copy()
    view = samples.view()
    view.flags.writeable = False
    return view


def copied(samples: Samples) -> Samples:
    """A table of numbers is copied on all threads, since fresh memory is slow to touch."""
    if is_sparse(samples) or not is_numeric(samples):
        return samples.copy()
    copy = np.empty(samples.shape, samples.dtype)
    core.copy(samples, copy, False)
    return copy


def shown_like(samples: Samples, given: Any) -> Samples:
    """For a public attribute: as in scikit-learn, a sparse array only if the user gave one."""
    if not is_sparse(samples):
        return samples
    from scipy.sparse import csr_matrix, sparray

    return samples if isinstance(given, sparray) else csr_matrix(samples)


def concatenate(parts: Sequence[Samples]) -> Samples:
    if any(map(is_sparse, parts)):
        from scipy.sparse import csr_array, vstack

        return as_sparse(vstack([csr_array(part) for part in parts]), "X")
    if len({part.shape[1:] for part in parts}) > 1:
        return _objects(sample for part in parts for sample in part)
    return np.concatenate(parts)


def entries(samples: Samples) -> Array:
    """The stored numbers of numeric samples."""
    return samples.data if is_sparse(samples) else samples


def only_columns(samples: Samples, features: Array) -> Samples:
    """The features are rising. SciPy's indexing would take memory for each sparse column."""
    if len(features) == samples.shape[1]:
        return samples
    if not is_sparse(samples):
        return samples.take(features, axis=1)
    places = np.minimum(np.searchsorted(features, samples.indices), len(features) - 1)
    values = samples.data * (features[places] == samples.indices)
    return type(samples)((values, places, samples.indptr), (samples.shape[0], len(features)))


def one_column(samples: Samples, position: int) -> Array:
    """Of numeric samples, as a new vector in float64."""
    return as_dense(only_columns(samples, np.array([position])))[:, 0].astype(FLOAT64)


def largest_in_rows(samples: Samples) -> Array:
    largest = abs(samples).max(axis=1)
    return largest.toarray().ravel() if is_sparse(samples) else largest


def divide_rows(samples: Samples, divisors: Array) -> Samples:
    """Each row over its divisor. A divisor of zero leaves its row as it is."""
    divisors = np.where(divisors > 0, divisors, 1).astype(samples.dtype)
    if not is_sparse(samples):
        return samples / divisors[:, None]
    samples = samples.copy()
    samples.data /= np.repeat(divisors, np.diff(samples.indptr))
    return samples
