"""The Matérn function of any smoothness, as a table that the core interpolates.

Its Bessel form overflows for a large nu or a small r. This one, a mixture of Gaussians, does not:

    k(r) = c ∫ exp(nu (1 + v - e^v) - r² e^-v / 2) dv,    c = nu^nu e^-nu / Γ(nu)

The integrand is smooth and log-concave, so the trapezoid rule converges geometrically.
"""

import math
from functools import cache, lru_cache

import numpy as np
from numpy.polynomial import chebyshev

from .._runtime.native import core
from .._runtime.types import Array
from .._runtime.warn import quiet

_OCTAVE_TERMS = 14  # A Chebyshev series of this length gives log k over an octave of r².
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


@cache
def _octave_to_pieces() -> tuple[Array, Array]:
    """Two matrices that turn a function's values at an octave's nodes into its pieces' terms.

    The first interpolates it at the nodes of each piece, and the second fits a polynomial to those.
    """
    count, nodes = core.PIECES_PER_OCTAVE, chebyshev.chebpts1(core.PIECE_TERMS)
    places = 1 + (np.arange(count)[:, None] + (1 + nodes) / 2) / count
    wanted, given = (
        chebyshev.chebvander(x, _OCTAVE_TERMS - 1)
        for x in (2 * np.log2(places.ravel()) - 1, chebyshev.chebpts1(_OCTAVE_TERMS))
    )
    return wanted @ np.linalg.inv(given), np.linalg.inv(np.vander(nodes / (2 * count)))


@lru_cache(32)
@quiet
def matern_table(nu: float) -> Array:
    """-log k against r², as ``cpp/simd/piecewise.h`` takes it: an exponent, and then the pieces."""
    if nu < 1:  # At r = 0 the integrand's tail is then too long to sum.
        at_zero = math.lgamma(nu) + nu - (nu - 0.5) * math.log(nu)
    else:
        at_zero = _log_integral(np.zeros(1), nu)[0]
    # Below the start k rounds to 1, or r² underflows. Beyond the end k underflows.
    start = math.floor(max(-708, -_NEGLIGIBLE / min(nu, 1) - 4) / math.log(2))
    end = math.ceil(math.log2(2000 + 4e5 / nu))
    r2 = np.exp2(np.arange(start, end))[:, None] * np.exp2(
        (1 + chebyshev.chebpts1(_OCTAVE_TERMS)) / 2
    )
    logs = np.vstack([_log_integral(r2[i : i + 16], nu) for i in range(0, len(r2), 16)])
    interpolate, fit = _octave_to_pieces()
    values = np.einsum("ik,jk->ij", at_zero - logs, interpolate).reshape(-1, core.PIECE_TERMS)
    # The fit cancels, so it is given only the small changes within each piece.
    pieces = np.einsum("ik,jk->ij", values - values[:, :1], fit)
    pieces[:, -1] += values[:, 0]
    table = np.append(start, pieces)
    table.setflags(write=False)
    return table
