"""The one-class support vector machine."""

from typing import Any

import numpy as np
from sklearn.base import OutlierMixin

from ..._input.blocks import blockwise
from ..._runtime.types import Array
from ..._runtime.warn import quiet
from ...engines.cpu._programmes import QuadraticProgramme
from ._svm import SupportVectorMachine, Training, as_nu, filled


class OneClassSVM(OutlierMixin, SupportVectorMachine):
    """Novelty detection, which learns a region that holds most of the training samples.

    A new sample x is an inlier if ``Σ a_i k(x_i, x) + b`` is positive, and otherwise an outlier. It
    has the arguments and attributes of scikit-learn's class.

    Args:
        kernel: A kernel object such as ``RBF(2.0)``, a name that `gram` accepts, a function that
            maps two sets of samples to their kernel matrix, or ``"precomputed"`` if `X` holds
            kernel values instead of samples.
        degree: The degree of the ``"polynomial"`` kernel. Other kernels ignore it.
        gamma: The coefficient of a named kernel that has one, as in ``exp(-gamma |x - y|²)`` for
            ``"rbf"``. The default, ``"scale"``, means 1 / (n_features * X.var()). It may also be a
            number, or ``"auto"`` for 1 / n_features.
        coef0: The constant term of the ``"polynomial"`` and ``"sigmoid"`` kernels.
        tol: The solver stops when the optimality (KKT) conditions hold to within this tolerance. If
            the margin is below 1, it is reduced in proportion.
        nu: A number in (0, 1]. About this share of the training samples fall outside the region,
            and at least this share are support vectors.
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
        offset_: The score at the edge of the region, which is ``-intercept_``.
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: float = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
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
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter

    @quiet
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "OneClassSVM":
        """Find the region that holds most of the samples.

        Args:
            X: The training samples, one in each row. With ``kernel="precomputed"``, pass their
                square Gram matrix instead.
            y: Ignored. It is accepted so that the estimator fits in a pipeline.
            sample_weight: A non-negative weight for each sample. Samples of weight zero are left
                out. The default, None, gives every sample a weight of 1.

        Returns:
            The fitted estimator.
        """
        data = Training(self, X, sample_weight)
        start = filled(as_nu(self.nu) * data.weights.sum(), data.weights)
        problem = QuadraticProgramme(data.weights, start=start, relative_to_margin=True)
        self._fit_one(data, data.centring(penalty=None, sums_to_zero=False), problem)
        self.offset_ = -self.intercept_
        return self

    @blockwise
    def score_samples(self, X: Any) -> Array:
        """Return ``Σ a_i k(x_i, x)`` for each row x of `X`. Typical samples score higher."""
        return self._evaluate(*self._test_samples(X))[0]

    @quiet
    def decision_function(self, X: Any) -> Array:
        """Return the score of each row of `X` minus `offset_`, which is negative for outliers."""
        return self.score_samples(X) - self.offset_[0]

    def predict(self, X: Any) -> Array:
        """Return 1 for each row of `X` that is an inlier, and -1 for each outlier."""
        return np.where(self.decision_function(X) > 0, 1, -1)
