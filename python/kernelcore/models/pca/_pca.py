"""Kernel principal component analysis."""

from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.exceptions import NotFittedError

from ..._estimator.base import KernelTransformer
from ..._estimator.neighbours import warn_if_isolated
from ..._input.blocks import blockwise
from ..._input.forms import is_sparse
from ..._input.samples import as_numeric, check_features, common_type, is_numeric
from ..._input.validation import as_count, as_generator, as_number, check_choice
from ..._runtime import costs
from ..._runtime.limits import require_memory
from ..._runtime.progress import Report, progress
from ..._runtime.types import FLOAT32, FLOAT64, Array, DType, Samples
from ..._runtime.warn import quiet
from ...kernels._base import Kernel
from ...linalg._eigen import SPARE_VECTORS
from ...linalg._regularised import RegularisedSystem
from ...matrices._computed import kernel_matrix
from ...matrices._dense import finite, inner
from ...matrices._stored import keep
from .._centring import Centring
from .._expansion import Expansion
from ..ridge._solvers import solve_ridge
from ._components import Components

# Rounding the eigenvectors to float32 leaves a residual that is hundreds of times this.
_LEAST_SINGLE_TOL = 1e-10


class KernelPCA(ClassNamePrefixFeaturesOutMixin, KernelTransformer, Expansion):
    """Principal components in the kernel's feature space, with scikit-learn's arguments.

    A few components need no n x n matrix. Each eigenvector's largest entry is positive.

    Args:
        n_components: How many to keep. None keeps all whose eigenvalue is not zero.
        kernel: A kernel, a name, ``"precomputed"``, or a function of two samples.
        gamma: For named kernels that have it: a number, ``"scale"`` or ``"auto"``.
        degree: For the named polynomial kernel.
        coef0: For named kernels that have it.
        kernel_params: Keyword arguments for a kernel given as a function.
        alpha: The penalty of the ridge regression behind `inverse_transform`.
        fit_inverse_transform: Whether to fit that regression, from components to samples.
        eigen_solver: ``"dense"`` decomposes the whole matrix. ``"arpack"`` and ``"randomized"``
            both mean block Lanczos, which ``"auto"`` takes for few components of many rows.
        tol: The relative residual at which Lanczos stops. 0 means as far as rounding allows, which
            for float32 samples is 1e-10.
        max_iter: Its most steps. None means 1,000.
        iterated_power: Has no effect.
        remove_zero_eig: Whether to drop the components whose eigenvalue is zero.
        random_state: Seeds the start of Lanczos. None gives the same result every time.
        copy_X: Has no effect: the model always keeps a copy.
        n_jobs: Has no effect. Threads follow OpenMP's settings.
        verbose: Show a progress bar.

    Attributes:
        eigenvalues_: Of the centred Gram matrix, falling.
        eigenvectors_: A column for each.
        X_fit_: The training samples.
        gamma_: `gamma`, or 1 / the number of features.
        dual_coef_: The coefficients of the inverse transform, if it was fitted.
        X_transformed_fit_: The components of the training samples, if so.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: Any = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: Any = "auto",
        remove_zero_eig: bool = False,
        random_state: Any = None,
        copy_X: bool = True,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.remove_zero_eig = remove_zero_eig
        self.random_state = random_state
        self.copy_X = copy_X
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _decompose(
        self, components: Components, rank: int, dtype: DType, report: Report
    ) -> tuple[Array, Array]:
        """No more than `rank` eigenvalues differ from zero."""
        check_choice(self.eigen_solver, "eigen_solver", "auto", "dense", "arpack", "randomized")
        check_choice(self.remove_zero_eig, "remove_zero_eig", False, True)
        n, tol = components.n, as_number(self.tol, "tol", 0)
        tol = max(tol, _LEAST_SINGLE_TOL) if dtype == FLOAT32 else tol
        most = 1000 if self.max_iter is None else as_count(self.max_iter, "max_iter")
        rng = as_generator(0 if self.random_state is None else self.random_state)
        count = (
            n if self.n_components is None else min(n, as_count(self.n_components, "n_components"))
        )
        keeps_zeros = self.n_components is not None and not self.remove_zero_eig
        count = count if keeps_zeros else min(count, rank)
        followed = count + SPARE_VECTORS
        if self.eigen_solver == "auto":
            least_rows = costs.LANCZOS_LEAST_ROWS + costs.LANCZOS_ROWS_PER_VECTOR * followed
        else:
            least_rows = costs.LANCZOS_LEAST_ROWS_PER_VECTOR * followed
        if self.eigen_solver == "dense" or n < least_rows:
            values, vectors = components.dense(count)
        else:
            values, vectors = components.iterate(count, tol, most, rng, report)
        wanted = (values > 0) | keeps_zeros
        return values[wanted], vectors[wanted]

    def _fit_inverse(
        self, kernel: Kernel, samples: Samples, scores: Array, report: Report
    ) -> Array:
        alpha, (n, d) = as_number(self.alpha, "alpha", 0), samples.shape
        require_memory(3 * 8 * n * d, "The inverse transform", "Do without fit_inverse_transform.")
        targets = np.array(
            (samples.toarray() if is_sparse(samples) else samples).T, float, order="C"
        )
        try:
            K = kernel_matrix(kernel, FLOAT64, as_numeric(scores, "X"))
        except ValueError as error:
            raise ValueError(
                f"fit_inverse_transform applies the kernel to the components, and there: {error}"
            ) from None
        system = RegularisedSystem(K, alpha, np.ones(n), targets, False)
        return solve_ridge(system, "auto", 1e-10, report)[1].coef.T

    @quiet
    def fit(self, X: Any, y: Any = None) -> "KernelPCA":
        """Find the components. The eigenpairs are computed in float64, and kept in X's dtype."""
        check_choice(self.fit_inverse_transform, "fit_inverse_transform", False, True)
        choice = self._choose()
        source, samples = self._training_samples(choice, X)
        dtype = common_type(samples)
        if self.fit_inverse_transform:
            refusal = "fit_inverse_transform needs samples of numbers, not precomputed."
            kernel = source.require_kernel(refusal)
            if not is_numeric(samples):
                raise ValueError(refusal)
        centring = Centring(source, samples)
        K = keep(centring.K) if samples.shape[0] <= costs.SMALL_MATRIX_ROWS else centring.K
        warn_if_isolated(source, K)
        components = Components(K, 4 * source.entry_precision(samples))
        rank = samples.shape[1 if centring.has_weights else 0]
        with progress(self.verbose, "KernelPCA") as report:
            values, vectors = self._decompose(components, rank, dtype, report)
            inverse: dict[str, Any] = {}
            if self.fit_inverse_transform:
                scores = vectors.T * np.sqrt(values)
                inverse["dual_coef_"] = self._fit_inverse(kernel, samples, scores, report)
                inverse["X_transformed_fit_"], inverse["_inverse_kernel"] = scores, kernel
            coef = vectors * np.where(values > 0, values**-0.5, 0)[:, None]
        coef -= coef.mean(axis=1, keepdims=True)  # This centres the features of any later sample.

        if values.max(initial=0) > np.finfo(dtype).max:
            raise ValueError(f"The eigenvalues overflow {dtype}. Scale X, or pass it as float64.")

        reduction, retained = centring.reduce(coef), source.retained(samples, X)
        self._record(choice, X, samples)
        self._adopt(reduction)
        for name in ("dual_coef_", "X_transformed_fit_", "_inverse_kernel"):
            self.__dict__.pop(name, None)
        self.__dict__.update(inverse)
        self.eigenvalues_, self.eigenvectors_ = values.astype(dtype), vectors.T.astype(dtype)
        self.X_fit_, self._coef, self._n_features_out = retained, coef, len(values)
        gamma = choice[1].get("gamma", self.gamma) if isinstance(self.gamma, str) else self.gamma
        self.gamma_ = 1 / samples.shape[-1] if gamma is None else gamma
        self._offsets = inner(components.means[None], coef)[0] + reduction.lift
        return self

    def _dual_terms(self) -> tuple[Samples, Array]:
        return self.X_fit_, self._coef

    @quiet
    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit, and return the components of the training samples."""
        self.fit(X)
        return self.eigenvectors_ * np.sqrt(self.eigenvalues_)

    @blockwise
    def transform(self, X: Any) -> Array:
        """The components of each row."""
        source, samples = self._test_samples(X)
        scores = self._evaluate(source, samples).T - self._offsets
        return scores.astype(common_type(samples, self.eigenvalues_), copy=False)

    @blockwise
    def inverse_transform(self, X: Any) -> Array:
        """An approximate sample for each row of components."""
        if not hasattr(self, "X_transformed_fit_"):
            raise NotFittedError("inverse_transform needs a fit with fit_inverse_transform=True.")
        scores = as_numeric(X, "X")
        check_features(scores, self.X_transformed_fit_, ("X", "the transformed training data"))
        K = kernel_matrix(self._inverse_kernel, FLOAT64, scores, self.X_transformed_fit_)
        samples = finite(K.multiply(self.dual_coef_.T))
        return samples.T.astype(common_type(scores, self.eigenvalues_), copy=False)
