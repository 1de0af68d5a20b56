"""A mean that is linear in some unknown coefficients, which generalised least squares estimates."""

import math
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

from ...._estimator.ties import merge_ties
from ...._input.forms import as_dense
from ...._input.samples import as_numeric, cast, is_numeric, protected
from ...._input.validation import as_real
from ...._runtime.counts import MOST_TREND_TERMS
from ...._runtime.limits import allocate, require_memory
from ...._runtime.stored import Stored
from ...._runtime.types import FLOAT32, FLOAT64, Array, Samples
from ....engines._caller import for_users_function
from ....engines.cpu._row_gradients import no_gradient_in_x
from ....kernels.tables._reading import label_columns
from ....matrices._dense import finite, inner
from ._basis import Basis, float64_errors, rounding_errors
from ._globe import Globe

_DEGREES = {"constant": 0, "linear": 1, "quadratic": 2}
# However exact the features, a term is left out if it adds less than this share of its variation.
_LEAST_NEW_SHARE = 1e-11
_WIDEST_TIE = 1e-5  # A column that varies by more, and by more than this share, is not constant.
_MOST_COMPARED = 200  # More features than this are not searched for a rounded copy.
_COPIES_OF_DESIGN = 4  # A fit holds about this many arrays of the design matrix's size at once.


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


def _check_terms(terms: int, n: int) -> None:
    if terms > MOST_TREND_TERMS:
        raise ValueError(
            f"The trend has {terms:,} terms, and the limit is {MOST_TREND_TERMS:,}. Choose a "
            "simpler trend, or put Linear() or Polynomial() into the kernel."
        )
    if terms > n:
        raise ValueError(f"The trend has {terms} terms, and X has only {n} samples to fit them to.")
    what = f"A trend of {terms:,} terms on {n:,} rows"
    require_memory(_COPIES_OF_DESIGN * 8 * n * terms, what, "Choose a simpler trend.")


def _polynomial(kind: str | None, features: Array) -> Array:
    if kind is None:
        return features
    n, d = features.shape
    count = math.comb(d + _DEGREES[kind], d)
    terms = allocate(n, count, FLOAT64, "design matrix", "Choose a simpler trend.")
    terms[:, 0], terms[:, 1 : 1 + d] = 1, features
    start = 1 + d
    for left in range(d if kind == "quadratic" else 0):
        np.multiply(features[:, left, None], features[:, left:], terms[:, start : start + d - left])
        start += d - left
    return terms


def _polynomial_errors(kind: str, errors: Array) -> Array:
    """Those of the terms, given those of features that lie between -1 and 1."""
    left, right = np.triu_indices(len(errors) if kind == "quadratic" else 0)
    # The constant is exact, and so it is the last to be left out.
    return np.r_[np.finfo(FLOAT64).eps, errors, errors[left] + errors[right]]


def _are_tied(columns: Array, low: Array, high: Array) -> Array:
    """Whether each has one value up to rounding, as 0.3 and its float32 copy are."""
    is_tied = high - low <= _WIDEST_TIE * np.maximum(np.abs(high), 1)
    if is_tied.any():
        is_tied[is_tied] = np.ptp(merge_ties(columns[:, is_tied]), axis=0) == 0
    return is_tied


def _called(function: Any, samples: Samples) -> Array:
    with for_users_function():
        result = function(protected(samples))
    if np.ndim(result) == 1:
        result = as_real(result, "trend(X)")[:, None]
    terms = as_numeric(result, "trend(X)")
    if terms.shape[0] != samples.shape[0]:
        raise ValueError(f"trend(X) has {terms.shape[0]} rows for {samples.shape[0]} samples.")
    return as_dense(terms)


def _has_float32_copy(samples: Samples) -> bool:
    """Whether some feature is a combination of the others, but for its rounding to float32."""
    if not (is_numeric(samples) and 1 < samples.shape[1] < min(samples.shape[0], _MOST_COMPARED)):
        return False
    features = _features("linear", samples)
    fine, coarse = float64_errors(features), rounding_errors(features)
    features -= features.mean(axis=0)
    return len(Basis.of(features, coarse).rows) < len(Basis.of(features, fine).rows)


@dataclass(eq=False)
class Design(Stored):
    """Maps samples to combinations of the trend's terms that are orthonormal on the training rows.

    A named trend is a polynomial in ``(x - origin) / unit``, which keeps the digits of timestamps.
    """

    kind: Any
    origin: Array
    unit: Array
    basis: Array  # A row for each combination, and a column for each term.
    globes: tuple[tuple[Any, ...], ...] = ()  # The fields of a `Globe` for each on_sphere.

    @classmethod
    def fitted(cls, kind: Any, samples: Samples, kernel: Any = None) -> "Design":
        """The kernel tells which columns hold labels or longitudes."""
        design = cls(kind, np.empty(0), np.empty(0), np.empty((0, 0)))
        if kind == "constant":
            design.basis = np.full((1, 1), samples.shape[0] ** -0.5)
        elif callable(kind):
            design.globes = tuple(map(tuple, Globe.all_of(kernel, samples)))
            design._fit_function(samples)
        elif kind is not None:
            design._fit_polynomial(samples, kernel)
        return design

    def _fit_polynomial(self, samples: Samples, kernel: Any) -> None:
        d = samples.shape[1] if is_numeric(samples) else 0
        _check_terms(math.comb(d + _DEGREES[self.kind], d), samples.shape[0])
        is_left_out = label_columns(kernel, d) if d and kernel is not None else np.zeros(d, bool)
        for globe in Globe.all_of(kernel, samples):
            if cut := globe.cut_in_gap(samples):
                self.globes += (tuple(cut),)
            else:
                is_left_out[globe.longitude] = True
        # NumPy is slow to reduce over short rows, so each column is made contiguous.
        features = np.asfortranarray(_features(self.kind, self._placed(samples)))
        errors, low, high = rounding_errors(features), features.min(axis=0), features.max(axis=0)
        is_left_out |= _are_tied(features, low, high)
        self.origin = low / 2 + high / 2
        self.unit = np.where(is_left_out | (high - low <= errors), np.inf, high / 2 - low / 2)
        errors = _polynomial_errors(self.kind, np.maximum(errors / self.unit, _LEAST_NEW_SHARE))
        terms = _polynomial(self.kind, (features - self.origin) / self.unit)
        self.basis = Basis.of(terms, errors).rows

    def _fit_function(self, samples: Samples) -> None:
        given = _called(self.kind, self._placed(samples))
        _check_terms(given.shape[1], len(given))
        terms = cast(given, FLOAT64)
        low, high = terms.min(axis=0), terms.max(axis=0)
        errors, coarse = float64_errors(terms), rounding_errors(terms)
        # A feature that was rounded is an exact input: its square differs from it by no rounding.
        if np.any(coarse > errors) and (given.dtype == FLOAT32 or _has_float32_copy(samples)):
            errors = coarse
        errors = np.maximum(errors, _LEAST_NEW_SHARE * (high / 2 - low / 2))
        errors = np.where(_are_tied(terms, low, high), np.maximum(errors, high - low), errors)
        basis = Basis.of(terms, errors)
        if (lost := basis.lost_term(terms, errors)) is not None:
            raise ValueError(
                f"Column {lost} of trend(X) lies so far from zero that rounding hides what it adds "
                "to the other columns. Subtract an origin from X inside the function, drop that "
                'column, or pass trend="linear" or "quadratic".'
            )
        self.basis = basis.rows

    def _placed(self, samples: Samples) -> Samples:
        for fields in self.globes:
            samples = Globe(*fields).canonical(samples)
        return samples

    def _scaled_features(self, samples: Samples) -> Array:
        return (_features(self.kind, self._placed(samples)) - self.origin) / self.unit

    def _terms(self, samples: Samples) -> Array:
        if callable(self.kind):
            return cast(_called(self.kind, self._placed(samples)), FLOAT64)
        return _polynomial(self.kind, self._scaled_features(samples))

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
            features = self._scaled_features(samples)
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
