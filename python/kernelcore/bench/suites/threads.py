"""One call of each kind on all threads, against the same call on one."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import kernelcore as kc

from .._harness import Bench, Result, Rows
from ..workloads.synthetic import regression, rough_field


def _calls(bench: Bench) -> Iterator[tuple[str, Callable[[], Any]]]:
    X, y = regression(bench.rows(200_000), features=8)

    def fit(model: Any, rows: int, target: Any = y) -> tuple[str, Callable[[], Any]]:
        n = bench.rows(rows)
        return f"{type(model).__name__} {n}", partial(model.fit, X[:n], target[:n])

    n = bench.rows(16_000)
    yield f"gram {n} x {n}", partial(kc.gram, X[:n], X[-n:])
    yield f"cholesky {n // 2}", partial(kc.cholesky, kc.gram(X[: n // 2]), shift=1)
    n = bench.rows(60_000)
    yield f"K @ v {n}", partial(kc.KernelOperator(X[:n]).matvec, y[:n])
    yield fit(kc.KernelRidge(alpha=0.1, kernel="rbf"), 30_000)
    yield fit(kc.NystroemRidge(0.3, n_components=bench.rows(1000), random_state=0), 200_000)
    yield fit(kc.KernelLogisticRegression(gamma="auto"), 20_000, y > 0)
    yield fit(kc.KernelPCA(n_components=10, kernel="rbf"), 15_000)
    yield fit(kc.SVC(C=10), 80_000, y > 0)
    yield fit(kc.GaussianProcess(kc.RBF(np.ones(8))), 2000)

    field = rough_field(bench.rows(300_000), test_rows=1)
    kernel = kc.Matern(0.3, nu=0.5)
    sums = partial(kc.KernelOperator, field.X, kernel=kernel, tol=1e-9)
    yield f"kernel sums {len(field.y)} x 2", lambda: sums() @ field.y
    n = bench.rows(100_000)
    yield (
        f"kriging {n}",
        partial(kc.GaussianProcess(kernel, neighbors=30).fit, field.X[:n], field.y[:n]),
    )
    counts = np.random.default_rng(0).poisson(np.exp(field.y[:n] / field.y.std()))
    rates = kc.GaussianProcess(kernel, likelihood="poisson", neighbors=20)
    yield f"Poisson map {n}", partial(rates.fit, field.X[:n], counts)


def run(bench: Bench) -> Rows:
    for work, call in _calls(bench):
        seconds = min(bench.once(call).seconds for _ in range(bench.rounds))
        with threadpool_limits(1):
            serial_seconds = bench.once(call).seconds
        yield Result(work, seconds, "one thread", serial_seconds)
