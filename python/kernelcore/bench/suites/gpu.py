"""The CUDA engine, against PyTorch and GPyTorch on the same GPU.

The targets in seconds are for an H100. Every call waits for the GPU before its time is taken.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch

import kernelcore as kc

from .._harness import Array, Bench, Result, Rows, largest_gap, verdict
from ..workloads import Split
from ..workloads.published import scored, table
from ..workloads.synthetic import normal, regression
from ..workloads.tables import flights

_FLIGHTS, _PENALTY_OF_ROW = 327_346, 1e-6
_MOST_FILLS = 1.5  # For a Gram matrix of few features, over the time to fill it.
_CHECKED_ROWS = 20
_LIKELIHOOD_MARGIN = 1  # A peer that comes this close has reached the same likelihood.
_PEER_PATIENCE = 8  # It is stopped after so many times our own time.

_FIRST_CALLS = """
import time, cupy, numpy, kernelcore as kc
X = cupy.asarray(numpy.random.default_rng(0).normal(size=({rows}, {features})).astype("float32"))
for _ in range(2):
    start = time.perf_counter()
    kc.gram(X)
    print(time.perf_counter() - start)
"""


def _on_gpu(*arrays: Array) -> list[Any]:
    return [torch.tensor(array, device="cuda") for array in arrays]


def _finished(value: Any) -> Any:
    torch.cuda.synchronize()
    return value


def _within(work: str, seconds: float, most: float, note: str = "", **fields: Any) -> Result:
    goal = f"at most {most:g} s: {verdict(seconds <= most)}"
    return Result(work, seconds, note=f"{note}; {goal}" if note else goal, **fields)


def _exact_rows(X: Array, Y: Array, gamma: float) -> Array:
    """The last rows of the RBF matrix, by direct differences in float64."""
    rows = (np.square(Y - row).sum(axis=1) for row in X[-_CHECKED_ROWS:].astype(float))
    return np.exp(-gamma * np.array([*rows]))


def _gram(bench: Bench, features: int, target: float) -> Result:
    n, gamma = bench.rows(50_000), 1 / (2 * features)
    X, Y = (normal(n, features, "float32", seed=seed) for seed in range(2))
    x, y = _on_gpu(X, Y)
    seconds, peer_seconds, fill = bench.race(
        lambda: kc.gram(x, y, gamma=gamma),
        lambda: _finished(torch.cdist(x, y).square_().mul_(-gamma).exp_()),
        lambda: _finished(torch.empty(n, n, device="cuda").fill_(1)),
    )
    found: Any = kc.gram(x, y, gamma=gamma)
    error = largest_gap(found[-_CHECKED_ROWS:].cpu().numpy(), _exact_rows(X, Y, gamma))
    note = f"at most {_MOST_FILLS} fills: {verdict(seconds <= _MOST_FILLS * fill)}"
    work = f"RBF float32 {n} x {n} d={features}"
    return Result(
        work, seconds, "PyTorch", peer_seconds, target, error, fill, note * (features < 4)
    )


def _product(bench: Bench, dtype: str, most: float) -> Result:
    n, gamma = bench.rows(1_000_000), 1 / 6
    X, Y, V = normal(n, 3, dtype), normal(n, 3, dtype, seed=1), normal(n, 1, dtype)
    x, y, v = _on_gpu(X, Y, V)
    kc.KernelOperator(x[:1], y, gamma=gamma).matvec(v)  # It compiles.
    own = bench.once(lambda: kc.KernelOperator(x, y, gamma=gamma) @ v)
    found, expected = own.value[-_CHECKED_ROWS:].cpu().numpy(), _exact_rows(X, Y, gamma) @ V
    error = largest_gap(found, expected) / np.abs(expected).max()
    return _within(f"K @ v {dtype} {n} x {n} d=3", own.seconds, most, error=error)


def _ridge(bench: Bench) -> Result:
    data = flights(min(bench.rows(_FLIGHTS), _FLIGHTS), bench.real)
    alpha, gamma = _PENALTY_OF_ROW * len(data.y), 1 / 8
    model = kc.KernelRidge(alpha, kernel="rbf", gamma=gamma, tol=1e-8)
    seconds = bench.once(model.fit, *_on_gpu(data.X, data.y)).seconds
    last = slice(-_CHECKED_ROWS, None)
    fitted = _exact_rows(data.X, data.X, gamma) @ model.dual_coef_ + alpha * model.dual_coef_[last]
    note = f"{model.solver_}; residual {model.residual_:.0e}"
    return _within(
        f"KernelRidge {data}", seconds, 30, note, error=largest_gap(fitted, data.y[last])
    )


def _gpytorch(X: Any, y: Any, goal: float, most_seconds: float) -> float:
    """The best exact log likelihood that L-BFGS reaches, until the goal or the time is reached."""
    import gpytorch

    class Process(gpytorch.models.ExactGP):
        def forward(self, rows: Any) -> Any:
            return gpytorch.distributions.MultivariateNormal(self.mean(rows), self.kernel(rows))

    # Its default least noise may keep it from the top.
    least_noise = gpytorch.constraints.GreaterThan(1e-8)
    noise = gpytorch.likelihoods.GaussianLikelihood(noise_constraint=least_noise)
    model = Process(X, y, noise)
    model.mean = gpytorch.means.ConstantMean()
    matern = gpytorch.kernels.MaternKernel(nu=2.5, ard_num_dims=X.shape[1])
    model.kernel = gpytorch.kernels.ScaleKernel(matern)
    model.to(X).train()
    evidence = gpytorch.mlls.ExactMarginalLogLikelihood(noise, model)
    search = torch.optim.LBFGS(model.parameters(), max_iter=500, line_search_fn="strong_wolfe")
    deadline, best = time.perf_counter() + most_seconds, -math.inf

    def loss() -> Any:
        nonlocal best
        search.zero_grad()
        value = -evidence(model(X), y)
        best = max(best, -len(y) * value.item())
        if best >= goal or time.perf_counter() > deadline:
            raise StopIteration
        value.backward()
        return value

    with gpytorch.settings.max_cholesky_size(len(y)), suppress(StopIteration):
        search.step(loss)
    return best


def _tuning(bench: Bench) -> Rows:
    if bench.data:
        data = table(bench.data, "kin40k", bench.scale)
    else:
        rows = bench.rows(25_600)
        data = Split.at(rows, "synthetic d=8", *regression(rows=rows + rows // 4, features=8))
    X, y, test_X = _on_gpu(data.X, data.y, data.test_X)
    for kernel in (kc.Matern(np.ones(8), nu=2.5), None):
        model = kc.GaussianProcess(kernel)
        seconds = bench.once(model.fit, X, y).seconds
        mean, std = (own.cpu().numpy() for own in model.predict(test_X, True, include_noise=True))
        note = f"likelihood {model.log_marginal_likelihood_:.1f}, {scored((mean, std), data)}"
        row = _within(f"tuning {data}, {'Matern' if kernel else 'default'}", seconds, 40, note)
        goal = model.log_marginal_likelihood_ - _LIKELIHOOD_MARGIN
        del model  # It holds its factor on the GPU.
        if kernel and find_spec("gpytorch"):
            peer = bench.once(_gpytorch, X, y, goal, _PEER_PATIENCE * seconds)
            row.peer, row.peer_seconds, row.target = "GPyTorch", peer.seconds, 1
            row.note += f"; the peer {'reached' if peer.value >= goal else 'stopped at'} "
            row.note += f"{peer.value:.1f}"
        yield row


def _first_calls(bench: Bench, features: int) -> Result:
    """In a new process whose cache is empty, and then in one that finds it filled."""
    code = _FIRST_CALLS.format(rows=bench.rows(20_000), features=features)
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"CUPY_CACHE_DIR": cache, "CUDA_CACHE_DISABLE": "1"}
        command = sys.executable, "-c", code
        outputs = [subprocess.check_output(command, env=environment) for _ in range(2)]
    compiling, cached = (
        float(first) - float(second) for first, second in map(bytes.split, outputs)
    )
    note = f"{cached:.2f} s once it is cached"
    return _within(f"first Gram matrix d={features}, beyond the next", compiling, 2, note)


def run(bench: Bench) -> Rows:
    print(f"on {torch.cuda.get_device_name()}")
    yield _first_calls(bench, features=3)
    yield _first_calls(bench, features=64)
    yield _gram(bench, features=3, target=4)
    yield _gram(bench, features=64, target=2)
    yield _product(bench, "float32", most=0.5)
    yield _product(bench, "float64", most=2.5)
    yield _ridge(bench)
    yield from _tuning(bench)
