"""The exact marginal likelihood of a process, by the steps of cpp/models/likelihood.cpp."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..._runtime.types import FLOAT64, Array, GpuArray
from ...formula._tree import Formula
from .._likelihood import ExactLikelihood, ProcessData
from .._slots import ParameterSlots
from . import _triangles
from ._arrays import add_to_diagonal, diagonal_of
from ._blas import multiply_add, solve_triangular
from ._lowering import lower
from ._memory import upload
from ._passes import Passes
from ._points import GpuPoints


class _Detrended(NamedTuple):
    """The last three are those of the restriction, and are empty or zero without one."""

    coef: Array  # C⁻¹ times the residuals.
    loadings: Array  # The terms over the factor of the restricting matrix.
    solved: Array  # C⁻¹ times those.
    log_determinant: float = 0.0


def _less_trend(solved: Array, data: ProcessData) -> _Detrended | None:
    """From C⁻¹ times the values. None if the trend has no estimate."""
    of_targets, of_terms = solved[: data.outputs], solved[data.outputs :]
    if not len(of_terms):
        return _Detrended(of_targets, of_terms, of_terms)
    moments = data.values[data.outputs :] @ solved.T
    try:
        root = np.linalg.cholesky(moments[:, data.outputs :])
    except np.linalg.LinAlgError:
        return None
    estimates = np.linalg.solve(root.T, np.linalg.solve(root, moments[:, : data.outputs]))
    coef = of_targets - estimates.T @ of_terms
    if data.trend_prior is None:
        return _Detrended(coef, of_terms[:0], of_terms[:0])
    root = np.linalg.cholesky(moments[:, data.outputs :] + data.trend_prior)
    loadings, shared = (
        np.linalg.solve(root, own) for own in (data.values[data.outputs :], of_terms)
    )
    return _Detrended(coef, loadings, shared, 2 * float(np.log(root.diagonal()).sum()))


class GpuLikelihood(ExactLikelihood[Passes]):
    def __init__(
        self, formula: Formula, points: GpuPoints, places: Mapping[str, slice], data: ProcessData
    ) -> None:
        """The points are in float64, and the data's `space` is on the GPU."""
        super().__init__(formula, places, data)
        self._points, self._space = points, data.space

    def _matrix(self, with_slots: bool) -> tuple[Passes, ParameterSlots]:
        slots = ParameterSlots(self._names if with_slots else ())
        return Passes(lower(self._template.formula, self._points, self._points, slots)), slots

    def _has_factor(self, noise: Array) -> bool:
        """Factor the covariance, given the kernel's matrix in the space."""
        unit = np.finfo(FLOAT64).eps * np.abs(diagonal_of(self._space))
        add_to_diagonal(self._space, noise)
        floors = np.where(noise > unit, 0, self._data.floor_units * unit)
        return _triangles.factor(self._space, floors) < 0

    def _log_determinant(
        self, matrix: Passes, noise: Array, misfits: Array, slopes: Array, scores: Array
    ) -> float | None:
        data, space = self._data, self._space
        # Without its slots, the matrix shares its program with every other use of the kernel.
        plain = self._matrix(with_slots=False)[0] if len(slopes) else matrix
        plain.store(space, mirror=False)
        if not self._has_factor(noise):
            return None
        log_determinant = _triangles.log_determinant(space)
        solved = upload(data.values)
        _triangles.solve(space, solved)
        if (found := _less_trend(solved.get(), data)) is None:
            return None
        # These are orthogonal to the trend, so a target serves in place of its residuals.
        misfits[:] = np.einsum("ij,ij->i", found.coef, data.values[: data.outputs])
        if len(scores):
            self._store_scores(matrix, noise, found, scores.reshape(-1, len(slopes), len(noise)))
        if len(slopes):
            factors = np.vstack([found.coef, data.outputs**0.5 * found.solved])
            self._store_slopes(matrix, noise, upload(factors), slopes)
        return log_determinant + found.log_determinant

    def _store_scores(self, matrix: Passes, noise: Array, found: _Detrended, scores: Array) -> None:
        """They have an axis for the scored targets, the slopes and the samples."""
        targets, slots = len(scores), scores.shape[1] - 1
        for target, own in enumerate(scores):
            vector = found.coef[target * len(found.coef) // targets]
            if slots:
                own[:slots] = matrix.differentiate(upload(vector), slots).get()
            own[slots] = noise * vector
            own -= own @ found.solved.T @ found.loadings
        rows = upload(scores.reshape(-1, len(noise)))
        solve_triangular(self._space, rows)
        scores[:] = rows.get().reshape(scores.shape)

    def _store_slopes(self, matrix: Passes, noise: Array, coef: GpuArray, slopes: Array) -> None:
        """The weights of the gradient are ``(coefᵀ coef - outputs C⁻¹) / 2``."""
        weights, outputs, slots = self._space, self._data.outputs, len(slopes) - 1
        _triangles.invert(weights)
        multiply_add(-1 / outputs, coef.T, coef, weights, adds=True)
        if slots:
            slopes[:slots] = matrix.differentiate(weights, slots).get().sum(axis=1)
        slopes[slots] = noise @ diagonal_of(weights)
        slopes *= -outputs / 2
