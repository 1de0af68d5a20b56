"""Processes whose noise is lost in the rounding of their whole matrix.

A search from neighbours factors only small blocks, so it can follow the noise far below what a
matrix of all rows resolves. The exact fit would then be off by more than its error bars.
"""

import numpy as np

from ..._runtime.types import FLOAT64
from ...formula._fold import leaves
from ...formula._tree import Formula, Profile
from ._observations import Observations
from ._process import Process

# A posterior variance is about the noise over the rows, and is the prior's less a near number. So a
# noise is resolved from this many rounding units of the prior's variance for each row.
_ROUNDINGS_OF_ROW = 4


def _has_rough_term(formula: Formula) -> bool:
    """Such a term keeps the pivots far from zero, as noise does."""
    profiles = (leaf for leaf in leaves(formula) if isinstance(leaf, Profile))
    return any(profile.traits.markov_order == 1 for profile in profiles)


def least_noise(observations: Observations, process: Process) -> float:
    """That which the whole matrix resolves."""
    variances = process.source.matrix(observations.samples, FLOAT64).diagonal()
    share = _ROUNDINGS_OF_ROW * observations.rows * np.finfo(FLOAT64).eps
    return float(share * np.median(variances))


def is_noiseless(observations: Observations, process: Process, margin: float = 1) -> bool:
    """Whether a typical noise is below `margin` times that, under a kernel for which it matters."""
    if process.source.traits.has_white or _has_rough_term(process.source.formula):
        return False
    noise = np.median(process.noise.variances(observations.rows))
    return bool(noise < margin * least_noise(observations, process))
