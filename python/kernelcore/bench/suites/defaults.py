"""The plain call of `GaussianProcess` on raw data, against what an expert or brute force gets."""

import math
from contextlib import suppress
from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.gaussian_process.kernels import WhiteKernel

import kernelcore as kc

from .._harness import Array, Bench, Result, Rows, largest_gap, quietly, verdict
from ..workloads import Split, raw
from ..workloads.published import forecast, scored, temperatures

_SYNTHETIC_CASES, _TABLE_ROWS, _RANDOM_STARTS = 200, 1000, 30
# Of the random starts on standardised data, by parameter. A period's is a share of its column.
_RANGES = {
    "length_scale": (1e-2, 1e2),
    "value": (1e-2, 1e2),
    "noise_level": (1e-4, 1),
    "alpha": (0.1, 10),
    "period": (1e-2, 1),
}
_LBFGS = {"ftol": 1e-7, "maxcor": 30, "maxiter": 500}
_SIGNAL_GAIN = 2  # A fit that gains less log likelihood than this over pure noise is flat.

_MOST_SHORTFALL, _LEAST_SHARE_REACHED = 1.0, 0.98
_MOST_CHANGE = 0.01  # Under other units, as a share of the target's standard deviation.
_MOST_ERROR_RATIO = 1.1
_LEAST_TIMED_ROWS = 500


def _lbfgs(cost: Any, theta: Array, bounds: Array) -> tuple[Array, float]:
    end = minimize(cost, theta, method="L-BFGS-B", jac=True, bounds=bounds, options=_LBFGS)
    return end.x, end.fun


class _Climber:
    """The peer. It standardises the data, on which 1 is a good start, and climbs by L-BFGS-B."""

    def __init__(self, data: Split, kernel: kc.Kernel) -> None:
        variances = data.X.var(axis=0)
        if raw.has_scale_for_each_column(kernel):
            self.X = data.X / np.sqrt(len(variances) * np.where(variances, variances, 1))
        else:
            self.X = data.X / np.sqrt(variances.sum())
        self.unit = data.y.std()
        self.y = (data.y - data.y.mean()) / self.unit
        self.start = kernel + WhiteKernel(noise_level=0.1, noise_level_bounds=(1e-10, 10))

    def climb(self, start: kc.Kernel, mean: float = 0) -> kc.GaussianProcessRegressor:
        return kc.GaussianProcessRegressor(start, optimizer=_lbfgs).fit(self.X, self.y - mean)

    def _random_start(self, rng: np.random.Generator) -> kc.Kernel:
        drawn = {}
        for path, value in self.start.get_params().items():
            name = path.rpartition("__")[2]
            if name in _RANGES:
                low, high = np.log(_RANGES[name])
                unit = np.ptp(self.X[:, 0]) if name == "period" else 1
                drawn[path] = unit * np.exp(rng.uniform(low, high, np.shape(value) or None))
        return clone(self.start).set_params(**drawn)

    def best_of_random_starts(self) -> float:
        """The log likelihood under a constant trend, in the units of the raw data."""
        rng = np.random.default_rng(1)
        ends = []
        for _ in range(_RANDOM_STARTS):
            with suppress(np.linalg.LinAlgError):
                ends.append(self.climb(self._random_start(rng)))
        best = max(ends, key=lambda end: end.log_marginal_likelihood_value_)
        for _ in range(3):  # A climb holds the mean fixed, so the two are estimated in turns.
            trend = kc.GaussianProcess(best.kernel_, noise=0, optimize=False, trend="constant")
            best = self.climb(best.kernel_, mean=trend.fit(self.X, self.y).trend_coef_[0])
        return best.log_marginal_likelihood_value_ - len(self.y) * math.log(self.unit)


def _against_random_starts(bench: Bench, cases: list[raw.Case]) -> Result:
    seconds = peer_seconds = 0.0
    missed, flat_fits = [], 0
    for data, kernel in cases:
        # The peer maximises the plain likelihood.
        own = bench.once(kc.GaussianProcess(kernel, restricted=False).fit, data.X, data.y)
        peer = bench.once(_Climber(data, kernel).best_of_random_starts)
        seconds += own.seconds
        peer_seconds += peer.seconds
        found, best = own.value.log_marginal_likelihood_, peer.value
        if best - found > _MOST_SHORTFALL:
            missed.append(f"{data.label} by {best - found:.1f}")
            of_noise = -len(data.y) / 2 * (1 + math.log(2 * math.pi * data.y.var()))
            flat_fits += found < of_noise + _SIGNAL_GAIN < best - _SIGNAL_GAIN
    share = 1 - len(missed) / len(cases)
    note = f"{share:.1%} within {_MOST_SHORTFALL:g}: {verdict(share >= _LEAST_SHARE_REACHED)}; "
    note += f"{flat_fits} flat: {verdict(not flat_fits)}; short: {', '.join(missed) or 'none'}"
    work = f"{len(cases)} given kernels from 1"
    return Result(work, seconds, f"{_RANDOM_STARTS} random starts", peer_seconds, note=note)


def _change_under_units(data: Split) -> float:
    """The most that a prediction changes, as a share of the target's standard deviation."""

    def predicted(unit: float | Array = 1, origin: float | Array = 0, y_unit: float = 1) -> Array:
        level = 1e3 * data.y.std() * np.any(origin)
        model = kc.GaussianProcess().fit(unit * data.X + origin, y_unit * data.y + level)
        return (model.predict(unit * data.test_X + origin) - level) / y_unit

    others = [
        predicted(unit=3e-4),
        predicted(unit=np.r_[7e3, np.ones(data.X.shape[1] - 1)]),
        predicted(y_unit=2e4),
        predicted(origin=1e3 * data.X.std(axis=0)),
    ]
    return largest_gap(np.array(others), predicted()) / data.y.std()


def _under_units(bench: Bench, cases: list[raw.Case]) -> Result:
    seconds, changes, _ = bench.once(lambda: [_change_under_units(case.data) for case in cases])
    worst = cases[np.argmax(changes)].data.label
    over = sum(change > _MOST_CHANGE for change in changes)
    note = f"most on {worst}; {over} over {_MOST_CHANGE:.0%}: {verdict(not over)}"
    return Result(f"{len(cases)} defaults in other units", seconds, error=max(changes), note=note)


def _against_an_expert(bench: Bench, maps: list[Split]) -> Result:
    def rmse(model: kc.GaussianProcess, data: Split) -> float:
        errors = model.fit(data.X, data.y).predict(data.test_X) - data.test_y
        return math.sqrt(np.mean(errors**2))

    def expert(data: Split) -> kc.GaussianProcess:
        kernel = data.y.var() * kc.Matern(0.3 * np.ptp(data.X, axis=0).max(), nu=1.5)
        return kc.GaussianProcess(kernel, noise=0.1 * data.y.var(), trend="constant")

    own = bench.once(lambda: [rmse(kc.GaussianProcess(), data) for data in maps])
    ratios = np.divide(own.value, [rmse(expert(data), data) for data in maps])
    mean = geometric_mean(ratios)
    each = ", ".join(f"{data.label} {ratio:.3f}" for data, ratio in zip(maps, ratios, strict=True))
    is_met = mean <= 1 and ratios.max() <= _MOST_ERROR_RATIO
    note = f"RMSE over Matérn 3/2's: {each}; geometric mean {mean:.3f}: {verdict(is_met)}"
    return Result(f"the default on {len(maps)} maps", own.seconds, note=note)


def _satellite(bench: Bench, data: Split) -> Result:
    fit = bench.once(kc.GaussianProcess(neighbors=30).fit, data.X, data.y)
    note = f"{scored(forecast(fit.value, data), data, goal='default')}; {fit.value.kernel_}"
    return Result("the default on Heaton sat", fit.seconds, note=note)


def _times(bench: Bench, cases: list[raw.Case], kind: str, target: float) -> Result:
    """The peer is one climb from a good start, under the given kernel or else under an RBF one."""
    times = []
    for data, kernel in cases:
        model = kc.GaussianProcess(kernel if kind == "given" else None)
        peer = _Climber(data, model.kernel or 1.0 * kc.RBF())
        fit = partial(model.fit, data.X, data.y)
        times.append(bench.race(fit, partial(peer.climb, peer.start)))
    seconds, peer_seconds = np.exp(np.log(times).mean(axis=0))
    note = f"at most {max(own / theirs for own, theirs in times):.1f} times as long"
    work = f"{kind} kernel, geometric mean of {len(cases)} fits"
    return Result(work, seconds, "one climb", peer_seconds, target, note=note)


def run(bench: Bench) -> Rows:
    count = max(2, round(_SYNTHETIC_CASES * bench.scale))
    cases = [raw.synthetic(seed) for seed in range(count)]
    maps = list(raw.maps()) if bench.real else []
    cases += [raw.Case(data, 1.0 * kc.Matern()) for data in maps]
    cases += raw.tables(bench.rows(_TABLE_ROWS)) if bench.real else []
    large = [case for case in cases if len(case.data.y) >= _LEAST_TIMED_ROWS]
    with quietly():  # Some of the cases have no signal to speak of.
        yield _against_random_starts(bench, cases)
        yield _under_units(bench, cases)
        if maps:
            yield _against_an_expert(bench, maps)
        if bench.data:
            yield _satellite(bench, temperatures(bench.data, "sat", bench.scale))
        if large:
            yield _times(bench, large, kind="given", target=1 / 1.5)
            yield _times(bench, large, kind="default", target=1 / 4)
