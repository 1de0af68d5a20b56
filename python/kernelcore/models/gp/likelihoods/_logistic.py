"""Labels of 0 and 1, where the latent function is the log-odds of a 1."""

import numpy as np
from scipy.special import entr, erf, expit

from ...._runtime.types import Array
from ._likelihood import Derivatives, Likelihood, Signal

# The logistic function is about the sum of these shares of (1 + erf(slope x)) / 2, whose means
# under a Gaussian are known. The method is Williams and Barber's, and the figures scikit-learn's.
_SLOPES = np.array([0.41, 0.4, 0.37, 0.44, 0.39])
_SHARES = np.array([-1854.8214151, 3516.89893646, 221.29346712, 128.12323805, -2010.49422654])
_VARIANCE_OF_LOG_ODDS = 9.0  # Screened starts have this amplitude.


class Logistic(Likelihood):
    def log_density(self, y: Array, latent: Array) -> Array:
        return -np.logaddexp(0, (1 - 2 * y) * latent)

    def derivatives(self, y: Array, latent: Array) -> Derivatives:
        chances = expit(latent)
        return Derivatives(y - chances, chances * (1 - chances), 1 - 2 * chances)

    def predict(self, means: Array, variances: Array) -> Array:
        waves = erf(_SLOPES * means[:, None] / np.sqrt(1 + 2 * _SLOPES**2 * variances[:, None]))
        # The shares add up to 1 less 1e-8, which would break a tie against the sign of the mean.
        return np.clip(0.5 + 0.5 * (_SHARES * waves).sum(axis=1), 0, 1)

    def signal(self, targets: Array) -> Signal:
        share = targets.mean()
        entropy = float(entr(share) + entr(1 - share))
        return Signal(targets - share, _VARIANCE_OF_LOG_ODDS, _VARIANCE_OF_LOG_ODDS, flat=-entropy)
