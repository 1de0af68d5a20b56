"""From the Gaussian at the mode to the Gaussian that is closest to the posterior.

Where rows tell little, the posterior is skewed, and its mode is a poor centre: at a latent variance
of v, rare events are forecast ``exp(v / 2)`` times too often, and clear classes come out doubtful.

The closest Gaussian has the same form as Laplace's, with each log density averaged over its latent
value's variance (Opper and Archambeau, 2009). So the same Newton method finds its mean, in turns
with the variances. Under a trend with a constant, the forecast total is then the observed one.
"""

from dataclasses import replace

import numpy as np

from ....._runtime.types import Array
from ...likelihoods._averaged import Averaged
from ...likelihoods._family import Family
from ...likelihoods._links import LOGARITHM
from ._newton import Mode, Newton

_MOST_ROUNDS, _MOST_TILTED_ROUNDS = 16, 60
_STEPS_OF_ROUND, _STEPS_AT_END = 2, 50  # Of Newton's method.
_TOLERANCE = 0.03  # Of that, in standard deviations of at most the unit.
# A variance starts no higher than the first figure, and grows by at most the second in a round.
_FIRST_VARIANCE, _MOST_GROWTH = 4.0, 4.0
# The rounds end once the variances change by this share, of themselves or of their roots if those
# are larger. A mean then moves by at most half as much of its standard deviation.
_SETTLED = 0.03
_MOST_LOG_RISE = 2.0  # Of a curvature that matters, in a round under a tilt.
_SHRINKAGE, _RECOVERY = 0.5, 1.2  # Of a row's stride, when its variance turns back and when not.


def _tolerance(variances: Array) -> float:
    return _TOLERANCE * min(float(np.sqrt(variances.mean())), 1)


def _is_settled(used: Array, found: Array) -> bool:
    scales = np.maximum(np.sqrt(found), found) + np.finfo(float).tiny
    return bool(np.mean(((found - used) / scales) ** 2) < _SETTLED**2)


def _by_quadrature(newton: Newton, mode: Mode) -> Mode:
    used = np.minimum(newton.system.variances(), _FIRST_VARIANCE)
    for _ in range(_MOST_ROUNDS):
        averaged = replace(newton, likelihood=Averaged(newton.likelihood, used))
        mode = averaged.mode(_STEPS_OF_ROUND, _tolerance(used), start=mode.state.position)
        found = newton.system.variances()
        if _is_settled(used, found):
            break
        used = np.minimum(found, _MOST_GROWTH * np.maximum(used, 1))
    if mode.is_settled:
        return mode
    return averaged.mode(_STEPS_AT_END, _tolerance(used), start=mode.state.position)


def _by_tilting(newton: Newton, mode: Mode) -> Mode:
    """Under a logarithmic link, to average a log density is to shift f by a multiple of v.

    That is exact for the Poisson and the gamma distribution. The negative binomial is like the one
    at low means and like the other at high ones, and its shift is right to the first order between.

    With v in an exponent, the rounds would swing wildly where it is large. So each row has a stride
    of its own, and no curvature may leap.
    """
    found = newton.system.variances()
    tilts = newton.likelihood.through_curvature(
        newton.y, mode.state.latent, np.full_like(found, 0.5)
    )
    used, strides, last_change = np.zeros_like(found), np.ones_like(found), np.zeros_like(found)
    for count in range(_MOST_TILTED_ROUNDS):
        change = found - used
        leverages = found * mode.derivatives.curvature
        log_rooms = _MOST_LOG_RISE - np.log(np.clip(leverages, np.finfo(float).tiny, 1))
        if count and _is_settled(used, found) and np.all(change < log_rooms):
            break
        strides = np.minimum(strides * np.where(change * last_change < 0, _SHRINKAGE, _RECOVERY), 1)
        used, last_change = used + np.minimum(strides * change, 2 * log_rooms), change
        tilted = replace(newton, offsets=newton.offsets + tilts * used)
        mode = tilted.mode(_STEPS_AT_END, _tolerance(used), start=mode.state.position)
        found = newton.system.variances()
    return mode


def closest_gaussian(newton: Newton, mode: Mode) -> Mode:
    """The system has to hold the factors of the mode, and is left with those of the result."""
    is_logarithmic = isinstance(newton.likelihood, Family) and newton.likelihood.link is LOGARITHM
    return (_by_tilting if is_logarithmic else _by_quadrature)(newton, mode)
