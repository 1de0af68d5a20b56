"""Kernel ridge regression."""

from typing import Any

import numpy as np

from ..._estimator.base import TrainingSet
from ..._estimator.devices import takes_gpu_arrays
from ..._estimator.neighbours import warn_of_width
from ..._estimator.targets import records_targets
from ..._input.samples import common_type
from ..._input.targets import as_alphas, as_targets
from ..._input.validation import as_number, check_choice, float_type
from ..._runtime.progress import progress
from ..._runtime.types import FLOAT32, Array, Samples
from ..._runtime.warn import quiet
from ...engines._protocol import Matrix
from ...matrices._placing import placed
from ...matrices._sources import Source
from ...solvers._float32 import solve_float32
from ...solvers._polynomial import intercept_terms
from ...solvers._solve import kept_for_solves, solve
from ...solvers._system import RegularisedSystem
from .._centring import Centring
from .._expansion import Regression

# Where targets took different solvers, `solver_` names the last of these among them.
_NOTABILITY = ("cg", "cholesky", "lstsq")


class KernelRidge(Regression):
    """Kernel ridge regression, which fits a smooth function to the targets by least squares.

    It minimises ``Σ w_i (y_i - f(x_i) - b)² + alpha ‖f‖²``, where w holds the sample weights, b is
    the intercept, and ``f(x) = Σ a_i k(x_i, x)``. It takes the arguments of scikit-learn's class of
    the same name and gives the same results.

    Given CuPy arrays or CUDA tensors, a method works on their GPU and returns their kind. The
    attributes are NumPy arrays either way.

    Args:
        alpha: The strength of the penalty, as one number or as one for each target. A larger value
            gives a smoother function, and zero gives kernel least squares.
        kernel: A kernel object such as ``RBF(2.0)``, a name that `gram` accepts, a function of two
            samples, or ``"precomputed"`` if `X` holds kernel values instead of samples.
        gamma: The coefficient of a named kernel that has one, as in ``exp(-gamma |x - y|²)`` for
            ``"rbf"``. It may be a number, ``"auto"`` for 1 / n_features, or ``"scale"`` for 1 /
            (n_features * X.var()). The default, None, means 1 / n_features, or 1 for ``"chi2"``.
        degree: The degree of the ``"polynomial"`` kernel. Other kernels ignore it.
        coef0: The constant term of the ``"polynomial"`` and ``"sigmoid"`` kernels.
        kernel_params: Keyword arguments for a kernel that is given as a function, or the
            ``length_scale`` and ``nu`` of ``"matern"``. The default, None, passes none.
        fit_intercept: Whether to fit the intercept b, which is not penalised. By default b is zero.
        solver: How to solve the linear system. ``"cholesky"`` factors the whole n x n matrix, and
            ``"cg"`` uses conjugate gradients, which can work without storing it. The default,
            ``"auto"``, takes the one that it expects to be faster, judging by the number of
            samples, the free memory and the spectrum of the matrix.
        tol: The relative residual at which conjugate gradients stop. For float32 input, a value
            below 1e-7 is raised to that, and rounding may leave a residual of up to 1e-4.
        verbose: Whether to show a progress bar during `fit`.

    Attributes:
        dual_coef_: The coefficient a_i of each training sample. It has the shape of `y`.
        intercept_: The intercept b of each target.
        X_fit_: The training samples.
        solver_: The solver that was used. It is ``"cholesky"``, ``"cg"``, or ``"lstsq"`` if the
            system was not positive definite and had to be solved by least squares.
        residual_: The largest relative residual of the linear system among the targets. After a
            direct solve of more than 64 targets, it is measured on the 32 that look worst on a
            sample of the rows. If the solver used approximate (hierarchical) products, it includes
            their error, which is estimated from 512 exact rows.
    """

    _is_single = False  # Whether float32 samples get float32 predictions, whatever `dual_coef_` is.
    _takes_narrow = True

    def __init__(
        self,
        alpha: Any = 1,
        *,
        kernel: Any = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = False,
        solver: str = "auto",
        tol: float = 1e-10,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.tol = tol
        self.verbose = verbose

    def _solve(
        self, K: Matrix, alphas: Array, weights: Array, targets: Array, tol: float
    ) -> tuple[Array, Array, str, float]:
        """Coefficients, intercepts, the most notable solver's name and the worst residual."""
        distinct = np.unique(alphas)
        terms = intercept_terms(len(weights), self.fit_intercept)
        kept = kept_for_solves(K, self.solver, len(distinct))
        coef, intercept = np.empty(targets.shape, K.dtype), np.empty(len(targets), K.dtype)
        solvers, residual = set(), 0.0
        with progress(self.verbose, "KernelRidge") as report:
            for alpha in distinct:
                group = alphas == alpha
                system = RegularisedSystem(kept, alpha, weights, targets[group], terms)
                if K.dtype == FLOAT32:
                    solution = solve_float32(system, K, self.solver, tol, report)
                else:
                    solution = solve(system, self.solver, tol, report)
                dtype = np.result_type(coef, solution.coef)
                coef, intercept = coef.astype(dtype, copy=False), intercept.astype(dtype)
                coef[group], intercept[group] = solution.coef, solution.trend.sum(axis=1)
                solvers.add(solution.method)
                residual = max(residual, solution.residual)
        if not np.isfinite(coef).all():
            raise ValueError("The coefficients overflow float64. Scale y, or raise alpha.")
        return coef, intercept, max(solvers, key=_NOTABILITY.index), residual

    @takes_gpu_arrays
    @quiet
    @records_targets
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "KernelRidge":
        """Fit the model to one or several targets.

        If `X` and `y` are both float32, the fit and its predictions are computed in float32, unless
        rounding would spoil them, as it does under a small `alpha`. Otherwise they are computed in
        float64, which `dual_coef_` then shows.

        Args:
            X: The training samples, one in each row. With ``kernel="precomputed"``, pass their
                square Gram matrix instead.
            y: The targets, of shape (n_samples,) or (n_samples, n_targets).
            sample_weight: A non-negative weight for each sample. Samples of weight zero are left
                out. The default, None, gives every sample a weight of 1.

        Returns:
            The fitted estimator.
        """
        check_choice(self.solver, "solver", "auto", "cholesky", "cg")
        tol = as_number(self.tol, "tol", 0, strict=True)
        check_choice(self.fit_intercept, "fit_intercept", False, True)
        data = TrainingSet(self, self._choose(), X, sample_weight)
        y = as_targets(y, data.size)
        targets = np.atleast_2d(y.T)
        alphas = as_alphas(self.alpha, len(targets))
        dtype = float_type(data.samples.dtype, y.dtype)
        used, free = data.in_use(), bool(self.fit_intercept)
        centring = Centring(data.source, used, dtype, sums_to_zero=free, may_use_weights=False)
        targets = targets if len(data.rows) == data.size else targets[:, data.rows]
        warn_of_width(data.source, centring.K, used, penalty=alphas.min() / data.weights.mean())
        coef, intercept, solver, residual = self._solve(
            placed(centring.K), alphas, data.weights, targets, tol
        )

        reduction = centring.reduce(coef)
        del centring  # The memory of its points then serves the copy of the samples.
        if reduction.origin is not None:  # It is then far larger than the targets, so in float64.
            intercept = intercept - reduction.lift
        self._record_fit(data, reduction)
        self.dual_coef_ = data.for_all_rows(coef).T.reshape(y.shape)
        self.intercept_ = intercept if y.ndim == 2 else intercept[0]
        self.solver_, self.residual_ = solver, residual
        self._is_single = dtype == FLOAT32
        return self

    predict = takes_gpu_arrays(Regression.predict)
    score = takes_gpu_arrays(Regression.score)

    def _regress(self, source: Source, samples: Samples) -> Array:
        values = super()._regress(source, samples)
        return values.astype(common_type(samples), copy=False) if self._is_single else values
