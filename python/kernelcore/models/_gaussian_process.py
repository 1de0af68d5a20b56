"""Gaussian process regression."""

import warnings
from typing import Any

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.base import MultiOutputMixin, RegressorMixin

from .._blocks import blockwise
from .._estimator import Choice, as_targets, kept
from .._limits import require_memory
from .._native import core
from .._progress import progress
from .._types import FLOAT64, Array, Points
from .._validation import as_columns, as_count, as_generator, as_number, check_choice
from ..kernels._base import Kernel
from ..kernels._matrix import KernelMatrix
from ..kernels._points import cast, entries, is_numeric
from ..kernels._special import Precomputed
from ..kernels._stationary import RBF
from ..linalg._dense import inner, lengths, row_dots
from ..linalg._eigen import eigh
from ..linalg._likelihood import Likelihood
from ._expansion import Expansion
from ._search_space import Space
from ._tuning import tune

_ADVICE = "Predict fewer rows at once, or ask for return_std."
_ROWS = 1536


def _as_noise(noise: Any, n: int) -> float | Array:
    if np.ndim(noise) == 0:
        return as_number(noise, "noise", 0)
    variances = as_columns(noise, "noise", n).astype(float)
    if variances.ndim != 1 or variances.min() < 0:
        raise ValueError("noise must be a variance of at least 0, or one for each row.")
    return variances


def _scales_of(points: Points, targets: Array) -> list[float]:
    """The widest range of a feature, and the targets' mean square. Each is 1 if of no use."""
    with np.errstate(all="ignore"):
        numbers = entries(points) if is_numeric(points) else np.zeros(0)
        sizes = np.ptp(numbers, axis=0).max() if numbers.size else 1, np.mean(targets**2)
    return [float(size) if 1e-200 < float(size) < 1e200 else 1.0 for size in sizes]


def _settle(likelihood: Likelihood, kernel: Kernel, noise: Any) -> tuple[float, float | Array]:
    """The likelihood, and the noise with any jitter that rounding makes necessary."""
    size = KernelMatrix.of(kernel, FLOAT64, likelihood.points).diagonal().max()
    for jitter in (0.0, *(float(size) * 10.0**power for power in range(-13, -5))):
        try:
            value = likelihood.value(kernel, noise + jitter)
        except np.linalg.LinAlgError:
            continue
        if jitter:
            message = f"The covariance matrix is singular, so {jitter:.1e} was added to the noise."
            warnings.warn(message, LinAlgWarning, stacklevel=3)
        return value, noise + jitter
    raise np.linalg.LinAlgError(
        "The covariance matrix is not positive definite. Raise noise, or see check_psd."
    )


class GaussianProcess(MultiOutputMixin, RegressorMixin, Expansion):
    """Regression with error bars: y is a Gaussian process f plus independent noise.

    It computes in float64, in the memory of one n x n matrix. Predicted variances are those of f.
    Add `noise_` for those of a new observation.

    Args:
        kernel: The covariance of f, whose parameters are where the search starts. None means
            ``1.0 * RBF(1.0)``. Also a name, ``"precomputed"``, or a function of two samples.
        noise: The variance of the noise. Zero, or one for each row, stays fixed.
        optimize: Whether to maximise the likelihood over the kernel's parameters and the noise.
        normalize_y: Whether to model each target less its mean and over its standard deviation.
            The kernel, the noise and the likelihood are then in those units.
        bounds: ``(low, high)`` or ``"fixed"``, by name: ``"noise"``, or a name in the kernel's
            `get_params`. By default a parameter may go 1e5 times beyond its start, 1 and the
            data's scale. Matérn's `nu` moves only if it is bounded here. A degree, or a value
            not above 0, never moves.
        n_restarts: Further searches, from random points within a factor of 100 of the start.
        max_iter: The most steps of one search.
        gamma: For named kernels that have it.
        degree: For the named polynomial kernel.
        coef0: For named kernels that have it.
        kernel_params: Keyword arguments for a kernel given as a function.
        random_state: Seeds the restarts.
        verbose: Show a progress bar.

    Attributes:
        kernel_: The fitted kernel.
        noise_: The fitted noise variance.
        log_marginal_likelihood_: At those, summed over the targets.
        dual_coef_: The coefficients of the mean, shaped like `y`.
        intercept_: Each target's mean under `normalize_y`, and otherwise 0.
        X_fit_: The training samples.
        n_iter_: The number of points on the path of the best search.
    """

    def __init__(
        self,
        kernel: Any = None,
        noise: Any = 1.0,
        optimize: bool = True,
        normalize_y: bool = False,
        *,
        bounds: dict[str, Any] | None = None,
        n_restarts: int = 0,
        max_iter: int = 500,
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.kernel = kernel
        self.noise = noise
        self.optimize = optimize
        self.normalize_y = normalize_y
        self.bounds = bounds
        self.n_restarts = n_restarts
        self.max_iter = max_iter
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.random_state = random_state
        self.verbose = verbose

    def _choose(self) -> Choice:
        return (1.0 * RBF(), {}) if self.kernel is None else super()._choose()

    def fit(self, X: Any, y: Any) -> "GaussianProcess":
        """Fit to one target, or to a column for each of several that share the kernel."""
        check_choice(self.optimize, "optimize", False, True)
        check_choice(self.normalize_y, "normalize_y", False, True)
        search = as_count(self.n_restarts, "n_restarts", 0), as_count(self.max_iter, "max_iter")
        choice, rng = self._choose(), as_generator(self.random_state)
        kernel, points = self._training_points(choice, X)
        n, steps = points.shape[0], 0
        y, noise = as_targets(y, n), _as_noise(self.noise, n)
        targets = np.array(y.T, float, order="C", ndmin=2)
        means, scales = np.zeros(len(targets)), np.ones(len(targets))
        if self.normalize_y:
            varies = np.ptp(targets, axis=1) > 0
            means = np.where(varies, targets.mean(axis=1), targets[:, 0])
            scales = np.where(varies, lengths(targets - means[:, None]) / n**0.5, 1)
            targets = (targets - means[:, None]) / scales[:, None]

        space = Space(kernel, noise, self.bounds, *_scales_of(points, targets))
        likelihood = Likelihood(cast(points, FLOAT64), targets)
        with progress(self.verbose, "GaussianProcess") as report, np.errstate(all="ignore"):
            if self.optimize and space.sizes:
                kernel, noise, steps = tune(likelihood, space, *search, rng, report)
            value, noise = _settle(likelihood, kernel, noise)

        self._record(choice if isinstance(kernel, Precomputed) else (kernel, {}), X, points)
        self.kernel_, self.noise_ = self._choice[0], noise
        self.log_marginal_likelihood_, self.n_iter_ = value, steps + 1
        self.X_fit_, self._factor, self._scales = kept(kernel, points), likelihood.factor.L, scales
        self.dual_coef_ = (likelihood.coef.T * scales).reshape(y.shape)
        self.intercept_ = means if y.ndim == 2 else means[0]
        return self

    @blockwise
    def _mean(self, X: Any) -> Array:
        return self._regress(*self._test_points(X))

    def _explained(self, kernel: Kernel, points: Points) -> Array:
        """Rows whose inner products are the covariance that the training samples remove."""
        rows = KernelMatrix.of(kernel, FLOAT64, points, self.X_fit_).dense(_ADVICE)
        core.solve_triangular(cast(self._factor, FLOAT64), False, rows)
        return rows

    def _spread(self, X: Any, whole: bool) -> Array:
        """The variances or the covariance matrix, for a target of unit scale."""
        kernel, points = self._test_points(X)
        if isinstance(kernel, Precomputed):
            raise ValueError("A precomputed kernel gives no variance: X lacks k(x, x).")
        prior, m = KernelMatrix.of(kernel, FLOAT64, points), points.shape[0]
        variances = prior.diagonal()
        if not whole:
            for start in range(0, m, _ROWS):
                rows = self._explained(kernel, points[start : start + _ROWS])
                variances[start : start + _ROWS] -= row_dots(rows, rows)
            return np.maximum(variances, 0)
        size = 8 * m * (len(self._factor) + (1 + len(self._scales)) * m)
        require_memory(size, f"A covariance matrix of {m:,} rows", _ADVICE)
        covariance, rows = prior.dense(_ADVICE), self._explained(kernel, points)
        core.multiply_add(-1, rows, rows, covariance, False)
        np.fill_diagonal(covariance, np.maximum(variances - row_dots(rows, rows), 0))
        return covariance

    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
        """The mean of f at each row, and if asked its standard deviations or covariance matrix.

        With a column for each target in `y`, each result has a last axis for the targets.
        """
        if return_std and return_cov:
            raise ValueError("Ask for return_std or return_cov, not both.")
        mean = self._mean(X)
        if not (return_std or return_cov):
            return mean
        scales = self._scales.reshape(self.dual_coef_.shape[1:])
        if return_std:
            return mean, np.multiply.outer(np.sqrt(self._spread(X, False)), scales)
        return mean, np.multiply.outer(self._spread(X, True), scales**2)

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Array:
        """Draws of f at the rows of `X`, without noise: shaped like the mean, and then by draw."""
        count, rng = as_count(n_samples, "n_samples"), as_generator(random_state)
        mean = np.asarray(self._mean(X))
        require_memory(16 * mean.size * count, f"Drawing {count:,} samples", "Draw fewer at once.")
        values, vectors = eigh(lambda: self._spread(X, True), len(mean), "Draw at fewer rows.")
        draws = rng.standard_normal((len(self._scales), count, len(mean)))
        draws *= self._scales[:, None, None] * np.sqrt(np.maximum(values, 0))
        deviations = inner(vectors, draws.reshape(len(self._scales) * count, len(mean)))
        return mean[..., None] + deviations.reshape(*mean.shape, count)
