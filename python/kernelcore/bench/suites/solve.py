"""Cholesky against SciPy, and kernel ridge against scikit-learn."""

import numpy as np
from scipy.linalg import cho_factor

import kernelcore as kc

from .._harness import Bench, Result, Rows, largest_gap
from ..workloads.peers import twins
from ..workloads.synthetic import normal
from ..workloads.tables import diamonds


def _cholesky(bench: Bench) -> Result:
    n = bench.rows(8000)
    A = kc.gram(normal(n, 16))
    A[np.diag_indices(n)] += 0.1
    copy = np.empty_like(A)
    ours, theirs = [], []
    for _ in range(bench.rounds):
        copy[:] = A  # Its transpose is the same matrix in LAPACK's order.
        peer = bench.once(cho_factor, copy.T, lower=True, overwrite_a=True, check_finite=False)
        theirs.append(peer.seconds)
        copy[:] = A
        own = bench.once(kc.cholesky, copy, overwrite=True)
        ours.append(own.seconds)
    result = Result(f"Cholesky {n}, in place", min(ours), "SciPy", min(theirs), target=1)
    result.error = largest_gap(own.value.L[-50:] @ own.value.L.T, A[-50:])
    result.floor_seconds = bench.arithmetic_floor(n**3 / 6, A.dtype)
    return result


def _ridge(bench: Bench) -> Result:
    data = diamonds(bench.rows(10_000), bench.real)
    models = twins("KernelRidge", alpha=1.5e-3, kernel="rbf", gamma=1 / 18)
    models[0].set_params(solver="cholesky")
    result = bench.compare_fits(f"KernelRidge cholesky {data}", models, data.X, data.y, target=1.5)
    result.error = largest_gap(*(model.predict(data.test_X[-2000:]) for model in models))
    result.floor_seconds = bench.arithmetic_floor(len(data.y) ** 3 / 6, data.X.dtype)
    return result


def run(bench: Bench) -> Rows:
    yield _cholesky(bench)
    yield _ridge(bench)
