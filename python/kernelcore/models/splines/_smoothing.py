"""Chooses one smoothing from the data.

The spline through all points minimises generalised cross-validation (Craven and Wahba, 1979). On
few points an eigendecomposition gives that score everywhere. On more, a search takes a solve for
each score, with the trace estimated from random signs (Girard, 1989). Local splines minimise the
error at points that are left out.

Repeated points count once, with the weight of all their copies. Otherwise copies that agree would
pass for data without noise. The scores of several outputs are multiplied, so their units cancel.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..._runtime.lapack import eigh
from ..._runtime.progress import Report, silent
from ..._runtime.threads import serial_blas
from ..._runtime.types import Array
from ..._runtime.warn import quiet
from ...engines._protocol import scaled_entries
from ...matrices._dense import inner, row_dots
from ...solvers.conditional._solve import solve_conditional
from ...solvers.conditional._system import spatial_order
from ._global import checked_anchors
from ._local import Neighbourhoods, local_splines
from ._problem import Basis, Observations
from ._repeats import find_repeats, merged

# From the decimal logarithm of a shift to the logarithm of its score.
Score: TypeAlias = Callable[[float], float]

_MOST_DECOMPOSED_POINTS, _STARTING_POINTS, _MOST_LEFT_OUT_POINTS = 1000, 500, 4000
_MOST_OUTPUTS = 8  # More are represented by so many.
_LEAST_SHIFT = 1e-14  # Over the peak. Less is lost in rounding.
_SHIFT_OF_REPEATS = 1e-8  # Over the peak within a neighbourhood.
_TRIALS_PER_DECADE = 20
# On few points the score now and then dips at a shift that is far too small. The restricted
# likelihood seldom does, so the shift is at least this share of the likeliest one.
_SHARE_OF_LIKELIEST = 0.1
_SCORE_TOLERANCE = 1e-6
_SIGNS, _MOST_PROBES = 30_000, 16  # The trace gets about so many signs, in up to so many vectors.
# A spline that leaves less than this share of the degrees of freedom to the noise interpolates.
_LEAST_FREEDOM = 0.01
_LEAST_FALL = 1e-7  # A search ends where a decade lowers the logarithm of the score by less.
_MOST_DECADES, _EXPECTED_SCORES = 24, 6
_NEGLIGIBLE = 1e-300


def _standardised(data: Observations) -> Observations:
    outputs = data.values.shape[1]
    values = data.values[:, np.linspace(0, outputs - 1, min(outputs, _MOST_OUTPUTS), dtype=int)]
    values = values[:, np.ptp(values, axis=0) > 0]
    values = (values - values[0]) / np.ptp(values, axis=0)
    return data._replace(values=np.ascontiguousarray(values))


def _sample(count: int, size: int) -> Array:
    return np.sort(np.random.default_rng(0).choice(count, min(size, count), replace=False))


def _mean_logarithm(squares: Array) -> Array:
    return np.log(squares + _NEGLIGIBLE).mean(axis=-1)


def _by_eigenvalues(basis: Basis, data: Observations) -> float:
    system, roots = basis.system(data.points, data.shift), data.shift**-0.5
    lagrange = system.anchors().lagrange()
    freedom = len(roots) - len(lagrange)
    if freedom < 2:
        return 0.0
    with serial_blas():
        rotation = np.linalg.qr((lagrange * roots).T, mode="complete")[0]
    contrasts, advice = np.ascontiguousarray(rotation[:, len(lagrange) :].T), "Give a smoothing."
    matrix = inner(inner(contrasts, scaled_entries(system.matrix(), roots, advice)), contrasts)
    values, vectors = eigh(lambda: matrix, freedom, advice)
    squares = inner(inner(data.targets() * roots, contrasts), vectors.T) ** 2

    values, least = np.maximum(values, 0), _LEAST_SHIFT * basis.peak * len(roots)
    low, high = (
        math.log10(max(values[0] * _LEAST_FREEDOM, least)),
        math.log10(1e3 * values[-1] + least),
    )
    shifts = np.logspace(low, high, 2 + int(_TRIALS_PER_DECADE * abs(high - low)))
    kept = shifts[:, None] / (values + shifts[:, None])  # Of each component, by the residuals.
    deviances = _mean_logarithm(inner(kept, squares)) - np.log(kept).mean(axis=1)
    scores = _mean_logarithm(inner(kept**2, squares)) - 2 * np.log(kept.sum(axis=1))
    scores[shifts < _SHARE_OF_LIKELIEST * shifts[deviances.argmin()]] = math.inf
    best = int(scores.argmin())
    return float(shifts[best]) if best else 0.0


def _search(score: Score, start: float, least: float, is_lowest: Callable[[], bool]) -> float:
    """Walks downhill by decades, and returns 0 if that leads to `least` or `is_lowest` says so."""
    here = math.log10(max(start, 10 * least))
    middle, below = score(here), score(here - 1)
    step = -1 if below < middle else 1
    behind = middle if step < 0 else below
    if step < 0:
        here, middle = here - 1, below
    for _ in range(_MOST_DECADES):
        if step < 0 and (is_lowest() or 10 ** (here - 1) < least):
            return 0.0
        ahead = score(here + step)
        if ahead > middle:
            vertex = (behind - ahead) / (2 * (behind - 2 * middle + ahead))
            return 10 ** (here + step * vertex)
        if step > 0 and ahead > middle - _LEAST_FALL:
            break
        here, behind, middle = here + step, middle, ahead
    return 10**here


def _by_solves(basis: Basis, data: Observations, report: Report) -> float:
    n, outputs = data.values.shape
    start = _by_eigenvalues(basis, data.take(_sample(n, _STARTING_POINTS)))
    data = data.take(spatial_order(data.points, basis.frame))
    probes = min(math.ceil(_SIGNS / n), _MOST_PROBES)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (probes, n)) * data.shift**0.5
    targets = np.vstack([data.targets(), signs])
    freedoms: list[float] = []

    def score(decades: float) -> float:
        shift = 10**decades
        report(1 - 0.5 ** (2 * len(freedoms) / _EXPECTED_SCORES), "smoothing")
        system = basis.system(data.points, shift * data.shift)
        anchors = checked_anchors(basis, system)[0]
        coef = shift * solve_conditional(system, anchors, targets, _SCORE_TOLERANCE, silent).coef
        freedoms.append(float(row_dots(coef[outputs:], signs).mean()) / n)
        squares = row_dots(coef[:outputs] * data.shift, coef[:outputs])
        return float(_mean_logarithm(squares) - 2 * np.log(freedoms[-1]))

    least = _LEAST_SHIFT * basis.peak * n**0.5
    return _search(score, start, least, is_lowest=lambda: freedoms[-1] < _LEAST_FREEDOM)


def _by_leaving_out(
    basis: Basis, data: Observations, count: int, report: Report
) -> tuple[float, float]:
    """The shift, and the least that keeps repeated points of a neighbourhood from cancelling."""
    neighbourhoods = Neighbourhoods(data.points, basis.diameter)
    rows = _sample(len(data.points), _MOST_LEFT_OUT_POINTS)
    queries, splines = data.points[rows], local_splines(basis, data)
    others = neighbourhoods.nearest_first(queries, min(count + 1, len(data.points)))[:, 1:]
    if others.shape[1] < max(1, len(splines.powers)):
        return 0.0, _SHIFT_OF_REPEATS * basis.peak
    reach = np.median(np.abs(data.points[others[:, -1]] - queries).max(axis=1))
    size = basis.function.peak(float(reach) / basis.unit)
    decades = np.arange(math.log10(_LEAST_SHIFT * size * count), math.log10(1e4 * size * count))
    found = np.empty((len(rows), data.values.shape[1]))

    def score(decade: float) -> float:
        shifted = splines._replace(shift=10**decade * data.shift)
        shifted.evaluate(queries, others, found, gradients=False)
        squares = (found - data.values[rows]) ** 2 / data.shift[rows, None]
        return float(np.nan_to_num(_mean_logarithm(squares.sum(axis=0)), nan=math.inf))

    scores = []
    for number, decade in enumerate(decades):
        report(number / len(decades), "smoothing")
        scores.append(score(decade))
    if scores[0] <= min(scores) + _LEAST_FREEDOM:
        return 0.0, _SHIFT_OF_REPEATS * size
    shift = _search(score, 10 ** decades[np.argmin(scores)], 10 ** decades[0], lambda: False)
    return shift, _SHIFT_OF_REPEATS * size


@quiet
def choose_smoothing(
    basis: Basis, points: Array, values: Array, neighbours: int | None, report: Report
) -> float:
    """It is 0, or next to it, for data that show no noise. Repeated points always get some."""
    basis, data = basis.made_definite(), Observations(points, values, np.ones(len(points)))
    if repeats := find_repeats(points):
        data = merged(data, repeats)
    data = _standardised(data)
    least = _LEAST_SHIFT * basis.peak  # For repeated points.
    if not data.values.size:
        shift = 0.0
    elif neighbours is not None:
        shift, least = _by_leaving_out(basis, data, neighbours, report)
    elif len(data.points) <= _MOST_DECOMPOSED_POINTS:
        shift = _by_eigenvalues(basis, data)
    else:
        shift = _by_solves(basis, data, report)
    return float(max(shift, least if repeats else 0) * basis.smoothing_unit)
