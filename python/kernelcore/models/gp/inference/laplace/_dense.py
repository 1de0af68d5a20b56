"""The dense inference beneath Laplace's approximation, which keeps K and a matrix for each factor.

With ``S = √W``, all comes from the Cholesky factor of ``B = I + S K S``. Unlike ``K + W⁻¹``, that
is well conditioned however small a precision is. The duals of u are ``K⁻¹ u``.
"""

from collections.abc import Collection

import numpy as np

from ....._input.blocks import row_slices
from ....._runtime.limits import allocate, require_memory
from ....._runtime.native import core
from ....._runtime.types import FLOAT64, Array, Samples
from .....linalg._cholesky import factor_in_place
from .....matrices._dense import finite, inner, row_dots
from .....matrices._kept import KeptPoints
from .....matrices._sources import Source
from ...posterior._dense import DensePosterior
from .._dense import is_worth_informing
from ._latent import Conditioned, Factor, Gradient, Prior, ToCoordinates, Vectors

_ADVICE = "Pass neighbors=30 to approximate the process in linear time and memory."
_LEAST_ROWS_FOR_REUSE = 600


class DensePrior(Prior):
    is_dense = True

    def __init__(self, samples: Samples, functions: int = 1) -> None:
        self._samples, self._kept = samples, KeptPoints()
        self.rows = n = samples.shape[0]
        require_memory(8 * (1 + functions) * n * n, f"An exact process on {n:,} rows", _ADVICE)
        self.K = allocate(n, n, FLOAT64, "Gram matrix", _ADVICE)
        self.reuses_factors = n >= _LEAST_ROWS_FOR_REUSE

    def load(self, source: Source, names: Collection[str] | None, attempt: int) -> None:
        if names is None:
            source.matrix(self._samples, FLOAT64, self._kept).store(self.K)
        else:
            self.differentiable = source.differentiable(self._samples, self._kept, names)
            self.differentiable.store(self.K)

    def new_factor(self) -> Factor:
        return _DenseFactor(self)

    def is_worth_informing(self, source: Source, names: Collection[str]) -> bool:
        return is_worth_informing(source, self._samples, self._kept, names)


class _DenseFactor(Factor):
    def __init__(self, prior: DensePrior) -> None:
        self._prior = prior
        # It holds the factor of B, or once that is inverted, the lower triangle of -S B⁻¹ S / 2.
        self._workspace = allocate(prior.rows, prior.rows, FLOAT64, "Gram matrix", _ADVICE)

    def absorb(self, precisions: Array) -> None:
        self.precisions, self._roots, self._is_inverted = precisions, np.sqrt(precisions), False
        core.scale_lower(1, self._roots, self._prior.K, self._workspace)
        self._factor = factor_in_place(self._workspace, shift=1)

    def log_determinant(self) -> float:
        return self._factor.logdet()

    def _solved(self, rows: Array) -> Array:
        """Each times ``(K + W⁻¹)⁻¹``."""
        if not self._is_inverted:
            solved = self._roots * rows
            core.solve_cholesky(self._workspace, solved)
            return self._roots * solved
        lower = self._workspace
        return -2 * (inner(rows, lower) + inner(rows, lower.T) - lower.diagonal() * rows)

    def regress(self, observed: Array, tolerance: float) -> Vectors:
        duals = self._solved(observed)
        return Vectors(inner(duals, self._prior.K), duals)

    def variances(self) -> Array:
        K = self._prior.K
        variances = K.diagonal().copy()
        for rows in row_slices(K):
            explained = K[rows] * self._roots
            core.solve_triangular(self._workspace, False, explained)
            variances[rows] -= row_dots(explained, explained)
        return np.maximum(variances, 0)

    def leverages(self) -> Array:
        core.invert(self._workspace)
        leverages = 1 - self._workspace.diagonal()
        core.scale_lower(-0.5, self._roots, self._workspace, self._workspace)
        core.zero_upper(self._workspace)
        self._is_inverted = True
        return leverages

    def gradient(
        self, mode: Vectors, shift: Vectors, to_coordinates: ToCoordinates, *, informs: bool
    ) -> Gradient:
        """The shift adds a term of rank two to the weights of ∂K, so one pass still gives all."""
        K, information = self._prior.differentiable, None
        if informs:  # As the average information of a regression.
            changes = np.ascontiguousarray(to_coordinates(K.multiply_derivatives(mode.duals)).T)
            products = inner(self._solved(changes), changes)
            information = finite((products + products.T) / 4)
        left = np.column_stack([mode.duals + shift.duals, mode.duals])
        right = np.column_stack([mode.duals, shift.duals])
        core.multiply_add(0.5, left, right, self._workspace, True)
        return Gradient(to_coordinates(K.gradient(self._workspace)), information)

    def posterior(self, conditioned: Conditioned) -> DensePosterior:
        return DensePosterior(
            *conditioned.shared_fields,
            self._factor.L,
            solved_terms=conditioned.of_terms.duals,
            scaling=self._roots,
        )
