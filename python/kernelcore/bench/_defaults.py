"""The plain call of `GaussianProcess` on raw data, against what an expert or brute force gets."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._runtime.lapack import serial_blas
from .._runtime.types import Array
from .._runtime.warn import quiet
from ..kernels._base import Kernel
from ..kernels._parameters import Role
from ..kernels._stationary import RBF, Matern
from ..matrices._sources import KernelSource
from ..models.gp._gaussian_process import GaussianProcess
from ..models.gp._observations import Observations
from ..models.gp._prior import Noise, Prior
from ..models.gp._tuning import Problem
from ..optimise._climb import Climb
from ..optimise._search import SIGNAL_GAIN
from . import _raw
from ._measure import Options, Result, race, timed, verdict
from ._published import Split, scores, temperatures

_SYNTHETIC_CASES, _TABLE_ROWS, _RANDOM_STARTS = 200, 1000, 30
# Random starts lie within these multiples of the sizes that the data suggest.
_LOG_RANGES = {
    Role.LENGTH: np.log([1e-2, 1e2]),
    Role.AMPLITUDE: np.log([1e-2, 1e2]),
    Role.NOISE: np.log([1e-4, 1]),
    Role.SHAPE: np.log([0.1, 10]),
}
_LOG_RANGE_OF_PERIODS = np.log([1e-2, 1])  # Of the first column's span.
_LEAST_GAIN, _MOST_STEPS = 1e-4, 500

_MOST_SHORTFALL, _LEAST_SHARE_REACHED = 1.0, 0.98
_MOST_CHANGE = 0.01  # Under other units, as a share of the target's standard deviation.
_MOST_ERROR_RATIO = 1.1
_MOST_SATELLITE_RMSE, _COVERAGES = 1.7, (0.92, 0.97)
_LEAST_TIMED_ROWS, _MOST_TIMES = 500, {"given": 1.5, "default": 4}


@dataclass
class _Case:
    label: str
    data: Split
    kernel: Kernel


@quiet
@serial_blas()
def plain_climbs(data: Split, kernel: Kernel, random_starts: int) -> tuple[float, float]:
    """The best log likelihood of climbs by L-BFGS-B, and that of a model without a signal.

    They begin at so many random starts. If there are none, one begins at the data's own sizes.
    """
    observations = Observations.of(data.X, data.y, np.ones(len(data.y)), False, "constant")
    prior = Prior(KernelSource(kernel), Noise(1.0))
    problem = Problem(observations, None, prior)
    guide = problem.starts(prior, None)
    space, rng = guide.space, np.random.default_rng(1)
    evidence = problem.levels(prior, space)[-1]
    evidence.is_informed = False

    def drawn() -> Array:
        offsets = sum(
            space.have(role) * rng.uniform(low, high, len(space.start))
            for role, (low, high) in _LOG_RANGES.items()
        )
        period = math.log(np.ptp(data.X[:, 0])) + rng.uniform(*_LOG_RANGE_OF_PERIODS)
        return np.where(space.have(Role.PERIOD), period, guide.typical + offsets)

    best = -math.inf
    for start in [drawn() for _ in range(random_starts)] or [guide.typical]:
        climb = Climb(evidence, space.clipped(start))
        if end := climb.advance(_LEAST_GAIN, _MOST_STEPS).end:
            best = max(best, end.point.value)
    return best, guide.flat * len(data.y)


def _against_random_starts(cases: list[_Case]) -> Result:
    seconds = peer_seconds = 0.0
    missed, flat_fits = [], 0
    for case in cases:
        fit = partial(GaussianProcess(case.kernel).fit, case.data.X, case.data.y)
        own_seconds, model = timed(fit, pause=0)
        climbs = partial(plain_climbs, case.data, case.kernel, _RANDOM_STARTS)
        their_seconds, (best, flat) = timed(climbs, pause=0)
        seconds, peer_seconds = seconds + own_seconds, peer_seconds + their_seconds
        if (shortfall := best - model.log_marginal_likelihood_) > _MOST_SHORTFALL:
            missed.append(f"{case.label} by {shortfall:.1f}")
            flat_fits += model.log_marginal_likelihood_ < flat + SIGNAL_GAIN < best - SIGNAL_GAIN
    share = 1 - len(missed) / len(cases)
    note = (
        f"{share:.1%} within {_MOST_SHORTFALL:g}: {verdict(share >= _LEAST_SHARE_REACHED)}; "
        f"{flat_fits} flat: {verdict(not flat_fits)}; short: {', '.join(missed) or 'none'}"
    )
    work, peer = f"{len(cases)} given kernels from 1", f"{_RANDOM_STARTS} random starts"
    return Result(work, seconds, peer, peer_seconds, note=note)


def change_under_units(data: Split) -> float:
    """The most that a prediction changes, as a share of the target's standard deviation."""
    spread, first = data.y.std(), np.arange(data.X.shape[1]) == 0

    def predicted(unit: float | Array = 1, origin: float | Array = 0, y_unit: float = 1) -> Array:
        level = 1e3 * spread * np.any(origin)
        model = GaussianProcess().fit(unit * data.X + origin, y_unit * data.y + level)
        return (model.predict(unit * data.test_X + origin) - level) / y_unit

    others = [
        predicted(unit=3e-4),
        predicted(unit=np.where(first, 7e3, 1)),
        predicted(y_unit=2e4),
        predicted(origin=1e3 * data.X.std(axis=0)),
    ]
    return float(np.abs(np.array(others) - predicted()).max() / spread)


def _under_units(cases: list[_Case]) -> Result:
    seconds, changes = timed(lambda: [change_under_units(case.data) for case in cases])
    worst, over = int(np.argmax(changes)), sum(change > _MOST_CHANGE for change in changes)
    note = f"most on {cases[worst].label}; {over} over {_MOST_CHANGE:.0%}: {verdict(not over)}"
    return Result(f"{len(cases)} defaults in other units", seconds, error=max(changes), note=note)


def _rmse(model: GaussianProcess, data: Split) -> float:
    errors = model.fit(data.X, data.y).predict(data.test_X) - data.test_y
    return math.sqrt(np.mean(errors**2))


def _against_an_expert(maps: list[_Case]) -> Result:
    def expert(data: Split) -> float:
        kernel = data.y.var() * Matern(0.3 * np.ptp(data.X, axis=0).max(), nu=1.5)
        return _rmse(GaussianProcess(kernel, 0.1 * data.y.var(), trend="constant"), data)

    seconds, ours = timed(lambda: [_rmse(GaussianProcess(), case.data) for case in maps])
    ratios = np.divide(ours, [expert(case.data) for case in maps])
    mean = math.exp(np.log(ratios).mean())
    each = ", ".join(f"{case.label} {ratio:.3f}" for case, ratio in zip(maps, ratios, strict=True))
    is_met = mean <= 1 and ratios.max() <= _MOST_ERROR_RATIO
    note = f"RMSE over Matérn 3/2's: {each}; geometric mean {mean:.3f}: {verdict(is_met)}"
    return Result(f"the default on {len(maps)} maps", seconds, note=note)


def _satellite(data: Split) -> Result:
    seconds, model = timed(lambda: GaussianProcess(neighbors=30).fit(data.X, data.y))
    mean, std = model.predict(data.test_X, return_std=True, include_noise=True)
    found = scores(mean, std, data.test_y)
    rmse, coverage = found["RMSE"], found["coverage"]
    is_met = rmse <= _MOST_SATELLITE_RMSE and _COVERAGES[0] <= coverage <= _COVERAGES[1]
    note = f"RMSE {rmse:.3f}, coverage {coverage:.3f}: {verdict(is_met)}; {model.kernel_}"
    return Result("the default on Heaton sat", seconds, note=note)


def _times(options: Options, cases: list[_Case]) -> Iterator[Result]:
    """The peer is one climb from a good start, under the same kernel or else under an RBF one."""
    for kind, most in _MOST_TIMES.items():
        times = []
        for case in cases:
            kernel = case.kernel if kind == "given" else None
            fit = partial(GaussianProcess(kernel).fit, case.data.X, case.data.y)
            peer = partial(plain_climbs, case.data, kernel or 1.0 * RBF(), 0)
            times.append(race(options.rounds, fit, peer))
        seconds, peer_seconds = np.exp(np.log(times).mean(axis=0))
        note = f"at most {max(own / theirs for own, theirs in times):.1f} times as long"
        work = f"{kind} kernel, geometric mean of {len(cases)} fits"
        yield Result(work, seconds, "one climb", peer_seconds, 1 / most, note=note)


def run(options: Options) -> Iterator[Result]:
    count = max(2, round(_SYNTHETIC_CASES * options.scale))
    cases, maps = [_Case(f"seed {seed}", *_raw.synthetic(seed)) for seed in range(count)], []
    if options.real:
        maps = [_Case(label, data, 1.0 * Matern()) for label, data in _raw.maps()]
        tables = _raw.tables(options.rows(_TABLE_ROWS))
        cases += maps
        cases += [_Case(name, own, 1.0 * Matern(np.ones(own.X.shape[1]))) for name, own in tables]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Some of the cases have no signal to speak of.
        yield _against_random_starts(cases)
        yield _under_units(cases)
        if maps:
            yield _against_an_expert(maps)
        if options.data:
            yield _satellite(temperatures(options.data, "sat").scaled(options.scale))
        if large := [case for case in cases if len(case.data.y) >= _LEAST_TIMED_ROWS]:
            yield from _times(options, large)
