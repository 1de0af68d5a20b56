"""The general kernel method: any smooth loss, and any rising penalty on the norm."""

from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning

from ..._estimator.base import Choice
from ..._estimator.neighbours import warn_if_isolated
from ..._input.blocks import blockwise
from ..._input.targets import as_targets, as_weights
from ..._input.validation import as_count, as_number, check_choice
from ..._runtime.progress import progress
from ..._runtime.types import Array, Samples
from ..._runtime.warn import quiet, warn
from ...matrices._sources import Source
from .._centring import Centring
from .._expansion import Expansion, Reduction
from ._descent import Descent, Loss, Penalty
from ._losses import as_penalty, named_loss, user_loss

_ROUNDING = 1e-7  # A descent that finds no step at a smaller error has reached its optimum.


class Minimiser(Expansion):
    def _minimise(
        self,
        fitted: tuple[Choice, Any, Source, Samples],
        rows: Array,
        loss: Loss,
        penalty: Penalty,
        outputs: int,
    ) -> tuple[Array, Array]:
        """Fit on these rows, record the fit, and return its coefficients and intercepts."""
        check_choice(self.fit_intercept, "fit_intercept", False, True)
        tol, most = as_number(self.tol, "tol", 0, strict=True), as_count(self.max_iter, "max_iter")
        choice, X, source, samples = fitted
        used = source.training_subset(samples, rows)
        centring = Centring(source, used, sums_to_zero=bool(self.fit_intercept))
        warn_if_isolated(source, centring.K)
        with progress(self.verbose, type(self).__name__) as report:
            descent = Descent(centring.K, loss, penalty, outputs, bool(self.fit_intercept))
            steps, error = descent.run(tol, most, report)
        if not np.isfinite(error):
            raise ValueError("The objective overflows float64. Scale the features and the target.")
        if error > (tol if steps == most else max(tol, _ROUNDING)):
            why = (
                "Raise max_iter."
                if steps == most
                else "The loss may not be smooth, or its gradient not right."
            )
            message = f"Descent stopped at an error of {error:.1e}, above tol={tol:g}. {why}"
            warn(message, ConvergenceWarning)
        coef, intercept = np.zeros((outputs, samples.shape[0])), descent.x.intercept[:, 0].copy()
        coef[:, rows] = descent.x.coef
        reduction = centring.reduce(descent.x.coef) if self.fit_intercept else Reduction()
        retained = source.retained(samples, X)
        self._record(choice, X, samples)
        self._adopt(reduction)
        self.X_fit_, self.n_iter_ = retained, steps + 1
        return coef, intercept - reduction.lift


class KernelMachine(MultiOutputMixin, RegressorMixin, Minimiser):
    """Minimises ``F(f(x_1), ..., f(x_n)) + R(‖f‖²)`` over the kernel's space, in float64.

    It needs no whole matrix. For a loss that is not convex it finds a local minimum.

    Args:
        loss: F. ``"squared"`` is Σ (f - y)². ``"huber"`` is the same up to ``|f - y| = delta`` and
            linear beyond. ``"logistic"`` and ``"squared_hinge"`` take y of -1 and 1, or 0 and 1.
            Or a smooth function ``loss(f, y)`` that returns its value and its gradient in f, which
            is shaped like `y`.
        penalty: A number, for ``R(t) = penalty · t``, or a function ``penalty(t)`` that returns
            the value and the slope of a non-decreasing R.
        kernel: A positive semi-definite kernel, a name, ``"precomputed"``, or a function.
        gamma: For named kernels that have it: a number, ``"scale"`` or ``"auto"``.
        degree: For the named polynomial kernel.
        coef0: For named kernels that have it.
        kernel_params: Keyword arguments for a kernel given as a function of two samples.
        delta: Where the Huber loss turns linear.
        fit_intercept: Whether to add a constant to f, which is not penalised.
        tol: The relative error in f, in the norm of the objective's Hessian, at which to stop.
            Below 1e-7, rounding may end the descent first.
        max_iter: The most steps. Each is one product with the kernel matrix.
        verbose: Show a progress bar.

    Attributes:
        dual_coef_: The coefficient of each training sample, shaped like `y`.
        intercept_: The constant, for each target.
        X_fit_: The training samples.
        n_iter_: The number of gradients computed.
    """

    def __init__(
        self,
        loss: Any = "squared",
        penalty: Any = 1.0,
        kernel: Any = "rbf",
        *,
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        delta: float = 1.0,
        fit_intercept: bool = False,
        tol: float = 1e-9,
        max_iter: int = 1000,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.delta = delta
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    @quiet
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "KernelMachine":
        """Fit to one target or a column for each. With your own loss, weights must be 0 or 1."""
        choice, penalty = self._choose(), as_penalty(self.penalty)
        source, samples = self._training_samples(choice, X, sample_weight)
        y, weights = as_targets(y, samples.shape[0]), as_weights(sample_weight, samples.shape[0])
        rows = np.flatnonzero(weights)
        if not callable(self.loss):
            delta = as_number(self.delta, "delta", 0, strict=True)
            loss = named_loss(self.loss, y[rows], weights[rows], delta)
        elif np.all(weights[rows] == 1):
            loss = user_loss(self.loss, y[rows].astype(float))
        else:
            raise ValueError("sample_weight must be 0 or 1 with your own loss. Weight it inside.")
        coef, intercept = self._minimise(
            (choice, X, source, samples), rows, loss, penalty, y.size // len(y)
        )
        self.dual_coef_ = coef.T.reshape(y.shape)
        self.intercept_ = intercept if y.ndim == 2 else intercept[0]
        return self

    @blockwise
    def predict(self, X: Any) -> Array:
        """f at each row of `X`. Under a classification loss, its sign is the class."""
        return self._regress(*self._test_samples(X))
