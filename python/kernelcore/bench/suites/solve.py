"""Cholesky against SciPy, and kernel ridge against scikit-learn."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

import kernelcore as kc

from .._harness import Array, Bench, Result, Rows, largest_gap
from ..workloads.peers import numpy_rbf, twins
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


def _embeddings(bench: Bench) -> Result:
    """In float32, against careful NumPy and SciPy that hold one matrix and factor it in place."""
    X = normal(bench.rows(4000), 768, np.float32)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    y, alpha, gamma = np.sin(30 * X[:, 0]), 0.1, 1.0

    def by_hand(X: Array, y: Array) -> Array:
        K = numpy_rbf(X, X, gamma)
        K[np.diag_indices(len(K))] += alpha
        factor = cho_factor(K.T, lower=True, overwrite_a=True, check_finite=False)
        return cho_solve(factor, y, check_finite=False)

    def ours(X: Array, y: Array) -> Array:
        return kc.KernelRidge(alpha, kernel="rbf", gamma=gamma).fit(X, y).dual_coef_

    work = f"KernelRidge float32 {len(X)} x {X.shape[1]}"
    result = bench.compare(work, (ours, by_hand), X, y, peer="NumPy, SciPy", target=1.3)
    own, peer = (bench.once(fit, X, y) for fit in (ours, by_hand))
    result.error = largest_gap(own.value, peer.value) / float(np.abs(peer.value).max())
    result.note = f"{own.memory_note}, peer {peer.memory / 1e9:.2f}"
    return result


def run(bench: Bench) -> Rows:
    yield _cholesky(bench)
    yield _ridge(bench)
    yield _embeddings(bench)
