"""Densities, and permutation tests."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy.stats import gaussian_kde
from sklearn.neighbors import KernelDensity

import kernelcore as kc

from .._harness import SKLEARN, Array, Bench, Result, Rows, largest_gap, quietly, verdict
from ..workloads.synthetic import normal

_RTOL = 1e-6
_CHECKED_QUERIES, _TIMED_QUERIES = 500, 20_000
_PERMUTATIONS, _PEER_PERMUTATIONS = 999, 50
_MOST_BYTES = 1e9


def _log_densities(make: Any, X: Array, queries: Array, **params: Any) -> Array:
    return make(bandwidth="scott", **params).fit(X).score_samples(queries)


def _exact_density(bench: Bench, d: int) -> Rows:
    n = bench.rows(20_000)
    X, queries = normal(n, d), normal(n, d, seed=1)
    # SciPy's kernel has the covariance of the samples. Where that is I, all fit one density.
    X = np.linalg.solve(np.linalg.cholesky(np.cov(X.T)), (X - X.mean(axis=0)).T).T.copy()
    ours = partial(_log_densities, kc.KernelDensity, X, queries)
    (seconds,) = bench.race(ours)
    for name, target, peer in (
        (SKLEARN, 30, bench.once(_log_densities, KernelDensity, X, queries)),
        ("SciPy", 7, bench.once(lambda: np.log(gaussian_kde(X.T)(queries.T)))),
    ):
        error = largest_gap(ours(), peer.value)
        yield Result(f"density {n} x {n} d={d}", seconds, name, peer.seconds, target, error)


def _density_within_tolerance(bench: Bench) -> Result:
    n = bench.rows(1_000_000)
    X, queries = normal(n, 2), normal(n, 2, seed=1)
    ours = partial(_log_densities, kc.KernelDensity, X, queries, rtol=_RTOL)
    (seconds,) = bench.race(ours)
    # The first queries are timed. The furthest are checked too, since their densities are least.
    first = np.arange(min(n, _TIMED_QUERIES))
    furthest = np.argsort(np.hypot(*queries.T))[-_CHECKED_QUERIES:]
    exact = kc.KernelDensity(bandwidth="scott").fit(X)
    peer = bench.once(exact.score_samples, queries[first])
    expected = np.r_[peer.value, exact.score_samples(queries[furthest])]
    gaps = ours()[np.r_[first, furthest]] - expected
    work = f"density {n} x {n} d=2 rtol={_RTOL:g}"
    result = Result(work, seconds, "exact sum", peer.seconds * n / len(first), target=100)
    result.error = np.abs(np.expm1(gaps)).max()
    result.note = f"peer scaled from {len(first)} queries"
    return result


def _test(bench: Bench, work: str, ours: Any, hyppo_class: str, target: float) -> Result:
    """`work` has a place for the number of rows."""
    n = bench.rows(1000)
    X, Y = normal(n, 10), normal(n, 10, seed=1)
    (seconds,) = bench.race(partial(ours, X, Y))
    if not find_spec("hyppo"):
        return Result(work.format(n=n), seconds, note="hyppo is not installed")
    module, _, name = hyppo_class.rpartition(".")
    test = getattr(import_module(module), name)().test
    theirs = partial(test, X, Y, reps=_PEER_PERMUTATIONS, auto=False, workers=bench.threads)
    with quietly():  # It finds the permutations too few.
        theirs()  # The first call starts its workers.
        peer_seconds = bench.once(theirs).seconds * (_PERMUTATIONS + 1) / (_PEER_PERMUTATIONS + 1)
    note = f"peer scaled from {_PEER_PERMUTATIONS} permutations"
    return Result(work.format(n=n), seconds, "hyppo", peer_seconds, target, note=note)


def _large_test(bench: Bench) -> Result:
    n = bench.rows(50_000)
    X, Y = normal(n, 10), normal(n, 10, seed=1)
    test = bench.once(kc.mmd_test, X, Y, n_permutations=199)
    note = f"{test.memory_note}; 1 GB {verdict(test.memory <= _MOST_BYTES)}"
    return Result(f"mmd_test {n} + {n} d=10, 199 times", test.seconds, note=note)


def run(bench: Bench) -> Rows:
    for d in (2, 8):
        yield from _exact_density(bench, d)
    yield _density_within_tolerance(bench)
    yield _test(bench, "mmd_test {n} + {n} d=10", kc.mmd_test, "hyppo.ksample.MMD", target=500)
    yield _test(bench, "hsic_test {n} d=10", kc.hsic_test, "hyppo.independence.Hsic", target=30)
    yield _large_test(bench)
