"""The rest of the catalogue, composites and sparse rows."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.gaussian_process import kernels as gaussian_process
from sklearn.metrics import pairwise

from .._runtime.types import Array
from ..kernels._base import Kernel
from ..kernels._chi2 import Chi2
from ..kernels._dot import Linear
from ..kernels._stationary import RBF, Laplacian, Matern
from ._data import normal
from ._measure import Options, Result, race, timed_with_memory


def _text(rows: int, seed: int) -> Any:
    """Rows of unit length with about 50 of 20,000 words, whose frequencies follow Zipf's law."""
    rng, draws, frequency = np.random.default_rng(seed), 60, 1 / np.arange(1, 20_001)
    words = rng.choice(len(frequency), rows * draws, p=frequency / frequency.sum())
    counts = csr_array(
        (np.log(words + 2.0), (np.arange(rows).repeat(draws), words)), (rows, 20_000)
    )
    return csr_array(counts / np.sqrt((counts**2).sum(axis=1))[:, None])


def _case(
    options: Options,
    name: str,
    kernel: Kernel,
    peer: Callable[..., Array],
    target: float,
    *data: Any,
) -> Result:
    X, Y = data
    ours, theirs = race(options.rounds, lambda: kernel(X, Y), lambda: peer(X, Y))
    error = np.abs(kernel(X, Y)[-200:] - peer(X[-200:], Y)).max()
    work = f"{name} {X.shape[0]} x {Y.shape[0]} d={X.shape[1]}"
    return Result(work, ours, "scikit-learn", theirs, target, error)


def _any_smoothness(options: Options, X: Array, Y: Array) -> Result:
    general, closed = Matern(4.0, 0.8), Matern(4.0, 1.5)
    ours, theirs = race(options.rounds, partial(general, X, Y), partial(closed, X, Y))
    error = np.abs(general(X[-20:], Y) - gaussian_process.Matern(4.0, nu=0.8)(X[-20:], Y)).max()
    work = f"Matern nu=0.8 {len(X)} x {len(Y)} d={X.shape[1]}"
    return Result(work, ours, "our nu=1.5", theirs, 1 / 2.5, error)


def _composite(options: Options, X: Array, Y: Array) -> Result:
    a, b, c = RBF(4.0), Matern(4.0), Linear()
    whole = 2.0 * a * b + c
    ours, *parts = race(options.rounds, *(partial(k, X, Y) for k in (whole, a, b, c)))
    _, K, memory = timed_with_memory(lambda: whole(X, Y))
    error = np.abs(K[-200:] - 2 * a(X[-200:], Y) * b(X[-200:], Y) - c(X[-200:], Y)).max()
    work, note = (
        f"2 RBF Matern + Linear {len(X)} x {len(Y)}",
        f"adds {memory / K.nbytes:.2f} outputs",
    )
    return Result(work, ours, "three builds", sum(parts), 1, error, note=note)


def run(options: Options) -> Iterator[Result]:
    n, m = options.rows(8000), options.rows(8000) + 3
    X, Y = normal(n, 16), normal(m, 16, seed=1)
    matern = gaussian_process.Matern(4.0, nu=2.5)
    yield _case(options, "Matern 5/2", Matern(4.0, 2.5), matern, 15, X, Y)
    yield _any_smoothness(options, X, Y)
    yield _case(options, "Laplacian", Laplacian(16.0), pairwise.laplacian_kernel, 4, X, Y)
    yield _case(options, "Chi2", Chi2(), pairwise.chi2_kernel, 4, np.abs(X), np.abs(Y))
    yield _composite(options, X, Y)
    rbf = partial(pairwise.rbf_kernel, gamma=0.5)
    yield _case(options, "RBF sparse", RBF(), rbf, 2, _text(n, 0), _text(m, 1))
