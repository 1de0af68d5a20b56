"""Cholesky against SciPy, and kernel ridge against scikit-learn."""

from collections.abc import Iterator

import numpy as np
import sklearn.kernel_ridge
from scipy.linalg import cho_factor

from ..linalg._cholesky import cholesky
from ..matrices._gram import gram
from ..models.ridge._ridge import KernelRidge
from ._data import normal, table
from ._measure import Options, Result, arithmetic_floor, timed, timed_with_memory


def _cholesky(options: Options) -> Result:
    n = options.rows(8000)
    A = gram(normal(n, 16))
    A[np.diag_indices(n)] += 0.1
    work, ours, theirs = np.empty_like(A), [], []
    for _ in range(options.rounds):
        work[:] = A  # Its transpose is the same matrix in LAPACK's order.
        theirs.append(timed(lambda: cho_factor(work.T, True, True, check_finite=False))[0])
        work[:] = A
        seconds, factor = timed(lambda: cholesky(work, overwrite=True))
        ours.append(seconds)
    error = np.abs(factor.L[-50:] @ factor.L.T - A[-50:]).max()
    floor = arithmetic_floor(n**3 / 6, A.dtype)
    return Result(f"Cholesky {n}, in place", min(ours), "SciPy", min(theirs), 1, error, floor)


def _ridge(options: Options) -> Result:
    label, X, y = table("diamonds", options.real)
    n = options.rows(10_000)
    ours = KernelRidge(1.5e-3, kernel="rbf", gamma=1 / 18, solver="cholesky")
    theirs = sklearn.kernel_ridge.KernelRidge(1.5e-3, kernel="rbf", gamma=1 / 18)
    seconds, _, memory = timed_with_memory(lambda: ours.fit(X[:n], y[:n]))
    peer_seconds, _, peer_memory = timed_with_memory(lambda: theirs.fit(X[:n], y[:n]))
    error = np.abs(ours.predict(X[-2000:]) - theirs.predict(X[-2000:])).max()
    floor = arithmetic_floor(n**3 / 6, X.dtype)
    note = f"adds {memory / (8 * n * n):.2f} n x n; peer {peer_memory / (8 * n * n):.2f}"
    work = f"KernelRidge cholesky {n} {label}"
    return Result(work, seconds, "scikit-learn", peer_seconds, 1.5, error, floor, note)


def run(options: Options) -> Iterator[Result]:
    yield _cholesky(options)
    yield _ridge(options)
