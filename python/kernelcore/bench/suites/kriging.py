"""The kriging workflow: variograms, cross-validation, cokriging and small surveys."""

from importlib.util import find_spec
from typing import Any

import numpy as np

import kernelcore as kc

from .._harness import Array, Bench, Result, Rows, largest_gap, quietly, verdict
from ..workloads import Split
from ..workloads.surveys import DEAR, dear_and_cheap, sloping
from ..workloads.synthetic import noisy_field

_CHECKED_ROWS = 8  # So many are left out by a refit.
_SURVEYS, _COKRIGED_SURVEYS, _NEW_SITES = 500, 20, 40
_COVERAGE, _MOST_ERROR_OF_SPREAD, _MOST_SHARE_OF_ERROR = (0.93, 0.97), 0.2, 0.5
_FIELDS = (
    {"nu": 1.5, "length": 0.25, "noise": 0.2},
    {"nu": 0.5, "length": 0.15, "noise": 0.1},
    {"nu": 2.5, "length": 0.15, "noise": 0.5},
)


def _variogram(bench: Bench) -> Result:
    data = noisy_field(bench.rows(20_000), 0)
    work, ours = f"variogram of {len(data.y)} places", kc.variogram(data.X, data.y)
    (seconds,) = bench.race(lambda: kc.variogram(data.X, data.y))
    if not find_spec("gstools"):
        return Result(work, seconds, note="gstools is not installed")
    import gstools

    gstools.config.NUM_THREADS = bench.threads
    peer = bench.once(gstools.vario_estimate, data.X.T, data.y, ours.edges)
    return Result(
        work, seconds, "GSTools", peer.seconds, 30, largest_gap(ours.gamma / peer.value[1], 1)
    )


def _large_variogram(bench: Bench) -> Result:
    data = noisy_field(bench.rows(1_000_000), 0)
    ours = bench.once(kc.variogram, data.X, data.y)
    fit = bench.once(kc.GaussianProcess(kc.Matern(), neighbors=30).fit, data.X, data.y)
    note = f"{ours.value.pairs.sum():.2g} pairs, {ours.memory_note}"
    return Result(
        f"variogram of {len(data.y)} places", ours.seconds, "the fit", fit.seconds, 1, note=note
    )


def _gap_to_refits(model: kc.GaussianProcess, result: Any, data: Split) -> float:
    """The largest of a mean or a standard deviation, as a share of the latter."""
    options: dict[str, Any] = {"trend": "constant", "neighbors": model.neighbors}
    refit, gaps = kc.GaussianProcess(model.kernel_, model.noise_, False, **options), []
    for row in range(_CHECKED_ROWS):
        refit.fit(np.delete(data.X, row, axis=0), np.delete(data.y, row))
        mean, std = np.ravel(refit.predict(data.X[[row]], return_std=True, include_noise=True))
        gaps.append(max(abs(result.mean[row] - mean), abs(result.std[row] - std)) / std)
    return float(max(gaps))


def _leave_one_out(bench: Bench, rows: int, neighbours: int | None) -> Result:
    data = noisy_field(bench.rows(rows), 0)
    model = kc.GaussianProcess(kc.Matern(), neighbors=neighbours)
    tuning = bench.once(model.fit, data.X, data.y)
    ours = bench.once(model.cross_validate)
    work = f"leave-one-out on {len(data.y)} rows, neighbors={neighbours}"
    gap = _gap_to_refits(model, ours.value, data)
    return Result(work, ours.seconds, "the tuning", tuning.seconds, 1, gap, note=repr(ours.value))


def _count(bench: Bench, usual: int) -> int:
    return max(2, round(usual * min(bench.scale, 1)))


def _cokriging(bench: Bench, correlation: float, neighbours: int | None) -> Result:
    squares, seconds, count = np.zeros(2), 0.0, _count(bench, _COKRIGED_SURVEYS)
    for seed in range(count):
        data = dear_and_cheap(60, bench.rows(800), correlation, seed)
        is_dear = data.X[:, 2] == DEAR
        alone = kc.GaussianProcess().fit(data.X[is_dear, :2], data.y[is_dear])
        both = bench.once(kc.GaussianProcess(outputs=2, neighbors=neighbours).fit, data.X, data.y)
        forecasts = np.array([both.value.predict(data.test_X), alone.predict(data.test_X[:, :2])])
        squares += np.mean((forecasts - data.test_y) ** 2, axis=1)
        seconds += both.seconds / count
    share = float(np.sqrt(squares[0] / squares[1]))
    note = (
        f"{share:.2f} of the error of the dear ones alone: {verdict(share <= _MOST_SHARE_OF_ERROR)}"
    )
    return Result(f"cokriging at {correlation}, neighbors={neighbours}", seconds, note=note)


def _small_surveys(bench: Bench, field: dict[str, float]) -> Rows:
    count = _count(bench, _SURVEYS)
    named = ", ".join(f"{key} {value}" for key, value in field.items())

    def covered(seed: int) -> Array:
        data = sloping(25, _NEW_SITES, seed, **field)
        lower, upper = (
            kc.GaussianProcess(trend="linear").fit(data.X, data.y).predict_interval(data.test_X).T
        )
        return (lower <= data.test_y) & (data.test_y <= upper)

    def trend(seed: int) -> Array:
        data = sloping(100, 0, seed, **field)
        summary = kc.GaussianProcess(trend="linear").fit(data.X, data.y).summary()
        return np.array([summary.estimate[-3:], summary.std_error[-3:]])

    found = bench.once(lambda: np.mean([covered(seed) for seed in range(count)]))
    note = f"coverage {found.value:.3f}: {verdict(_COVERAGE[0] <= found.value <= _COVERAGE[1])}"
    yield Result(f"95% intervals at 25 sites, {named}", found.seconds / count, note=note)
    found = bench.once(lambda: np.array([trend(seed) for seed in range(count)]))
    ratios = found.value[:, 1].mean(axis=0) / found.value[:, 0].std(axis=0, ddof=1)
    is_met = largest_gap(ratios, 1) <= _MOST_ERROR_OF_SPREAD
    note = f"{ratios.round(2)} of the true spread: {verdict(is_met)}"
    yield Result(f"errors of the trend at 100 sites, {named}", found.seconds / count, note=note)


def _results(bench: Bench) -> Rows:
    yield _variogram(bench)
    yield _large_variogram(bench)
    yield _leave_one_out(bench, 2000, None)
    yield _leave_one_out(bench, 100_000, 30)
    for correlation, neighbours in (-0.9, None), (-0.9, 30), (-0.997, None):
        yield _cokriging(bench, correlation, neighbours)
    for field in _FIELDS:
        yield from _small_surveys(bench, field)


def run(bench: Bench) -> Rows:
    with quietly():  # Some small surveys show no pattern.
        yield from _results(bench)
