"""Explicit features from a kernel's Taylor series."""

import math
from collections import Counter
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin

from .._estimator.base import KernelTransformer
from .._input.forms import as_dense
from .._input.origins import typical_row
from .._input.validation import as_count
from .._runtime.limits import allocate, require_memory
from .._runtime.types import Array, Samples
from .._runtime.warn import quiet
from ..formula._values import reciprocals
from ..kernels._dot import Linear, Polynomial
from ..kernels._stationary import RBF
from ..matrices._dense import finite

_ADVICE = "Lower the degree, or use Nystroem or RandomFourierFeatures."
_BATCH = 1 << 20  # Entries of the result that are worked on at once.
_FARTHEST = 1e100  # Scaled samples are clipped to this, so that their squares cannot overflow.


def _medians(samples: Samples) -> Array:
    """Of each column, in as many rows as one batch holds."""
    step = -(-samples.shape[0] * samples.shape[1] // _BATCH)
    return typical_row(as_dense(samples[::step])).astype(float)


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
    """Explicit features from a kernel's Taylor series, with one for each monomial.

    The map ψ turns a kernel model into a linear one. For a polynomial or linear kernel,
    ``ψ(x) · ψ(y)`` is exactly ``k(x, y)``. For the RBF kernel, let u and v be x and y, less
    `origin_` and over the length scale. The feature of the monomial with exponents j is then

        ψ_j(x) = exp(-‖u‖² / 2) Π u_k^j_k / √(j_k!),    |j| ≤ degree

    and the error in the kernel is at most ``(‖u‖ ‖v‖)^(degree + 1) / (degree + 1)!``. So the series
    suits samples that span a few length scales.

    Args:
        kernel: An `RBF`, `Polynomial` or `Linear` kernel, or the name of one.
        degree: The highest degree of the monomials. The RBF kernel requires it. For the name
            ``"polynomial"`` it is the kernel's degree, and the default, None, means 3. A
            `Polynomial` object has its own degree, so leave this as None.
        gamma: The coefficient of the named kernels ``"rbf"`` and ``"polynomial"``. It may be a
            number, or ``"scale"`` or ``"auto"`` as in `SVC`. The default, None, means 1 /
            n_features.
        coef0: The constant term of the named ``"polynomial"`` kernel.

    Attributes:
        n_output_features_: The number of features, which is ``comb(n_features + degree, degree)``.
            The linear kernel, and a polynomial whose ``coef0`` is zero, have fewer, because they
            need only the monomials of the highest degree.
        origin_: The point about which the series is taken. It is 0, except under the RBF kernel if
            the columns' medians lie over one length scale from there. It then holds those medians.
    """

    origin_: Array | float = 0.0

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
        """Count the features, and raise a MemoryError if even one row of them is too large.

        Args:
            X: The training samples, one in each row.
            y: Ignored. It is accepted so that the estimator fits in a pipeline.

        Returns:
            The fitted estimator.
        """
        choice = self._choose()
        source, samples = self._training_samples(choice, X)
        kernel = source.kernel
        low, high = self._degree_range(kernel)
        d = samples.shape[1]
        origin: Array | float = 0.0
        if isinstance(kernel, RBF):
            factors = reciprocals(kernel._check(), "length_scale", d, samples.dtype)
            middle = _medians(samples)
            origin = middle if np.linalg.norm(middle * factors) > 1 else 0.0
        count = math.comb(d + high - (low > 0), high)
        require_memory(64 * min(count, 10**300), f"One row of {count:,} features", _ADVICE)
        self._record(choice, X, samples)
        self._degrees, self.n_output_features_ = (low, high), count
        self.origin_ = origin
        return self

    def _features(self, kernel: Any, x: Array) -> Array:
        low, high = self._degrees
        if isinstance(kernel, RBF):
            x = np.clip((x - self.origin_) / kernel._check(), -_FARTHEST, _FARTHEST)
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
        """Return the features of each row of `X`, with the monomials in order of degree.

        The result is always a dense array in memory. Unlike the other transformers, this one is not
        lazy on a Dask array.
        """
        source, samples = self._test_samples(X)
        n, count = samples.shape[0], self.n_output_features_
        out = allocate(n, count, samples.dtype, "feature matrix", _ADVICE)
        step = max(1, _BATCH // max(count, samples.shape[1]))
        for start in range(0, n, step):
            rows = samples[start : start + step].astype(float)
            out[start : start + step] = self._features(source.kernel, as_dense(rows))
        return finite(out)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the monomial of each feature, such as ``"1"``, ``"x0"`` or ``"x0^2 x1"``.

        Args:
            input_features: The names of the input columns. The default, None, uses the names seen
                in `fit`, or ``"x0"``, ``"x1"`` and so on if there were none.
        """
        self._require_fit()
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        monomials = (
            Counter(variables)
            for degree in range(self._degrees[0], self._degrees[1] + 1)
            for variables in combinations_with_replacement(range(len(names)), degree)
        )
        words = ([names[k] + f"^{p}" * (p > 1) for k, p in j.items()] for j in monomials)
        return np.array([" ".join(factors) or "1" for factors in words], dtype=object)
