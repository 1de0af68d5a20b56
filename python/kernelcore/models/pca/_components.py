"""The leading eigenpairs of a kernel matrix whose features have been centred."""

from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..._runtime import costs
from ..._runtime.lapack import eigh
from ..._runtime.progress import Report
from ..._runtime.types import Array
from ..._runtime.warn import warn
from ...engines._protocol import Matrix, all_entries
from ...linalg._eigen import Eigenproblem, largest_eigenpairs, usual_block
from ...matrices._dense import finite
from ...matrices._keeping import for_many_products
from ...matrices._stored import StoredMatrix

_ADVICE = 'Ask for a few n_components with eigen_solver="auto", which needs no such matrix.'

# The residual that rounding leaves in an eigenvector, as a share of the size of the matrix.
_LEAST_RESIDUAL = 1e-14
_ZERO_EIGENVALUE = 1e-12  # An eigenvalue below this share of the largest counts as zero.
# A negative eigenvalue is an error only beyond both of these, relative to the largest eigenvalue.
_NEGATIVE_SHARE = 1e-5
_NEGATIVE_IN_ROUNDING_UNITS = 1e4
_TIED_ENTRIES = 1e-7  # Entries of an eigenvector that differ by this share count as equally large.


def _centred(rows: Array) -> Array:
    rows -= rows.sum(axis=1, keepdims=True) / rows.shape[1]
    return rows


class Components:
    def __init__(self, K: Matrix, precision: float) -> None:
        """`precision` is the relative error of the entries."""
        self.K, self.n, self.precision = K, K.shape[0], precision

    def _measure(self) -> None:
        self.means = finite(self.K.multiply(np.full((1, self.n), 1 / self.n)))[0]
        # Centring cancels, and leaves the rounding error of the matrix as it was before.
        self.size = self.n * np.abs(self.means).mean()

    def dense(self, count: int) -> tuple[Array, Array]:
        def centred() -> Array:
            matrix = all_entries(self.K, _ADVICE)
            self.K = StoredMatrix(matrix, symmetric=True)
            self._measure()
            matrix -= self.means
            return _centred(matrix)

        values, vectors = eigh(centred, self.n, _ADVICE, largest=count)
        return self._tidy(values[::-1][:count], vectors.T[::-1][:count].copy())

    def iterate(
        self, count: int, tol: float, most_steps: int, rng: Any, report: Report
    ) -> tuple[Array, Array]:
        self.K = for_many_products(self.K, costs.LANCZOS, vectors=usual_block(count))
        self._measure()

        def goal(values: Array) -> Array:
            return np.maximum(
                tol * np.abs(values), _LEAST_RESIDUAL * max(self.size, 10 * np.abs(values).max())
            )

        def multiply(rows: Array) -> Array:
            return _centred(finite(self.K.multiply(_centred(rows.copy()))))

        problem = Eigenproblem(multiply, self.K.product_cost, self.n, count, goal)
        pairs = largest_eigenpairs(problem, most_steps, rng, report)
        if pairs.excess > 1:
            message = f"An eigenvector's residual ended at {pairs.excess:.2g} times its goal. "
            warn(message + "Raise max_iter or tol.", ConvergenceWarning)
        return self._tidy(pairs.values, pairs.vectors)

    def _tidy(self, values: Array, vectors: Array) -> tuple[Array, Array]:
        """Eigenvalues that are rounding error become 0. A vector's largest entry is positive."""
        noise = max(self.precision * self.size, max(self.precision, _ZERO_EIGENVALUE) * values[0])
        from_rounding = _NEGATIVE_IN_ROUNDING_UNITS * self.precision * values[0]
        if values[-1] < -max(noise, _NEGATIVE_SHARE * values[0], from_rounding):
            raise ValueError(
                f"The kernel has significant negative eigenvalues on X, down to {values[-1]:.3g}. "
                "Use a positive semi-definite one, or fewer n_components."
            )
        # Symmetric data has entries of equal size, among which rounding must not choose.
        sizes = np.abs(vectors)
        first = np.argmax(sizes >= (1 - _TIED_ENTRIES) * sizes.max(axis=1, keepdims=True), axis=1)
        vectors *= np.sign(vectors[np.arange(len(vectors)), first])[:, None]
        return np.where(values > noise, values, 0), vectors
