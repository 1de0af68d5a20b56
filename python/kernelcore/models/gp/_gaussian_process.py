"""Gaussian process regression."""

from typing import Any

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.base import MultiOutputMixin, RegressorMixin

from ..._estimator.base import Choice
from ..._estimator.neighbours import warn_if_isolated
from ..._input.blocks import blockwise
from ..._input.forms import is_dask
from ..._input.samples import entries, is_numeric
from ..._input.targets import as_targets
from ..._input.validation import as_count, as_generator, check_choice
from ..._runtime.lapack import eigh
from ..._runtime.limits import require_memory
from ..._runtime.progress import progress
from ..._runtime.types import FLOAT64, Array, Samples
from ..._runtime.warn import quiet, warn
from ...kernels._stationary import RBF
from ...matrices._dense import inner, lengths
from ...matrices._sources import Source
from .._expansion import Expansion
from ._dense import PREDICT_ADVICE, DensePosterior, DenseSolver
from ._prior import Noise, Prior
from ._search_space import Space
from ._solver import Posterior, Solver
from ._tuning import tune


def _scales_of(samples: Samples, targets: Array) -> list[float]:
    """The widest range of a feature, and the targets' mean square and variance.

    One that is of no use is 1.
    """
    numbers = entries(samples) if is_numeric(samples) else np.zeros(0)
    span = np.ptp(numbers, axis=0).max() if numbers.size else 1
    varies = np.ptp(targets, axis=1).any()  # The variance of a constant may be a rounding error.
    sizes = span, np.mean(targets**2), varies * targets.var(axis=1).mean()
    return [float(size) if 1e-200 < float(size) < 1e200 else 1.0 for size in sizes]


def _settle(solver: Solver, prior: Prior, samples: Samples) -> tuple[float, Prior]:
    """The likelihood, and the prior with any jitter that rounding makes necessary."""
    size = prior.source.matrix(samples, FLOAT64).diagonal().max()
    for jitter in (0.0, *(float(size) * 10.0**power for power in range(-13, -5))):
        try:
            value = solver.condition(settled := prior.with_jitter(jitter))
        except np.linalg.LinAlgError:
            continue
        if jitter:
            message = f"The covariance matrix is singular, so {jitter:.1e} was added to the noise."
            warn(message, LinAlgWarning)
        return value, settled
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
        gamma: For named kernels that have it: a number, ``"scale"`` or ``"auto"``.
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

    @quiet
    def fit(self, X: Any, y: Any) -> "GaussianProcess":
        """Fit to one target, or to a column for each of several that share the kernel."""
        check_choice(self.optimize, "optimize", False, True)
        check_choice(self.normalize_y, "normalize_y", False, True)
        search = as_count(self.n_restarts, "n_restarts", 0), as_count(self.max_iter, "max_iter")
        choice, rng = self._choose(), as_generator(self.random_state)
        source, samples = self._training_samples(choice, X)
        n, steps = samples.shape[0], 0
        y, prior = as_targets(y, n), Prior(source, Noise.validated(self.noise, n))
        targets = np.array(y.T, float, order="C", ndmin=2)
        means, scales = np.zeros(len(targets)), np.ones(len(targets))
        if self.normalize_y:
            varies = np.ptp(targets, axis=1) > 0
            means = np.where(varies, targets.mean(axis=1), targets[:, 0])
            scales = np.where(varies, lengths(targets - means[:, None]) / n**0.5, 1)
            targets = (targets - means[:, None]) / scales[:, None]

        space = Space(prior, self.bounds, *_scales_of(samples, targets))
        solver: Solver = DenseSolver(samples, targets)
        with progress(self.verbose, "GaussianProcess") as report:
            if self.optimize and space.free:
                prior, steps = tune(solver, space, *search, rng, report)
            else:  # A search has its own complaints.
                warn_if_isolated(source, source.matrix(samples, FLOAT64))
            value, prior = _settle(solver, prior, samples)

        retained = source.retained(samples, X)
        self._record((prior.source.kernel, {}), X, samples)
        self.kernel_, self.noise_ = prior.source.kernel, prior.noise.variance
        self.log_marginal_likelihood_, self.n_iter_ = value, steps + 1
        self.X_fit_, self._factor, self._scales = retained, solver.state(), scales
        self.dual_coef_ = (solver.coef.T * scales).reshape(y.shape)
        self.intercept_ = means if y.ndim == 2 else means[0]
        return self

    @blockwise
    def _mean(self, X: Any) -> Array:
        return self._regress(*self._test_samples(X))

    def _posterior(self, source: Source) -> Posterior:
        source.require_kernel("A precomputed kernel gives no variance: X lacks k(x, x).")
        return DensePosterior(source, self.X_fit_, self._kept, self._factor)

    def _covariance(self, source: Source, samples: Samples) -> Array:
        """For a target of unit scale. There is room to scale a copy for each target."""
        m = samples.shape[0]
        size = 8 * m * (len(self.dual_coef_) + (1 + len(self._scales)) * m)
        require_memory(size, f"A covariance matrix of {m:,} rows", PREDICT_ADVICE)
        return self._posterior(source).covariance(samples)

    @quiet
    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
        """The mean of f at each row, and if asked its standard deviations or covariance matrix.

        With a column for each target in `y`, each result has a last axis for the targets.
        """
        if return_std and return_cov:
            raise ValueError("Ask for return_std or return_cov, not both.")
        if not (return_std or return_cov):
            return self._mean(X)
        source, samples = self._test_samples(X)
        mean = self._mean(X) if is_dask(X) else self._regress(source, samples)
        scales = self._scales.reshape(self.dual_coef_.shape[1:])
        if return_std:
            deviations = np.sqrt(self._posterior(source).variances(samples))
            return mean, np.multiply.outer(deviations, scales)
        return mean, np.multiply.outer(self._covariance(source, samples), scales**2)

    @quiet
    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Array:
        """Draws of f at the rows of `X`, without noise: shaped like the mean, and then by draw."""
        count, rng = as_count(n_samples, "n_samples"), as_generator(random_state)
        source, samples = self._test_samples(X)
        mean = self._regress(source, samples)
        require_memory(16 * mean.size * count, f"Drawing {count:,} samples", "Draw fewer at once.")
        values, vectors = eigh(
            lambda: self._covariance(source, samples), len(mean), "Draw at fewer rows."
        )
        draws = rng.standard_normal((len(self._scales), count, len(mean)))
        draws *= self._scales[:, None, None] * np.sqrt(np.maximum(values, 0))
        deviations = inner(vectors, draws.reshape(len(self._scales) * count, len(mean)))
        return mean[..., None] + deviations.reshape(*mean.shape, count)
