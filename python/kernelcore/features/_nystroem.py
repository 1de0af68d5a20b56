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
from .._runtime.types import FLOAT32, FLOAT64, Array
from .._runtime.warn import quiet, warn
from ..engines._protocol import all_entries
from ..kernels._names import parameter_names
from ..matrices._dense import inner
from ..matrices._sources import is_precomputed
from ._centres import Candidates

_ADVICE = "Transform the rows in batches, or use NystroemRidge."
_ROWS_AT_ONCE = 3840
_EIGENVALUE_ERROR = 8  # The error of a computed eigenvalue, in rounding units of the largest.
# If an eigenvalue is below this share of the largest, float32 would miss a feature by 3e-5.
_LEAST_FLOAT32_SHARE = 1e-6


class Nystroem(ClassNamePrefixFeaturesOutMixin, KernelTransformer):
    """Features whose inner products approximate any kernel, built from a few of the samples.

    It chooses m samples as centres, and maps x to ``K_mm^(-1/2) k(centres, x)``, where K_mm is the
    Gram matrix of the centres. A linear model on these features approximates a kernel model. It
    takes the arguments of scikit-learn's class, and draws the same centres from the same seed.

    Args:
        kernel: A kernel object such as ``RBF(2.0)``, a name that `gram` accepts, a function of two
            samples, or ``"precomputed"`` if `X` holds kernel values instead of samples.
        gamma: The coefficient of a named kernel that has one, as in ``exp(-gamma |x - y|²)`` for
            ``"rbf"``. It may be a number, ``"auto"`` for 1 / n_features, or ``"scale"`` for 1 /
            (n_features * X.var()). The default, None, means 1 / n_features, or 1 for ``"chi2"``.
        coef0: The constant term of the ``"polynomial"`` and ``"sigmoid"`` kernels. The default,
            None, means 1.
        degree: The degree of the ``"polynomial"`` kernel. The default, None, means 3.
        kernel_params: Further parameters of a named kernel, or keyword arguments for a kernel that
            is given as a function. The default, None, passes none.
        n_components: The number of centres, which is also the number of features. If there are
            fewer samples than this, it uses all of them and warns.
        random_state: A seed or a NumPy generator for the choice of centres. The default, None, uses
            NumPy's global random state.
        n_jobs: Has no effect. The number of threads follows OpenMP's settings.
        centers: How to choose the centres. The default, ``"uniform"``, draws samples at random.
            ``"pivoted"`` draws ten times as many and picks well-spread ones among them, as
            `pivoted_cholesky` does. It returns fewer than `n_components` if those already reproduce
            the kernel. You can also pass the centres themselves.

    Attributes:
        components_: The centres.
        component_indices_: The row of `X` that each centre came from, or None if you passed the
            centres.
        normalization_: The matrix ``K_mm^(-1/2)``. Eigenvalues of K_mm that are only rounding error
            are left out of it. For float32 samples it is float32, unless it is so ill-conditioned
            that the features have to be computed in float64.
    """

    _is_single = False  # Whether float32 samples get float32 features, from float64 too.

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
        """Choose the centres and compute `normalization_`.

        Args:
            X: The training samples, one in each row. With ``kernel="precomputed"``, pass their
                square Gram matrix instead.
            y: Ignored. It is accepted so that the estimator fits in a pipeline.

        Returns:
            The fitted estimator.
        """
        choice = self._choose()
        source, samples = self._training_samples(choice, X)
        n = samples.shape[0]
        centres, rows, K = Candidates(self, X, samples).choose(source, samples.__getitem__)
        m = K.shape[0]
        if rows is not None and self.n_components > n:
            warn(f"n_components > n_samples, so there are {m} features.")
        values, vectors = eigh(lambda: all_entries(K, _ADVICE), m, "Lower n_components.")
        largest = np.abs(values).max()
        real = np.abs(values) > _EIGENVALUE_ERROR * np.finfo(float).eps * largest
        is_single = common_type(samples) == FLOAT32
        suits_float32 = np.all(np.abs(values[real]) >= _LEAST_FLOAT32_SHARE * largest)
        dtype = FLOAT32 if is_single and suits_float32 else FLOAT64
        values, vectors = values[real], vectors.compress(real, axis=1)
        inverse_root = inner(vectors * (np.sign(values) / np.sqrt(np.abs(values))), vectors)

        self._record(choice, X, samples)
        self.components_, self.component_indices_ = shown_like(centres, X), rows
        self.normalization_, self._n_features_out = inverse_root.astype(dtype), m
        self._is_single = is_single
        return self

    @blockwise
    def transform(self, X: Any) -> Array:
        """Compute the features of new samples.

        Args:
            X: The new samples, one in each row. With ``kernel="precomputed"``, pass their kernel
                values against the training samples instead.

        Returns:
            An array with a row for each sample and a column for each centre. If `X` is a Dask
                array, the result is a lazy Dask array.
        """
        source, samples = self._test_samples(X)
        dtype = common_type(samples, self.normalization_)
        normalization = cast(self.normalization_, dtype)
        shown = common_type(samples) if self._is_single else dtype
        out = allocate(samples.shape[0], len(normalization), shown, "feature matrix", _ADVICE)
        for start in range(0, len(out), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            K = source.cross(samples[rows], self.components_, dtype, self._kept)
            block = all_entries(K, _ADVICE)
            if shown == dtype:
                out[rows] = 0
                core.multiply_add(1, block, normalization, out[rows], False)
            else:
                out[rows] = inner(block, normalization)
        return out
