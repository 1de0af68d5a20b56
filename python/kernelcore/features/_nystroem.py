"""The Nyström feature map."""

from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin

from .._estimator.base import Choice, KernelTransformer
from .._input.blocks import blockwise
from .._input.samples import cast, common_type, shown_like
from .._runtime.lapack import eigh
from .._runtime.limits import allocate
from .._runtime.native import core
from .._runtime.types import Array
from .._runtime.warn import quiet, warn
from ..kernels._names import parameter_names
from ..matrices._dense import inner
from ..matrices._sources import is_precomputed
from ._centres import choose_centres

_ADVICE = "Transform the rows in batches, or use NystroemRidge."
_ROWS = 3840


class Nystroem(ClassNamePrefixFeaturesOutMixin, KernelTransformer):
    """Features ``K_mm^(-1/2) k(centres, x)``, whose inner products approximate the kernel.

    It takes the arguments of scikit-learn's class, and draws the same centres.

    Args:
        kernel: A kernel, a name, ``"precomputed"``, or a function of two samples.
        gamma: For named kernels that have it: a number, ``"scale"`` or ``"auto"``.
        coef0: For named kernels that have it.
        degree: For the named polynomial kernel.
        kernel_params: Further parameters of a named kernel or a function.
        n_components: The number of centres and of features.
        random_state: Seeds the choice of centres.
        n_jobs: Has no effect. Threads follow OpenMP's settings.
        centers: ``"uniform"``; ``"pivoted"``, which spreads them by a pivoted Cholesky factor of
            ten times as many random rows, and may need fewer; or the centres themselves.

    Attributes:
        components_: The centres.
        component_indices_: Their rows in `X`, or None if they were given.
        normalization_: ``K_mm^(-1/2)``, without the directions that are rounding error.
    """

    def __init__(
        self,
        kernel: Any = "rbf",
        *,
        gamma: float | None = None,
        coef0: float | None = None,
        degree: float | None = None,
        kernel_params: dict[str, Any] | None = None,
        n_components: int = 100,
        random_state: Any = None,
        n_jobs: int | None = None,
        centers: Any = "uniform",
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.coef0 = coef0
        self.degree = degree
        self.kernel_params = kernel_params
        self.n_components = n_components
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.centers = centers

    def _choose(self) -> Choice:
        kernel, params = super()._choose()
        if isinstance(kernel, str) and not is_precomputed(kernel):
            extra = (self.kernel_params or {}).items()
            return kernel, {k: v for k, v in extra if k in parameter_names(kernel)} | params
        if any(value is not None for value in (self.gamma, self.coef0, self.degree)):
            raise ValueError("gamma, coef0 and degree go with a kernel's name. Leave them as None.")
        return kernel, params

    @quiet
    def fit(self, X: Any, y: Any = None) -> "Nystroem":
        """Choose the centres."""
        choice = self._choose()
        source, samples = self._training_samples(choice, X)
        n = samples.shape[0]
        centres, rows, K = choose_centres(self, source, samples.__getitem__, n)
        m = K.shape[0]
        if rows is not None and self.n_components > n:
            warn(f"n_components > n_samples, so there are {m} features.")
        values, vectors = eigh(lambda: K.dense(_ADVICE), m, "Lower n_components.")
        dtype = common_type(samples)
        # The computed eigenvalues are noise below the first, and the features below the second.
        noise = max(8 * np.finfo(float).eps, (30 * np.finfo(dtype).eps) ** 2)
        real = np.abs(values) > noise * np.abs(values).max()
        values, vectors = values[real], vectors.compress(real, axis=1)
        inverse_root = inner(vectors * (np.sign(values) / np.sqrt(np.abs(values))), vectors)

        self._record(choice, X, samples)
        self.components_, self.component_indices_ = shown_like(centres, X), rows
        self.normalization_, self._n_features_out = inverse_root.astype(dtype), m
        return self

    @blockwise
    def transform(self, X: Any) -> Array:
        """The features of each row."""
        source, samples = self._test_samples(X)
        dtype = common_type(samples, self.normalization_)
        normalization = cast(self.normalization_, dtype)
        out = allocate(samples.shape[0], len(normalization), dtype, "feature matrix", _ADVICE)
        for start in range(0, len(out), _ROWS):
            rows = slice(start, start + _ROWS)
            block = source.cross(samples[rows], self.components_, dtype, self._kept).dense(_ADVICE)
            out[rows] = 0
            core.multiply_add(1, block, normalization, out[rows], False)
        return out
