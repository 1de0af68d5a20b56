"""The rest of the catalogue, composites and sparse rows."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel, rbf_kernel

import kernelcore as kc

from .._harness import Array, Bench, Result, Rows, largest_gap
from ..workloads.synthetic import normal, text


def _case(bench: Bench, name: str, ours: Any, theirs: Any, X: Any, Y: Any, target: float) -> Result:
    work = f"{name} {X.shape[0]} x {Y.shape[0]} d={X.shape[1]}"
    error = largest_gap(ours(X, Y)[-200:], theirs(X[-200:], Y))
    return bench.compare(work, (ours, theirs), X, Y, target=target, error=error)


def _any_smoothness(bench: Bench, X: Array, Y: Array) -> Result:
    general = kc.Matern(4.0, nu=0.8)
    result = _case(bench, "Matern nu=0.8", general, kc.Matern(4.0, nu=1.5), X, Y, target=1 / 2.5)
    result.peer = "our nu=1.5"
    result.error = largest_gap(general(X[-20:], Y), Matern(4.0, nu=0.8)(X[-20:], Y))
    return result


def _composite(bench: Bench, X: Array, Y: Array) -> Result:
    a, b, c = kc.RBF(4.0), kc.Matern(4.0), kc.Linear()
    whole = 2.0 * a * b + c
    seconds, *parts = bench.race(*(partial(kernel, X, Y) for kernel in (whole, a, b, c)))
    _, K, memory = bench.once(whole, X, Y)
    error = largest_gap(K[-200:], 2 * a(X[-200:], Y) * b(X[-200:], Y) + c(X[-200:], Y))
    work = f"2 RBF Matern + Linear {len(X)} x {len(Y)}"
    note = f"adds {memory / K.nbytes:.2f} outputs"
    return Result(work, seconds, "three builds", sum(parts), target=1, error=error, note=note)


def run(bench: Bench) -> Rows:
    n = bench.rows(8000)
    X, Y = normal(n, 16), normal(n + 3, 16, seed=1)
    yield _case(bench, "Matern 5/2", kc.Matern(4.0, nu=2.5), Matern(4.0, nu=2.5), X, Y, target=15)
    yield _any_smoothness(bench, X, Y)
    yield _case(bench, "Laplacian", kc.Laplacian(16.0), laplacian_kernel, X, Y, target=4)
    yield _case(bench, "Chi2", kc.Chi2(), chi2_kernel, np.abs(X), np.abs(Y), target=4)
    yield _composite(bench, X, Y)
    documents, _ = text(2 * n + 3, classes=10)
    X, Y = documents[:n], documents[n:]
    yield _case(bench, "RBF sparse", kc.RBF(), partial(rbf_kernel, gamma=0.5), X, Y, target=2)
