"""The kernels of a density estimate: their integrals, and random points under them.

Each is a function of the distance r in bandwidths, and is 1 at zero. ``cpp/stats/windows.h``
computes their values.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.special import gammainc

from .._runtime.types import Array
from ..matrices._dense import row_dots

# The series of the cosine's moments falls like (π/2)^k / k!.
_COSINE_TERMS = 12
# A compact window gives a sample at exactly the bandwidth no weight.
_BEYOND_EDGE = 1 + 1e-9


class Window(ABC):
    is_compact = True  # Whether it is 0 from r = 1 on.

    @abstractmethod
    def _log_moment(self, d: int) -> float:
        """The logarithm of ``∫ r^(d - 1) k(r) dr``, taken over all r ≥ 0."""

    def log_integral(self, d: int, bandwidth: float) -> float:
        """The logarithm of the window's integral over the whole space of d dimensions."""
        log_sphere = math.log(2) + d / 2 * math.log(math.pi) - math.lgamma(d / 2)
        return log_sphere + self._log_moment(d) + d * math.log(bandwidth)

    @abstractmethod
    def draw(self, rng: Any, count: int, d: int) -> Array:
        """Random points under the window of bandwidth 1 at the origin."""

    def least_bandwidth(self, gaps: Array, weights: Array, d: int) -> float:
        """A lower bound on the bandwidth that maximises the leave-one-out likelihood.

        `gaps` holds the distance from each sample to its nearest distinct one.
        """
        return float(gaps.max()) * _BEYOND_EDGE


class _ByRadius(Window):
    """It draws a direction as that of a normal vector, and then a distance."""

    @abstractmethod
    def _radii(self, rng: Any, squared_norms: Array, d: int) -> Array:
        """A random distance from the centre for each normal vector."""

    def draw(self, rng: Any, count: int, d: int) -> Array:
        directions = rng.normal(size=(count, d))
        squared_norms = row_dots(directions, directions)
        directions *= (self._radii(rng, squared_norms, d) / np.sqrt(squared_norms))[:, None]
        return directions


class _Gaussian(Window):
    """``exp(-r² / 2)``"""

    is_compact = False

    def _log_moment(self, d: int) -> float:
        return (d / 2 - 1) * math.log(2) + math.lgamma(d / 2)

    def draw(self, rng: Any, count: int, d: int) -> Array:
        return rng.standard_normal((count, d))

    def least_bandwidth(self, gaps: Array, weights: Array, d: int) -> float:
        # At a maximum, d h² is a mean of squared distances to other samples.
        return float(gaps.max() * np.sqrt(np.sum(weights * (gaps / gaps.max()) ** 2) / d))


class _Exponential(_ByRadius):
    """``exp(-r)``"""

    is_compact = False

    def _log_moment(self, d: int) -> float:
        return math.lgamma(d)

    def _radii(self, rng: Any, squared_norms: Array, d: int) -> Array:
        return rng.gamma(d, size=len(squared_norms))

    def least_bandwidth(self, gaps: Array, weights: Array, d: int) -> float:
        # At a maximum, d h is a mean of distances to other samples.
        return float(np.sum(weights * gaps) / d)


class _Tophat(_ByRadius):
    """``1``"""

    def _log_moment(self, d: int) -> float:
        return -math.log(d)

    def _radii(self, rng: Any, squared_norms: Array, d: int) -> Array:
        # The quantiles of the norms are uniform, and a seed then gives scikit-learn's points.
        return gammainc(d / 2, squared_norms / 2) ** (1 / d)


class _Epanechnikov(_ByRadius):
    """``1 - r²``"""

    def _log_moment(self, d: int) -> float:
        return math.log(2 / (d * (d + 2)))

    def _radii(self, rng: Any, squared_norms: Array, d: int) -> Array:
        return np.sqrt(rng.beta(d / 2, 2, len(squared_norms)))


class _Linear(_ByRadius):
    """``1 - r``"""

    def _log_moment(self, d: int) -> float:
        return -math.log(d * (d + 1))

    def _radii(self, rng: Any, squared_norms: Array, d: int) -> Array:
        return rng.beta(d, 2, len(squared_norms))


class _Cosine(_Epanechnikov):
    """``cos(π r / 2)``"""

    def _log_moment(self, d: int) -> float:
        # As sin(π (1 - r) / 2), its series in 1 - r integrates term by term, and hardly cancels.
        term, total = math.pi / 2 / (d * (d + 1)), 0.0
        for k in range(1, _COSINE_TERMS + 1):
            total += term
            term *= -((math.pi / 2) ** 2) / ((d + 2 * k) * (d + 2 * k + 1))
        return math.log(total)

    def _radii(self, rng: Any, squared_norms: Array, d: int) -> Array:
        # It lies a little below Epanechnikov's window, so most draws from that are accepted.
        radii, missing = np.empty(len(squared_norms)), np.arange(len(squared_norms))
        while len(missing):
            r = radii[missing] = super()._radii(rng, squared_norms[missing], d)
            missing = missing[rng.uniform(size=len(r)) * (1 - r**2) > np.cos(np.pi / 2 * r)]
        return radii


WINDOWS: dict[str, Window] = {
    "gaussian": _Gaussian(),
    "tophat": _Tophat(),
    "epanechnikov": _Epanechnikov(),
    "exponential": _Exponential(),
    "linear": _Linear(),
    "cosine": _Cosine(),
}
