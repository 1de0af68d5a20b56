"""Kernel ridge regression."""

import warnings
from typing import Any

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.base import MultiOutputMixin, RegressorMixin

from .._estimator import as_targets, as_weights, kept, training_matrix
from .._types import Array
from .._validation import as_real, check_choice, float_type
from ..linalg._ridge import RidgeSystem
from ._expansion import Expansion


def _as_alphas(alpha: Any, targets: int) -> Array:
    alphas = as_real(alpha, "alpha").astype(float)
    if alphas.shape not in ((), (1,), (targets,)):
        raise ValueError(
            f"alpha must be a number or one for each of the {targets} targets, "
            f"and its shape is {alphas.shape}."
        )
    if not np.all((alphas >= 0) & np.isfinite(alphas)):
        raise ValueError(f"alpha must be finite and at least 0, not {alpha!r}.")
    return np.broadcast_to(alphas, targets)


class KernelRidge(MultiOutputMixin, RegressorMixin, Expansion):
    """Kernel ridge regression: minimises ``Σ w_i (y_i - f(x_i) - b)² + alpha ‖f‖²``.

    It takes the arguments of scikit-learn's class and gives its results.

    Args:
        alpha: The penalty, or one for each target. Zero gives kernel least squares.
        kernel: A kernel, a name, ``"precomputed"``, or a function of two samples.
        gamma: For named kernels that have it. None means 1 / the number of features.
        degree: For the named polynomial kernel.
        coef0: For named kernels that have it.
        kernel_params: Keyword arguments for a kernel given as a function.
        fit_intercept: Whether to fit b, which is not penalised.
        solver: ``"cholesky"``, or ``"auto"`` to let the estimator choose.

    Attributes:
        dual_coef_: The coefficient of each training sample, shaped like `y`.
        intercept_: b, for each target.
        X_fit_: The training samples.
        solver_: ``"cholesky"``, or ``"lstsq"`` if the system was not positive definite.
        residual_: The largest relative residual of the linear system among the targets.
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
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.fit_intercept = fit_intercept
        self.solver = solver

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "KernelRidge":
        """Fit to one target or a column for each, in float32 if `X` and `y` both are."""
        check_choice(self.solver, "solver", "auto", "cholesky")
        check_choice(self.fit_intercept, "fit_intercept", False, True)
        choice = self._choose()
        kernel, points = self._training_points(choice, X)
        n = points.shape[0]
        y, weights = as_targets(y, n), as_weights(sample_weight, n)
        targets = np.atleast_2d(y.T)
        alphas = _as_alphas(self.alpha, len(targets))
        dtype, rows = float_type(points.dtype, y.dtype), np.flatnonzero(weights)
        K = training_matrix(kernel, points, rows, dtype)
        if K.calls_python:  # Too slow to evaluate twice.
            K = K.stored("Fit on fewer rows.")

        coef, intercept = np.zeros(targets.shape, dtype), np.zeros(len(targets), dtype)
        solvers, residual = set(), 0.0
        for alpha in np.unique(alphas):
            group = np.flatnonzero(alphas == alpha)
            place = np.ix_(group, rows)
            system = RidgeSystem(K, alpha, weights[rows], targets[place], self.fit_intercept)
            with np.errstate(over="ignore", invalid="ignore"):
                solver, (coef[place], intercept[group]) = self._solve(system)
            if not np.isfinite(coef).all():
                raise ValueError(f"The coefficients overflow {dtype}. Scale y, or raise alpha.")
            solvers.add(solver)
            residual = max(residual, system.residual(coef[place], intercept[group]))

        self._record(choice, X, points)
        self.X_fit_ = kept(kernel, points)
        self.dual_coef_ = coef.T.reshape(y.shape)
        self.intercept_ = intercept if y.ndim == 2 else intercept[0]
        self.solver_, self.residual_ = max(solvers), residual
        return self

    def _solve(self, system: RidgeSystem) -> tuple[str, tuple[Array, Array]]:
        try:
            return "cholesky", system.solve_cholesky()
        except np.linalg.LinAlgError:
            pass  # Leaving the handler frees the failed factor.
        warnings.warn(
            f"The kernel matrix with alpha={system.alpha:g} is singular or indefinite in "
            f"{system.K.dtype}. Using the minimum-norm least-squares solution, which is slower. "
            "A larger alpha avoids this.",
            LinAlgWarning,
            stacklevel=3,
        )
        return "lstsq", system.solve_least_squares()

    def predict(self, X: Any) -> Array:
        """The fitted function at each row of `X`."""
        values = self._evaluate(X)
        return (values[0] if self.dual_coef_.ndim == 1 else values.T) + self.intercept_
