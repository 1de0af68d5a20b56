"""The part of the `gp` suite that holds a process from neighbours against the exact one."""

import numpy as np

import kernelcore as kc

from .._harness import Bench, Result, Rows, verdict
from ..workloads import Split
from ..workloads.processes import Map, maps, tables
from ..workloads.published import forecast

_NEIGHBORS = 30
# The most that it may be off: the mean in exact standard deviations, the standard deviation as a
# share at 95% of the places, and the log likelihood for each row.
_MOST_OF_MEAN, _MOST_OF_STD, _MOST_OF_LIKELIHOOD = 0.1, 0.1, 1e-3
# The same when each is tuned: the error as a share, and the negative log density.
_MOST_OF_ERROR, _MOST_OF_DENSITY = 0.03, 0.03


def _on_map(bench: Bench, case: Map) -> Result:
    data = case.drawn(bench.rows(8000), bench.rows(600))
    models = [
        kc.GaussianProcess(case.kernel, case.noise, False, neighbors=m) for m in (_NEIGHBORS, None)
    ]
    result = bench.compare_fits(data.label, models, data.X, data.y, peer="exact")
    (mean, std), (exact_mean, exact_std) = (m.predict(data.test_X, return_std=True) for m in models)
    of_mean = np.sqrt(np.mean(((mean - exact_mean) / exact_std) ** 2))
    of_std = np.quantile(np.abs(std / exact_std - 1), 0.95)
    near, exact = (model.log_marginal_likelihood_ / len(data.y) for model in models)
    is_met = of_mean <= _MOST_OF_MEAN and of_std <= _MOST_OF_STD
    is_met = is_met and abs(near - exact) <= _MOST_OF_LIKELIHOOD
    result.note = (
        f"mean {of_mean:.3f}, std {of_std:.3f}, likelihood {near - exact:.1e}: {verdict(is_met)}"
    )
    return result


def _held_out(model: kc.GaussianProcess, data: Split) -> tuple[float, float]:
    """The root mean square error, and the mean negative log density but for a constant."""
    mean, std = forecast(model, data)
    misses = data.test_y - mean
    return np.sqrt(np.mean(misses**2)), np.mean((misses / std) ** 2 / 2 + np.log(std))


def on_table(bench: Bench, data: Split, kernel: kc.Kernel) -> Result:
    models = [kc.GaussianProcess(kernel, neighbors=m) for m in (_NEIGHBORS, None)]
    result = bench.compare_fits(f"{data}, tuned each way", models, data.X, data.y, peer="exact")
    (error, density), (exact_error, exact_density) = (_held_out(model, data) for model in models)
    excess, loss = error / exact_error - 1, density - exact_density
    is_met = excess <= _MOST_OF_ERROR and loss <= _MOST_OF_DENSITY
    result.note = f"RMSE {excess:+.1%}, negative log density {loss:+.3f}: {verdict(is_met)}"
    return result


def against_exact(bench: Bench) -> Rows:
    for case in maps():
        yield _on_map(bench, case)
    for data, kernel in tables(bench.rows(4000), bench.real):
        yield on_table(bench, data, kernel)
