"""Random Fourier features."""

import math
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin

from .._estimator.base import KernelTransformer
from .._input.blocks import blockwise
from .._input.forms import as_dense
from .._input.samples import cast
from .._input.validation import as_count, as_generator
from .._runtime.limits import allocate, require_memory
from .._runtime.types import FLOAT64, Array, Samples
from .._runtime.warn import quiet
from ..engines.cpu._points import Points
from ..formula._values import reciprocals
from ..kernels._stationary import RBF, Laplacian, Matern, RationalQuadratic

# Subtracting a sample that is this many times as large as another would cost that one its digits.
_OUTLYING, _CANDIDATE_ORIGINS = 1e6, 3


def _frequencies(kernel: Any, count: int, features: int, rng: Any) -> Array:
    """Rows drawn from the kernel's Fourier transform."""
    if not isinstance(kernel, RBF | Matern | Laplacian | RationalQuadratic):
        raise ValueError(
            "kernel must be RBF, Matern, Laplacian or RationalQuadratic, from kernelcore, "
            f"not {kernel!r}."
        )
    scaling = reciprocals(kernel._check(), "length_scale", features, FLOAT64)
    if isinstance(kernel, Laplacian):
        return rng.standard_cauchy((count, features)) * scaling
    draws = rng.standard_normal((count, features)) * scaling
    if isinstance(kernel, RationalQuadratic):
        return draws * np.sqrt(rng.gamma(kernel.alpha, 1 / kernel.alpha, (count, 1)))
    if isinstance(kernel, Matern) and kernel.nu < math.inf:  # Student's t.
        return draws / np.sqrt(rng.gamma(kernel.nu, 1 / kernel.nu, (count, 1)) + 1e-200)
    return draws


def _origin_of(samples: Samples) -> Array:
    """The first sample, or else the smallest of a few if that one is an outlier.

    Angles that are measured from it keep the digits of data far from zero.
    """
    some = as_dense(samples[:_CANDIDATE_ORIGINS])
    first, *others = sizes = np.abs(some).max(axis=1).tolist()
    is_outlier = bool(others) and first > _OUTLYING * min(others) > 0
    return some[sizes.index(min(sizes)) if is_outlier else 0][None].astype(float)


class RandomFourierFeatures(ClassNamePrefixFeaturesOutMixin, KernelTransformer):
    """Random features whose inner products approximate a stationary kernel.

    The features are cosines and sines of random projections of the samples, so a linear model on
    them approximates a kernel model. The estimate of each kernel value is unbiased, and its
    standard deviation is at most about ``1 / √n_components``.

    Args:
        kernel: An `RBF`, `Matern`, `Laplacian` or `RationalQuadratic` kernel, or one of the names
            ``"rbf"``, ``"matern"`` and ``"laplacian"``.
        n_components: The number of features. More of them approximate the kernel better.
        gamma: The coefficient of the named kernels ``"rbf"`` and ``"laplacian"``. It may be a
            number, or ``"scale"`` or ``"auto"`` as in `SVC`. The default, None, means 1 /
            n_features.
        random_state: A seed or a NumPy generator for the projections. With the default, None, they
            differ from fit to fit.

    Attributes:
        frequencies_: The random projections, with a row for each pair of a cosine and a sine.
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

    @quiet
    def fit(self, X: Any, y: Any = None) -> "RandomFourierFeatures":
        """Draw the random projections.

        Args:
            X: The training samples, one in each row.
            y: Ignored. It is accepted so that the estimator fits in a pipeline.

        Returns:
            The fitted estimator.
        """
        choice, rng = self._choose(), as_generator(self.random_state)
        source, samples = self._training_samples(choice, X)
        count, d = as_count(self.n_components, "n_components"), samples.shape[-1]
        require_memory(8 * count * d, f"A map to {count:,} features", "Lower n_components.")
        # Stored by feature, so that a sparse row reads only those that it has.
        frequencies = np.asfortranarray(_frequencies(source.kernel, (count + 1) // 2, d, rng))
        self._record(choice, X, samples)
        self.frequencies_, self._n_features_out = frequencies, count
        self._origin = _origin_of(samples)
        self._phase = rng.uniform(0, 2 * np.pi)  # Makes a cosine without its sine unbiased.
        return self

    @blockwise
    def transform(self, X: Any) -> Array:
        """Return the `n_components` features of each row of `X`.

        If `X` is a Dask array, the result is a lazy Dask array.
        """
        _, samples = self._test_samples(X)
        count = self._n_features_out
        out = allocate(samples.shape[0], count, samples.dtype, "feature matrix", "Work in batches.")
        by_feature, origin = cast(self.frequencies_.T, FLOAT64), cast(self._origin[0], FLOAT64)
        Points(samples, samples.dtype).store_fourier_features(by_feature, origin, self._phase, out)
        return out
