"""Notices a kernel that is far too narrow for its samples, as on features that were not scaled.

The Gram matrix is then the identity. A fit succeeds, and says the same of every new sample.
"""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._runtime.types import Array
from .._runtime.warn import warn
from ..matrices._protocol import Matrix
from ..matrices._sources import Source

# A row has no neighbours if its kernel values at all other rows add up to this share of its own.
_FAINT = 0.01
# Fewer rows than this may lie far apart on purpose.
_LEAST_ROWS = 20
# A glance at a few rows clears nearly every fit. Otherwise a larger sample decides.
_GLANCE, _SURVEY = 8, 64


def _company(K: Matrix, count: int) -> Array:
    """For evenly spaced rows, the sum of the other entries as a share of the diagonal one."""
    n = K.shape[0]
    rows = np.arange(min(count, n)) * n // min(count, n)
    block, places = K.rows(rows), (np.arange(len(rows)), rows)
    block -= block.min(axis=1, keepdims=True)  # A constant term tells no rows apart.
    own = block[places]
    block[places] = 0
    return block.sum(axis=1) / own


def warn_if_isolated(source: Source, K: Matrix) -> None:
    """Warn if the training matrix `K` shows that a typical sample has no neighbours."""
    if K.shape[0] < _LEAST_ROWS or not source.decays or not np.any(_company(K, _GLANCE) < _FAINT):
        return
    if (typical := np.median(_company(K, _SURVEY))) < _FAINT:
        warn(
            "The kernel sees no neighbours: for a typical row of X, its values at all other rows "
            f"add up to {typical:.1g} of its peak. So most new rows will get the same result. "
            'Scale the features, as StandardScaler does, pass gamma="scale" with a named kernel, '
            "or raise length_scale.",
            ConvergenceWarning,
        )
