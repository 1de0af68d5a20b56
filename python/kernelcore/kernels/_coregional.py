"""The kernel that has a covariance for each pair of labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from .._input.categories import Originals, code_of, places_among, read_labels
from .._input.forms import as_dense
from .._input.validation import as_count, as_matrix, as_real
from .._runtime.counts import MOST_LABELS
from .._runtime.types import Array, Samples
from ..formula._label_covariance import LabelCovariance, loading_places
from ..formula._maps import PointMap, PointSet
from ..formula._tree import Formula, Lookup, Mapped
from ..formula._values import Value
from ._base import Kernel, brief, plain
from ._parameters import IDENTITY, Declared, Parameter, Role

VARIANCES, LOADINGS = "variances", "loadings"
_FARTHEST_LOADING = 7.0  # Two labels then have a correlation within 2e-6 of ±1.
_LARGEST_LOADING = 300  # The square of its hyperbolic sine is finite.
_FIRST_LOADING = 1.0  # Of one label on each shared factor. Where all are zero, none has a slope.


class _RowsOfTable(PointMap):
    """From labels to the points of ``cpp/kernels/lookup.h``."""

    key = "rows of a table"

    def __init__(self, codes: tuple[float, ...]) -> None:
        self._codes = codes

    def setting(self) -> tuple[float, ...]:
        return self._codes

    def apply(self, points: PointSet, name: str) -> Samples:
        if len(points.shape) != 2 or points.shape[1] != 1:
            raise needs_one_column(name)
        given = as_dense(points.samples)
        codes = given if points.is_numeric else as_matrix(read_labels(given, name).codes, name)
        rows = places_among(np.array(self._codes, codes.dtype), codes)
        return np.hstack([rows, codes], dtype=points.dtype)


def needs_one_column(name: str) -> ValueError:
    return ValueError(
        f"Coregional reads one column of labels, and it gets another number from {name}. Choose "
        'that column as in Coregional().on("variable").'
    )


def _vector(value: Any, name: str, size: int) -> Array:
    vector = np.atleast_1d(as_real(value, name)).astype(float)
    if vector.shape != (size,) or not np.isfinite(vector).all():
        raise ValueError(f"For these labels, {name} must be {size} finite numbers, not {value!r}.")
    return vector


@dataclass(eq=False, repr=False)
class Coregional(Kernel):
    """A covariance between labels, ``k(x, y) = covariance[x, y]``, which may be negative.

    It reads one column of labels, such as the variable that each row has measured. Multiply a
    kernel on places by it to let the variables inform each other, which is cokriging.
    `GaussianProcess` tunes each label's variance and the correlations between them.

    A label that the kernel does not know is independent of all others, and has the mean of their
    variances. So without `labels`, it is the same as `Categorical`.

    Args:
        rank: How many factors the labels share, beside one that each has to itself. This saves
            parameters when there are many labels. The default, None, allows any correlations.
        labels: At most 100 labels, in the order of the rows of `covariance`. With the default,
            None, a fit takes those of its samples, sorted.
        variances: The variance of each label. The default, None, means 1 for each.
        loadings: The unconstrained numbers from which the correlations follow. To give the
            correlations themselves, use `from_covariance`. The default, None, means no correlation.
    """

    rank: int | None = None
    labels: Sequence[Any] | None = None
    variances: Any = None
    loadings: Any = None

    _parameters: ClassVar = {
        VARIANCES: Parameter(Role.AMPLITUDE),
        LOADINGS: Parameter(transform=IDENTITY, bounds=(-_FARTHEST_LOADING, _FARTHEST_LOADING)),
    }
    _originals: ClassVar[tuple[Originals, ...]] = ()  # As in `Categorical`.
    _reads_labels = True

    @classmethod
    def from_covariance(cls, covariance: Any, labels: Sequence[Any]) -> "Coregional":
        """Return the kernel that has this covariance.

        Args:
            covariance: A symmetric, positive definite matrix.
            labels: The label of each of its rows.
        """
        matrix = as_matrix(covariance, "covariance").astype(float)
        if matrix.shape != (len(labels),) * 2 or not np.allclose(matrix, matrix.T, atol=0):
            raise ValueError("covariance must be symmetric, with a row for each of the labels.")
        try:
            factor = np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            raise ValueError("covariance must be positive definite.") from None
        loadings = np.arcsinh(factor / factor.diagonal()[:, None])[np.tril_indices(len(matrix), -1)]
        return cls(None, labels, matrix.diagonal().copy(), loadings)

    def _codes(self) -> tuple[float, ...]:
        if isinstance(self.labels, str):
            raise TypeError(f"labels must be a list of labels, not {self.labels!r}.")
        codes = tuple(map(code_of, () if self.labels is None else self.labels))
        if len(codes) > MOST_LABELS:
            raise ValueError(
                f"Coregional takes at most {MOST_LABELS} labels, and there are {len(codes):,}. "
                "Merge the rare ones, or use Categorical."
            )
        if len(set(codes)) < len(codes) or np.isnan(codes).any():
            raise ValueError(f"labels must be distinct, and none may be missing: {self.labels!r}.")
        return codes

    def _check(self) -> tuple[Array, Array]:
        """The variances and the loadings."""
        rank, count = None if self.rank is None else as_count(self.rank, "rank"), len(self._codes())
        if self.labels is None and not (self.variances is None and self.loadings is None):
            raise ValueError("variances and loadings need labels, which give their order.")
        rows, columns = loading_places(count, rank)
        variances, loadings = np.ones(count), _FIRST_LOADING * (rows == columns)
        if self.variances is not None:
            variances = _vector(self.variances, VARIANCES, count)
        if self.loadings is not None:
            loadings = _vector(self.loadings, LOADINGS, len(rows))
        if (variances < 0).any() or (np.abs(loadings) > _LARGEST_LOADING).any():
            raise ValueError(
                f"variances must not be negative, and loadings must be within ±{_LARGEST_LOADING}."
            )
        return variances, loadings

    @property
    def covariance(self) -> Array:
        """The covariance matrix, with a row and a column for each of `labels`."""
        return LabelCovariance(*self._check(), self.rank).matrix

    @property
    def correlation(self) -> Array:
        """The correlation matrix, in the same order."""
        return LabelCovariance(*self._check(), self.rank).correlation

    def _declared(self, prefix: str = "") -> dict[str, Declared]:
        values = zip(self._parameters.items(), self._check(), strict=True)
        return {prefix + name: Declared(own, value) for (name, own), value in values if value.size}

    def _knowing(self, labels: list[Any]) -> "Coregional":
        """For training samples with these labels."""
        if self.labels is None:
            return replace(self, labels=labels)
        codes = self._codes()
        if unknown := [label for label in labels if code_of(label) not in codes]:
            raise ValueError(
                f"X has the label {unknown[0]!r}, and Coregional has only {list(self.labels)}. "
                "Use a new Coregional(), which takes its labels from X."
            )
        return self

    def _formula(self, prefix: str = "") -> Formula:
        variances, loadings = self._check()
        values = Value(prefix + VARIANCES, variances), Value(prefix + LOADINGS, loadings)
        return Mapped(_RowsOfTable(self._codes()), Lookup(*values, self.rank))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Coregional):
            return NotImplemented
        has_same_labels = (self.rank, self._codes()) == (other.rank, other._codes())
        return has_same_labels and all(map(np.array_equal, self._check(), other._check()))

    def __str__(self) -> str:
        if self.labels is None:
            return super().__str__()
        variances, correlations = self._check()[0], self.correlation
        return (
            f"Coregional({[plain(label) for label in self.labels]}, variances={brief(variances)}, "
            f"correlations={brief(correlations[np.tril_indices(len(variances), -1)])})"
        )
