"""The inverses of a symmetric matrix plus each of many multiples of the identity.

One decomposition serves them all. A band form is the quicker, and needs every shifted matrix to be
positive definite. Eigenvectors serve any matrix, and cost less for each further shift.

A band has a factor in linear time for each shift, and reaching it takes matrix products alone. Half
of a reduction to three diagonals would be bound by memory.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from .._runtime import costs
from .._runtime.lapack import eigh
from .._runtime.limits import allocate, require_memory
from .._runtime.native import core
from .._runtime.types import FLOAT64, Array
from ..engines._protocol import Matrix, all_entries, scaled_entries
from ..matrices._dense import inner, row_dots

# An eigenvalue below this share of the matrix's norm is rounding error.
_NOISE = 16 * np.finfo(float).eps
_FACTORS_AT_ONCE, _SOLUTIONS_AT_ONCE = 64, 128
# Between these sizes of its diagonal, a matrix and its inverse are far from the ends of float64.
_SMALLEST_SIZE, _LARGEST_SIZE = 1e-100, 1e100


class Inverse(Protocol):
    """One of the inverses. It is valid until the next is asked for."""

    def solutions(self) -> Array:
        """Its products with the vectors that were given."""

    def diagonal(self) -> Array: ...

    def block(self, indices: Array) -> Array:
        """The lower triangle of some rows and the same columns."""


@dataclass
class _SpectralInverse:
    eigenvectors: Array
    values: Array  # Of the inverse.
    own_diagonal: Array
    turned: Array  # The given vectors, in the basis of eigenvectors.

    def solutions(self) -> Array:
        return inner(self.turned * self.values, self.eigenvectors)

    def diagonal(self) -> Array:
        return self.own_diagonal

    def block(self, indices: Array) -> Array:
        rows = self.eigenvectors[indices]
        return inner(rows * self.values, rows)


def _spectral_inverses(
    K: Matrix, factors: Array, shifts: Array, vectors: Array, advice: str
) -> Iterator[Inverse | None]:
    values, eigenvectors = eigh(lambda: scaled_entries(K, factors, advice), len(factors), advice)
    inverses, turned = 1 / (values + shifts[:, None]), inner(vectors, eigenvectors.T)
    noise = _NOISE * np.abs(values).max()
    for inverse, diagonal in zip(inverses, inner(inverses, eigenvectors**2), strict=True):
        is_regular = np.abs(inverse).max() * noise < 1
        yield _SpectralInverse(eigenvectors, inverse, diagonal, turned) if is_regular else None


class _BandForm:
    """The matrix as ``size Rᵀ B R``, which ``cpp/linalg/band.h`` describes."""

    def __init__(self, K: Matrix, factors: Array, size: float, advice: str) -> None:
        n, self.size = len(factors), size
        require_memory(3 * 8 * n * n, f"A decomposition of {n:,} x {n:,}", advice)
        self.spare = all_entries(K, advice, mirror=False)
        core.scale_lower(1, factors / size**0.5, self.spare, self.spare)
        self.band = np.empty((n, core.BAND_ROW))
        self.rotation = allocate(n, n, FLOAT64, "rotation", advice)
        core.reduce_to_band(self.spare, self.band, self.rotation)
        self.noise = _NOISE * size * np.sqrt(row_dots(self.band, self.band).sum())

    def factors(self, shifts: Array) -> Iterator[Array | None]:
        """The Cholesky factor of the band under each shift, where it has one."""
        for start in range(0, len(shifts), _FACTORS_AT_ONCE):
            group = shifts[start : start + _FACTORS_AT_ONCE] / self.size
            out = np.empty((len(group), *self.band.shape))
            exist = core.factor_bands(self.band, group, out.reshape(-1, core.BAND_ROW))
            yield from (factor if ok else None for factor, ok in zip(out, exist, strict=True))

    def regular(self, shifts: Array) -> list[bool]:
        """Whether each shift leaves every eigenvalue above the noise.

        Raises:
            numpy.linalg.LinAlgError: One does not, and the matrix is indefinite.
        """
        if next(self.factors(shifts.min(keepdims=True) - self.noise)) is not None:
            return [True] * len(shifts)
        trials = np.append(shifts - self.noise, self.noise)
        *regular, is_semidefinite = (factor is not None for factor in self.factors(trials))
        if not is_semidefinite:
            raise np.linalg.LinAlgError("The matrix is indefinite.")
        return regular


@dataclass
class _BandInverse:
    form: _BandForm
    factor: Array
    own_solutions: Array

    def solutions(self) -> Array:
        return self.own_solutions

    def diagonal(self) -> Array:
        return core.whiten(self.factor, self.form.rotation, None) / self.form.size

    @cached_property
    def _whitened(self) -> Array:
        core.whiten(self.factor, self.form.rotation, self.form.spare)
        return self.form.spare

    def block(self, indices: Array) -> Array:
        rows, lower = self._whitened[indices], np.zeros((len(indices),) * 2)
        core.multiply_add(1 / self.form.size, rows, rows, lower, True)
        return lower


def _band_inverses(
    form: _BandForm, shifts: Array, regular: list[bool], vectors: Array
) -> Iterator[Inverse | None]:
    """The shifts go in groups, whose solutions share one pass over the rotation."""
    turned = inner(vectors, form.rotation) / form.size
    step = max(1, _SOLUTIONS_AT_ONCE // len(vectors))
    for group in (slice(start, start + step) for start in range(0, len(shifts), step)):
        factors = list(form.factors(shifts[group]))
        solved = np.repeat(turned[None], len(factors), axis=0)
        for factor, rows in zip(factors, solved, strict=True):
            if factor is not None:
                core.solve_band(factor, rows)
        solved = inner(solved.reshape(-1, turned.shape[1]), form.rotation.T).reshape(solved.shape)
        for factor, rows, is_regular in zip(factors, solved, regular[group], strict=True):
            yield _BandInverse(form, factor, rows) if is_regular and factor is not None else None


def shifted_inverses(
    K: Matrix, factors: Array, shifts: Array, vectors: Array, advice: str
) -> Iterator[Inverse | None]:
    """The inverse of ``D K D + shift I`` for each shift, or None where rounding makes it singular.

    D is the diagonal matrix of `factors`. If there is no room, the MemoryError gives `advice`.
    """
    if costs.band_beats_eigenvectors(len(factors), len(shifts)):
        size = float(np.max(K.diagonal() * factors**2))
        if _SMALLEST_SIZE < size < _LARGEST_SIZE:
            with suppress(np.linalg.LinAlgError):
                form = _BandForm(K, factors, size, advice)
                return _band_inverses(form, shifts, form.regular(shifts), vectors)
            del form
    return _spectral_inverses(K, factors, shifts, vectors, advice)
