"""Gaussian process regression."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin, clone

from ..._estimator.base import Choice
from ..._input.blocks import blockwise
from ..._input.forms import is_dask
from ..._input.samples import cast, concatenate, shown_like
from ..._input.targets import as_targets, as_weights
from ..._input.validation import as_count, as_generator, check_choice
from ..._runtime.progress import progress
from ..._runtime.types import FLOAT64, Array, Samples
from ..._runtime.warn import quiet
from ...kernels._base import Kernel
from ...kernels._stationary import RBF
from ...kernels._translated import for_process
from ...linalg._bordered import BorderedFactor
from ...matrices._dense import inner
from ...matrices._kept import KeptPoints
from ...matrices._sources import Source
from .._expansion import Expansion
from ._fitting import Settings, fit_process
from ._forecast import DenseForecast, FittedTrend, mean_gradients, std_gradients
from ._kriging import NeighbourForecast
from ._posterior import Posterior, trend_loadings
from ._prior import Noise
from ._search_space import Space
from ._state import Training, fitted_state, pose
from ._trend import Design, check_trend, reads_features
from ._updating import extend, recovered_training

# A model with neighbours that was small enough to be dense draws at up to this many rows exactly.
_MOST_DENSE_DRAWS = 2000


class GaussianProcess(MultiOutputMixin, RegressorMixin, Expansion):
    """Regression with error bars: y is a Gaussian process f plus independent noise.

    It computes in float64, in the memory of one n x n matrix, or with `neighbors` in time and
    memory that are linear in the rows.

    Args:
        kernel: The covariance of f, whose parameters are where the search starts. None means
            ``1.0 * RBF(1.0)``. Also one of scikit-learn's kernels, a name, ``"precomputed"``, or a
            function of two samples.
        noise: The variance of the noise. Zero, or one for each row, stays fixed.
        optimize: Whether to maximise the likelihood over the kernel's parameters and the noise.
        normalize_y: Whether to model each target less its mean and over its standard deviation.
            The kernel, the noise and the likelihood are then in those units.
        neighbors: Use Vecchia's approximation, in which each row depends on this many others that
            lie near it. 30 is a good start. None, or at least n - 1, gives the exact process.
        exact_mean: With `neighbors`, solve for the exact mean under the fitted parameters, as
            `KernelRidge` does. Variances and draws still come from the neighbours.
        trend: A mean with unknown coefficients, which is part of f: ``"constant"``, ``"linear"``,
            ``"quadratic"``, or a function from samples to a design matrix. It is estimated by
            generalised least squares, and the variances include its uncertainty.
        bounds: ``(low, high)`` or ``"fixed"``, by name: ``"noise"``, or a name in the kernel's
            `get_params`. By default a parameter may go 1e5 times beyond its start, 1 and the
            data's scale. Matérn's `nu` moves only if it is bounded here. A degree, or a value
            not above 0, never moves. scikit-learn's kernels bring their own default bounds.
        n_restarts: Further searches, from random points within a factor of 100 of the start.
        max_iter: The most steps of one search.
        gamma: For named kernels that have it: a number, ``"scale"`` or ``"auto"``.
        degree: For the named polynomial kernel.
        coef0: For named kernels that have it.
        kernel_params: Keyword arguments for a kernel given as a function, or as ``"matern"``.
        random_state: Seeds the restarts.
        verbose: Show a progress bar.

    Attributes:
        kernel_: The fitted kernel.
        noise_: The fitted noise variance.
        log_marginal_likelihood_: At those and at `trend_coef_`, summed over the targets.
        dual_coef_: The coefficients of the kernels in the mean, shaped like `y`. With `neighbors`,
            this and `function_` need `exact_mean`. Neither includes the trend.
        trend_coef_: A row for each term of the trend, in the units of `X` and `y`. Named terms come
            as in `PolynomialFeatures`: 1, the features, and their products. A term that repeats
            others gets 0.
        intercept_: Each target's mean under `normalize_y`, and otherwise 0.
        X_fit_: The training samples.
        n_iter_: The number of points on the path of the best search.
    """

    # What `fitted_state` adds. The defaults are those of a dense model without a trend.
    _near: Any = None
    _centres: Samples = None  # If they are fewer than the rows of `X_fit_`.
    _design: dict[str, Any] | None = None
    _trend_factor: Any = None
    _border: Array | None = None  # The rows that `update` has put below `_factor`.
    _training: dict[str, Any] | None = None  # Formats 1 to 4 lack it.

    def __init__(
        self,
        kernel: Any = None,
        noise: Any = 1.0,
        optimize: bool = True,
        normalize_y: bool = False,
        *,
        neighbors: int | None = None,
        exact_mean: bool = False,
        trend: Any = None,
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
        self.neighbors = neighbors
        self.exact_mean = exact_mean
        self.trend = trend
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

    def _own_copy(self, kernel: Any) -> Kernel:
        return for_process(clone(kernel))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"neighbors": None, "exact_mean": False, "trend": None, **state})
        if "dual_coef_" in state and "trend_coef_" not in state:  # Formats 1 and 2.
            self.trend_coef_ = np.empty((0, *self.dual_coef_.shape[1:]))

    def _settings(self) -> Settings:
        for name in ("optimize", "normalize_y", "exact_mean"):
            check_choice(getattr(self, name), name, False, True)
        check_trend(self.trend)
        return Settings(
            neighbours=None if self.neighbors is None else as_count(self.neighbors, "neighbors"),
            exact_mean=self.exact_mean,
            optimize=self.optimize,
            restarts=as_count(self.n_restarts, "n_restarts", 0),
            most_steps=as_count(self.max_iter, "max_iter"),
            rng=as_generator(self.random_state),
        )

    @quiet
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "GaussianProcess":
        """Fit to one target, or to a column for each of several that share the kernel.

        A row's noise is ``noise / sample_weight``, and a row of weight 0 is left out.
        """
        settings, choice = self._settings(), self._choose()
        source, samples = self._training_samples(choice, X, sample_weight)
        if reads_features(self.trend):
            source.require_kernel('A precomputed X has no features, so trend can be "constant".')
        n = samples.shape[0]
        y, noise = as_targets(y, n), Noise.validated(self.noise, n)
        weights = as_weights(sample_weight, n)
        training = Training(y.astype(float), weights.copy(), self.normalize_y, self.exact_mean)
        observations, prior = pose(source, samples, training, noise, self.trend)
        space = Space(prior, self.bounds, *observations.sizes(source.stretch))
        with progress(self.verbose, "GaussianProcess") as report:
            fit = fit_process(observations, space, settings, report)

        state = fitted_state(fit, observations, training, noise)
        state["X_fit_"], state["n_iter_"] = source.retained(samples, X), fit.steps + 1
        self._record((fit.prior.source.kernel, {}), X, samples)
        self._adopt_state(state | {"kernel_": fit.prior.source.kernel})
        return self

    def _adopt_state(self, state: dict[str, Any]) -> None:
        self.__dict__.pop("dual_coef_", None)
        self.__dict__.update(state)
        self._reset_derived()

    def _training_data(self, source: Source, samples: Samples) -> Training:
        if self._training is not None:
            return Training(**self._training)
        if self._near is not None or self._centres is not None:
            raise ValueError(
                "This model was stored by a release that did not keep its targets. Fit it again."
            )
        return recovered_training(self, source, samples)

    @quiet
    def update(self, X: Any, y: Any, *, sample_weight: Any = None) -> "GaussianProcess":
        """Add rows under the fitted kernel and noise. The result is that of a fit to all rows.

        The dense factor gains a row in O(n²). With `neighbors`, all rows are conditioned again.
        """
        source, added = self._test_samples(X)
        source.require_kernel("A precomputed X lacks the kernel among the new rows. Fit again.")
        if np.ndim(self.noise_):
            raise ValueError(
                "update needs one noise for all rows, and this model has one for each. Fit with "
                "sample_weight instead, or fit again."
            )
        m, old = added.shape[0], source.samples(self.X_fit_, "X_fit_")
        if m == 0 and np.size(y) == 0:
            return self
        weights = as_weights(sample_weight, m, may_all_be_zero=True)
        training = self._training_data(source, old).extended(as_targets(y, m), weights)
        samples, noise = concatenate([old, added]), Noise(self.noise_)
        trend = self._design and self._design["kind"]
        observations, prior = pose(source, samples, training, noise, trend)
        fit = None
        if self._near is None and weights.any():
            with suppress(np.linalg.LinAlgError):  # A whole fit then finds the jitter, and warns.
                fit = extend(self._dense_factor(), observations, prior)
        if fit is None:
            count = self._near and self._near["count"]
            settings = Settings(count, training.exact_mean, optimize=False)
            fit = fit_process(observations, Space(prior, None), settings, lambda *_: None)
        state = fitted_state(fit, observations, training, noise)
        self._adopt_state(state | {"X_fit_": shown_like(samples, self.X_fit_)})
        return self

    def _dual_terms(self) -> tuple[Samples, Array]:
        if not hasattr(self, "dual_coef_"):
            raise AttributeError("With neighbors, function_ and dual_coef_ need exact_mean=True.")
        return super()._dual_terms()

    def _shaped(self, columns: Array) -> Array:
        """Given a last axis for the targets, which it keeps if y had one."""
        return columns if np.ndim(self.intercept_) else columns[..., 0]

    def _design_at(self, samples: Samples) -> Array:
        if self._design is None:
            return np.empty((samples.shape[0], 0))
        return Design(**self._design).columns(cast(samples, FLOAT64))

    def _spread_centres(self) -> tuple[Samples, KeptPoints]:
        if self._centres is None:
            return self.X_fit_, self._kept
        return self._centres, self._derive("centres", KeptPoints)

    def _dense_factor(self) -> BorderedFactor:
        return BorderedFactor(self._factor, self._border)

    def _from_factor(self, source: Source, samples: Samples) -> DenseForecast:
        return DenseForecast(source, *self._spread_centres(), self._dense_factor(), samples)

    def _from_neighbours(
        self, source: Source, samples: Samples, correlated: bool = False
    ) -> NeighbourForecast:
        index = source.fitted_index(*self._spread_centres())
        return NeighbourForecast(index, samples, correlated, **self._near)

    def _mean_at(
        self, source: Source, samples: Samples, near: NeighbourForecast | None = None
    ) -> Array:
        if hasattr(self, "dual_coef_"):
            mean = self._regress(source, samples)
        else:
            means = (near or self._from_neighbours(source, samples)).means
            mean = self._shaped(means[:, : len(self._scales)] * self._scales) + self.intercept_
        if (design := self._design_at(samples)).size:
            mean += self._shaped(inner(design, cast(self._trend_coef, FLOAT64)) * self._scales)
        return mean

    @blockwise
    def _mean(self, X: Any) -> Array:
        return self._mean_at(*self._test_samples(X))

    def _posterior(
        self, source: Source, samples: Samples, near: NeighbourForecast | None
    ) -> Posterior:
        source.require_kernel("A precomputed kernel gives no variance: X lacks k(x, x).")
        design = self._design_at(samples)
        if near is not None:
            design -= near.means[:, len(self._scales) :]
            return Posterior(near, trend_loadings(design, self._trend_factor), self._scales)
        dense = self._from_factor(source, samples)
        if design.size:
            design -= dense.expansions(self._design_coef)
        return Posterior(dense, trend_loadings(design, self._trend_factor), self._scales)

    def _noise_of_new_rows(self) -> float:
        if np.ndim(self.noise_):
            raise ValueError(
                "include_noise needs one noise for all rows, and this model has one for each. Add "
                "the noise of the new rows to the variances, or fit with sample_weight."
            )
        return self.noise_

    @quiet
    def predict(
        self,
        X: Any,
        return_std: bool = False,
        return_cov: bool = False,
        *,
        include_noise: bool = False,
    ) -> Any:
        """The mean of f at each row, and if asked its standard deviations or covariance matrix.

        With a column for each target in `y`, each result has a last axis for the targets. With
        `neighbors`, rows of `X` in a gap among the training samples inform each other, so their
        results depend a little on the other rows of the call. An exact mean does not.

        Args:
            X: The new samples.
            return_std: Also return the standard deviations.
            return_cov: Also return the covariance matrix.
            include_noise: Give the spread of new observations of weight 1, rather than that of f.
        """
        check_choice(include_noise, "include_noise", False, True)
        if return_std and return_cov:
            raise ValueError("Ask for return_std or return_cov, not both.")
        if not (return_std or return_cov):
            return self._mean(X)
        source, samples = self._test_samples(X)
        noise = self._noise_of_new_rows() if include_noise else 0
        near = (
            self._from_neighbours(source, samples, bool(return_cov))
            if self._factor is None
            else None
        )
        mean = self._mean(X) if is_dask(X) else self._mean_at(source, samples, near)
        posterior, scales = self._posterior(source, samples, near), self._shaped(self._scales)
        if return_std:
            return mean, np.multiply.outer(np.sqrt(posterior.variances() + noise), scales)
        covariance = posterior.covariance()
        np.einsum("ii->i", covariance)[:] += noise
        return mean, np.multiply.outer(covariance, scales**2)

    @quiet
    def predict_gradient(self, X: Any, return_std: bool = False) -> Any:
        """The gradient in `X` of the mean of f, and if asked that of its standard deviation.

        Each has a row for each sample and a column for each feature, and then an axis for the
        targets if `y` had one. Where the standard deviation is 0, so is its gradient. Kernels and
        trends in Python have none, and with `neighbors` only an exact mean has.
        """
        source, samples = self._test_samples(X)
        if not hasattr(self, "dual_coef_") or (return_std and self._factor is None):
            raise ValueError(
                "A forecast from neighbors jumps where they change, and has no gradient. Fit with "
                "neighbors=None, or with exact_mean=True for the gradient of the mean."
            )
        means, trend = mean_gradients(source, self.X_fit_, samples, self._dual_terms()[1]), None
        if self._design is not None and self._trend_coef.size:
            design, wide = Design(**self._design), cast(samples, FLOAT64)
            for i, coef in enumerate(self._trend_coef * self._scales[:, None]):
                means[..., i] += design.gradient(wide, coef[None])
            if return_std:
                solved = cast(self._design_coef, FLOAT64)
                trend = FittedTrend(design, solved, BorderedFactor(self._trend_factor))
        if not return_std:
            return self._shaped(means)
        stds = std_gradients(self._from_factor(source, samples), trend)
        return self._shaped(means), np.multiply.outer(stds, self._shaped(self._scales))

    @quiet
    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Array:
        """Draws of f at the rows of `X`, without noise: shaped like the mean, and then by draw."""
        count, rng = as_count(n_samples, "n_samples"), as_generator(random_state)
        source, samples = self._test_samples(X)
        is_large = bool(self._near) and samples.shape[0] > _MOST_DENSE_DRAWS
        is_near = self._factor is None or is_large
        near = self._from_neighbours(source, samples, correlated=True) if is_near else None
        mean = self._mean_at(source, samples, near)
        draws = self._posterior(source, samples, near).deviations(count, rng)
        draws = draws.reshape(*mean.shape, count)
        draws += mean[..., None]
        return draws
