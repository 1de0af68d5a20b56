"""The rest of the catalogue, composites and sparse rows."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel, rbf_kernel

import kernelcore as kc

from .._harness import SKLEARN, Array, Bench, Result, Rows, largest_gap
from ..workloads.synthetic import normal, text


def _case(bench: Bench, name: str, ours: Any, theirs: Any, X: Any, Y: Any, target: float) -> Result:
    work = f"{name} {X.shape[0]} x {Y.shape[0]} d={X.shape[1]}"
    error = largest_gap(ours(X, Y)[-200:], theirs(X[-200:], Y))
    return bench.compare(work, (ours, theirs), X, Y, target=target, error=error)


def _materns(bench: Bench, X: Array, Y: Array | None) -> Rows:
    """Without `Y` the matrix is symmetric, and scikit-learn computes only half of it too."""
    n, d = X.shape
    shape = f"{n} symmetric d={d}" if Y is None else f"{n} x {len(Y)} d={d}"
    scale, columns = d**0.5, X if Y is None else Y
    closed, general = (kc.Matern(scale, nu) for nu in (2.5, 0.8))
    calls = (partial(kernel, X, Y) for kernel in (closed, general, Matern(scale, nu=2.5)))
    closed_seconds, general_seconds, peer_seconds = bench.race(*calls)

    def error(ours: kc.Matern) -> float:
        return largest_gap(ours(X, Y)[-20:], Matern(scale, nu=ours.nu)(X[-20:], columns))

    yield Result(f"Matern 5/2 {shape}", closed_seconds, SKLEARN, peer_seconds, 15, error(closed))
    work = f"Matern nu=0.8 {shape}"
    yield Result(work, general_seconds, "our nu=2.5", closed_seconds, 1 / 2, error(general))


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
    for rows, d in ((3000, 3), (3000, 10), (3000, 30), (8000, 16)):
        X = normal(bench.rows(rows), d)
        yield from _materns(bench, X, normal(len(X) + 3, d, seed=1))
        yield from _materns(bench, X, None)
    n = bench.rows(8000)
    X, Y = normal(n, 16), normal(n + 3, 16, seed=1)
    yield _case(bench, "Laplacian", kc.Laplacian(16.0), laplacian_kernel, X, Y, target=4)
    yield _case(bench, "Chi2", kc.Chi2(), chi2_kernel, np.abs(X), np.abs(Y), target=4)
    yield _composite(bench, X, Y)
    documents, _ = text(2 * n + 3, classes=10)
    X, Y = documents[:n], documents[n:]
    yield _case(bench, "RBF sparse", kc.RBF(), partial(rbf_kernel, gamma=0.5), X, Y, target=2)
