"""A Gaussian process classifier of two classes."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import entr, erf
from sklearn.exceptions import ConvergenceWarning

from ..._estimator.neighbours import warn_of_width
from ..._input.samples import cast
from ..._runtime.errors import NotDefinite
from ..._runtime.types import FLOAT64, Array, Samples
from ..._runtime.warn import quiet, warn
from ...linalg._bordered import BorderedFactor
from ...matrices._approximation import predict
from ...matrices._dense import finite
from ...matrices._sources import Source
from ...optimise._space import Space
from ._face import Face, as_given
from ._forecast import DenseForecast
from ._laplace import Laplace
from ._prior import Noise, Prior
from ._starts import Signal
from ._theta_search import Options, tuned_prior

# The logistic function is about the sum of these shares of (1 + erf(slope x)) / 2, whose means
# under a Gaussian are known. The method is Williams and Barber's, and the figures scikit-learn's.
_SLOPES = np.array([0.41, 0.4, 0.37, 0.44, 0.39])
_SHARES = np.array([-1854.8214151, 3516.89893646, 221.29346712, 128.12323805, -2010.49422654])
_NOISE_OF_LABELS = (
    4.0  # A label tells at most as much of the log-odds as a reading of this variance.
)
_VARIANCE_OF_LOG_ODDS = 9.0  # Screened starts have this amplitude.


def _signal(labels: Array) -> Signal:
    share = labels.mean()
    flat = -float(entr(share) + entr(1 - share))
    return Signal(labels[None] - share, _VARIANCE_OF_LOG_ODDS, _VARIANCE_OF_LOG_ODDS, flat)


class _BinaryClassifier(Face):
    """What `GaussianProcessClassifier` holds for each of its problems."""

    def __init__(self, kernel: Any, max_iter_predict: int) -> None:
        self.kernel = kernel
        self.max_iter_predict = max_iter_predict

    def _laplace(self, source: Source, samples: Samples, labels: Array) -> Laplace:
        prior = Prior(source, Noise(0.0))
        return Laplace(prior, Space(prior.parameters()), samples, labels, self.max_iter_predict)

    def _on_sample(self, source: Source, samples: Samples, labels: Array, rows: Array) -> Laplace:
        laplace = self._laplace(source, samples[rows], labels[rows])
        laplace.is_searching = True
        return laplace

    def _fit(
        self, source: Source, samples: Samples, labels: Array, options: Options
    ) -> "_BinaryClassifier":
        """It refers to the samples. The labels are Booleans."""
        labels, clean = labels.astype(int), source.samples(samples, "X")
        laplace = self._laplace(source, clean, labels)
        prior = laplace.prior.with_values({})
        if is_tuned := options.optimizer is not None and bool(laplace.space.free):
            laplace.is_searching = True
            sample = partial(self._on_sample, source, clean, labels)
            prior = tuned_prior(self.kernel, laplace, clean, _signal(labels), sample, options)
        self.kernel_, laplace.is_searching = as_given(self.kernel, prior.source.kernel), False
        try:
            value = laplace.condition(prior)
        except NotDefinite:
            raise np.linalg.LinAlgError(
                f"The kernel, {self.kernel_}, is not positive definite on X. See check_psd."
            ) from None
        if not laplace.mode.is_settled:
            message = "The posterior's mode was not reached. Raise max_iter_predict."
            warn(message, ConvergenceWarning)
        if not is_tuned:
            warn_of_width(prior.source, laplace.matrix(prior), clean, _NOISE_OF_LABELS)
        self.X_train_, self.y_train_, self.classes_ = samples, labels, np.arange(2)
        self.pi_, self.W_sr_ = laplace.mode.probabilities, laplace.mode.roots
        self.L_, self.log_marginal_likelihood_value_ = laplace.mode.factor.L, np.float64(value)
        return self

    @quiet
    def log_marginal_likelihood(
        self, theta: Any = None, eval_gradient: bool = False, clone_kernel: bool = True
    ) -> Any:
        make = partial(self._laplace, labels=self.y_train_)
        return self._likelihood_at(make, theta, eval_gradient, clone_kernel)

    def _coef(self) -> Array:
        return cast((self.y_train_ - self.pi_)[None], FLOAT64)

    @quiet
    def predict(self, X: Any) -> Array:
        source, samples = self._resolve(self._choice, X)
        matrix = source.cross(samples, self.X_train_, FLOAT64, self._kept)
        return self.classes_[(finite(predict(matrix, self._coef()))[0] > 0).astype(int)]

    @quiet
    def latent_mean_and_variance(self, X: Any) -> tuple[Array, Array]:
        (source, samples), factor = self._resolve(self._choice, X), BorderedFactor(self.L_)
        forecast = DenseForecast(source, self.X_train_, self._kept, factor, samples, self.W_sr_)
        means, variances = forecast.moments(self._coef())
        return finite(means)[:, 0], variances

    @quiet
    def predict_proba(self, X: Any) -> Array:
        means, variances = (moment[:, None] for moment in self.latent_mean_and_variance(X))
        waves = erf(_SLOPES * means / np.sqrt(1 + 2 * _SLOPES**2 * variances))
        # The shares add up to 1 less 1e-8, which would break a tie against the sign of the mean.
        second = np.clip(0.5 + 0.5 * (_SHARES * waves).sum(axis=1), 0, 1)
        return np.column_stack([1 - second, second])
