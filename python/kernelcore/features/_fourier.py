"""Random Fourier features."""

import math
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import ClassNamePrefixFeaturesOutMixin

from .._estimator.base import KernelTransformer
from .._input.blocks import blockwise
from .._input.samples import cast, is_sparse
from .._input.validation import as_count, as_generator
from .._runtime.limits import allocate, require_memory
from .._runtime.types import FLOAT64, Array, Samples
from ..kernels._scales import reciprocals
from ..kernels._stationary import RBF, Laplacian, Matern, RationalQuadratic
from ..matrices._dense import finite, inner

_BATCH = 1 << 20  # Entries that are worked on at once.


def _frequencies(kernel: Any, count: int, features: int, rng: Any) -> Array:
    """Rows drawn from the kernel's Fourier transform."""
    if not isinstance(kernel, RBF | Matern | Laplacian | RationalQuadratic):
        raise ValueError(f"kernel must be RBF, Matern, Laplacian or RationalQuadratic: {kernel!r}.")
    scaling = reciprocals(kernel._check(), "length_scale", features, FLOAT64)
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
        source, samples = self._training_samples(choice, X)
        count, d = as_count(self.n_components, "n_components"), samples.shape[-1]
        require_memory(8 * count * d, f"A map to {count:,} features", "Lower n_components.")
        # Stored by feature, so that a sparse row reads only those that it has.
        frequencies = np.asfortranarray(_frequencies(source.kernel, (count + 1) // 2, d, rng))
        self._record(choice, X, samples)
        self.frequencies_, self._n_features_out = frequencies, count
        # Angles are measured from a sample, so that data far from zero keep their digits.
        self._origin = (samples[:1].toarray() if is_sparse(samples) else samples[:1]).astype(float)
        self._phase = rng.uniform(0, 2 * np.pi)  # Makes a cosine without its sine unbiased.
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if hasattr(self, "frequencies_"):  # A stored model may have them by row.
            self.frequencies_ = np.asfortranarray(self.frequencies_)

    def _angles(self, samples: Samples) -> Array:
        by_feature = cast(self.frequencies_.T, FLOAT64)
        if not is_sparse(samples):
            return inner(samples - self._origin, by_feature.T)
        # Making this takes as long as projecting a row.
        origin = self._derive("sparse origin", lambda: csr_array(self._origin))
        return samples @ by_feature - origin @ by_feature

    @blockwise
    def transform(self, X: Any) -> Array:
        """The features of each row."""
        _, samples = self._test_samples(X)
        count = self._n_features_out
        out = allocate(samples.shape[0], count, samples.dtype, "feature matrix", "Work in batches.")
        step, scale = max(1, _BATCH // count), (2 / count) ** 0.5
        cosines, sines = out[:, : (count + 1) // 2], out[:, (count + 1) // 2 :]
        for start in range(0, len(out), step):
            rows = slice(start, start + step)
            angles = self._angles(samples if len(out) <= step else samples[rows])
            angles = finite(np.ascontiguousarray(angles)) + self._phase
            np.multiply(np.cos(angles), scale, out=cosines[rows])
            np.multiply(np.sin(angles[:, : count // 2]), scale, out=sines[rows])
        return out
