"""What a fitted `GaussianProcess` predicts: its latent function, and observations of that."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from sklearn.metrics import r2_score

from ..._estimator.devices import takes_gpu_arrays
from ..._input.blocks import blockwise
from ..._input.forms import is_dask
from ..._input.targets import as_offsets, as_targets, as_weights
from ..._input.validation import as_count, as_generator, as_number, check_choice
from ..._runtime.types import Array, Samples
from ..._runtime.warn import quiet
from ...matrices._dense import finite
from ._fitted import FittedProcess
from .likelihoods._binomial import Binomial
from .likelihoods._distribution import Distribution
from .likelihoods._lognormal import LogNormal
from .posterior._posterior import KernelSum

Query: TypeAlias = tuple[KernelSum, Samples]

NO_VARIANCE = (
    "This forecast needs the variance of f, and a precomputed X lacks k(x, x). Use predict_latent, "
    "or fit with a kernel."
)


def _offsets(offset: Any, samples: Samples) -> Array | float:
    """As a column, since results have an axis for the targets."""
    return 0.0 if offset is None else as_offsets(offset, samples.shape[0])[:, None]


class Forecasts(FittedProcess):
    def _distributions(
        self, samples: Samples, weights: Array | float | None = None
    ) -> list[Distribution]:
        """That of each target's new observations, in the units of y."""
        likelihood, noise = self._training.likelihood, self._noise_at(samples)
        weights = self._usual_weight() if weights is None else weights
        return [likelihood.for_forecasts(noise * own**2, weights) for own in self._posterior.scales]

    def _usual_weight(self) -> float:
        """A lognormal mean depends on it, and weights may be in any unit."""
        return self._training.typical_weight if self._training.likelihood.kind is LogNormal else 1.0

    def _by_target(
        self,
        compute: Callable[..., Any],
        samples: Samples,
        *arrays: Array,
        weights: Array | None = None,
    ) -> Array:
        """``compute(distribution, *arrays)``, for each target's part of the arrays."""
        found = [
            compute(distribution, *(np.ascontiguousarray(own[..., target]) for own in arrays))
            for target, distribution in enumerate(self._distributions(samples, weights))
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

    def _latent_moments(self, query: Query, offset: Any) -> tuple[Array, Array]:
        known, samples = query
        known.source.require_kernel(NO_VARIANCE)
        offsets = _offsets(offset, samples)
        means, deviations = self._posterior.mean_and_std(known, samples)
        return means + offsets, deviations**2

    def _eager_latent_mean(self, query: Query, offset: Any) -> Array:
        known, samples = query
        offsets = _offsets(offset, samples)
        return self._posterior.mean(known, samples) + offsets

    def _eager_mean(self, query: Query, offset: Any) -> Array:
        if not self._has_link:
            return self._eager_latent_mean(query, offset)
        means, variances = self._tamed(*self._latent_moments(query, None))
        return finite(
            self._by_target(Distribution.mean, query[1], means + _offsets(offset, means), variances)
        )

    @blockwise
    def _latent_mean(self, X: Any) -> Array:
        return self._shaped(self._eager_latent_mean(self._query(X), None))

    @blockwise
    def _mean(self, X: Any) -> Array:
        return self._shaped(self._eager_mean(self._query(X), None))

    def _mean_and_spread(
        self, query: Query, offset: Any, *, is_joint: bool, include_noise: bool
    ) -> tuple[Array, Array]:
        """The spread is a covariance matrix if it `is_joint`, and otherwise standard deviations."""
        samples, posterior = query[1], self._posterior
        offsets = _offsets(offset, samples)
        forecast = posterior.mean_and_covariance if is_joint else posterior.mean_and_std
        if not self._has_link:
            noise: Array | float = 0.0
            if include_noise:
                zeros = np.zeros(samples.shape[0])
                noise = (
                    self._distributions(samples)[0].scatter(zeros, zeros) / posterior.scales[0] ** 2
                )
            latent, spread = forecast(*query, noise)
            return latent + offsets, spread

        latent, spread = forecast(*query)
        untamed = np.einsum("iit->it", spread).copy() if is_joint else spread**2
        latent, variances = self._tamed(latent, untamed)
        latent = latent + offsets
        added = self._by_target(_scatter, samples, latent, variances) if include_noise else 0
        if is_joint:
            ratios = np.sqrt(
                np.divide(variances, untamed, np.ones_like(untamed), where=untamed > 0)
            )
            spread *= ratios
            spread *= ratios[:, None]
            spread = self._by_target(Distribution.covariance_of_means, samples, latent, spread)
            np.einsum("iit->it", spread)[:] += added
        else:
            of_means = self._by_target(Distribution.variance_of_mean, samples, latent, variances)
            spread = np.sqrt(finite(of_means + added))
        return finite(self._by_target(Distribution.mean, samples, latent, variances)), spread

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
            if offset is None:
                return self._mean(X)
            return self._shaped(self._eager_mean(self._query(X), offset))
        mean, spread = self._mean_and_spread(
            self._query(X), offset, is_joint=return_cov, include_noise=include_noise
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
        return self._shaped(self._eager_latent_mean(self._query(X), offset))

    def _with_doubt_of_parameters(
        self, samples: Samples, means: Array, variances: Array, weights: Array | None, level: float
    ) -> Array:
        """The variances of f under which an observation has the honest quantile at this level."""
        if not len(means) or (plausible := self._plausible()) is None:
            return variances
        training, own_weights = self._training, self._usual_weight() if weights is None else weights
        noise = np.multiply.outer(self._noise_at(samples) / own_weights, self._posterior.scales**2)
        groups = training.outputs.groups(samples).of_rows if training.outputs else 0
        totals = plausible.widened(samples, means, variances + noise, groups, own_weights, level)
        return np.maximum(totals - noise, variances)

    @takes_gpu_arrays
    @quiet
    def predict_interval(
        self, X: Any, coverage: float = 0.95, *, offset: Any = None, sample_weight: Any = None
    ) -> Array:
        """Return the central interval of a new observation at each sample.

        The limits are values that an observation can take: whole counts, shares of the trials, or
        positive amounts. Both belong to the interval, so that of a count covers at least as much as
        was asked for.

        If a Gaussian or lognormal model was tuned on up to 300 rows, the interval also carries the
        uncertainty of the kernel's parameters and the noise. It is then wider than `predict`'s
        standard deviation suggests, takes some 30 times as long, and a little more the first time.
        Under a kernel that runs in Python, it carries only that of their common scale.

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
        query, levels = self._query(X), ((1 - coverage) / 2, (1 + coverage) / 2)
        means, variances = self._latent_moments(query, None)
        weights = self._new_weights(sample_weight, len(means), are_whole=True)
        variances = self._with_doubt_of_parameters(query[1], means, variances, weights, levels[1])
        means = means + _offsets(offset, means)

        def limits(distribution: Distribution, *moments: Array) -> Array:
            return np.column_stack([distribution.quantiles(level, *moments) for level in levels])

        return self._shaped(self._by_target(limits, query[1], means, variances, weights=weights))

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
        query = self._query(X)
        means, variances = self._latent_moments(query, offset)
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
            *(query[1], observed, means, variances),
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
            for target, distribution in enumerate(self._distributions(samples, weights)):
                for latent in draws[:, target].T:
                    if include_noise:
                        latent[:] = distribution.draws(latent, rng)
                    else:
                        latent[:] = distribution.mean_at(latent)
        return draws if np.ndim(self.intercept_) else draws[:, 0]


def _scatter(distribution: Distribution, means: Array, variances: Array) -> Array:
    return np.broadcast_to(distribution.scatter(means, variances), means.shape)
