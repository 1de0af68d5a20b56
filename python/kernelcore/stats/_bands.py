"""Factors in which each row has only a few values, which lie side by side.

The Gaussian kernel of two numbers u and v, in length scales, is a multiple of the integral of
``exp(-(u - t)²) exp(-(v - t)²)`` over t. A sum over a regular grid gives that integral to 1e-14,
and each number reaches only 40 points of the grid. That holds however far the data stretch, whereas
a dense factor needs another column for each lone value in a heavy tail.
"""

import math
from dataclasses import dataclass

import numpy as np

from .._input.forms import as_dense
from .._runtime.limits import allocate
from .._runtime.native import core
from .._runtime.types import FLOAT64, Array
from ..engines._protocol import Matrix
from ..formula._profiles import GAUSSIAN
from ..formula._tree import Profile
from ..formula._values import Lengths
from ..matrices._computed import ComputedMatrix
from ..matrices._dense import row_dots

_STRIP = core.BAND_STRIP
_STRIPS_OF_ROW = 5
GAUSSIAN_WIDTH = _STRIP * _STRIPS_OF_ROW
_GRID_STEP = 3 / 8
_STRIP_LENGTH = _STRIP * _GRID_STEP
# A row's points of the grid, counted from the start of the strip that holds its number.
_GRID = _GRID_STEP * (np.arange(GAUSSIAN_WIDTH) - (GAUSSIAN_WIDTH - _STRIP - 1) / 2)
_HEIGHT = math.sqrt(_GRID_STEP * math.sqrt(2 / math.pi))
_ROWS_AT_ONCE = 1 << 12


@dataclass(frozen=True)
class Band:
    """A factor F whose row i is zero, except for ``values[i]`` from strip ``starts[i]`` on."""

    values: Array
    starts: Array

    @classmethod
    def of_factor(cls, factor: Array) -> "Band":
        n, rank = factor.shape
        values = allocate(n, _STRIP * -(-rank // _STRIP), FLOAT64, "factor", "Use fewer rows.")
        values[:, :rank] = factor
        values[:, rank:] = 0
        return cls(values, np.zeros(n, np.intp))

    @property
    def columns(self) -> int:
        return int(self.starts.max()) * _STRIP + self.values.shape[1]

    def diagonal(self) -> Array:
        return row_dots(self.values, self.values)

    def row_sums(self) -> Array:
        """Of ``F Fᵀ``, without its diagonal."""
        order = np.argsort(self.starts, kind="stable")
        firsts = np.flatnonzero(np.diff(self.starts[order], prepend=-1))
        columns = _STRIP * self.starts[order[firsts]]
        totals = np.zeros(self.columns)
        for offset, values in enumerate(self.values.T):
            totals[columns + offset] += np.add.reduceat(values[order], firsts)
        sums = -self.diagonal()
        for offset, values in enumerate(self.values.T):
            sums += values * totals[_STRIP * self.starts + offset]
        return sums


def has_gaussian_band(K: Matrix) -> bool:
    """Whether it is the matrix of a plain Gaussian kernel on one feature."""
    if not (isinstance(K, ComputedMatrix) and isinstance(K.formula, Profile)):
        return False
    is_gaussian = K.formula.traits is GAUSSIAN and isinstance(K.formula.scales, Lengths)
    return is_gaussian and K.X.is_numeric and K.X.shape[1] == 1


def _places(rising: Array, length_scale: float) -> tuple[Array, Array]:
    """For each number, the first strip of its row, and how far into its own strip it lies."""
    # Numbers beyond each other's reach start a new run, with its own origin and no empty strips.
    is_cut = np.diff(rising) / length_scale > _STRIPS_OF_ROW * _STRIP_LENGTH
    firsts = np.flatnonzero(np.r_[True, is_cut])
    lengths = np.diff(firsts, append=len(rising))
    origins = np.repeat(rising[firsts + lengths // 2], lengths)
    strips, within = np.divmod((rising - origins) / length_scale, _STRIP_LENGTH)
    steps = np.where(is_cut, _STRIPS_OF_ROW, np.diff(strips))
    return np.r_[0, np.cumsum(steps)].astype(np.intp), within


def gaussian_band(K: Matrix) -> Band:
    """The factor of a matrix that `has_gaussian_band`."""
    assert isinstance(K, ComputedMatrix)
    assert isinstance(K.formula, Profile)
    assert K.formula.scales is not None
    numbers = as_dense(K.X.samples)[:, 0]
    order = np.argsort(numbers)
    starts, within = np.empty(len(order), np.intp), np.empty(len(order))
    starts[order], within[order] = _places(numbers[order], np.ravel(K.formula.scales.number)[0])
    values = allocate(len(order), GAUSSIAN_WIDTH, FLOAT64, "factor", "Use fewer rows.")
    for first in range(0, len(order), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        values[rows] = _HEIGHT * np.exp(-((within[rows, None] - _GRID) ** 2))
    return Band(values, starts)
