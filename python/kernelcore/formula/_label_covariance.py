"""A covariance matrix between labels, from numbers that may each take any value.

The correlations are those of ``A Aᵀ``. Row i of A has a 1 in a column of its own, and the
hyperbolic sines of label i's loadings in the columns that it shares with others. So two labels have
the correlation ``tanh(loading)``, and a search nears ±1 in steps of ordinary size.
"""

import numpy as np

from .._runtime.types import Array

_ALL_OF_FIRST = 40.0  # Under this loading, a label's own column is lost in rounding.


def is_full(labels: int, rank: int | None) -> bool:
    """Whether that rank would need as many loadings as it takes to give any correlations."""
    return rank is None or rank >= labels or (labels - rank) * (labels - rank + 1) <= 2 * labels


def loading_places(labels: int, rank: int | None) -> tuple[Array, Array]:
    """The row and the column of each loading in A, whose last columns are the labels' own."""
    if rank is None or is_full(labels, rank):
        return np.tril_indices(labels, -1)  # A label shares the columns of the earlier ones.
    return np.tril_indices(labels, 0, rank)


def loadings_in_step(labels: int) -> Array:
    """Those under which all labels have a correlation of 1, up to rounding, at the rank None."""
    return _ALL_OF_FIRST * (loading_places(labels, None)[1] == 0)


class LabelCovariance:
    """Its `matrix` has a row and a column for each label."""

    def __init__(self, variances: Array | float, loadings: Array | float, rank: int | None) -> None:
        self._variances, self._loadings = np.atleast_1d(variances), np.atleast_1d(loadings)
        labels = len(self._variances)
        shared = 0 if rank is None or is_full(labels, rank) else rank
        self._places, factor = loading_places(labels, rank), np.eye(labels, shared + labels, shared)
        factor[self._places] = np.sinh(self._loadings)
        self._lengths = np.linalg.norm(factor, axis=1)
        self._directions = factor / self._lengths[:, None]
        self.correlation = np.einsum("ik,jk->ij", self._directions, self._directions)
        np.fill_diagonal(self.correlation, 1)
        self._scales = np.outer(np.sqrt(self._variances), np.sqrt(self._variances))
        self.matrix = self.correlation * self._scales

    def _weights(self, of_triangle: Array) -> Array:
        """From derivatives in the lower triangle, to symmetric ones in the correlations."""
        lower = np.zeros((*of_triangle.shape[:-1], *self.matrix.shape))
        rows, columns = np.tril_indices(len(self.matrix))
        lower[..., rows, columns] = of_triangle
        return (lower + np.swapaxes(lower, -1, -2)) / 2 * self._scales

    def in_variances(self, of_triangle: Array) -> Array:
        """Derivatives, from those in the lower triangle of the matrix along the last axis."""
        return (self._weights(of_triangle) * self.correlation).sum(axis=-1) / self._variances

    def in_loadings(self, of_triangle: Array) -> Array:
        """As `in_variances`."""
        pulls = 2 * np.einsum("...ij,jk->...ik", self._weights(of_triangle), self._directions)
        pulls -= (pulls * self._directions).sum(axis=-1, keepdims=True) * self._directions
        rows, columns = self._places
        return pulls[..., rows, columns] / self._lengths[rows] * np.cosh(self._loadings)
