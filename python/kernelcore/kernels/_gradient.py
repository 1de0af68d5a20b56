"""What kernels need to give the gradient of ``Σ_ij W_ij K_ij`` in their log parameters.

A kernel does not see W. It gets a function `contract`, and asks it for sums:

``contract(plan)``
    ``Σ W_ij M_ij``, where M is the plan's symmetric matrix.
``contract(plan, probes, weights, squared)``
    For each row p of `probes`, with weight w, that sum with each term multiplied by
    ``(w (p_i - p_j))²``, or if not `squared` by ``w |p_i - p_j|``.
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from .._types import Array, Points
from ._plan import Plan
from ._points import is_sparse

Contract: TypeAlias = Callable[..., Array]

# What a formula can be differentiated in. Its own parameters follow, in their order.
METRIC, LOG_METRIC, LOG_PARAMETER = range(3)


def slope(plan: Plan, variable: int) -> Plan:
    """The derivative of a formula's matrix."""
    return *plan, variable


def feature_rows(points: Points) -> Iterator[tuple[slice, Array]]:
    """The columns as dense rows, a few hundred at a time."""
    for start in range(0, points.shape[1], 256):
        part = points[:, (columns := slice(start, start + 256))]
        yield columns, np.ascontiguousarray((part.toarray() if is_sparse(part) else part).T)
