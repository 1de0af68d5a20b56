"""scikit-learn's `GaussianProcessRegressor`."""

from copy import copy
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.gaussian_process import kernels

from ...._estimator.neighbours import warn_if_isolated
from ...._estimator.seeds import generator_like_sklearn
from ...._estimator.targets import MultiRegressor, records_targets
from ...._input.blocks import blockwise
from ...._input.samples import cast
from ...._input.targets import as_targets
from ...._input.validation import as_count, check_choice
from ...._runtime.errors import NotDefinite
from ...._runtime.interrupt import interruptible
from ...._runtime.limits import require_memory
from ...._runtime.types import FLOAT64, Array, Samples
from ...._runtime.warn import quiet, warn
from ....engines._protocol import all_entries
from ....kernels._translated import DEFAULT_BOUNDS
from ....matrices._dense import finite
from ....matrices._sources import Source
from ....optimise._lbfgs import lbfgs, trouble_of
from ....optimise._space import Space
from .._observations import Observations
from .._process import Process
from ..inference._dense import DenseEvidence, DenseInference
from ..likelihoods._gaussian import Gaussian
from ..likelihoods._likelihood import NOISE
from ..posterior._dense import DensePosterior
from ..posterior._posterior import PREDICT_ADVICE, KernelSum
from ._adapter import Adapter, as_choice, as_given, check_kernel, check_vectors
from ._theta_search import Options, tuned_process

# Draws at fewer rows, and of fewer values, are too quick to need interrupting by Ctrl-C.
_MANY_DRAWN_ROWS, _MANY_DRAWN_VALUES = 500, 1 << 20


def _by_target(values: Array) -> Array:
    """Drop the last axis, which counts the targets, if there is only one target."""
    return values[..., 0] if values.shape[-1] == 1 else values


class GaussianProcessRegressor(MultiRegressor, Adapter):
    """Gaussian process regression, with scikit-learn's arguments, attributes and results.

    All arithmetic is in float64, and the model stores the whole n x n covariance matrix. Before
    `fit` is called, it predicts and draws from the prior. Use `GaussianProcess` if you need trends,
    sample weights, updates, or more samples than that matrix allows.

    scikit-learn's kernels are tuned within their own bounds, which are 1e-5 to 1e5 unless you set
    them. kernelcore's kernels have wide bounds that follow from the data. The search ends where
    scikit-learn's does, unless a start from the data leads to a clearly likelier optimum.

    Args:
        kernel: One of scikit-learn's kernels, or one of kernelcore's. Its parameters are the
            first start of the search. The default, None, means ``ConstantKernel() * RBF()``.
        alpha: The variance of the noise, as one number or as one for each sample. It is not tuned,
            and the default is only large enough to guard against rounding. To learn the noise, add
            a `WhiteKernel` to the kernel.
        optimizer: How to tune the kernel. The default is that search, and None keeps the kernel as
            it is. In place of the search, you can pass a function ``optimizer(cost, theta,
            bounds)`` that returns the best theta and its cost. There, ``cost(theta,
            eval_gradient=True)`` returns the negative log marginal likelihood and its gradient.
        n_restarts_optimizer: The number of further searches, of which the best is kept. Each starts
            at a random point within the bounds. For kernelcore's kernels, that point also lies
            within a factor of 100 of the given values.
        normalize_y: Whether to subtract each target's mean and divide by its standard deviation
            before fitting. Predictions are still in the units of `y`.
        copy_X_train: Whether to keep a copy of the samples. If False, the model may refer to your
            array, and changing that array then changes its predictions.
        n_targets: The number of targets in predictions and draws from the prior. The default, None,
            means one. If it is set, the `y` passed to `fit` must have that many targets.
        random_state: A seed or a NumPy generator for the restarts. The default, None, uses NumPy's
            global random state.
        n_jobs: Has no effect. The restarts run in turn, each on all threads.

    Attributes:
        kernel_: The kernel with its fitted parameters. It is the same kind of object as `kernel`.
        X_train_: The training samples.
        y_train_: The training targets, which are normalised if `normalize_y` is set.
        L_: The lower Cholesky factor of the training covariance matrix, including the noise.
        alpha_: The coefficient of each training sample in the predictive mean, in the units of
            `y_train_`.
        log_marginal_likelihood_value_: The log marginal likelihood at `kernel_`, summed over the
            targets.
    """

    def __init__(
        self,
        kernel: Any = None,
        *,
        alpha: Any = 1e-10,
        optimizer: Any = "fmin_l_bfgs_b",
        n_restarts_optimizer: int = 0,
        normalize_y: bool = False,
        copy_X_train: bool = True,
        n_targets: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.alpha = alpha
        self.optimizer = optimizer
        self.n_restarts_optimizer = n_restarts_optimizer
        self.normalize_y = normalize_y
        self.copy_X_train = copy_X_train
        self.n_targets = n_targets
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _count_targets(self) -> int | None:
        return None if self.n_targets is None else as_count(self.n_targets, "n_targets")

    def _overrides(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(GaussianProcessRegressor, method)

    def _constrained_optimization(self, obj_func: Any, initial_theta: Array, bounds: Array) -> Any:
        """scikit-learn's name, which subclasses override to set the optimiser's options."""
        if callable(self.optimizer):
            return self.optimizer(obj_func, initial_theta, bounds=bounds)
        end = lbfgs(obj_func, initial_theta, bounds)
        if end.status:
            warn(trouble_of(end), ConvergenceWarning)
        return end.x, end.fun

    def _posed(
        self, source: Source, observations: Observations
    ) -> tuple[DenseInference, Process, Space]:
        alpha = np.ravel(self.alpha)[0] if np.size(self.alpha) == 1 else self.alpha
        process = Process(source, Gaussian.validated(alpha, observations.rows, "alpha"))
        # Scripts rely on any positive pivot being accepted.
        inference = DenseInference(observations, refuses_rounding=False)
        return inference, process, Space(process.parameters(), {NOISE: "fixed"})

    def _tuned(
        self, inference: DenseInference, process: Process, space: Space, y: Array, options: Options
    ) -> Process:
        if options.optimizer is None or not space.free:
            return process.with_values({})
        if self._overrides("_constrained_optimization"):
            options.optimizer = lambda cost, theta, bounds: self._constrained_optimization(
                cost, theta, bounds
            )
        overridden = None
        if self._overrides("log_marginal_likelihood"):
            draft = copy(self)
            draft.kernel_ = as_given(self.kernel, process.source.kernel)
            draft.X_train_, draft.y_train_ = inference.observations.samples, y
            overridden = partial(draft.log_marginal_likelihood, clone_kernel=False)
        return tuned_process(self.kernel, inference, process, space, options, overridden)

    @quiet
    @records_targets
    def fit(self, X: Any, y: Any) -> "GaussianProcessRegressor":
        """Tune the kernel unless `optimizer` is None, and condition on the data.

        Args:
            X: The training samples, one in each row.
            y: The targets, of shape (n_samples,) or (n_samples, n_targets). Several targets share
                one kernel.

        Returns:
            The fitted estimator.
        """
        for name in ("normalize_y", "copy_X_train"):
            check_choice(getattr(self, name), name, False, True)
        options = Options.of(self)
        source, samples = self._start(self.kernel, X, DEFAULT_BOUNDS)
        y = as_targets(y, samples.shape[0])
        observations = Observations.of(samples, y, normalize=self.normalize_y)
        if self._count_targets() not in (None, len(observations.targets)):
            raise ValueError(
                "The number of targets seen in `y` is different from the parameter `n_targets`: "
                f"{len(observations.targets)} against {self.n_targets}."
            )
        y_train = observations.targets.T.reshape(y.shape)
        inference, process, space = self._posed(source, observations)
        process = self._tuned(inference, process, space, y_train, options)
        kernel = as_given(self.kernel, process.source.kernel)
        try:
            fit = inference.condition(process)
        except NotDefinite:
            raise np.linalg.LinAlgError(
                f"The kernel, {kernel}, is not returning a positive definite matrix. Raise alpha."
            ) from None
        if self.optimizer is None:
            K = process.source.matrix(observations.samples, FLOAT64, inference.kept)
            warn_if_isolated(process.source, K)

        self._record_columns(X, samples)
        self.kernel_, self.X_train_ = kernel, self._retained(samples, X)
        self.y_train_ = y_train
        assert isinstance(fit.posterior, DensePosterior)
        assert fit.coef is not None
        self.alpha_, self.L_ = fit.coef.T.reshape(y.shape), fit.posterior.factor
        self.log_marginal_likelihood_value_ = np.float64(fit.evidence)
        # Scripts for scikit-learn read these two, although they are private there as well.
        shape = y.shape[1:] if self.normalize_y else -1
        self._y_train_mean = observations.means.reshape(shape)[()]
        self._y_train_std = observations.scales.reshape(shape)[()]
        return self

    @quiet
    def log_marginal_likelihood(
        self, theta: Any = None, eval_gradient: bool = False, clone_kernel: bool = True
    ) -> Any:
        """Return the log marginal likelihood of the training data at some kernel parameters.

        Args:
            theta: The logarithms of the kernel's free parameters. For kernelcore's kernels they
                come in the order in which the kernel prints them, and an angle is given as it is,
                without a logarithm. The default, None, means the parameters of `kernel_`.
            eval_gradient: Whether to return the gradient with respect to `theta` too. This needs a
                `theta` other than None.
            clone_kernel: Whether to leave `kernel_` as it is. If False, it takes on `theta`.

        Returns:
            The log marginal likelihood, or the pair of that and its gradient. It is minus infinity
                if the covariance matrix is not positive definite.
        """

        def make(source: Source, samples: Samples) -> DenseEvidence:
            return DenseEvidence(*self._posed(source, Observations.of(samples, self.y_train_)))

        return self._likelihood_at(make, theta, eval_gradient, clone_kernel)

    def _query(self, X: Any) -> tuple[KernelSum, Samples]:
        """The sum is in the units of `y_train_`."""
        source, samples = self._test_samples(X)
        coef = cast(np.atleast_2d(self.alpha_.T), FLOAT64)
        return KernelSum(source, self.X_train_, self._kept, coef), samples

    def _posterior(self) -> DensePosterior:
        return DensePosterior(np.ravel(self._y_train_std), None, None, self.L_)

    def _in_units(self, means: Array) -> Array:
        return _by_target(means * self._y_train_std + self._y_train_mean)

    @blockwise
    def _mean(self, X: Any) -> Array:
        known, samples = self._query(X)
        return self._in_units(known.at(samples))

    def _prior(self, X: Any, return_std: bool, return_cov: bool) -> Any:
        check_kernel(self.kernel)
        kernel = kernels.RBF() if self.kernel is None else self.kernel
        source, samples = self._resolve((as_choice(kernel)[0]._suited_to(X, None), {}), X)
        check_vectors(kernel, samples)
        each, matrix = np.ones(self._count_targets() or 1), source.matrix(samples, FLOAT64)
        mean = np.zeros((samples.shape[0], len(each))).squeeze()
        if not (return_std or return_cov):
            return mean
        spread = all_entries(matrix, PREDICT_ADVICE) if return_cov else np.sqrt(matrix.diagonal())
        return mean, _by_target(np.multiply.outer(spread, each))

    @quiet
    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
        """Predict the mean at new samples and, if asked, its uncertainty.

        The uncertainty includes the noise of a `WhiteKernel`, but not `alpha`.

        Args:
            X: The new samples, one in each row.
            return_std: Whether to return the standard deviations too.
            return_cov: Whether to return the covariance matrix too. It cannot be combined with
                `return_std`.

        Returns:
            The means, or the pair (means, standard deviations), or the pair (means, covariance
                matrix). With several targets, each array has a last axis for them.
        """
        if return_std and return_cov:
            raise RuntimeError("At most one of return_std or return_cov can be requested.")
        if not self.__sklearn_is_fitted__():
            return self._prior(X, return_std, return_cov)
        if not (return_std or return_cov):
            return self._mean(X)
        known, samples = self._query(X)
        posterior = self._posterior()
        if return_cov:
            means, covariances = posterior.mean_and_covariance(known, samples)
            return self._in_units(means), _by_target(covariances)
        means, variances = posterior.forecast(known, samples).moments(known.coef)
        stds = np.multiply.outer(np.sqrt(variances), posterior.scales)
        return self._in_units(finite(means)), _by_target(stds)

    @quiet
    def predict_gradient(self, X: Any, return_std: bool = False) -> Any:
        """Return the gradient of the predictive mean with respect to the new samples.

        The model must be fitted, and its kernel must not be written in Python.

        Args:
            X: The new samples, one in each row.
            return_std: Whether to return the gradient of the standard deviation too. That gradient
                is 0 wherever the standard deviation is 0.

        Returns:
            The gradient of the mean, or a pair of the two gradients. Each has the shape (n_samples,
                n_features), with a last axis for the targets if there are several.
        """
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("predict_gradient needs a fitted model. Call fit first.")
        known, samples = self._query(X)
        of_mean = _by_target(known.gradient(samples) * np.ravel(self._y_train_std))
        if not return_std:
            return of_mean
        return of_mean, _by_target(self._posterior().std_gradient(known, samples))

    @quiet
    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Array:
        """Draw random functions from the posterior, or from the prior before `fit`.

        Args:
            X: The samples at which to evaluate the functions, one in each row.
            n_samples: The number of functions to draw.
            random_state: A seed, a NumPy generator, or None for NumPy's global random state. The
                default is the seed 0, so repeated calls give the same draws.

        Returns:
            An array with the shape of the predicted means, and a last axis for the draws.
        """
        count, rng = as_count(n_samples, "n_samples"), generator_like_sklearn(random_state)
        mean, covariance = self.predict(X, return_cov=True)
        m, advice = len(covariance), "Draw at fewer rows, or use GaussianProcess with neighbors."
        size = 8 * (6 * m * m + 3 * mean.size * count)
        require_memory(size, f"Drawing {count:,} samples at {m:,} rows", advice)
        means, covariances = np.reshape(mean, (m, -1)).T, np.atleast_3d(covariance)

        def draw() -> list[Array]:
            """NumPy's way is slow, but a seed then gives what it gives in scikit-learn."""
            each = zip(means, np.moveaxis(covariances, -1, 0), strict=True)
            return [rng.multivariate_normal(*moments, count).T for moments in each]

        is_long = m >= _MANY_DRAWN_ROWS or mean.size * count >= _MANY_DRAWN_VALUES
        draws = interruptible(draw) if is_long else draw()
        return np.stack(draws, axis=1) if len(draws) > 1 else draws[0]
