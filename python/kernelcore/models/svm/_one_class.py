"""The one-class support vector machine."""

from typing import Any

import numpy as np
from sklearn.base import OutlierMixin

from ..._input.blocks import blockwise
from ..._runtime.types import Array
from ..._runtime.warn import quiet
from ._programme import filled, programme
from ._svm import SupportVectorMachine, Training, as_nu


class OneClassSVM(OutlierMixin, SupportVectorMachine):
    """Novelty detection, with the arguments and attributes of scikit-learn's class.

    About the share `nu` of the training samples fall outside. `kernel` may also be any kernel or
    name of this library, and `verbose` shows a progress bar.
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
        """Find the region that holds most of `X`."""
        data = Training(self, X, sample_weight)
        start = filled(as_nu(self.nu) * data.weights.sum(), data.weights)
        problem = programme(data.weights, start=start, relative_to_margin=True)
        self._fit_one(data, data.centring(sums_to_zero=False), problem)
        self.offset_ = -self.intercept_
        return self

    @blockwise
    def score_samples(self, X: Any) -> Array:
        """The higher, the more typical."""
        return self._evaluate(*self._test_samples(X))[0]

    @quiet
    def decision_function(self, X: Any) -> Array:
        """The score less `offset_`, which is negative for outliers."""
        return self.score_samples(X) - self.offset_[0]

    def predict(self, X: Any) -> Array:
        """1 for inliers and -1 for outliers."""
        return np.where(self.decision_function(X) > 0, 1, -1)
