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
from ...matrices._protocol import QuadraticProgramme
from ._programme import filled, programme
from ._svm import SupportVectorMachine, Training, as_cost, as_nu

_SMALL_RANGE = 0.1
_LEAST_SHARE_OF_TOL = 1e-9  # Below this, rounding errors would keep the gap open.


def _both(up: Array, down: Array) -> Array:
    return np.concatenate([up, down])


class _Regression(RegressorMixin, SupportVectorMachine):
    """Each sample has two variables: one that pulls the function up, and one that pulls it down."""

    def _programme(self, y: Array, limits: Array) -> QuadraticProgramme:
        raise NotImplementedError

    @quiet
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Fit to one target."""
        C, data = as_cost(self.C), Training(self, X, sample_weight)
        y = as_targets(y, data.samples.shape[0])
        y = (y if y.ndim == 1 else column_or_1d(y, warn=True))[data.rows].astype(float)
        middle = np.median(y)
        problem = self._programme(y - middle, C * data.weights)
        # The gap is in the units of y, so targets of a small range need a smaller one.
        data.tol *= min(1, max(np.ptp(y) / _SMALL_RANGE, _LEAST_SHARE_OF_TOL))
        self._fit_one(data, data.centring(), problem)
        self.intercept_ += middle
        return self

    @blockwise
    def predict(self, X: Any) -> Array:
        """The fitted function at each row of `X`."""
        return self._evaluate(*self._test_samples(X))[0] + self.intercept_[0]


class SVR(_Regression):
    """Support vector regression, with the arguments and attributes of scikit-learn's class.

    `kernel` may also be any kernel or name of this library, and `verbose` shows a progress bar.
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
        return programme(_both(limits, -limits), linear=_both(epsilon - y, -epsilon - y))


class NuSVR(_Regression):
    """As `SVR`, with a tube just wide enough to leave the share `nu` of samples outside."""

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
        return programme(
            _both(limits, -limits), linear=_both(-y, -y), start=_both(start, -start), groups=groups
        )
