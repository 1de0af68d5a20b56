"""Support vector regression."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import column_or_1d

from ..._input.blocks import blockwise
from ..._input.targets import as_targets
from ..._input.validation import as_number
from ..._runtime.types import Array
from ..._runtime.warn import quiet
from ...engines.cpu._programmes import QuadraticProgramme
from ._svm import SupportVectorMachine, Training, as_cost, as_nu, filled

_SMALL_RANGE = 0.1  # If the targets span less than this, `tol` shrinks in proportion.
_LEAST_SHARE_OF_TOL = 1e-9  # Below this, rounding errors would keep the gap open.


def _both(up: Array, down: Array) -> Array:
    return np.concatenate([up, down])


class _Regression(RegressorMixin, SupportVectorMachine):
    """Each sample has two variables: one that pulls the function up, and one that pulls it down."""

    def _programme(self, y: Array, limits: Array) -> QuadraticProgramme:
        raise NotImplementedError

    @quiet
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Fit the model to a single target.

        Args:
            X: The training samples, one in each row. With ``kernel="precomputed"``, pass their
                square Gram matrix instead.
            y: The target of each sample.
            sample_weight: A non-negative factor on `C` for each sample. Samples of weight zero are
                left out. The default, None, gives every sample a weight of 1.

        Returns:
            The fitted estimator.
        """
        C, data = as_cost(self.C), Training(self, X, sample_weight)
        y = as_targets(y, data.size)
        y = (y if y.ndim == 1 else column_or_1d(y, warn=True))[data.rows].astype(float)
        middle = np.median(y)
        problem = self._programme(y - middle, C * data.weights)
        # The gap is in the units of y, so targets of a small range need a smaller one.
        data.tol *= min(1, max(np.ptp(y) / _SMALL_RANGE, _LEAST_SHARE_OF_TOL))
        penalty = np.mean(np.abs(y - middle)) / (C * data.weights.mean())  # C is in the units of y.
        self._fit_one(data, data.centring(penalty), problem)
        self.intercept_ += middle
        return self

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return the predicted target for each row of `X`."""
        return self._evaluate(*self._test_samples(X))[0] + self.intercept_[0]


class SVR(_Regression):
    """Support vector regression, with the arguments and attributes of scikit-learn's class.

    It minimises ``‖f‖² / 2 + C Σ max(0, |y_i - f(x_i) - b| - epsilon)``, where
    ``f(x) = Σ a_i k(x_i, x)``. Errors within a tube around the function cost nothing, so only the
    samples on or outside the tube become support vectors.

    Args:
        kernel: A kernel object such as ``RBF(2.0)``, a name that `gram` accepts, a function that
            maps two sets of samples to their kernel matrix, or ``"precomputed"`` if `X` holds
            kernel values instead of samples.
        degree: The degree of the ``"polynomial"`` kernel. Other kernels ignore it.
        gamma: The coefficient of a named kernel that has one, as in ``exp(-gamma |x - y|²)`` for
            ``"rbf"``. The default, ``"scale"``, means 1 / (n_features * X.var()). It may also be a
            number, or ``"auto"`` for 1 / n_features.
        coef0: The constant term of the ``"polynomial"`` and ``"sigmoid"`` kernels.
        tol: The solver stops when the optimality (KKT) conditions hold to within this tolerance, in
            the units of `y`. If the range of `y` is below 0.1, it is reduced in proportion.
        C: The cost of an error beyond the tube. A larger value fits the training data more closely.
        epsilon: The half-width of the tube, in the units of `y`. Smaller errors cost nothing.
        shrinking: Whether the solver may set aside samples whose coefficients seem settled. This
            affects the speed, and changes the result only within `tol`.
        cache_size: The most memory to use for stored kernel values, in megabytes. Values are stored
            only if that is faster than computing them again.
        verbose: Whether to show a progress bar during `fit`.
        max_iter: The largest number of the solver's steps. The default, -1, sets no limit.

    Attributes:
        support_: The indices of the support vectors among the training samples.
        support_vectors_: The support vectors. It is empty if the kernel is precomputed.
        n_support_: The number of support vectors, in an array of length 1.
        dual_coef_: The coefficients a_i of the support vectors, as a single row.
        intercept_: The intercept b, in an array of length 1.
        n_iter_: The number of steps that the solver took.
        fit_status_: 0 if the solver converged, and 1 if it stalled or reached `max_iter`.
        shape_fit_: The shape of the training samples.
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: float = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter

    def _programme(self, y: Array, limits: Array) -> QuadraticProgramme:
        epsilon = as_number(self.epsilon, "epsilon", 0)
        return QuadraticProgramme(_both(limits, -limits), linear=_both(epsilon - y, -epsilon - y))


class NuSVR(_Regression):
    """Support vector regression that chooses the width of its tube from `nu`.

    It fits the same kind of model as `SVR`, ``Σ a_i k(x_i, x) + b``, with a tube just wide enough
    to leave about the share `nu` of the samples outside. It has the arguments and attributes of
    scikit-learn's class.

    Args:
        nu: A number in (0, 1]. At most this share of the samples lie outside the tube, and at least
            this share are support vectors.
        C: The cost of an error beyond the tube. A larger value fits the training data more closely.
        kernel: A kernel object such as ``RBF(2.0)``, a name that `gram` accepts, a function that
            maps two sets of samples to their kernel matrix, or ``"precomputed"`` if `X` holds
            kernel values instead of samples.
        degree: The degree of the ``"polynomial"`` kernel. Other kernels ignore it.
        gamma: The coefficient of a named kernel that has one, as in ``exp(-gamma |x - y|²)`` for
            ``"rbf"``. The default, ``"scale"``, means 1 / (n_features * X.var()). It may also be a
            number, or ``"auto"`` for 1 / n_features.
        coef0: The constant term of the ``"polynomial"`` and ``"sigmoid"`` kernels.
        shrinking: Whether the solver may set aside samples whose coefficients seem settled. This
            affects the speed, and changes the result only within `tol`.
        tol: The solver stops when the optimality (KKT) conditions hold to within this tolerance, in
            the units of `y`. If the range of `y` is below 0.1, it is reduced in proportion.
        cache_size: The most memory to use for stored kernel values, in megabytes. Values are stored
            only if that is faster than computing them again.
        verbose: Whether to show a progress bar during `fit`.
        max_iter: The largest number of the solver's steps. The default, -1, sets no limit.

    Attributes:
        support_: The indices of the support vectors among the training samples.
        support_vectors_: The support vectors. It is empty if the kernel is precomputed.
        n_support_: The number of support vectors, in an array of length 1.
        dual_coef_: The coefficients a_i of the support vectors, as a single row.
        intercept_: The intercept b, in an array of length 1.
        n_iter_: The number of steps that the solver took.
        fit_status_: 0 if the solver converged, and 1 if it stalled or reached `max_iter`.
        shape_fit_: The shape of the training samples.
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: float = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
    ) -> None:
        self.nu = nu
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter

    def _programme(self, y: Array, limits: Array) -> QuadraticProgramme:
        start = filled(as_nu(self.nu) * limits.sum() / 2, limits)
        groups = np.repeat([0, 1], len(y))
        return QuadraticProgramme(
            _both(limits, -limits), linear=_both(-y, -y), start=_both(start, -start), groups=groups
        )
