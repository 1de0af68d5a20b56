"""Means in a gap, where no few neighbours can stand for its whole rim.

With the approximate dual coefficients a, the sum ``k(x, sites) · a`` hears all of the rim, but is
far off by itself, since the kernel magnifies the errors of a. It is off by about as much at the
neighbours, where the right values are known. So a mean is that sum, plus the regression on what the
sum misses there. Its error is then the product of two small ones.

That holds for rough kernels alone. Under a smooth one, a is too far off in a few directions.
"""

import numpy as np

from ...._runtime import costs
from ...._runtime.types import FLOAT64, Array, Samples
from ....formula._fold import leaves
from ....formula._tree import Profile
from ....matrices._approximation import (
    LEAST_ENTRY_ERROR,
    predict,
    promises_linear_time,
    within_entry_error,
)
from ....matrices._dense import lengths
from ....matrices._kept import KeptPoints
from ....matrices._sources import Source
from ....neighbours._surroundings import Regressed

_MOST_SMOOTHNESS = 1.5
_MOST_ERROR = 1e-4  # Of a sum at the sites, over what their neighbours leave unknown of them.


def corrects_gaps(source: Source, sites: Samples) -> bool:
    """Whether the kernel is rough, and its sums take linear time."""
    profiles = [leaf for leaf in leaves(source.formula) if isinstance(leaf, Profile)]
    if any(profile.traits.smoothness > _MOST_SMOOTHNESS for profile in profiles):
        return False
    return promises_linear_time(source.matrix(sites, FLOAT64), costs.OPERATOR)


class GapCorrection:
    def __init__(self, source: Source, sites: Samples, nugget: Array, coef: Array) -> None:
        """`coef` has a row for each target."""
        self._source, self._sites, self._nugget, self._coef = source, sites, nugget, coef
        self._kept, self._at_sites = KeptPoints(), np.empty(0)

    def _sums_at_sites(self) -> Array:
        """They are made for the first new sample that lies in a gap."""
        if not self._at_sites.size:
            K, size = self._source.matrix(self._sites, FLOAT64), lengths(self._coef).max()
            error = _MOST_ERROR * K.shape[0] ** 0.5 / size**2
            error = max(error, LEAST_ENTRY_ERROR * self._source.traits.peak)
            sums = within_entry_error(K, error, costs.OPERATOR).multiply(self._coef)
            self._at_sites = np.ascontiguousarray((sums + self._nugget * self._coef).T)
        return self._at_sites

    def regressions(self, regressed: Regressed) -> Array:
        """On the sums at the sites, for those of the new samples that lie in a gap."""
        return regressed.sums.of(self._sums_at_sites())[regressed.in_gap]

    def sums(self, samples: Samples) -> Array:
        return predict(self._source.cross(samples, self._sites, FLOAT64, self._kept), self._coef).T
