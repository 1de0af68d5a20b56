"""The Matérn function of any smoothness, as a table that the core interpolates.

Its Bessel form overflows for a large nu or a small r. This one, a mixture of Gaussians, does not:

    k(r) = c ∫ exp(nu (1 + v - e^v) - r² e^-v / 2) dv,    c = nu^nu e^-nu / Γ(nu)

The integrand is smooth and log-concave, so the trapezoid rule converges geometrically.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev

from .._runtime.types import Array
from .._runtime.warn import quiet

_TERMS = 12  # kPieceTerms in cpp/simd/math.h
_NEGLIGIBLE = 40  # In the exponent.


def _exponent(v: Array, r2: Array, nu: float) -> Array:
    series = np.polyval([1 / math.factorial(k) for k in range(10, 1, -1)], v) * v * v
    return -nu * np.where(abs(v) < 0.1, series, np.expm1(v) - v) - np.exp(np.log(r2 / 2) - v)


def _log_integral(r2: Array, nu: float) -> Array:
    r2 = r2[..., None]
    mode = np.log1p(r2 / (nu + nu**0.5 * np.sqrt(nu + 2 * r2)))
    peak = _exponent(mode, r2, nu)
    reach = np.array([-1, 1]) / np.sqrt(1 + nu * np.exp(mode))
    while (short := _exponent(mode + reach, r2, nu) > peak - _NEGLIGIBLE).any():
        reach[short] *= 1.5
    width = np.diff(reach)
    steps = 100 + math.ceil(5 * width.max())
    v = mode + reach[..., :1] + width * np.arange(steps) / steps
    total = np.exp(_exponent(v, r2, nu) - peak).sum(axis=-1, keepdims=True)
    return (peak + np.log(total * width / steps * nu**0.5))[..., 0]


@lru_cache(32)
@quiet
def matern_table(nu: float) -> tuple[float, ...]:
    """The start, in 2 log r², and then a polynomial for log k on each unit interval from there."""
    if nu < 1:  # At r = 0 the integrand's tail is then too long to sum.
        at_zero = math.lgamma(nu) + nu - (nu - 0.5) * math.log(nu)
    else:
        at_zero = _log_integral(np.zeros(1), nu)[0]
    # Below the start k rounds to 1, or r² underflows. Beyond the end k underflows.
    start = math.floor(2 * max(-708, -_NEGLIGIBLE / min(nu, 1) - 4))
    end = math.ceil(2 * math.log(2000 + 4e5 / nu))
    nodes = chebyshev.chebpts1(_TERMS)
    r2 = np.exp((np.arange(start, end)[:, None] + (1 + nodes) / 2) / 2)
    values = np.vstack([_log_integral(r2[i : i + 16], nu) for i in range(0, len(r2), 16)])
    pieces = np.linalg.solve(np.vander(nodes / 2), (values - at_zero).T).T
    return start - 1, *[0.0] * _TERMS, *pieces.ravel().tolist()
