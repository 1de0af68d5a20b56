"""A mean that is linear in some unknown coefficients, which generalised least squares estimates."""

from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
import scipy.linalg

from ..._input.forms import as_dense
from ..._input.samples import as_numeric, cast, is_numeric, protected
from ..._input.validation import as_real
from ..._runtime.lapack import serial_blas
from ..._runtime.limits import allocate
from ..._runtime.types import FLOAT64, Array, Samples
from ...kernels._row_gradients import no_gradient_in_x
from ...linalg._cholesky import factor_in_place
from ...matrices._dense import finite, inner, lengths

_DEGREES = {"constant": 0, "linear": 1, "quadratic": 2}
# A term is left out if all but this share of its length lies in the span of the others.
_LEAST_NEW_SHARE = 1e-11


def check_trend(kind: Any) -> None:
    if isinstance(kind, str) and kind in _DEGREES:
        return
    if kind is not None and not callable(kind):
        raise (ValueError if isinstance(kind, str) else TypeError)(
            'trend must be "auto", None, "constant", "linear", "quadratic" or a function from '
            f"samples to a design matrix, not {kind!r}."
        )


def reads_features(kind: Any) -> bool:
    return kind not in (None, "constant")


def _features(kind: str, samples: Samples) -> Array:
    """Those that a named trend is a polynomial of."""
    if not reads_features(kind):
        return np.empty((samples.shape[0], 0))
    if not is_numeric(samples):
        raise ValueError(f"trend={kind!r} needs X to be a table of numbers. Pass a function.")
    out = allocate(
        samples.shape[0], samples.shape[1], FLOAT64, "design matrix", "Pass a function as trend."
    )
    out[...] = as_dense(samples)
    return out


def _polynomial(kind: str | None, features: Array) -> Array:
    if kind is None:
        return features
    n, d = features.shape
    left, right = np.triu_indices(d if kind == "quadratic" else 0)
    terms = allocate(n, 1 + d + len(left), FLOAT64, "design matrix", "Choose a simpler trend.")
    terms[:, 0], terms[:, 1 : 1 + d] = 1, features
    terms[:, 1 + d :] = features[:, left] * features[:, right]
    return terms


def _called(function: Any, samples: Samples) -> Array:
    result = function(protected(samples))
    if np.ndim(result) == 1:
        result = as_real(result, "trend(X)")[:, None]
    terms = as_numeric(result, "trend(X)")
    if terms.shape[0] != samples.shape[0]:
        raise ValueError(f"trend(X) has {terms.shape[0]} rows for {samples.shape[0]} samples.")
    return cast(as_dense(terms), FLOAT64)


@dataclass
class Design:
    """Maps samples to combinations of the trend's terms that are orthonormal on the training rows.

    A named trend is a polynomial in ``(x - origin) / unit``, which keeps the digits of timestamps.
    """

    kind: Any
    origin: Array
    unit: Array
    basis: Array  # A row for each combination, and a column for each term.

    @classmethod
    def fitted(cls, kind: Any, samples: Samples, labels: Any = False) -> "Design":
        """A named trend leaves out the columns that `labels` marks."""
        features = _features("constant" if callable(kind) else kind, samples)
        low, high = features.min(axis=0), features.max(axis=0)
        unit = np.where(high > low, high / 2 - low / 2, 1)
        if unit.size:
            unit = np.where(labels, np.inf, unit)
        design = cls(kind, low / 2 + high / 2, unit, np.empty((0, 0)))
        if kind is not None:
            design.basis = _orthonormal_basis(design._terms(samples))
        return design

    def _terms(self, samples: Samples) -> Array:
        if callable(self.kind):
            return _called(self.kind, samples)
        return _polynomial(self.kind, (_features(self.kind, samples) - self.origin) / self.unit)

    def columns(self, samples: Samples) -> Array:
        """A row for each sample."""
        if not (len(self.basis) and samples.shape[0]):
            return np.zeros((samples.shape[0], len(self.basis)))
        terms = self._terms(samples)
        if terms.shape[1] != self.basis.shape[1]:
            raise ValueError(
                f"trend(X) has {terms.shape[1]} columns, and had {self.basis.shape[1]} in fit."
            )
        return finite(inner(terms, self.basis))

    def gradient(self, samples: Samples, coef: Array) -> Array | float:
        """Of the columns times `coef`, which has a row for each sample or one for all."""
        if callable(self.kind):
            raise no_gradient_in_x(self.kind)
        if not (d := len(self.origin)):
            return 0.0
        terms = inner(coef, cast(self.basis, FLOAT64).T)
        slopes = np.zeros((samples.shape[0], d)) + terms[:, 1 : 1 + d]
        if self.kind == "quadratic":
            features = (_features(self.kind, samples) - self.origin) / self.unit
            for own, other in permutations(np.triu_indices(d)):
                np.add.at(slopes.T, own, (terms[:, 1 + d :] * features[:, other]).T)
        return slopes / self.unit

    def public(self, coef: Array) -> Array:
        """Rows of coefficients of the combinations, as those of the terms in the samples' units."""
        coef, d = np.einsum("tk,kp->tp", coef, self.basis), len(self.origin)
        if not d:
            return coef
        left, right = np.triu_indices(d if self.kind == "quadratic" else 0)
        constant, slopes = coef[:, 0], coef[:, 1 : 1 + d] / self.unit
        products = coef[:, 1 + d :] / self.unit[left] / self.unit[right]
        constant = constant - (slopes * self.origin).sum(axis=1)
        constant += (products * self.origin[left] * self.origin[right]).sum(axis=1)
        np.subtract.at(slopes.T, left, (products * self.origin[right]).T)
        np.subtract.at(slopes.T, right, (products * self.origin[left]).T)
        return np.column_stack([constant, slopes, products])


@serial_blas()
def _orthonormal_basis(terms: Array) -> Array:
    n, count = terms.shape
    if count > n:
        raise ValueError(f"The trend has {count} terms, and X has only {n} samples to fit them to.")
    sizes = lengths(terms.T)
    _, triangle, order = scipy.linalg.qr(terms / sizes, overwrite_a=True, mode="raw", pivoting=True)
    rank = np.count_nonzero(np.abs(triangle.diagonal()) > _LEAST_NEW_SHARE)
    basis = np.zeros((rank, count))
    basis[:, order[:rank]] = np.linalg.inv(triangle[:rank, :rank]).T
    return basis / sizes


@dataclass
class Estimate:
    """The generalised least-squares estimate of a trend, for a design F and a covariance C."""

    coef: Array  # A row for each target.
    factor: Array  # The Cholesky factor of Fᵀ C⁻¹ F, which is the inverse of their covariance.

    @classmethod
    def of(cls, moments: Array) -> "Estimate":
        """Given ``v C⁻¹ F`` as a row for each target v, and then for each column v of F."""
        if not (terms := moments.shape[1]):
            return cls(moments, np.empty((0, 0)))
        factor = factor_in_place(moments[-terms:].copy(), 0)
        return cls(factor._solve_rows(moments[:-terms]), factor.L)

    def residuals(self, rows: Array) -> Array:
        """Subtract the trend from the targets.

        `rows` holds the targets and then the columns of F. They may all have been passed through
        one linear map, and the result is then the residuals under that map.
        """
        targets, design = rows[: len(self.coef)], rows[len(self.coef) :]
        return targets - inner(self.coef, design.T) if len(design) else targets
