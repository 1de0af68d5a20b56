"""A line search for objectives that are cheap to evaluate.

It looks for a zero of the slope. Near an optimum, differences of values have lost their digits
while slopes still have them, so values serve only to refuse a step that clearly goes uphill.
"""

import math
from collections.abc import Callable

_MOST_TRIALS = 100
# A value may exceed the first by this share of its size and still count as downhill.
_VALUE_NOISE = 1e-10
# A step is accepted where the slope has shrunk to this share of the first.
_FLAT_ENOUGH = 0.01
# Until a minimum is bracketed, each step is this many times the last.
_GROWTH = 4
# The search ends once the bracket is narrower than this share of its upper end.
_NARROWEST_BRACKET = 1e-9
# The next step lies between these shares of the way across the bracket, so that it always shrinks.
_LEAST_SHARE, _MOST_SHARE = 0.1, 0.9


def line_search(objective: Callable[[float], tuple[float, float]]) -> float | None:
    """A step near a minimum of a function that gives its value and slope, or None if none helps."""
    start, first_slope = objective(0.0)
    if not first_slope < 0:
        return None
    low, low_slope, high, high_slope, step = 0.0, first_slope, math.inf, math.nan, 1.0
    for _ in range(_MOST_TRIALS):
        value, slope = objective(step)
        downhill = value <= start + _VALUE_NOISE * abs(start)
        if downhill and abs(slope) <= -_FLAT_ENOUGH * first_slope:
            return step
        if downhill and slope < 0:
            low, low_slope = step, slope
        else:
            high, high_slope = step, slope
        if high == math.inf:
            step *= _GROWTH
        elif high - low < _NARROWEST_BRACKET * high:
            break
        else:
            share = low_slope / (low_slope - high_slope) if high_slope > 0 else 0.5
            step = low + (high - low) * min(max(share, _LEAST_SHARE), _MOST_SHARE)
    return low if low and objective(low)[0] < start else None
