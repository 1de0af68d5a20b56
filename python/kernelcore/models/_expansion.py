"""Models whose fit is a weighted sum of kernels."""

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._estimator import KernelEstimator
from .._types import Array, Points
from ..kernels._base import Kernel
from ..kernels._matrix import expand
from ..kernels._special import Precomputed
from ..rkhs import RKHSFunction


class Expansion(KernelEstimator):
    _weights: Points = None  # Under a linear kernel, these may stand for the sums: a row each.

    def _dual_terms(self) -> tuple[Points, Array]:
        return self.X_fit_, np.atleast_2d(self.dual_coef_.T)

    def _terms(self) -> tuple[Points, Array]:
        """The centres, and a row of their coefficients for each output."""
        if self._weights is None:
            return self._dual_terms()
        return self._weights, np.eye(self._weights.shape[0])

    def _evaluate(self, kernel: Kernel, points: Points) -> Array:
        """A row of values for each output, without the intercept."""
        centres, coef = self._terms()
        if isinstance(kernel, Precomputed) and centres.ndim == 2:
            centres = np.arange(centres.shape[0])
        return expand(kernel, points, centres, coef)

    def _regress(self, kernel: Kernel, points: Points) -> Array:
        values = self._evaluate(kernel, points)
        return (values[0] if self.dual_coef_.ndim == 1 else values.T) + self.intercept_

    @property
    def function_(self) -> RKHSFunction:
        """The fitted function without its intercept, if the model has one output."""
        check_is_fitted(self)
        centres, coef = self._terms()
        if len(coef) != 1 or self._choice[0] == "precomputed":
            raise AttributeError(
                "function_ needs one output, and a kernel that is not precomputed."
            )
        return RKHSFunction(*self._resolve(self._choice, centres), coef[0])
