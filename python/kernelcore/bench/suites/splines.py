"""RBFInterpolator against SciPy's and ferreus-rbf's. Each time is of a fit and an evaluation."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any, TypeAlias

import numpy as np
from scipy.interpolate import RBFInterpolator as SciPyInterpolator

import kernelcore as kc

from .._harness import Array, Bench, Result, Rows, growth_note, largest_gap, quietly, verdict
from ..workloads.scattered import Scatter, drill_holes, uniform

Spline: TypeAlias = Callable[[Array], Array]

_SCALE_INVARIANT = ("linear", "thin_plate_spline", "cubic", "quintic")
_SHAPED = ("multiquadric", "inverse_multiquadric", "inverse_quadratic", "gaussian")
_SMALL_SIZES, _DIMENSIONS = (50, 200, 2000), (1, 2, 3, 6)
# A case is well conditioned if SciPy's values move by less than the second figure once the points
# are reversed. Ours are then held to the first.
_AGREEMENT, _STEADY = 1e-8, 1e-10
_SMALL_WINDOW = 0.05  # Seconds for each of the many small cases.
_PEER_MISFIT, _CHECKED_POINTS, _MOST_BYTES = 1e-6, 900, 3e9
_PEER_KERNELS = {"thin_plate_spline": "ThinPlateSpline", "linear": "Linear"}


def _fit_and_evaluate(kind: Any, case: Scatter, **arguments: Any) -> tuple[Spline, Array]:
    spline = kind(case.points, case.values, **arguments)
    return spline, spline(case.queries)


def _ferreus(points: Array, values: Array, kernel: str) -> Spline:
    from ferreus_rbf import RBFInterpolator
    from ferreus_rbf import interpolant_config as config

    accuracy = config.FittingAccuracy(_PEER_MISFIT, config.FittingAccuracyType.Relative)
    kind = getattr(config.RBFKernelType, _PEER_KERNELS[kernel])
    settings = config.InterpolantSettings(kind, fitting_accuracy=accuracy)
    spline = RBFInterpolator(points, values[:, None], settings)
    return lambda x: np.ravel(spline.evaluate(x))


def _misfit(spline: Spline, case: Scatter) -> float:
    """On some of the points, over the standard deviation of the values."""
    rows = np.random.default_rng(1).integers(len(case.points), size=_CHECKED_POINTS)
    errors = spline(case.points[rows]) - case.values[rows]
    return float(np.sqrt(np.mean(errors**2)) / case.values.std())


def _small_case(bench: Bench, n: int, dimensions: int, kernel: str) -> Result:
    """The error is None if the case is ill-conditioned."""
    case = uniform(n, dimensions)
    arguments = {"kernel": kernel, "epsilon": n ** (1 / dimensions) if kernel in _SHAPED else None}
    kinds = kc.RBFInterpolator, SciPyInterpolator
    ours, theirs = (partial(_fit_and_evaluate, kind, case, **arguments) for kind in kinds)
    backwards = SciPyInterpolator(case.points[::-1], case.values[::-1], **arguments)(case.queries)
    expected = theirs()[1]
    is_steady = largest_gap(backwards, expected) < _STEADY
    error = largest_gap(ours()[1], expected) if is_steady else None
    seconds, peer_seconds = bench.race(ours, theirs)
    return Result(f"{kernel} in {dimensions}", seconds, "SciPy", peer_seconds, 1, error)


def _small(bench: Bench, n: int) -> Result:
    """The slowest among all kernels and dimensions, with the largest error."""
    brief = replace(bench, window=min(bench.window, _SMALL_WINDOW))
    cases = itertools.product(_DIMENSIONS, _SCALE_INVARIANT + _SHAPED)
    with quietly():
        results = [_small_case(brief, n, dimensions, kernel) for dimensions, kernel in cases]
    results.sort(key=lambda result: result.speed_up or 0)
    errors = [result.error for result in results if result.error is not None]
    worst, median = results[0], results[len(results) // 2]
    worst.note = f"the worst is {worst.work}, and the median {median.speed_up:.1f}x; "
    worst.note += f"{len(errors)} of {len(results)} are well conditioned: "
    worst.note += verdict(max(errors) <= _AGREEMENT)
    worst.work, worst.error = f"all kernels, {n} points", max(errors)
    return worst


def _against_scipy(bench: Bench, work: str, n: int, target: float, **arguments: Any) -> Result:
    case = uniform(bench.rows(n), dimensions=2)
    kinds = kc.RBFInterpolator, SciPyInterpolator
    ours, theirs = (partial(_fit_and_evaluate, kind, case, **arguments) for kind in kinds)
    error = largest_gap(ours()[1], theirs()[1])
    seconds, peer_seconds = bench.race(ours, theirs)
    return Result(f"{work}, {len(case.points)} x 2", seconds, "SciPy", peer_seconds, target, error)


def _against_ferreus(bench: Bench, layout: str, case: Scatter, kernel: str, target: float) -> Rows:
    """At the peer's tolerance, and at our default. The error is the misfit."""
    tolerances = _PEER_MISFIT, None
    calls = [
        partial(_fit_and_evaluate, kc.RBFInterpolator, case, kernel=kernel, tol=tol)
        for tol in tolerances
    ]
    if has_peer := find_spec("ferreus_rbf") is not None:
        calls.append(partial(_fit_and_evaluate, _ferreus, case, kernel=kernel))
    misfits, times = [_misfit(call()[0], case) for call in calls], bench.race(*calls)
    for tol, seconds, misfit in zip(tolerances, times, misfits, strict=False):
        work = f"{kernel} {len(case.points)} {layout}, tol {tol or 'default'}"
        result = Result(work, seconds, error=misfit)
        if has_peer:
            result.peer, result.peer_seconds = "ferreus", times[-1]
            result.target = target if tol else None  # The default's misfit is far the smaller.
            result.note = f"the peer's misfit is {misfits[-1]:.1e}"
        yield result


def _growth(bench: Bench) -> Result:
    small, large = (uniform(bench.rows(n), dimensions=2) for n in (100_000, 1_000_000))
    calls = [partial(_fit_and_evaluate, kc.RBFInterpolator, case) for case in (small, large)]
    once = bench.once(calls[1])
    first, seconds = bench.race(*calls, patience=2)
    note = growth_note(first, once._replace(seconds=seconds), _MOST_BYTES)
    work = f"thin_plate_spline {len(large.points)} x 2"
    return Result(work, seconds, error=_misfit(once.value[0], large), note=note)


def _beyond_scipy(bench: Bench) -> Rows:
    case = uniform(bench.rows(100_000), dimensions=2)
    n, spline = len(case.points), kc.RBFInterpolator(case.points, case.values)
    calls = (partial(method, case.queries) for method in (spline.gradient, spline))
    seconds, of_values = bench.race(*calls)
    yield Result(f"gradient at {n} x 2", seconds, "the values", of_values)
    noisy = case.values + 0.1 * np.random.default_rng(1).normal(size=n)
    chosen = bench.once(kc.RBFInterpolator, case.points, noisy, smoothing="auto")
    error = float(np.std(chosen.value(case.points) - case.values))
    yield Result(f'smoothing="auto", {n} x 2, noise 0.1', chosen.seconds, error=error)


def run(bench: Bench) -> Rows:
    yield from (_small(bench, bench.rows(n)) for n in _SMALL_SIZES)
    yield _against_scipy(bench, "thin_plate_spline", 10_000, target=30)
    yield _against_scipy(bench, "neighbors=50", 100_000, target=20, neighbors=50)
    n = bench.rows(100_000)
    yield from _against_ferreus(bench, "x 2", uniform(n, 2), "thin_plate_spline", target=3)
    yield from _against_ferreus(bench, "x 3", uniform(n, 3), "linear", target=2)
    yield from _against_ferreus(bench, "in drill holes", drill_holes(n), "linear", target=2)
    yield _growth(bench)
    yield from _beyond_scipy(bench)
