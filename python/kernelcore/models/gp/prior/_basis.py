"""Orthonormal combinations of a trend's terms, without those that are only rounding error.

A term that differs from a combination of the others by rounding alone would get a huge coefficient,
which the next sample that is rounded otherwise would bring out.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from ...._runtime.interrupt import interruptible
from ...._runtime.threads import serial_blas
from ...._runtime.types import FLOAT32, FLOAT64, Array
from ....matrices._dense import lengths, norms

_ROUNDINGS = 4  # A value may be off by this many rounding units of its type.
# Values that fit float32 may also lie on an exact grid. So they are never taken to be off by more
# than this share of their range, and no term that clearly varies is lost.
_MOST_FLOAT32_ERROR = 5e-4
_TIE_BREAKING = 1e-9  # Of two terms that are equally clear, the earlier is kept.
_LARGE_WORK = 1e8  # In multiply-adds. A smaller factorisation ends before anyone could stop it.
# Only a term that is far from zero can be lost. Its size is then this many times its variation.
_FAR = 1e3
_LEAST_CLARITY = 100  # Below this many times its rounding error, what a term adds is too coarse.
_EXACT = 1e-13  # If no more than this share of its variation is new, a term is truly redundant.


def float64_errors(columns: Array) -> Array:
    """How far the values in each column may be off, if they have always been float64."""
    return _ROUNDINGS * np.finfo(FLOAT64).eps * np.abs(columns).max(axis=0)


def rounding_errors(columns: Array) -> Array:
    """As `float64_errors`, but a column of fractions that all fit float32 has been through that."""
    is_single = (columns == columns.astype(FLOAT32)).all(axis=0)
    is_single &= (columns != np.rint(columns)).any(axis=0)
    errors = float64_errors(columns)
    coarse = errors * (np.finfo(FLOAT32).eps / np.finfo(FLOAT64).eps)
    coarse = np.minimum(coarse, _MOST_FLOAT32_ERROR * np.ptp(columns, axis=0))
    return np.where(is_single, np.maximum(errors, coarse), errors)


class Basis(NamedTuple):
    rows: Array  # One for each combination, with a column for each term.
    clarities: Array  # For each term, what it adds to those before it, over its rounding error.

    @classmethod
    def of(cls, terms: Array, errors: Array) -> "Basis":
        """Given a column for each term, and how far its values may be off."""
        n, count = terms.shape
        with serial_blas():
            if n * count**2 < _LARGE_WORK:
                return cls._factored(terms, errors)
            return interruptible(lambda: cls._factored(terms, errors))

    @classmethod
    def _factored(cls, terms: Array, errors: Array) -> "Basis":
        """In units of its error, each term has the same noise. The clearest are taken first."""
        n, count = terms.shape
        units = np.where(errors > 0, errors, 1) * n**0.5
        units *= 1 + _TIE_BREAKING * np.arange(count)
        triangle = np.linalg.qr(terms / units, mode="r")
        triangle, order = scipy.linalg.qr(triangle, overwrite_a=True, mode="r", pivoting=True)
        clarities = np.empty(count)
        clarities[order] = np.abs(triangle.diagonal())
        rank = np.count_nonzero(clarities > 1)
        rows = np.zeros((rank, count))
        rows[:, order[:rank]] = np.linalg.inv(triangle[:rank, :rank]).T
        return cls(rows / units, clarities)

    def lost_term(self, terms: Array, errors: Array) -> int | None:
        """One that may be new, but lies so far from zero that rounding hides what it adds."""
        centred = terms - terms[0]
        variations = np.abs(centred).max(axis=0)
        is_far = (variations > errors) & (_FAR * variations < np.abs(terms[0]))
        is_clear = self.clarities >= _LEAST_CLARITY
        suspects = np.flatnonzero(is_far & ~is_clear)
        if not suspects.size:
            return None
        clear = centred[:, is_clear] / lengths(centred.T[is_clear])
        doubted = centred[:, suspects] / lengths(centred.T[suspects])
        with serial_blas():
            rests = doubted - clear @ np.linalg.lstsq(clear, doubted, rcond=None)[0]
        lost = suspects[norms(rests.T) > _EXACT]
        return int(lost[-1]) if lost.size else None
