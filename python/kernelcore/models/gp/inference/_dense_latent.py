"""The dense inference under Laplace's approximation, which works in two n x n matrices.

With ``S = √W``, all comes from the Cholesky factor of ``B = I + S K S``. Unlike ``K + W⁻¹``, that
is well conditioned however small a precision is.
"""

from collections.abc import Collection

import numpy as np

from ...._runtime.limits import allocate, require_memory
from ...._runtime.native import core
from ...._runtime.types import FLOAT64, Array, Samples
from ....linalg._cholesky import factor_in_place
from ....matrices._dense import finite, inner
from ....matrices._kept import KeptPoints
from ....matrices._sources import Source
from ..posterior._dense import DensePosterior
from ._dense import is_worth_informing
from ._laplace import ToCoordinates

_ADVICE = "Fit on fewer rows, or use KernelLogisticRegression or SVC(probability=True)."


class DenseLatent:
    """Its methods are those of `Latent`."""

    is_dense = True

    def __init__(self, samples: Samples) -> None:
        self._samples, self._kept = samples, KeptPoints()
        n = samples.shape[0]
        require_memory(16 * n * n, f"A classifier on {n:,} rows", _ADVICE)
        self._K = allocate(n, n, FLOAT64, "Gram matrix", _ADVICE)
        # It holds the factor of B, or once that is inverted, the lower triangle of -S B⁻¹ S / 2.
        self._workspace = allocate(n, n, FLOAT64, "Gram matrix", _ADVICE)

    def load(self, source: Source, names: Collection[str] | None = None) -> None:
        if names is None:
            source.matrix(self._samples, FLOAT64, self._kept).store(self._K)
        else:
            self._differentiable = source.differentiable(self._samples, self._kept, names)
            self._differentiable.store(self._K)

    def multiply(self, vector: Array) -> Array:
        return inner(vector[None], self._K)[0]

    def factor(self, precisions: Array) -> None:
        self._roots, self._is_inverted = np.sqrt(precisions), False
        core.scale_lower(1, self._roots, self._K, self._workspace)
        self._factor = factor_in_place(self._workspace, shift=1)

    def solve(self, vector: Array) -> Array:
        image = self.multiply(vector)[None]
        if not self._is_inverted:
            return vector - self._roots * self._factor._solve_rows(self._roots * image)[0]
        lower = self._workspace
        product = inner(image, lower) + inner(image, lower.T) - lower.diagonal() * image
        return vector + 2 * product[0]

    def log_determinant(self) -> float:
        return self._factor.logdet()

    def is_worth_informing(self, source: Source, names: Collection[str]) -> bool:
        return is_worth_informing(source, self._samples, self._kept, names)

    def information(self, coef: Array, to_coordinates: ToCoordinates) -> Array:
        changes = to_coordinates(self._differentiable.multiply_derivatives(coef))
        rows = np.ascontiguousarray(changes.T * self._roots)
        core.solve_triangular(self._workspace, False, rows)
        return finite(inner(rows, rows) / 2)

    def leverages(self) -> Array:
        core.invert(self._workspace)
        leverages = 1 - self._workspace.diagonal()
        core.scale_lower(-0.5, self._roots, self._workspace, self._workspace)
        core.zero_upper(self._workspace)
        self._is_inverted = True
        return leverages

    def gradient(self, left: Array, right: Array) -> dict[str, Array]:
        core.multiply_add(0.5, left, right, self._workspace, True)
        return self._differentiable.gradient(self._workspace)

    def posterior(self) -> DensePosterior:
        return DensePosterior(np.ones(1), None, None, self._factor.L, scaling=self._roots)
