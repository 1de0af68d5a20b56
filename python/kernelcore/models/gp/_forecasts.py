"""What a fitted `GaussianProcess` predicts: its latent function, and observations of that."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from ..._estimator.devices import takes_gpu_arrays
from ..._estimator.targets import MultiRegressor
from ..._input.blocks import blockwise
from ..._input.forms import is_dask
from ..._input.targets import as_offsets, as_targets, as_weights
from ..._input.validation import as_count, as_generator, as_number, check_choice
from ..._runtime.migrations import migrate
from ..._runtime.types import Array, Samples
from ..._runtime.warn import quiet
from ...kernels.tables._reading import require_numbers
from ...matrices._dense import finite
from ...matrices._sources import Source
from .._expansion import Expansion
from ._training import Training
from .likelihoods._binomial import Binomial
from .likelihoods._distribution import Distribution
from .likelihoods._links import IDENTITY, LOGARITHM
from .likelihoods._lognormal import LogNormal
from .likelihoods._tails import MOST_TRUSTED_VARIANCE, tamed
from .posterior._posterior import KernelSum, Posterior
from .prior._trend import reads_features

_NO_VARIANCE = (
    "This forecast needs the variance of f, and a precomputed X lacks k(x, x). Use predict_latent, "
    "or fit with a kernel."
)


def _offsets(offset: Any, samples: Samples) -> Array | float:
    """As a column, since results have an axis for the targets."""
    return 0.0 if offset is None else as_offsets(offset, samples.shape[0])[:, None]


class Forecasts(MultiRegressor, Expansion):
    """Its private methods give arrays a last axis for the targets."""

    _posterior: Posterior
    _training: Training

    def _require_fit(self) -> None:
        super()._require_fit()
        if "likelihood_" not in vars(self):  # A subclass has restored older attributes by itself.
            attributes = dict(vars(self))
            migrate(type(self), attributes)
            self.__dict__.update(attributes)

    def _test_samples(self, X: Any, *, will_join: bool = False) -> tuple[Source, Samples]:
        source, samples = super()._test_samples(X, will_join=will_join)
        if samples is not X and reads_features(self._training.trend):
            require_numbers(source.kernel, X, samples, self.X_fit_)
        return source if self._origin is None else source.about(self._origin), samples

    def _dual_terms(self) -> tuple[Samples, Array]:
        if not hasattr(self, "dual_coef_"):
            raise AttributeError("With neighbors, function_ and dual_coef_ need exact_mean=True.")
        return super()._dual_terms()

    def _query(self, X: Any) -> tuple[KernelSum, Samples]:
        source, samples = self._test_samples(X)
        coef = self._dual_terms()[1] if hasattr(self, "dual_coef_") else None
        return KernelSum(source, self.X_fit_, self._kept, coef, self.intercept_), samples

    def _shaped(self, by_target: Array) -> Array:
        """Drop the last axis if `y` was a vector."""
        return by_target if np.ndim(self.intercept_) else by_target[..., 0]

    @property
    def _has_link(self) -> bool:
        self._require_fit()
        return self._training.likelihood.kind.link is not IDENTITY

    def _distributions(self, weights: Array | float | None = None) -> list[Distribution]:
        """That of each target's new observations, in the units of y."""
        if np.ndim(self.noise_):
            raise ValueError(
                "A new observation needs one noise for all rows, and this model has one for each. "
                "Add the noise of the new rows to the variances of f, or fit with sample_weight."
            )
        likelihood, scales = self._training.likelihood, self._posterior.scales
        if weights is None:  # A lognormal mean depends on it, and weights may be in any unit.
            weights = self._training.typical_weight if likelihood.kind is LogNormal else 1.0
        return [likelihood.for_forecasts(self.noise_ * scale**2, weights) for scale in scales]

    def _by_target(
        self, compute: Callable[..., Any], *arrays: Array, weights: Array | None = None
    ) -> Array:
        """``compute(distribution, *arrays)``, for each target's part of the arrays."""
        found = [
            compute(distribution, *(np.ascontiguousarray(own[..., target]) for own in arrays))
            for target, distribution in enumerate(self._distributions(weights))
        ]
        return np.stack(found, axis=-1)

    def _new_weights(self, sample_weight: Any, rows: int, *, are_whole: bool) -> Array | None:
        """If they `are_whole`, a binomial's trials have to be."""
        if sample_weight is None:
            return None
        weights = as_weights(sample_weight, rows, may_all_be_zero=True)
        are_whole = are_whole and self._training.likelihood.kind is Binomial
        is_bad = (weights == 0) | (are_whole & (weights != np.rint(weights)))
        if is_bad.any():
            wanted = "whole number of trials" if are_whole else "weight"
            raise ValueError(
                f"sample_weight is {weights[is_bad][0]:g} at row {is_bad.argmax()}. A new "
                f"observation needs a positive {wanted}."
            )
        return weights

    def _latent_moments(self, X: Any, offset: Any) -> tuple[Array, Array]:
        known, samples = self._query(X)
        known.source.require_kernel(_NO_VARIANCE)
        offsets = _offsets(offset, samples)
        means, deviations = self._posterior.mean_and_std(known, samples)
        return means + offsets, deviations**2

    def _tamed(self, means: Array, variances: Array) -> tuple[Array, Array]:
        """The moments of f, without its offset, from which those of a mean should follow."""
        is_logarithmic = self._training.likelihood.kind.link is LOGARITHM
        if is_logarithmic and variances.max(initial=0) > MOST_TRUSTED_VARIANCE:
            return tamed(means, variances, self._training.log_rates().max(axis=0))
        return means, variances

    def _eager_latent_mean(self, X: Any, offset: Any) -> Array:
        known, samples = self._query(X)
        offsets = _offsets(offset, samples)
        return self._posterior.mean(known, samples) + offsets

    def _eager_mean(self, X: Any, offset: Any) -> Array:
        if not self._has_link:
            return self._eager_latent_mean(X, offset)
        means, variances = self._tamed(*self._latent_moments(X, None))
        return finite(
            self._by_target(Distribution.mean, means + _offsets(offset, means), variances)
        )

    @blockwise
    def _latent_mean(self, X: Any) -> Array:
        return self._shaped(self._eager_latent_mean(X, None))

    @blockwise
    def _mean(self, X: Any) -> Array:
        return self._shaped(self._eager_mean(X, None))

    def _mean_and_spread(
        self, X: Any, offset: Any, *, is_joint: bool, include_noise: bool
    ) -> tuple[Array, Array]:
        """The spread is a covariance matrix if it `is_joint`, and otherwise standard deviations."""
        query, posterior = self._query(X), self._posterior
        offsets = _offsets(offset, query[1])
        forecast = posterior.mean_and_covariance if is_joint else posterior.mean_and_std
        if not self._has_link:
            noise = 0.0
            if include_noise:
                scatter = self._distributions()[0].scatter(np.zeros(1), np.zeros(1))
                noise = np.asarray(scatter).item() / posterior.scales[0] ** 2
            latent, spread = forecast(*query, noise)
            return latent + offsets, spread

        latent, spread = forecast(*query)
        untamed = np.einsum("iit->it", spread).copy() if is_joint else spread**2
        latent, variances = self._tamed(latent, untamed)
        latent = latent + offsets
        added = self._by_target(_scatter, latent, variances) if include_noise else 0
        if is_joint:
            ratios = np.sqrt(
                np.divide(variances, untamed, np.ones_like(untamed), where=untamed > 0)
            )
            spread *= ratios
            spread *= ratios[:, None]
            spread = self._by_target(Distribution.covariance_of_means, latent, spread)
            np.einsum("iit->it", spread)[:] += added
        else:
            of_means = self._by_target(Distribution.variance_of_mean, latent, variances)
            spread = np.sqrt(finite(of_means + added))
        return finite(self._by_target(Distribution.mean, latent, variances)), spread

    @takes_gpu_arrays
    @quiet
    def predict(
        self,
        X: Any,
        return_std: bool = False,
        return_cov: bool = False,
        *,
        include_noise: bool = False,
        offset: Any = None,
    ) -> Any:
        """Predict the mean of an observation at new samples and, if asked, its uncertainty.

        Under Gaussian or Student's t noise that mean is f. Under the other likelihoods it is the
        rate, probability or amount that f stands for, averaged over the uncertainty of f. Where
        the variance of f is above 9, the moments of exp(f) leave out its far tail. A lognormal
        observation is taken to have the median weight of the training samples, here and elsewhere.

        Args:
            X: The new samples, one in each row. With ``kernel="precomputed"``, pass their kernel
                values against the training samples instead.
            return_std: Whether to return the standard deviations too.
            return_cov: Whether to return the covariance matrix too. It cannot be combined with
                `return_std`, and a precomputed kernel gives neither.
            include_noise: Whether to add the scatter about the mean, so that the uncertainty is
                that of a new observation of weight 1. By default it is that of the mean alone.
            offset: What is added to f at each new sample, as in `fit`. The default, None, adds
                nothing, which gives the rate for an exposure of 1.

        Returns:
            The means, or the pair (means, standard deviations), or the pair (means, covariance
                matrix). If `y` had columns, each array has a last axis for the targets. If `X` is a
                Dask array and there is no offset, the means are a lazy Dask array.
        """
        check_choice(include_noise, "include_noise", False, True)
        if return_std and return_cov:
            raise ValueError("Ask for return_std or return_cov, not both.")
        if not (return_std or return_cov):
            return self._mean(X) if offset is None else self._shaped(self._eager_mean(X, offset))
        mean, spread = self._mean_and_spread(
            X, offset, is_joint=return_cov, include_noise=include_noise
        )
        is_lazy = is_dask(X) and offset is None
        return self._mean(X) if is_lazy else self._shaped(mean), self._shaped(spread)

    @takes_gpu_arrays
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Return the coefficient of determination, R², as a mean over the targets.

        Args:
            X: The samples, one in each row.
            y: Their true targets. The columns of a frame are matched by name with those of the fit.
            sample_weight: A weight for each sample. The default, None, gives each a weight of 1.
            offset: What is added to f at each sample. The default, None, adds nothing.
        """
        if offset is None:
            return super().score(X, y, sample_weight)
        predicted = self.predict(X, offset=offset)
        return float(r2_score(self._in_fitted_order(y), predicted, sample_weight=sample_weight))

    @takes_gpu_arrays
    @quiet
    def predict_latent(self, X: Any, return_std: bool = False, *, offset: Any = None) -> Any:
        """Predict f itself, with its trend: the logarithm of a rate or an amount, or the log-odds.

        Args:
            X: The new samples, as in `predict`.
            return_std: Whether to return the standard deviations too.
            offset: What is added to f at each new sample. The default, None, adds nothing.

        Returns:
            The means, or the pair (means, standard deviations), shaped as in `predict`.
        """
        if return_std:
            known, samples = self._query(X)
            offsets = _offsets(offset, samples)
            means, deviations = self._posterior.mean_and_std(known, samples)
            return self._shaped(means + offsets), self._shaped(deviations)
        if offset is None:
            return self._latent_mean(X)
        return self._shaped(self._eager_latent_mean(X, offset))

    @takes_gpu_arrays
    @quiet
    def predict_interval(
        self, X: Any, coverage: float = 0.95, *, offset: Any = None, sample_weight: Any = None
    ) -> Array:
        """Return the central interval of a new observation at each sample.

        The limits are values that an observation can take: whole counts, shares of the trials, or
        positive amounts. Both belong to the interval, so that of a count covers at least as much as
        was asked for.

        Args:
            X: The new samples, one in each row.
            coverage: The probability of the interval, between 0 and 1.
            offset: What is added to f at each new sample. The default, None, adds nothing.
            sample_weight: The weight of each new observation, which is its trials if it is
                binomial. Counts ignore it. The default, None, means 1.

        Returns:
            An array of shape (n_samples, 2), with the lower and the upper limits. If `y` had
                columns, it has a last axis for the targets.
        """
        coverage = as_number(coverage, "coverage")
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie between 0 and 1, such as 0.95, not {coverage!r}.")
        means, variances = self._latent_moments(X, offset)
        weights = self._new_weights(sample_weight, len(means), are_whole=True)

        def limits(distribution: Distribution, *moments: Array) -> Array:
            levels = (1 - coverage) / 2, (1 + coverage) / 2
            return np.column_stack([distribution.quantiles(level, *moments) for level in levels])

        return self._shaped(self._by_target(limits, means, variances, weights=weights))

    @takes_gpu_arrays
    @quiet
    def log_predictive_density(
        self, X: Any, y: Any, *, offset: Any = None, sample_weight: Any = None
    ) -> Array:
        """Return the log density of each new observation, or its log probability if it is discrete.

        On held-out rows, its mean compares any two kernels, and any two likelihoods that are both
        discrete or both continuous.

        Args:
            X: The new samples, one in each row.
            y: Their observed targets, with the same columns as in `fit`.
            offset: What is added to f at each new sample. The default, None, adds nothing.
            sample_weight: The weight of each observation, as in `predict_interval`.

        Returns:
            A value for each row, with a last axis for the targets if `y` had columns in `fit`.
        """
        means, variances = self._latent_moments(X, offset)
        if not len(means):
            return self._shaped(means)
        observed = as_targets(self._in_fitted_order(y), len(means)).astype(float)
        observed = observed.reshape(len(means), -1)
        if observed.shape != means.shape:
            raise ValueError(f"y has {observed.shape[1]} columns, and had {means.shape[1]} in fit.")
        self._training.likelihood.check(observed, np.ones(len(observed)))
        weights = self._new_weights(sample_weight, len(means), are_whole=False)
        densities = self._by_target(
            lambda own, *arrays: own.log_predictive(*arrays),
            *(observed, means, variances),
            weights=weights,
        )
        return self._shaped(densities)

    @takes_gpu_arrays
    @quiet
    def predict_gradient(self, X: Any, return_std: bool = False) -> Any:
        """Return the gradient of the predictive mean of f with respect to the new samples.

        Under a likelihood with a link, that is the gradient of `predict_latent`. Kernels and trends
        that are written in Python have no gradient. In an approximate model, only the mean has one,
        and only if `exact_mean` is set.

        Args:
            X: The new samples, one in each row.
            return_std: Whether to return the gradient of the standard deviation too. That gradient
                is 0 wherever the standard deviation is 0.

        Returns:
            The gradient of the mean, or a pair of the two gradients. Each has the shape (n_samples,
                n_features), with a last axis for the targets if `y` had columns.
        """
        query = self._query(X)
        of_mean = self._shaped(self._posterior.mean_gradient(*query))
        if not return_std:
            return of_mean
        return of_mean, self._shaped(self._posterior.std_gradient(*query))

    @takes_gpu_arrays
    @quiet
    def sample_y(
        self,
        X: Any,
        n_samples: int = 1,
        random_state: Any = 0,
        *,
        include_noise: bool = False,
        offset: Any = None,
        sample_weight: Any = None,
    ) -> Array:
        """Draw random functions from the posterior, in the units of y.

        Args:
            X: The samples at which to evaluate the functions, one in each row.
            n_samples: The number of functions to draw.
            random_state: A seed, a NumPy generator, or None for fresh random numbers. The default
                is the seed 0, so repeated calls give the same draws.
            include_noise: Whether to draw new observations, such as whole counts. By default the
                draws are of their means, such as rates.
            offset: What is added to f at each sample. The default, None, adds nothing.
            sample_weight: The weight of each new observation, as in `predict_interval`.

        Returns:
            An array with the shape of the predicted means, and a last axis for the draws.
        """
        check_choice(include_noise, "include_noise", False, True)
        count, rng = as_count(n_samples, "n_samples"), as_generator(random_state)
        known, samples = self._query(X)
        offsets = _offsets(offset, samples)
        weights = self._new_weights(sample_weight, samples.shape[0], are_whole=True)
        draws = self._posterior.draws(known, samples, count, rng)
        if offset is not None:
            draws += np.expand_dims(offsets, -1)
        if include_noise or self._has_link:
            for target, distribution in enumerate(self._distributions(weights)):
                for latent in draws[:, target].T:
                    if include_noise:
                        latent[:] = distribution.draws(latent, rng)
                    else:
                        latent[:] = distribution.mean_at(latent)
        return draws if np.ndim(self.intercept_) else draws[:, 0]


def _scatter(distribution: Distribution, means: Array, variances: Array) -> Array:
    return np.broadcast_to(distribution.scatter(means, variances), means.shape)
