"""An SVM's quadratic programme, in the terms in which each machine states it."""

import numpy as np

from ..._runtime.types import Array
from ...engines.cpu._programmes import QuadraticProgramme


def programme(
    limits: Array,
    *,
    linear: Array | float = 0,
    start: Array | float = 0,
    groups: Array | int = 0,
    relative_to_margin: bool = False,
) -> QuadraticProgramme:
    """Build a programme with a variable for each limit. A single number applies to all of them."""
    count = len(limits)
    return QuadraticProgramme(
        limits=np.ascontiguousarray(limits, float),
        linear=np.full(count, linear, float),
        start=np.full(count, start, float),
        groups=np.full(count, groups, np.intp),
        relative_to_margin=relative_to_margin,
    )


def filled(total: float, limits: Array) -> Array:
    """Values that add up to `total`, each at its limit until that is reached."""
    before = np.concatenate([[0], np.cumsum(limits)[:-1]])
    return np.clip(total - before, 0, limits)
