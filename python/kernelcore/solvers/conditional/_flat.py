"""An approximate inverse for a smooth profile that is wide beside the spacing of the points.

Neighbours say little under such a profile, but its matrix is of low rank, to within its diagonal.
"""

import math

import numpy as np

from ..._runtime.limits import room_for
from ..._runtime.types import Array
from ...engines._protocol import Matrix
from ...engines.cpu._splines import Anchors
from ...linalg._pivoted import PivotedFactor
from ...matrices._checked import sampled_rows
from .._preconditioners import low_rank
from ._preconditioner import Preconditioner, polynomial_variance, with_polynomials
from ._system import ConditionalSystem

# The rank is probed up to this share of the points and this limit, on so many times as many.
_SHARE_OF_RANK, _MOST_PROBED_RANK, _POINTS_PER_RANK = 0.1, 2000, 3
_EARLY_SHARE = 0.25  # Of its capacity. A factor that has filled this much is judged by its trace.
_EARLY_REST = 0.1  # The most of the trace that it may then have left.
_RANK_GROWTH = 1.5  # From the probe to all points.
_MOST_CONDITION = 10
# Woodbury's identity keeps two digits if the diagonal has this share of the largest eigenvalue.
_LEAST_NOISE = 1e-14
# The eigenvalues of a rougher profile fall too slowly. This admits the quintic on a line.
_LEAST_SMOOTHNESS_OF_FEATURE = 2


def _factor(K: Matrix, capacity: int, missed: float) -> PivotedFactor | None:
    """One that leaves a matrix of about this norm, if it fits in the capacity."""
    factor = PivotedFactor(K, capacity, np.random.default_rng(0))
    while not factor.finished:
        if factor.grow() <= missed and not factor.indefinite:
            return factor
        is_behind = factor.rest.sum() > _EARLY_REST * factor.diagonal.sum()
        if is_behind and factor.rank > _EARLY_SHARE * capacity:
            break
    return None


def flat_noise(system: ConditionalSystem) -> float:
    """The least that the diagonal must have."""
    return _LEAST_NOISE * system.peak * len(system.shift)


def flat_preconditioner(
    system: ConditionalSystem, anchors: Anchors, noise: Array
) -> Preconditioner | None:
    """None unless the rank is low, and its factor fits in memory."""
    traits, n = system.profile.traits, len(noise)
    if traits.smoothness < _LEAST_SMOOTHNESS_OF_FEATURE * system.points.shape[1]:
        return None
    if traits.grows:
        K = anchors.definite_matrix(polynomial_variance(system) + noise[anchors.rows()].max())
    else:
        K = system.matrix()
    most_rank = min(math.ceil(_SHARE_OF_RANK * n), _MOST_PROBED_RANK)
    rows = sampled_rows(n, _POINTS_PER_RANK * most_rank)
    typical = float(1 / np.mean(1 / noise))
    missed = _MOST_CONDITION * typical
    if not (probe := _factor(K.subset(rows), most_rank, missed * len(rows) / n)):
        return None
    capacity = int(_RANK_GROWTH * probe.rank)
    size = 8 * n * capacity
    if 2 * size > room_for(size) or not (factor := _factor(K, capacity, missed)):
        return None
    inverse = low_rank(factor.rows, noise)
    if not traits.grows:
        inverse = with_polynomials(inverse, anchors)
    return Preconditioner([inverse], anchors.rows(), typical * factor.rank / n)
