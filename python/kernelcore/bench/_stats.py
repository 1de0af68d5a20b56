"""Densities, and permutation tests."""

import warnings
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
import sklearn.neighbors
from scipy.stats import gaussian_kde

from .._runtime.native import core
from .._runtime.types import Array
from ..stats._density import KernelDensity
from ..stats._hsic import hsic_test
from ..stats._mmd import mmd_test
from ._data import normal
from ._measure import Options, Result, race, timed, timed_with_memory, verdict

_RTOL = 1e-6
_CHECKED_QUERIES, _TIMED_QUERIES = 500, 20_000
_PERMUTATIONS, _PEER_PERMUTATIONS = 999, 50
_MOST_BYTES = 1e9


def _whitened(n: int, d: int) -> Array:
    """SciPy's kernel has the covariance of the samples. Where that is I, all fit one density."""
    X = normal(n, d)
    X -= X.mean(axis=0)
    return np.linalg.solve(np.linalg.cholesky(np.cov(X.T)), X.T).T.copy()


def _exact_density(options: Options, d: int) -> Iterator[Result]:
    n = options.rows(20_000)
    X, Q = _whitened(n, d), normal(n, d, seed=1)

    def ours() -> Array:
        return KernelDensity(bandwidth="scott").fit(X).score_samples(Q)

    (seconds,), logs = race(options.rounds, ours), ours()
    peers: list[tuple[str, float, Callable[[], Array]]] = [
        (
            "scikit-learn",
            30,
            lambda: sklearn.neighbors.KernelDensity(bandwidth="scott").fit(X).score_samples(Q),
        ),
        ("SciPy", 7, lambda: np.log(gaussian_kde(X.T)(Q.T))),
    ]
    for peer, target, theirs in peers:
        peer_seconds, peer_logs = timed(theirs)
        error = np.abs(logs - peer_logs).max()
        yield Result(f"density {n} x {n} d={d}", seconds, peer, peer_seconds, target, error)


def _density_within_tolerance(options: Options) -> Result:
    n = options.rows(1_000_000)
    X, Q = normal(n, 2), normal(n, 2, seed=1)

    def ours() -> Array:
        return KernelDensity(bandwidth="scott", rtol=_RTOL).fit(X).score_samples(Q)

    (seconds,), exact = race(options.rounds, ours), KernelDensity(bandwidth="scott").fit(X)
    # The first queries are timed. The furthest are checked too, since their densities are least.
    exact_seconds, first = timed(lambda: exact.score_samples(Q[:_TIMED_QUERIES]))
    logs, furthest = ours(), np.argsort(np.hypot(*Q.T))[-_CHECKED_QUERIES:]
    gaps = np.r_[logs[: len(first)] - first, logs[furthest] - exact.score_samples(Q[furthest])]
    return Result(
        f"density {n} x {n} d=2 rtol={_RTOL:g}",
        seconds,
        "exact sum",
        exact_seconds * n / len(first),
        100,
        np.abs(np.expm1(gaps)).max(),
        note=f"peer scaled from {len(first)} queries",
    )


def _hyppo_seconds(test: Any, X: Array, Y: Array) -> float:
    """Of all permutations, from the time of a few. The first call starts its workers."""
    options = {"reps": _PEER_PERMUTATIONS, "auto": False, "workers": core.max_threads()}
    test.test(X, Y, **options)
    seconds, _ = timed(lambda: test.test(X, Y, **options))
    return seconds * (_PERMUTATIONS + 1) / (_PEER_PERMUTATIONS + 1)


def _tests(options: Options) -> Iterator[Result]:
    n = options.rows(1000)
    X, Y = normal(n, 10), normal(n, 10, seed=1)
    works = f"mmd_test {n} + {n} d=10", f"hsic_test {n} d=10"
    times = race(options.rounds, lambda: mmd_test(X, Y), lambda: hsic_test(X, Y))
    if not find_spec("hyppo"):
        for work, seconds in zip(works, times, strict=True):
            yield Result(work, seconds, note="hyppo is not installed")
        return
    from hyppo.independence import Hsic
    from hyppo.ksample import MMD

    note = f"peer scaled from {_PEER_PERMUTATIONS} permutations"
    for work, seconds, peer, target in zip(works, times, (MMD(), Hsic()), (500, 30), strict=True):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of replications is low")
            peer_seconds = _hyppo_seconds(peer, X, Y)
        yield Result(work, seconds, "hyppo", peer_seconds, target, note=note)


def _large_test(options: Options) -> Result:
    n = options.rows(50_000)
    X, Y = normal(n, 10), normal(n, 10, seed=1)
    seconds, _, memory = timed_with_memory(lambda: mmd_test(X, Y, n_permutations=199))
    note = f"adds {memory / 1e9:.2f} GB; 1 GB {verdict(memory <= _MOST_BYTES)}"
    return Result(f"mmd_test {n} + {n} d=10, 199 times", seconds, note=note)


def run(options: Options) -> Iterator[Result]:
    for d in (2, 8):
        yield from _exact_density(options, d)
    yield _density_within_tolerance(options)
    yield from _tests(options)
    yield _large_test(options)
