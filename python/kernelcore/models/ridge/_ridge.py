"""Kernel ridge regression."""

from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from ..._estimator.neighbours import warn_if_isolated
from ..._input.blocks import blockwise
from ..._input.targets import as_alphas, as_targets, as_weights
from ..._input.validation import as_number, check_choice, float_type
from ..._runtime.progress import progress
from ..._runtime.types import Array
from ..._runtime.warn import quiet
from ...linalg._regularised import RegularisedSystem
from ...matrices._protocol import Matrix
from ...matrices._sources import Source
from .._centring import Centring
from .._expansion import Expansion
from ._solvers import kept_for_solves, solve_ridge

# Where targets took different solvers, `solver_` names the last of these among them.
_NOTABILITY = ("cg", "cholesky", "lstsq")


class KernelRidge(MultiOutputMixin, RegressorMixin, Expansion):
    """Kernel ridge regression: minimises ``Σ w_i (y_i - f(x_i) - b)² + alpha ‖f‖²``.

    It takes the arguments of scikit-learn's class and gives its results.

    Args:
        alpha: The penalty, or one for each target. Zero gives kernel least squares.
        kernel: A kernel, a name, ``"precomputed"``, or a function of two samples.
        gamma: For named kernels that have it: a number, ``"scale"`` or ``"auto"``, as in `SVC`.
            None means 1 / the number of features.
        degree: For the named polynomial kernel.
        coef0: For named kernels that have it.
        kernel_params: Keyword arguments for a kernel given as a function.
        fit_intercept: Whether to fit b, which is not penalised.
        solver: ``"cholesky"`` needs the whole matrix, and ``"cg"`` iterates without it. ``"auto"``
            takes the cheaper, judging by the size, the free memory and the spectrum.
        tol: The relative residual at which iteration stops. In float32 it is at least 1e-7.
        verbose: Show a progress bar.

    Attributes:
        dual_coef_: The coefficient of each training sample, shaped like `y`.
        intercept_: b, for each target.
        X_fit_: The training samples.
        solver_: ``"cholesky"``, ``"cg"``, or ``"lstsq"`` if the system was not positive definite.
        residual_: The largest relative residual of the linear system among the targets. A direct
            solve of more than 64 measures the 32 that a sample of the rows shows to be the worst.
            If the products were hierarchical, it includes their error, as 512 exact rows show it.
    """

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
        self, source: Source, K: Matrix, alphas: Array, weights: Array, targets: Array, tol: float
    ) -> tuple[Array, Array, str, float]:
        """Coefficients, intercepts, the most notable solver's name and the worst residual."""
        distinct, free = np.unique(alphas), bool(self.fit_intercept)
        K = kept_for_solves(K, self.solver, len(distinct))
        warn_if_isolated(source, K)
        coef, intercept = np.empty(targets.shape, K.dtype), np.empty(len(targets), K.dtype)
        solvers, residual = set(), 0.0
        with progress(self.verbose, "KernelRidge") as report:
            for alpha in distinct:
                group = alphas == alpha
                system = RegularisedSystem(K, alpha, weights, targets[group], free)
                solver, solution = solve_ridge(system, self.solver, tol, report)
                coef[group], intercept[group] = solution.coef, solution.intercept
                solvers.add(solver)
                residual = max(residual, solution.residual)
        if not np.isfinite(coef).all():
            raise ValueError(f"The coefficients overflow {K.dtype}. Scale y, or raise alpha.")
        return coef, intercept, max(solvers, key=_NOTABILITY.index), residual

    @quiet
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "KernelRidge":
        """Fit to one target or a column for each, in float32 if `X` and `y` both are."""
        check_choice(self.solver, "solver", "auto", "cholesky", "cg")
        tol = as_number(self.tol, "tol", 0, strict=True)
        check_choice(self.fit_intercept, "fit_intercept", False, True)
        choice = self._choose()
        source, samples = self._training_samples(choice, X, sample_weight)
        n = samples.shape[0]
        y, weights = as_targets(y, n), as_weights(sample_weight, n)
        targets = np.atleast_2d(y.T)
        alphas = as_alphas(self.alpha, len(targets))
        dtype, rows = float_type(samples.dtype, y.dtype), np.flatnonzero(weights)
        used, free = source.training_subset(samples, rows), bool(self.fit_intercept)
        centring = Centring(source, used, dtype, sums_to_zero=free, may_use_weights=False)
        targets = targets if len(rows) == n else targets[:, rows]
        coef, intercept, solver, residual = self._solve(
            source, centring.K, alphas, weights[rows], targets, tol
        )

        reduction = centring.reduce(coef)
        del centring  # The memory of its points then serves the copy of the samples.
        retained = source.retained(samples, X)
        if reduction.origin is not None:  # It is then far larger than the targets, so in float64.
            intercept = intercept - reduction.lift
        if len(rows) < n:
            coef, fitted = np.zeros((len(coef), n), dtype), coef
            coef[:, rows] = fitted

        self._record(choice, X, samples)
        self._adopt(reduction)
        self.X_fit_, self.dual_coef_ = retained, coef.T.reshape(y.shape)
        self.intercept_ = intercept if y.ndim == 2 else intercept[0]
        self.solver_, self.residual_ = solver, residual
        return self

    @blockwise
    def predict(self, X: Any) -> Array:
        """The fitted function at each row of `X`. For a Dask array, a lazy one."""
        return self._regress(*self._test_samples(X))
