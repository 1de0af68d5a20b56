"""Kernel principal component analysis."""

from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.exceptions import NotFittedError

from ..._estimator.base import KernelTransformer
from ..._estimator.neighbours import warn_of_width
from ..._input.blocks import blockwise
from ..._input.forms import as_dense, may_be_frame
from ..._input.names import with_columns_of
from ..._input.samples import as_numeric, check_features, common_type, holds_numbers
from ..._input.validation import as_count, as_generator, as_number, check_choice
from ..._runtime import costs
from ..._runtime.limits import require_memory
from ..._runtime.progress import Report, progress
from ..._runtime.types import FLOAT32, FLOAT64, Array, DType, Samples
from ..._runtime.warn import quiet
from ...kernels._base import Kernel
from ...linalg._eigen import SPARE_VECTORS
from ...matrices._computed import kernel_matrix
from ...matrices._dense import finite, inner
from ...matrices._keeping import keep
from ...solvers._solve import solve
from ...solvers._system import RegularisedSystem
from .._centring import Centring
from .._expansion import Expansion
from ._components import Components

# Rounding the eigenvectors to float32 leaves a residual that is hundreds of times this.
_LEAST_SINGLE_TOL = 1e-10
_DEFAULT_MOST_STEPS = 1000


class KernelPCA(ClassNamePrefixFeaturesOutMixin, KernelTransformer, Expansion):
    """Kernel principal component analysis, which reduces samples to a few nonlinear features.

    The components are the directions of greatest variance in the kernel's feature space. They come
    from the leading eigenvectors of the centred Gram matrix. It takes the arguments of
    scikit-learn's class.

    A few components can be found without storing the n x n matrix. It is stored all the same for up
    to 400 samples, and whenever it fits in memory and is faster to read than to compute again. That
    is so from about 45 features, and for a kernel written in Python. The dense solver, which finds
    many components, always stores it.

    Args:
        n_components: The number of components to keep. The default, None, keeps all those whose
            eigenvalue is not zero.
        kernel: A kernel object such as ``RBF(2.0)``, a name that `gram` accepts, a function of two
            samples, or ``"precomputed"`` if `X` holds kernel values instead of samples.
        gamma: The coefficient of a named kernel that has one, as in ``exp(-gamma |x - y|²)`` for
            ``"rbf"``. It may be a number, ``"auto"`` for 1 / n_features, or ``"scale"`` for 1 /
            (n_features * X.var()). The default, None, means 1 / n_features, or 1 for ``"chi2"``.
        degree: The degree of the ``"polynomial"`` kernel. Other kernels ignore it.
        coef0: The constant term of the ``"polynomial"`` and ``"sigmoid"`` kernels.
        kernel_params: Keyword arguments for a kernel that is given as a function, or the
            ``length_scale`` and ``nu`` of ``"matern"``. The default, None, passes none.
        alpha: The penalty of the ridge regression that `inverse_transform` uses.
        fit_inverse_transform: Whether to fit a ridge regression from the components back to the
            samples, which `inverse_transform` needs.
        eigen_solver: How to find the eigenvectors. ``"dense"`` decomposes the whole matrix.
            ``"arpack"`` and ``"randomized"`` both mean the block Lanczos method, unless there are
            too few samples for it. The default, ``"auto"``, uses Lanczos if the components are few
            compared with the samples.
        tol: The relative residual at which Lanczos stops. With the default, 0, it goes as far as
            rounding allows. For float32 samples, a value below 1e-10 is raised to 1e-10.
        max_iter: The largest number of Lanczos steps. The default, None, means 1,000.
        iterated_power: Has no effect. It is accepted because scikit-learn's class has it.
        remove_zero_eig: Whether to drop components whose eigenvalue is zero, even if fewer than
            `n_components` remain.
        random_state: A seed or a NumPy generator for the starting vectors of Lanczos. The default,
            None, uses a fixed seed, so it gives the same result every time.
        copy_X: Has no effect. The model always keeps a copy of the samples.
        n_jobs: Has no effect. The number of threads follows OpenMP's settings.
        verbose: Whether to show a progress bar during `fit`.

    Attributes:
        eigenvalues_: The eigenvalues of the centred Gram matrix, from the largest down.
        eigenvectors_: The eigenvectors, one in each column. The sign of each is chosen so that its
            largest entry is positive.
        X_fit_: The training samples.
        gamma_: The value of `gamma` as a number, which is 1 / n_features if `gamma` is None.
        dual_coef_: The coefficients of the inverse transform, if `fit_inverse_transform` is set.
        X_transformed_fit_: The components of the training samples, if `fit_inverse_transform` is
            set.
    """

    _takes_narrow = True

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
        most = _DEFAULT_MOST_STEPS if self.max_iter is None else as_count(self.max_iter, "max_iter")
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
        targets = np.array(as_dense(samples).T, float, order="C")
        try:
            K = kernel_matrix(kernel, FLOAT64, as_numeric(scores, "X"))
        except ValueError as error:
            raise ValueError(
                f"fit_inverse_transform applies the kernel to the components, and there: {error}"
            ) from None
        system = RegularisedSystem(K, alpha, np.ones(n), targets, terms=np.empty((0, n)))
        return solve(system, report=report).coef.T

    @quiet
    def fit(self, X: Any, y: Any = None) -> "KernelPCA":
        """Find the principal components.

        The eigenvalues and eigenvectors are computed in float64, and stored as float32 if `X` is.

        Args:
            X: The training samples, one in each row. With ``kernel="precomputed"``, pass their
                square Gram matrix instead.
            y: Ignored. It is accepted so that the estimator fits in a pipeline.

        Returns:
            The fitted estimator.
        """
        check_choice(self.fit_inverse_transform, "fit_inverse_transform", False, True)
        choice = self._choose()
        source, samples = self._training_samples(choice, X)
        dtype = common_type(samples)
        if self.fit_inverse_transform:
            refusal = "fit_inverse_transform needs samples of numbers, not precomputed."
            kernel = source.require_kernel(refusal)
            if not holds_numbers(samples):
                raise ValueError(refusal)
        centring = Centring(source, samples)
        K = keep(centring.K) if samples.shape[0] <= costs.SMALL_MATRIX_ROWS else centring.K
        warn_of_width(source, K, samples)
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
        """Fit to `X` and return its components, with a row for each sample. `y` is ignored."""
        self.fit(X)
        return self.eigenvectors_ * np.sqrt(self.eigenvalues_)

    @blockwise
    def transform(self, X: Any) -> Array:
        """Project new samples onto the principal components.

        Args:
            X: The new samples, one in each row. With ``kernel="precomputed"``, pass their kernel
                values against the training samples instead.

        Returns:
            An array with a row for each sample and a column for each component. If `X` is a Dask
                array, the result is a lazy Dask array.
        """
        source, samples = self._test_samples(X)
        scores = self._evaluate(source, samples).T - self._offsets
        return scores.astype(common_type(samples, self.eigenvalues_), copy=False)

    @blockwise
    def inverse_transform(self, X: Any) -> Array:
        """Map components back to approximate samples. This needs ``fit_inverse_transform=True``.

        Args:
            X: The components of each sample, as `transform` returns them.

        Returns:
            An array with a row for each sample and a column for each original feature.
        """
        if not hasattr(self, "X_transformed_fit_"):
            raise NotFittedError("inverse_transform needs a fit with fit_inverse_transform=True.")
        if may_be_frame(X):
            X = with_columns_of(tuple(self.get_feature_names_out()), X, ("X", "transform's result"))
        scores = as_numeric(X, "X")
        check_features(scores, self.X_transformed_fit_, ("X", "the transformed training data"))
        K = kernel_matrix(self._inverse_kernel, FLOAT64, scores, self.X_transformed_fit_)
        samples = finite(K.multiply(self.dual_coef_.T))
        return samples.T.astype(common_type(scores, self.eigenvalues_), copy=False)
