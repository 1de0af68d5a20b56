"""Explicit features from a kernel's Taylor series."""

import math
from collections import Counter
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils.validation import check_is_fitted

from .._estimator.base import KernelTransformer
from .._input.forms import is_sparse
from .._input.validation import as_count
from .._runtime.limits import allocate, require_memory
from .._runtime.types import Array
from .._runtime.warn import quiet
from ..kernels._dot import Linear, Polynomial
from ..kernels._scales import reciprocals
from ..kernels._stationary import RBF
from ..matrices._dense import finite

_ADVICE = "Lower the degree, or use Nystroem or RandomFourierFeatures."
_BATCH = 1 << 20  # Entries of the result that are worked on at once.


def _raise_degree(block: Array, leading: Array, x: Array) -> tuple[Array, Array]:
    """From the features ``x^j / √j!`` of one degree, those of the next.

    Columns are in dictionary order, and `leading` holds the first variable of each and its power.
    """
    blocks, leaders = [], []
    for k, start in enumerate(np.searchsorted(leading[0], np.arange(x.shape[1]))):
        powers = 1 + np.where(leading[0, start:] == k, leading[1, start:], 0)
        blocks.append(block[:, start:] * x[:, k, None] / np.sqrt(powers))
        leaders.append([np.full(len(powers), k), powers])
    return np.hstack(blocks), np.hstack(leaders)


class TaylorFeatures(KernelTransformer):
    """An explicit map ψ with one feature for each monomial ``x^j``, in order of degree.

    For a polynomial or linear kernel, ``ψ(x) · ψ(y)`` is exactly ``k(x, y)``. For the RBF kernel,
    with u = x / length_scale and v = y / length_scale,

        ψ_j(x) = exp(-‖u‖² / 2) Π u_k^j_k / √(j_k!),    |j| ≤ degree

    and the error is at most ``(‖u‖ ‖v‖)^(degree + 1) / (degree + 1)!``. So centre the data first.

    Args:
        kernel: `RBF`, `Polynomial` or `Linear`, or the name of one.
        degree: Where the RBF series is cut. Also the degree of a kernel named ``"poly"``.
        gamma: For named kernels that have it: a number, ``"scale"`` or ``"auto"``.
        coef0: For the named polynomial kernel.

    Attributes:
        n_output_features_: ``comb(d + degree, degree)``, or fewer where ``coef0`` is zero.
    """

    def __init__(
        self,
        kernel: Any,
        degree: int | None = None,
        *,
        gamma: float | None = None,
        coef0: float = 1,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0

    def _arguments_for_names(self, kernel: Any) -> tuple[str, ...]:
        return "gamma", "coef0"  # The degree is that of the features.

    def _degree_range(self, kernel: Any) -> tuple[int, int]:
        """The lowest and highest degree among the features."""
        if isinstance(kernel, RBF):
            return 0, as_count(self.degree, "For the RBF kernel, degree", 0)
        if isinstance(kernel, Linear):
            return 1, 1
        if not isinstance(kernel, Polynomial):
            raise ValueError(
                f"kernel must be RBF, Polynomial or Linear, from kernelcore, not {kernel!r}."
            )
        if kernel.degree % 1 or kernel.coef0 < 0:
            raise ValueError(
                f"{kernel!r} has real features only with a whole degree and coef0 >= 0."
            )
        if self.degree is not None and as_count(self.degree, "degree", 0) < kernel.degree:
            raise ValueError(
                f"degree={self.degree} would cut the exact map of {kernel!r}. Omit it."
            )
        return 0 if kernel.coef0 else int(kernel.degree), int(kernel.degree)

    @quiet
    def fit(self, X: Any, y: Any = None) -> "TaylorFeatures":
        """Count the features, and refuse a count that cannot fit in memory."""
        choice = self._choose()
        source, samples = self._training_samples(choice, X)
        kernel = source.kernel
        low, high = self._degree_range(kernel)
        d = samples.shape[1]
        if isinstance(kernel, RBF):
            reciprocals(kernel._check(), "length_scale", d, samples.dtype)
        count = math.comb(d + high - (low > 0), high)
        require_memory(64 * min(count, 10**300), f"One row of {count:,} features", _ADVICE)
        self._record(choice, X, samples)
        self._degrees, self.n_output_features_ = (low, high), count
        return self

    def _features(self, kernel: Any, x: Array) -> Array:
        low, high = self._degrees
        if isinstance(kernel, RBF):
            x = np.clip(x / kernel._check(), -1e100, 1e100)
            block, factors = np.exp(-0.5 * np.square(x).sum(1, keepdims=True)), np.ones(high + 1)
        else:
            _, gamma, coef0 = kernel._check() if isinstance(kernel, Polynomial) else (1, 1, 0)
            x, block = gamma**0.5 * x, np.ones((len(x), 1))
            falling = np.cumprod(np.sqrt(np.r_[1, high:0:-1]))
            factors = falling * coef0 ** (np.arange(high, -1, -1) / 2)
        blocks, leading = [], np.array([[x.shape[1]], [0]])
        for degree in range(high + 1):
            if degree > 0:
                block, leading = _raise_degree(block, leading, x)
            if degree >= low:
                blocks.append(factors[degree] * block)
        return np.hstack(blocks)

    @quiet
    def transform(self, X: Any) -> Array:
        """ψ of each row."""
        source, samples = self._test_samples(X)
        n, count = samples.shape[0], self.n_output_features_
        out = allocate(n, count, samples.dtype, "feature matrix", _ADVICE)
        step = max(1, _BATCH // max(count, samples.shape[1]))
        for start in range(0, n, step):
            rows = samples[start : start + step].astype(float)
            out[start : start + step] = self._features(
                source.kernel, rows.toarray() if is_sparse(rows) else rows
            )
        return finite(out)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The monomial of each feature, as ``"1"``, ``"x0"`` or ``"x0^2 x1"``."""
        check_is_fitted(self)
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        monomials = (
            Counter(variables)
            for degree in range(self._degrees[0], self._degrees[1] + 1)
            for variables in combinations_with_replacement(range(len(names)), degree)
        )
        words = ([names[k] + f"^{p}" * (p > 1) for k, p in j.items()] for j in monomials)
        return np.array([" ".join(factors) or "1" for factors in words], dtype=object)
