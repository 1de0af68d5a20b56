"""A Gaussian process classifier of two classes."""

from typing import Any

import numpy as np
from scipy.special import erf

from ...._input.samples import cast
from ...._runtime.errors import NotDefinite
from ...._runtime.types import FLOAT64, Array, Samples
from ...._runtime.warn import quiet
from ....matrices._dense import finite
from ....matrices._sources import Source
from ....optimise._space import Space
from .._fitting import warn_of_untuned
from .._observations import Observations
from .._process import Process
from ..inference.laplace._dense import DensePrior
from ..inference.laplace._evidence import LaplaceEvidence
from ..inference.laplace._inference import Laplace
from ..inference.laplace._inference import Options as LaplaceOptions
from ..likelihoods._binomial import Binomial
from ..posterior._dense import DensePosterior
from ..posterior._posterior import KernelSum
from ._adapter import Adapter, as_given
from ._theta_search import Options, tuned_process

MODE_ADVICE = "Raise max_iter_predict."
# The logistic function is about the sum of these shares of (1 + erf(slope x)) / 2, whose means
# under a Gaussian are known. The method is Williams and Barber's, and the figures scikit-learn's.
_SLOPES = np.array([0.41, 0.4, 0.37, 0.44, 0.39])
_SHARES = np.array([-1854.8214151, 3516.89893646, 221.29346712, 128.12323805, -2010.49422654])


def _probabilities(means: Array, variances: Array) -> Array:
    waves = erf(_SLOPES * means[:, None] / np.sqrt(1 + 2 * _SLOPES**2 * variances[:, None]))
    # The shares add up to 1 less 1e-8, which would break a tie against the sign of the mean.
    return np.clip(0.5 + 0.5 * (_SHARES * waves).sum(axis=1), 0, 1)


class _BinaryClassifier(Adapter):
    """What `GaussianProcessClassifier` holds for each of its problems."""

    neighbors_ = None

    def __init__(self, kernel: Any, max_iter_predict: int) -> None:
        self.kernel = kernel
        self.max_iter_predict = max_iter_predict

    def _posed(
        self, source: Source, samples: Samples, labels: Array
    ) -> tuple[Laplace, Process, Space]:
        options = LaplaceOptions(self.max_iter_predict, advice=MODE_ADVICE)
        inference = Laplace(Observations.of(samples, labels), Binomial(), DensePrior, options)
        process = Process(source, Binomial())
        return inference, process, Space(process.parameters())

    def _fit(
        self, source: Source, samples: Samples, labels: Array, options: Options
    ) -> "_BinaryClassifier":
        """It refers to the samples. The labels are Booleans."""
        inference, process, space = self._posed(source, source.samples(samples, "X"), labels)
        is_tuned = options.optimizer is not None and bool(space.free)
        if is_tuned:
            process = tuned_process(self.kernel, inference, process, space, options)
        else:
            process = process.with_values({})
        self.kernel_ = as_given(self.kernel, process.source.kernel)
        try:
            fit = inference.condition(process)
        except NotDefinite:
            raise np.linalg.LinAlgError(
                f"The kernel, {self.kernel_}, is not positive definite on X. See check_psd."
            ) from None
        if not is_tuned:
            warn_of_untuned(inference.observations, process)
        assert isinstance(fit.posterior, DensePosterior)
        assert fit.coef is not None
        self.X_train_, self.y_train_, self.classes_ = samples, labels.astype(int), np.arange(2)
        self.pi_ = np.clip(self.y_train_ - fit.coef[0], 0, 1)
        self.L_, self.W_sr_ = fit.posterior.factor, fit.posterior.scaling
        self.log_marginal_likelihood_value_ = np.float64(fit.evidence)
        return self

    @quiet
    def log_marginal_likelihood(
        self, theta: Any = None, eval_gradient: bool = False, clone_kernel: bool = True
    ) -> Any:
        def make(source: Source, samples: Samples) -> LaplaceEvidence:
            return LaplaceEvidence(*self._posed(source, samples, self.y_train_), is_searching=False)

        return self._likelihood_at(make, theta, eval_gradient, clone_kernel)

    def _query(self, X: Any) -> tuple[KernelSum, Samples]:
        source, samples = self._resolve(self._choice, X)
        coef = cast((self.y_train_ - self.pi_)[None], FLOAT64)
        return KernelSum(source, self.X_train_, self._kept, coef), samples

    @quiet
    def predict(self, X: Any) -> Array:
        known, samples = self._query(X)
        return self.classes_[(known.at(samples)[:, 0] > 0).astype(int)]

    @quiet
    def latent_mean_and_variance(self, X: Any) -> tuple[Array, Array]:
        known, samples = self._query(X)
        posterior = DensePosterior(np.ones(1), None, None, self.L_, scaling=self.W_sr_)
        means, variances = posterior.forecast(known, samples).moments(known.coef)
        return finite(means)[:, 0], variances

    @quiet
    def predict_proba(self, X: Any) -> Array:
        second = _probabilities(*self.latent_mean_and_variance(X))
        return np.column_stack([1 - second, second])
