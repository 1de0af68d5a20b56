"""Randomly pivoted Cholesky: a low-rank factor from a few rows of the matrix.

Each pivot is drawn in proportion to the diagonal that the factor has not yet explained. A block of
candidates is drawn at once and thinned by rejection, which gives the distribution of drawing them
one by one at the speed of a matrix product (Epperly, Tropp and Webber, 2024). That needs
only the candidates' entries against each other. Whole rows are computed for those that are taken.
"""

from typing import Any

import numpy as np

from .._input.validation import as_count, as_generator
from .._runtime.limits import allocate
from .._runtime.native import core
from .._runtime.types import Array
from .._runtime.warn import quiet
from ..engines._protocol import Entries, block_of
from ..kernels._base import Kernel
from ..kernels._names import require_definite, select_narrow
from ..matrices._computed import kernel_matrix
from ..matrices._dense import columns_as_rows, square_part

_NOISE = {4: 1e-5, 8: 1e-12}  # A smaller share of a diagonal entry is rounding error.
# The number of candidates in a block grows with the rank, from the first figure to the second. It
# starts small because many candidates are refused while each pivot still explains much.
_FIRST_DRAW, _LARGEST_DRAW = 64, 384


class PivotedFactor:
    """``K ≈ rows.T @ rows``, grown a block at a time. Memory is touched only as it grows."""

    _allocate = staticmethod(allocate)

    def __init__(self, K: Entries, capacity: int, rng: Any) -> None:
        self.K, self.rng, self.rank = K, rng, 0
        shape = min(capacity, K.shape[0]), K.shape[0]
        self._rows = self._allocate(*shape, K.dtype, "pivoted factor", "Lower the rank.")
        self._pivots = np.empty(shape[0], np.intp)
        self.diagonal = K.diagonal().astype(float)
        self.rest = np.maximum(self.diagonal, 0)  # The diagonal of K less the approximation.
        self._noise = _NOISE[K.dtype.itemsize] * self.rest
        self.indefinite = bool(self.diagonal.min(initial=0) < 0)

    @property
    def rows(self) -> Array:
        return self._rows[: self.rank]

    @property
    def pivots(self) -> Array:
        return self._pivots[: self.rank]

    @property
    def finished(self) -> bool:
        return self.rank == len(self._rows) or self.indefinite or not self.rest.any()

    def _unexplained(self, indices: Array) -> tuple[Array, Array]:
        """Those columns of the factor as rows, and what they leave of their block of the matrix."""
        known, square = columns_as_rows(self.rows, indices), block_of(self.K, indices)
        core.multiply_add(-1, known, known, square, False)
        return known, square

    @staticmethod
    def _some(known: Array, rows: Array) -> Array:
        return known[rows]

    def _fill(self, new: Array, pivots: Array, known: Array, triangle: Array) -> None:
        """Compute the new rows for what `_choose` has returned, and take them from `rest`."""
        self.K.store_rows(pivots, new)
        core.multiply_add(-1, known, self.rows.T, new, False)
        core.eliminate(triangle, new)
        # Their own columns come from a second evaluation, which may have rounded otherwise.
        new[:, pivots] = np.tril(triangle).T
        core.subtract_squares(new, self.rest)

    def _choose(self, room: int) -> tuple[Array, Array, Array]:
        """Draw candidates and thin them, from their own block of the matrix alone.

        Returns the new pivots, their columns of the factor so far as rows, and the Cholesky factor
        of what that leaves of their block.
        """
        chances = np.cumsum(self.rest / self.rest.max())
        count = min(_FIRST_DRAW + self.rank // 2, _LARGEST_DRAW, 2 * room + 8, 2 * len(self.rest))
        drawn = np.searchsorted(chances, chances[-1] * self.rng.random(count), "right")
        drawn = np.minimum(drawn, len(chances) - 1)
        floors = np.maximum(self.rng.random(count) * self.rest[drawn], self._noise[drawn])
        # A block takes each row once, or else white noise would tell a row from its own copy.
        distinct, places = np.unique(drawn, return_inverse=True)
        known, square = self._unexplained(distinct)
        # An entry of `rest` that is itself rounding error would be drawn and refused for ever.
        self.rest[distinct] = square.diagonal()
        square = square_part(square, places)
        taken = np.array(core.choose_pivots(square, floors.astype(square.dtype), room), np.intp)
        return drawn[taken], self._some(known, places[taken]), square_part(square, taken)

    def grow(self) -> float:
        """Add a block of pivots, and estimate the norm of what is still missed.

        What a pivot takes from the trace is a weighted mean of the remaining eigenvalues.
        """
        trace = self.rest.sum()
        pivots, known, triangle = self._choose(len(self._rows) - self.rank)
        new = self._rows[self.rank : self.rank + len(pivots)]
        if len(pivots):
            self._fill(new, pivots, known, triangle)
        self._pivots[self.rank : self.rank + len(pivots)] = pivots
        self.rank += len(pivots)
        tolerance = _NOISE[new.itemsize] ** 0.25 * self.diagonal.max()
        self.indefinite = not self.rest.min() >= -tolerance
        self.rest[pivots] = 0
        self.rest[self.rest <= self._noise] = 0
        return float(min((trace - self.rest.sum()) / max(1, len(pivots)), self.rest.sum()))

    def complete(self) -> "PivotedFactor":
        while not self.finished:
            self.grow()
        self.require_definite()
        return self

    def require_definite(self) -> None:
        if self.indefinite:
            raise np.linalg.LinAlgError(
                "The kernel is not positive semi-definite on X. check_psd gives a witness."
            )


@quiet
def pivoted_cholesky(
    X: Any, kernel: str | Kernel, rank: int, *, random_state: Any = None, **params: Any
) -> tuple[Array, Array]:
    """Approximate a Gram matrix by a low-rank factor F, so that ``gram(X) ≈ F Fᵀ``.

    It computes only the rows of the matrix at a few samples, called pivots. Each pivot is drawn at
    random, with a preference for samples that the factor so far represents badly. For n samples
    this takes O(n rank) memory and O(n rank²) time.

    Args:
        X: The samples, one in each row.
        kernel: A positive semi-definite kernel, as an object or as a name that `gram` accepts.
        rank: The largest number of columns of F. There are fewer if those already reproduce the
            matrix to rounding error.
        random_state: A seed or a NumPy generator for the choice of pivots. With the default, None,
            each call may choose different ones.
        **params: The parameters of a named kernel, such as ``gamma``.

    Returns:
        The factor F, with a row for each sample and at most `rank` columns.
        The pivots, as indices into `X`. The approximation is exact in their rows and columns.

    Raises:
        numpy.linalg.LinAlgError: The kernel turns out not to be positive semi-definite on `X`.
    """
    require_definite(kernel)
    rank, rng = as_count(rank, "rank", 0), as_generator(random_state)
    kernel, X, _, dtype = select_narrow(X, None, kernel, params)
    factor = PivotedFactor(kernel_matrix(kernel, dtype, X), rank, rng).complete()
    return factor.rows.T, factor.pivots
