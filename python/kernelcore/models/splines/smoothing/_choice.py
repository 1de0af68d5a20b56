"""The data on which a smoothing is chosen."""

import numpy as np

from ...._runtime.progress import Report
from ...._runtime.types import Array
from ...._runtime.warn import quiet
from ....matrices._dense import inner
from .._global import checked_anchors
from .._problem import Basis, Observations
from .._repeats import find_repeats, merged
from ._generalised import by_generalised_cross_validation
from ._left_out import by_leaving_out

_MOST_OUTPUTS = 8
# A point has no say if it lies so many times as far from the middle as this share of all points do.
_OUTLYING, _SHARE_OF_BULK = 30, 0.95
_SHIFT_OF_REPEATS = 1e-14  # Over the peak. Any shift lets them merge.


def _standardised(values: Array) -> Array:
    """The outputs that vary, each with a variance of 1.

    Many are replaced by a few random sums, whose squared errors add up to about the same.
    """
    ranges = np.ptp(values, axis=0)
    values = (values - values[0])[:, ranges > 0] / ranges[ranges > 0]
    values = np.ascontiguousarray(values / values.std(axis=0))
    if values.shape[1] <= _MOST_OUTPUTS:
        return values
    return inner(values, np.random.default_rng(0).normal(size=(_MOST_OUTPUTS, values.shape[1])))


def _without_outliers(data: Observations) -> Observations:
    """Beside a point far out, the scores of all others would be lost in rounding."""
    distances = np.abs(data.points - np.median(data.points, axis=0)).max(axis=1)
    reach = _OUTLYING * np.quantile(distances, _SHARE_OF_BULK, method="lower")
    return data.take(np.flatnonzero(distances <= reach)) if 0 < reach < distances.max() else data


@quiet
def choose_smoothing(
    basis: Basis, points: Array, values: Array, neighbours: int | None, report: Report
) -> float:
    """It is 0, or next to it, for data that show no noise. Repeated points always get some.

    Those count once, with the weight of all their copies. Otherwise copies that agree would pass
    for data without noise.
    """
    data = Observations(points, values, np.ones(len(points)))
    if repeats := find_repeats(points):
        data = merged(data, repeats)
    if neighbours is None:  # It raises now what the fit would raise after the search.
        checked_anchors(basis, basis.system(data.points, data.shift))
    data = _without_outliers(data)
    data = data._replace(values=_standardised(data.values))
    own = basis.made_definite().on(data.points)
    if not data.values.size:
        shift = 0.0
    elif neighbours is not None and neighbours < len(data.points):
        shift = by_leaving_out(own, data, neighbours, report)
    else:
        shift = by_generalised_cross_validation(own, data, report)
    least = _SHIFT_OF_REPEATS * basis.peak * basis.smoothing_unit if repeats else 0.0
    return float(shift * own.smoothing_unit or least)
