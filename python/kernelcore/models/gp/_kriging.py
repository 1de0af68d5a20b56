"""Forecasts from neighbours.

Each new sample is a regression on its nearest training samples, and on the earlier new ones that
are as near. That carries what is known around a gap into its middle, and gives a joint distribution.
"""

import numpy as np

from ..._runtime.limits import allocate
from ..._runtime.native import core
from ..._runtime.types import FLOAT64, Array, Samples
from ...matrices._dense import finite
from ...matrices._neighbours import NeighbourIndex
from ._solver import PREDICT_ADVICE

# As a neighbour, a new sample counts as having this share of its variance as noise. Under a smooth
# kernel, close ones would otherwise get huge weights, which multiply the approximation's errors.
_NOISE_OF_NEW_SAMPLES = 1e-10


class NeighbourForecast:
    def __init__(
        self, index: NeighbourIndex, samples: Samples, count: int, noise: Array, values: Array
    ) -> None:
        """The training samples have this noise, and a row of `values` each."""
        joint, self.width = index.joined_by(samples, count), 0
        self._ranks, self._size = joint.ranks, len(joint.ranks)
        added = _NOISE_OF_NEW_SAMPLES * np.abs(joint.index.variances()[: self._size])
        fit = joint.index.regress(np.concatenate([added, noise[joint.known]]), joint.pattern)
        self._rows = joint.pattern.rows
        self._regressions = self._rows, joint.pattern.neighbours, fit.coefficients
        self._own = np.empty(self._size)  # Each one's variance given its neighbours, by rank.
        self._own[self._rows] = fit.variances
        self._own = np.maximum(self._own - added, 0)

        stacked = np.vstack([np.zeros((self._size, values.shape[1])), values[joint.known]])
        core.substitute(*self._regressions, stacked)
        self.means = finite(stacked[self._ranks])  # Of each column of the values.

    def variances(self) -> Array:
        variances = np.empty(self._size)
        variances[self._rows] = core.accumulate_variances(*self._regressions, self._own[self._rows])
        return finite(variances[self._ranks])

    def covariance(self) -> Array:
        half = allocate(self._size, self._size, FLOAT64, "covariance matrix", PREDICT_ADVICE)
        half.fill(0)
        np.fill_diagonal(half, self._own)
        core.substitute(*self._regressions, half)
        covariance = np.ascontiguousarray(half[self._ranks].T)
        core.substitute(*self._regressions, covariance)
        np.take(covariance, self._ranks, axis=0, out=half, mode="clip")
        np.add(half, half.T, out=covariance)
        covariance /= 2
        np.fill_diagonal(covariance, self.variances())
        return covariance

    def deviations(self, normals: Array) -> Array:
        """Draws less the mean, from a column of independent standard normals each, which are lost."""
        normals *= np.sqrt(self._own)[:, None]
        core.substitute(*self._regressions, normals)
        return normals[self._ranks]
