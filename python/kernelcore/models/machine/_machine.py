"""The general kernel method: any smooth loss, and any rising penalty on the norm."""

from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..._estimator.base import TrainingSet
from ..._estimator.neighbours import warn_of_width
from ..._estimator.targets import MultiRegressor, records_targets
from ..._estimator.width import WidthFromSamples
from ..._input.blocks import blockwise
from ..._input.targets import as_targets
from ..._input.validation import as_count, as_number, check_choice
from ..._runtime.progress import progress
from ..._runtime.types import Array
from ..._runtime.warn import quiet, warn
from .._centring import Centring
from .._expansion import Expansion, Reduction
from ._descent import Descent, Loss, Penalty
from ._losses import as_penalty, named_loss, user_loss

# There is no warning when rounding stops a descent within this error of the optimum.
_ROUNDING = 1e-7
_OF_DIFFERENCES = ("squared", "huber")  # These losses depend on f - y alone.


class Minimiser(WidthFromSamples, Expansion):
    _takes_narrow = True

    def _minimise(
        self, data: TrainingSet, loss: Loss, penalty: Penalty, outputs: int
    ) -> tuple[Array, Array]:
        """Record the fit, and return its coefficients and intercepts.

        The weights of `data` are the factors that `loss` puts on the rows in use.
        """
        check_choice(self.fit_intercept, "fit_intercept", False, True)
        tol, most = as_number(self.tol, "tol", 0, strict=True), as_count(self.max_iter, "max_iter")
        centring = Centring(data.source, data.in_use(), sums_to_zero=bool(self.fit_intercept))
        with progress(self.verbose, type(self).__name__) as report:
            descent = Descent(centring.K, loss, penalty, outputs, bool(self.fit_intercept))
            steps, error = descent.run(tol, most, report)
        if not np.isfinite(error):
            raise ValueError("The objective overflows float64. Scale the features and the target.")
        _, rate = penalty(descent.x.square())
        warn_of_width(data.source, centring.K, centring.samples, penalty=rate / data.weights.mean())
        if error > (tol if steps == most else max(tol, _ROUNDING)):
            why = (
                "Raise max_iter."
                if steps == most
                else "The loss may not be smooth, or its gradient not right."
            )
            message = f"Descent stopped at an error of {error:.1e}, above tol={tol:g}. {why}"
            warn(message, ConvergenceWarning)
        reduction = centring.reduce(descent.x.coef) if self.fit_intercept else Reduction()
        self._record_fit(data, reduction)
        self.n_iter_ = steps + 1
        return data.for_all_rows(descent.x.coef), descent.x.intercept[:, 0] - reduction.lift


class KernelMachine(MultiRegressor, Minimiser):
    """A kernel model that minimises any smooth loss, with any increasing penalty on its norm.

    It finds the function ``f(x) = Σ a_i k(x_i, x)`` that minimises
    ``F(f(x_1), ..., f(x_n)) + R(‖f‖²)``, for a loss F and a penalty R. If the loss is not convex,
    it finds a local minimum.

    All arithmetic is in float64. The fit does not need the whole n x n matrix, and stores it only
    if that is faster and it fits in memory.

    Args:
        loss: The loss F. The default, ``"squared"``, is ``Σ (f - y)²``. ``"huber"`` is the same up
            to ``|f - y| = delta`` and linear beyond, so that outliers count for less.
            ``"logistic"`` and ``"squared_hinge"`` classify, and need `y` to be -1 and 1, or 0 and
            1. You can also pass a smooth function ``loss(f, y)`` that returns its value and its
            gradient with respect to f. Both f and the gradient have the shape of `y`.
        penalty: The penalty R. A number gives ``R(t) = penalty * t``, as in ridge regression. You
            can also pass a function ``penalty(t)`` that returns the value and the slope of R, which
            must not decrease.
        kernel: Any kernel that `KernelRidge` takes. It must be positive semi-definite.
        gamma: The coefficient of a named kernel that has one, as in ``exp(-gamma |x - y|²)`` for
            ``"rbf"``. The default, None, follows the median distance d between distinct rows of
            `X`, so it suits any unit. It is 2 / d² for ``"rbf"``, and 1 / d in the kernel's own
            distance for ``"laplacian"`` and ``"chi2"``. For other kernels it is 1 / n_features.
            You can also pass a number, ``"auto"`` for 1 / n_features, or ``"scale"`` for 1 /
            (n_features * X.var()).
        degree: The degree of the ``"polynomial"`` kernel. Other kernels ignore it.
        coef0: The constant term of the ``"polynomial"`` and ``"sigmoid"`` kernels.
        kernel_params: Keyword arguments for a kernel that is given as a function, or the
            ``length_scale`` and ``nu`` of ``"matern"``. The default, None, passes none. Without a
            ``length_scale``, ``"matern"`` takes half the median distance between distinct rows.
        delta: The size of error at which the Huber loss turns linear. Other losses ignore it.
        fit_intercept: Whether to add an intercept to f. It is not penalised.
        tol: The fit stops when the relative error in f is below this tolerance. The error is
            measured in the norm that the objective's Hessian defines. If rounding stops the fit
            first, within 1e-7 of the optimum, there is no warning.
        max_iter: The largest number of steps. Each takes one product with the kernel matrix.
        verbose: Whether to show a progress bar during `fit`.

    Attributes:
        dual_coef_: The coefficient a_i of each training sample. It has the shape of `y`.
        intercept_: The intercept of each target.
        X_fit_: The training samples.
        n_iter_: The number of gradients that were computed.
    """

    def __init__(
        self,
        loss: Any = "squared",
        penalty: Any = 1.0,
        kernel: Any = "rbf",
        *,
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        delta: float = 1.0,
        fit_intercept: bool = True,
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
    @records_targets
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "KernelMachine":
        """Fit the model to one or several targets.

        Args:
            X: The training samples, one in each row. With ``kernel="precomputed"``, pass their
                square Gram matrix instead.
            y: The targets, of shape (n_samples,) or (n_samples, n_targets).
            sample_weight: A non-negative factor on each sample's loss. The default, None, gives
                every sample a weight of 1. If `loss` is your own function, each weight must be 0 or
                1, so apply any other weights inside that function.

        Returns:
            The fitted estimator.
        """
        choice, penalty = self._choose(), as_penalty(self.penalty)
        data = TrainingSet(self, choice, X, sample_weight)
        y = as_targets(y, data.size)
        targets = y[data.rows].astype(float)
        level: Array | float = 0.0
        if not callable(self.loss):
            delta = as_number(self.delta, "delta", 0, strict=True)
            if self.loss in _OF_DIFFERENCES and self.fit_intercept:
                level = np.median(targets, axis=0)  # A large one would cost digits.
            loss = named_loss(self.loss, targets - level, data.weights, delta)
        elif np.all(data.weights == 1):
            loss = user_loss(self.loss, targets)
        else:
            raise ValueError("sample_weight must be 0 or 1 with your own loss. Weight it inside.")
        coef, intercept = self._minimise(data, loss, penalty, outputs=y.size // len(y))
        self.dual_coef_ = coef.T.reshape(y.shape)
        self.intercept_ = (intercept if y.ndim == 2 else intercept[0]) + level
        return self

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return the value of the fitted function at each row of `X`, including the intercept.

        There is a column for each target if `y` had columns. With a classification loss, the sign
        of the value gives the class.
        """
        return self._regress(*self._test_samples(X))
