"""Gaussian processes on many rows: series, maps and tables, and ridge under the tuned kernel."""

from collections.abc import Callable, Iterator
from importlib.util import find_spec

import numpy as np

import kernelcore as kc

from .._harness import Array, Bench, Result, Rows, growth_note
from .._measure import Timing
from ..workloads import Split
from ..workloads.published import TABLES, forecast, kriging, scored, table, temperatures
from ..workloads.synthetic import noisy_field, rough_field
from ._gp_against_exact import against_exact, on_table
from ._gp_likelihoods import other_likelihoods
from ._gp_series import long_series

_MOST_BYTES = 2.5e9  # At a million rows.


def _gpboost(data: Split, neighbors: int, threads: int) -> tuple[Array, Array]:
    import gpboost

    model = gpboost.GPModel(
        gp_coords=data.X,
        cov_function="matern_ard",
        cov_fct_shape=0.5,
        gp_approx="vecchia",
        num_neighbors=neighbors,
        num_parallel_threads=threads,
    )
    design, new_design = (np.insert(X, 0, 1, axis=1) for X in (data.X, data.test_X))
    model.fit(y=data.y, X=design)
    result = model.predict(gp_coords_pred=data.test_X, X_pred=new_design, predict_var=True)
    return result["mu"], np.sqrt(result["var"])


def _ridge(bench: Bench, tuned: kc.GaussianProcess, data: Split) -> Result:
    """The kernel is rough, so the solver should turn to neighbours. The error is its residual."""
    model = kc.KernelRidge(tuned.noise_, kernel=tuned.kernel_)
    fit = bench.once(model.fit, data.X, data.y)
    return Result(f"KernelRidge {data}, as tuned", fit.seconds, error=model.residual_)


def _kriged(bench: Bench, data: Split, neighbors: int) -> tuple[Result, Timing]:
    """The row of a fit with its forecast, and the fit alone."""
    fit = bench.once(kriging, data, neighbors)
    own = bench.once(forecast, fit.value, data)
    note = scored(own.value, data, goal=data.label)
    return Result(f"{data.label}, {neighbors} neighbors", fit.seconds + own.seconds, note=note), fit


def _simulated(bench: Bench, data: Split) -> Rows:
    result, fit = _kriged(bench, data, neighbors=30)
    if find_spec("gpboost"):
        peer = bench.once(_gpboost, data, neighbors=30, threads=bench.threads)
        result.peer, result.peer_seconds, result.target = "GPBoost", peer.seconds, 30
        result.note += f"; peer {scored(peer.value, data)}"
    else:
        result.note += "; gpboost is not installed"
    yield result
    yield _ridge(bench, fit.value, Split.at(bench.rows(20_000), data.label, data.X, data.y))


def _richer_kernels() -> Iterator[kc.Kernel]:
    """Length scales are in degrees, and the pixels are 0.01 apart."""
    yield 1.0 * kc.Matern([0.2, 0.1], nu=0.5).rotated()
    for fine_nu, broad_nu in ((0.5, 0.5), (1.5, 0.5), (2.5, 0.5), (1.5, 1.5)):
        fine = 1.0 * kc.Matern([0.03, 0.02], fine_nu).rotated()
        yield fine + 1.0 * kc.Matern([0.5, 0.3], broad_nu).rotated()
    scales = ([0.025, 0.012], 2.5), ([0.15, 0.08], 1.5), ([1.5, 0.5], 0.5)
    fine, middle, broad = (1.0 * kc.Matern(lengths, nu).rotated(0.4) for lengths, nu in scales)
    yield fine + middle + broad


def _satellite(bench: Bench, data: Split) -> Rows:
    result, fit = _kriged(bench, data, neighbors=60)
    yield result
    draws = bench.once(fit.value.sample_y, data.test_X, n_samples=100)
    work = f"100 draws at {len(data.test_y)} places"
    yield Result(work, draws.seconds, "our fit", fit.seconds, target=1)

    # Only the model with the best training likelihood sees the test rows.
    fits = bench.once(lambda: [kriging(data, neighbors=60, kernel=k) for k in _richer_kernels()])
    best = max(fits.value, key=lambda model: model.log_marginal_likelihood_)
    likelihoods = ", ".join(f"{model.log_marginal_likelihood_:.0f}" for model in fits.value)
    note = scored(forecast(best, data), data, goal="record")
    note += f"; log likelihoods {likelihoods}; {best.kernel_}"
    yield Result(f"Heaton sat, the likeliest of {len(fits.value)} kernels", fits.seconds, note=note)


def _regression(bench: Bench, data: Split) -> Rows:
    n, d = data.X.shape
    kernel, few = 1.0 * kc.Matern(np.ones(d), nu=1.5), bench.rows(4000)
    yield on_table(
        bench, Split(data.label, data.X[:few], data.y[:few], data.test_X, data.test_y), kernel
    )
    fit = bench.once(kc.GaussianProcess().fit, data.X, data.y)
    note = scored(forecast(fit.value, data), data, goal=data.label)
    yield Result(f"{data.label} {n}, the plain call", fit.seconds, note=note)
    if data.label == "protein":
        yield _ridge(bench, fit.value, data)


def _growth(bench: Bench, field: Callable[[int, int], Split], kernel: kc.Kernel | None) -> Rows:
    small, large = (field(bench.rows(n), bench.rows(100_000)) for n in (10**5, 10**6))
    first = bench.once(lambda: forecast(kriging(small, 30, kernel), small))
    yield Result(f"kriging {small}", first.seconds, note=scored(first.value, small))
    second = bench.once(lambda: forecast(kriging(large, 30, kernel), large))
    note = f"{growth_note(first.seconds, second, _MOST_BYTES)}; {scored(second.value, large)}"
    yield Result(f"kriging {large}", second.seconds, note=note)


def run(bench: Bench) -> Rows:
    yield from long_series(bench)
    yield from against_exact(bench)
    yield from other_likelihoods(bench)
    yield from _growth(bench, rough_field, kernel=None)
    yield from _growth(bench, noisy_field, 1.0 * kc.Matern())
    if bench.data:
        yield from _simulated(bench, temperatures(bench.data, "sim", bench.scale))
        yield from _satellite(bench, temperatures(bench.data, "sat", bench.scale))
        for name in TABLES:
            yield from _regression(bench, table(bench.data, name, bench.scale))
