"""Random Fourier features."""

import math
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin

from .._blocks import blockwise
from .._estimator import KernelTransformer
from .._limits import allocate, require_memory
from .._types import FLOAT64, Array
from .._validation import as_count, as_generator
from ..kernels._base import Kernel
from ..kernels._matrix import finite
from ..kernels._points import cast, is_sparse
from ..kernels._stationary import RBF, Laplacian, Matern, RationalQuadratic, weights
from ..linalg._dense import inner

_BATCH = 1 << 20  # Entries that are worked on at once.


def _frequencies(kernel: Kernel, count: int, features: int, rng: Any) -> Array:
    """Rows drawn from the kernel's Fourier transform."""
    if not isinstance(kernel, RBF | Matern | Laplacian | RationalQuadratic):
        raise ValueError(f"kernel must be RBF, Matern, Laplacian or RationalQuadratic: {kernel!r}.")
    scaling = weights(kernel._check(), "length_scale", features, FLOAT64)
    if isinstance(kernel, Laplacian):
        return rng.standard_cauchy((count, features)) * scaling
    draws = rng.standard_normal((count, features)) * scaling
    if isinstance(kernel, RationalQuadratic):
        return draws * np.sqrt(rng.gamma(kernel.alpha, 1 / kernel.alpha, (count, 1)))
    if isinstance(kernel, Matern) and kernel.nu < math.inf:  # Student's t.
        return draws / np.sqrt(rng.gamma(kernel.nu, 1 / kernel.nu, (count, 1)) + 1e-200)
    return draws


class RandomFourierFeatures(ClassNamePrefixFeaturesOutMixin, KernelTransformer):
    """Cosines and sines of random projections, whose inner products estimate a stationary kernel.

    The estimate is unbiased, and its standard deviation is at most about ``n_components ** -0.5``.

    Args:
        kernel: `RBF`, `Matern`, `Laplacian` or `RationalQuadratic`, or the name of one.
        n_components: The number of features.
        gamma: For a named kernel.
        random_state: Seeds the frequencies.

    Attributes:
        frequencies_: One row for each pair of features.
    """

    def __init__(
        self,
        kernel: Any,
        n_components: int = 100,
        *,
        gamma: float | None = None,
        random_state: Any = None,
    ) -> None:
        self.kernel = kernel
        self.n_components = n_components
        self.gamma = gamma
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> "RandomFourierFeatures":
        """Draw the frequencies."""
        choice, rng = self._choose(), as_generator(self.random_state)
        kernel, points = self._training_points(choice, X)
        count, d = as_count(self.n_components, "n_components"), points.shape[-1]
        require_memory(8 * count * d, f"A map to {count:,} features", "Lower n_components.")
        frequencies = _frequencies(kernel, (count + 1) // 2, d, rng)
        self._record(choice, X, points)
        self.frequencies_, self._n_features_out = frequencies, count
        # Angles are measured from a sample, so that data far from zero keep their digits.
        self._origin = (points[:1].toarray() if is_sparse(points) else points[:1]).astype(float)
        self._phase = rng.uniform(0, 2 * np.pi)  # Makes a cosine without its sine unbiased.
        return self

    @blockwise
    def transform(self, X: Any) -> Array:
        """The features of each row."""
        _, points = self._test_points(X)
        frequencies, count = cast(self.frequencies_, FLOAT64), self._n_features_out
        out = allocate(points.shape[0], count, points.dtype, "feature matrix", "Work in batches.")
        step = max(1, _BATCH // count)
        for start in range(0, len(out), step):
            rows = points[start : start + step]
            if is_sparse(rows):
                angles = rows @ frequencies.T - inner(cast(self._origin, FLOAT64), frequencies)
            else:
                angles = inner(rows - self._origin, frequencies)
            angles = finite(np.ascontiguousarray(angles)) + self._phase
            pairs = np.hstack([np.cos(angles), np.sin(angles[:, : count // 2])])
            out[start : start + step] = pairs * (2 / count) ** 0.5
        return out
