"""A line search for objectives that are cheap to evaluate.

It looks for a zero of the slope. Near an optimum, differences of values have lost their digits
while slopes still have them, so values serve only to refuse a step that clearly goes uphill.
"""

import math
from collections.abc import Callable


def line_search(objective: Callable[[float], tuple[float, float]]) -> float | None:
    """A step near a minimum of a function that gives its value and slope, or None if none helps."""
    start, first_slope = objective(0.0)
    if not first_slope < 0:
        return None
    low, low_slope, high, high_slope, step = 0.0, first_slope, math.inf, math.nan, 1.0
    for _ in range(100):
        value, slope = objective(step)
        downhill = value <= start + 1e-10 * abs(start)
        if downhill and abs(slope) <= -0.01 * first_slope:
            return step
        if downhill and slope < 0:
            low, low_slope = step, slope
        else:
            high, high_slope = step, slope
        if high == math.inf:
            step *= 4
        elif high - low < 1e-9 * high:
            break
        else:
            share = low_slope / (low_slope - high_slope) if high_slope > 0 else 0.5
            step = low + (high - low) * min(max(share, 0.1), 0.9)
    return low if low and objective(low)[0] < start else None
