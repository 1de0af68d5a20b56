"""Gaussian processes from neighbours: kriging, tuning, and the preconditioner of ridge."""

import math
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.base import clone

from .._runtime.native import core
from .._runtime.types import Array
from ..kernels._base import Kernel
from ..kernels._stationary import Matern
from ..matrices._sources import KernelSource
from ..models.gp._dense import DenseSolver
from ..models.gp._evidence import DenseEvidence
from ..models.gp._gaussian_process import GaussianProcess
from ..models.gp._observations import Observations
from ..models.gp._prior import Noise, Prior
from ..models.ridge._ridge import KernelRidge
from ..optimise._space import Space
from ..solvers import _planner
from ._measure import Options, Result, timed, timed_with_memory, verdict
from ._published import Split, scores, table, temperatures

# The range that each score has to lie in.
_GOALS: dict[str, dict[str, tuple[float, float]]] = {
    "sim": {"MAE": (0, 0.62), "RMSE": (0, 0.85), "coverage": (0.94, 0.96)},
    "sat": {"RMSE": (0, 1.75), "interval": (0, 7.44)},
    "record": {"MAE": (0, 1.10), "RMSE": (0, 1.53)},
    "pol": {"RMSE": (0, 0.080)},
    "kin40k": {"RMSE": (0, 0.085)},
    "protein": {"RMSE": (0, 0.525)},
}
_MOST_BYTES, _MOST_GROWTH = 1.5e9, 13  # At a million rows, and from a tenth as many.


def _scored(forecast: tuple[Array, Array], data: Split, name: str = "") -> str:
    found, goals = scores(*forecast, data.test_y), _GOALS.get(name)
    note = ", ".join(f"{score} {value:.4g}" for score, value in found.items())
    if goals is None:
        return note
    return f"{note}: {verdict(all(a <= found[score] <= b for score, (a, b) in goals.items()))}"


def _forecast(model: GaussianProcess, X: Array) -> tuple[Array, Array]:
    return model.predict(X, return_std=True, include_noise=True)


def kriging(neighbors: int, kernel: Kernel | None = None) -> GaussianProcess:
    kernel = kernel or 1.0 * Matern([1.0, 1.0], nu=0.5)
    return GaussianProcess(kernel, neighbors=neighbors, trend="linear")


def _gpboost(data: Split, neighbors: int) -> tuple[Array, Array]:
    import gpboost

    model = gpboost.GPModel(
        gp_coords=data.X,
        cov_function="matern_ard",
        cov_fct_shape=0.5,
        gp_approx="vecchia",
        num_neighbors=neighbors,
        num_parallel_threads=core.max_threads(),
    )
    design, new_design = (np.insert(X, 0, 1, axis=1) for X in (data.X, data.test_X))
    model.fit(y=data.y, X=design)
    result = model.predict(gp_coords_pred=data.test_X, X_pred=new_design, predict_var=True)
    return result["mu"], np.sqrt(result["var"])


def _ridge(label: str, tuned: GaussianProcess, X: Array, y: Array, target: float) -> Result:
    """The peer is the same solver without the choice of neighbours."""
    model = KernelRidge(tuned.noise_, kernel=tuned.kernel_)
    seconds, ours = timed(lambda: clone(model).fit(X, y))
    with patch.object(_planner, "best_offer", return_value=None):
        peer_seconds, theirs = timed(lambda: model.fit(X, y))
    error = np.abs(ours.predict(X[:2000]) - theirs.predict(X[:2000])).max()
    work = f"KernelRidge {len(y)} {label}, as tuned"
    return Result(work, seconds, "no neighbors", peer_seconds, target, error)


def _simulated(options: Options, data: Split) -> Iterator[Result]:
    model = kriging(30)
    seconds, forecast = timed(lambda: _forecast(model.fit(data.X, data.y), data.test_X))
    result = Result("Heaton sim, 30 neighbors", seconds, note=_scored(forecast, data, "sim"))
    if find_spec("gpboost"):
        result.peer_seconds, theirs = timed(lambda: _gpboost(data, 30))
        result.peer, result.target = "GPBoost", 30
        result.note += f"; peer {_scored(theirs, data)}"
    else:
        result.note += "; gpboost is not installed"
    yield result
    n = options.rows(20_000)
    yield _ridge("Heaton sim", model, data.X[:n], data.y[:n], 6)


def _satellite(data: Split) -> Iterator[Result]:
    model = kriging(60)
    fitting, _ = timed(lambda: model.fit(data.X, data.y))
    seconds, forecast = timed(lambda: _forecast(model, data.test_X))
    yield Result("Heaton sat, 60 neighbors", fitting + seconds, note=_scored(forecast, data, "sat"))
    seconds, _ = timed(lambda: model.sample_y(data.test_X, 100))
    yield Result(f"100 draws at {len(data.test_y)} places", seconds, "our fit", fitting, 1)


def _richer_kernels() -> Iterator[Kernel]:
    """Length scales are in degrees, and the pixels are 0.01 apart."""
    yield 1.0 * Matern([0.2, 0.1], nu=0.5).rotated()
    for fine_nu, broad_nu in ((0.5, 0.5), (1.5, 0.5), (2.5, 0.5), (1.5, 1.5)):
        yield (
            1.0 * Matern([0.03, 0.02], fine_nu).rotated()
            + 1.0 * Matern([0.5, 0.3], broad_nu).rotated()
        )
    scales = ([0.025, 0.012], 2.5), ([0.15, 0.08], 1.5), ([1.5, 0.5], 0.5)
    fine, middle, broad = (1.0 * Matern(lengths, nu).rotated(0.4) for lengths, nu in scales)
    yield fine + middle + broad


def _record(data: Split) -> Result:
    """Only the model with the best training likelihood sees the test rows."""
    seconds, models = timed(lambda: [kriging(60, k).fit(data.X, data.y) for k in _richer_kernels()])
    best = max(models, key=lambda model: model.log_marginal_likelihood_)
    likelihoods = ", ".join(f"{model.log_marginal_likelihood_:.0f}" for model in models)
    scored = _scored(_forecast(best, data.test_X), data, "record")
    note = f"{scored}; log likelihoods {likelihoods}; {best.kernel_}"
    return Result(f"Heaton sat, the likeliest of {len(models)} kernels", seconds, note=note)


def _dense_step(data: Split, kernel: Kernel) -> None:
    solver = DenseSolver(Observations.of(data.X, data.y, np.ones(len(data.y)), False, None))
    prior = Prior(KernelSource(kernel), Noise(1.0))
    space = Space(prior.parameters())
    DenseEvidence(solver, prior, space).sloped(space.start)


def _regression(name: str, data: Split) -> Iterator[Result]:
    kernel = 1.0 * Matern(np.ones(data.X.shape[1]), nu=1.5)
    model = GaussianProcess(kernel, neighbors=30, exact_mean=True)
    seconds, _ = timed(lambda: model.fit(data.X, data.y))
    note = _scored(_forecast(model, data.test_X), data, name)
    yield Result(f"{name} {len(data.y)}, tuned with the exact mean", seconds, note=note)
    if name == "pol":
        seconds, _ = timed(lambda: GaussianProcess(kernel, neighbors=30).fit(data.X, data.y))
        peer_seconds, _ = timed(lambda: _dense_step(data, kernel))
        yield Result("pol, the tuning alone", seconds, "a dense step", peer_seconds, 1)
    if name == "protein":
        yield _ridge(name, model, data.X, data.y, 1.7)


def rough_field(n: int, new: int) -> Split:
    """Waves of many lengths on the unit square, which add up to a rough surface, and some noise."""
    rng = np.random.default_rng(0)
    X, y = rng.random((n + new, 2)), 0.1 * rng.normal(size=n + new)
    for wavenumber in np.geomspace(3, 3000, 100):
        direction, phase = rng.uniform(0, 2 * math.pi, 2)
        along = X[:, 0] * math.cos(direction) + X[:, 1] * math.sin(direction)
        y += np.cos(wavenumber * along + phase) / math.sqrt(wavenumber)
    return Split(X[:n], y[:n], X[n:], y[n:])


def _growth(options: Options) -> Iterator[Result]:
    def work(data: Split) -> tuple[Array, Array]:
        return _forecast(kriging(30).fit(data.X, data.y), data.test_X)

    small, large = (rough_field(options.rows(n), options.rows(100_000)) for n in (10**5, 10**6))
    first, forecast = timed(partial(work, small))
    yield Result(f"kriging {len(small.y)} places", first, note=_scored(forecast, small))
    seconds, forecast, memory = timed_with_memory(partial(work, large))
    judged = verdict(seconds <= _MOST_GROWTH * first and not memory > _MOST_BYTES)
    note = f"{seconds / first:.1f} times as long, adds {memory / 1e9:.2f} GB: {judged}"
    yield Result(
        f"kriging {len(large.y)} places", seconds, note=f"{note}; {_scored(forecast, large)}"
    )


def _published(options: Options, folder: Path) -> Iterator[Result]:
    yield from _simulated(options, temperatures(folder, "sim").scaled(options.scale))
    satellite = temperatures(folder, "sat").scaled(options.scale)
    yield from _satellite(satellite)
    yield _record(satellite)
    for name in ("pol", "kin40k", "protein"):
        yield from _regression(name, table(folder, name).scaled(options.scale))


def run(options: Options) -> Iterator[Result]:
    yield from _growth(options)
    if options.data is not None:
        yield from _published(options, options.data)
