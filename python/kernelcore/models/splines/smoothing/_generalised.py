"""Generalised cross-validation (Craven and Wahba, 1979), for the spline through all points.

On few points an eigendecomposition gives its score at every shift. On more, each score takes a
solve, in which random signs estimate the trace (Girard, 1989).
"""

import math
from typing import NamedTuple

import numpy as np

from ...._runtime.lapack import eigh
from ...._runtime.progress import Report, silent
from ...._runtime.threads import serial_blas
from ....engines._protocol import scaled_entries
from ....matrices._checked import sampled_rows
from ....matrices._dense import inner, row_dots
from ....solvers.conditional._solve import solve_conditional
from ....solvers.conditional._system import spatial_order
from .._problem import Basis, Observations
from ._search import Score, Search

_MOST_DECOMPOSED_POINTS = 1000
_TRIALS_PER_DECADE = 20
# The trials run from this share of the least eigenvalue to this multiple of the largest.
_SHARE_OF_LEAST, _MULTIPLE_OF_LARGEST = 0.01, 1e3
_ROUNDING = 1e-14  # Of an entry, over the largest.
# On few points the score now and then dips at a shift that is far too small. The restricted
# likelihood seldom does, so the shift is at least this share of the likeliest one.
_SHARE_OF_LIKELIEST = 0.1

_SAMPLED_POINTS = 400
_ZOOM = 6  # Each patch that is sampled has so many times the points of the next.
_SCORE_TOLERANCE = 1e-6
_SIGNS, _MOST_PROBES = 30_000, 16  # The trace gets about `_SIGNS`, in up to `_MOST_PROBES` vectors.
_LEAST_FREEDOM = (
    0.01  # A spline interpolates if it leaves the noise a smaller share of the freedom.
)
_USUAL_SCORES = 6  # For the progress bar.
_TINY = 1e-300


class _Spectral(NamedTuple):
    """The best shift, and one at which about half of the components are smoothed away."""

    best: float
    middling: float


def _by_eigenvalues(basis: Basis, data: Observations) -> _Spectral:
    system, roots = basis.system(data.points, data.shift), data.shift**-0.5
    lagrange, advice = system.anchors().lagrange(), "Give a smoothing."
    entries = scaled_entries(system.matrix(), roots, advice)
    freedom, least = len(roots) - len(lagrange), _ROUNDING * len(roots) * abs(entries).max() + _TINY
    if freedom < 2:
        return _Spectral(0.0, least)
    with serial_blas():
        rotation = np.linalg.qr((lagrange * roots).T, mode="complete")[0]
    contrasts = np.ascontiguousarray(rotation[:, len(lagrange) :].T)
    values, vectors = eigh(lambda: inner(inner(contrasts, entries), contrasts), freedom, advice)
    components = inner(inner(data.targets() * roots, contrasts), vectors.T)
    squares, values = (components**2).sum(axis=0) + _TINY, np.maximum(values, 0)

    low = math.log10(max(_SHARE_OF_LEAST * values[0], least))
    high = math.log10(_MULTIPLE_OF_LARGEST * max(values[-1], least))
    shifts = np.logspace(low, high, 2 + int(_TRIALS_PER_DECADE * (high - low)))
    left = shifts[:, None] / (values + shifts[:, None])  # Of each component, in the residuals.
    deviances = np.log((left * squares).sum(axis=1)) - np.log(left).mean(axis=1)
    scores = (left**2 * squares).sum(axis=1) / left.sum(axis=1) ** 2
    scores[shifts < _SHARE_OF_LIKELIEST * shifts[deviances.argmin()]] = math.inf
    best = int(scores.argmin())
    return _Spectral(float(shifts[best]) if best else 0.0, max(float(np.median(values)), least))


def _starts(basis: Basis, data: Observations) -> list[float]:
    """What samples of all points, and of ever smaller patches, choose. The points are in order.

    A sparse sample takes fine detail for noise, and a small patch takes long waves for a plane.
    """
    n, starts = len(data.points), []
    size = float(n)
    while _ZOOM * size > _SAMPLED_POINTS:
        count = max(int(size), _SAMPLED_POINTS)
        rows = sampled_rows(count, _SAMPLED_POINTS) if count > _SAMPLED_POINTS else np.arange(count)
        starts.append(max(_by_eigenvalues(basis, data.take((n - count) // 2 + rows))))
        size /= _ZOOM
    return starts


def _by_solves(basis: Basis, data: Observations, report: Report) -> float:
    n, outputs = data.values.shape
    data = data.take(spatial_order(data.points, basis.frame))
    probes = min(math.ceil(_SIGNS / n), _MOST_PROBES)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (probes, n)) * data.shift**0.5
    targets, count = np.vstack([data.targets(), signs]), 0

    def score(shift: float) -> Score:
        nonlocal count
        report(count / (count + _USUAL_SCORES / 2), "smoothing")
        count += 1
        system = basis.system(data.points, shift * data.shift)
        solution = solve_conditional(system, system.anchors(), targets, _SCORE_TOLERANCE, silent)
        of_values, of_signs = np.split(shift * solution.coef, [outputs])
        freedom = max(row_dots(of_signs, signs).mean() / n, _TINY)
        squares = row_dots(of_values * data.shift, of_values).sum() + _TINY
        return Score(math.log(squares) - 2 * math.log(freedom), freedom < _LEAST_FREEDOM)

    least = _ROUNDING * basis.peak * n**0.5
    starts = [max(start, 10 * least) for start in _starts(basis, data)]
    search = Search(score, unit=min(starts), least=least)
    search.walk_from(0)
    # The score may have a second valley, where the detail that a patch has seen counts as noise.
    widest = round(math.log10(starts[0] / min(starts)))
    if search.at(widest) <= search.at(search.best):
        search.walk_from(widest)
    return search.chosen_shift()


def by_generalised_cross_validation(basis: Basis, data: Observations, report: Report) -> float:
    if len(data.points) <= _MOST_DECOMPOSED_POINTS:
        return _by_eigenvalues(basis, data).best
    return _by_solves(basis, data, report)
