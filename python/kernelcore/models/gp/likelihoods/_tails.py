"""Moments of exp(f) that the far tail of a very uncertain f does not rule.

Zeros only bound a rate from above, so after a long run of them f has a variance of hundreds. The
mean of exp(f) is then 1e50, all of it from rates that are beyond any in the world. So the variance
counts in full only up to a limit. Beyond that, it raises a moment only as far as it does with
exp(f) cut off at the largest value that has been observed.
"""

import numpy as np
from scipy.special import log_ndtr

from ...._runtime.types import Array

MOST_TRUSTED_VARIANCE = 9.0  # The mean is then 90 times the median.


def _log_moment(power: int, means: Array, variances: Array, ceilings: Array) -> Array:
    deviations = np.sqrt(variances)
    heights = (ceilings - means) / deviations
    below = power * means + power**2 * variances / 2 + log_ndtr(heights - power * deviations)
    cut_off = np.logaddexp(below, power * ceilings + log_ndtr(-heights))
    return np.maximum(cut_off, power * means + power**2 * MOST_TRUSTED_VARIANCE / 2)


def tamed(means: Array, variances: Array, ceilings: Array) -> tuple[Array, Array]:
    """The Gaussians whose exponentials have those moments. `ceilings` are in the units of f."""
    is_wild = variances > MOST_TRUSTED_VARIANCE
    wild = means[is_wild], variances[is_wild], np.broadcast_to(ceilings, means.shape)[is_wild]
    first, second = (_log_moment(power, *wild) for power in (1, 2))
    means, variances = means.copy(), variances.copy()
    variances[is_wild] = np.maximum(second - 2 * first, 0)
    means[is_wild] = first - variances[is_wild] / 2
    return means, variances
